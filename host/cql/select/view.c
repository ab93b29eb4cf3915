/* The rows of a materialized view. A scan reads them as it reads a table's, but from the entries that the
 * view's plugin offers. The base row is fetched where an entry cannot tell, and for read advice, which is the
 * base's. */
#include "host/model/view.h"
#include "hooks/instance.h"
#include "host/cql/select/select.h"
#include "host/store/join_points.h"
#include "host/store/store.h"

/* Past rows that are hidden, reads grow to this. */
enum { LARGEST_READ = 512 };

static weft_status ask_claimant(weft_query *query, const char *claimant, weft_error *error) {
    const weft_table *view = query->plan->table;
    chain advisers = generation_chain(query->request->view.generation, JOIN_QUERY_PLAN);
    for (const advice *each = advisers.items; each < advisers.items + advisers.count; each++) {
        if (strcmp(plugin_name(each->owner), claimant) != 0 || !advice_selects_table(each, query->view.base))
            continue;
        query->advising = each->owner;
        plugin_work_on(view->full_name);
        plugin_enter(each->owner, "query.plan");
        weft_status status =
            ((weft_status(*)(void *, weft_query *, weft_error *))each->call)(each->self, query, error);
        plugin_leave();
        WEFT_TRY(status);
    }
    if (query->view.offer.entries)
        return WEFT_OK;
    if (!query->declines.len)
        weft_buf_printf(&query->declines, ". The plugin %s, which keeps it, is not running", claimant);
    return cql_invalid(error, "The materialized view %s cannot be read now%s", view->full_name,
                       weft_buf_str(&query->declines));
}

/* Which rows a view has, and their order, tell of the stored values that it is keyed and filtered by. */
static weft_status check_concealed(const weft_query *query, weft_error *error) {
    const weft_view_offer *offer = &query->view.offer;
    const weft_column *input;
    for (size_t i = 0; query->view.reading && i < offer->key_count; i++)
        for (size_t j = 0; (input = expr_input(offer->keys[i], j)); j++) {
            const weft_plugin *concealer = reading_concealer(query->view.reading, input);
            if (concealer)
                return weft_fail(error, WEFT_UNAUTHORIZED,
                                 "%s chooses its rows by %s, which the plugin %s conceals; query %s",
                                 query->plan->table->full_name, input->name, plugin_name(concealer),
                                 query->view.base->full_name);
        }
    return WEFT_OK;
}

weft_status view_begin(weft_query *query, weft_error *error) {
    const select_plan *plan = query->plan;
    view_source source = view_source_of(plan->table);
    if (!source.base)
        return cql_invalid(error, "table %s has been dropped", plan->table->full_name);
    if (select_fault(plan) || (plan->where.filter_fault && !plan->allows_filtering))
        return cql_invalid(error, "%s", select_fault(plan) ? select_fault(plan) : plan->where.filter_fault);
    if (query->resumed.offer.data)
        return paging_state_invalid(error);
    query->view.base = source.base;
    WEFT_TRY(reading_open(query->request, source.base, WEFT_FOR_QUERY, &query->view.reading, error));
    WEFT_TRY(ask_claimant(query, source.index->claimant, error));
    return check_concealed(query, error);
}

void view_end(weft_query *query) {
    if (!query->view.offer.close)
        return;
    plugin_enter(query->advising, "view.close");
    query->view.offer.close(query->view.offer.context);
    plugin_leave();
}

bool view_fetches(const weft_query *query) {
    return query->view.reading || query->plan->read_flags & ROW_CELLS;
}

static engine_slice slice_of_base_row(const weft_table *base, const weft_row *row, weft_arena *arena) {
    weft_bytes *key = WEFT_ARENA_NEW(arena, weft_bytes, base->key_count);
    for (size_t i = 0; i < base->key_count; i++)
        key[i] = row_value(row, &base->columns[i]);
    return engine_slice_of_row(base, key);
}

/* Gives `*row` the values and cells of its base row, or makes it NULL if the client sees none in the view. */
static weft_status take_from_base(weft_query *query, weft_page fetched, weft_row **row, weft_arena *arena) {
    const weft_view_offer *offer = &query->view.offer;
    const weft_row *stored = fetched.count && !fetched.rows[0]->is_static ? fetched.rows[0] : NULL;
    weft_row *made = *row;
    bool due = false;
    *row = NULL;
    if (stored) {
        plugin_enter(query->advising, "view.confirm");
        weft_status status = offer->confirm(offer->context, stored, &due, arena, query->scope.error);
        plugin_leave();
        WEFT_TRY(status);
    }
    if (due)
        WEFT_TRY(reading_show(query->view.reading, &stored, arena, query->scope.error));
    if (!due || !stored)
        return WEFT_OK;
    for (size_t i = 0; i < made->table->column_count; i++)
        made->values[i] = row_value(stored, &made->table->columns[i]);
    made->marker = stored->marker;
    made->cells = stored->cells;
    made->cell_count = stored->cell_count;
    *row = made;
    return WEFT_OK;
}

/* Entries whose keys differ only after the view's are one row of it. */
static bool is_same_row(const weft_table *view, const weft_bytes *a, const weft_bytes *b) {
    return b && partition_compare(view, a, view, b) == 0 &&
           clustering_compare(view, a + view->partition_count, b + view->partition_count,
                              view->key_count - view->partition_count) == 0;
}

/* Makes the view's rows of a page of entries, which it cuts short so that one read fetches for them all. */
static weft_status rows_of_entries(weft_query *query, weft_page *entries, const weft_bytes *last,
                                   weft_page *page, weft_arena *arena) {
    const weft_view_offer *offer = &query->view.offer;
    const weft_table *view = query->plan->table;
    weft_row **rows = WEFT_ARENA_NEW(arena, weft_row *, entries->count), **unsure[POINT_READS];
    engine_slice slices[POINT_READS];
    size_t taken = 0, fetches = 0;
    plugin_enter(query->advising, "view.unpack");
    for (; taken < entries->count && fetches < POINT_READS; taken++) {
        const weft_bytes *entry = entries->rows[taken]->values;
        if (offer->entries->key_count > view->key_count && is_same_row(view, entry, last))
            continue;
        last = entry;
        rows[taken] = row_new(view, NULL, false, arena);
        if (offer->unpack(offer->context, entry, query->scope.now, rows[taken]->values) &&
            !view_fetches(query))
            continue;
        slices[fetches] = slice_of_base_row(query->view.base, rows[taken], arena);
        unsure[fetches++] = &rows[taken];
    }
    plugin_leave();
    entries->more |= taken < entries->count;
    entries->count = taken;

    weft_page fetched[POINT_READS] = {0};
    if (fetches)
        WEFT_TRY(store_read_for(query->request, &query->request->view, query->view.base, slices, fetched,
                                fetches, query->plan->read_flags, arena, query->scope.error));
    for (size_t i = 0; i < fetches; i++)
        WEFT_TRY(take_from_base(query, fetched[i], unsure[i], arena));
    *page = (weft_page){(const weft_row **)rows};
    for (size_t i = 0; i < taken; i++)
        if (rows[i])
            page->rows[page->count++] = rows[i];
    /* That there is no more would tell that no hidden row follows. */
    page->more = page->count && (entries->more || query->view.reading);
    return WEFT_OK;
}

/* A key of the view, as the least key of the entries that begin with it. */
static const weft_bytes *as_entry_key(const weft_query *query, const weft_bytes *key, weft_arena *arena) {
    size_t count = query->view.offer.entries->key_count;
    weft_bytes *padded = WEFT_ARENA_NEW(arena, weft_bytes, count);
    for (size_t i = 0; i < count; i++)
        padded[i] = i < query->plan->table->key_count ? key[i] : weft_bytes_str("");
    return padded;
}

/* Reads until it has a row or the slice ends. Only the read that has one stays in memory. */
static weft_status read_slice(weft_query *query, engine_slice slice, weft_page *page, weft_arena *arena) {
    const weft_bytes *last = slice.after_partition ? NULL : slice.rows.after;
    if (slice.rows.after)
        slice.rows.after = as_entry_key(query, slice.rows.after, arena);
    if (view_fetches(query) && slice.rows.limit > POINT_READS)
        slice.rows.limit = POINT_READS;
    weft_arena scratch[2] = {0}, *into = arena;
    weft_status status = WEFT_OK;
    for (size_t round = 0; status == WEFT_OK; round++) {
        weft_page entries = {0};
        status = store_read_for(query->request, &query->request->view, query->view.offer.entries, &slice,
                                &entries, 1, 0, into, query->scope.error);
        if (status == WEFT_OK)
            status = rows_of_entries(query, &entries, last, page, into);
        if (status != WEFT_OK || page->count || !entries.more)
            break;
        slice.rows.after = entries.rows[entries.count - 1]->values;
        slice.rows.limit = slice.rows.limit < LARGEST_READ / 2 ? slice.rows.limit * 2 : LARGEST_READ;
        slice.after_partition = false;
        into = &scratch[round % 2];
        weft_arena_free(into);
    }
    const weft_row **made = page->rows;
    if (status == WEFT_OK && into != arena) {
        page->rows = WEFT_ARENA_NEW(arena, const weft_row *, page->count);
        for (size_t i = 0; i < page->count; i++)
            page->rows[i] = row_copy(made[i], arena);
    }
    weft_arena_free(&scratch[0]);
    weft_arena_free(&scratch[1]);
    return status;
}

weft_status view_read(weft_query *query, const engine_slice *slices, weft_page *pages, size_t count,
                      weft_arena *arena) {
    for (size_t i = 0; i < count; i++)
        WEFT_TRY(read_slice(query, slices[i], &pages[i], arena));
    return WEFT_OK;
}
