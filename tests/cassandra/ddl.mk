.PHONY: test-cassandra-ddl
test-cassandra-ddl: ## Compare schema statements, DESCRIBE and system_schema with Apache Cassandra 5
	@tests/packages build test java
	@$(MAKE) --no-print-directory -j$(JOBS) all $(VENV_READY)
	@$(PYTHON) -m pytest -c tests/pytest.ini -q tests/cassandra/test_ddl.py
