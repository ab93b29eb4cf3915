/* One row for each option of a keyspace or table. */
#include "host/model/options.h"

#include "host/model/value_text.h"

#include <assert.h>

static const option_rule keyspace_rules[] = {
    {"replication", WEFT_MAP, {"class", "org.apache.cassandra.locator.LocalStrategy"}},
    {"durable_writes", WEFT_BOOLEAN, {"true"}},
};

static const option_rule table_rules[] = {
    {"additional_write_policy", WEFT_TEXT, {"99p"}},
    {"allow_auto_snapshot", WEFT_BOOLEAN, {"true"}, .null_by_default = true},
    {"bloom_filter_fp_chance", WEFT_DOUBLE, {"0.01"}},
    {"caching", WEFT_MAP, {"keys", "ALL", "rows_per_partition", "NONE"}},
    {"cdc", WEFT_BOOLEAN, {"false"}, .null_by_default = true},
    {"comment", WEFT_TEXT, {""}},
    {"compaction",
     WEFT_MAP,
     {"class", "org.apache.cassandra.db.compaction.SizeTieredCompactionStrategy", "max_threshold", "32",
      "min_threshold", "4"}},
    {"compression",
     WEFT_MAP,
     {"chunk_length_in_kb", "16", "class", "org.apache.cassandra.io.compress.LZ4Compressor"}},
    {"memtable", WEFT_TEXT, {"default"}, .null_by_default = true},
    {"crc_check_chance", WEFT_DOUBLE, {"1.0"}},
    {"default_time_to_live", WEFT_INT, {"0"}},
    {"extensions", WEFT_MAP, .holds_blobs = true},
    {"gc_grace_seconds", WEFT_INT, {"864000"}},
    {"incremental_backups", WEFT_BOOLEAN, {"true"}, .null_by_default = true},
    {"max_index_interval", WEFT_INT, {"2048"}},
    {"memtable_flush_period_in_ms", WEFT_INT, {"0"}},
    {"min_index_interval", WEFT_INT, {"128"}},
    {"read_repair", WEFT_TEXT, {"BLOCKING"}},
    {"speculative_retry", WEFT_TEXT, {"99p"}},
};

const option_set keyspace_options = {keyspace_rules, WEFT_COUNT(keyspace_rules)};
const option_set table_options = {table_rules, WEFT_COUNT(table_rules)};

const option_rule *option_named(const option_set *set, const char *name) {
    for (size_t i = 0; i < set->count; i++)
        if (strcmp(set->rules[i].name, name) == 0)
            return &set->rules[i];
    return NULL;
}

const weft_type *option_type(const option_rule *rule, weft_arena *arena) {
    if (rule->kind != WEFT_MAP)
        return type_scalar(rule->kind);
    const weft_type *parts[] = {type_scalar(WEFT_TEXT),
                                type_scalar(rule->holds_blobs ? WEFT_BLOB : WEFT_TEXT)};
    return type_compose(arena, WEFT_MAP, true, parts, 2);
}

weft_bytes option_value(const option_set *set, const schema_option *given, size_t count, const char *name,
                        weft_arena *arena) {
    weft_bytes value = option_given(given, count, name);
    if (value.data)
        return value;

    const option_rule *rule = option_named(set, name);
    assert(rule);
    if (rule->kind == WEFT_MAP) {
        text_map map = {0};
        for (const char *const *pair = rule->preset; *pair; pair += 2)
            text_map_set(&map, pair[0], pair[1], arena);
        return text_map_value(&map, arena);
    }
    weft_error unused;
    (void)value_from_text(type_scalar(rule->kind), weft_bytes_str(rule->preset[0]), &value, arena, &unused);
    return value;
}

bool options_agree(const option_set *set, const schema_option *a, size_t a_count, const schema_option *b,
                   size_t b_count, weft_arena *arena) {
    for (const option_rule *rule = set->rules; rule < set->rules + set->count; rule++)
        if (!weft_bytes_equal(option_value(set, a, a_count, rule->name, arena),
                              option_value(set, b, b_count, rule->name, arena)))
            return false;
    return true;
}

/* Or the count of pairs. */
static size_t position_of(const text_map *map, const char *key) {
    size_t at = 0;
    while (at < map->count && strcmp(map->pairs[at].key, key) != 0)
        at++;
    return at;
}

const char *text_map_get(const text_map *map, const char *key) {
    size_t at = position_of(map, key);
    return at < map->count ? map->pairs[at].value : NULL;
}

void text_map_set(text_map *map, const char *key, const char *value, weft_arena *arena) {
    size_t at = position_of(map, key);
    if (at < map->count)
        map->pairs[at] = value ? (struct text_pair){key, value} : map->pairs[--map->count];
    else if (value)
        WEFT_ARENA_PUSH(arena, map->pairs, map->count, (struct text_pair){key, value});
}

static int compare_pairs(const void *a, const void *b) {
    return strcmp(((const struct text_pair *)a)->key, ((const struct text_pair *)b)->key);
}

weft_bytes text_map_value(const text_map *map, weft_arena *arena) {
    if (map->count)
        qsort(map->pairs, map->count, sizeof *map->pairs, compare_pairs);
    weft_buf out = {0};
    weft_buf_add_int(&out, (int64_t)map->count, 4);
    for (size_t i = 0; i < map->count; i++) {
        weft_buf_add_value(&out, weft_bytes_str(map->pairs[i].key));
        weft_buf_add_value(&out, weft_bytes_str(map->pairs[i].value));
    }
    return weft_arena_take(arena, &out);
}

text_map text_map_of(weft_bytes value, weft_arena *arena) {
    text_map map = {0};
    weft_reader reader = {value};
    for (int64_t left = weft_read_int(&reader, 4); left > 0 && !reader.failed; left--) {
        const char *key = (const char *)weft_arena_copy(arena, weft_read_value(&reader)).data;
        const char *text = (const char *)weft_arena_copy(arena, weft_read_value(&reader)).data;
        if (key && text)
            WEFT_ARENA_PUSH(arena, map.pairs, map.count, (struct text_pair){key, text});
    }
    return map;
}
