SOAK_SECONDS ?= 600
SOAK_RATE    ?= 1500

.PHONY: soak
soak: ## Hold 1,000 connections under load and reloads for SOAK_SECONDS
	@tests/packages build test
	@$(MAKE) --no-print-directory all $(VENV_READY)
	@$(PYTHON) -u tests/soak/soak.py $(SOAK_SECONDS) $(SOAK_RATE)
