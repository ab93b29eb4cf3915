/* The table of scalar types: a row for each, with all that the model knows about it. */
#ifndef HOST_MODEL_SCALAR_H
#define HOST_MODEL_SCALAR_H

#include "host/model/notation.h"
#include "host/model/ordering.h"
#include "host/model/type.h"

typedef struct scalar {
    weft_type type;
    const char *name;
    size_t width;     /* Of every value but the empty one, or 0 where that varies. */
    bool never_empty; /* Most types have a value of no bytes, which sorts first. */
    const ordering *order;
    const notation *written;

    /* Optional. Says what is wrong with a value that has the right width and is not empty. */
    const char *(*fault)(weft_bytes value);
} scalar;

/* NULL for a kind that takes parameters. */
const scalar *scalar_of(weft_kind kind);

#endif
