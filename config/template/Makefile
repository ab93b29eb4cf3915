# `make` builds @NAME@.so, and `make test` runs test.t against a throwaway host.

CFLAGS ?= -O2 -g -Wall -Wextra -Wno-unused-parameter

@NAME@.so: @NAME@.c
	$(CC) -std=c17 $(CFLAGS) $(shell pkg-config --cflags weft) -fPIC -fvisibility=hidden -shared $< -o $@ $(LDFLAGS)

test: @NAME@.so
	./test.t

clean:
	rm -f @NAME@.so

.PHONY: test clean
