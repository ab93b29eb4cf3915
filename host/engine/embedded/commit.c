#include "host/engine/embedded/commit.h"

#include "host/engine/embedded/background.h"
#include "host/engine/embedded/group.h"
#include "host/engine/embedded/keys.h"
#include "host/engine/embedded/large_write.h"
#include "host/engine/embedded/reclaim.h"
#include "host/engine/embedded/row_codec.h"
#include "host/model/clock.h"

commit commit_begin(embedded *self, engine_write *write, weft_error *error) {
    int64_t now = write->now / MICROSECONDS, sure = clock_sure_seconds();
    return (commit){.self = self,
                    .write = write,
                    .now = now,
                    .sure = sure < now ? sure : now,
                    .earliest_expiry = WEFT_NEVER,
                    .error = error};
}

/* With no row, or one that holds nothing, the key is deleted. */
static void put_row(commit *open, family where, weft_bytes key, const weft_row *row) {
    open->value.len = 0;
    if (row)
        row_encode(row, &open->value);
    open->deletes += !open->value.len;
    batch_put(&open->batch, where, key, open->value.len ? weft_buf_bytes(&open->value) : WEFT_NULL);
}

static void queue_expiry(commit *open, weft_bytes row_key, int64_t time, bool present) {
    if (time == WEFT_NEVER)
        return;
    open->value.len = 0;
    expiry_key(time, row_key, &open->value);
    batch_put(&open->batch, FAMILY_QUEUES, weft_buf_bytes(&open->value),
              present ? weft_bytes_str("") : WEFT_NULL);
    if (present && time < open->earliest_expiry)
        open->earliest_expiry = time;
}

void commit_row(commit *open, weft_bytes key, const weft_row *stored, const weft_row *merged,
                weft_arena *arena) {
    put_row(open, FAMILY_ROWS, key, large_write(open, merged, arena));
    reclaim_note(open->self, key, stored, merged);
    int64_t was = row_next_expiry(stored), is = row_next_expiry(merged);
    if (was != is) {
        queue_expiry(open, key, was, false);
        queue_expiry(open, key, is, true);
    }
}

static int compare_column_ids(const void *a, const void *b) {
    return (int)((const cell *)a)->column - (int)((const cell *)b)->column;
}

static const weft_row *derived_row(commit *open, const effect *put) {
    const weft_table *table = put->table;
    weft_arena *arena = &open->write->effects->arena;
    weft_row *row = row_new(table, put->values, false, arena);
    int64_t expires = put->expires > 0 ? put->expires : 0, ttl = expires - open->now;
    row->marker = (cell){.value = weft_bytes_str(""), .timestamp = open->write->now, .expires = expires};
    row->marker.ttl = ttl > 0 && ttl <= INT32_MAX ? (int32_t)ttl : 0;
    for (size_t i = table->key_count; i < table->column_count; i++) {
        cell value = row->marker;
        value.column = table->columns[i].id;
        value.value = put->values[i];
        if (value.value.data)
            WEFT_ARENA_PUSH(arena, row->cells, row->cell_count, value);
    }
    if (row->cell_count > 1)
        qsort(row->cells, row->cell_count, sizeof(cell), compare_column_ids);
    return row;
}

static void add_effects(commit *open, const effects *pending) {
    for (size_t i = 0; i < pending->count; i++) {
        const effect *each = &pending->items[i];
        open->key.len = 0;
        if (each->kind == EFFECT_APPEND) {
            batch_append(&open->batch, each->log, each->value);
        } else if (each->kind == EFFECT_STATE) {
            weft_buf_add_int(&open->key, TAG_STATE, 1);
            weft_buf_add(&open->key, each->key);
            batch_put(&open->batch, FAMILY_META, weft_buf_bytes(&open->key), each->value);
        } else {
            key_of_row(each->table, each->values, false, &open->key);
            put_row(open, FAMILY_DERIVED, weft_buf_bytes(&open->key),
                    each->kind == EFFECT_PUT_ROW ? derived_row(open, each) : NULL);
        }
    }
}

static void queue_put_off(commit *open) {
    for (size_t i = 0; i < open->write->put_off_count; i++) {
        const weft_mutation *touch = open->write->put_off[i];
        open->key.len = 0;
        key_of_row(touch->table, touch->key, touch->statics_only, &open->key);
        queue_expiry(open, weft_buf_bytes(&open->key), open->now + PUT_OFF_SECONDS, true);
    }
}

weft_status commit_write(commit *open, bool hold_back) {
    const effects *pending = open->write->effects;
    const weft_error *fault = open->write->read_fault ? *open->write->read_fault : NULL;
    if (fault || pending->fault)
        return (*open->error = *(fault ? fault : pending->fault)).status;
    add_effects(open, pending);
    queue_put_off(open);
    if (hold_back)
        open->write->ticket = group_join(open->self, &open->batch);
    else
        WEFT_TRY(group_commit(open->self, &open->batch, open->error));
    background_notice(open->self, open->earliest_expiry, open->deletes);
    open->earliest_expiry = WEFT_NEVER;
    open->deletes = 0;
    return WEFT_OK;
}

void commit_end(commit *open) {
    weft_buf_free(&open->batch.steps);
    weft_buf_free(&open->key);
    weft_buf_free(&open->value);
}
