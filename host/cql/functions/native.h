/* The functions that CQL has without any plugin: scalar functions, aggregates, operators and CAST.
 * Each is resolved once to a native_call, which any number of threads may then apply.
 *
 * token, writetime, ttl and count(*) read more than values, so they are the statement's business. */
#ifndef HOST_CQL_FUNCTIONS_NATIVE_H
#define HOST_CQL_FUNCTIONS_NATIVE_H

#include "host/model/constant.h"

enum { NATIVE_MAX_PARAMETERS = 3 };

/* What is known of an argument before its function is chosen. {0} is a null, or a literal that shows
 * no type. */
typedef struct native_argument {
    const weft_type *type; /* Of a column, a call, a cast or a type hint. */
    bool is_marker;
    bool is_constant;
    constant_kind constant;
    weft_bytes text;          /* Of the constant. */
    const weft_type *literal; /* What a collection of constants is, left to itself. */
} native_argument;

typedef struct native_call native_call;
typedef struct aggregate aggregate;

typedef weft_status native_body(const native_call *call, const weft_bytes *arguments, weft_bytes *value,
                                weft_arena *arena, weft_error *error);

struct native_call {
    const char *name;                                   /* In lower case, without `system.`. */
    const weft_type *parameters[NATIVE_MAX_PARAMETERS]; /* Compile each argument as this type. */
    size_t parameter_count;
    const weft_type *result;
    bool is_pure;      /* False for now() and its like, which must be applied at each run. */
    bool is_aggregate; /* Use aggregate_start, not native_apply. */

    /* The functions' own. */
    native_body *body;
    unsigned flags;
    int variant;
};

bool native_exists(const char *name);

/* Whether Cassandra has this overload, and applying it here fails. */
bool native_is_lacking(const native_call *call);

/* Chooses among the functions of a lower-case name as Cassandra does. The operators are named
 * "+", "-", "*", "/" and "%"; "-" with one argument negates. `receiver` is the type that the result
 * is wanted as, or NULL; it guides the choice, and the caller still checks native_assignable. */
weft_status native_resolve(const char *name, const native_argument *arguments, size_t count,
                           const weft_type *receiver, native_call *call, weft_arena *arena,
                           weft_error *error);

/* CAST(a value of `from` AS `to`). */
weft_status native_resolve_cast(const weft_type *from, const weft_type *to, native_call *call,
                                weft_error *error);

/* Whether a result of one type may be used as the other, bytes unchanged: ascii as text, timeuuid
 * as uuid, anything as blob, and so on. */
bool native_assignable(const weft_type *from, const weft_type *to);

/* The + of two numbers or two strings of this type, or false if it is neither. */
bool native_sum_of(const weft_type *type, native_call *call);

/* The result is in `arena`, or points into an argument. */
weft_status native_apply(const native_call *call, const weft_bytes *arguments, weft_bytes *value,
                         weft_arena *arena, weft_error *error);

/* An aggregate copies what it keeps, and its size does not grow with the number of values. It must
 * be given to aggregate_free, unless it is NULL. */
aggregate *aggregate_start(const native_call *call);
weft_status aggregate_add(aggregate *self, weft_bytes value, weft_error *error);

/* The result so far, in `arena`. The aggregate then starts again, for the next group. */
weft_bytes aggregate_finish(aggregate *self, weft_arena *arena);
void aggregate_free(aggregate *self);

#endif
