# Each folder here is one plugin. It sees the public headers and the pkg-config packages that its
# `packages` file names, and it must link without the host.

PLUGIN_NAMES := $(sort $(patsubst plugin/%/,%,$(dir $(wildcard plugin/*/*.c))))

plugin_packages = $(file < plugin/$(1)/packages)
plugin_objects  = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard plugin/$(1)/*.c))
plugin_possible = $(if $(call plugin_packages,$(1)),$(call have_packages,$(call plugin_packages,$(1))),yes)

PLUGINS         := $(foreach name,$(PLUGIN_NAMES),$(if $(call plugin_possible,$(name)),$(name)))
SKIPPED_PLUGINS := $(filter-out $(PLUGINS),$(PLUGIN_NAMES))

plugins: $(PLUGINS:%=$(BUILD)/plugins/%.so)
	@$(foreach name,$(SKIPPED_PLUGINS),echo "  SKIP $(name).so: it needs $(call plugin_packages,$(name))";)

$(BUILD)/obj/plugin/%.o: plugin/%.c | libraries
	@mkdir -p $(@D)
	@echo "  CC   $<"
	@$(COMPILE) -fPIC $(call package_includes,$(call plugin_packages,$(*D))) -c $< -o $@

.SECONDEXPANSION:
$(BUILD)/plugins/%.so: $$(call plugin_objects,$$*)
	@mkdir -p $(@D)
	@echo "  LINK $@"
	@$(LINK) -shared $(if $(SANITIZE),,-z defs) $^ $(call package_libs,$(call plugin_packages,$*)) -lm -o $@

# The cookbook: each folder of plugin/example is a plugin to read and to copy. Only their sources are installed.
EXAMPLES := $(patsubst plugin/example/%/weft.yaml,%,$(wildcard plugin/example/*/weft.yaml))

plugins: $(EXAMPLES:%=$(BUILD)/examples/%.so)

$(BUILD)/examples/%.so: $$(call plugin_objects,example/$$*)
	@mkdir -p $(@D)
	@echo "  LINK $@"
	@$(LINK) -shared $(if $(SANITIZE),,-z defs) $^ -o $@

# `make WEAVE=static` links the shipped plugins into the binary. They are the same objects as in the
# .so files: each plugin becomes one object, in which all but its renamed descriptor is private.

# Make has a default of its own for this name: the TeX program.
ifeq ($(origin WEAVE),default)
WEAVE := dynamic
endif
WEAVE   ?= dynamic
OBJCOPY ?= objcopy

ifeq ($(filter dynamic static,$(WEAVE)),)
$(error WEAVE must be dynamic or static, not "$(WEAVE)")
endif

# No source changes with the mode, so a binary of the other mode would pass for up to date.
ifneq ($(WEAVE),$(if $(wildcard $(BUILD)/woven/builtins.o),static,dynamic))
$(shell rm -rf $(BUILD)/weft $(BUILD)/woven)
endif

ifeq ($(WEAVE),static)
$(BUILD)/weft: $(PLUGINS:%=$(BUILD)/woven/%.plugin.o) $(BUILD)/woven/builtins.o
$(BUILD)/weft: HOST_LIBS += $(foreach name,$(PLUGINS),$(call package_libs,$(call plugin_packages,$(name))))

$(BUILD)/woven/%.plugin.o: $$(call plugin_objects,$$*)
	@mkdir -p $(@D)
	@echo "  LINK $@"
	@$(CC) -r -nostdlib $^ -o $@
	@$(OBJCOPY) --redefine-sym weft_plugin_descriptor=builtin_$* --keep-global-symbol builtin_$* $@

$(BUILD)/woven/builtins.o: hooks/module.h $(PLUGINS:%=$(BUILD)/woven/%.plugin.o)
	@{ echo '#include "hooks/module.h"'; \
	   $(foreach name,$(PLUGINS),echo 'extern const weft_descriptor builtin_$(name);';) \
	   echo 'const builtin_plugin builtin_plugins[] = {$(foreach name,$(PLUGINS),{"$(name)", &builtin_$(name)},) {0}};'; \
	} | $(CC) $(LANGUAGE) -iquote . -x c -c - -o $@
endif
