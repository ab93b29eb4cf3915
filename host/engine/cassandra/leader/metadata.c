#include "host/engine/cassandra/leader/metadata.h"

static const weft_table *records_table;

void metadata_define(const char *keyspace_name) {
    const weft_type *blob = type_scalar(WEFT_BLOB);
    const weft_column columns[] = {{"shelf", type_scalar(WEFT_TEXT), .role = WEFT_PARTITION_KEY},
                                   {"part", blob, .role = WEFT_PARTITION_KEY},
                                   {"key", blob, .role = WEFT_CLUSTERING},
                                   {"value", blob, .role = WEFT_REGULAR}};
    records_table = table_seal(&(weft_table){.keyspace = keyspace_name,
                                             .name = "records",
                                             .columns = columns,
                                             .column_count = WEFT_COUNT(columns)});
}

const weft_table *metadata_table(void) {
    return records_table;
}

static weft_bytes or_empty(weft_bytes bytes) {
    return bytes.data ? bytes : weft_bytes_str("");
}

effect metadata_row(meta_partition place, weft_bytes key, weft_bytes value, weft_arena *arena) {
    weft_bytes *values = WEFT_ARENA_NEW(arena, weft_bytes, records_table->column_count);
    values[RECORD_KIND] = weft_bytes_str(place.kind);
    values[RECORD_PART] = or_empty(place.part);
    values[RECORD_KEY] = or_empty(key);
    values[RECORD_VALUE] = value;
    return (effect){value.data ? EFFECT_PUT_ROW : EFFECT_REMOVE_ROW, records_table, values, WEFT_NEVER};
}

weft_status metadata_put(const metadata *meta, lease *fence, meta_partition place, weft_bytes key,
                         weft_bytes value, weft_error *error) {
    weft_arena arena = {0};
    effect row = metadata_row(place, key, value, &arena);
    weft_status status = meta->write(fence, (row_list){&row, 1}, &arena, error);
    weft_arena_free(&arena);
    return status;
}

static int compare_with_record(const void *key, const void *record) {
    return weft_bytes_compare(*(const weft_bytes *)key, ((const weft_pair *)record)->key);
}

weft_bytes metadata_find(const weft_pair *records, size_t count, weft_bytes key) {
    const weft_pair *found = count ? bsearch(&key, records, count, sizeof *found, compare_with_record) : NULL;
    return found ? found->value : WEFT_NULL;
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
