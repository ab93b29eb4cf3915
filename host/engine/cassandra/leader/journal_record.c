/* A record of any size is stored in pieces. Its first piece is written last, and makes it count. */
#include "host/engine/cassandra/leader/journal_record.h"

static meta_partition term_place(int64_t term, weft_arena *arena) {
    return (meta_partition){"journal", weft_arena_int(arena, term, 8)};
}

static weft_bytes encode(const journal_record *record, weft_arena *arena) {
    weft_buf out = {0};
    weft_buf_add_int(&out, (int64_t)record->open_count, 4);
    for (size_t i = 0; i < record->open_count; i++) {
        const recorded_intent *open = &record->open[i];
        weft_buf_add_int(&out, (int64_t)open->id, 8);
        weft_buf_add_value(&out, open->body);
        if (open->body.data) {
            weft_buf_add_int(&out, open->floor, 8);
            weft_buf_add_value(&out, open->partitions);
        }
    }
    for (size_t i = 0; i < record->rows.count; i++)
        for (size_t field = RECORD_KIND; field <= RECORD_VALUE; field++)
            weft_buf_add_value(&out, record->rows.items[i].values[field]);
    return weft_arena_take(arena, &out);
}

static weft_status decode(weft_bytes encoded, journal_record *record, weft_arena *arena, weft_error *error) {
    weft_reader reader = {encoded};
    for (int64_t left = weft_read_int(&reader, 4); left > 0 && !reader.failed; left--) {
        recorded_intent open = {.id = (uint64_t)weft_read_int(&reader, 8)};
        open.body = weft_read_value(&reader);
        if (open.body.data) {
            open.floor = weft_read_int(&reader, 8);
            open.partitions = weft_read_value(&reader);
        }
        WEFT_ARENA_PUSH(arena, record->open, record->open_count, open);
    }
    while (reader.rest.len && !reader.failed) {
        weft_bytes fields[RECORD_VALUE + 1];
        for (size_t field = RECORD_KIND; field <= RECORD_VALUE; field++)
            fields[field] = weft_read_value(&reader);
        meta_partition place = {weft_arena_printf(arena, "%.*s", WEFT_FMT(fields[RECORD_KIND])),
                                fields[RECORD_PART]};
        row_list_add(&record->rows, metadata_row(place, fields[RECORD_KEY], fields[RECORD_VALUE], arena),
                     arena);
    }
    return record_check(&reader, "the journal", error);
}

weft_status journal_record_write(const metadata *meta, lease *fence, const journal_record *record,
                                 size_t slot, weft_arena *arena, weft_error *error) {
    weft_reader rest = {encode(record, arena)};
    size_t count = (rest.rest.len + PIECE_BYTES - 1) / PIECE_BYTES;
    effect *pieces = WEFT_ARENA_NEW(arena, effect, count);
    for (size_t i = 0; i < count; i++) {
        weft_buf value = {0};
        weft_buf_add_int(&value, RECORD_VERSION, 1);
        weft_buf_add_int(&value, (int64_t)record->number, 8);
        weft_buf_add_int(&value, (int64_t)count, 4);
        weft_buf_add(&value, weft_read(&rest, i + 1 < count ? PIECE_BYTES : rest.rest.len));
        pieces[i] = metadata_row(term_place(lease_term(fence), arena),
                                 weft_arena_int(arena, (int64_t)(slot << 32 | i), 8),
                                 weft_arena_take(arena, &value), arena);
    }
    WEFT_TRY(meta->write(fence, (row_list){pieces + 1, count - 1}, arena, error));
    return meta->write(fence, (row_list){pieces, 1}, arena, error);
}

/* Puts together the record whose first piece is `pieces[0]`, of `count` that follow in its term. Its
 * number is left 0 if a later record has begun to overwrite it. */
static weft_status assemble(const weft_pair *pieces, size_t count, journal_record *record, weft_arena *arena,
                            weft_error *error) {
    weft_buf whole = {0};
    int64_t number = 0, needed = 1;
    size_t found = 0;
    weft_reader reader = {0};
    for (; found < count && (int64_t)found < needed; found++) {
        reader = record_reader(pieces[found].value);
        int64_t own_number = weft_read_int(&reader, 8);
        if (reader.failed || (found && own_number != number))
            break;
        number = own_number;
        needed = weft_read_int(&reader, 4);
        weft_buf_add(&whole, reader.rest);
    }
    weft_bytes encoded = weft_arena_take(arena, &whole);
    *record = (journal_record){0};
    WEFT_TRY(record_check(&reader, "the journal", error));
    if ((int64_t)found < needed)
        return WEFT_OK;
    record->number = (uint64_t)number;
    return decode(encoded, record, arena, error);
}

static weft_status find_body(recorded_intent *open, const journal_record *records, size_t count,
                             weft_error *error) {
    for (size_t r = 0; r < count; r++)
        for (size_t i = 0; i < records[r].open_count; i++)
            if (records[r].open[i].id == open->id && records[r].open[i].body.data)
                *open = records[r].open[i];
    return record_check(&(weft_reader){.failed = !open->body.data}, "an intent", error);
}

static weft_status last_of_term(const metadata *meta, int64_t term, bool may_lack_some, journal_record *last,
                                weft_arena *arena, weft_error *error) {
    weft_pair *pieces = NULL;
    size_t piece_count = 0, count = 0;
    WEFT_TRY(meta->scan(term_place(term, arena), WEFT_NULL, WEFT_NULL, SIZE_MAX, &pieces, &piece_count, arena,
                        error));
    journal_record *records = WEFT_ARENA_NEW(arena, journal_record, piece_count);
    for (size_t i = 0; i < piece_count; i++) {
        if ((uint32_t)weft_bytes_int(pieces[i].key) != 0)
            continue;
        WEFT_TRY(assemble(pieces + i, piece_count - i, &records[count], arena, error));
        if (records[count].number > last->number)
            *last = records[count];
        count++;
    }
    size_t kept = 0;
    for (size_t i = 0; i < last->open_count; i++) {
        if (find_body(&last->open[i], records, count, error) == WEFT_OK)
            last->open[kept++] = last->open[i];
        else if (!may_lack_some)
            return error->status;
    }
    last->open_count = kept;
    return WEFT_OK;
}

weft_status journal_record_last(const metadata *meta, lease *fence, journal_record *record, int64_t *term,
                                weft_arena *arena, weft_error *error) {
    *record = (journal_record){0};
    for (*term = lease_term(fence) - 1; *term > 0; --*term) {
        WEFT_TRY(last_of_term(meta, *term, lease_is_moved(fence), record, arena, error));
        if (record->number)
            break;
    }
    return WEFT_OK;
}

weft_status journal_record_forget(const metadata *meta, lease *fence, int64_t first, weft_arena *arena,
                                  weft_error *error) {
    for (int64_t term = first; term > 0 && term < lease_term(fence); term++)
        WEFT_TRY(meta->drop(fence, term_place(term, arena), error));
    return WEFT_OK;
}

weft_status journal_record_scrub(const metadata *meta, lease *fence, weft_bytes needed, weft_arena *arena,
                                 weft_error *error) {
    meta_partition place = term_place(lease_term(fence), arena);
    weft_pair *pieces = NULL;
    size_t count = 0;
    WEFT_TRY(meta->scan(place, WEFT_NULL, WEFT_NULL, SIZE_MAX, &pieces, &count, arena, error));
    row_list removals = {0};
    for (size_t i = 0, in_record = 0; i < count; i++) {
        uint64_t key = (uint64_t)weft_bytes_int(pieces[i].key), slot = key >> 32, index = (uint32_t)key;
        if (!index) { /* The pieces after those of this record are left from a longer one. */
            weft_reader reader = record_reader(pieces[i].value);
            (void)weft_read_int(&reader, 8);
            in_record = (size_t)weft_read_int(&reader, 4);
        }
        if (slot >= needed.len || !needed.data[slot] || index >= in_record)
            row_list_add(&removals, metadata_row(place, pieces[i].key, WEFT_NULL, arena), arena);
    }
    return meta->write(fence, removals, arena, error);
}
