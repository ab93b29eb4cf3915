/* Column C of the table weft.T is the metric weft_T_C, with the row's key for labels. So a plugin that
 * has a status table has metrics, and this one knows nothing of it. */
#include "report.h"

#include <ctype.h>

typedef struct status {
    const char *name;
    const weft_table *table; /* NULL if it could not be read... */
    const char *failure;     /* ...and why. */
    const weft_row **rows;
    size_t count;
} status;

static weft_status read_rows(const char *name, weft_slice slice, status *into, weft_arena *arena,
                             weft_error *error) {
    const weft_table *table = weft->table->find(name);
    if (!table)
        return weft_fail(error, WEFT_FAILED, "there is no table %s", name);
    weft_page page = {.more = true};
    for (slice.limit = 10000; page.more;) {
        WEFT_TRY(weft->view->read(NULL, table, &slice, 1, &page, arena, error));
        for (size_t i = 0; i < page.count; i++)
            WEFT_ARENA_PUSH(arena, into->rows, into->count, page.rows[i]);
        if (page.count)
            slice.after = weft->row->values(page.rows[page.count - 1]);
    }
    into->table = table;
    return WEFT_OK;
}

/* Null if the table has no such column. */
static weft_bytes value_in(const weft_row *row, const char *name) {
    const weft_column *column = weft->table->column_named(weft->row->table(row), name, NULL);
    return column ? weft->row->value(row, column) : WEFT_NULL;
}

static weft_status read_all(status **tables, size_t *count, weft_arena *arena, weft_error *error) {
    weft_bytes keyspace = weft_bytes_str("weft");
    status listing = {0};
    WEFT_TRY(read_rows("system_schema.tables", (weft_slice){&keyspace}, &listing, arena, error));
    *count = listing.count;
    *tables = WEFT_ARENA_NEW(arena, status, listing.count);
    for (size_t i = 0; i < listing.count; i++) {
        status *each = &(*tables)[i];
        each->name = weft_arena_printf(arena, "%.*s", WEFT_FMT(value_in(listing.rows[i], "table_name")));
        if (read_rows(weft_arena_printf(arena, "weft.\"%s\"", each->name), (weft_slice){0}, each, arena,
                      error))
            *each = (status){each->name, .failure = weft_arena_str(arena, error->message)};
    }
    return WEFT_OK;
}

static void add_name(weft_buf *out, const char *name) {
    for (; *name; name++)
        weft_buf_add_int(out, isascii(*name) && isalnum(*name) ? *name : '_', 1);
}

static void add_label(weft_buf *out, const char *name, weft_bytes text) {
    weft_buf_add_str(out, out->data[out->len - 1] == '{' ? "" : ",");
    add_name(out, name);
    weft_buf_add_str(out, "=\"");
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = text.data[i];
        weft_buf_add_str(out, byte == '\n' || byte == '"' || byte == '\\' ? "\\" : "");
        weft_buf_add_int(out, byte == '\n' ? 'n' : byte, 1);
    }
    weft_buf_add_str(out, "\"");
}

static void add_key_labels(weft_buf *out, const weft_row *row) {
    const weft_table *table = weft->row->table(row);
    weft_buf text = {0};
    for (size_t i = 0; i < weft->table->key_count(table); i++, text.len = 0) {
        const weft_column *column = weft->table->column(table, i);
        weft->value->text(weft->column->type(column), weft->row->value(row, column), &text);
        add_label(out, weft->column->name(column), weft_buf_bytes(&text));
    }
    weft_buf_free(&text);
}

/* Each of these ends a sample whose labels are still open. */

static void end_number(weft_buf *out, const weft_type *type, weft_bytes value) {
    weft_buf_add_str(out, "} ");
    weft->value->text(type, value, out);
}

static void end_boolean(weft_buf *out, const weft_type *type, weft_bytes value) {
    weft_buf_printf(out, "} %d", weft_bytes_int(value) != 0);
}

static void end_time(weft_buf *out, const weft_type *type, weft_bytes value) {
    weft_buf_printf(out, "} %.3f", (double)weft_bytes_int(value) / 1e3);
}

static void end_state(weft_buf *out, const weft_type *type, weft_bytes value) {
    add_label(out, "state", value);
    weft_buf_add_str(out, "} 1");
}

static void end_problem(weft_buf *out, const weft_type *type, weft_bytes value) {
    weft_buf_printf(out, "} %d", value.len > 0);
}

/* The columns that are metrics: by kind and, unless that is NULL, by name. */
static const struct form {
    weft_kind kind;
    const char *name;
    void (*end)(weft_buf *out, const weft_type *type, weft_bytes value);
} forms[] = {
    {WEFT_TINYINT, NULL, end_number},    {WEFT_SMALLINT, NULL, end_number}, {WEFT_INT, NULL, end_number},
    {WEFT_BIGINT, NULL, end_number},     {WEFT_FLOAT, NULL, end_number},    {WEFT_DOUBLE, NULL, end_number},
    {WEFT_BOOLEAN, NULL, end_boolean},   {WEFT_TIMESTAMP, NULL, end_time},  {WEFT_TEXT, "state", end_state},
    {WEFT_TEXT, "problem", end_problem},
};

static const struct form *form_of(const weft_column *column) {
    for (const struct form *form = forms; form < forms + WEFT_COUNT(forms); form++)
        if (form->kind == weft->type->kind(weft->column->type(column)) &&
            (!form->name || strcmp(form->name, weft->column->name(column)) == 0))
            return form;
    return NULL;
}

static void add_column(weft_buf *out, const status *source, const weft_column *column) {
    const struct form *form = form_of(column);
    for (size_t i = 0; form && i < source->count; i++) {
        weft_bytes value = weft->row->value(source->rows[i], column);
        if (!value.len && form->end != end_problem)
            continue;
        weft_buf_add_str(out, "weft_");
        add_name(out, source->name);
        weft_buf_add_str(out, "_");
        add_name(out, weft->column->name(column));
        weft_buf_add_str(out, "{");
        add_key_labels(out, source->rows[i]);
        form->end(out, weft->column->type(column), value);
        weft_buf_add_str(out, "\n");
    }
}

static long long integer_in(const weft_row *row, const char *name) {
    return weft_bytes_int(value_in(row, name));
}

/* weft.latency has the buckets, and weft.requests the totals. The first is read first, so that no bucket
 * exceeds its total. */
static void add_histogram(weft_buf *out, const status *latency, const status *requests) {
    weft_buf_add_str(out, "# TYPE weft_request_seconds histogram\n");
    for (size_t i = 0; i < requests->count; i++) {
        const weft_row *total = requests->rows[i];
        weft_bytes kind = value_in(total, "kind");
        for (const weft_row **bucket = latency->rows; bucket < latency->rows + latency->count; bucket++)
            if (weft_bytes_equal(value_in(*bucket, "kind"), kind))
                weft_buf_printf(out, "weft_request_seconds_bucket{kind=\"%.*s\",le=\"%g\"} %lld\n",
                                WEFT_FMT(kind), (double)integer_in(*bucket, "within_microseconds") / 1e6,
                                integer_in(*bucket, "answered"));
        long long answered = integer_in(total, "answered");
        weft_buf_printf(out, "weft_request_seconds_bucket{kind=\"%.*s\",le=\"+Inf\"} %lld\n", WEFT_FMT(kind),
                        answered);
        weft_buf_printf(out, "weft_request_seconds_count{kind=\"%.*s\"} %lld\n", WEFT_FMT(kind), answered);
        weft_buf_printf(out, "weft_request_seconds_sum{kind=\"%.*s\"} %.6f\n", WEFT_FMT(kind),
                        (double)integer_in(total, "microseconds") / 1e6);
    }
}

static void add_metrics(weft_buf *out, const status *tables, size_t count) {
    const status *latency = NULL;
    for (const status *each = tables; each < tables + count; each++) {
        if (!each->table)
            continue;
        if (strcmp(each->name, "latency") == 0) {
            latency = each;
            continue;
        }
        if (latency && strcmp(each->name, "requests") == 0)
            add_histogram(out, latency, each);
        for (size_t i = weft->table->key_count(each->table); i < weft->table->column_count(each->table); i++)
            add_column(out, each, weft->table->column(each->table, i));
    }
    for (const status *each = tables; each < tables + count; each++) {
        weft_buf_add_str(out, "weft_table_readable{");
        add_label(out, "table", weft_bytes_str(each->name));
        weft_buf_printf(out, "} %d\n", each->table != NULL);
    }
}

static void add_problems(weft_buf *out, const status *tables, size_t count) {
    for (const status *each = tables; each < tables + count; each++) {
        if (!each->table)
            weft_buf_printf(out, "weft.%s cannot be read: %s\n", each->name, each->failure);
        for (size_t i = 0; i < each->count; i++) {
            weft_bytes problem = value_in(each->rows[i], "problem");
            if (!problem.len)
                continue;
            weft_buf_printf(out, "weft.%s{", each->name);
            add_key_labels(out, each->rows[i]);
            add_label(out, "problem", problem);
            weft_buf_add_str(out, "}\n");
        }
    }
}

static weft_status report(void (*add)(weft_buf *, const status *, size_t), weft_buf *out, weft_error *error) {
    weft_arena arena = {0};
    status *tables;
    size_t count;
    weft_status outcome = read_all(&tables, &count, &arena, error);
    if (outcome == WEFT_OK)
        add(out, tables, count);
    weft_arena_free(&arena);
    return outcome;
}

weft_status report_metrics(weft_buf *out, weft_error *error) {
    return report(add_metrics, out, error);
}

weft_status report_problems(weft_buf *out, weft_error *error) {
    return report(add_problems, out, error);
}
