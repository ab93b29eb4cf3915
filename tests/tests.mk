# Tests. Each tests/unit/test_*.c and tests/e2e/test_*.py is one TAP program under prove.

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))

$(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/libweft.a
	@mkdir -p $(@D)
	@echo "  LINK $@"
	@$(LINK) $^ $(HOST_LIBS) $(call package_libs,cmocka) -o $@
