/* The offers that query.plan advice makes: what each claims, whether it covers the query, and whether it
 * would show the client too much. */
#include "hooks/instance.h"
#include "host/cql/select/select.h"
#include "host/store/join_points.h"

/* An offer's claims are the bits of one word. */
enum { CLAIMABLE_LIMIT = 64 };

typedef weft_status plan_advice(void *self, weft_query *query, weft_error *error);

static void list_claimable(weft_query *query) {
    const where *clause = &query->plan->where;
    for (size_t i = 0; i < clause->count; i++) {
        const weft_restriction *bound = &query->bound[i];
        size_t terms = restriction_term_count(bound);
        if ((clause->items[i].target != ON_COLUMN && clause->items[i].target != ON_CALL && !bound->tuple) ||
            query->claimable_count + terms > CLAIMABLE_LIMIT)
            continue;
        for (size_t n = 0; n < terms; n++)
            WEFT_ARENA_PUSH(query->scope.arena, query->claimable, query->claimable_count,
                            ((claimable){restriction_term(bound, n), i}));
    }
}

bool bits_include(const weft_query *query, uint64_t bits, size_t position) {
    bool found = false;
    for (size_t bit = 0; bit < query->claimable_count; bit++) {
        if (query->claimable[bit].position != position)
            continue;
        if (!(bits >> bit & 1))
            return false;
        found = true;
    }
    return found;
}

static bool holds_column(const bid *by, const weft_column *column) {
    bool held = column->role <= WEFT_CLUSTERING;
    for (size_t i = 0; i < by->offer.held_count && !held; i++)
        held = by->offer.held[i]->id == column->id;
    return held;
}

static bool is_lacking(const weft_expr *node, void *by) {
    return node->kind == EXPR_COLUMN && !holds_column(by, node->column);
}

bool bid_holds(const bid *by, const weft_expr *expr) {
    return !expr_find(expr, is_lacking, (void *)by);
}

static bool is_column(const weft_expr *node, void *column) {
    return node->kind == EXPR_COLUMN && node->column->id == ((const weft_column *)column)->id;
}

static bool any_reads(expr_list list, const weft_column *column) {
    for (size_t i = 0; i < list.count; i++)
        if (expr_find(list.items[i], is_column, (void *)column))
            return true;
    return false;
}

bool bid_lacks(const weft_query *query, const bid *by, const weft_column *column) {
    const select_plan *plan = query->plan;
    if (!plan->reads[column->position] || holds_column(by, column))
        return false;
    for (size_t i = 0; i < plan->where.count; i++)
        if (!bits_include(query, by->offer.sought, i) &&
            expr_find(plan->where.items[i].subject, is_column, (void *)column))
            return true;
    return any_reads(plan->outputs, column) || any_reads(plan->groups, column);
}

/* read.row advice may look at any column of a row, and at its cells. */
static bool covers(const weft_query *query, const bid *by) {
    const select_plan *plan = query->plan;
    const weft_reading *reading = query->reading;
    if (!by->offer.ops->fill || by->offer.whole_partitions || plan->read_flags ||
        (reading && (reading->row_advice_count || reading->concealers)))
        return false;
    for (size_t i = 0; reading && i < reading->restriction_count; i++)
        if (!holds_column(by, reading->restrictions[i].column))
            return false;
    for (size_t i = plan->table->key_count; i < plan->table->column_count; i++)
        if (bid_lacks(query, by, &plan->table->columns[i]))
            return false;
    return true;
}

static weft_bytes label_of(const weft_offer *offer, weft_arena *arena) {
    if (!offer->variant)
        return weft_bytes_str(offer->name);
    size_t len = strlen(offer->name) + 1;
    uint8_t *label = memcpy(weft_arena_alloc(arena, len + 1), offer->name, len);
    label[len] = offer->variant;
    return weft_bytes_of(label, len + 1);
}

weft_status bids_collect(weft_query *query) {
    const where *clause = &query->plan->where;
    for (size_t i = 0; i < clause->count; i++)
        if (query->bound[i].value_count && !query->bound[i].values[0].data)
            return WEFT_OK; /* Plugins are promised that no value is null. */
    list_claimable(query);

    chain advisers = generation_chain(query->request->view.generation, JOIN_QUERY_PLAN);
    for (size_t i = 0; i < advisers.count; i++) {
        const advice *each = &advisers.items[i];
        if (!advice_selects_table(each, clause->table))
            continue;
        query->advising = each->owner;
        plugin_work_on(clause->table->full_name);
        plugin_enter(each->owner, "query.plan");
        weft_status status = ((plan_advice *)each->call)(each->self, query, query->scope.error);
        plugin_leave();
        WEFT_TRY(status);
    }
    for (size_t i = 0; i < query->bid_count; i++) {
        bid *each = &query->bids[i];
        each->label = label_of(&each->offer, query->scope.arena);
        each->covers = covers(query, each);
    }
    return WEFT_OK;
}

static bool is_concealed(const weft_expr *node, void *reading) {
    return node->kind == EXPR_COLUMN && reading_concealer(reading, node->column);
}

static bool is_masked(const weft_expr *node, void *reading) {
    const weft_reading *self = reading;
    return node->kind == EXPR_COLUMN && self->masks.columns[node->column->position];
}

/* A column of the expression by whose clear values the client may not search, or NULL. */
static const weft_column *unsearchable(const weft_query *query, const weft_expr *expr) {
    weft_reading *reading = query->reading;
    const weft_expr *found = reading && reading->masks.columns && !reading->masks.may_restrict
                                 ? expr_find(expr, is_masked, reading)
                                 : NULL;
    return found ? found->column : NULL;
}

bool query_may_search(const weft_query *query, const weft_expr *expr) {
    weft_reading *reading = query->reading;
    return !unsearchable(query, expr) &&
           !(reading && reading->concealers && expr_find(expr, is_concealed, reading));
}

/* The primary key's own order is no secret. */
weft_status query_check_masks(const weft_query *query, weft_error *error) {
    const select_plan *plan = query->plan;
    const weft_column *found = NULL;
    for (size_t i = 0; i < plan->where.count && !found; i++)
        found = unsearchable(query, plan->where.items[i].subject);
    for (size_t i = 0; plan->order_fault && i < plan->order_source.count && !found; i++)
        found = unsearchable(query, plan->orderings[i].expr);
    for (size_t i = 0; plan->group_fault && i < plan->groups.count && !found; i++)
        found = unsearchable(query, plan->groups.items[i]);
    if (!found)
        return WEFT_OK;
    return weft_fail(error, WEFT_UNAUTHORIZED,
                     "User %s has no UNMASK nor SELECT_MASKED permission on table %s, cannot query masked "
                     "columns [%s]",
                     query->request->client.user, plan->table->full_name, found->name);
}

static bool would_unmask(weft_query *query, const bid *by) {
    const client_masks *masks = query->reading ? &query->reading->masks : NULL;
    bool reveals = masks && masks->columns && !masks->may_restrict && !by->offer.key_count;
    for (size_t i = 0; i < by->offer.key_count; i++)
        reveals |= unsearchable(query, by->offer.keys[i]) != NULL;
    if (reveals)
        weft_buf_printf(&query->declines, ". %s is ordered by a masked column, so it needs SELECT_MASKED",
                        by->offer.name);
    return reveals;
}

/* A cursor's candidates, their order and its positions all tell of the stored values that it is keyed by. */
static bool would_reveal(weft_query *query, const bid *by) {
    if (!query->reading || !query->reading->concealers)
        return false;
    const weft_expr *found = NULL;
    for (size_t i = 0; i < by->offer.key_count && !found; i++)
        found = expr_find(by->offer.keys[i], is_concealed, query->reading);
    if (found)
        weft_buf_printf(&query->declines, ". %s cannot be used, since the plugin %s conceals %s",
                        by->offer.name, plugin_name(reading_concealer(query->reading, found->column)),
                        found->column->name);
    else if (!by->offer.key_count)
        weft_buf_printf(&query->declines, ". %s cannot be used, since it may hold a column that is concealed",
                        by->offer.name);
    return found || !by->offer.key_count;
}

bool bid_reveals(weft_query *query, const bid *by) {
    return would_reveal(query, by) || would_unmask(query, by);
}
