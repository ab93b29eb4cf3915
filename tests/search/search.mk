# The bulk sink, on an OpenSearch node that the target starts and stops.

SEARCH_TESTS ?= tests/search

.PHONY: test-search
test-search: ## Mirror tables into a real OpenSearch, which it installs with micromamba
	@tests/packages build test
	@$(MAKE) --no-print-directory -j$(JOBS) all $(VENV_READY)
	@$(PYTHON) -m pytest -c tests/pytest.ini -q $(SEARCH_TESTS)
