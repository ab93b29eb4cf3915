/* What SQL triggers keep beside a mirror: its search index, and its guard's notes. */
#include "database.h"

#define EDITS "weft_mirror_edits"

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
weft_status search_add(void *context, const char *table, const char *const *columns,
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
    weft_status status = database_execute(context, weft_buf_str(&sql), error);
    weft_buf_free(&sql);
    weft_arena_free(&arena);
    return status;
}

/* INSERT OR REPLACE fires no trigger for the row that it removes, whose words then stay. */
weft_status search_refresh(void *context, const char *table, weft_error *error) {
    char *sql = weft_allocated(
        sqlite3_mprintf("INSERT INTO \"%w_search\" (\"%w_search\") VALUES ('rebuild')", table, table));
    weft_status status = database_execute(context, sql, error);
    sqlite3_free(sql);
    return status;
}

weft_status search_drop(void *context, const char *table, weft_error *error) {
    weft_arena arena = {0};
    const char *sql =
        weft_arena_printf(&arena,
                          "DROP TRIGGER IF EXISTS %s; DROP TRIGGER IF EXISTS %s; DROP TRIGGER IF EXISTS %s; "
                          "DROP TABLE IF EXISTS %s",
                          search_name(table, "_insert", &arena), search_name(table, "_delete", &arena),
                          search_name(table, "_update", &arena), search_name(table, "", &arena));
    weft_status status = database_execute(context, sql, error);
    weft_arena_free(&arena);
    return status;
}

/* Asks a question, in sqlite3_mprintf's format, unless an earlier one has made `all` false. */
static weft_status confirm(database *self, bool *all, weft_error *error, const char *format, ...) {
    if (!*all)
        return WEFT_OK;
    va_list args;
    va_start(args, format);
    char *query = weft_allocated(sqlite3_vmprintf(format, args));
    va_end(args);
    int64_t answer = 0;
    int result = database_select(self->connection, query, &answer);
    sqlite3_free(query);
    *all = answer;
    return result == SQLITE_OK ? WEFT_OK : database_failure(self, error);
}

/* Whether the table has the three triggers of this stem, and there is a table `beside` it. */
static weft_status has_triggers(database *self, const char *table, const char *stem, const char *beside,
                                bool *all, weft_error *error) {
    *all = true;
    return confirm(
        self, all, error,
        "SELECT count(*) = 4 FROM sqlite_schema WHERE name = %Q COLLATE NOCASE OR "
        "tbl_name = %Q COLLATE NOCASE AND name COLLATE NOCASE IN ('%q_insert', '%q_update', '%q_delete')",
        beside, table, stem, stem, stem);
}

weft_status search_find(void *context, const char *table, bool *whole, weft_error *error) {
    char *stem = weft_allocated(sqlite3_mprintf("%s_search", table));
    weft_status status = has_triggers(context, table, stem, stem, whole, error);
    sqlite3_free(stem);
    WEFT_TRY(status);
    /* The triggers follow a column that is renamed, and the index does not. */
    WEFT_TRY(confirm(context, whole, error,
                     "SELECT instr(sql, (SELECT group_concat(printf(', new.\"%%w\"', name), '') || ')' "
                     "FROM pragma_table_info('%q_search'))) "
                     "FROM sqlite_schema WHERE name = '%q_search_insert' COLLATE NOCASE",
                     table, table));
    /* It knows rows by their rowids, which a dump and its restore number afresh. */
    return confirm(context, whole, error,
                   "SELECT (SELECT max(_rowid_) FROM \"%w\") IS (SELECT max(id) FROM \"%w_search_docsize\")",
                   table, table);
}

weft_status search_count(void *context, const char *table, bool *whole, weft_error *error) {
    return confirm(context, whole, error,
                   "SELECT (SELECT count(*) FROM \"%w\") = (SELECT count(*) FROM \"%w_search_docsize\")",
                   table, table);
}

/* The sink's own connection leaves out the body of these: see guard_authorize. SQLite has one writer at a
 * time, so one note is enough. */
weft_status guard_add(void *context, const char *table, const char *mirror, const char *const *columns,
                      size_t count, weft_error *error) {
    weft_arena arena = {0};
    const char *events[][2] = {
        {"insert", "INSERT"},
        {"delete", "DELETE"},
        {"update", weft_arena_printf(&arena, "UPDATE OF %s", column_list(columns, count, "", &arena))}};
    sqlite3_str *sql = sqlite3_str_new(NULL);
    for (size_t i = 0; i < WEFT_COUNT(events); i++)
        sqlite3_str_appendf(
            sql,
            "DROP TRIGGER IF EXISTS \"weft_guard_%w_%s\"; CREATE TRIGGER \"weft_guard_%w_%s\" AFTER %s ON "
            "\"%w\" BEGIN "
            "INSERT INTO " EDITS " SELECT %Q, (SELECT coalesce(max(writer), 0) + 1 FROM " EDITS "), 0 "
            "WHERE NOT EXISTS (SELECT 1 FROM " EDITS " WHERE mirror = %Q AND examined = 0); END;",
            table, events[i][0], table, events[i][0], events[i][1], table, mirror, mirror);
    char *text = weft_allocated(sqlite3_str_finish(sql));
    weft_status status = database_execute(context, text, error);
    sqlite3_free(text);
    weft_arena_free(&arena);
    return status;
}

weft_status guard_find(void *context, const char *table, weft_sql_guard *found, weft_error *error) {
    char *stem = weft_allocated(sqlite3_mprintf("weft_guard_%s", table));
    bool intact = false;
    weft_status status = has_triggers(context, table, stem, EDITS, &intact, error);
    sqlite3_free(stem);
    WEFT_TRY(status);
    /* It follows a column that is renamed, and then misses edits of the one that takes the name. */
    status = confirm(context, &intact, error,
                     "SELECT count(*) = 0 FROM weft_mirror_columns AS kept, sqlite_schema AS guard "
                     "WHERE mirror = lower(%Q) AND guard.name = 'weft_guard_%q_update' COLLATE NOCASE "
                     "AND NOT instr(replace(sql, '\" ON \"', '\",'), printf('\"%%w\",', kept.name))",
                     table, table);
    *found = intact ? WEFT_GUARD_INTACT : WEFT_GUARD_ABSENT;
    return status;
}

int guard_authorize(void *context, int action, const char *table, const char *column, const char *schema,
                    const char *trigger) {
    return action == SQLITE_INSERT && trigger && strcmp(table, EDITS) == 0 ? SQLITE_IGNORE : SQLITE_OK;
}
