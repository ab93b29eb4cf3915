/* Writing the YAML of an index that would serve a query: its equalities, its order and groups, then its
 * range. And the keys that would make an index serve one better. */
#include "plan.h"

#include <ctype.h>

typedef struct wish {
    weft_query *query;
    const char *columns[MAX_PARTS]; /* As expressions are spelt. */
    const weft_column *inputs[MAX_PARTS];
    bool descending[MAX_PARTS];
    size_t count;
    unsigned roles;   /* A bit for the weft_role of each column that is read. */
    uint64_t claimed; /* By restriction. */
    bool closed;      /* A column has no = or IN, so restrictions on later ones cannot be served. */
} wish;

#define OPERATOR(op) (1U << (op))
enum {
    ONE_VALUE = OPERATOR(WEFT_EQ) | OPERATOR(WEFT_CONTAINS),
    EQUALITIES = ONE_VALUE | OPERATOR(WEFT_IN) | OPERATOR(WEFT_IS_NULL),
    ANY_OPERATOR = 0xffff,
    OF_ROWS = 1U << WEFT_CLUSTERING | 1U << WEFT_REGULAR,
};

static bool is_plain(const char *text) {
    return !text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_")];
}

static const char *text_of_column(const weft_column *column, weft_arena *arena) {
    const char *name = weft->column->name(column);
    if (is_plain(name))
        return name;
    weft_buf quoted = {0};
    for (const char *c = name; *c; c++)
        weft_buf_printf(&quoted, *c == '"' ? "%s\"%c%s" : "%s%c%s", c == name ? "\"" : "", *c,
                        c[1] ? "" : "\"");
    return (const char *)weft_arena_take(arena, &quoted).data;
}

/* A tuple counts as its first column. */
static const char *subject_of(weft_query *query, const weft_restriction *each) {
    return each->tuple ? text_of_column(each->tuple[0], weft->query->arena(query))
                       : weft->expr->text(each->expr);
}

static uint64_t restrictions_on(weft_query *query, const char *text, unsigned operators) {
    uint64_t found = 0;
    const weft_restriction *each;
    for (size_t i = 0; (each = weft->query->restriction(query, i)); i++)
        found |= (uint64_t)(operators & OPERATOR(each->op) && !strcmp(subject_of(query, each), text)) << i;
    return found;
}

/* False if the index cannot have it. */
static bool add_column(wish *self, const char *text, const weft_column *input, unsigned roles,
                       bool descending) {
    for (size_t i = 0; i < self->count; i++)
        if (!strcmp(self->columns[i], text))
            return true;
    roles |= self->roles;
    if (self->count == MAX_PARTS || (roles & OF_ROWS && roles & 1U << WEFT_STATIC))
        return false;
    self->roles = roles;
    self->descending[self->count] = descending;
    self->inputs[self->count] = input;
    self->columns[self->count++] = text;
    if (!self->closed)
        self->claimed |= restrictions_on(self->query, text, ANY_OPERATOR);
    self->closed |= !restrictions_on(self->query, text, EQUALITIES);
    return true;
}

static bool add(wish *self, const weft_expr *expr, bool descending) {
    const weft_column *input;
    unsigned roles = 0;
    for (size_t i = 0; (input = weft->expr->input(expr, i)); i++)
        roles |= 1U << weft->column->role(input);
    return roles && weft->type->is_orderable(weft->expr->type(expr)) &&
           add_column(self, weft->expr->text(expr), weft->expr->input(expr, 0), roles, descending);
}

static void add_tuple(wish *self, const weft_column *const *tuple) {
    for (; *tuple; tuple++)
        add_column(self, text_of_column(*tuple, weft->query->arena(self->query)), *tuple,
                   1U << weft->column->role(*tuple), false);
}

static bool is_ordered_by(weft_query *query, const weft_expr *expr) {
    const weft_ordering *each;
    for (size_t i = 0; (each = weft->query->ordering(query, i)); i++)
        if (!strcmp(weft->expr->text(each->expr), weft->expr->text(expr)))
            return true;
    return false;
}

static void add_restricted(wish *self, unsigned operators) {
    const weft_restriction *each;
    for (size_t i = 0; !self->closed && (each = weft->query->restriction(self->query, i)); i++) {
        if (!(operators & OPERATOR(each->op)) ||
            (each->op == WEFT_IN && is_ordered_by(self->query, each->expr)))
            continue;
        if (each->tuple)
            add_tuple(self, each->tuple);
        else
            add(self, each->expr, false);
    }
}

/* An index can be read backwards, so it needs DESC only where the directions are mixed. */
static bool add_orderings(wish *self) {
    const weft_ordering *each;
    bool ascends = false;
    for (size_t i = 0; (each = weft->query->ordering(self->query, i)); i++)
        ascends |= !each->descending;
    for (size_t i = 0; (each = weft->query->ordering(self->query, i)); i++)
        if (weft->expr->is_multi_valued(each->expr) || !add(self, each->expr, ascends && each->descending))
            return false;
    return true;
}

/* It has no columns if no index would serve. */
static wish wish_of(weft_query *query) {
    wish made = {query};
    add_restricted(&made, ONE_VALUE);
    add_restricted(&made, EQUALITIES);
    bool is_possible = add_orderings(&made);
    const weft_expr *group;
    for (size_t i = 0; !weft->query->prefers_table_order(query) && (group = weft->query->grouping(query, i));
         i++)
        is_possible &= add(&made, group, false);
    add_restricted(&made, ANY_OPERATOR);
    return is_possible ? made : (wish){query};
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
        for (const char *c = weft->column->name(wished->inputs[i]); *c; c++)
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
        const char *text =
            weft_arena_printf(arena, "%s%s", wished->columns[i], wished->descending[i] ? " DESC" : "");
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
    if (!wished.count && weft->query->ordering(query, 0))
        weft->query->decline(query, "no index can give this order");
    if (!wished.count || claims <= served)
        return;
    weft->query->decline(query, "no index serves this query; add this under `indexes:` and reload%s: %s",
                         weft->query->restriction(query, claims) ? ", and use ALLOW FILTERING for the rest"
                                                                 : "",
                         yaml_of(&wished, table, weft->query->arena(query)));
}

static bool can_be_included(const weft_column *column) {
    return weft->column->role(column) == WEFT_REGULAR &&
           weft->type->kind(weft->column->type(column)) != WEFT_COUNTER;
}

static void suggest_include(const route *taken, weft_request *request, const weft_column *const *lacking,
                            size_t count, weft_arena *arena) {
    const layout *laid = &taken->version->laid;
    for (size_t i = 0; i < count; i++)
        if (!can_be_included(lacking[i]))
            return;
    weft_buf yaml = {0};
    for (size_t i = 0; i < laid->included_count + count; i++) {
        weft_buf_add_str(&yaml, i ? ", " : "");
        const weft_column *column =
            i < laid->included_count ? laid->included[i].column : lacking[i - laid->included_count];
        add_scalar(&yaml, text_of_column(column, arena), is_plain(weft->column->name(column)));
    }
    weft->request->warn(request,
                        weft_arena_printf(arena,
                                          "index %s fetches each row. With `include: [%s]` it would answer "
                                          "this query from its entries.",
                                          taken->version->defined.name, weft_buf_str(&yaml)));
    weft_buf_free(&yaml);
}

void suggest_cheaper(const route *taken, weft_request *request, const weft_column *const *lacking,
                     size_t count, weft_arena *arena) {
    const layout *laid = &taken->version->laid;
    if (count)
        suggest_include(taken, request, lacking, count, arena);
    size_t fixed = 0;
    while (fixed < taken->plan.fixed_count && fixed < laid->part_count && !taken->plan.is_empty &&
           taken->plan.fixed[fixed].items[0].data)
        fixed++;
    if (laid->buckets == 1 || !fixed)
        return;
    size_t partition = laid->partition ? laid->partition : fixed;
    weft->request->warn(
        request,
        weft_arena_printf(arena,
                          "index %s reads %zu buckets for each value. With `partition: %zu, buckets: 1` "
                          "it would read one. Every query must then give that many values by = or IN, "
                          "and the entries of a value must fit one partition.",
                          taken->version->defined.name, laid->buckets, partition));
}
