/* Gives a term its type, from its receiver or from itself, and folds what is constant. */
#include "host/cql/expr/expr.h"
#include "host/model/elements.h"

/* What a term is called where nothing receives it. */
static const receiver anywhere = {"[selection]", NULL};

/* Whether the items at `first`, and every `step` after it, are all untyped. */
static bool all_untyped(const term *source, size_t first, size_t step) {
    for (size_t i = first; i < source->count; i += step)
        if (!term_is_untyped(source->items[i]))
            return false;
    return true;
}

bool term_is_untyped(const term *source) {
    switch (source->kind) {
    case TERM_NULL:
    case TERM_CONSTANT:
    case TERM_MARKER:
    case TERM_LIST:
    case TERM_SET:
    case TERM_OPERATION:
        return all_untyped(source, 0, 1);
    case TERM_MAP:
    case TERM_FIELDS:
        return all_untyped(source, 0, 2) || all_untyped(source, 1, 2);
    case TERM_TUPLE:
        for (size_t i = 0; i < source->count; i++)
            if (term_is_untyped(source->items[i]))
                return true;
        return false;
    case TERM_CALL:
        return strcmp(source->name.name, "from_json") == 0 || strcmp(source->name.name, "fromjson") == 0;
    default:
        return false;
    }
}

static weft_status cannot_infer(const compiler *c, const term *source) {
    return cql_invalid(c->error, "Cannot infer type for term %s (try using a cast to force a type)",
                       term_text(c, source));
}

static weft_status mismatch(const compiler *c, const char *literal, receiver target) {
    return cql_invalid(c->error, "Invalid %s literal for %s of type %s", literal, target.name,
                       type_text(target.type, c->arena));
}

static weft_status compile_constant(const compiler *c, const term *source, receiver target,
                                    weft_expr **expr) {
    if (!target.type)
        return cannot_infer(c, source);
    *expr = expr_new(c, EXPR_CONSTANT, target.type, NULL, 0);
    if (source->kind == TERM_NULL)
        return WEFT_OK;
    weft_status status = constant_value(term_constant_kind(source), source->text, target.type,
                                        &(*expr)->value, c->arena, c->error);
    if (status == WEFT_OK || expr_read_on_cluster(c, source, *expr))
        return WEFT_OK;
    return weft_fail(c->error, status, "%s: %s", target.name, c->error->message);
}

static weft_status compile_marker(const compiler *c, const term *source, receiver target, weft_expr **expr) {
    if (!c->prep)
        return cql_invalid(c->error, "Bind markers cannot be used here");
    if (!target.type)
        return cannot_infer(c, source);
    const char *name = source->name.name ? source->name.name : target.name;
    c->prep->markers[source->marker] = (column_spec){c->table->keyspace, c->table->name, name, target.type};
    c->prep->receivers[source->marker] = target.column;
    *expr = expr_new(c, EXPR_MARKER, target.type, NULL, 0);
    (*expr)->index = source->marker;
    return WEFT_OK;
}

static weft_status compile_column(const compiler *c, const term *source, receiver target, weft_expr **expr) {
    if (!c->table)
        return cql_invalid(c->error, "Undefined column name %s", source->name.name);
    const weft_column *column = table_column_named(c->table, source->name.name, c->error);
    if (!column)
        return WEFT_INVALID;
    *expr = expr_of_column(c, column);
    return WEFT_OK;
}

static bool is_marker(const weft_expr *node, void *context) {
    return node->kind == EXPR_MARKER;
}

/* A literal with no receiver takes each of its `width` parameters from the first item that shows one. */
static weft_status infer_literal(const compiler *c, const term *source, weft_kind kind, size_t width,
                                 weft_expr *made) {
    const weft_type **parameters = WEFT_ARENA_NEW(c->arena, const weft_type *, width);
    for (size_t i = 0; i < source->count; i++) {
        if (parameters[i % width] || term_is_untyped(source->items[i]))
            continue;
        WEFT_TRY(expr_compile(c, source->items[i], anywhere, &made->operands[i]));
        parameters[i % width] = type_freeze(c->arena, made->operands[i]->type);
    }
    for (size_t i = 0; i < width; i++)
        if (!parameters[i])
            return cannot_infer(c, source);
    made->type = type_compose(c->arena, kind, true, parameters, width);
    return WEFT_OK;
}

static weft_status compile_items(const compiler *c, const term *source, const char *name, weft_expr *made) {
    for (size_t i = 0; i < source->count; i++) {
        receiver item = {name, elements_type(made->type, i)};
        if (made->type->fields)
            item.name = made->type->fields[i];
        else if (made->type->kind == WEFT_TUPLE && !c->selecting && source->items[i]->kind != TERM_CONSTANT)
            item.name = weft_arena_printf(c->arena, "%s[%zu]", name, i);
        else if (made->type->kind == WEFT_VECTOR && source->items[i]->kind != TERM_CONSTANT)
            item = receiver_within(c, "value", name, item.type);
        if (!made->operands[i])
            WEFT_TRY(expr_compile(c, source->items[i], item, &made->operands[i]));
        WEFT_TRY(expr_check_assignable(c, made->operands[i], item));
    }
    return WEFT_OK;
}

static weft_status compile_vector(const compiler *c, const term *source, receiver target, weft_expr **expr) {
    if (source->count != target.type->dimension)
        return cql_invalid(
            c->error, "Invalid vector literal for %s of type %s; expected %zu elements, but given %zu",
            target.name, type_text(target.type, c->arena), target.type->dimension, source->count);
    *expr = expr_new(c, EXPR_COMPOSE, target.type, NULL, source->count);
    return compile_items(c, source, target.name, *expr);
}

static weft_status compile_collection(const compiler *c, const term *source, receiver target,
                                      weft_expr **expr) {
    weft_kind kind = term_collection_kind(source);
    if (kind == WEFT_LIST && target.type && target.type->kind == WEFT_VECTOR)
        return compile_vector(c, source, target, expr);
    const char *literal = kind == WEFT_LIST ? "list" : kind == WEFT_SET ? "set" : "map";
    *expr = expr_new(c, EXPR_COMPOSE, target.type, NULL, source->count);
    if (!target.type)
        WEFT_TRY(infer_literal(c, source, kind, kind == WEFT_MAP ? 2 : 1, *expr));
    else if (target.type->kind != kind &&
             !(kind == WEFT_SET && !source->count && target.type->kind == WEFT_MAP))
        return mismatch(c, literal, target);
    WEFT_TRY(compile_items(c, source, target.name, *expr));
    if (!c->selecting && expr_find(*expr, is_marker, NULL))
        return cql_invalid(
            c->error,
            "Invalid %s literal for %s: bind variables are not supported inside collection literals", literal,
            target.name);
    return WEFT_OK;
}

static weft_status compile_tuple(const compiler *c, const term *source, receiver target, weft_expr **expr) {
    if (source->count == 1 && (!target.type || target.type->kind != WEFT_TUPLE))
        return expr_compile(c, source->items[0], target, expr);
    *expr = expr_new(c, EXPR_COMPOSE, target.type, NULL, source->count);
    if (!target.type)
        WEFT_TRY(infer_literal(c, source, WEFT_TUPLE, source->count, *expr));
    else if (target.type->kind != WEFT_TUPLE || source->count > target.type->count)
        return mismatch(c, "tuple", target);
    return compile_items(c, source, target.name, *expr);
}

static weft_status find_field(const compiler *c, const weft_type *type, const char *name, size_t *index) {
    for (*index = 0; *index < type->count; ++*index)
        if (strcmp(type->fields[*index], name) == 0)
            return WEFT_OK;
    return cql_invalid(c->error, "Unknown field '%s' in value of user defined type %s", name, type->name);
}

static weft_status compile_fields(const compiler *c, const term *source, receiver target, weft_expr **expr) {
    if (c->selecting && (!target.type || target.type->kind == WEFT_MAP))
        return compile_collection(c, source, target, expr); /* Its names are columns. */
    if (!target.type)
        return cannot_infer(c, source);
    if (target.type->kind != WEFT_UDT)
        return mismatch(c, "user type", target);

    *expr = expr_new(c, EXPR_COMPOSE, target.type, NULL, target.type->count);
    for (size_t i = 0; i < source->count; i += 2) {
        size_t field;
        const char *name = source->items[i]->name.name;
        WEFT_TRY(find_field(c, target.type, name, &field));
        receiver item = receiver_of_field(c, target.name, name, target.type->parameters[field]);
        WEFT_TRY(expr_compile(c, source->items[i + 1], item, &(*expr)->operands[field]));
    }
    weft_expr *null = expr_new(c, EXPR_CONSTANT, type_scalar(WEFT_BLOB), NULL, 0);
    for (size_t i = 0; i < target.type->count; i++)
        if (!(*expr)->operands[i])
            (*expr)->operands[i] = null;
    return WEFT_OK;
}

static weft_status compile_hint(const compiler *c, const term *source, receiver target, weft_expr **expr) {
    WEFT_TRY(
        type_resolve(source->type, c->table ? c->table->keyspace : "", c->arena, &target.type, c->error));
    if (c->prep && target.type->count)
        c->prep->names_user_types = true;
    WEFT_TRY(expr_compile(c, source->items[0], target, expr));
    /* The node itself keeps its type, since that says how it is evaluated. */
    if ((*expr)->kind != EXPR_COMPOSE && (*expr)->kind != EXPR_SLICE && (*expr)->kind != EXPR_CELL_TIME)
        (*expr)->type = target.type;
    return WEFT_OK;
}

/* The operand of a field, element or slice. */
static weft_status compile_whole(const compiler *c, const term *source, weft_expr **whole) {
    WEFT_TRY(expr_compile(c, source->items[0], anywhere, whole));
    return expr_check_assignable(c, *whole, (receiver){"its parts", (*whole)->type});
}

static weft_status compile_field(const compiler *c, const term *source, receiver target, weft_expr **expr) {
    weft_expr *whole;
    size_t field;
    WEFT_TRY(compile_whole(c, source, &whole));
    if (whole->type->kind != WEFT_UDT)
        return cql_invalid(c->error, "Invalid field selection: %s of type %s is not a user type",
                           term_text(c, source->items[0]), type_text(whole->type, c->arena));
    WEFT_TRY(find_field(c, whole->type, source->name.name, &field));
    *expr = expr_new(c, EXPR_FIELD, whole->type->parameters[field], &whole, 1);
    (*expr)->index = field;
    return WEFT_OK;
}

static receiver key_receiver(const compiler *c, const weft_expr *whole) {
    const char *name = whole->kind == EXPR_COLUMN ? whole->column->name : anywhere.name;
    if (whole->type->kind == WEFT_LIST)
        return receiver_within(c, "idx", name, type_scalar(WEFT_INT));
    return receiver_within(c, whole->type->kind == WEFT_MAP ? "key" : "value", name,
                           whole->type->parameters[0]);
}

weft_status expr_of_element(const compiler *c, weft_expr *whole, const term *key, weft_expr **expr) {
    if (!type_is_collection(whole->type)) {
        expr_spell(whole, c->arena);
        return cql_invalid(c->error, "Invalid element access: %s is of type %s, not a collection",
                           whole->text, type_text(whole->type, c->arena));
    }
    weft_expr *operands[2] = {whole};
    WEFT_TRY(expr_compile(c, key, key_receiver(c, whole), &operands[1]));
    *expr = expr_new(c, EXPR_ELEMENT, whole->type->parameters[whole->type->count - 1], operands, 2);
    return WEFT_OK;
}

static weft_status compile_subscript(const compiler *c, const term *source, receiver target,
                                     weft_expr **expr) {
    weft_expr *operands[3];
    WEFT_TRY(compile_whole(c, source, &operands[0]));
    const weft_type *type = operands[0]->type;
    if (type->kind != WEFT_SET && type->kind != WEFT_MAP)
        return cql_invalid(c->error,
                           "Element selection is only allowed on sets and maps, but %s is of type %s",
                           term_text(c, source->items[0]), type_text(type, c->arena));
    if (source->kind == TERM_ELEMENT)
        return expr_of_element(c, operands[0], source->items[1], expr);
    for (size_t i = 1; i < 3; i++) {
        operands[i] = expr_new(c, EXPR_CONSTANT, type->parameters[0], NULL, 0);
        operands[i]->value.len = UNSET_LEN;
        if (source->items[i])
            WEFT_TRY(expr_compile(c, source->items[i], key_receiver(c, operands[0]), &operands[i]));
    }
    *expr = expr_new(c, EXPR_SLICE, type, operands, 3);
    return WEFT_OK;
}

weft_status expr_check_assignable(const compiler *c, const weft_expr *expr, receiver target) {
    if (expr->multi_valued)
        return cql_invalid(c->error, "A multi-valued expression cannot be used for %s, which takes one value",
                           target.name);
    if (expr->type != target.type && !native_assignable(expr->type, target.type))
        return cql_invalid(c->error, "Type error: cannot assign a value of type %s to %s of type %s",
                           type_text(expr->type, c->arena), target.name, type_text(target.type, c->arena));
    return WEFT_OK;
}

/* Evaluates now what would give the same value at every run. */
static weft_status fold(const compiler *c, weft_expr *expr) {
    if (!(expr->kind == EXPR_COMPOSE || expr->kind == EXPR_TOKEN ||
          (expr->kind == EXPR_NATIVE && expr->native->is_pure)))
        return WEFT_OK;
    for (size_t i = 0; i < expr->count; i++)
        if (expr->operands[i]->kind != EXPR_CONSTANT)
            return WEFT_OK;
    weft_bytes value;
    weft_status status = expr_value(expr, &(scope){c->arena, c->error}, &value);
    if (status != WEFT_OK) /* A function fails only if it comes to be called. */
        return expr->kind == EXPR_COMPOSE ? status : WEFT_OK;
    *expr = (weft_expr){.kind = EXPR_CONSTANT, .type = expr->type, .value = value};
    return WEFT_OK;
}

weft_status expr_compile(const compiler *c, const term *source, receiver target, weft_expr **expr) {
    static weft_status (*const compilers[])(const compiler *, const term *, receiver, weft_expr **) = {
        [TERM_NULL] = compile_constant,     [TERM_CONSTANT] = compile_constant,
        [TERM_MARKER] = compile_marker,     [TERM_LIST] = compile_collection,
        [TERM_SET] = compile_collection,    [TERM_MAP] = compile_collection,
        [TERM_FIELDS] = compile_fields,     [TERM_TUPLE] = compile_tuple,
        [TERM_HINT] = compile_hint,         [TERM_CAST] = expr_compile_call,
        [TERM_CALL] = expr_compile_call,    [TERM_OPERATION] = expr_compile_call,
        [TERM_COLUMN] = compile_column,     [TERM_FIELD] = compile_field,
        [TERM_ELEMENT] = compile_subscript, [TERM_SLICE] = compile_subscript,
    };
    if (!target.name)
        target.name = anywhere.name;
    WEFT_TRY(compilers[source->kind](c, source, target, expr));
    if (target.type)
        WEFT_TRY(expr_check_assignable(c, *expr, target));
    return fold(c, *expr);
}
