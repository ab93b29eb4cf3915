/* Fields that only values call for, as the keys of a map do that a user has mapped as an object. Left to
 * itself, a cluster would guess each one's type from its first value. */
#ifndef HTTP_UNMAPPED_H
#define HTTP_UNMAPPED_H

#include "document.h"

/* Adds to `mapping` each field that the cluster would make for these documents. Returns an object, which
 * the caller owns, with the fields of the columns that gained any. */
json_t *unmapped_add(json_t *mapping, const document *documents, size_t count);

#endif
