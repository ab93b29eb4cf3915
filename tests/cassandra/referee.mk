# The referee. REFEREE holds more options: --help lists them, and each difference names its own.

STATEMENTS ?= 20000
SEED       ?= 1

.PHONY: test-cassandra test-cassandra-front
test-cassandra: ## Compare with Apache Cassandra 5, over STATEMENTS random statements from SEED
	@tests/packages build test java
	@$(MAKE) --no-print-directory -j$(JOBS) all $(VENV_READY)
	@$(PYTHON) tests/cassandra/referee --statements $(STATEMENTS) --seed $(SEED) $(REFEREE)

test-cassandra-front: ## The same for Weft in front of Cassandra, with and without plugins; STATEMENTS is 4000
	@$(MAKE) --no-print-directory test-cassandra REFEREE="--in-front $(REFEREE)" \
	    STATEMENTS=$(if $(filter file,$(origin STATEMENTS)),4000,$(STATEMENTS))
