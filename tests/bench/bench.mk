# Benchmarks. BENCH_FLAGS go to the script: `make bench BENCH_FLAGS=--help`.

.PHONY: bench bench-scale bench-changes bench-selectivity bench-peers bench-tools

$(BUILD)/weft-load: $(BUILD)/obj/tests/bench/load.o $(BUILD)/obj/tests/bench/pattern.o $(BUILD)/libweft.a
	@echo "  LINK $@"
	@$(LINK) $^ $(HOST_LIBS) -o $@

bench-tools: all $(BUILD)/weft-load $(VENV_READY)

bench: bench-tools bench-join-points ## Writes with and without an index, index queries, and the cost of advice
	@$(PYTHON) tests/bench/indexes.py $(BENCH_FLAGS)

bench-scale: bench-tools ## Index builds and queries at 400,000 and 10M rows
	@$(PYTHON) tests/bench/indexes.py --scale 400000 10000000 $(BENCH_FLAGS)

bench-changes: bench-tools ## Small changes to large rows, and reads past deleted ones
	@$(PYTHON) tests/bench/changes.py $(BENCH_FLAGS)

bench-selectivity: bench-tools ## A common and a rare restriction together, at 100,000 and 1M rows
	@$(PYTHON) tests/bench/selectivity.py $(BENCH_FLAGS)

bench-peers: bench-tools ## Weft beside Cassandra's indexes and PostgreSQL
	@tests/packages test java
	@$(PYTHON) tests/bench/peers.py $(BENCH_FLAGS)
