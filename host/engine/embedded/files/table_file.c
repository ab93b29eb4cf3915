#include "host/engine/embedded/files/table_file.h"

#include <lz4.h>
#include <sys/stat.h>

/* After each block come its compression (1) and its checksum (4). */
enum { TRAILER = 5, FOOTER = 53, FOOTER_PLACES = 40, KEY_SUFFIX = 8 };
enum { UNCOMPRESSED = 0, LZ4 = 4 };
enum { CHECKSUM_CRC = 1, CHECKSUM_XXH3 = 4 };
enum { TYPE_DELETE = 0, TYPE_PUT = 1, TYPE_ERASE = 15 };

static const uint64_t magic = 0x88e241b785f4cff7;
static const char erasures_name[] = "rocksdb.range_del";

/* The xxHash that RocksDB is built with, and exports. */
uint64_t ROCKSDB_XXH3_64bits(const void *data, size_t len);

/* Of a block with its trailer: the kind of checksum that holds, or 0. */
static unsigned checksum_kind(weft_bytes stored) {
    size_t size = stored.len - TRAILER;
    uint64_t checksum = read_fixed(&(weft_reader){weft_bytes_of(stored.data + size + 1, 4)}, 4);
    if (checksum == ((uint32_t)ROCKSDB_XXH3_64bits(stored.data, size) ^ stored.data[size] * 0x6b9083d9U))
        return CHECKSUM_XXH3;
    return checksum == masked_crc(weft_bytes_of(stored.data, size + 1)) ? CHECKSUM_CRC : 0;
}

static void read_part(const table_file *file, uint64_t offset, size_t len, weft_buf *out) {
    if (file->fd >= 0)
        descriptor_read_part(file->fd, offset, len, out);
    else
        (void)file_read_part(file->path, offset, len, out);
}

static bool read_block(const table_file *file, block_place place, weft_buf *stored) {
    if (place.size > INT32_MAX)
        return false;
    read_part(file, place.offset, place.size + TRAILER, stored);
    return stored->len == place.size + TRAILER && checksum_kind(weft_buf_bytes(stored));
}

bool table_block_is_sound(const table_file *file, block_place place) {
    weft_buf stored = {0};
    bool sound = read_block(file, place, &stored);
    weft_buf_free(&stored);
    return sound;
}

/* A block's entries, or null. After them come offsets (4 each) of which the first is 0, perhaps a hash table
 * and its size (2), and the count of offsets (4), whose top bit says if there is such a table. */
static weft_bytes entries_of(weft_bytes block) {
    if (block.len < 8)
        return WEFT_NULL;
    weft_reader tail = {weft_bytes_of(block.data + block.len - 6, 6)};
    uint64_t buckets = read_fixed(&tail, 2), packed = read_fixed(&tail, 4), offsets = packed & INT32_MAX;
    uint64_t after = 4 * offsets + (packed > INT32_MAX ? buckets + 2 : 0) + 4;
    if (!offsets || after > block.len || memcmp(block.data + block.len - after, "\0\0\0", 4) != 0)
        return WEFT_NULL;
    return weft_bytes_of(block.data, block.len - after);
}

static weft_bytes expand(weft_bytes compressed, weft_buf *out) {
    weft_reader reader = {compressed};
    uint64_t size = read_varint(&reader);
    out->len = 0;
    if (reader.failed || !size || size > LZ4_MAX_INPUT_SIZE)
        return WEFT_NULL;
    int made = LZ4_decompress_safe((const char *)reader.rest.data, (char *)weft_buf_extend(out, size),
                                   (int)reader.rest.len, (int)size);
    return made == (int)size ? weft_buf_bytes(out) : WEFT_NULL;
}

bool table_block_load(table_block *block, const table_file *file, block_place place) {
    block->rest = (weft_reader){0};
    block->key.len = 0;
    if (!read_block(file, place, &block->stored))
        return false;
    weft_bytes contents = weft_bytes_of(block->stored.data, place.size);
    uint8_t compression = block->stored.data[place.size];
    if (compression != UNCOMPRESSED)
        contents = compression == LZ4 ? expand(contents, &block->expanded) : WEFT_NULL;
    block->rest.rest = entries_of(contents);
    return block->rest.rest.data != NULL;
}

/* An entry has the lengths of what its key shares with the last, of the rest, and of its value. */
static bool next_pair(table_block *block, weft_bytes *value) {
    if (!block->rest.rest.len || block->rest.failed)
        return false;
    uint64_t shared = read_varint(&block->rest), own = read_varint(&block->rest);
    uint64_t value_len = read_varint(&block->rest);
    block->rest.failed |= shared > block->key.len;
    block->key.len = block->rest.failed ? 0 : shared;
    weft_buf_add(&block->key, weft_read(&block->rest, own));
    *value = weft_read(&block->rest, value_len);
    return !block->rest.failed;
}

bool table_block_next(table_block *block) {
    if (!next_pair(block, &block->entry.value))
        return false;
    weft_reader key = {weft_buf_bytes(&block->key)};
    block->entry.key = weft_read(&key, key.rest.len - KEY_SUFFIX);
    uint64_t type = read_fixed(&key, 1);
    block->entry.sequence = read_fixed(&key, KEY_SUFFIX - 1);
    block->entry.kind = type == TYPE_PUT ? ENTRY_PUT : type == TYPE_ERASE ? ENTRY_ERASE : ENTRY_DELETE;
    block->rest.failed = key.failed || (block->entry.kind == ENTRY_DELETE && type != TYPE_DELETE);
    return !block->rest.failed;
}

void table_block_free(table_block *block) {
    weft_buf_free(&block->stored);
    weft_buf_free(&block->expanded);
    weft_buf_free(&block->key);
}

static block_place read_place(weft_reader *reader) {
    block_place place = {.offset = read_varint(reader)};
    place.size = read_varint(reader);
    return place;
}

/* An entry of the index has no length of its value. If it shares some of its key, its value is only the
 * change in size, in zigzag form. */
static bool read_index(table_file *file, table_block *index, weft_arena *arena) {
    for (block_place place = {0}; index->rest.rest.len && !index->rest.failed;) {
        uint64_t shared = read_varint(&index->rest);
        (void)read_counted(&index->rest);
        if (shared) {
            uint64_t change = read_varint(&index->rest);
            place = (block_place){place.offset + place.size + TRAILER,
                                  place.size + (change >> 1 ^ -(change & 1))};
        } else {
            place = read_place(&index->rest);
        }
        WEFT_ARENA_PUSH(arena, file->blocks, file->block_count, place);
    }
    return !index->rest.failed;
}

/* The directory gives the places of the filter, the properties and the erasures, by name. */
static bool read_directory(table_file *file, table_block *directory) {
    bool sound = true;
    for (weft_reader value = {0}; next_pair(directory, &value.rest);) {
        block_place place = read_place(&value);
        sound &= table_block_is_sound(file, place);
        if (weft_bytes_equal(weft_buf_bytes(&directory->key), weft_bytes_str(erasures_name)))
            file->erasures = place;
    }
    return sound && !directory->rest.failed;
}

static bool read_from_footer(table_file *file, weft_reader footer, table_block *block, weft_arena *arena) {
    uint64_t checksum = read_fixed(&footer, 1);
    weft_reader places = {weft_read(&footer, FOOTER_PLACES)};
    block_place directory = read_place(&places), index = read_place(&places);
    if (read_fixed(&footer, 4) != TABLE_FORMAT_VERSION || read_fixed(&footer, 8) != magic)
        return false;
    bool indexed = table_block_load(block, file, index) && read_index(file, block, arena);
    return table_block_load(block, file, directory) && read_directory(file, block) && indexed &&
           checksum == checksum_kind(weft_buf_bytes(&block->stored));
}

bool table_file_index(table_file *file, weft_arena *arena) {
    struct stat facts;
    weft_buf footer = {0};
    table_block block = {0};
    if ((file->fd >= 0 ? fstat(file->fd, &facts) : stat(file->path, &facts)) == 0 && facts.st_size >= FOOTER)
        read_part(file, (uint64_t)facts.st_size - FOOTER, FOOTER, &footer);
    bool sound = read_from_footer(file, (weft_reader){weft_buf_bytes(&footer)}, &block, arena);
    weft_buf_free(&footer);
    table_block_free(&block);
    return sound;
}

/* The size of the block that `rest` begins with, or 0. One that is not compressed begins with 0, since its
 * first key shares nothing; the other kind begins with the size that it had. */
static size_t size_of_block(weft_bytes rest) {
    uint64_t expanded = read_varint(&(weft_reader){rest});
    for (size_t size = 1; size + TRAILER <= rest.len && (!expanded || size < expanded); size++) {
        bool may_end =
            expanded ? rest.data[size] == LZ4
                     : rest.data[size] == UNCOMPRESSED && entries_of(weft_bytes_of(rest.data, size)).data;
        if (may_end && checksum_kind(weft_bytes_of(rest.data, size + TRAILER)))
            return size;
    }
    return 0;
}

/* Tells a block of entries from those that come after them. It must go on from the key `last`. */
static bool continues(const table_file *file, block_place place, weft_buf *last) {
    table_block block = {0};
    bool fits = table_block_load(&block, file, place) && block.rest.rest.len;
    while (fits && table_block_next(&block)) {
        fits =
            block.entry.kind != ENTRY_ERASE && weft_bytes_compare(weft_buf_bytes(last), block.entry.key) <= 0;
        last->len = 0;
        weft_buf_add(last, block.entry.key);
    }
    fits &= !block.rest.failed;
    table_block_free(&block);
    return fits;
}

static void search_for_blocks(table_file *file, weft_bytes all, weft_arena *arena) {
    weft_buf last = {0};
    for (block_place place = {0};; place.offset += place.size + TRAILER) {
        place.size = size_of_block(weft_bytes_of(all.data + place.offset, all.len - place.offset));
        if (!place.size || !continues(file, place, &last))
            break;
        WEFT_ARENA_PUSH(arena, file->blocks, file->block_count, place);
    }
    weft_buf_free(&last);
}

/* In the directory, which is last in the file, their place follows their name. */
static void search_for_erasures(table_file *file, weft_bytes all) {
    enum { DIRECTORY_AT_MOST = 512 };
    size_t span = all.len < DIRECTORY_AT_MOST ? all.len : DIRECTORY_AT_MOST, name_len = strlen(erasures_name);
    const uint8_t *end = all.data + all.len, *name = memmem(end - span, span, erasures_name, name_len);
    if (name)
        file->erasures =
            read_place(&(weft_reader){weft_bytes_of(name + name_len, (size_t)(end - name) - name_len)});
}

void table_file_search(table_file *file, weft_arena *arena) {
    weft_buf all = {0};
    read_part(file, 0, SIZE_MAX, &all);
    if (!file->block_count)
        search_for_blocks(file, weft_buf_bytes(&all), arena);
    if (!file->erasures.size)
        search_for_erasures(file, weft_buf_bytes(&all));
    weft_buf_free(&all);
}
