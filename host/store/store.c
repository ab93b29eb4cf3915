#include "host/store/store.h"

#include "hooks/logger.h"
#include "hooks/thread.h"
#include "host/model/life.h"
#include "host/store/durable.h"
#include "host/store/engine_join_points.h"
#include "host/store/trace.h"
#include "host/store/virtual.h"

static engine *storage;

engine *store_engine(void) {
    return storage;
}

void store_open(engine *opened, bool sync_always) {
    storage = opened;
    durable_start(sync_always);
}

void store_close(void) {
    durable_stop();
    weft_error error;
    if (engine_flush_target(&error) != WEFT_OK)
        say(WEFT_ERROR, "%s", error.message);
    storage->ops->close(storage);
    storage = NULL;
}

static weft_status read_table(const weft_view *view, request *asker, const engine_read *read,
                              weft_error *error) {
    const weft_table *table = read->table;
    WEFT_TRY(view_checkpoint(view, error));
    if (table->source)
        return virtual_read(view, asker, read, error);
    if (table->is_view)
        return weft_fail(error, WEFT_INVALID, "%s is a materialized view, which only SELECT reads",
                         table->full_name);
    if (!storage)
        return weft_fail(error, WEFT_FAILED, "%s cannot be read: this process has no storage",
                         table->full_name);
    weft_status status = table_present(table) ? ENGINE_CALL(view->generation, JOIN_ENGINE_READ,
                                                            engine_read_target)(table, read, error)
                                              : WEFT_OK;

    /* Asked afterwards, since a table that is dropped during the read would read as empty. */
    if (!table_present(table))
        return weft_fail(error, WEFT_INVALID, "table %s has been dropped", table->full_name);
    return status;
}

static weft_status read_and_tally(const weft_view *view, request *asker, engine_read *read,
                                  weft_error *error) {
    read_tally *tally = view->tally;
    if (!tally)
        return read_table(view, asker, read, error);
    size_t rows = 0, dead_rows = 0;
    read->dead_rows = &dead_rows;
    int64_t began = tally->trace ? steady_nanoseconds() : 0;
    weft_status status = read_table(view, asker, read, error);
    read->dead_rows = NULL;
    WEFT_TRY(status);
    for (size_t i = 0; i < read->count; i++)
        rows += read->pages[i].count;
    tally->rows += rows;
    tally->dead_rows += dead_rows;
    if (dead_rows)
        tally->dead_table = read->table->full_name;
    if (tally->trace)
        trace_add_read(tally->trace, read->table, rows, dead_rows, steady_nanoseconds() - began);
    return WEFT_OK;
}

weft_status store_read(const weft_view *view, const weft_table *table, const engine_slice *slices,
                       weft_page *pages, size_t count, unsigned flags, weft_arena *arena, weft_error *error) {
    engine_read read = {table, slices,    pages, count, flags, view->snapshot, view->now, view->consistency,
                        arena, view->lazy};
    return read_and_tally(view, NULL, &read, error);
}

weft_status store_read_for(request *self, const weft_view *view, const weft_table *table,
                           const engine_slice *slices, weft_page *pages, size_t count, unsigned flags,
                           weft_arena *arena, weft_error *error) {
    plugin_work_on(table->full_name);
    engine_read read = {table, slices,    pages, count, flags, view->snapshot, view->now, view->consistency,
                        arena, view->lazy};
    return read_and_tally(view, self, &read, error);
}
