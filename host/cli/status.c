/* `weft status`: the tables of the keyspace weft, whichever plugins supply them. */
#include "host/cli/printer.h"
#include "host/model/quote.h"
#include "host/model/value_json.h"

/* A row with a value here needs a person. */
static const char problem_column[] = "problem";

/* The host's tables come first, and those that are only for look-up are left to --json. */
static const char *const leading[] = {"host", "plugins"};
static const char *const unshown[] = {"commands", "latency"};

static size_t position_in(const char *const *names, size_t count, const char *name) {
    size_t position = 0;
    while (position < count && strcmp(names[position], name) != 0)
        position++;
    return position;
}

static int compare_names(const void *a, const void *b) {
    const char *first = *(const char *const *)a, *second = *(const char *const *)b;
    int order = (int)position_in(leading, WEFT_COUNT(leading), first) -
                (int)position_in(leading, WEFT_COUNT(leading), second);
    return order ? order : strcmp(first, second);
}

static weft_status list_tables(remote *host, const char ***names, size_t *count, weft_arena *arena,
                               weft_error *error) {
    remote_rows rows;
    WEFT_TRY(remote_all(host, "SELECT table_name FROM system_schema.tables WHERE keyspace_name = 'weft'",
                        NULL, 0, &rows, arena, error));
    if (!rows.row_count)
        return weft_fail(error, WEFT_FAILED, "the server has no status tables: it is not a Weft host");
    *names = WEFT_ARENA_NEW(arena, const char *, rows.row_count);
    *count = rows.row_count;
    for (size_t i = 0; i < rows.row_count; i++)
        (*names)[i] = weft_arena_printf(arena, "%.*s", WEFT_FMT(remote_value(&rows, i, "table_name")));
    qsort(*names, *count, sizeof **names, compare_names);
    return WEFT_OK;
}

/* A copy without the columns that are null in every row, which would only make the table wide. */
static remote_rows without_null_columns(const remote_rows *rows, weft_arena *arena) {
    size_t *kept = NULL, width = 0;
    for (size_t column = 0; column < rows->column_count; column++) {
        size_t row = 0;
        while (row < rows->row_count && !rows->values[row * rows->column_count + column].data)
            row++;
        if (row < rows->row_count)
            WEFT_ARENA_PUSH(arena, kept, width, column);
    }
    column_spec *columns = WEFT_ARENA_NEW(arena, column_spec, width);
    weft_bytes *values = WEFT_ARENA_NEW(arena, weft_bytes, width * rows->row_count);
    for (size_t i = 0; i < width; i++) {
        columns[i] = rows->columns[kept[i]];
        for (size_t row = 0; row < rows->row_count; row++)
            values[row * width + i] = rows->values[row * rows->column_count + kept[i]];
    }
    return (remote_rows){columns, width, values, rows->row_count};
}

static void print_table(const char *name, const remote_rows *rows, bool json, size_t *printed,
                        weft_arena *arena) {
    printer out = {.json = json};
    if (json) {
        weft_buf key = {0};
        quote_json(weft_bytes_str(name), &key);
        printf("%s%s: ", (*printed)++ ? ",\n" : "{\n", (const char *)weft_arena_take(arena, &key).data);
        printer_add(&out, rows);
        printf("%s", out.json_rows ? "\n]" : "[]");
    } else if (rows->row_count && position_in(unshown, WEFT_COUNT(unshown), name) == WEFT_COUNT(unshown)) {
        remote_rows narrow = without_null_columns(rows, arena);
        printf("%sweft.", (*printed)++ ? "\n" : "");
        print_lines(stdout, weft_bytes_str(name));
        printer_add(&out, &narrow);
    }
    printer_end_result(&out);
}

/* A table that cannot be read is itself a problem, and hides no other. */
static void show_table(remote *host, cli_call *call, const char *name, size_t *printed) {
    weft_buf text = {0};
    weft_buf_add_str(&text, "SELECT * FROM weft.");
    quote_name(name, &text);
    remote_rows rows;
    weft_error error;
    if (remote_all(host, weft_buf_str(&text), NULL, 0, &rows, &call->arena, &error) != WEFT_OK) {
        print_lines(stderr, weft_bytes_str(weft_arena_printf(&call->arena, "weft: cannot read weft.%s: %s",
                                                             name, error.message)));
        rows = (remote_rows){0};
        call->flagged = true;
    }
    weft_buf_free(&text);
    for (size_t row = 0; row < rows.row_count; row++)
        call->flagged |= remote_value(&rows, row, problem_column).len > 0;
    print_table(name, &rows, cli_option_value(call, "json"), printed, &call->arena);
}

static weft_status run_status(cli_call *call, weft_error *error) {
    remote *host;
    WEFT_TRY(remote_open(call, NULL, &host, error));
    const char **names;
    size_t count = 0, printed = 0;
    weft_status status = list_tables(host, &names, &count, &call->arena, error);
    for (size_t i = 0; i < count; i++)
        show_table(host, call, names[i], &printed);
    if (printed && cli_option_value(call, "json"))
        printf("\n}\n");
    remote_close(host);
    return status;
}

const cli_command status_command = {
    .name = "status",
    .usage = "",
    .summary = "Show what is woven where, and how each plugin is doing.",
    .details = "It prints the tables of the keyspace weft, and exits with 1 when something needs a person:\n"
               "the column `problem` says what.",
    .talks_to_server = true,
    .run = run_status,
};
