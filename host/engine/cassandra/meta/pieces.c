/* A reference is the mark, the value's SHA-256 and a count. A piece's key is the mark, the SHA-256 of the
 * record's key and a number, so that the next value's pieces take its place. */
#include "host/engine/cassandra/meta/pieces.h"

#include "host/engine/cassandra/data/read.h"
#include "host/engine/cassandra/leader/stamped_rows.h"

#include <openssl/sha.h>

enum { SMALLEST_PIECE = 64 };

static const weft_bytes mark = {(const uint8_t *)"\xff\xffweft pieces\xff", 14};

static weft_bytes marked_digest(weft_bytes of, size_t number, weft_arena *arena) {
    uint8_t digest[SHA256_DIGEST_LENGTH];
    weft_buf out = {0};
    weft_buf_add(&out, mark);
    weft_buf_add(&out, weft_bytes_of(SHA256(of.data, of.len, digest), sizeof digest));
    weft_buf_add_int(&out, (int64_t)number, 4);
    return weft_arena_take(arena, &out);
}

static weft_status write_in_pieces(lease *fence, const weft_bytes *row, size_t size, weft_arena *arena,
                                   weft_error *error) {
    meta_partition place = {weft_arena_printf(arena, "%.*s", WEFT_FMT(row[RECORD_KIND])), row[RECORD_PART]};
    size_t count = 0;
    for (weft_reader rest = {row[RECORD_VALUE]}; rest.rest.len;
         count++) { /* Singly: a batch has limits too. */
        weft_bytes value = weft_read(&rest, rest.rest.len < size ? rest.rest.len : size);
        effect piece = metadata_row(place, marked_digest(row[RECORD_KEY], count, arena), value, arena);
        WEFT_TRY(rows_write(fence, (row_list){&piece, 1}, arena, error));
    }
    effect reference =
        metadata_row(place, row[RECORD_KEY], marked_digest(row[RECORD_VALUE], count, arena), arena);
    return rows_write(fence, (row_list){&reference, 1}, arena, error);
}

static bool looks_like_reference(const effect *row) {
    return weft_bytes_has_prefix(row->values[RECORD_VALUE], mark);
}

static weft_status write_one(lease *fence, effect *row, weft_arena *arena, weft_error *error) {
    size_t size = row->values[RECORD_VALUE].len;
    weft_status status = looks_like_reference(row) ? write_in_pieces(fence, row->values, size, arena, error)
                                                   : rows_write(fence, (row_list){row, 1}, arena, error);
    while (status == WEFT_INVALID && (size = (size + 1) / 2) >= SMALLEST_PIECE)
        status = write_in_pieces(fence, row->values, size, arena, error);
    return status;
}

weft_status pieces_write(lease *fence, row_list rows, weft_arena *arena, weft_error *error) {
    bool is_plain = true;
    for (size_t i = 0; i < rows.count; i++)
        is_plain &= !looks_like_reference(&rows.items[i]);
    weft_status status = is_plain ? rows_write(fence, rows, arena, error) : WEFT_INVALID;
    if (status != WEFT_INVALID)
        return status;
    weft_error refusal = {WEFT_OK};
    for (size_t i = 0; i < rows.count; i++) {
        status = write_one(fence, &rows.items[i], arena, error);
        if (status == WEFT_INVALID)
            refusal = *error;
        else
            WEFT_TRY(status);
    }
    *error = refusal;
    return error->status;
}

weft_status pieces_join(meta_partition place, weft_pair *stored, weft_arena *arena, weft_error *error) {
    if (weft_bytes_has_prefix(stored->key, mark))
        *stored = (weft_pair){0};
    weft_bytes reference = stored->value;
    if (!weft_bytes_has_prefix(reference, mark))
        return WEFT_OK;
    size_t count = (uint32_t)weft_bytes_int(weft_bytes_of(reference.data + reference.len - 4, 4));
    weft_buf whole = {0};
    weft_status status = WEFT_OK;
    weft_page page = {.count = 1};
    for (size_t i = 0; i < count && page.count && status == WEFT_OK; i++) {
        const weft_bytes *key =
            metadata_row(place, marked_digest(stored->key, i, arena), WEFT_NULL, arena).values;
        status =
            read_slice(metadata_table(), engine_slice_of_row(metadata_table(), key), 0, &page, arena, error);
        if (status == WEFT_OK && page.count)
            weft_buf_add(&whole, page.rows[0]->values[RECORD_VALUE]);
    }
    stored->value = weft_arena_take(arena, &whole);
    if (status != WEFT_OK || weft_bytes_equal(marked_digest(stored->value, count, arena), reference))
        return status;
    *stored = (weft_pair){0};
    /* Its next value is being written. The journal completes any record but its own, which then never
     * counted. */
    return strcmp(place.kind, "journal") == 0
               ? WEFT_OK
               : weft_fail(error, WEFT_UNAVAILABLE, "a record of %s is half written; try again", place.kind);
}
