#include "host/store/engine_join_points.h"

#include "host/model/clock.h"
#include "host/store/durable.h"

weft_status engine_read_target(const weft_table *table, const engine_read *read, weft_error *error) {
    return store_engine()->ops->read(store_engine(), read, error);
}

weft_status engine_write_target(engine_write *write, size_t mutation_count, weft_error *error) {
    weft_status status = store_engine()->ops->write(store_engine(), write, error);
    bool logged = false;
    for (size_t i = 0; i < write->effects->count; i++)
        logged |= write->effects->items[i].kind == EFFECT_APPEND;
    durable_notice(logged);
    return status;
}

weft_status engine_flush_target(weft_error *error) {
    engine *self = store_engine();
    return self->ops->flush ? self->ops->flush(self, error) : WEFT_OK;
}

weft_status engine_schema_target(weft_ddl *steps, size_t count, weft_error *error) {
    weft_status status = store_engine()->ops->change_schema(store_engine(), steps, count, error);
    durable_notice(false);
    return status;
}

weft_status engine_state_target(const weft_pair *range, size_t limit, weft_pair **pairs, size_t *count,
                                weft_arena *arena, weft_error *error) {
    return store_engine()->ops->read_state(store_engine(), range->key, range->value, limit, pairs, count,
                                           arena, error);
}

weft_status engine_log_read_target(engine_log *log, uint64_t after, size_t limit, size_t byte_limit,
                                   weft_entry **entries, size_t *count, weft_arena *arena,
                                   weft_error *error) {
    return store_engine()->ops->read_log(store_engine(), log, after, limit, byte_limit, entries, count, arena,
                                         error);
}

weft_status engine_log_trim_target(engine_log *log, uint64_t through, weft_error *error) {
    weft_status status = store_engine()->ops->trim_log(store_engine(), log, through, error);
    durable_notice(false);
    return status;
}

weft_status store_commit(engine_write *write, weft_error *error) {
    write->now = clock_microseconds();
    generation *held = generation_acquire();
    weft_status status = ENGINE_CALL(held, JOIN_ENGINE_WRITE, engine_write_target)(write, 0, error);
    generation_release(held);
    return status;
}
