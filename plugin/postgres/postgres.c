/* The postgres sink: a mirror in PostgreSQL, with natural types and full-text search. */
#include "connection.h"
#include "values.h"

#define SEARCH_COLUMN "search_vector"

typedef struct database {
    connection connection;
    const char *schema;
} database;

static void *configure_sink(void *provider, const weft_node *entry) {
    database *self = WEFT_NEW(database, 1);
    const weft_node *with = weft->config->need(entry, "with");
    if (with)
        connection_configure(&self->connection, weft->config->need(with, "dsn"));
    self->schema = weft->config->text(weft->config->get(with, "schema"), NULL);
    return self;
}

static weft_status run(void *self, weft_sql_statement *statement, weft_error *error) {
    return connection_run(&((database *)self)->connection, statement, error);
}

static weft_status execute(database *self, const char *text, weft_arena *arena, weft_error *error) {
    return run(self, &(weft_sql_statement){.text = text, .arena = arena}, error);
}

static weft_status connect_sink(void *context, weft_link *link, weft_error *error) {
    database *self = context;
    WEFT_TRY(connection_open(&self->connection, link->task, error));
    weft_arena arena = {0};
    weft_status status = WEFT_OK;
    if (self->schema)
        status = execute(
            self, weft_arena_printf(&arena, "SET search_path = %s", weft_sql_quoted(self->schema, &arena)),
            &arena, error);
    weft_arena_free(&arena);
    return status;
}

static void disconnect(void *self) {
    connection_close(&((database *)self)->connection);
}

static void destroy(void *self) {
    connection_free(&((database *)self)->connection);
    free(self);
}

/* A generated column needs immutable functions, and PostgreSQL has none that turns an array, a date
 * or a time into text. */
static const char text_function[] =
    "CREATE OR REPLACE FUNCTION weft_search_text(anyelement) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE "
    "PARALLEL SAFE AS 'BEGIN RETURN to_jsonb($1); END'";

static bool is_text(const weft_type *type) {
    return weft->type->kind(type) == WEFT_TEXT || weft->type->kind(type) == WEFT_ASCII;
}

/* The words are stemmed as the database's default_text_search_config says now, which is also what a
 * query uses unless it names another. */
static weft_status add_vector(database *self, const char *table, const char *const *columns,
                              const weft_type *const *types, size_t count, weft_arena *arena,
                              weft_error *error) {
    weft_sql_statement language = {.text = "SELECT quote_literal(get_current_ts_config()::text)",
                                   .arena = arena};
    WEFT_TRY(run(self, &language, error));
    const char *vector = "";
    for (size_t i = 0; i < count; i++) {
        const char *name = weft_sql_quoted(columns[i], arena), *plus = i ? " || " : "";
        if (is_text(types[i])) {
            vector = weft_arena_printf(arena, "%s%sto_tsvector(%s, coalesce(%s, ''))", vector, plus,
                                       language.results[0], name);
            continue;
        }
        WEFT_TRY(execute(self, text_function, arena, error));
        vector = weft_arena_printf(
            arena, "%s%sjsonb_to_tsvector(%s, coalesce(weft_search_text(%s), 'null'), '\"all\"')", vector,
            plus, language.results[0], name);
    }
    table = weft_sql_quoted(table, arena);
    WEFT_TRY(execute(self,
                     weft_arena_printf(arena,
                                       "ALTER TABLE %s ADD COLUMN " SEARCH_COLUMN
                                       " tsvector GENERATED ALWAYS AS (%s) STORED",
                                       table, vector),
                     arena, error));
    return execute(self, weft_arena_printf(arena, "CREATE INDEX ON %s USING gin (" SEARCH_COLUMN ")", table),
                   arena, error);
}

static weft_status add_search(void *self, const char *table, const char *const *columns,
                              const weft_type *const *types, size_t count, weft_error *error) {
    weft_arena arena = {0};
    weft_status status = add_vector(self, table, columns, types, count, &arena, error);
    weft_arena_free(&arena);
    return status;
}

static weft_status drop_search(void *self, const char *table, weft_error *error) {
    weft_arena arena = {0};
    const char *drop =
        weft_arena_printf(&arena, "ALTER TABLE IF EXISTS %s DROP COLUMN IF EXISTS " SEARCH_COLUMN,
                          weft_sql_quoted(table, &arena));
    weft_status status = execute(self, drop, &arena, error);
    weft_arena_free(&arena);
    return status;
}

static const weft_sql_dialect dialect = {
    .size = sizeof dialect,
    .longest_name = 63,
    .reserved_names =
        (const char *const[]){"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid", SEARCH_COLUMN, NULL},
    .begin = "BEGIN",
    .lock_schema = "SELECT pg_advisory_xact_lock(x'57454654'::bigint)", /* "WEFT" */
    .column_names = "SELECT attname FROM given, pg_attribute "
                    "WHERE attrelid = to_regclass(quote_ident(given.c1)) AND attnum > 0 AND NOT attisdropped",
    .type_name = values_type_name,
    .holds = values_hold,
    .given = values_given,
    .run = run,
    .add_search = add_search,
    .drop_search = drop_search,
};

static const weft_sink sink = {
    .size = sizeof sink,
    .configure = configure_sink,
    .connect = connect_sink,
    .disconnect = disconnect,
    .destroy = destroy,
    .sql = &dialect,
};

static void *configure(weft_plugin *plugin, const weft_node *settings) {
    weft->service->provide(plugin, WEFT_SINK_SERVICE, WEFT_SINK_VERSION, &sink);
    return NULL;
}

WEFT_PLUGIN(.version = "1.0", .configure = configure);
