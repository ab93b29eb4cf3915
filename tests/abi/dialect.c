/* An SQL dialect as ABI 1.0 has it, with only what is required: SQLite, for texts and bigints. */
#include <sqlite3.h>
#include <weft/plugin.h>
#include <weft/sink_sql.h>

typedef struct database {
    const char *path;
    sqlite3 *connection;
} database;

static void *configure_sink(void *provider, const weft_node *entry) {
    database *self = WEFT_NEW(database, 1);
    self->path = weft->config->path(weft->config->need(weft->config->need(entry, "with"), "path"), NULL);
    return self;
}

static weft_status outcome(const database *self, int result, weft_error *error) {
    return result == SQLITE_OK ? WEFT_OK
                               : weft_fail(error, WEFT_FAILED, "%s", sqlite3_errmsg(self->connection));
}

static weft_status connect_sink(void *context, weft_link *link, weft_error *error) {
    database *self = context;
    return outcome(self, sqlite3_open(self->path, &self->connection), error);
}

static void disconnect(void *self) {
    (void)sqlite3_close(((database *)self)->connection);
}

static void type_name(const weft_type *type, weft_buf *out) {
    weft_buf_add_str(out, weft->type->kind(type) == WEFT_TEXT ? "TEXT" : "INTEGER");
}

static void given(const weft_type *const *types, size_t width, weft_buf *out) {
    for (size_t i = 1; i <= width; i++)
        weft_buf_printf(out, "%s ?%zu AS c%zu", i == 1 ? "SELECT" : ",", i, i);
}

static weft_status run(void *context, weft_sql_statement *statement, weft_error *error) {
    database *self = context;
    sqlite3_stmt *prepared = NULL;
    int result = sqlite3_prepare_v2(self->connection, statement->text, -1, &prepared, NULL);
    for (size_t row = 0; result == SQLITE_OK && row < (statement->width ? statement->row_count : 1); row++) {
        for (int i = 0; i < (int)statement->width; i++) {
            weft_bytes value = statement->rows[row][i];
            if (weft->type->kind(statement->types[i]) == WEFT_TEXT)
                (void)sqlite3_bind_text(prepared, i + 1, (const char *)value.data, (int)value.len, NULL);
            else
                (void)sqlite3_bind_int64(prepared, i + 1, weft_bytes_int(value));
        }
        while (sqlite3_step(prepared) == SQLITE_ROW)
            for (int i = 0; i < sqlite3_column_count(prepared); i++)
                WEFT_ARENA_PUSH(
                    statement->arena, statement->results, statement->result_count,
                    weft_arena_str(statement->arena, (const char *)sqlite3_column_text(prepared, i)));
        result = sqlite3_reset(prepared);
    }
    (void)sqlite3_finalize(prepared);
    return outcome(self, result, error);
}

static const weft_sql_dialect dialect = {
    .size = sizeof dialect,
    .longest_name = SIZE_MAX,
    .begin = "BEGIN IMMEDIATE",
    .column_names = "SELECT name FROM given, pragma_table_xinfo(given.c1)",
    .type_name = type_name,
    .given = given,
    .run = run,
};

static const weft_sink sink = {
    .size = sizeof sink,
    .configure = configure_sink,
    .connect = connect_sink,
    .disconnect = disconnect,
    .destroy = free,
    .sql = &dialect,
};

static void *configure(weft_plugin *plugin, const weft_node *settings) {
    weft->service->provide(plugin, WEFT_SINK_SERVICE, WEFT_SINK_VERSION, &sink);
    return NULL;
}

WEFT_PLUGIN(.version = "1.0", .configure = configure);
