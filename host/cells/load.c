/* CALL weft.load_cells: turns a stretch of a listing into mutations, one for each row.
 *
 * So that advice sees each row whole, the last row of a stretch that is not the listing's last is
 * handed back as `rest`, for the client to put in front of the next. */
#include "host/cells/cells.h"

#include "host/cells/name.h"
#include "host/cql/limits.h"
#include "host/model/clock.h"
#include "host/model/token.h"
#include "host/model/value.h"
#include "host/model/value_text.h"
#include "host/store/command.h"
#include "host/store/grants.h"
#include "host/store/store.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

enum { TABLE, ACTION, PLACE, FIRST_LINE, TEXT, ARGUMENT_COUNT };

typedef struct loader {
    const weft_table *table;
    weft_arena *arena;
    int64_t timestamp; /* For cells that have none. */
    weft_bytes key;    /* The text of the latest RowKey. */

    weft_mutation *mutations;
    size_t count, cell_count;

    /* Where the last mutation's row began. */
    const char *row_start;
    weft_bytes row_key;
    size_t cells_before_row;
} loader;

/* One line: => (name=NAME, value=HEX, timestamp=N, ttl=N) */
typedef struct cell_line {
    cell_name name;
    weft_bytes value;
    int64_t timestamp, ttl;
} cell_line;

static weft_bytes trimmed(weft_bytes text) {
    while (text.len && isspace(text.data[0]))
        text = weft_bytes_of(text.data + 1, text.len - 1);
    while (text.len && isspace(text.data[text.len - 1]))
        text.len--;
    return text;
}

/* Takes `word`, in any case, and the spaces after it off the front of `text`. */
static bool take_word(weft_bytes *text, const char *word) {
    size_t len = strlen(word);
    if (text->len < len || strncasecmp((const char *)text->data, word, len) != 0)
        return false;
    *text = trimmed(weft_bytes_of(text->data + len, text->len - len));
    return true;
}

/* Takes `, label=FIELD` off the end of `text`, or returns null. From the end, since a name can hold
 * commas and the fields after it cannot. */
static weft_bytes take_last_field(weft_bytes *text, const char *label) {
    const uint8_t *comma = memrchr(text->data, ',', text->len);
    if (!comma)
        return WEFT_NULL;
    weft_bytes field = trimmed(weft_bytes_of(comma + 1, text->data + text->len - comma - 1));
    if (!take_word(&field, label))
        return WEFT_NULL;
    text->len = comma - text->data;
    return field;
}

static weft_status read_number(weft_bytes text, const char *label, int64_t least, int64_t most,
                               int64_t *number, weft_arena *arena, weft_error *error) {
    weft_bytes value;
    if (!text.data)
        return WEFT_OK;
    if (!text.len || value_from_text(type_scalar(WEFT_BIGINT), text, &value, arena, error) != WEFT_OK ||
        (*number = weft_bytes_int(value)) < least || *number > most)
        return weft_fail(error, WEFT_INVALID, "the %s %s is not a whole number from %" PRId64 " to %" PRId64,
                         label, text_excerpt(text, arena), least, most);
    return WEFT_OK;
}

static weft_status read_value(cell_line *line, weft_bytes hex, weft_arena *arena, weft_error *error) {
    weft_buf bytes = {0};
    bool is_hex = hex_decode(hex, &bytes);
    line->value = weft_arena_take(arena, &bytes);
    if (!is_hex)
        return weft_fail(error, WEFT_INVALID, "the value %s is not pairs of hex digits",
                         text_excerpt(hex, arena));
    const weft_type *type = cell_value_type(&line->name);
    if (!type && line->value.len)
        return weft_fail(error, WEFT_INVALID, "a row marker or a set's element must have an empty value");
    if (type && value_normalize(type, &line->value, arena, error) != WEFT_OK)
        return weft_fail(error, WEFT_INVALID, "%s: %s", line->name.column->name, error->message);
    return WEFT_OK;
}

static weft_status read_cell(const loader *self, weft_bytes text, cell_line *line, weft_error *error) {
    bool is_framed = take_word(&text, "=>") && take_word(&text, "(") && take_word(&text, "name=") &&
                     text.len && text.data[--text.len] == ')';
    weft_bytes ttl = take_last_field(&text, "ttl="), timestamp = take_last_field(&text, "timestamp=");
    weft_bytes value = take_last_field(&text, "value=");
    if (!is_framed || !value.data)
        return weft_fail(error, WEFT_INVALID,
                         "expected \"RowKey: KEY\" or \"=> (name=NAME, value=HEX, timestamp=N)\"");
    if (!self->key.data)
        return weft_fail(error, WEFT_INVALID, "a \"RowKey: KEY\" line must come before the first cell");
    *line = (cell_line){.timestamp = self->timestamp};
    WEFT_TRY(read_number(timestamp, "timestamp", NO_TIMESTAMP + 1, INT64_MAX, &line->timestamp, self->arena,
                         error));
    WEFT_TRY(read_number(ttl, "ttl", 0, TTL_LIMIT, &line->ttl, self->arena, error));
    WEFT_TRY(cell_name_read(self->table, self->key, text, &line->name, self->arena, error));
    WEFT_TRY(key_check(self->table, line->name.key, self->table->key_count, error));
    return read_value(line, value, self->arena, error);
}

/* Whether the cell belongs to the last mutation's row. A second marker begins a new mutation. */
static bool continues_row(const loader *self, const cell_name *name) {
    const weft_mutation *last = self->count ? &self->mutations[self->count - 1] : NULL;
    for (size_t i = 0; last && i < self->table->key_count; i++)
        if (!weft_bytes_equal(last->key[i], name->key[i]))
            return false;
    return last && (name->column || last->kind != WEFT_INSERT);
}

static void add_cell(loader *self, const cell_line *line, const char *line_start) {
    const weft_column *column = line->name.column;
    if (!continues_row(self, &line->name)) {
        WEFT_ARENA_PUSH(self->arena, self->mutations, self->count,
                        (weft_mutation){.table = self->table,
                                        .kind = WEFT_UPDATE,
                                        .key = line->name.key,
                                        .statics_only = column && column->role == WEFT_STATIC,
                                        .timestamp = line->timestamp});
        self->row_start = line_start;
        self->row_key = self->key;
        self->cells_before_row = self->cell_count;
    }
    self->cell_count++;
    weft_mutation *mutation = &self->mutations[self->count - 1];
    if (column) {
        WEFT_ARENA_PUSH(
            self->arena, mutation->edits, mutation->edit_count,
            (edit){column, EDIT_CELL, line->name.path, line->value, line->timestamp, (int32_t)line->ttl});
    } else {
        mutation->kind = WEFT_INSERT;
        mutation->timestamp = line->timestamp;
        mutation->ttl = (int32_t)line->ttl;
    }
}

/* A blank line, a rule, or what else cassandra-cli put around a listing. */
static bool is_decoration(weft_bytes text) {
    while (text.len && (text.data[0] == '-' || isdigit(text.data[0])))
        text = trimmed(weft_bytes_of(text.data + 1, text.len - 1));
    return !text.len || take_word(&text, "Row Returned") || take_word(&text, "Rows Returned") ||
           take_word(&text, "Using default") || take_word(&text, "Elapsed time");
}

static weft_status load_line(loader *self, const char *start, size_t len, weft_error *error) {
    weft_bytes text = trimmed(weft_bytes_of(start, len));
    if (take_word(&text, "RowKey:")) {
        self->key = text;
    } else if (!is_decoration(text)) {
        cell_line line;
        WEFT_TRY(read_cell(self, text, &line, error));
        add_cell(self, &line, start);
    }
    return WEFT_OK;
}

/* Drops the last row, and returns the text that will bring it back. */
static const char *hand_back(loader *self) {
    if (!self->count)
        return self->key.data ? weft_arena_printf(self->arena, "RowKey: %.*s\n", WEFT_FMT(self->key)) : "";
    self->count--;
    self->cell_count = self->cells_before_row;
    return weft_arena_printf(self->arena, "RowKey: %.*s\n%s", WEFT_FMT(self->row_key), self->row_start);
}

static weft_status check_table(const weft_table *table, weft_error *error) {
    if (table->owner)
        return weft_fail(error, WEFT_INVALID, "%s is a derived table, which only %s writes", table->full_name,
                         table->owner);
    if (table->has_counters)
        return weft_fail(error, WEFT_INVALID, "%s holds counters, which can be added to but not set",
                         table->full_name);
    return WEFT_OK;
}

static bool says(const weft_call *call, size_t index, const char *word) {
    return weft_bytes_equal(call->arguments[index], weft_bytes_str(word));
}

static weft_status load_cells(void *unused, weft_call *call, weft_output *output, weft_error *error) {
    if (call->argument_count != ARGUMENT_COUNT ||
        !(says(call, ACTION, "check") || says(call, ACTION, "write")) ||
        !(says(call, PLACE, "more") || says(call, PLACE, "last")))
        return weft_fail(error, WEFT_USAGE, "weft.load_cells takes %s", load_cells_command.command.usage);
    loader self = {.arena = &call->request->arena, .timestamp = clock_timestamp()};
    WEFT_TRY(cells_table(call->arguments[TABLE], &self.table, error));
    WEFT_TRY(check_table(self.table, error));
    WEFT_TRY(grants_admit_write(call->request, self.table, error));
    int64_t number = 1;
    WEFT_TRY(read_number(call->arguments[FIRST_LINE], "line", 0, INT64_MAX / 2, &number, self.arena, error));

    for (const char *line = (const char *)call->arguments[TEXT].data; *line; number++) {
        size_t len = strcspn(line, "\n");
        if (load_line(&self, line, len, error) != WEFT_OK)
            return weft_fail(error, WEFT_INVALID, "line %" PRId64 ": %s", number, error->message);
        line += len + (line[len] != 0);
    }
    const char *rest = says(call, PLACE, "more") ? hand_back(&self) : "";
    if (says(call, ACTION, "write") && self.count)
        WEFT_TRY(store_write(call->request, self.mutations, self.count, NULL, NULL, error));
    output_api.integer(output, (int64_t)self.cell_count);
    output_api.text(output, rest);
    return WEFT_OK;
}

static const weft_heading headings[] = {{"cells", WEFT_BIGINT}, {"rest", WEFT_TEXT}};

const host_command load_cells_command = {
    {sizeof(weft_command), "load_cells", "TABLE check|write more|last FIRST_LINE TEXT",
     "Write a stretch of a listing of cells", headings, WEFT_COUNT(headings), load_cells},
    ACCESS_WRITE,
};
