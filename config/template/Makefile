# `make` builds @NAME@.so, and `make test` runs test.t against a throwaway host.

CFLAGS ?= -O2 -g -Wall -Wextra -Wno-unused-parameter

# Where the weft that wrote this folder is. If it has gone, an installed one is found as usual.
WEFT_BIN        := @BIN@
PKG_CONFIG_PATH := @PKGCONFIG@:$(PKG_CONFIG_PATH)

WEFT_CFLAGS := $(shell PKG_CONFIG_PATH="$(PKG_CONFIG_PATH)" pkg-config --cflags weft)

@NAME@.so: @NAME@.c
	$(CC) -std=c17 $(CFLAGS) $(WEFT_CFLAGS) -fPIC -fvisibility=hidden -shared $^ -o $@ $(LDFLAGS) $(LDLIBS)

test: @NAME@.so
	PATH="$(WEFT_BIN):$$PATH" ./test.t

clean:
	rm -f @NAME@.so

.PHONY: test clean
