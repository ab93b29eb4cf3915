/* Expression trees: making nodes, searching them and spelling them. */
#include "host/cql/expr/expr.h"
#include "host/model/quote.h"
#include "host/model/value_text.h"

#include <ctype.h>

const char *const collection_part_names[PART_COUNT] = {"values", "keys", "entries"};
const char *const cell_time_names[TIME_COUNT] = {"writetime", "maxwritetime", "ttl"};

weft_expr *expr_new(const compiler *c, expr_kind kind, const weft_type *type, weft_expr *const *operands,
                    size_t count) {
    weft_expr *made = weft_arena_alloc(c->arena, sizeof *made + count * sizeof *operands);
    *made = (weft_expr){.kind = kind, .type = type, .operands = (weft_expr **)(made + 1), .count = count};
    for (size_t i = 0; i < count; i++) {
        made->operands[i] = operands ? operands[i] : NULL;
        made->multi_valued |= operands && operands[i]->multi_valued;
    }
    return made;
}

weft_expr *expr_of_column(const compiler *c, const weft_column *column) {
    weft_expr *made = expr_new(c, EXPR_COLUMN, column->type, NULL, 0);
    made->column = column;
    return made;
}

weft_status expr_of_parts(const compiler *c, weft_expr *collection, collection_part part, weft_expr **expr) {
    const weft_type *type = collection->type;
    if (collection->multi_valued ||
        (part == PART_VALUES ? !type_is_collection(type) : type->kind != WEFT_MAP)) {
        expr_spell(collection, c->arena);
        return cql_invalid(c->error, "Cannot use the %s of %s: it is of type %s, not a %s",
                           collection_part_names[part], collection->text, type_text(type, c->arena),
                           part == PART_VALUES ? "collection" : "map");
    }
    type = part == PART_ENTRIES ? type_compose(c->arena, WEFT_TUPLE, true, type->parameters, 2)
                                : type->parameters[part == PART_KEYS ? 0 : type->count - 1];
    *expr = expr_new(c, EXPR_PARTS, type, &collection, 1);
    (*expr)->index = part;
    (*expr)->multi_valued = true;
    return WEFT_OK;
}

receiver receiver_within(const compiler *c, const char *part, const char *name, const weft_type *type) {
    return (receiver){weft_arena_printf(c->arena, name[0] == '(' ? "%s%s" : "%s(%s)", part, name), type};
}

receiver receiver_of_field(const compiler *c, const char *name, const char *field, const weft_type *type) {
    return (receiver){weft_arena_printf(c->arena, "%s.%s", name, field), type};
}

const char *term_text(const compiler *c, const term *source) {
    weft_buf text = {0};
    term_write(source, &text);
    return (const char *)weft_arena_take(c->arena, &text).data;
}

const weft_expr *expr_find(const weft_expr *expr, bool (*test)(const weft_expr *node, void *context),
                           void *context) {
    const weft_expr *found = test(expr, context) ? expr : NULL;
    for (size_t i = 0; i < expr->count && !found; i++)
        found = expr_find(expr->operands[i], test, context);
    return found;
}

static bool note_role(const weft_expr *node, void *roles) {
    if (node->kind == EXPR_COLUMN)
        *(unsigned *)roles |= 1U << node->column->role;
    return false;
}

unsigned expr_roles(const weft_expr *expr) {
    unsigned roles = 0;
    expr_find(expr, note_role, &roles);
    return roles;
}

typedef struct input_search {
    uint32_t above;
    const weft_column *least;
} input_search;

static bool note_input(const weft_expr *node, void *context) {
    input_search *search = context;
    if (node->kind == EXPR_COLUMN && node->column->id > search->above &&
        (!search->least || node->column->id < search->least->id))
        search->least = node->column;
    return false;
}

const weft_column *expr_input(const weft_expr *expr, size_t index) {
    for (input_search search = {0};; search = (input_search){search.least->id}, index--) {
        expr_find(expr, note_input, &search);
        if (!index || !search.least)
            return search.least;
    }
}

static void spell(const weft_expr *expr, weft_buf *out);

static void spell_list(const weft_expr *expr, size_t first, const char *between, const char *closing,
                       weft_buf *out) {
    for (size_t i = first; i < expr->count; i++) {
        weft_buf_add_str(out, i > first ? between : "");
        spell(expr->operands[i], out);
    }
    weft_buf_add_str(out, closing);
}

static void spell_native(const weft_expr *expr, weft_buf *out) {
    const char *name = expr->native->name;
    if (strcmp(name, "cast") == 0) {
        weft_buf_add_str(out, "CAST(");
        spell_list(expr, 0, "", " AS ", out);
        type_name(expr->type, out);
        weft_buf_add_str(out, ")");
    } else if (expr->count == 2 && ispunct((unsigned char)name[0])) {
        weft_buf_add_str(out, "(");
        spell_list(expr, 0, (char[]){' ', name[0], ' ', 0}, ")", out);
    } else {
        weft_buf_printf(out, "%s(", name);
        spell_list(expr, 0, ", ", ")", out);
    }
}

/* The name of a node that is written as a call. */
static const char *call_name(const weft_expr *expr) {
    return expr->kind == EXPR_PLUGIN      ? expr->function->name
           : expr->kind == EXPR_CLUSTER   ? expr->remote->name.name
           : expr->kind == EXPR_PARTS     ? collection_part_names[expr->index]
           : expr->kind == EXPR_CELL_TIME ? cell_time_names[expr->index]
           : expr->kind == EXPR_TOKEN     ? "token"
                                          : "";
}

static void spell(const weft_expr *expr, weft_buf *out) {
    if (expr->kind == EXPR_CONSTANT) {
        if (!is_unset(expr->value))
            value_literal(expr->type, expr->value, out);
    } else if (expr->kind == EXPR_MARKER) {
        weft_buf_add_str(out, "?");
    } else if (expr->kind == EXPR_COLUMN) {
        quote_name(expr->column->name, out);
    } else if (expr->kind == EXPR_NATIVE) {
        spell_native(expr, out);
    } else if (expr->kind == EXPR_FIELD) {
        spell_list(expr, 0, "", ".", out);
        quote_name(expr->operands[0]->type->fields[expr->index], out);
    } else if (expr->kind == EXPR_ELEMENT || expr->kind == EXPR_SLICE) {
        spell(expr->operands[0], out);
        weft_buf_add_str(out, "[");
        spell_list(expr, 1, "..", "]", out);
    } else {
        weft_buf_printf(out, "%s(", call_name(expr));
        spell_list(expr, 0, ", ", ")", out);
    }
}

void expr_spell(weft_expr *expr, weft_arena *arena) {
    weft_buf text = {0};
    spell(expr, &text);
    expr->text = (const char *)weft_arena_take(arena, &text).data;
}
