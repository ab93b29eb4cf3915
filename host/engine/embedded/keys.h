/* The keys of FAMILY_ROWS, FAMILY_DERIVED and FAMILY_LARGE (docs/format.md):
 *
 *     table id, SPACE_ROWS, token, partition key, PLACE_STATIC
 *     table id, SPACE_ROWS, token, partition key, PLACE_ROW, clustering values
 *     table id, SPACE_RANGE_TOMBSTONES, token, partition key, and then as range_tombstones.h says
 *     table id, SPACE_LARGE, column id, serial, path
 *
 * All before the place byte is the partition's prefix, and the rest is a place in the partition. */
#ifndef HOST_ENGINE_EMBEDDED_KEYS_H
#define HOST_ENGINE_EMBEDDED_KEYS_H

#include "host/model/large.h"

enum { TABLE_ID_WIDTH = 4, TABLE_PREFIX_WIDTH = 5 };
enum key_space { SPACE_ROWS = 1, SPACE_RANGE_TOMBSTONES = 2, SPACE_LARGE = 3 };
enum key_place { PLACE_STATIC = 1, PLACE_ROW = 2, PLACE_END = 3 };

/* The keys from `first` to before `end`. */
typedef struct key_range {
    weft_bytes first, end;
} key_range;

/* Each appends to `out`. */
void key_of_table(uint64_t table_id, enum key_space space, weft_buf *out);
void key_of_partition(const weft_table *table, const weft_bytes *key, weft_buf *out);
void key_of_row(const weft_table *table, const weft_bytes *key, bool is_static, weft_buf *out);

/* Appends the place where a bound cuts a partition's rows: the first within, or for `is_end` the
 * first beyond. */
void key_of_bound(const weft_table *table, weft_bound bound, bool is_end, weft_buf *out);

/* Appends the first key of the partitions at a token, or of those `beyond` it. */
void key_of_token(const weft_table *table, weft_bytes token, bool beyond, weft_buf *out);

/* Appends the key of a large column's cell. With a null path, the keys of all its cells begin so. */
void key_of_cell(const weft_table *table, const large_column *large, weft_bytes path, weft_buf *out);

/* All the keys of a table. */
key_range key_range_of_table(uint64_t table_id, weft_arena *arena);

/* The keys that begin with `prefix`, in `arena`. */
key_range key_range_of(weft_bytes prefix, weft_arena *arena);

static inline uint64_t key_table_id(weft_bytes key) {
    return (uint32_t)weft_read_int(&(weft_reader){key}, TABLE_ID_WIDTH);
}

/* Reads the partition key's values into `values`, and returns the length of the partition's prefix,
 * or 0 if `key` is damaged. */
size_t key_decode_partition(const weft_table *table, weft_bytes key, weft_bytes *values, weft_arena *arena);

/* An empty row with the key's values, in `arena`; NULL if `key` is damaged. */
weft_row *key_decode_row(const weft_table *table, weft_bytes key, size_t *prefix_len, weft_arena *arena);

/* Decodes the keys of one scan, which mostly begin alike. Starts as {0}, and lives in `arena`. */
typedef struct key_decoder {
    weft_bytes key; /* The last, which was of an ordinary row... */
    weft_bytes *values;
    size_t *ends; /* ...and where its place byte ended, and each clustering value. */
} key_decoder;

/* As key_decode_row. Rows share the values that their keys do. */
weft_row *key_decode_next(key_decoder *self, const weft_table *table, weft_bytes key, weft_arena *arena);

#endif
