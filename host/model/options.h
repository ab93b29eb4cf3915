/* The options of keyspaces and tables, with Cassandra's types and defaults. */
#ifndef HOST_MODEL_OPTIONS_H
#define HOST_MODEL_OPTIONS_H

#include "host/model/schema.h"

typedef struct option_rule {
    const char *name;
    weft_kind kind;        /* A scalar, or a frozen map whose keys are text... */
    const char *preset[7]; /* The default as text. For a map, sorted keys and their values in turn. */
    bool holds_blobs;      /* ...and whose values are text too, unless this is set. */
    bool null_by_default;  /* In system_schema.tables. */
} option_rule;

/* In the order of DESCRIBE. */
typedef struct option_set {
    const option_rule *rules;
    size_t count;
} option_set;

extern const option_set keyspace_options, table_options;

/* NULL if there is none. */
const option_rule *option_named(const option_set *set, const char *name);
const weft_type *option_type(const option_rule *rule, weft_arena *arena);

/* The value that was given to one of the set's options, or else its default. */
weft_bytes option_value(const option_set *set, const schema_option *given, size_t count, const char *name,
                        weft_arena *arena);

/* Whether two lists of given options come to the same values. */
bool options_agree(const option_set *set, const schema_option *a, size_t a_count, const schema_option *b,
                   size_t b_count, weft_arena *arena);

/* A map<text, text> that is being put together. Starts as {0}. */
typedef struct text_map {
    struct text_pair {
        const char *key, *value;
    } * pairs;
    size_t count;
} text_map;

/* NULL if the key is not there. */
const char *text_map_get(const text_map *map, const char *key);

/* Replaces any value under the key; NULL removes it. Neither string is copied. */
void text_map_set(text_map *map, const char *key, const char *value, weft_arena *arena);

/* The map as a CQL value, sorted by key; and the way back. */
weft_bytes text_map_value(const text_map *map, weft_arena *arena);
text_map text_map_of(weft_bytes value, weft_arena *arena);

#endif
