#include "host/engine/embedded/definitions.h"

#include "host/engine/embedded/fetch.h"
#include "host/engine/embedded/group.h"
#include "host/engine/embedded/keys.h"
#include "host/engine/embedded/reclaim.h"
#include "host/engine/embedded/schema_copy.h"
#include "host/model/catalog.h"
#include "host/model/dropped.h"
#include "host/model/schema_codec.h"

static const uint8_t next_table_key = TAG_NEXT_TABLE;

/* Each dropped column has a key of its own, so that an ALTER does not write the earlier ones again. */
static weft_bytes drops_prefix(const weft_table *table, weft_arena *arena) {
    return weft_arena_int(arena, (int64_t)TAG_DROPPED << 8 * TABLE_ID_WIDTH | (int64_t)table->id,
                          1 + TABLE_ID_WIDTH);
}

static weft_status load_drops(embedded *self, weft_table *table, weft_arena *arena, weft_error *error) {
    key_range range = key_range_of(drops_prefix(table, arena), arena);
    weft_status status = WEFT_OK;
    scan each = scan_begin(self, FAMILY_META, NULL, range.first, range.end, SCAN_ONCE);
    while (status == WEFT_OK && scan_next(&each))
        status = schema_decode_drop(each.value, table, arena, error);
    return scan_end(&each, status, error);
}

static void put_drops(write_batch *batch, const weft_ddl *step, weft_arena *arena) {
    const dropped_column *newest = (step->after ? step->after : step->before)->dropped;
    const dropped_column *stored = step->after && step->before ? step->before->dropped : NULL;
    for (const dropped_column *each = newest; each != stored && dropped_has_times(each); each = each->older) {
        weft_buf key = {0}, value = {0};
        weft_buf_add(&key, drops_prefix(step->after ? step->after : step->before, arena));
        weft_buf_add_int(&key, each->column.id, 4);
        if (step->after)
            schema_encode_drop(each, &value);
        batch_put(batch, FAMILY_META, weft_buf_bytes(&key), weft_bytes_of(value.data, value.len));
        weft_buf_free(&key);
        weft_buf_free(&value);
    }
}

/* Dropped columns that have no timestamp stay in the table's own record. */
static void encode_without_drops(weft_ddl step, weft_buf *out) {
    weft_table table;
    if (step.after) {
        for (table = *step.after; dropped_has_times(table.dropped);)
            table.dropped = table.dropped->older;
        step.after = &table;
    }
    schema_encode(&step, out);
}

static weft_status load_tagged(embedded *self, enum key_tag tag, weft_arena *arena, weft_error *error) {
    key_range range = key_range_of(weft_arena_int(arena, tag, 1), arena);
    weft_status status = WEFT_OK;
    scan each = scan_begin(self, FAMILY_META, NULL, range.first, range.end, SCAN_ONCE);
    while (status == WEFT_OK && scan_next(&each)) {
        weft_ddl step = {0};
        status = schema_decode(each.value, &step, arena, error);
        if (status == WEFT_OK && step.after)
            status = load_drops(self, step.after, arena, error);
        if (status == WEFT_OK)
            catalog_apply(&step, 1);
    }
    return scan_end(&each, status, error);
}

weft_status definitions_load(embedded *self, weft_error *error) {
    static const enum key_tag in_order[] = {TAG_KEYSPACE, TAG_TYPE, TAG_TABLE};
    weft_arena arena = {0};
    weft_bytes key = weft_bytes_of(&next_table_key, 1), next = WEFT_NULL;
    weft_status status = fetch_values(self, NULL, FAMILY_META, &key, &next, 1, &arena, error);
    self->next_table_id = next.data ? (uint32_t)weft_bytes_int(next) : 1;
    for (size_t i = 0; status == WEFT_OK && i < WEFT_COUNT(in_order); i++)
        status = load_tagged(self, in_order[i], &arena, error);
    weft_arena_free(&arena);
    return status;
}

static void record_key(const weft_ddl *step, weft_buf *out) {
    const weft_table *table = step->after ? step->after : step->before;
    weft_buf_add_int(out, table ? TAG_TABLE : step->type ? TAG_TYPE : TAG_KEYSPACE, 1);
    if (table)
        weft_buf_add_int(out, (int64_t)table->id, TABLE_ID_WIDTH);
    else
        weft_buf_printf(out, "%s.%s", step->keyspace_name, step->type ? step->type->name : "");
}

static bool empties_table(const weft_ddl *step) {
    return step->kind == WEFT_DROP_TABLE || step->kind == WEFT_TRUNCATE;
}

static bool drops_column(const weft_ddl *step) {
    return step->before && step->after && step->before->dropped != step->after->dropped;
}

static void add_step(embedded *self, write_batch *batch, weft_ddl *step, weft_arena *arena) {
    if (step->kind == WEFT_CREATE_TABLE) {
        step->after->id = self->next_table_id++;
        batch_put(batch, FAMILY_META, weft_bytes_of(&next_table_key, 1),
                  weft_arena_int(arena, self->next_table_id, TABLE_ID_WIDTH));
    }
    if (empties_table(step)) {
        key_range keys = key_range_of_table(step->before->id, arena);
        batch_erase(batch, family_of(step->before), keys.first, keys.end);
        if (!step->before->owner)
            batch_erase(batch, FAMILY_LARGE, keys.first, keys.end);
    }
    if (step->kind == WEFT_TRUNCATE)
        return;

    if (step->before || step->after)
        put_drops(batch, step, arena);
    weft_buf key = {0}, definition = {0};
    record_key(step, &key);
    if (step->kind != WEFT_DROP_KEYSPACE && step->kind != WEFT_DROP_TYPE && step->kind != WEFT_DROP_TABLE)
        encode_without_drops(*step, &definition);
    batch_put(batch, FAMILY_META, weft_buf_bytes(&key), weft_bytes_of(definition.data, definition.len));
    weft_buf_free(&key);
    weft_buf_free(&definition);
}

weft_status embedded_change_schema(engine *base, weft_ddl *steps, size_t count, weft_error *error) {
    embedded *self = (embedded *)base;
    weft_arena arena = {0};
    write_batch batch = {0};
    for (size_t i = 0; i < count; i++)
        add_step(self, &batch, &steps[i], &arena);
    weft_bytes written = weft_arena_copy(&arena, weft_buf_bytes(&batch.steps));
    weft_status status = group_commit(self, &batch, error);
    if (status == WEFT_OK)
        schema_copy_add(self, written);
    for (size_t i = 0; status == WEFT_OK && i < count; i++)
        if (empties_table(&steps[i]) || drops_column(&steps[i]))
            reclaim_table(self, steps[i].before);
    weft_arena_free(&arena);
    return status;
}
