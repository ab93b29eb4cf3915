/* Weft's own records in the cluster: their form, and the calls by which the leader's parts reach them. Each
 * partition of the metadata table is a sorted map from bytes to bytes. docs/format.md lists them. */
#ifndef HOST_ENGINE_CASSANDRA_LEADER_METADATA_H
#define HOST_ENGINE_CASSANDRA_LEADER_METADATA_H

#include "host/engine/engine.h"

/* The first byte of every record that has fields. */
enum { RECORD_VERSION = 1 };

/* Cassandra takes no key longer than the first, and by default no write of 16 MiB. What may be longer
 * than the second is stored in pieces. */
enum { RECORD_KEY_BYTES = 65535, RECORD_VALUE_BYTES = 8 << 20, PIECE_BYTES = 1 << 20 };

/* The columns of the table. */
enum { RECORD_KIND, RECORD_PART, RECORD_KEY, RECORD_VALUE };

typedef struct meta_partition {
    const char *kind; /* Stored in the column `shelf`. */
    weft_bytes part;  /* Null is empty. */
} meta_partition;

/* Effects of the kinds EFFECT_PUT_ROW and EFFECT_REMOVE_ROW. Starts as {0}, and grows in an arena. */
typedef struct row_list {
    effect *items;
    size_t count;
} row_list;

static inline void row_list_add(row_list *self, effect added, weft_arena *arena) {
    WEFT_ARENA_PUSH(arena, self->items, self->count, added);
}

typedef struct lease lease;

/* The lease as it is stored. All zero if it has never been taken. */
typedef struct lease_row {
    weft_bytes holder; /* Null while it is free. */
    int64_t term, beat, ceiling, length_ms;
    int64_t home;  /* Stands for the home data center, and changes when that is moved. */
    bool is_moved; /* Nobody has led since. */
} lease_row;

/* meta/keyspace.h has these calls on the cluster; a unit test keeps the records in memory. */
typedef struct metadata {
    /* The record with one key in each of `count` partitions; null where there is none. */
    weft_status (*get)(const meta_partition *places, size_t count, weft_bytes key, weft_bytes *values,
                       weft_arena *arena, weft_error *error);

    /* Up to `limit` records from `first` to before `end`; either may be null. */
    weft_status (*scan)(meta_partition place, weft_bytes first, weft_bytes end, size_t limit,
                        weft_pair **records, size_t *count, weft_arena *arena, weft_error *error);

    /* Both fail unless `fence` is held. The second removes a partition with one tombstone. */
    weft_status (*write)(lease *fence, row_list rows, weft_arena *arena, weft_error *error);
    weft_status (*drop)(lease *fence, meta_partition place, weft_error *error);

    /* The second is a compare-and-set on `expected`'s term, and on its holder or, without one, its beat.
     * It does not count as applied if the home is no longer `wanted`'s. */
    weft_status (*read_lease)(lease_row *row, uint32_t reply_ms, weft_arena *arena, weft_error *error);
    weft_status (*swap_lease)(lease_row expected, lease_row wanted, uint32_t reply_ms, bool *applied,
                              weft_error *error);
} metadata;

/* The table's definition, once it has been given its keyspace. It is in no catalog, and its id is 0. */
void metadata_define(const char *keyspace_name);
const weft_table *metadata_table(void);

/* The row that puts a record, or removes it if `value` is null. Copies no bytes. */
effect metadata_row(meta_partition place, weft_bytes key, weft_bytes value, weft_arena *arena);

/* Writes one such row now. */
weft_status metadata_put(const metadata *meta, lease *fence, meta_partition place, weft_bytes key,
                         weft_bytes value, weft_error *error);

/* The value under a key among the records that `scan` gave; null if there is none. */
weft_bytes metadata_find(const weft_pair *records, size_t count, weft_bytes key);

/* Starts to read a record's fields. It has failed if the record is of another version. */
weft_reader record_reader(weft_bytes value);

/* Fails if `reader` has. `what` is the kind of record: "an intent". */
weft_status record_check(const weft_reader *reader, const char *what, weft_error *error);

#endif
