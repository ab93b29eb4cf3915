/* The sqlite sink: a mirror in a file, with nothing to set up. The file is in WAL mode, so other
 * processes can read it meanwhile. */
#include "database.h"

#include <limits.h>
#include <math.h>
#include <strings.h>

static void *configure_sink(void *provider, const weft_node *entry) {
    database *self = WEFT_NEW(database, 1);
    const weft_node *with = weft->config->need(entry, "with");
    self->plugin = provider;
    if (with)
        self->path = weft->config->path(weft->config->need(with, "path"), NULL);
    return self;
}

/* The file may not be there yet, but its folder can be resolved. */
static void name_target(void *context, const char *keyspace, const char *table, weft_buf *out) {
    const database *self = context;
    if (!self->path)
        return;
    char resolved[PATH_MAX];
    const char *slash = strrchr(self->path, '/'), *name = slash ? slash + 1 : self->path;
    char *folder = weft_allocated(slash ? strndup(self->path, (size_t)(name - self->path)) : strdup("."));
    if (realpath(self->path, resolved))
        weft_buf_add_str(out, resolved);
    else
        weft_buf_printf(out, "%s/%s", realpath(folder, resolved) ? resolved : folder, name);
    free(folder);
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

/* A column converts values by its affinity, which SQLite reads from the words of its type, in this order. */
static bool suits(const char *wanted, const char *found) {
    static const char *const affinities[][2] = {{"COLLATE", "none that suits"},
                                                {"INT", "INTEGER"},
                                                {"CHAR", "TEXT"},
                                                {"CLOB", "TEXT"},
                                                {"TEXT", "TEXT"},
                                                {"BLOB", NULL},
                                                {"REAL", "REAL"},
                                                {"FLOA", "REAL"},
                                                {"DOUB", "REAL"}};
    if (!*found || (strcmp(wanted, "BLOB") == 0 && !strstr(found, "COLLATE"))) /* Nothing is converted. */
        return true;
    for (size_t i = 0; i < WEFT_COUNT(affinities); i++)
        if (strcasestr(found, affinities[i][0]))
            return !affinities[i][1] || strcmp(wanted, affinities[i][1]) == 0;
    return strcmp(wanted, "INTEGER") == 0;
}

static bool has_broken_text(const weft_type *type, weft_bytes value) {
    weft_buf text = {0};
    weft->value->text(type, value, &text);
    weft_status status =
        weft->value->validate(weft->type->scalar(WEFT_TEXT), weft_buf_bytes(&text), &(weft_error){0});
    weft_buf_free(&text);
    return status != WEFT_OK;
}

static weft_status holds(const weft_type *type, weft_bytes value, bool in_key, weft_error *error) {
    if (in_key && storage_class(type) == SQLITE_FLOAT && weft_sql_real(value) == 0 &&
        signbit(weft_sql_real(value)))
        return weft_fail(error, WEFT_INVALID, "SQLite cannot tell the key -0.0 from 0.0");
    if (in_key && weft->type->kind(type) >= WEFT_LIST && has_broken_text(type, value))
        return weft_fail(error, WEFT_INVALID, "JSON cannot tell apart keys with text that is not UTF-8");
    return WEFT_OK;
}

static void given(const weft_type *const *types, size_t width, weft_buf *out) {
    for (size_t i = 1; i <= width; i++)
        weft_buf_printf(out, "%s ?%zu AS c%zu", i == 1 ? "SELECT" : ",", i, i);
}

static int bind_as_text(database *self, sqlite3_stmt *prepared, int at, const weft_type *type,
                        weft_bytes value) {
    self->text.len = 0;
    (weft->type->kind(type) >= WEFT_LIST ? weft_sink_json : weft->value->text)(type, value, &self->text);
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
            return database_failure(self, error);
    while (sqlite3_step(prepared) == SQLITE_ROW)
        for (int i = 0; i < sqlite3_column_count(prepared); i++)
            WEFT_ARENA_PUSH(statement->arena, statement->results, statement->result_count,
                            weft_arena_str(statement->arena, (const char *)sqlite3_column_text(prepared, i)));
    return sqlite3_reset(prepared) == SQLITE_OK ? WEFT_OK : database_failure(self, error);
}

static weft_status run(void *context, weft_sql_statement *statement, weft_error *error) {
    database *self = context;
    if (sqlite3_get_autocommit(self->connection))
        WEFT_TRY(file_check(self, error));
    sqlite3_stmt *prepared = NULL;
    if (sqlite3_prepare_v2(self->connection, statement->text, -1, &prepared, NULL) != SQLITE_OK)
        return database_failure(self, error);
    weft_status status = WEFT_OK;
    for (size_t row = 0; status == WEFT_OK && row < (statement->width ? statement->row_count : 1); row++)
        status = step(self, prepared, statement, row, error);
    (void)sqlite3_finalize(prepared);
    return status;
}

/* weft_collation(table, column), which no pragma tells. */
static void collation_of(sqlite3_context *call, int count, sqlite3_value **names) {
    const char *collation = NULL;
    (void)sqlite3_table_column_metadata(
        sqlite3_context_db_handle(call), "main", (const char *)sqlite3_value_text(names[0]),
        (const char *)sqlite3_value_text(names[1]), NULL, &collation, NULL, NULL, NULL);
    sqlite3_result_text(call, sqlite3_mprintf("%s", collation ? collation : "BINARY"), -1, sqlite3_free);
}

static weft_status connect_sink(void *context, weft_link *link, weft_error *error) {
    database *self = context;
    WEFT_TRY(file_open(self, link, error));
    return sqlite3_create_function(self->connection, "weft_collation", 2, SQLITE_UTF8, NULL, collation_of,
                                   NULL, NULL) == SQLITE_OK
               ? WEFT_OK
               : database_failure(self, error);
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
    .add_search = search_add,
    .drop_search = search_drop,
    .begin_reading = "BEGIN",
    /* A collation that holds different texts equal spoils a key, whether it is the index's or the column's.
     */
    .column_types =
        "SELECT found.name, found.type || coalesce((SELECT ' COLLATE ' || coll FROM ("
        "SELECT part.coll FROM pragma_index_list(given.c1) AS keyed, pragma_index_xinfo(keyed.name) AS part "
        "WHERE keyed.origin = 'pk' AND part.key AND part.name = found.name "
        "UNION ALL SELECT weft_collation(given.c1, found.name) WHERE found.pk) "
        "WHERE upper(coll) <> 'BINARY'), '') "
        "FROM given, pragma_table_xinfo(given.c1) AS found",
    .suits = suits,
    /* The sink's connection enforces no foreign key, so only a trigger can pass a change on. */
    .referrers = "SELECT own.name FROM given, pragma_table_xinfo(given.c1) AS own, sqlite_schema AS other "
                 "WHERE other.type = 'trigger' AND tbl_name = given.c1 COLLATE NOCASE "
                 "AND other.name NOT LIKE 'weft_guard_%' AND other.name COLLATE NOCASE NOT IN "
                 "(given.c1 || '_search_insert', given.c1 || '_search_update', given.c1 || '_search_delete')",
    .has_search = search_find,
    .add_guard = guard_add,
    .find_guard = guard_find,
    .refresh_search = search_refresh,
    /* Only where there may be an ON CONFLICT clause, since it also overrides OR REPLACE in the user's
       triggers. */
    .strict_words = "SELECT 'OR ABORT' FROM given, sqlite_schema "
                    "WHERE type = 'table' AND name = given.c1 COLLATE NOCASE AND sql LIKE '%ON%CONFLICT%'",
    .exact_collation = "COLLATE BINARY",
    .search_has_rows = search_count,
};

static const weft_sink sink = {
    .size = sizeof sink,
    .configure = configure_sink,
    .connect = connect_sink,
    .disconnect = file_close,
    .destroy = free,
    .sql = &dialect,
    .target = name_target,
    .probe = file_probe,
};

static void *configure(weft_plugin *plugin, const weft_node *settings) {
    weft->service->provide(plugin, WEFT_SINK_SERVICE, WEFT_SINK_VERSION, &sink);
    return plugin;
}

WEFT_PLUGIN(.version = "1.0", .configure = configure);
