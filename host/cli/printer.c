/* Tables, JSON and the progress bar. */
#include "host/cli/printer.h"

#include "hooks/logger.h"
#include "host/model/value_json.h"
#include "host/model/value_text.h"

#include <errno.h>
#include <unistd.h>
#include <utf8proc.h>

/* A wider value sticks out of its column, so that one cannot pad every row. */
enum { WIDEST_COLUMN = 120, BAR_WIDTH = 40 };

typedef struct field {
    weft_bytes text;
    size_t width; /* In cells of a terminal. */
} field;

static void emit(weft_buf *text) {
    (void)fwrite(weft_buf_str(text), 1, text->len, stdout); /* main checks the stream. */
    weft_buf_free(text);
}

void print_lines(FILE *out, weft_bytes text) {
    weft_buf safe = {0};
    for (weft_reader reader = {text}; reader.rest.len;) {
        const uint8_t *end = memchr(reader.rest.data, '\n', reader.rest.len);
        logger_escape(weft_read(&reader, end ? (size_t)(end - reader.rest.data) : reader.rest.len), &safe);
        weft_buf_add(&safe, weft_read(&reader, end != NULL));
    }
    (void)fprintf(out, "%s\n", weft_buf_str(&safe));
    weft_buf_free(&safe);
}

static field make_field(weft_bytes text, weft_arena *arena) {
    weft_buf safe = {0};
    logger_escape(text, &safe);
    field made = {weft_arena_take(arena, &safe)};
    for (weft_reader reader = {made.text}; reader.rest.len;) {
        utf8proc_int32_t character;
        utf8proc_ssize_t len =
            utf8proc_iterate(reader.rest.data, (utf8proc_ssize_t)reader.rest.len, &character);
        made.width += len > 0 ? (size_t)utf8proc_charwidth(character) : 1;
        (void)weft_read(&reader, len > 0 ? (size_t)len : 1);
    }
    return made;
}

/* The headings, and then the rows. */
static field *make_fields(const remote_rows *page, weft_arena *arena) {
    size_t width = page->column_count;
    field *fields = WEFT_ARENA_NEW(arena, field, (page->row_count + 1) * width);
    weft_buf text = {0};
    for (size_t column = 0; column < width; column++) {
        fields[column] = make_field(weft_bytes_str(page->columns[column].name), arena);
        for (size_t row = 0; row < page->row_count; row++, text.len = 0) {
            value_text(page->columns[column].type, page->values[row * width + column], &text);
            fields[(row + 1) * width + column] = make_field(weft_buf_bytes(&text), arena);
        }
    }
    weft_buf_free(&text);
    return fields;
}

static bool is_number(const weft_type *type) {
    static const weft_kind numbers[] = {WEFT_TINYINT, WEFT_SMALLINT, WEFT_INT,   WEFT_BIGINT, WEFT_COUNTER,
                                        WEFT_VARINT,  WEFT_DECIMAL,  WEFT_FLOAT, WEFT_DOUBLE};
    for (size_t i = 0; i < WEFT_COUNT(numbers); i++)
        if (type->kind == numbers[i])
            return true;
    return false;
}

static void repeat(weft_buf *out, char character, size_t times) {
    memset(weft_buf_extend(out, times), character, times);
}

static void add_line(const printer *self, const column_spec *columns, const field *fields, weft_buf *out) {
    for (size_t i = 0; i < self->column_count; i++) {
        size_t padding = self->widths[i] > fields[i].width ? self->widths[i] - fields[i].width : 0;
        bool right = is_number(columns[i].type), last = i + 1 == self->column_count;
        repeat(out, ' ', 1 + (right ? padding : 0));
        weft_buf_add(out, fields[i].text);
        repeat(out, ' ', right || last ? 0 : padding);
        weft_buf_add_str(out, last ? "\n" : " |");
    }
}

static void add_heading(printer *self, const column_spec *columns, const field *fields, weft_buf *out) {
    weft_buf_add_str(out, self->tables++ ? "\n" : "");
    add_line(self, columns, fields, out);
    for (size_t i = 0; i < self->column_count; i++) {
        repeat(out, '-', self->widths[i] + 2);
        weft_buf_add_str(out, i + 1 < self->column_count ? "+" : "\n");
    }
}

static void add_table_rows(printer *self, const remote_rows *page, weft_buf *out) {
    size_t width = page->column_count;
    bool begins = width != self->column_count;
    if (begins) {
        free(self->widths);
        self->widths = WEFT_NEW(size_t, width);
        self->column_count = width;
    }
    weft_arena arena = {0};
    const field *fields = make_fields(page, &arena);
    for (size_t row = 0; row <= page->row_count; row++)
        for (size_t i = 0; i < width; i++) {
            size_t needed = fields[row * width + i].width;
            if (needed > self->widths[i] && needed <= WIDEST_COLUMN)
                self->widths[i] = needed;
        }
    if (begins)
        add_heading(self, page->columns, fields, out);
    for (size_t row = 1; row <= page->row_count; row++)
        add_line(self, page->columns, fields + row * width, out);
    weft_arena_free(&arena);
}

/* JSON lets DEL and the C1 controls stand in a string, but a terminal obeys them. */
static void escape_high_controls(weft_buf *json) {
    weft_buf safe = {0};
    for (size_t i = 0; i < json->len; i++) {
        bool c1 = json->data[i] == 0xc2 && (json->data[i + 1] & 0xe0) == 0x80; /* A brace ends it. */
        if (c1 || json->data[i] == 0x7f)
            weft_buf_printf(&safe, "\\u%04X", json->data[i += c1]);
        else
            *weft_buf_extend(&safe, 1) = json->data[i];
    }
    weft_buf_free(json);
    *json = safe;
}

static void add_json_rows(printer *self, const remote_rows *page, weft_buf *out) {
    for (size_t row = 0; row < page->row_count; row++) {
        weft_buf_add_str(out, self->json_rows++ ? ",\n  {" : "[\n  {");
        for (size_t i = 0; i < page->column_count; i++) {
            weft_buf_add_str(out, i ? ", " : "");
            quote_json(weft_bytes_str(page->columns[i].name), out);
            weft_buf_add_str(out, ": ");
            value_json(page->columns[i].type, page->values[row * page->column_count + i], out);
        }
        weft_buf_add_str(out, "}");
    }
    escape_high_controls(out);
}

void printer_add(printer *self, const remote_rows *page) {
    weft_buf out = {0};
    if (self->json)
        add_json_rows(self, page, &out);
    else if (page->column_count && (page->row_count || (self->counts_rows && !page->paging_state.data)))
        add_table_rows(self, page, &out);
    self->rows += page->row_count;
    self->flagged |= page->flagged;
    emit(&out);
}

void printer_end_result(printer *self) {
    if (self->widths && self->counts_rows)
        printf("(%zu row%s)\n", self->rows, self->rows == 1 ? "" : "s");
    free(self->widths);
    self->widths = NULL;
    self->rows = self->column_count = 0;
}

static void draw_bar(double fraction) {
    char bar[BAR_WIDTH + 1] = "";
    fraction = fraction < 1 ? fraction : 1;
    memset(bar, '#', (size_t)(fraction * BAR_WIDTH));
    (void)fprintf(stderr, "[%-*s] %3d%%", BAR_WIDTH, bar, (int)(fraction * 100));
}

weft_status printer_run(printer *self, remote *host, weft_bytes text, weft_error *error) {
    weft_arena arena = {0};
    remote_rows page = {0};
    weft_status status;
    bool drawn = false;
    do {
        weft_arena former = arena; /* It holds the paging state. */
        arena = (weft_arena){0};
        status = remote_page(host, text, NULL, 0, page.paging_state, &page, &arena, error);
        weft_arena_free(&former);
        if (drawn)
            (void)fputs("\r\033[K", stderr);
        if (status != WEFT_OK)
            break;
        printer_add(self, &page);
        drawn = page.paging_state.data && page.progress >= 0 && isatty(STDERR_FILENO);
        if (fflush(stdout) != 0)
            status = weft_fail(error, WEFT_FAILED, "cannot write the output: %s", strerror(errno));
        else if (drawn)
            draw_bar(page.progress);
    } while (status == WEFT_OK && page.paging_state.data);
    weft_arena_free(&arena);
    printer_end_result(self);
    return status;
}

void printer_close(printer *self) {
    if (self->json)
        printf("%s\n", self->json_rows ? "\n]" : "[]");
}
