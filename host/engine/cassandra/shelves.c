/* The keyspace and table of Weft's own records, and plain access to them. */
#include "host/engine/cassandra/shelves.h"

#include "host/engine/cassandra/apply.h"
#include "host/engine/cassandra/cluster.h"
#include "host/engine/cassandra/lease.h"
#include "host/engine/cassandra/nodes.h"
#include "host/engine/cassandra/read.h"
#include "host/model/value_text.h"

enum { REPLICAS = 3 };

static const weft_table *records_table;

const weft_table *shelves_table(void) {
    return records_table;
}

const char *shelves_keyspace(void) {
    return records_table->keyspace;
}

/* Asks first, so that a login that may not create anything can use what was made for it. */
static weft_status make_unless_listed(sentence *question, sentence *creation, weft_error *error) {
    errand asked = {sentence_end(question), 1, .consistency = CLIENT_ONE, .idempotent = true};
    const char *text = (const char *)sentence_end(creation)->text.data;
    weft_status status = cluster_run(&asked, 1, question->arena, error);
    if (status == WEFT_OK && !asked.reply.row_count)
        status = cluster_define(text, error);
    weft_arena_free(question->arena);
    if (status != WEFT_OK)
        return weft_fail(error, status, "cannot set up Weft's keyspace %s in Cassandra: %s",
                         shelves_keyspace(), error->message);
    return WEFT_OK;
}

weft_status shelves_make_table(const char *name, const char *columns, weft_error *error) {
    weft_arena arena = {0};
    sentence question = {&arena}, creation = {&arena};
    sentence_bind(&question, "SELECT id FROM system_schema.tables WHERE keyspace_name=",
                  weft_bytes_str(shelves_keyspace()));
    sentence_bind(&question, " AND table_name=", weft_bytes_str(name));
    sentence_name(&creation, "CREATE TABLE IF NOT EXISTS ", shelves_keyspace());
    weft_buf_printf(&creation.text, ".%s (%s) WITH ID = ", name, columns);

    /* Two hosts that start together must make the same table, not two of one name. */
    uint8_t id[16];
    uint64_t seed = weft_bytes_hash(weft_bytes_str(shelves_keyspace()), 0);
    for (size_t half = 0; half < 2; half++)
        weft_bytes_from_int(id + 8 * half, (int64_t)weft_bytes_hash(weft_bytes_str(name), seed + half), 8);
    value_literal(type_scalar(WEFT_UUID), weft_bytes_of(id, sizeof id), &creation.text);
    return make_unless_listed(&question, &creation, error);
}

weft_status shelves_open(const char *keyspace_name, weft_error *error) {
    const weft_type *blob = type_scalar(WEFT_BLOB);
    const weft_column columns[] = {{"shelf", type_scalar(WEFT_TEXT), .role = WEFT_PARTITION_KEY},
                                   {"part", blob, .role = WEFT_PARTITION_KEY},
                                   {"key", blob, .role = WEFT_CLUSTERING},
                                   {"value", blob, .role = WEFT_REGULAR}};
    records_table = table_seal(&(weft_table){.keyspace = keyspace_name,
                                             .name = "records",
                                             .columns = columns,
                                             .column_count = WEFT_COUNT(columns)});

    weft_arena arena = {0};
    sentence question = {&arena}, creation = {&arena};
    sentence_bind(&question, "SELECT keyspace_name FROM system_schema.keyspaces WHERE keyspace_name=",
                  weft_bytes_str(keyspace_name));
    sentence_name(&creation, "CREATE KEYSPACE IF NOT EXISTS ", keyspace_name);
    weft_buf_printf(&creation.text,
                    " WITH replication = {'class': 'NetworkTopologyStrategy', 'replication_factor': %zu}",
                    nodes_count() < REPLICAS ? nodes_count() : REPLICAS);
    WEFT_TRY(make_unless_listed(&question, &creation, error));
    return shelves_make_table(
        "records", "shelf text, part blob, key blob, value blob, PRIMARY KEY ((shelf, part), key)", error);
}

static weft_bytes or_empty(weft_bytes bytes) {
    return bytes.data ? bytes : weft_bytes_str("");
}

effect shelf_put(shelf_part place, weft_bytes key, weft_bytes value, weft_arena *arena) {
    weft_bytes *values = WEFT_ARENA_NEW(arena, weft_bytes, records_table->column_count);
    values[RECORD_SHELF] = weft_bytes_str(place.shelf);
    values[RECORD_PART] = or_empty(place.part);
    values[RECORD_KEY] = or_empty(key);
    values[RECORD_VALUE] = value;
    return (effect){value.data ? EFFECT_PUT_ROW : EFFECT_REMOVE_ROW, records_table, values, WEFT_NEVER};
}

weft_status shelf_write(shelf_part place, weft_bytes key, weft_bytes value, weft_error *error) {
    weft_arena arena = {0};
    effect row = shelf_put(place, key, value, &arena);
    weft_status status = rows_write((row_list){&row, 1}, 0, &arena, error);
    weft_arena_free(&arena);
    return status;
}

weft_status shelf_scan(shelf_part place, weft_bytes first, weft_bytes end, size_t limit, weft_pair **records,
                       size_t *count, weft_arena *arena, weft_error *error) {
    weft_bytes partition[] = {weft_bytes_str(place.shelf), or_empty(place.part)};
    engine_slice slice = {{partition, {&first, first.len > 0}, {&end, end.data != NULL, end.data != NULL}}};
    *records = NULL;
    *count = 0;
    for (weft_page page = {.more = true}; page.more && *count < limit;) {
        slice.rows.limit = limit - *count;
        WEFT_TRY(read_slice(records_table, slice, 0, &page, arena, error));
        for (size_t i = 0; i < page.count; i++) {
            const weft_bytes *values = slice.rows.after = page.rows[i]->values;
            WEFT_ARENA_PUSH(arena, *records, *count, (weft_pair){values[RECORD_KEY], values[RECORD_VALUE]});
        }
    }
    return WEFT_OK;
}

weft_status shelf_get(shelf_part place, weft_bytes key, weft_bytes *value, weft_arena *arena,
                      weft_error *error) {
    weft_page page;
    const weft_bytes *whole_key = shelf_put(place, key, WEFT_NULL, arena).values;
    WEFT_TRY(
        read_slice(records_table, slice_of_row(records_table, whole_key, false), 0, &page, arena, error));
    *value = page.count ? page.rows[0]->values[RECORD_VALUE] : WEFT_NULL;
    return WEFT_OK;
}

weft_status shelf_drop(shelf_part place, weft_error *error) {
    weft_bytes partition[] = {weft_bytes_str(place.shelf), or_empty(place.part)};
    weft_mutation drop = {records_table, WEFT_DELETE_PARTITION, partition};
    WEFT_TRY(lease_stamps(1, &drop.timestamp, error));
    weft_arena arena = {0};
    weft_status status = apply_mutations(&(weft_mutation *){&drop}, 1, CONSISTENCY_QUORUM, 0, &arena, error);
    weft_arena_free(&arena);
    return status;
}

weft_reader record_reader(weft_bytes value) {
    weft_reader reader = {value};
    reader.failed |= weft_read_int(&reader, 1) != RECORD_VERSION;
    return reader;
}

weft_status record_check(const weft_reader *reader, const char *what, weft_error *error) {
    if (!reader->failed)
        return WEFT_OK;
    return weft_fail(error, WEFT_FAILED,
                     "%s in %s is damaged, or of a later release of Weft: use the release that wrote it",
                     what, records_table->full_name);
}
