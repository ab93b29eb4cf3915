/* The typed, escaped, order-preserving encoding of values in stored keys. It is part of the stored
 * format (docs/format.md). */
#ifndef HOST_MODEL_SORTABLE_H
#define HOST_MODEL_SORTABLE_H

#include "host/model/type.h"

/* Appends bytes that order as value_compare does, or the other way if `descending`. Values that
 * compare equal give the same bytes, and no result is the prefix of another. `value` is not null. */
void sortable_encode(const weft_type *type, weft_bytes value, bool descending, weft_buf *out);

/* Takes one encoded value from `reader`, which fails on other bytes. The result is in `arena`, and
 * compares equal to what was encoded; where sortable_is_exact, it is the same bytes. */
weft_bytes sortable_decode(const weft_type *type, bool descending, weft_reader *reader, weft_arena *arena);

/* False where different bytes compare equal, as the decimals 1.0 and 1.00 do. Booleans count as
 * exact, though every true one comes back as 01. */
bool sortable_is_exact(const weft_type *type);

#endif
