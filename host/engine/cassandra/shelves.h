/* Weft's own records, in one table of its own keyspace. A shelf holds one kind of record; each of its
 * parts is a partition, and a sorted map from bytes to bytes. docs/cassandra.md lists them. */
#ifndef HOST_ENGINE_CASSANDRA_SHELVES_H
#define HOST_ENGINE_CASSANDRA_SHELVES_H

#include "host/engine/cassandra/rows.h"
#include "host/engine/cassandra/sentence.h"

/* The first byte of every record that has fields. */
enum { RECORD_VERSION = 1 };

/* Cassandra takes no key longer than the first, and by default no write of 16 MiB. What may be longer
 * than the second is stored in pieces. */
enum { RECORD_KEY_BYTES = 65535, RECORD_VALUE_BYTES = 8 << 20, PIECE_BYTES = 1 << 20 };

/* The columns of the table. */
enum { RECORD_SHELF, RECORD_PART, RECORD_KEY, RECORD_VALUE };

typedef struct shelf_part {
    const char *shelf;
    weft_bytes part; /* Null is empty. */
} shelf_part;

/* Makes the keyspace and the table where they are missing. */
weft_status shelves_open(const char *keyspace_name, weft_error *error);

/* Makes another table in the keyspace, unless it is there. */
weft_status shelves_make_table(const char *name, const char *columns, weft_error *error);

const char *shelves_keyspace(void);

/* It is in no catalog, and its id is 0. */
const weft_table *shelves_table(void);

/* The row that puts a record, or removes it if `value` is null. Copies no bytes. */
effect shelf_put(shelf_part place, weft_bytes key, weft_bytes value, weft_arena *arena);

/* Writes or removes one record now, under the lease. */
weft_status shelf_write(shelf_part place, weft_bytes key, weft_bytes value, weft_error *error);

/* Up to `limit` records from `first` to before `end`; either may be null. */
weft_status shelf_scan(shelf_part place, weft_bytes first, weft_bytes end, size_t limit, weft_pair **records,
                       size_t *count, weft_arena *arena, weft_error *error);

/* Sets `value` to null if there is no such record. */
weft_status shelf_get(shelf_part place, weft_bytes key, weft_bytes *value, weft_arena *arena,
                      weft_error *error);

/* Removes a whole part, under the lease, with one tombstone that no later read crosses. */
weft_status shelf_drop(shelf_part place, weft_error *error);

/* Starts to read a record's fields. It has failed if the record is of another version. */
weft_reader record_reader(weft_bytes value);

/* Fails if `reader` has. `what` is the kind of record: "an intent". */
weft_status record_check(const weft_reader *reader, const char *what, weft_error *error);

#endif
