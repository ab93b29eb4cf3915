/* What a host that stands by can tell of whether its plugins would start. It may not try `start` itself,
 * which has side effects. */
#ifndef HOOKS_READINESS_H
#define HOOKS_READINESS_H

#include <weft/bytes.h>

/* A bit for each of the first 64 files that guards' settings name, set if this host can read it. */
uint64_t readiness_files(void);

/* Appends the first reason to doubt that a plugin would start here, if there is one. `leaders_files` is the
 * result of readiness_files on a leader with the same YAML, or 0. */
void readiness_describe_doubt(uint64_t leaders_files, weft_buf *out);

#endif
