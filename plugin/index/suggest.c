/* Writing the YAML of an index that would serve a query: its equalities, then its range or order. */
#include "plan.h"

#include <ctype.h>

typedef struct wish {
    const weft_expr *columns[MAX_PARTS];
    size_t count;
} wish;

static bool is_indexable(const weft_expr *expr) {
    const weft_column *input;
    for (size_t i = 0; (input = weft->expr->input(expr, i)); i++)
        if (weft->column->role(input) == WEFT_STATIC)
            return false;
    return weft->expr->input(expr, 0) && weft->type->is_orderable(weft->expr->type(expr));
}

static void add(wish *self, const weft_expr *expr) {
    for (size_t i = 0; i < self->count; i++)
        if (!strcmp(weft->expr->text(self->columns[i]), weft->expr->text(expr)))
            return;
    if (self->count < MAX_PARTS && is_indexable(expr))
        self->columns[self->count++] = expr;
}

static wish wish_of(const weft_query *query) {
    wish made = {0};
    const weft_restriction *each, *range = NULL;
    for (size_t i = 0; (each = weft->query->restriction(query, i)); i++)
        if (each->op == WEFT_EQ || each->op == WEFT_CONTAINS)
            add(&made, each->expr);
    for (size_t i = 0; (each = weft->query->restriction(query, i)); i++) {
        if (each->op == WEFT_IN)
            add(&made, each->expr);
        else if (!range && each->op >= WEFT_LT && each->op <= WEFT_PREFIX)
            range = each;
    }
    if (range)
        add(&made, range->expr);
    /* Order alone is not enough: a row whose first value is null has no entry. */
    const weft_ordering *ordering;
    for (size_t i = 0; made.count && (ordering = weft->query->ordering(query, i)); i++)
        add(&made, ordering->expr);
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

void suggest_index(weft_query *query) {
    const weft_table *table = weft->query->table(query);
    wish wished = wish_of(query);
    if (!wished.count || weft->table->owner(table))
        return;
    const char *keyspace = weft->table->keyspace(table), *name = weft->table->name(table);
    bool plain = is_plain(keyspace) && is_plain(name);
    const char *quote = plain ? "" : "\"";
    weft_buf yaml = {0};
    add_name(&yaml, table, &wished);
    weft_buf_add_str(&yaml, ": {table: ");
    add_scalar(&yaml,
               weft_arena_printf(weft->query->arena(query), "%s%s%s.%s%s%s", quote, keyspace, quote, quote,
                                 name, quote),
               plain);
    weft_buf_add_str(&yaml, ", columns: [");
    for (size_t i = 0; i < wished.count; i++) {
        const char *text = weft->expr->text(wished.columns[i]);
        weft_buf_add_str(&yaml, i ? ", " : "");
        add_scalar(&yaml, text, is_plain(text));
    }
    weft->query->decline(query, "no index serves this query; add this under `indexes:` and reload: %s]}",
                         weft_buf_str(&yaml));
    weft_buf_free(&yaml);
}
