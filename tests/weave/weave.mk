# Checks of the weave as a whole: both modes, coverage, the packages, and the cost of a join point.

.PHONY: test-static coverage coverage-both test-packages bench-join-points

test-static: ## The same tests with the shipped plugins linked in
	@$(MAKE) --no-print-directory test BUILD=build/static WEAVE=static

COVERED      := build/coverage-$(WEAVE)
COVERED_MAKE  = $(MAKE) --no-print-directory BUILD=$(COVERED) CFLAGS="-O0 -g --coverage -fprofile-update=atomic"

# A plugin's counts are written when it is unloaded, beside its objects, whichever copy ran.
coverage: ## Run the tests, the Cassandra engine's too, and report line coverage in build/coverage-MODE/report/
	@tests/packages coverage
	@mkdir -p $(COVERED)/report && find $(COVERED) -name '*.gcda' -delete
	+@$(COVERED_MAKE) test
	+@$(COVERED_MAKE) test-engine-cassandra ENGINE_TESTS=tests/e2e/on_cassandra
	gcovr --root . --filter '(host|hooks|config|plugin)/' --object-directory . $(COVERED)/obj -j $(JOBS) \
	    --html-details $(COVERED)/report/index.html --xml $(COVERED)/report/cobertura.xml --print-summary

coverage-both: ## Coverage in both weave modes: each at least 85%, and the plugins' within two points
	@$(MAKE) --no-print-directory coverage WEAVE=dynamic
	@$(MAKE) --no-print-directory coverage WEAVE=static
	@$(PYTHON) tests/weave/compare_coverage.py $(patsubst %,build/coverage-%/report/cobertura.xml,dynamic static)

test-packages: $(VENV_READY) ## Install from the .deb, the tarball and a clone, and use each
	@tests/packages build test
	@$(MAKE) --no-print-directory deb dist
	@$(PYTHON) -m pytest -c tests/pytest.ini -p conftest --timeout 1200 -v tests/weave/test_packages.py

$(BUILD)/join-point-cost: $(BUILD)/obj/tests/weave/join_point_cost.o $(BUILD)/libweft.a
	@echo "  LINK $@"
	@$(LINK) $^ $(HOST_LIBS) -o $@

bench-join-points: $(BUILD)/join-point-cost ## Time a join point without advice, with typed and with around advice
	@$<
