/* <weft/reading.h>: what read.pre and read.row advice sees of a reading, and does to it. */
#include "host/store/reading.h"
#include "host/api/api.h"
#include "host/model/expand.h"
#include "host/model/value.h"

static const weft_table *table_of(const weft_reading *reading) {
    return reading->table;
}

static weft_reading_kind kind_of(const weft_reading *reading) {
    return reading->kind;
}

static weft_request *request_of(const weft_reading *reading) {
    return reading->request;
}

/* Finds the reading's own version of a column, for a call that belongs at read.pre. */
static weft_status column_at_pre(const weft_reading *reading, const char *verb, const weft_column **column,
                                 weft_error *error) {
    const char *name = (*column)->name;
    if (!reading->advising)
        return weft_fail(error, WEFT_INVALID, "advice can %s %s only at read.pre", verb, name);
    *column = table_column_by_id(reading->table, (*column)->id);
    return *column ? WEFT_OK
                   : weft_fail(error, WEFT_INVALID, "advice cannot %s %s: %s has no such column", verb, name,
                               reading->table->full_name);
}

static weft_status copy_value(const weft_column *column, weft_bytes *value, weft_arena *arena,
                              weft_error *error) {
    *value = weft_arena_copy(arena, *value);
    if (value->data && value_normalize(column->type, value, arena, error) != WEFT_OK)
        return weft_fail(error, WEFT_INVALID, "advice gave a wrong value for %s: %s", column->name,
                         error->message);
    return WEFT_OK;
}

static weft_status restrict_to(weft_reading *reading, const weft_column *column, weft_operator op,
                               const weft_bytes *values, size_t count, weft_error *error) {
    WEFT_TRY(column_at_pre(reading, "restrict", &column, error));
    weft_arena *arena = &reading->request->arena;
    added_restriction added = {column, op, {WEFT_ARENA_NEW(arena, weft_bytes, count), count}};
    bool is_fit = op <= WEFT_GE && (op == WEFT_IN || count == 1);
    for (size_t i = 0; is_fit && i < count; i++) {
        added.values.items[i] = values[i];
        is_fit = values[i].data;
        WEFT_TRY(copy_value(column, &added.values.items[i], arena, error));
    }
    if (!is_fit)
        return weft_fail(error, WEFT_INVALID,
                         "advice cannot restrict %s so: compare it with one value, or with IN, and no null",
                         column->name);
    WEFT_ARENA_PUSH(arena, reading->restrictions, reading->restriction_count, added);
    reading->restricter = reading->advising;
    return WEFT_OK;
}

static weft_status conceal(weft_reading *reading, const weft_column *column, weft_error *error) {
    WEFT_TRY(column_at_pre(reading, "conceal", &column, error));
    if (column->position < reading->table->key_count)
        return weft_fail(error, WEFT_INVALID, "advice cannot conceal %s: it is in the primary key of %s",
                         column->name, reading->table->full_name);
    if (!reading->concealers)
        reading->concealers =
            WEFT_ARENA_NEW(&reading->request->arena, const weft_plugin *, reading->table->column_count);
    reading->restricter = reading->concealers[column->position] = reading->advising;
    return WEFT_OK;
}

static void skip_rows(weft_reading *reading) {
    size_t kept = 0;
    for (size_t i = 0; i < reading->row_advice_count; i++)
        if (reading->row_advice[i]->owner != reading->advising)
            reading->row_advice[kept++] = reading->row_advice[i];
    reading->row_advice_count = kept;
}

static const weft_row *row_of(const weft_reading *reading) {
    return reading->row;
}

static void hide(weft_reading *reading) {
    reading->row = NULL;
}

/* The cells of `value`, with the times of the latest that the row has in the column. */
static expansion cells_like_stored(const weft_reading *reading, const weft_column *column, weft_bytes value) {
    expansion made = {reading->row, reading->request->view.now, reading->row_arena};
    const cell *stored, *latest = NULL;
    for (size_t i = row_cells_of(reading->row, column, &stored); i-- > 0;)
        if (cell_is_live(&stored[i], made.now) && (!latest || stored[i].timestamp > latest->timestamp))
            latest = &stored[i];
    if (!latest || !value.data)
        return made;
    (void)expand_edit(&made, &(edit){column, EDIT_SET, WEFT_NULL, value, latest->timestamp, latest->ttl},
                      &(weft_error){0});
    for (size_t i = 0; i < made.count; i++)
        made.cells[i].expires = latest->expires;
    return made;
}

static weft_status show_instead(weft_reading *reading, const weft_column *asked, weft_bytes value,
                                bool keeps_times, weft_error *error) {
    const weft_column *column = reading->row ? table_column_by_id(reading->row->table, asked->id) : NULL;
    if (!column || !reading_concealer(reading, column))
        return weft_fail(error, WEFT_INVALID,
                         "advice cannot replace %s: conceal it at read.pre, and replace it at read.row",
                         asked->name);
    WEFT_TRY(copy_value(column, &value, reading->row_arena, error));
    if (reading->row->is_static && column->role != WEFT_STATIC)
        return WEFT_OK;
    expansion cells = keeps_times ? cells_like_stored(reading, column, value) : (expansion){0};
    reading->row = row_with_value(reading->row, column, value, cells.cells, cells.count, reading->row_arena);
    return WEFT_OK;
}

static weft_status replace(weft_reading *reading, const weft_column *column, weft_bytes value,
                           weft_error *error) {
    return show_instead(reading, column, value, true, error);
}

static weft_status mask(weft_reading *reading, const weft_column *column, weft_bytes value,
                        weft_error *error) {
    return show_instead(reading, column, value, false, error);
}

const struct weft_reading_api reading_api = {
    .size = sizeof reading_api,
    .table = table_of,
    .kind = kind_of,
    .request = request_of,
    .restrict_to = restrict_to,
    .conceal = conceal,
    .skip_rows = skip_rows,
    .row = row_of,
    .hide = hide,
    .replace = replace,
    .mask = mask,
};
