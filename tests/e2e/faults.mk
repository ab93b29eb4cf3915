.PHONY: test-crashes

test-crashes: ## 1,000 kills and 100 power cuts at random moments
	@WEFT_CRASHES=$${WEFT_CRASHES:-1000} WEFT_POWER_CUTS=$${WEFT_POWER_CUTS:-100} \
	    $(MAKE) --no-print-directory test TESTS=tests/e2e/test_crashes.py
