/* CQL types: what each is made of, and how it is named and stored. */
#ifndef HOST_MODEL_TYPE_H
#define HOST_MODEL_TYPE_H

#include <weft/value.h>

/* Immutable. Scalars are static; any other type lives in the arena that it was made in. */
struct weft_type {
    weft_kind kind;
    bool frozen; /* True of scalars, tuples, vectors and all that is nested in a collection or tuple. */
    size_t count;
    const weft_type *const *parameters; /* The element; a map's key and value; or the fields. */
    const char *const *fields;          /* A user type's field names... */
    const char *keyspace, *name;        /* ...and its own. */
    size_t dimension;                   /* Of a vector. */
};

/* NULL for a kind that takes parameters. */
const weft_type *type_scalar(weft_kind kind);

/* The scalar of a lower-case CQL name, `varchar` included, or NULL. */
const weft_type *type_scalar_named(const char *name);

/* A list, set, map or tuple. Copies the array. */
const weft_type *type_compose(weft_arena *arena, weft_kind kind, bool frozen,
                              const weft_type *const *parameters, size_t count);

/* Its element stays frozen or not as it is, which shows only in the type's name. */
const weft_type *type_vector(weft_arena *arena, const weft_type *element, size_t dimension);

/* The width of every value, for the types that Cassandra stores without a length; otherwise 0. */
size_t type_fixed_width(const weft_type *type);

bool type_holds_vector(const weft_type *type);
bool type_holds_user_type(const weft_type *type);

/* The frozen form of a type, which may be the type itself. */
const weft_type *type_freeze(weft_arena *arena, const weft_type *type);

/* A copy that depends on nothing but `arena`. */
const weft_type *type_copy(weft_arena *arena, const weft_type *type);

/* Whether values of one are values of the other, frozen or not. */
bool type_equal(const weft_type *a, const weft_type *b);
bool type_is_orderable(const weft_type *type);

static inline bool type_is_collection(const weft_type *type) {
    return type->kind == WEFT_LIST || type->kind == WEFT_SET || type->kind == WEFT_MAP;
}

/* Refuses a type that is past these limits, quickly. Check each type that a statement declares: user
 * types that name one another can be exponentially larger than their text. */
enum { TYPE_MAX_DEPTH = 32, TYPE_MAX_PARTS = 10000 };
weft_status type_check_size(const weft_type *type, weft_error *error);

/* The type as CQL writes it, appended or in `arena`. */
void type_name(const weft_type *type, weft_buf *out);
const char *type_text(const weft_type *type, weft_arena *arena);

void type_encode(const weft_type *type, weft_buf *out);

/* Takes one encoded type from `reader`. NULL, with `reader` failed, if there is none. */
const weft_type *type_decode(weft_reader *reader, weft_arena *arena);

#endif
