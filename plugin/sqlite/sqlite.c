/* The sqlite sink: a mirror in a file, with nothing to set up. The file is in WAL mode, so other
 * processes can read it meanwhile. */
#include <math.h>
#include <sqlite3.h>
#include <weft/plugin.h>
#include <weft/sink_sql.h>

enum { BUSY_PAUSE_MS = 2, BUSY_LIMIT_MS = 10000, STEPS_BETWEEN_CHECKS = 100000 };

typedef struct database {
    const char *path;
    sqlite3 *connection;
    weft_task *task;
    weft_buf text; /* Of the value being bound. */
} database;

static void *configure_sink(void *provider, const weft_node *entry) {
    database *self = WEFT_NEW(database, 1);
    const weft_node *with = weft->config->need(entry, "with");
    if (with)
        self->path = weft->config->path(weft->config->need(with, "path"), NULL);
    return self;
}

static weft_status failure(const database *self, weft_error *error) {
    int code = sqlite3_errcode(self->connection);
    if (code == SQLITE_CONSTRAINT || code == SQLITE_TOOBIG || code == SQLITE_MISMATCH)
        return weft_fail(error, WEFT_INVALID, "SQLite: %s", sqlite3_errmsg(self->connection));
    int cause = code == SQLITE_CANTOPEN || code == SQLITE_IOERR ? sqlite3_system_errno(self->connection) : 0;
    return weft_fail(error, WEFT_FAILED, "%s: %s%s%s", self->path, sqlite3_errmsg(self->connection),
                     cause ? ": " : "", cause ? strerror(cause) : "");
}

static weft_status execute(database *self, const char *statements, weft_error *error) {
    return sqlite3_exec(self->connection, statements, NULL, NULL, NULL) == SQLITE_OK ? WEFT_OK
                                                                                     : failure(self, error);
}

/* Waits for another writer of the file, which may be another trigger. */
static int wait_while_busy(void *context, int tries) {
    const database *self = context;
    (void)sqlite3_sleep(BUSY_PAUSE_MS);
    return tries < BUSY_LIMIT_MS / BUSY_PAUSE_MS && !weft->task->cancelled(self->task);
}

static int is_cancelled(void *context) {
    return weft->task->cancelled(((const database *)context)->task);
}

static weft_status connect_sink(void *context, weft_link *link, weft_error *error) {
    database *self = context;
    self->task = link->task;
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(self->path, &self->connection, flags, NULL) != SQLITE_OK)
        return failure(self, error);
    (void)sqlite3_busy_handler(self->connection, wait_while_busy, self);
    sqlite3_progress_handler(self->connection, STEPS_BETWEEN_CHECKS, is_cancelled, self);

    /* SQLite does not call the busy handler when two connections turn to WAL at once. */
    weft_status status = WEFT_OK;
    for (int tries = 0; (status = execute(self, "PRAGMA journal_mode = WAL", error)) != WEFT_OK; tries++)
        if (sqlite3_errcode(self->connection) != SQLITE_BUSY || tries > 10 || !wait_while_busy(self, tries))
            return status;
    return execute(self, "PRAGMA synchronous = FULL; PRAGMA cache_size = -16384", error);
}

static void disconnect(void *context) {
    database *self = context;
    (void)sqlite3_close(self->connection);
    self->connection = NULL;
    weft_buf_free(&self->text);
}

/* SQLite's class for a type's values. */
static int storage_class(const weft_type *type) {
    static const int classes[] = {
        [WEFT_TINYINT] = SQLITE_INTEGER, [WEFT_SMALLINT] = SQLITE_INTEGER, [WEFT_INT] = SQLITE_INTEGER,
        [WEFT_BIGINT] = SQLITE_INTEGER,  [WEFT_COUNTER] = SQLITE_INTEGER,  [WEFT_BOOLEAN] = SQLITE_INTEGER,
        [WEFT_FLOAT] = SQLITE_FLOAT,     [WEFT_DOUBLE] = SQLITE_FLOAT,     [WEFT_BLOB] = SQLITE_BLOB,
    };
    size_t kind = weft->type->kind(type);
    return kind < WEFT_COUNT(classes) && classes[kind] ? classes[kind] : SQLITE_TEXT;
}

static void type_name(const weft_type *type, weft_buf *out) {
    static const char *const names[] = {[SQLITE_INTEGER] = "INTEGER",
                                        [SQLITE_FLOAT] = "REAL",
                                        [SQLITE_TEXT] = "TEXT",
                                        [SQLITE_BLOB] = "BLOB"};
    weft_buf_add_str(out, names[storage_class(type)]);
}

static weft_status holds(const weft_type *type, weft_bytes value, bool in_key, weft_error *error) {
    if (in_key && storage_class(type) == SQLITE_FLOAT && weft_sql_real(value) == 0 &&
        signbit(weft_sql_real(value)))
        return weft_fail(error, WEFT_INVALID, "SQLite cannot tell the key -0.0 from 0.0");
    return WEFT_OK;
}

static void given(const weft_type *const *types, size_t width, weft_buf *out) {
    for (size_t i = 1; i <= width; i++)
        weft_buf_printf(out, "%s ?%zu AS c%zu", i == 1 ? "SELECT" : ",", i, i);
}

static int bind_as_text(database *self, sqlite3_stmt *prepared, int at, const weft_type *type,
                        weft_bytes value) {
    self->text.len = 0;
    (weft->type->kind(type) >= WEFT_LIST ? weft->value->json : weft->value->text)(type, value, &self->text);
    return sqlite3_bind_text64(prepared, at, weft_buf_str(&self->text), self->text.len,
                               SQLITE_TRANSIENT, // NOLINT(performance-no-int-to-ptr)
                               SQLITE_UTF8);
}

static int bind(database *self, sqlite3_stmt *prepared, int at, const weft_type *type, weft_bytes value) {
    if (weft_sql_is_null(type, value))
        return sqlite3_bind_null(prepared, at);
    int64_t integer = 0;
    switch (storage_class(type)) {
    case SQLITE_INTEGER:
        integer = weft_bytes_int(value);
        return sqlite3_bind_int64(prepared, at,
                                  weft->type->kind(type) == WEFT_BOOLEAN ? integer != 0 : integer);
    case SQLITE_FLOAT: /* SQLite would make a NaN null. */
        return isnan(weft_sql_real(value)) ? sqlite3_bind_text(prepared, at, "NaN", -1, SQLITE_STATIC)
                                           : sqlite3_bind_double(prepared, at, weft_sql_real(value));
    case SQLITE_BLOB:
        return sqlite3_bind_blob64(prepared, at, value.data, value.len, SQLITE_STATIC);
    default:
        return bind_as_text(self, prepared, at, type, value);
    }
}

/* Runs the statement for one of its rows, and keeps what that selects. */
static weft_status step(database *self, sqlite3_stmt *prepared, weft_sql_statement *statement, size_t row,
                        weft_error *error) {
    for (size_t i = 0; i < statement->width; i++)
        if (bind(self, prepared, (int)i + 1, statement->types[i], statement->rows[row][i]) != SQLITE_OK)
            return failure(self, error);
    while (sqlite3_step(prepared) == SQLITE_ROW)
        for (int i = 0; i < sqlite3_column_count(prepared); i++)
            WEFT_ARENA_PUSH(statement->arena, statement->results, statement->result_count,
                            weft_arena_str(statement->arena, (const char *)sqlite3_column_text(prepared, i)));
    return sqlite3_reset(prepared) == SQLITE_OK ? WEFT_OK : failure(self, error);
}

/* Whether the file has been deleted or replaced, after which writes to it would be lost. */
static bool has_moved(const database *self) {
    int moved = 0;
    return sqlite3_file_control(self->connection, "main", SQLITE_FCNTL_HAS_MOVED, &moved) == SQLITE_OK &&
           moved;
}

static weft_status run(void *context, weft_sql_statement *statement, weft_error *error) {
    database *self = context;
    if (sqlite3_get_autocommit(self->connection) && has_moved(self))
        return weft_fail(error, WEFT_FAILED, "%s has been removed or replaced", self->path);
    sqlite3_stmt *prepared = NULL;
    if (sqlite3_prepare_v2(self->connection, statement->text, -1, &prepared, NULL) != SQLITE_OK)
        return failure(self, error);
    weft_status status = WEFT_OK;
    for (size_t row = 0; status == WEFT_OK && row < (statement->width ? statement->row_count : 1); row++)
        status = step(self, prepared, statement, row, error);
    (void)sqlite3_finalize(prepared);
    return status;
}

static const char *search_name(const char *table, const char *suffix, weft_arena *arena) {
    return weft_sql_quoted(weft_arena_printf(arena, "%s_search%s", table, suffix), arena);
}

/* The columns' quoted names, each after `prefix`. */
static const char *column_list(const char *const *columns, size_t count, const char *prefix,
                               weft_arena *arena) {
    weft_buf list = {0};
    for (size_t i = 0; i < count; i++)
        weft_buf_printf(&list, "%s%s%s", i ? ", " : "", prefix, weft_sql_quoted(columns[i], arena));
    return (const char *)weft_arena_take(arena, &list).data;
}

/* TABLE_search is an FTS5 index of the mirror's own rows, which SQL triggers keep in step. */
static weft_status add_search(void *context, const char *table, const char *const *columns,
                              const weft_type *const *types, size_t count, weft_error *error) {
    weft_arena arena = {0};
    const char *mirror = weft_sql_quoted(table, &arena), *search = search_name(table, "", &arena);
    const char *names = column_list(columns, count, "", &arena);
    const char *old = column_list(columns, count, "old.", &arena),
               *new = column_list(columns, count, "new.", &arena);
    const char *add =
        weft_arena_printf(&arena, "INSERT INTO %s (rowid, %s) VALUES (new._rowid_, %s);", search, names, new);
    const char *remove =
        weft_arena_printf(&arena, "INSERT INTO %s (%s, rowid, %s) VALUES ('delete', old._rowid_, %s);",
                          search, search, names, old);
    weft_buf sql = {0};
    weft_buf_printf(&sql, "CREATE VIRTUAL TABLE %s USING fts5(%s, content = %s, content_rowid = _rowid_);",
                    search, names, mirror);
    weft_buf_printf(&sql, "CREATE TRIGGER %s AFTER INSERT ON %s BEGIN %s END;",
                    search_name(table, "_insert", &arena), mirror, add);
    weft_buf_printf(&sql, "CREATE TRIGGER %s AFTER DELETE ON %s BEGIN %s END;",
                    search_name(table, "_delete", &arena), mirror, remove);
    weft_buf_printf(&sql, "CREATE TRIGGER %s AFTER UPDATE ON %s WHEN (%s) IS NOT (%s) BEGIN %s %s END;",
                    search_name(table, "_update", &arena), mirror, old, new, remove, add);
    weft_buf_printf(&sql, "INSERT INTO %s (%s) VALUES ('rebuild');", search, search);
    weft_status status = execute(context, weft_buf_str(&sql), error);
    weft_buf_free(&sql);
    weft_arena_free(&arena);
    return status;
}

static weft_status drop_search(void *context, const char *table, weft_error *error) {
    weft_arena arena = {0};
    const char *sql =
        weft_arena_printf(&arena,
                          "DROP TRIGGER IF EXISTS %s; DROP TRIGGER IF EXISTS %s; DROP TRIGGER IF EXISTS %s; "
                          "DROP TABLE IF EXISTS %s",
                          search_name(table, "_insert", &arena), search_name(table, "_delete", &arena),
                          search_name(table, "_update", &arena), search_name(table, "", &arena));
    weft_status status = execute(context, sql, error);
    weft_arena_free(&arena);
    return status;
}

static const weft_sql_dialect dialect = {
    .size = sizeof dialect,
    .longest_name = SIZE_MAX,
    .names_ignore_case = true,
    .reserved_names = (const char *const[]){"_rowid_", NULL},
    .begin = "BEGIN IMMEDIATE",
    .column_names = "SELECT name FROM given, pragma_table_xinfo(given.c1)",
    .type_name = type_name,
    .holds = holds,
    .given = given,
    .run = run,
    .add_search = add_search,
    .drop_search = drop_search,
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
