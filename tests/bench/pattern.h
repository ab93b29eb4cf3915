/* How the load generator makes a bound value from a request's number. */
#ifndef TESTS_BENCH_PATTERN_H
#define TESTS_BENCH_PATTERN_H

#include "host/model/type.h"

/* SOURCE[/DIVISOR][%MODULUS][:WIDTH]. The source is n, the request's number; r, a random number; or
 * t, the time in microseconds. Text is the number in decimal, then letters up to the width. */
typedef struct pattern {
    char source;
    uint64_t divisor, modulus, width;
    weft_kind kind;
} pattern;

weft_status pattern_parse(const char *text, const weft_type *type, pattern *parsed, weft_error *error);

/* Appends the value, with its length, as a frame holds it. */
void pattern_add(const pattern *each, uint64_t number, uint64_t random, weft_buf *out);

/* The next of a seeded sequence. */
uint64_t next_random(uint64_t *state);

#endif
