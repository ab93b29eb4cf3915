/* Partitioners: how a partition key becomes the token that orders partitions, as in Cassandra. */
#ifndef HOST_MODEL_TOKEN_H
#define HOST_MODEL_TOKEN_H

#include "host/model/schema.h"

typedef struct partitioner {
    const char *name;       /* In the YAML and the data directory: murmur3, random, byte_ordered. */
    const char *class_name; /* Cassandra's, for drivers. */
    weft_kind token_kind;   /* bigint, varint or blob. */
    size_t sortable_width;  /* Of what `sortable` appends; 0 where the key is its own token. */

    /* The token of a serialized partition key, as a CQL value. */
    weft_bytes (*token)(weft_bytes key, weft_arena *arena);

    /* Append `sortable_width` bytes that order as tokens do: for a serialized key, and for a token,
     * which is first brought into the partitioner's range. */
    void (*sortable)(weft_bytes key, weft_buf *out);
    void (*sortable_token)(weft_bytes token, weft_buf *out);
} partitioner;

/* By `name` or `class_name`. NULL if there is none. */
const partitioner *partitioner_named(const char *name);

/* One component of Cassandra's CompositeType: a 16-bit length, the bytes and a zero. */
void composite_add(weft_bytes component, weft_buf *out);
weft_bytes composite_read(weft_reader *reader);

/* Appends a partition key as Cassandra hashes it: the value itself, or CompositeType for several. */
void partition_key_serialize(const weft_table *table, const weft_bytes *key, weft_buf *out);

/* The inverse: points each of `key` into `serialized`. False if that is no key of the table. */
bool partition_key_split(const weft_table *table, weft_bytes serialized, weft_bytes *key);

/* Of a serialized partition key, and of the clustering values together. */
enum { KEY_BYTE_LIMIT = 65535 };

/* Fails for what Cassandra would refuse as the first `count` values of a primary key. */
weft_status key_check(const weft_table *table, const weft_bytes *key, size_t count, weft_error *error);

#endif
