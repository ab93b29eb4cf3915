.PHONY: bench-triggers

bench-triggers: bench-tools ## Trigger lag, a backlog's cost to writers, and delivery to PostgreSQL
	@$(PYTHON) tests/bench/triggers.py $(BENCH_FLAGS)
