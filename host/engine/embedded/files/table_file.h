/* Reads a table file: sorted entries in checksummed blocks, and after them an index of the blocks, the
 * ranges that the file erases, and a footer. This is RocksDB's block-based format, version 5. */
#ifndef HOST_ENGINE_EMBEDDED_FILES_TABLE_FILE_H
#define HOST_ENGINE_EMBEDDED_FILES_TABLE_FILE_H

#include "host/engine/embedded/files/coding.h"

enum { TABLE_FORMAT_VERSION = 5 };

typedef struct block_place {
    uint64_t offset, size;
} block_place;

/* The caller sets the first two, and the rest starts as zeros. */
typedef struct table_file {
    const char *path;
    int fd;              /* Or -1, for one of very many, which is opened for each read. */
    block_place *blocks; /* Those of entries, in order. */
    size_t block_count;
    block_place erasures; /* Or of size 0. */
} table_file;

/* Finds the blocks through the footer, and checks all that comes after them. False if that is damaged. */
bool table_file_index(table_file *file, weft_arena *arena);

/* After that has failed: finds what it did not, by their checksums, as far as the first bad block. */
void table_file_search(table_file *file, weft_arena *arena);

/* Whether the block's checksum holds. */
bool table_block_is_sound(const table_file *file, block_place place);

/* Starts as {0}, and can load one block after another. */
typedef struct table_block {
    stored_entry entry; /* Lives until the next. */
    weft_reader rest;
    weft_buf stored, expanded, key;
} table_block;

/* False if it is damaged, and it then has no entries. */
bool table_block_load(table_block *block, const table_file *file, block_place place);
bool table_block_next(table_block *block);
void table_block_free(table_block *block);

#endif
