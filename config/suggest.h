/* The nearest name, for "did you mean". Offer each candidate in turn, then print the hint:
 *
 *     suggestion near = suggestion_for(wanted);
 *     for (...)
 *         suggestion_offer(&near, name);
 *     weft_fail(error, WEFT_INVALID, "no column \"%s\"%s", wanted, suggestion_hint(&near));
 */
#ifndef CONFIG_SUGGEST_H
#define CONFIG_SUGGEST_H

#include <stddef.h>

enum { SUGGESTION_LONGEST = 100 }; /* Longer names are never compared. */

typedef struct suggestion {
    const char *wanted;
    size_t distance;
    char hint[SUGGESTION_LONGEST + sizeof " (did you mean \"\"?)"];
} suggestion;

suggestion suggestion_for(const char *wanted);

/* The candidate need not outlive the call. */
void suggestion_offer(suggestion *near, const char *candidate);

/* ` (did you mean "zip"?)`, or "" if nothing was near. It lives as long as `near`. */
const char *suggestion_hint(const suggestion *near);

#endif
