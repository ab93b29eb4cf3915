/* Making, naming and storing the types that have parameters. The scalars are in scalar.c. */
#include "host/model/type.h"

#include "host/model/quote.h"
#include "host/model/scalar.h"

/* In an encoded type's first byte, beside the kind. */
enum { NOT_FROZEN = 0x80 };

const weft_type *type_compose(weft_arena *arena, weft_kind kind, bool frozen,
                              const weft_type *const *parameters, size_t count) {
    const weft_type **nested = WEFT_ARENA_NEW(arena, const weft_type *, count);
    for (size_t i = 0; i < count; i++)
        nested[i] = type_freeze(arena, parameters[i]);
    weft_type *type = WEFT_ARENA_NEW(arena, weft_type, 1);
    *type = (weft_type){kind, frozen || kind == WEFT_TUPLE, count, nested};
    return type;
}

const weft_type *type_vector(weft_arena *arena, const weft_type *element, size_t dimension) {
    const weft_type **parameters = WEFT_ARENA_NEW(arena, const weft_type *, 1);
    parameters[0] = element;
    weft_type *type = WEFT_ARENA_NEW(arena, weft_type, 1);
    *type = (weft_type){WEFT_VECTOR, true, 1, parameters, .dimension = dimension};
    return type;
}

size_t type_fixed_width(const weft_type *type) {
    static const weft_kind fixed[] = {WEFT_BIGINT, WEFT_BOOLEAN,   WEFT_DOUBLE, WEFT_FLOAT,
                                      WEFT_INT,    WEFT_TIMESTAMP, WEFT_UUID,   WEFT_TIMEUUID};
    for (size_t i = 0; i < WEFT_COUNT(fixed); i++)
        if (fixed[i] == type->kind)
            return scalar_of(type->kind)->width;
    size_t width = type->kind == WEFT_VECTOR ? type_fixed_width(type->parameters[0]) * type->dimension : 0;
    return width < UINT32_MAX ? width : UINT32_MAX; /* No value is that long. */
}

bool type_holds_vector(const weft_type *type) {
    for (size_t i = 0; i < type->count; i++)
        if (type_holds_vector(type->parameters[i]))
            return true;
    return type->kind == WEFT_VECTOR;
}

const weft_type *type_freeze(weft_arena *arena, const weft_type *type) {
    if (type->frozen)
        return type;
    weft_type *frozen = WEFT_ARENA_NEW(arena, weft_type, 1);
    *frozen = *type;
    frozen->frozen = true;
    return frozen;
}

const weft_type *type_copy(weft_arena *arena, const weft_type *type) {
    if (scalar_of(type->kind))
        return type_scalar(type->kind);
    const weft_type **parameters = WEFT_ARENA_NEW(arena, const weft_type *, type->count);
    const char **fields = type->fields ? WEFT_ARENA_NEW(arena, const char *, type->count) : NULL;
    for (size_t i = 0; i < type->count; i++) {
        parameters[i] = type_copy(arena, type->parameters[i]);
        if (fields)
            fields[i] = weft_arena_str(arena, type->fields[i]);
    }
    weft_type *copy = WEFT_ARENA_NEW(arena, weft_type, 1);
    *copy = (weft_type){type->kind,
                        type->frozen,
                        type->count,
                        parameters,
                        fields,
                        weft_arena_str(arena, type->keyspace),
                        weft_arena_str(arena, type->name),
                        type->dimension};
    return copy;
}

bool type_holds_user_type(const weft_type *type) {
    for (size_t i = 0; i < type->count; i++)
        if (type_holds_user_type(type->parameters[i]))
            return true;
    return type->kind == WEFT_UDT;
}

bool type_equal(const weft_type *a, const weft_type *b) {
    if (a == b)
        return true;
    if (a->kind != b->kind || a->count != b->count || a->dimension != b->dimension)
        return false;
    if (a->kind == WEFT_UDT && (strcmp(a->name, b->name) != 0 || strcmp(a->keyspace, b->keyspace) != 0))
        return false;
    for (size_t i = 0; i < a->count; i++)
        if (!type_equal(a->parameters[i], b->parameters[i]))
            return false;
    return true;
}

static bool has_order(const weft_type *type) {
    /* Cassandra does not look inside a vector. */
    for (size_t i = 0; i < type->count && type->kind != WEFT_VECTOR; i++)
        if (!has_order(type->parameters[i]))
            return false;
    return type->kind != WEFT_COUNTER && type->kind != WEFT_DURATION;
}

bool type_is_orderable(const weft_type *type) {
    return type->frozen && has_order(type);
}

static bool fits(const weft_type *type, int depth, size_t *parts) {
    if (depth > TYPE_MAX_DEPTH || ++*parts > TYPE_MAX_PARTS)
        return false;
    for (size_t i = 0; i < type->count; i++)
        if (!fits(type->parameters[i], depth + 1, parts))
            return false;
    return true;
}

weft_status type_check_size(const weft_type *type, weft_error *error) {
    if (fits(type, 0, &(size_t){0}))
        return WEFT_OK;
    return weft_fail(error, WEFT_INVALID,
                     "the type is too large: with its user types written out it may nest %d deep and have "
                     "%d parts",
                     TYPE_MAX_DEPTH, TYPE_MAX_PARTS);
}

void type_name(const weft_type *type, weft_buf *out) {
    static const char *const names[] = {
        [WEFT_LIST] = "list", [WEFT_MAP] = "map", [WEFT_SET] = "set", [WEFT_TUPLE] = "tuple"};
    if (scalar_of(type->kind)) {
        weft_buf_add_str(out, scalar_of(type->kind)->name);
        return;
    }
    if (type->kind == WEFT_VECTOR) {
        weft_buf_add_str(out, "vector<");
        type_name(type->parameters[0], out);
        weft_buf_printf(out, ", %zu>", type->dimension);
        return;
    }
    weft_buf_add_str(out, type->frozen ? "frozen<" : "");
    if (type->kind == WEFT_UDT) {
        quote_name(type->name, out);
    } else {
        weft_buf_add_str(out, names[type->kind]);
        for (size_t i = 0; i < type->count; i++) {
            weft_buf_add_str(out, i ? ", " : "<");
            type_name(type->parameters[i], out);
        }
        weft_buf_add_str(out, ">");
    }
    weft_buf_add_str(out, type->frozen ? ">" : "");
}

const char *type_text(const weft_type *type, weft_arena *arena) {
    weft_buf name = {0};
    type_name(type, &name);
    return (const char *)weft_arena_take(arena, &name).data;
}

void type_encode(const weft_type *type, weft_buf *out) {
    weft_buf_add_int(out, type->kind | (type->frozen ? 0 : NOT_FROZEN), 1);
    if (scalar_of(type->kind))
        return;
    weft_buf_add_int(out, (int64_t)type->count, 2);
    if (type->kind == WEFT_VECTOR)
        weft_buf_add_int(out, (int64_t)type->dimension, 4);
    if (type->kind == WEFT_UDT) {
        weft_buf_add_value(out, weft_bytes_str(type->keyspace));
        weft_buf_add_value(out, weft_bytes_str(type->name));
    }
    for (size_t i = 0; i < type->count; i++) {
        if (type->kind == WEFT_UDT)
            weft_buf_add_value(out, weft_bytes_str(type->fields[i]));
        type_encode(type->parameters[i], out);
    }
}

static const char *read_name(weft_reader *reader, weft_arena *arena) {
    weft_bytes name = weft_read_value(reader);
    reader->failed |= !name.data;
    return (const char *)weft_arena_copy(arena, name).data;
}

static bool takes_parameters(weft_kind kind, size_t count) {
    if (kind == WEFT_UDT || kind == WEFT_TUPLE)
        return count > 0;
    if (kind == WEFT_MAP)
        return count == 2;
    return (kind == WEFT_LIST || kind == WEFT_SET || kind == WEFT_VECTOR) && count == 1;
}

static const weft_type *decode(weft_reader *reader, int depth, weft_arena *arena) {
    uint8_t first = (uint8_t)weft_read_int(reader, 1);
    if (scalar_of(first))
        return type_scalar(first);
    weft_type *type = WEFT_ARENA_NEW(arena, weft_type, 1);
    *type = (weft_type){first & ~NOT_FROZEN, !(first & NOT_FROZEN)};
    type->count = (uint16_t)weft_read_int(reader, 2);
    if (type->kind == WEFT_VECTOR) {
        int64_t dimension = weft_read_int(reader, 4);
        reader->failed |= dimension <= 0 || !type->frozen;
        type->dimension = (size_t)dimension;
    }
    reader->failed |= depth >= TYPE_MAX_DEPTH || !takes_parameters(type->kind, type->count) ||
                      type->count > reader->rest.len;
    if (reader->failed)
        return NULL;
    const weft_type **parameters = WEFT_ARENA_NEW(arena, const weft_type *, type->count);
    const char **fields = type->kind == WEFT_UDT ? WEFT_ARENA_NEW(arena, const char *, type->count) : NULL;
    if (fields) {
        type->keyspace = read_name(reader, arena);
        type->name = read_name(reader, arena);
    }
    for (size_t i = 0; i < type->count && !reader->failed; i++) {
        if (fields)
            fields[i] = read_name(reader, arena);
        parameters[i] = decode(reader, depth + 1, arena);
    }
    type->parameters = parameters;
    type->fields = fields;
    return reader->failed ? NULL : type;
}

const weft_type *type_decode(weft_reader *reader, weft_arena *arena) {
    return decode(reader, 0, arena);
}
