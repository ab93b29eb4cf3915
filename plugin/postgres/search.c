/* Full-text search: a generated tsvector column, and a GIN index of it. */
#include "database.h"

/* A generated column needs immutable functions, and PostgreSQL has none that turns an array, a date
 * or a time into text. */
static const char text_function[] =
    "CREATE OR REPLACE FUNCTION weft_search_text(anyelement) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE "
    "PARALLEL SAFE AS 'BEGIN RETURN to_jsonb($1); END'";

static bool is_text(const weft_type *type) {
    return weft->type->kind(type) == WEFT_TEXT || weft->type->kind(type) == WEFT_ASCII;
}

/* A tsvector holds about 1 MB of words. This gives null for a row that has more. */
static const char lenient_function[] =
    "CREATE OR REPLACE FUNCTION weft_search_vector(regconfig, VARIADIC jsonb[]) RETURNS tsvector LANGUAGE "
    "plpgsql "
    "IMMUTABLE AS $$ DECLARE words tsvector := ''; part jsonb; BEGIN FOREACH part IN ARRAY $2 LOOP "
    "words := words || jsonb_to_tsvector($1, coalesce(part, 'null'), '\"all\"'); END LOOP; RETURN words; "
    "EXCEPTION WHEN program_limit_exceeded THEN RETURN NULL; END $$";

/* What is to be searched, with quoted names. */
typedef struct subject {
    const char *table, *language;
    const char **columns;
    const weft_type *const *types;
    size_t count;
} subject;

static weft_status add_column(database *self, const subject *of, const char *vector, weft_arena *arena,
                              weft_error *error) {
    return database_execute(self,
                            weft_arena_printf(arena,
                                              "ALTER TABLE %s ADD COLUMN " SEARCH_COLUMN
                                              " tsvector GENERATED ALWAYS AS (%s) STORED",
                                              of->table, vector),
                            arena, error);
}

static weft_status add_strictly(database *self, const subject *of, weft_arena *arena, weft_error *error) {
    const char *vector = "";
    for (size_t i = 0; i < of->count; i++) {
        const char *plus = i ? " || " : "";
        if (is_text(of->types[i])) {
            vector = weft_arena_printf(arena, "%s%sto_tsvector(%s, coalesce(%s, ''))", vector, plus,
                                       of->language, of->columns[i]);
            continue;
        }
        WEFT_TRY(database_execute(self, text_function, arena, error));
        vector = weft_arena_printf(
            arena, "%s%sjsonb_to_tsvector(%s, coalesce(weft_search_text(%s), 'null'), '\"all\"')", vector,
            plus, of->language, of->columns[i]);
    }
    return add_column(self, of, vector, arena, error);
}

/* For a table that already has a row with too many words. That row stays, and cannot be found. The
 * constraint refuses it when the copy brings it again, so it is set aside under its key like any other. */
static weft_status add_leniently(database *self, const subject *of, weft_arena *arena, weft_error *error) {
    const char *values = "";
    for (size_t i = 0; i < of->count; i++)
        values = weft_arena_printf(arena, "%s, weft_search_text(%s)", values, of->columns[i]);
    WEFT_TRY(database_execute(self, text_function, arena, error));
    WEFT_TRY(database_execute(self, lenient_function, arena, error));
    WEFT_TRY(add_column(self, of, weft_arena_printf(arena, "weft_search_vector(%s%s)", of->language, values),
                        arena, error));
    WEFT_TRY(database_execute(
        self,
        weft_arena_printf(arena,
                          "ALTER TABLE %s ADD CONSTRAINT text_is_too_long_to_search CHECK (" SEARCH_COLUMN
                          " IS NOT NULL) NOT VALID",
                          of->table),
        arena, error));
    return self->link->want_copy(self->link, error);
}

/* The words are stemmed as the database's default_text_search_config says now, which is also what a
 * query uses unless it names another. */
static weft_status add_vector(database *self, const char *table, const char *const *columns,
                              const weft_type *const *types, size_t count, weft_arena *arena,
                              weft_error *error) {
    weft_sql_statement language = {
        .text = "SET LOCAL default_text_search_config TO DEFAULT; SAVEPOINT weft_search; "
                "SELECT quote_literal(get_current_ts_config()::text)",
        .arena = arena};
    WEFT_TRY(database_run(self, &language, error));
    subject of = {weft_sql_quoted(table, arena), language.results[0],
                  WEFT_ARENA_NEW(arena, const char *, count), types, count};
    for (size_t i = 0; i < count; i++)
        of.columns[i] = weft_sql_quoted(columns[i], arena);
    weft_status status = add_strictly(self, &of, arena, error);
    if (status == WEFT_INVALID) {
        WEFT_TRY(database_execute(self, "ROLLBACK TO weft_search", arena, error));
        status = add_leniently(self, &of, arena, error);
    }
    WEFT_TRY(status);
    return database_execute(
        self, weft_arena_printf(arena, "CREATE INDEX ON %s USING gin (" SEARCH_COLUMN ")", of.table), arena,
        error);
}

weft_status search_add(void *self, const char *table, const char *const *columns,
                       const weft_type *const *types, size_t count, weft_error *error) {
    weft_arena arena = {0};
    weft_status status = add_vector(self, table, columns, types, count, &arena, error);
    weft_arena_free(&arena);
    return status;
}

weft_status search_drop(void *self, const char *table, weft_error *error) {
    weft_arena arena = {0};
    const char *drop =
        weft_arena_printf(&arena, "ALTER TABLE IF EXISTS %s DROP COLUMN IF EXISTS " SEARCH_COLUMN,
                          weft_sql_quoted(table, &arena));
    weft_status status = database_execute(self, drop, &arena, error);
    weft_arena_free(&arena);
    return status;
}

/* The vector follows a column that is renamed, so it must be made of just those that have the searched names.
 * Before PostgreSQL 15 it is the column that depends on them, and since then its expression. */
static const char has_right_sources[] =
    "ARRAY(SELECT DISTINCT source.attname::text FROM pg_depend JOIN pg_attribute AS source "
    "ON refclassid = 'pg_class'::regclass AND source.attrelid = refobjid AND source.attnum = refobjsubid "
    "WHERE refobjid = adrelid AND refobjsubid <> adnum AND (classid, objid, objsubid) IN "
    "(('pg_attrdef'::regclass, pg_attrdef.oid, 0), ('pg_class'::regclass, adrelid, adnum)) ORDER BY 1) = "
    "ARRAY(SELECT name COLLATE \"C\" FROM weft_mirror_columns WHERE mirror = relname AND searched = 1 ORDER "
    "BY 1)";

weft_status search_find(void *self, const char *table, bool *whole, weft_error *error) {
    weft_arena arena = {0};
    weft_sql_statement found = {
        .text = weft_arena_printf(&arena,
                                  "SELECT 1 FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid "
                                  "JOIN pg_index ON indrelid = attrelid AND indkey[0] = attnum "
                                  "JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum "
                                  "WHERE attrelid = %s AND attname = '" SEARCH_COLUMN
                                  "' AND attgenerated = 's' AND %s",
                                  database_table_id(table, &arena), has_right_sources),
        .arena = &arena};
    weft_status status = database_run(self, &found, error);
    *whole = found.result_count > 0;
    weft_arena_free(&arena);
    return status;
}
