/* What a numeric field makes of a number. A cluster refuses one that is too large, but says nothing
 * when it cuts off a fraction or takes a small one for 0. */
#ifndef HTTP_NUMBER_H
#define HTTP_NUMBER_H

#include "document.h"

/* Takes the JSON value in `out` from `start` on, a number or a text that may spell one, and puts it into
 * a form that the field `mapped` reads exactly. Returns NULL, or else how the field would change it. */
const char *number_fit(weft_buf *out, size_t start, const json_t *mapped);

#endif
