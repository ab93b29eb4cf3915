/* Choosing among the overloads of a native function, by Cassandra's rules, and applying one. */
#include "host/cql/functions/family.h"

#include "host/model/scalar.h"
#include "host/protocol/frame.h"

/* Which other scalars' bytes can pass for each one's. */
static const kind_set passes_for[] = {
    [WEFT_TEXT] = KIND(WEFT_ASCII),
    [WEFT_UUID] = KIND(WEFT_TIMEUUID),
    [WEFT_BIGINT] = KIND(WEFT_TIMESTAMP),
    [WEFT_TIMESTAMP] = KIND(WEFT_BIGINT),
    [WEFT_VARINT] = KIND(WEFT_INT) | KIND(WEFT_BIGINT) | KIND(WEFT_TIMESTAMP),
    [WEFT_DATE] = KIND(WEFT_INT),
    [WEFT_TIME] = KIND(WEFT_BIGINT),
    [WEFT_BLOB] = ~(kind_set)0,
};

bool native_assignable(const weft_type *from, const weft_type *to) {
    if (from->kind != to->kind)
        return (size_t)to->kind < WEFT_COUNT(passes_for) && passes_for[to->kind] & KIND(from->kind);
    if (to->kind == WEFT_UDT || to->kind == WEFT_VECTOR || from->count > to->count)
        return type_equal(from, to);
    for (size_t i = 0; i < from->count; i++) {
        /* Bytes that pass for another type may not be in that type's order. */
        bool is_sorted = i == 0 && (to->kind == WEFT_SET || to->kind == WEFT_MAP);
        if (!(is_sorted ? type_equal : native_assignable)(from->parameters[i], to->parameters[i]))
            return false;
    }
    return true;
}

typedef enum match { NO_MATCH, WEAK_MATCH, EXACT_MATCH } match;

/* One resolution. */
typedef struct choice {
    const native_argument *arguments;
    size_t count;
    const weft_type *receiver;
    weft_arena *arena;
    const weft_type *natural[NATIVE_MAX_PARAMETERS]; /* Each argument's own type, if it has one. */

    bool has_exact, has_preferred;
    size_t weak_count;
    native_call exact, weak, preferred;
} choice;

static match match_argument(const choice *self, size_t index, const weft_type *parameter) {
    const native_argument *argument = &self->arguments[index];
    if (self->natural[index] && type_equal(self->natural[index], parameter))
        return EXACT_MATCH;
    if (argument->type)
        return native_assignable(argument->type, parameter) ? WEAK_MATCH : NO_MATCH;
    return !argument->is_constant || constant_suits(argument->constant, parameter) ? WEAK_MATCH : NO_MATCH;
}

static const weft_type *result_type(const choice *self, const family *row,
                                    const weft_type *const *parameters) {
    const weft_type *first = parameters[0];
    switch (row->result) {
    case RESULT_OF_ARGUMENT:
        return first;
    case RESULT_WIDEST:
        return type_widest(first, parameters[self->count - 1]);
    case RESULT_RECEIVER:
        return self->receiver;
    case RESULT_ELEMENT:
        return first->parameters[0];
    case RESULT_NUMBER:
        return KIND(first->parameters[0]->kind) & NUMBERS ? first->parameters[0] : NULL;
    case RESULT_KEYS:
        return type_compose(self->arena, WEFT_SET, false, &first->parameters[0], 1);
    case RESULT_VALUES:
        return type_compose(self->arena, WEFT_LIST, false, &first->parameters[1], 1);
    default:
        return type_scalar(row->result);
    }
}

/* Where an operator is ambiguous, the overload whose operands have the receiver's type wins. */
static bool is_preferred(const choice *self, const native_call *call) {
    for (size_t i = 0; i < self->count; i++)
        if (self->arguments[i].is_marker || !self->receiver ||
            !type_equal(call->parameters[i], self->receiver))
            return false;
    return self->count == 2;
}

static void consider(choice *self, const family *row, native_call call, match quality) {
    call.result = result_type(self, row, call.parameters);
    if (!call.result || (self->receiver && !native_assignable(call.result, self->receiver)))
        return;
    if (quality == EXACT_MATCH) {
        self->exact = call;
        self->has_exact = true;
    } else {
        self->weak = call;
        self->weak_count++;
    }
    if (is_preferred(self, &call)) {
        self->preferred = call;
        self->has_preferred = true;
    }
}

/* Tries each type for the parameter at `index`, and then for those after it. */
static void try_parameters(choice *self, const family *row, native_call call, size_t index, match quality) {
    if (index == self->count) {
        consider(self, row, call, quality);
        return;
    }
    for (kind_set rest = row->parameters[index]; rest; rest &= rest - 1) {
        weft_kind kind = __builtin_ctzll(rest);
        const weft_type *own = self->natural[index];
        const weft_type *type = own && (rest == ANY_TYPE || own->kind == kind) ? own : type_scalar(kind);
        match fit = type ? match_argument(self, index, type) : NO_MATCH;
        call.parameters[index] = type;
        if (fit != NO_MATCH)
            try_parameters(self, row, call, index + 1, fit < quality ? fit : quality);
    }
}

static void try_family(choice *self, const family *row) {
    size_t count = 0;
    while (count < NATIVE_MAX_PARAMETERS && row->parameters[count])
        count++;
    native_call call = {.name = row->name,
                        .parameter_count = count,
                        .is_pure = !(row->flags & IMPURE),
                        .is_aggregate = row->flags & AGGREGATE,
                        .body = row->body,
                        .flags = row->flags,
                        .variant = row->variant};
    if (count == self->count)
        try_parameters(self, row, call, 0, EXACT_MATCH);
}

static bool chosen(const choice *self, native_call *call) {
    *call = self->has_exact ? self->exact : self->has_preferred ? self->preferred : self->weak;
    return self->has_exact || self->has_preferred || self->weak_count == 1;
}

static bool is_named(const family *row, const char *name) {
    if (!strcmp(row->name, name))
        return true;
    const char *own = row->name;
    for (; *own && (*own == '_' || *own == *name); own++)
        name += *own != '_';
    return row->flags & TWO_SPELLINGS && !*own && !*name;
}

/* Each scalar has a pair of conversions, such as int_as_blob and blob_as_int. */
static bool blob_family(const char *name, family *row) {
    static const struct {
        const char *before, *after;
    } patterns[] = {{"blob_as_", ""}, {"blobas", ""}, {"", "_as_blob"}, {"", "asblob"}};
    size_t len = strlen(name);
    for (size_t i = 0; i < WEFT_COUNT(patterns); i++) {
        size_t before = strlen(patterns[i].before), after = strlen(patterns[i].after);
        char other[16] = "";
        if (len <= before + after || len - before - after >= sizeof other ||
            strncmp(name, patterns[i].before, before) != 0 ||
            strcmp(name + len - after, patterns[i].after) != 0)
            continue;
        const weft_type *type = type_scalar_named(memcpy(other, name + before, len - before - after));
        if (type && type->kind != WEFT_BLOB) {
            *row = (family){name,
                            {KIND(before ? WEFT_BLOB : type->kind)},
                            before ? type->kind : WEFT_BLOB,
                            convert_blob,
                            TAKES_EMPTY};
            return true;
        }
    }
    return false;
}

/* Returns whether the name is known. */
static bool try_name(choice *self, const char *name) {
    static const family *const lists[] = {arithmetic_families, time_families, conversion_families,
                                          math_families, aggregate_families};
    family conversion;
    bool is_known = blob_family(name, &conversion);
    if (is_known)
        try_family(self, &conversion);
    for (size_t i = 0; i < WEFT_COUNT(lists); i++)
        for (const family *row = lists[i]; row->name; row++)
            if (is_named(row, name)) {
                try_family(self, row);
                is_known = true;
            }
    return is_known;
}

bool native_exists(const char *name) {
    return try_name(&(choice){.count = SIZE_MAX}, name);
}

static weft_status explain(const choice *self, const char *name, weft_arena *arena, weft_error *error) {
    weft_buf call = {0};
    weft_buf_printf(&call, "%s(", name);
    bool is_vague = self->weak_count > 1;
    for (size_t i = 0; i < self->count; i++) {
        const weft_type *type = i < NATIVE_MAX_PARAMETERS ? self->natural[i] : self->arguments[i].type;
        weft_buf_printf(&call, "%s%s", i ? ", " : "", type ? type_text(type, arena) : "?");
        is_vague |= !type && self->count == 1;
    }
    weft_buf_add_str(&call, ")");
    if (self->receiver)
        weft_buf_printf(&call, " giving %s", type_text(self->receiver, arena));
    const char *text = (const char *)weft_arena_take(arena, &call).data;
    if (is_vague)
        return weft_fail(error, WEFT_INVALID, "%s is ambiguous: state the arguments' types, as in (int)?",
                         text);
    return weft_fail(error, WEFT_INVALID, "there is no %s: check the number and the types of the arguments",
                     text);
}

weft_status native_resolve(const char *name, const native_argument *arguments, size_t count,
                           const weft_type *receiver, native_call *call, weft_arena *arena,
                           weft_error *error) {
    choice self = {arguments, count, receiver, arena};
    for (size_t i = 0; i < count && i < NATIVE_MAX_PARAMETERS; i++)
        self.natural[i] = arguments[i].type          ? arguments[i].type
                          : arguments[i].is_constant ? constant_type(arguments[i].constant, arguments[i].text)
                                                     : arguments[i].literal;
    if (!try_name(&self, name))
        return weft_fail(error, WEFT_INVALID, "there is no function %s", name);
    if (!chosen(&self, call))
        return explain(&self, name, arena, error);
    call->name = weft_arena_str(arena, name);
    return WEFT_OK;
}

weft_status native_resolve_cast(const weft_type *from, const weft_type *to, native_call *call,
                                weft_error *error) {
    choice self = {&(native_argument){from}, 1, .natural = {from}};
    if (type_equal(from, to))
        try_family(&self, &(family){"cast", {ANY_TYPE}, RESULT_OF_ARGUMENT, convert_blob, TAKES_EMPTY});
    for (const family *row = cast_families; row->name && !self.has_exact; row++)
        if (row->result == (int)to->kind)
            try_family(&self, row);
    if (chosen(&self, call))
        return WEFT_OK;
    weft_arena arena = {0};
    weft_error_set(error, WEFT_INVALID, "%s cannot be cast to %s", type_text(from, &arena),
                   type_text(to, &arena));
    weft_arena_free(&arena);
    return WEFT_INVALID;
}

bool native_sum_of(const weft_type *type, native_call *call) {
    choice self = {(native_argument[]){{type}, {type}}, 2, .natural = {type, type}};
    for (const family *row = arithmetic_families; row->name; row++)
        if (is_named(row, "+"))
            try_family(&self, row);
    *call = self.exact;
    return self.has_exact;
}

weft_status native_apply(const native_call *call, const weft_bytes *arguments, weft_bytes *value,
                         weft_arena *arena, weft_error *error) {
    *value = WEFT_NULL;
    for (size_t i = 0; i < call->parameter_count && !(call->flags & TAKES_NULL); i++) {
        bool takes_empty = call->flags & TAKES_EMPTY || KIND(call->parameters[i]->kind) & STRINGS;
        if (!arguments[i].data || (!arguments[i].len && !takes_empty))
            return WEFT_OK;
    }
    return call->body(call, arguments, value, arena, error);
}

weft_status native_fail(const native_call *call, const char *cause, weft_error *error) {
    weft_buf types = {0}, detail = {0};
    wire_add_string(&detail, weft_bytes_str("system"));
    wire_add_string(&detail, weft_bytes_str(call->name));
    weft_buf_add_int(&detail, (int64_t)call->parameter_count, 2);
    for (size_t i = 0; i < call->parameter_count; i++) {
        const char *name = scalar_of(call->parameters[i]->kind)->name;
        wire_add_string(&detail, weft_bytes_str(name));
        weft_buf_printf(&types, "%s%s", i ? ", " : "", name);
    }
    weft_error_set(error, WEFT_INVALID, "%s(%s) failed: %s", call->name, weft_buf_str(&types), cause);
    error->wire_code = CODE_FUNCTION_FAILURE;
    error->wire_detail_len = (uint32_t)detail.len;
    memcpy(error->wire_detail, detail.data, detail.len);
    weft_buf_free(&types);
    weft_buf_free(&detail);
    return WEFT_INVALID;
}
