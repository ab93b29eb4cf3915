/* Native functions are declared in families: a name, a body, and the kinds that each parameter may
 * have. Every combination of those kinds is one overload. */
#ifndef HOST_CQL_FUNCTIONS_FAMILY_H
#define HOST_CQL_FUNCTIONS_FAMILY_H

#include "host/cql/functions/native.h"

typedef uint64_t kind_set;

#define KIND(kind) ((kind_set)1 << (kind))
#define STRINGS (KIND(WEFT_ASCII) | KIND(WEFT_TEXT))
#define INTEGERS                                                                                             \
    (KIND(WEFT_TINYINT) | KIND(WEFT_SMALLINT) | KIND(WEFT_INT) | KIND(WEFT_BIGINT) | KIND(WEFT_COUNTER) |    \
     KIND(WEFT_VARINT))
#define REALS (KIND(WEFT_FLOAT) | KIND(WEFT_DOUBLE))
#define NUMBERS (INTEGERS | REALS | KIND(WEFT_DECIMAL))
#define SEQUENCES (KIND(WEFT_LIST) | KIND(WEFT_SET))

/* A parameter that takes the type of its argument, whatever that is. A collection's kind does the same
 * for arguments of that kind. */
#define ANY_TYPE KIND(0)

/* Results that depend on the call. */
enum {
    RESULT_OF_ARGUMENT = -1,
    RESULT_WIDEST = -2,   /* The type that holds both arguments. */
    RESULT_RECEIVER = -3, /* Whatever the result is wanted as. */
    RESULT_ELEMENT = -4,  /* Of a list or a set... */
    RESULT_NUMBER = -5,   /* ...that must hold numbers. */
    RESULT_KEYS = -6,     /* A set of a map's keys. */
    RESULT_VALUES = -7,   /* A list of its values. */
};

enum {
    IMPURE = 1,
    AGGREGATE = 2,
    TAKES_NULL = 4,
    TAKES_EMPTY = 8,    /* Otherwise an argument of no bytes gives null, unless it is a string. */
    TWO_SPELLINGS = 16, /* It was first named without underscores. */
};

typedef struct family {
    const char *name;
    kind_set parameters[NATIVE_MAX_PARAMETERS]; /* 0 past the last. */
    int result;                                 /* A weft_kind, or one of the above. */
    native_body *body;
    unsigned flags;
    int variant; /* For the body. */
} family;

/* Each ends with a row that has no name. */
extern const family aggregate_families[], arithmetic_families[], conversion_families[], math_families[],
    time_families[];

/* Those of CAST, which are found by their result. */
extern const family cast_families[];

native_body convert_blob, convert_time, negate;

/* The whole part as Java narrows it: it stops at the ends of a long or, below 8 bytes, of an int. */
int64_t real_narrow(double number, size_t width);

/* The type of a sum or product of numbers, or of two strings joined. */
const weft_type *type_widest(const weft_type *a, const weft_type *b);

/* Fails as a function does in the protocol. */
weft_status native_fail(const native_call *call, const char *cause, weft_error *error);

#endif
