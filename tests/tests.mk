# Tests. Each tests/unit/test_*.c and tests/e2e/test_*.py is one TAP program under prove.

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))

$(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/libweft.a
	@mkdir -p $(@D)
	@echo "  LINK $@"
	@$(LINK) $^ $(HOST_LIBS) $(call package_libs,cmocka) -o $@

# TESTS narrows a run: `make test TESTS=tests/e2e/test_select.py`.
TESTS ?= $(UNIT_TESTS) $(call unskipped,$(wildcard tests/e2e/test_*.py))

# SKIP leaves files out: `make test SKIP=limits,install`.
comma := ,
unskipped = $(filter-out $(patsubst %,tests/e2e/test_%.py,$(subst $(comma), ,$(SKIP))),$(1))

# One environment serves every build folder.
VENV       := build/venv
VENV_READY := $(VENV)/ready
TEST_ENV    = WEFT_BUILD=$(BUILD) WEFT_CC="$(CC) $(SANITIZER_FLAGS)" PYTHONPATH=tests/e2e:tests/cassandra PYTHONDONTWRITEBYTECODE=1
PYTHON      = $(TEST_ENV) $(VENV)/bin/python
JOBS       ?= $(shell nproc)

$(VENV_READY): tests/requirements.txt
	@tests/packages test
	@echo "Installing the Python test tools into $(VENV)"
	@python3 -m venv $(VENV)
	@$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

.PHONY: test test-programs test-sanitized test-threads demo lint tidy

test-programs: all $(UNIT_TESTS) $(BUILD)/weft-load

# Make reads which libraries exist when it starts, so these install first and then call it again.
test: ## Install what is missing, build, and run every test
	@tests/packages build test
	@$(MAKE) --no-print-directory -j$(JOBS) test-programs $(VENV_READY)
	@$(TEST_ENV) prove --jobs $$(($(JOBS) + 1)) --timer --failures --comments --exec tests/run-tap $(TESTS)

# A report needs only line numbers, and this compiles twice as fast as -O1 -g.
SANITIZED_CFLAGS ?= -Og -g1

# Up to GCC 13, the leak check now and then misreads a plugin's thread-local block, and crashes.
test-sanitized: export ASAN_OPTIONS := $(ASAN_OPTIONS):intercept_tls_get_addr=0
test-sanitized: ## The same tests under ASan and UBSan
	@$(MAKE) --no-print-directory test BUILD=build/asan SANITIZE=address,undefined CFLAGS="$(SANITIZED_CFLAGS)"

# The tests in which threads meet: the store's, the weaver's and the plugins'.
CONCURRENT_TESTS := build/tsan/tests/test_weaver $(patsubst %,tests/e2e/test_%.py, \
    around claims crashes deleted_data index_life index_random instances listeners metrics protocol reload storage \
    trigger_random triggers)

test-threads: ## The concurrent tests under ThreadSanitizer
	@TSAN_OPTIONS="halt_on_error=1 suppressions=$(CURDIR)/tests/tsan.suppressions" \
	    $(MAKE) --no-print-directory test BUILD=build/tsan SANITIZE=thread CFLAGS="$(SANITIZED_CFLAGS)" \
	    TESTS="$(CONCURRENT_TESTS)"

demo: ## Install what is missing, build, and weave an index into a running host
	@tests/packages build demo
	@$(MAKE) --no-print-directory -j$(JOBS) all
	@tests/demo/story $(BUILD)

C_FILES     = $(shell find host hooks config plugin tests -name '*.[ch]' -not -path 'tests/abi/*/weft/*')
SHELL_FILES = $(shell grep -rlE '^\#!/(usr/)?bin/(env )?(ba)?sh' .ci config tests)
# With its default budget of steps for a function, the analyser alone would take CI's half hour.
TIDY_NODES ?= 12000
TIDY_FLAGS  = $(LANGUAGE) $(HOST_INCLUDES) $(call package_includes,libpq) \
              -Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES)

lint: ## Check formatting, layering, and what the linters find
	@tests/packages build test lint
	@$(MAKE) --no-print-directory $(VENV_READY)
	tests/layers
	@echo clang-format; clang-format --dry-run --Werror $(C_FILES)
	$(VENV)/bin/ruff check tests && $(VENV)/bin/ruff format --check tests
	shellcheck $(SHELL_FILES)
	@echo clang-tidy; $(MAKE) --no-print-directory -k -j$(JOBS) tidy

tidy: $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES)))

$(BUILD)/tidy/%.ok: %.c .clang-tidy $(filter %.h,$(C_FILES))
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(TIDY_FLAGS) >$@.log 2>&1 || { cat $@.log; false; }
	@touch $@
