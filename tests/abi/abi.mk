# The headers of each released ABI, which tests/e2e/test_abi.py holds the present ones against.

abi_number   = $(shell sed -n 's/^.define WEFT_ABI_$(1) //p' hooks/include/weft/api.h)
FROZEN_HEADERS = tests/abi/$(call abi_number,MAJOR).$(call abi_number,MINOR)/weft

.PHONY: freeze-abi
freeze-abi: ## Keep a copy of the ABI headers, when their version is released
	rm -rf $(FROZEN_HEADERS)
	install -D -m 644 -t $(FROZEN_HEADERS) hooks/include/weft/*.h
