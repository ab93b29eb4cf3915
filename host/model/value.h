/* Values as CQL wire bytes: checking and ordering them. */
#ifndef HOST_MODEL_VALUE_H
#define HOST_MODEL_VALUE_H

#include "host/model/type.h"

/* Passes only what is beyond doubt a value of the type. */
weft_status value_validate(const weft_type *type, weft_bytes value, weft_error *error);

/* Also passes what Cassandra takes from a client: text with surrogates, code points past U+10FFFF or a
 * NUL in two bytes, and null in a frozen list that is not nested. */
weft_status value_validate_given(const weft_type *type, weft_bytes value, weft_error *error);

/* Also passes what can reach a table in other ways: any bytes as text, null in any list, and an empty
 * value of any type. Every other function of the model takes its values to have passed this. */
weft_status value_validate_stored(const weft_type *type, weft_bytes value, weft_error *error);

/* Does value_validate_given, and sorts the sets and maps in the value and drops their repeats, so that
 * it can be stored and compared. `*value` may then point into `arena`. */
weft_status value_normalize(const weft_type *type, weft_bytes *value, weft_arena *arena, weft_error *error);

/* Cassandra's order, with null first. */
int value_compare(const weft_type *type, weft_bytes a, weft_bytes b);

#endif
