/* The nearest name, by the number of slips of the finger between two spellings. */
#include "config/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static bool same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Insertions, deletions, replacements and swaps of neighbours each count one, and case nothing. */
static size_t slips_between(const char *a, size_t a_len, const char *b, size_t b_len) {
    size_t rows[3][SUGGESTION_LONGEST + 1] = {{0}};
    for (size_t j = 0; j <= b_len; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_len; i++) {
        size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_len; j++) {
            row[j] = least(least(above[j], row[j - 1]) + 1, above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
                row[j] = least(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_len % 3][b_len];
}

suggestion suggestion_for(const char *wanted) {
    /* Near is one slip, and another for every four letters. */
    return (suggestion){.wanted = wanted, .distance = strlen(wanted) / 4 + 2};
}

void suggestion_offer(suggestion *near, const char *candidate) {
    size_t wanted_len = strnlen(near->wanted, SUGGESTION_LONGEST + 1), len = strlen(candidate);
    if (wanted_len > SUGGESTION_LONGEST || len > SUGGESTION_LONGEST || strcmp(near->wanted, candidate) == 0)
        return;
    size_t distance = slips_between(near->wanted, wanted_len, candidate, len);
    if (distance >= near->distance || (distance >= wanted_len && distance >= len))
        return;
    near->distance = distance;
    (void)snprintf(near->hint, sizeof near->hint, " (did you mean \"%s\"?)", candidate);
}

const char *suggestion_hint(const suggestion *near) {
    return near->hint;
}
