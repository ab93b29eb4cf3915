/* Values as CQL wire bytes: checking and ordering them. */
#ifndef HOST_MODEL_VALUE_H
#define HOST_MODEL_VALUE_H

#include "host/model/type.h"

/* Every other function of the model takes its values to be valid. */
weft_status value_validate(const weft_type *type, weft_bytes value, weft_error *error);

/* Validates a client's value, and sorts the sets and maps in it and drops their repeats, so that
 * it can be stored and compared. `*value` may then point into `arena`. */
weft_status value_normalize(const weft_type *type, weft_bytes *value, weft_arena *arena, weft_error *error);

/* Cassandra's order, with null first. */
int value_compare(const weft_type *type, weft_bytes a, weft_bytes b);

#endif
