/* Chooses how a SELECT finds its rows. What the primary key cannot serve goes to the query.plan join
 * point, and what no offer serves is scanned or refused. */
#include "host/cql/select/select.h"
#include "host/store/join_points.h"

/* An offer's claims are the bits of one word. */
enum { CLAIMABLE_LIMIT = 64 };

typedef weft_status plan_advice(void *self, weft_query *query, weft_error *error);

static weft_status collect_bids(weft_query *query) {
    const where *clause = &query->plan->where;
    for (size_t i = 0; i < clause->count; i++)
        if (query->bound[i].value_count && !query->bound[i].values[0].data)
            return WEFT_OK; /* Plugins are promised that no value is null. */
    query->claimable = WEFT_ARENA_NEW(query->scope.arena, size_t, clause->count);
    for (size_t i = 0; i < clause->count && query->claimable_count < CLAIMABLE_LIMIT; i++)
        if (clause->items[i].target == ON_COLUMN || clause->items[i].target == ON_CALL)
            query->claimable[query->claimable_count++] = i;

    chain advisers = generation_chain(query->request->view.generation, JOIN_QUERY_PLAN);
    for (size_t i = 0; i < advisers.count; i++) {
        const advice *each = &advisers.items[i];
        if (!advice_selects_table(each, clause->table))
            continue;
        query->advising = each->owner;
        plugin_enter(each->owner, "query.plan");
        weft_status status = ((plan_advice *)each->call)(each->self, query, query->scope.error);
        plugin_leave();
        WEFT_TRY(status);
    }
    return WEFT_OK;
}

/* The bit by which an offer claims the restriction at this position, or -1 if it does not. */
static int claim_of(const weft_query *query, const bid *by, size_t position) {
    for (size_t bit = 0; by && bit < query->claimable_count; bit++)
        if (query->claimable[bit] == position && by->offer.claimed >> bit & 1)
            return (int)bit;
    return -1;
}

bool query_claims(const weft_query *query, size_t position) {
    return claim_of(query, query->chosen, position) >= 0;
}

/* The first restriction that would be left to filter, or NULL. */
static const restriction *left_to_filter(const weft_query *query, const bid *by) {
    const where *clause = &query->plan->where;
    for (size_t i = 0; i < clause->count; i++)
        if (clause->items[i].filters && claim_of(query, by, i) < 0)
            return &clause->items[i];
    return NULL;
}

static bool gives_order(const weft_query *query, const bid *by) {
    return query->plan->order_source.count && by->offer.ordered;
}

/* Higher is better, and 0 is of no use. */
static uint64_t rank(const weft_query *query, const bid *by) {
    bool ordered = gives_order(query, by);
    if (query->plan->order_fault ? !ordered : !by->offer.claimed)
        return 0;
    if (query->resumed.offer.data && !weft_bytes_equal(query->resumed.offer, weft_bytes_str(by->offer.name)))
        return 0;
    bool allowed = query->plan->allows_filtering || !left_to_filter(query, by);
    uint64_t merit =
        (allowed ? 512U : 0) + (ordered ? 256U : 0) + 1 + (unsigned)__builtin_popcountll(by->offer.claimed);
    return merit * (UINT32_MAX + 1ULL) + (UINT32_MAX - by->offer.cost);
}

/* The clause for which a partition's rows must come together, which a cursor's need not; or NULL. */
static const char *needs_partitions(const select_plan *plan) {
    return plan->distinct          ? "DISTINCT"
           : plan->groups.count    ? "GROUP BY"
           : plan->partition_limit ? "PER PARTITION LIMIT"
                                   : NULL;
}

static bool prefers_cursor(const weft_query *query) {
    const select_plan *plan = query->plan;
    if (!query->chosen || needs_partitions(plan))
        return false;
    if (query->resumed.position.data)
        return query->resumed.offer.data;
    if (plan->order_source.count)
        return gives_order(query, query->chosen) && !plan->sorts;
    return plan->where.fixed_count < plan->table->key_count;
}

static weft_status refuse(weft_query *query, const char *fault) {
    const restriction *left = left_to_filter(query, query->chosen);
    if (query->chosen && left)
        weft_buf_printf(&query->declines, ". %s does not serve the restriction on %s",
                        query->chosen->offer.name, left->subject->text);
    else if (query->chosen && needs_partitions(query->plan))
        weft_buf_printf(&query->declines, ". %s cannot serve a query with %s", query->chosen->offer.name,
                        needs_partitions(query->plan));
    return cql_invalid(query->scope.error, "%s%s", fault, weft_buf_str(&query->declines));
}

static weft_status choose(weft_query *query) {
    const select_plan *plan = query->plan;
    WEFT_TRY(collect_bids(query));
    uint64_t best = 0;
    for (size_t i = 0; i < query->bid_count; i++)
        if (rank(query, &query->bids[i]) > best) {
            query->chosen = &query->bids[i];
            best = rank(query, query->chosen);
        }
    if (query->resumed.offer.data && !query->chosen)
        return refuse(query,
                      "The query cannot go on from its paging state, since what served its earlier pages "
                      "no longer does: run it again from the start");
    query->uses_cursor = prefers_cursor(query);
    if (plan->order_fault && !query->uses_cursor)
        return refuse(query, plan->order_fault);

    /* Reading the partitions that are named costs no more than the offer promised. */
    bool served = query->chosen && !left_to_filter(query, query->chosen) &&
                  (query->uses_cursor || plan->where.names_partitions);
    return served || plan->allows_filtering ? WEFT_OK : refuse(query, plan->where.filter_fault);
}

static weft_status make_filters(weft_query *query) {
    const where *clause = &query->plan->where;
    for (size_t i = 0; i < clause->count; i++) {
        if (clause->items[i].in_slices && !query->uses_cursor)
            continue;
        filter made = {query->bound[i]};
        int bit = claim_of(query, query->chosen, i);
        const weft_expr *const *through = bit >= 0 ? query->chosen->offer.compare_through : NULL;
        if (through && through[bit])
            WEFT_TRY(filter_pass_through(&made, through[bit], &query->scope));
        WEFT_ARENA_PUSH(query->scope.arena, query->filters.items, query->filters.count, made);
    }
    return WEFT_OK;
}

weft_status query_begin(weft_query *query, const select_plan *plan, const execution *run, weft_error *error) {
    request *asker = run->request;
    *query = (weft_query){plan, asker, {&asker->arena, error, run->values, .now = asker->view.now}};
    WEFT_TRY(paging_state_read(run->options->paging_state, &query->resumed, error));
    WEFT_TRY(where_bind(&plan->where, true, &query->scope, &query->bound));
    asker->deferral.allowed &= plan->is_repeatable;
    if (plan->order_fault || plan->where.filter_fault)
        WEFT_TRY(choose(query));
    if (query->resumed.offer.data && !query->uses_cursor)
        return paging_state_invalid(error);
    return make_filters(query);
}

void query_end(weft_query *query) {
    for (size_t i = 0; i < query->bid_count; i++) {
        const bid *each = &query->bids[i];
        if (!each->offer.ops->close)
            continue;
        plugin_enter(each->owner, "cursor.close");
        each->offer.ops->close(each->offer.cursor);
        plugin_leave();
    }
    weft_buf_free(&query->declines);
}
