/* Scalar values from the text of CQL constants, with Cassandra's rules on which suits which type. */
#ifndef HOST_MODEL_CONSTANT_H
#define HOST_MODEL_CONSTANT_H

#include "host/model/type.h"

/* Each comment shows the text that goes with the kind. */
typedef enum constant_kind {
    CONSTANT_STRING,   /* it's: without the quotes, and with doubled ones undone. */
    CONSTANT_INTEGER,  /* -12 */
    CONSTANT_FLOAT,    /* -1.5e3, NaN, -Infinity */
    CONSTANT_UUID,     /* 123e4567-e89b-12d3-a456-426614174000 */
    CONSTANT_HEX,      /* 0xcafe */
    CONSTANT_BOOLEAN,  /* true, in any case. */
    CONSTANT_DURATION, /* -1h30m, P1DT2H */
} constant_kind;

/* Whether a constant of this kind may stand for a value of the type. */
bool constant_suits(constant_kind kind, const weft_type *type);

/* The type that a constant has when nothing else says: int, bigint or varint by its size, and so on. */
const weft_type *constant_type(constant_kind kind, weft_bytes text);

/* Fails with WEFT_INVALID if the constant does not suit the type, or is out of its range. The value
 * is in `arena`. */
weft_status constant_value(constant_kind kind, weft_bytes text, const weft_type *type, weft_bytes *value,
                           weft_arena *arena, weft_error *error);

#endif
