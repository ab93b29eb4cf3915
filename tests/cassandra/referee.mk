# The referee. Its options (--help) replay one round, or attach it to running servers.

STATEMENTS ?= 20000
SEED       ?= 1

.PHONY: test-cassandra
test-cassandra: all ## Compare with Apache Cassandra 5 over STATEMENTS random statements from SEED
	WEFT_BUILD=$(BUILD) $(PYTHON) tests/cassandra/referee --statements $(STATEMENTS) --seed $(SEED)
