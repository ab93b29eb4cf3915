/* Writing the YAML of an index that would serve a query: its equalities, its order, then its range. */
#include "plan.h"

#include <ctype.h>

typedef struct wish {
    const weft_query *query;
    const weft_expr *columns[MAX_PARTS];
    size_t count;
    uint64_t claimed; /* By restriction. */
    bool closed;      /* A column has no = or IN, so restrictions on later ones cannot be served. */
} wish;

#define OPERATOR(op) (1U << (op))
enum {
    ONE_VALUE = OPERATOR(WEFT_EQ) | OPERATOR(WEFT_CONTAINS),
    EQUALITIES = ONE_VALUE | OPERATOR(WEFT_IN),
    RANGES =
        OPERATOR(WEFT_LT) | OPERATOR(WEFT_LE) | OPERATOR(WEFT_GT) | OPERATOR(WEFT_GE) | OPERATOR(WEFT_PREFIX),
};

static bool is_indexable(const weft_expr *expr) {
    const weft_column *input;
    for (size_t i = 0; (input = weft->expr->input(expr, i)); i++)
        if (weft->column->role(input) == WEFT_STATIC)
            return false;
    return weft->expr->input(expr, 0) && weft->type->is_orderable(weft->expr->type(expr));
}

static bool is_same(const weft_expr *a, const weft_expr *b) {
    return !strcmp(weft->expr->text(a), weft->expr->text(b));
}

static uint64_t restrictions_on(const weft_query *query, const weft_expr *expr, unsigned operators) {
    uint64_t found = 0;
    const weft_restriction *each;
    for (size_t i = 0; (each = weft->query->restriction(query, i)); i++)
        found |= (uint64_t)(operators & OPERATOR(each->op) && is_same(each->expr, expr)) << i;
    return found;
}

/* False if the expression cannot be a column of the index. */
static bool add(wish *self, const weft_expr *expr) {
    for (size_t i = 0; i < self->count; i++)
        if (is_same(self->columns[i], expr))
            return true;
    if (self->count == MAX_PARTS || !is_indexable(expr))
        return false;
    self->columns[self->count++] = expr;
    uint64_t equalities = restrictions_on(self->query, expr, EQUALITIES);
    if (!self->closed)
        self->claimed |= equalities ? equalities : restrictions_on(self->query, expr, RANGES);
    self->closed |= !equalities;
    return true;
}

static void add_restricted(wish *self, unsigned operators) {
    const weft_restriction *each;
    for (size_t i = 0; !self->closed && (each = weft->query->restriction(self->query, i)); i++)
        if (operators & OPERATOR(each->op))
            add(self, each->expr);
}

/* It claims nothing if no index would serve. Order alone is not enough for that: a row whose first
 * value is null has no entry. */
static wish wish_of(const weft_query *query) {
    wish made = {query};
    add_restricted(&made, ONE_VALUE);
    const weft_ordering *each;
    for (size_t i = 0, directions = 0; (each = weft->query->ordering(query, i)); i++) {
        if (restrictions_on(query, each->expr, ONE_VALUE))
            continue;
        directions |= 1U << each->descending;
        if (directions == 3 || !add(&made, each->expr))
            return (wish){query};
    }
    add_restricted(&made, EQUALITIES);
    add_restricted(&made, RANGES);
    return made;
}

static bool is_plain(const char *text) {
    return !text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_")];
}

/* A JSON string is a YAML one too. */
static void add_scalar(weft_buf *yaml, const char *text, bool plain) {
    if (plain && strcmp(text, "null") != 0)
        weft_buf_add_str(yaml, text);
    else
        weft->value->json(weft->type->scalar(WEFT_TEXT), weft_bytes_str(text), yaml);
}

static void add_name(weft_buf *yaml, const weft_table *table, const wish *wished) {
    weft_buf_printf(yaml, "%s_by", weft->table->name(table));
    for (size_t i = 0; i < wished->count; i++) {
        weft_buf_add_str(yaml, "_");
        for (const char *c = weft->column->name(weft->expr->input(wished->columns[i], 0)); *c; c++)
            weft_buf_add(yaml, weft_bytes_of(isalnum((unsigned char)*c) ? c : "_", 1));
    }
    yaml->len = yaml->len < MAX_NAME ? yaml->len : MAX_NAME;
}

static const char *yaml_of(const wish *wished, const weft_table *table, weft_arena *arena) {
    const char *keyspace = weft->table->keyspace(table), *name = weft->table->name(table);
    bool plain = is_plain(keyspace) && is_plain(name);
    const char *quote = plain ? "" : "\"";
    weft_buf yaml = {0};
    add_name(&yaml, table, wished);
    weft_buf_add_str(&yaml, ": {table: ");
    add_scalar(&yaml, weft_arena_printf(arena, "%s%s%s.%s%s%s", quote, keyspace, quote, quote, name, quote),
               plain);
    weft_buf_add_str(&yaml, ", columns: [");
    for (size_t i = 0; i < wished->count; i++) {
        const char *text = weft->expr->text(wished->columns[i]);
        weft_buf_add_str(&yaml, i ? ", " : "");
        add_scalar(&yaml, text, is_plain(text));
    }
    weft_buf_add_str(&yaml, "]}");
    return (const char *)weft_arena_take(arena, &yaml).data;
}

void suggest_index(weft_query *query, int served) {
    const weft_table *table = weft->query->table(query);
    if (weft->table->owner(table))
        return;
    wish wished = wish_of(query);
    int claims = __builtin_popcountll(wished.claimed);
    if (!claims && weft->query->ordering(query, 0))
        weft->query->decline(query, "no index can give this order: it must go all one way, and begin with a "
                                    "restricted column or follow one that has =");
    if (claims <= served)
        return;
    weft->query->decline(query, "no index serves this query; add this under `indexes:` and reload%s: %s",
                         weft->query->restriction(query, claims) ? ", and use ALLOW FILTERING for the rest"
                                                                 : "",
                         yaml_of(&wished, table, weft->query->arena(query)));
}
