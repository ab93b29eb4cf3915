/* Types as CQL writes them, and the rules on what may nest in what. */
#include "host/cql/syntax/term.h"
#include "host/model/catalog.h"
#include "host/model/quote.h"

static const struct constructor {
    const char *name;
    weft_kind kind; /* None for frozen<>. */
    size_t arity;   /* 0 for any number. */
} constructors[] = {
    {"list", WEFT_LIST, 1},   {"set", WEFT_SET, 1}, {"map", WEFT_MAP, 2},
    {"tuple", WEFT_TUPLE, 0}, {"frozen", 0, 1},
};

static void parse_parameters(parser *p, type_syntax *syntax, size_t arity) {
    parser_descend(p);
    parser_expect(p, "<");
    do {
        const type_syntax *parameter = parse_type(p);
        WEFT_ARENA_PUSH(p->arena, syntax->parameters, syntax->count, parameter);
    } while (syntax->count != arity && parser_accept(p, ","));
    if (syntax->count < arity)
        parser_expect(p, ",");
    parser_expect(p, ">");
    parser_ascend(p);
}

static bool is_vector(const type_syntax *syntax) {
    return syntax->is_native && strcmp(syntax->name.name, "vector") == 0;
}

static void parse_vector(parser *p, type_syntax *syntax) {
    *syntax = (type_syntax){.name.name = "vector", .is_native = true};
    parser_descend(p);
    const type_syntax *element = parse_type(p);
    parser_ascend(p);
    WEFT_ARENA_PUSH(p->arena, syntax->parameters, syntax->count, element);
    parser_expect(p, ",");
    if (p->next.kind != LEX_INTEGER && !parser_sees(p, "-"))
        parser_expected(p, "the vector's dimension");
    const term *number = parse_operand(p);
    long long dimension =
        number->kind == TERM_CONSTANT ? strtoll((const char *)number->text.data, NULL, 10) : 0;
    if (dimension != (int32_t)dimension)
        parser_fail(p, WEFT_SYNTAX, "a vector's dimension must fit in 32 bits");
    syntax->dimension = (int32_t)dimension;
    parser_expect(p, ">");
}

const type_syntax *parse_type(parser *p) {
    type_syntax *syntax = WEFT_ARENA_NEW(p->arena, type_syntax, 1);
    if (p->next.kind == LEX_STRING)
        parser_refuse(p, "Custom types");
    if (parser_accept(p, "vector <")) {
        parse_vector(p, syntax);
        return syntax;
    }
    for (size_t i = 0; i < WEFT_COUNT(constructors); i++)
        if (parser_accept(p, constructors[i].name)) {
            *syntax = (type_syntax){.name.name = constructors[i].name, .is_native = true};
            parse_parameters(p, syntax, constructors[i].arity);
            if (!constructors[i].kind && syntax->parameters[0]->is_native && !syntax->parameters[0]->count)
                parser_fail(p, WEFT_SYNTAX, "frozen<> is only allowed on collections, tuples and user types");
            return syntax;
        }
    bool bare = p->next.kind == LEX_WORD;
    syntax->name = parse_qualified_name(p, "a type");
    syntax->is_native = bare && !syntax->name.keyspace && type_scalar_named(syntax->name.name);
    return syntax;
}

void type_syntax_write(const type_syntax *syntax, weft_buf *out) {
    if (syntax->is_native)
        weft_buf_add_str(out, syntax->name.name);
    else
        quote_name(syntax->name.name, out);
    for (size_t i = 0; i < syntax->count; i++) {
        weft_buf_add_str(out, i ? ", " : "<");
        type_syntax_write(syntax->parameters[i], out);
    }
    if (is_vector(syntax))
        weft_buf_printf(out, ", %d", (int)syntax->dimension);
    weft_buf_add_str(out, syntax->count ? ">" : "");
}

typedef struct resolver {
    const char *keyspace;
    weft_arena *arena;
    weft_error *error;
} resolver;

static weft_status refuse(const resolver *self, const type_syntax *syntax, const char *reason) {
    weft_buf text = {0};
    type_syntax_write(syntax, &text);
    weft_bytes written = weft_arena_take(self->arena, &text);
    return weft_fail(self->error, WEFT_INVALID, "%s: %.*s", reason, WEFT_FMT(written));
}

static weft_status resolve_user_type(const resolver *self, qualified_name name, bool frozen,
                                     const weft_type **type) {
    if (name.keyspace && strcmp(name.keyspace, self->keyspace) != 0)
        return weft_fail(
            self->error, WEFT_INVALID,
            "Statement on keyspace %s cannot refer to a user type in keyspace %s; user types can "
            "only be used in the keyspace they are defined in",
            self->keyspace, name.keyspace);
    *type = catalog_type(self->keyspace, name.name);
    if (!*type)
        return weft_fail(self->error, WEFT_INVALID, "Unknown type %s.%s", self->keyspace, name.name);
    if (frozen)
        *type = type_freeze(self->arena, *type);
    return WEFT_OK;
}

/* Why a type cannot be the parameter at `index` of a `kind`, or NULL. */
static const char *nesting_fault(weft_kind kind, size_t index, const weft_type *parameter) {
    if (parameter->kind == WEFT_COUNTER)
        return "Counters are not allowed inside collections or tuples";
    if (!parameter->frozen)
        return "Non-frozen collections and user types are not allowed inside collections";
    if (parameter->kind == WEFT_DURATION && index == 0 && (kind == WEFT_SET || kind == WEFT_MAP))
        return "Durations are not allowed inside sets or as map keys";
    return NULL;
}

static weft_status resolve(const resolver *self, const type_syntax *syntax, bool frozen,
                           const weft_type **type) {
    if (!syntax->is_native)
        return resolve_user_type(self, syntax->name, frozen, type);
    if (!syntax->count) {
        *type = type_scalar_named(syntax->name.name);
        return WEFT_OK;
    }
    if (is_vector(syntax)) {
        if (syntax->dimension <= 0)
            return refuse(self, syntax, "Vectors may only have positive dimensions");
        WEFT_TRY(resolve(self, syntax->parameters[0], false, type));
        *type = type_vector(self->arena, *type, (size_t)syntax->dimension);
        return WEFT_OK;
    }
    const struct constructor *made = constructors;
    while (strcmp(made->name, syntax->name.name) != 0)
        made++;
    if (!made->kind)
        return resolve(self, syntax->parameters[0], true, type);

    frozen |= made->kind == WEFT_TUPLE;
    const weft_type **parameters = WEFT_ARENA_NEW(self->arena, const weft_type *, syntax->count);
    for (size_t i = 0; i < syntax->count; i++) {
        WEFT_TRY(resolve(self, syntax->parameters[i], frozen, &parameters[i]));
        const char *fault = nesting_fault(made->kind, i, parameters[i]);
        if (fault)
            return refuse(self, syntax, fault);
    }
    *type = type_compose(self->arena, made->kind, frozen, parameters, syntax->count);
    return WEFT_OK;
}

weft_status type_resolve(const type_syntax *syntax, const char *keyspace_name, weft_arena *arena,
                         const weft_type **type, weft_error *error) {
    return resolve(&(resolver){keyspace_name, arena, error}, syntax, false, type);
}
