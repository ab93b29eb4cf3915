#include "host/store/store.h"

#include "hooks/logger.h"
#include "host/model/life.h"
#include "host/store/chores.h"
#include "host/store/durable.h"
#include "host/store/engine_calls.h"
#include "host/store/virtual.h"
#include "host/store/watches.h"

static engine *storage;

engine *store_engine(void) {
    return storage;
}

weft_status store_take_lead(weft_error *error) {
    return watches_load(error);
}

weft_status store_open(engine *opened, bool sync_always, weft_error *error) {
    storage = opened;
    weft_status status = storage->ops->start ? WEFT_OK : store_take_lead(error);
    if (status == WEFT_OK) {
        durable_start(sync_always);
    } else {
        storage->ops->close(storage);
        storage = NULL;
    }
    return status;
}

weft_status store_start(weft_error *error) {
    WEFT_TRY(storage->ops->start ? storage->ops->start(storage, error) : store_finish_chores(error));
    chores_start();
    return WEFT_OK;
}

void store_stop(void) {
    chores_stop();
    if (storage->ops->stop)
        storage->ops->stop(storage);
}

void store_close(void) {
    durable_stop();
    weft_error error;
    if (engine_flush_target(&error) != WEFT_OK)
        say(WEFT_ERROR, "%s", error.message);
    storage->ops->close(storage);
    storage = NULL;
}

static weft_status read_table(const weft_view *view, const engine_read *read, weft_error *error) {
    const weft_table *table = read->table;
    if (table->source)
        return virtual_read(view, read, error);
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

weft_status store_read(const weft_view *view, const weft_table *table, const engine_slice *slices,
                       weft_page *pages, size_t count, unsigned flags, weft_arena *arena, weft_error *error) {
    engine_read read = {table, slices, pages, count, flags, view->snapshot, view->now, view->consistency,
                        arena};
    return read_table(view, &read, error);
}

weft_status store_read_for(request *self, const weft_table *table, const engine_slice *slices,
                           weft_page *pages, size_t count, unsigned flags, weft_arena *arena,
                           weft_error *error) {
    const weft_view *view = &self->view;
    engine_read read = {table, slices, pages, count, flags, view->snapshot, view->now, view->consistency,
                        arena};
    if (!ENGINE_CALL_IS_ADVISED(view->generation, JOIN_ENGINE_READ, engine_read_target))
        read.deferral = &self->deferral;
    weft_status status = read_table(view, &read, error);
    self->deferral.allowed = false;
    return status;
}

void store_send_deferred(void) {
    storage->ops->send_deferred();
}

void store_when_answered(request *self, void (*ready)(void *context), void *context) {
    storage->ops->when_answered(self->deferral.call, ready, context);
}
