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

$(BUILD)/obj/plugin/%.o: plugin/%.c
	@mkdir -p $(@D)
	@echo "  CC   $<"
	@$(COMPILE) -fPIC $(call package_includes,$(call plugin_packages,$(*D))) -c $< -o $@

.SECONDEXPANSION:
$(BUILD)/plugins/%.so: $$(call plugin_objects,$$*)
	@mkdir -p $(@D)
	@echo "  LINK $@"
	@$(LINK) -shared $(if $(SANITIZE),,-z defs) $^ $(call package_libs,$(call plugin_packages,$*)) -lm -o $@
