/* What each option may be set to. Most mean nothing to the embedded engine, but a schema that Weft
 * takes should load into Cassandra too, and read back as it would from there. */
#include "host/cql/ddl/properties.h"
#include "host/cql/limits.h"
#include "host/system/system.h"

#include <strings.h>

/* A Java class that an option's map can name, and the other keys that go with it. */
typedef struct known_class {
    const char *name;
    const char *keys; /* With a space between them. NULL allows any. */
} known_class;

static bool among(const char *words, const char *word) {
    size_t len = strlen(word);
    for (const char *at = words; len && (at = strstr(at, word)); at += len)
        if ((at == words || at[-1] == ' ') && (!at[len] || at[len] == ' ') && !strchr(word, ' '))
            return true;
    return false;
}

static weft_status check_keys(const property *given, const char *common, const char *own, weft_error *error) {
    for (size_t i = 0; own && i < given->map.count; i++) {
        const char *key = given->map.pairs[i].key;
        if (!among(common, key) && !among(own, key))
            return weft_fail(error, WEFT_CONFIG, "Unknown %s option '%s'; it can have: %s %s", given->name,
                             key, common, own);
    }
    return WEFT_OK;
}

/* Gives the map's `class` its package. `classes` ends with an empty row. */
static weft_status check_class(property *given, const char *package, const known_class *classes,
                               const char *common, weft_arena *arena, weft_error *error) {
    const char *written = text_map_get(&given->map, "class");
    if (!written)
        return weft_fail(error, WEFT_CONFIG, "Missing sub-option 'class' for the '%s' option", given->name);
    const char *name = strncmp(written, package, strlen(package)) == 0 ? written + strlen(package) : written;
    const char *choices = "";
    for (const known_class *known = classes; known->name; known++) {
        if (strcmp(name, known->name) == 0) {
            text_map_set(&given->map, "class", weft_arena_printf(arena, "%s%s", package, name), arena);
            return check_keys(given, common, known->keys, error);
        }
        choices = weft_arena_printf(arena, "%s %s", choices, known->name);
    }
    return weft_fail(error, WEFT_CONFIG, "Unable to find %s class '%s'; there are:%s", given->name, written,
                     choices);
}

/* Gives a key that is absent the value `preset`. */
static weft_status integer_entry(property *given, const char *key, const char *preset, int64_t least,
                                 int64_t *number, weft_arena *arena, weft_error *error) {
    const char *text = text_map_get(&given->map, key);
    if (!property_integer(text ? text : preset, number) || *number < least)
        return weft_fail(error, WEFT_CONFIG,
                         "The %s option '%s' must be a whole number of at least %d, not '%s'", given->name,
                         key, (int)least, text ? text : preset);
    text_map_set(&given->map, key, text ? text : preset, arena);
    return WEFT_OK;
}

static weft_status check_replication(property *given, weft_arena *arena, weft_error *error) {
    static const known_class classes[] = {
        {"SimpleStrategy", "replication_factor"}, {"NetworkTopologyStrategy"}, {0}};
    const char *strategy = text_map_get(&given->map, "class");
    if (strategy && strstr(strategy, "LocalStrategy"))
        return weft_fail(error, WEFT_INVALID, "LocalStrategy is reserved for the system keyspaces");
    WEFT_TRY(check_class(given, "org.apache.cassandra.locator.", classes, "class", arena, error));
    text_map *map = &given->map;
    if (map->count == 1)
        text_map_set(map, "replication_factor", "1", arena);
    for (size_t i = 0; i < map->count; i++)
        if (strcmp(map->pairs[i].key, "class") != 0)
            WEFT_TRY(integer_entry(given, map->pairs[i].key, "", 0, &(int64_t){0}, arena, error));

    const char *factor = text_map_get(map, "replication_factor");
    if (factor && strstr(text_map_get(map, "class"), "Network")) {
        const char *here = system_local(arena).data_center;
        text_map_set(map, "replication_factor", NULL, arena);
        if (!text_map_get(map, here))
            text_map_set(map, here, factor, arena);
    }
    return WEFT_OK;
}

#define SIZE_TIERED_KEYS "min_sstable_size bucket_low bucket_high"

static weft_status check_compaction(property *given, weft_arena *arena, weft_error *error) {
    static const known_class classes[] = {
        {"SizeTieredCompactionStrategy", SIZE_TIERED_KEYS},
        {"LeveledCompactionStrategy",
         SIZE_TIERED_KEYS " sstable_size_in_mb fanout_size single_sstable_uplevel"},
        {"TimeWindowCompactionStrategy",
         SIZE_TIERED_KEYS " compaction_window_unit compaction_window_size timestamp_resolution "
                          "expired_sstable_check_frequency_seconds unsafe_aggressive_sstable_expiration"},
        {"UnifiedCompactionStrategy",
         "scaling_parameters target_sstable_size min_sstable_size base_shard_count sstable_growth "
         "flush_size_override max_sstables_to_compact expired_sstable_check_frequency_seconds "
         "unsafe_aggressive_sstable_expiration overlap_inclusion_method"},
        {0},
    };
    static const char common[] = "class enabled min_threshold max_threshold tombstone_threshold "
                                 "tombstone_compaction_interval unchecked_tombstone_compaction log_all "
                                 "only_purge_repaired_tombstones provide_overlapping_tombstones";
    WEFT_TRY(check_class(given, "org.apache.cassandra.db.compaction.", classes, common, arena, error));
    if (strstr(text_map_get(&given->map, "class"), "Unified"))
        return WEFT_OK;
    int64_t least;
    WEFT_TRY(integer_entry(given, "min_threshold", "4", 2, &least, arena, error));
    return integer_entry(given, "max_threshold", "32", least, &(int64_t){0}, arena, error);
}

static weft_status check_compression(property *given, weft_arena *arena, weft_error *error) {
    static const known_class classes[] = {
        {"LZ4Compressor", "lz4_compressor_type lz4_high_compressor_level"},
        {"ZstdCompressor", "compression_level"},
        {"SnappyCompressor", ""},
        {"DeflateCompressor", ""},
        {"NoopCompressor", ""},
        {0},
    };
    const char *enabled = text_map_get(&given->map, "enabled");
    text_map_set(&given->map, "enabled", NULL, arena);
    if (enabled ? strcasecmp(enabled, "true") != 0 : given->map.count == 0) {
        if (given->map.count)
            return weft_fail(error, WEFT_CONFIG,
                             "Compression that is not 'enabled' can have no other option");
        text_map_set(&given->map, "enabled", "false", arena);
        return WEFT_OK;
    }
    WEFT_TRY(check_class(given, "org.apache.cassandra.io.compress.", classes,
                         "class chunk_length_in_kb min_compress_ratio", arena, error));
    int64_t chunk;
    WEFT_TRY(integer_entry(given, "chunk_length_in_kb", "16", 1, &chunk, arena, error));
    if (chunk & (chunk - 1))
        return weft_fail(error, WEFT_CONFIG, "chunk_length_in_kb must be a power of 2");
    return WEFT_OK;
}

/* The choice that `text` is in any letter case, or NULL. */
static const char *either(const char *text, const char *first, const char *second) {
    return strcasecmp(text, first) == 0 ? first : strcasecmp(text, second) == 0 ? second : NULL;
}

static weft_status check_caching(property *given, weft_arena *arena, weft_error *error) {
    WEFT_TRY(check_keys(given, "keys", "rows_per_partition", error));
    const char *keys = text_map_get(&given->map, "keys"),
               *rows = text_map_get(&given->map, "rows_per_partition");
    keys = either(keys ? keys : "NONE", "ALL", "NONE");
    if (!keys)
        return weft_fail(error, WEFT_CONFIG, "The caching option 'keys' must be 'ALL' or 'NONE'");
    text_map_set(&given->map, "keys", keys, arena);

    const char *word = either(rows && strcmp(rows, "0") != 0 ? rows : "NONE", "ALL", "NONE");
    if (!word)
        return integer_entry(given, "rows_per_partition", "", 0, &(int64_t){0}, arena, error);
    text_map_set(&given->map, "rows_per_partition", word, arena);
    return WEFT_OK;
}

/* 99p, 99PERCENTILE or 50ms, up to one of the characters in `ends`. Returns its usual spelling, or NULL. */
static const char *take_threshold(const char **text, const char *ends, weft_arena *arena) {
    char *unit;
    double number = strtod(*text, &unit);
    size_t len = strcspn(unit, ends);
    if (unit == *text || !(number >= 0 && number <= INT32_MAX))
        return NULL;
    *text = unit + len + (unit[len] != 0);
    if (len == 2 && strncasecmp(unit, "ms", len) == 0)
        return weft_arena_printf(arena, "%dms", (int)number);
    if ((len == 1 || len == 10) && strncasecmp(unit, "percentile", len) == 0 && number > 0 && number < 100)
        return weft_arena_printf(arena, "%gp", number);
    return NULL;
}

/* MIN(99p,50ms) or MAX(99p,50ms), with the two in either order. */
static const char *hybrid_policy(const char *text, weft_arena *arena) {
    const char *function = strncasecmp(text, "MIN(", 4) == 0   ? "MIN"
                           : strncasecmp(text, "MAX(", 4) == 0 ? "MAX"
                                                               : NULL;
    if (!function || text[strlen(text) - 1] != ')')
        return NULL;
    text += 4;
    const char *a = take_threshold(&text, ",", arena), *b = take_threshold(&text, ")", arena);
    if (!a || !b || *text || !strchr(a, 'p') == !strchr(b, 'p'))
        return NULL;
    return weft_arena_printf(arena, "%s(%s,%s)", function, strchr(a, 'p') ? a : b, strchr(a, 'p') ? b : a);
}

static weft_status check_retry_policy(property *given, weft_arena *arena, weft_error *error) {
    const char *text = given->text;
    const char *policy = either(text, "NONE", "NEVER") ? "NEVER" : either(text, "ALWAYS", "ALWAYS");
    policy = policy ? policy : hybrid_policy(text, arena);
    policy = policy ? policy : take_threshold(&text, "", arena);
    if (!policy)
        return weft_fail(
            error, WEFT_CONFIG,
            "Invalid value '%s' for option '%s'; write NEVER, ALWAYS, 99p, 50ms or MIN(99p,50ms)",
            given->text, given->name);
    given->text = policy;
    return WEFT_OK;
}

static weft_status check_read_repair(property *given, weft_arena *arena, weft_error *error) {
    given->text = either(given->text, "BLOCKING", "NONE");
    return given->text ? WEFT_OK : weft_fail(error, WEFT_CONFIG, "read_repair must be 'BLOCKING' or 'NONE'");
}

/* Cassandra accepts them in CQL and does not keep them. */
static weft_status check_extensions(property *given, weft_arena *arena, weft_error *error) {
    given->map = (text_map){0};
    return WEFT_OK;
}

/* A row has a function, or the range of a number. */
static const struct {
    const char *name;
    weft_status (*check)(property *given, weft_arena *arena, weft_error *error);
    double least, most;
} checks[] = {
    {"replication", check_replication},
    {"compaction", check_compaction},
    {"compression", check_compression},
    {"caching", check_caching},
    {"speculative_retry", check_retry_policy},
    {"additional_write_policy", check_retry_policy},
    {"read_repair", check_read_repair},
    {"extensions", check_extensions},
    {"bloom_filter_fp_chance", NULL, 0.0000672, 1},
    {"crc_check_chance", NULL, 0, 1},
    {"default_time_to_live", NULL, 0, TTL_LIMIT},
    {"gc_grace_seconds", NULL, 0, INT32_MAX},
    {"min_index_interval", NULL, 1, INT32_MAX},
    {"memtable_flush_period_in_ms", NULL, 0, INT32_MAX},
};

weft_status property_check(property *given, weft_arena *arena, weft_error *error) {
    for (size_t i = 0; i < WEFT_COUNT(checks); i++) {
        if (strcmp(checks[i].name, given->name) != 0)
            continue;
        if (checks[i].check)
            return checks[i].check(given, arena, error);
        double number = strtod(given->text, NULL);
        if (!(number >= checks[i].least && number <= checks[i].most))
            return weft_fail(error, WEFT_CONFIG, "%s must be from %.10g to %.10g (got %s)", given->name,
                             checks[i].least, checks[i].most, given->text);
    }
    return WEFT_OK;
}
