/* `weft cells`: prints a table as its cells, or loads such a listing. The host does the naming and the
 * parsing, since it has the schema. */
#include "host/cli/printer.h"

#include "host/model/value.h"

#include <errno.h>
#include <inttypes.h>

enum { KEY, NAME, VALUE, TIMESTAMP, TTL, CELL_WIDTH };

/* The bytes of a listing that go in one request, and the most in one line. */
enum { STRETCH = 128 * 1024, LONGEST_LINE = 16 * 1024 * 1024 };

typedef struct listing {
    printer json;
    bool has_key;
    weft_buf key; /* Of the last cell printed. */
} listing;

static void print_cell(listing *self, const weft_bytes *fields) {
    if (!self->has_key || !weft_bytes_equal(fields[KEY], weft_buf_bytes(&self->key))) {
        printf("-------------------\nRowKey: %.*s\n", WEFT_FMT(fields[KEY]));
        self->has_key = true;
        self->key.len = 0;
        weft_buf_add(&self->key, fields[KEY]);
    }
    printf("=> (name=%.*s, value=%.*s, timestamp=%" PRId64, WEFT_FMT(fields[NAME]), WEFT_FMT(fields[VALUE]),
           weft_bytes_int(fields[TIMESTAMP]));
    if (fields[TTL].data)
        printf(", ttl=%" PRId64, weft_bytes_int(fields[TTL]));
    printf(")\n");
}

static weft_status print_page(listing *self, const remote_rows *page, weft_error *error) {
    if (page->column_count != CELL_WIDTH)
        return weft_fail(error, WEFT_FAILED, "the server's answer is not a list of cells");
    if (self->json.json)
        printer_add(&self->json, page);
    else
        for (size_t row = 0; row < page->row_count; row++)
            print_cell(self, page->values + row * CELL_WIDTH);
    if (fflush(stdout) != 0)
        return weft_fail(error, WEFT_FAILED, "cannot write the cells: %s", strerror(errno));
    return WEFT_OK;
}

static weft_status list(remote *server, cli_call *call, weft_error *error) {
    weft_bytes *values = NULL;
    size_t count = 0;
    WEFT_ARENA_PUSH(&call->arena, values, count, weft_bytes_str(call->arguments[0]));
    WEFT_ARENA_PUSH(&call->arena, values, count,
                    weft_bytes_str(cli_option_value(call, "raw") ? "raw" : "classic"));
    for (size_t i = 0; i < call->option_count; i++)
        if (!strcmp(call->options[i].name, "key"))
            WEFT_ARENA_PUSH(&call->arena, values, count, weft_bytes_str(call->options[i].value));
    weft_buf text = {0};
    for (size_t i = 0; i < count; i++)
        weft_buf_add_str(&text, i ? ", ?" : "CALL weft.cells(?");
    weft_buf_add_str(&text, ")");
    weft_bytes statement_text = weft_arena_take(&call->arena, &text);

    listing self = {.json.json = cli_option_value(call, "json") != NULL};
    weft_arena previous = {0}; /* Holds the paging state. */
    remote_rows page = {0};
    weft_status status;
    do {
        weft_arena arena = {0};
        status = remote_page(server, statement_text, values, count, page.paging_state, &page, &arena, error);
        if (status == WEFT_OK)
            status = print_page(&self, &page, error);
        weft_arena_free(&previous);
        previous = arena;
    } while (status == WEFT_OK && page.paging_state.data);
    weft_arena_free(&previous);
    weft_buf_free(&self.key);
    if (status == WEFT_OK)
        printer_close(&self.json);
    return status;
}

/* One reading of a listing, from start to end. */
typedef struct pass {
    remote *server;
    const char *table, *action;
    FILE *input, *copy;
    weft_buf text; /* What is still to send. It ends with line number `lines`. */
    int64_t lines, cells;
} pass;

static weft_status read_line(pass *self, weft_error *error) {
    size_t start = self->text.len;
    for (int byte = 0;
         byte != '\n' && self->text.len - start <= LONGEST_LINE && (byte = getc(self->input)) != EOF;)
        weft_buf_add_int(&self->text, byte, 1);
    if (ferror(self->input))
        return weft_fail(error, WEFT_FAILED, "%s", strerror(errno));
    char *text = (char *)weft_buf_str(&self->text);
    if (!self->lines++ && strncmp(text, "\xef\xbb\xbf", 3) == 0)
        memset(text, ' ', 3);
    if (self->text.len == start || text[self->text.len - 1] != '\n')
        weft_buf_add_str(&self->text, "\n");

    weft_bytes line = weft_bytes_of(self->text.data + start, self->text.len - start);
    if (line.len > LONGEST_LINE)
        return weft_fail(error, WEFT_INVALID, "line %" PRId64 " is longer than 16 MiB", self->lines);
    if (memchr(line.data, 0, line.len) || value_validate(type_scalar(WEFT_TEXT), line, error) != WEFT_OK)
        return weft_fail(error, WEFT_INVALID, "line %" PRId64 " is not UTF-8 text", self->lines);
    if (self->copy && fwrite(line.data, 1, line.len, self->copy) != line.len)
        return weft_fail(error, WEFT_FAILED, "cannot write a temporary copy: %s", strerror(errno));
    return WEFT_OK;
}

static weft_status send_stretch(pass *self, weft_error *error) {
    int64_t first_line = self->lines + 1;
    for (size_t i = 0; i < self->text.len; i++)
        first_line -= self->text.data[i] == '\n';
    weft_arena arena = {0};
    weft_bytes values[] = {weft_bytes_str(self->table), weft_bytes_str(self->action),
                           weft_bytes_str(feof(self->input) ? "last" : "more"),
                           weft_bytes_str(weft_arena_printf(&arena, "%" PRId64, first_line)),
                           weft_buf_bytes(&self->text)};
    remote_rows answer;
    weft_status status = remote_all(self->server, "CALL weft.load_cells(?, ?, ?, ?, ?)", values,
                                    WEFT_COUNT(values), &answer, &arena, error);
    if (status == WEFT_OK && answer.row_count) {
        self->cells += weft_bytes_int(remote_value(&answer, 0, "cells"));
        self->text.len = 0;
        weft_buf_add(&self->text, remote_value(&answer, 0, "rest"));
    }
    weft_arena_free(&arena);
    return status;
}

static weft_status run_pass(pass *self, weft_error *error) {
    while (!feof(self->input)) {
        /* Doubling keeps a row that is longer than a stretch from being sent over and over. */
        size_t enough = 2 * self->text.len + STRETCH;
        while (self->text.len < enough && !feof(self->input))
            WEFT_TRY(read_line(self, error));
        WEFT_TRY(send_stretch(self, error));
    }
    return WEFT_OK;
}

/* All of the input is checked before any is written. It may be a pipe, so the first pass keeps a copy. */
static weft_status check_and_write(pass *checking, pass *writing, weft_error *error) {
    if (run_pass(checking, error) != WEFT_OK)
        return weft_fail(error, WEFT_FAILED, "%s; nothing was loaded", error->message);
    if (fseek(writing->input, 0, SEEK_SET) != 0)
        return weft_fail(error, WEFT_FAILED, "cannot write a temporary copy: %s", strerror(errno));
    if (run_pass(writing, error) != WEFT_OK)
        return weft_fail(error, WEFT_FAILED, "%s; the first %" PRId64 " of %" PRId64 " cells were loaded",
                         error->message, writing->cells, checking->cells);
    return WEFT_OK;
}

static weft_status load(remote *server, const cli_call *call, const char *path, weft_error *error) {
    bool is_piped = !strcmp(path, "-");
    FILE *input = is_piped ? stdin : fopen(path, "rbe");
    if (!input)
        return weft_fail(error, WEFT_FAILED, "cannot read %s: %s", path, strerror(errno));
    FILE *copy = tmpfile();
    pass checking = {server, call->arguments[0], "check", input, copy};
    pass writing = {server, call->arguments[0], "write", copy};
    weft_status status =
        copy ? check_and_write(&checking, &writing, error)
             : weft_fail(error, WEFT_FAILED, "cannot make a temporary copy: %s", strerror(errno));
    if (status != WEFT_OK)
        weft_error_set(error, status, "%s: %s", is_piped ? "standard input" : path, error->message);
    else if (cli_option_value(call, "json"))
        printf("[{\"cells\": %" PRId64 "}]\n", writing.cells);
    else
        printf("loaded %" PRId64 " cell%s\n", writing.cells, writing.cells == 1 ? "" : "s");
    weft_buf_free(&checking.text);
    weft_buf_free(&writing.text);
    if (copy)
        (void)fclose(copy);
    if (!is_piped)
        (void)fclose(input);
    return status;
}

static weft_status run(cli_call *call, weft_error *error) {
    const char *path = cli_option_value(call, "load");
    if (path && cli_option_value(call, "key"))
        return weft_fail(error, WEFT_USAGE, "--key does not go with --load, whose file names its own keys");
    remote *server;
    WEFT_TRY(remote_open(call, NULL, &server, error));
    weft_status status = path ? load(server, call, path, error) : list(server, call, error);
    remote_close(server);
    return status;
}

static const cli_option options[] = {
    {"key", 0, "VALUE", "Only this partition; give it once for each column of the partition key."},
    {"raw", 0, NULL, "Print keys and names as the hex of Cassandra's CompositeType."},
    {"load", 0, "FILE", "Write the cells that FILE lists in either form; - is the standard input."},
};

const cli_command cells_command = {
    .name = "cells",
    .usage = "KEYSPACE.TABLE [--key VALUE]... [--raw] [--load FILE]",
    .summary = "Show rows as the sorted cells that they are, or load such cells.",
    .details = "Each partition is a RowKey line and then its cells in order. A cell's name is its row's\n"
               "clustering values and its column, and its value is the hex of its wire bytes.",
    .options = options,
    .option_count = WEFT_COUNT(options),
    .least_arguments = 1,
    .most_arguments = 1,
    .talks_to_server = true,
    .run = run,
};
