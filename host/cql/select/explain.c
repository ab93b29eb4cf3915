/* EXPLAIN SELECT: one row that says which route the query would take now. It reads only what it
 * takes to choose between cursors. */
#include "hooks/instance.h"
#include "host/cql/select/select.h"
#include "host/store/trace.h"

static const char *const headings[] = {"route", "offer", "served", "filtered"};

static void *parse_explain(parser *p) {
    parser_expect(p, "SELECT");
    return select_parse(p);
}

static weft_status prepare_explain(void *body, preparation *prep, weft_error *error) {
    select_plan *plan = body;
    WEFT_TRY(select_prepare(plan, prep, error));
    column_spec *columns = WEFT_ARENA_NEW(prep->arena, column_spec, WEFT_COUNT(headings));
    for (size_t i = 0; i < WEFT_COUNT(headings); i++)
        columns[i] =
            (column_spec){plan->table->keyspace, plan->table->name, headings[i], type_scalar(WEFT_TEXT)};
    prep->shape->columns = columns;
    prep->shape->column_count = WEFT_COUNT(headings);
    return WEFT_OK;
}

static bool is_served(const weft_query *query, size_t position) {
    const restriction *each = &query->plan->where.items[position];
    if (!query->uses_cursor)
        return each->in_slices;
    const weft_offer *offer = &query->chosen->offer;
    return each->target == ON_TOKEN
               ? offer->in_table_order
               : bits_include(query, offer->sought ? offer->sought : offer->claimed, position);
}

/* The relations that the route serves, or those that it does not; null if there are none. */
static weft_bytes relations_text(const weft_query *query, bool served) {
    relations all = query->plan->where_source;
    weft_buf text = {0};
    for (size_t i = 0; i < all.count; i++)
        if (is_served(query, i) == served) {
            weft_buf_add_str(&text, text.len ? " AND " : NULL);
            relation_write(&all.items[i], &text);
        }
    return text.len ? weft_arena_take(query->scope.arena, &text) : WEFT_NULL;
}

static const char *route_name(const weft_query *query) {
    if (query->uses_cursor)
        return query->chosen->covers ? "covered cursor" : "cursor";
    if (query->plan->where.names_partitions)
        return "primary key";
    engine_slice slice = {0};
    where_tokens(&query->plan->where, query->bound, &slice);
    return slice.first_token.data || slice.last_token.data ? "token range" : "scan";
}

void query_trace_route(const weft_query *query) {
    const read_tally *tally = query->request->view.tally;
    if (!tally || !tally->trace)
        return;
    trace_note(tally->trace, "Route to the rows of %s: %s%s%s", query->plan->table->full_name,
               route_name(query), query->uses_cursor ? " of the index " : "",
               query->uses_cursor ? query->chosen->offer.name : "");
}

static void ask_for_hints(weft_query *query) {
    const bid *by = query->chosen;
    const select_plan *plan = query->plan;
    const weft_column **lacking = NULL;
    size_t count = 0;
    bool could_cover = !by->covers && by->offer.ops->fill && !by->offer.whole_partitions &&
                       !plan->read_flags && !query->reading;
    for (size_t i = 0; could_cover && i < plan->table->column_count; i++)
        if (bid_lacks(query, by, &plan->table->columns[i]))
            WEFT_ARENA_PUSH(query->scope.arena, lacking, count, &plan->table->columns[i]);
    plugin_enter(by->owner, "cursor.explain");
    by->offer.ops->explain(by->offer.cursor, query->request, lacking, count);
    plugin_leave();
}

static weft_status run_explain(const void *body, const execution *run, weft_error *error) {
    const select_plan *plan = body;
    weft_query query;
    weft_status status = query_begin(&query, plan, run, error);
    if (status == WEFT_OK) {
        result *out = run->out;
        *out = (result){RESULT_ROWS, plan->shape->columns, plan->shape->column_count, out->rows, 1};
        const char *covered = plan->table->is_view && !view_fetches(&query) ? "covered " : "";
        weft_buf_add_value(&out->rows, weft_bytes_str(weft_arena_printf(query.scope.arena, "%s%s", covered,
                                                                        route_name(&query))));
        weft_buf_add_value(&out->rows, weft_bytes_str(query.uses_cursor ? query.chosen->offer.name : NULL));
        weft_buf_add_value(&out->rows, relations_text(&query, true));
        weft_buf_add_value(&out->rows, relations_text(&query, false));
        if (query.uses_cursor && query.chosen->offer.ops->explain)
            ask_for_hints(&query);
    }
    query_end(&query);
    return status;
}

const statement_class explain_class = {ACCESS_READ, parse_explain, prepare_explain, run_explain};
