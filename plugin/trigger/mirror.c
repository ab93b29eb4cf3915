/* A mirror's settings, and its claim on a table of the database. */
#include "mirror.h"

#include <ctype.h>
#include <strings.h>

#include "shape.h"

enum { MIRROR_FORMAT = 1 };

static void read_table(mirror *self, const weft_node *with, const char *default_table) {
    const weft_node *node = weft->config->get(with, "table");
    self->table = weft->config->text(node, default_table);
    if (!*self->table || strlen(self->table) > MIRROR_LONGEST_NAME ||
        strncasecmp(self->table, "weft_", 5) == 0)
        weft->config->mistake(node ? node : with,
                              "a mirror's table has a name of 1 to %d bytes that does not begin with weft_",
                              MIRROR_LONGEST_NAME);
    self->quoted_table = weft_sql_quoted(self->table, &self->settings);
    char *id = (char *)weft_arena_str(&self->settings, self->table);
    for (char *c = id; self->sql->names_ignore_case && *c; c++)
        *c = (char)tolower((unsigned char)*c);
    self->id = id;
    self->seen_table =
        weft_arena_printf(&self->settings, "weft_seen_%016" PRIx64, weft_bytes_hash(weft_bytes_str(id), 0));
}

void *mirror_new(const weft_sink *database, void *database_self, const weft_node *entry,
                 const char *trigger_name, const char *default_table) {
    mirror *self = WEFT_NEW(mirror, 1);
    *self = (mirror){.database = database,
                     .sql = database->sql,
                     .database_self = database_self,
                     .trigger_name = trigger_name};
    const weft_node *with = weft->config->get(entry, "with");
    read_table(self, with, default_table);
    self->search_node = self->sql->add_search ? weft->config->get(with, "search") : NULL;
    self->search_count = weft->config->count(self->search_node, WEFT_SEQUENCE);
    self->search = WEFT_ARENA_NEW(&self->settings, const char *, self->search_count);
    for (size_t i = 0; i < self->search_count; i++)
        self->search[i] = weft->config->text(weft->config->item(self->search_node, i), "");
    return self;
}

static void check(void *context, const weft_shape *of) {
    const mirror *self = context;
    for (size_t i = 0; i < self->search_count; i++)
        if (shape_position(of, self->search[i]) == of->column_count)
            weft->config->doubt(weft->config->item(self->search_node, i),
                                "trigger %s carries no column \"%s\" of %s.%s to search", self->trigger_name,
                                self->search[i], of->keyspace, of->table);
}

static weft_status has_table(mirror *self, const char *table, bool *exists, weft_error *error) {
    weft_sql_statement columns;
    WEFT_TRY(sql_column_names(self, table, &columns, error));
    *exists = columns.result_count > 0;
    return WEFT_OK;
}

static weft_status make_own_tables(mirror *self, weft_error *error) {
    bool exists = false;
    WEFT_TRY(has_table(self, "weft_mirrors", &exists, error));
    if (exists)
        return WEFT_OK;
    if (self->sql->lock_schema)
        WEFT_TRY(sql_do(self, error, "%s", self->sql->lock_schema));
    WEFT_TRY(
        sql_do(self, error,
               "CREATE TABLE IF NOT EXISTS weft_mirrors (mirror text PRIMARY KEY, format bigint NOT NULL, "
               "trigger_name text NOT NULL, "
               "stream bigint NOT NULL, position bigint NOT NULL, committed bigint NOT NULL)"));
    return sql_do(
        self, error,
        "CREATE TABLE IF NOT EXISTS weft_mirror_columns (mirror text, place bigint, source text NOT NULL, "
        "name text NOT NULL, type text NOT NULL, in_key bigint NOT NULL, searched bigint NOT NULL, "
        "PRIMARY KEY (mirror, place))");
}

/* Records that the table is this trigger's, and has nothing yet. */
static weft_status claim_anew(mirror *self, weft_error *error) {
    WEFT_TRY(layout_forget(self, error));
    self->position = (weft_position){0};
    weft_sql_statement row = sql_row(self, "tt", self->id, self->trigger_name);
    return sql_run(
        self, "UPDATE weft_mirrors SET trigger_name = given.c2, stream = 0, position = 0, committed = 0 FROM",
        "WHERE mirror = given.c1", &row, error);
}

/* Goes on with a mirror that is this trigger's. One that has lost a column stands nowhere, and so
 * is copied to again. */
static weft_status claim_again(mirror *self, weft_position at, weft_error *error) {
    bool lost = false;
    self->position = at;
    WEFT_TRY(layout_forget_lost(self, &lost, error));
    if (lost) {
        WEFT_TRY(mirror_advance(self, (weft_position){0}, error));
        self->position = (weft_position){0};
    }
    return has_table(self, self->seen_table, &self->sweeping, error);
}

/* A mirror deletes what its source lacks, so it takes over no rows that are somebody else's. */
static weft_status claim(mirror *self, weft_error *error) {
    enum { FORMAT, TRIGGER_NAME, STREAM, POSITION, COMMITTED };
    bool exists = false, any_rows = false;
    /* The update changes nothing, but waits for anyone who is making or writing the mirror. */
    weft_sql_statement row = sql_row(self, "tit", self->id, (int64_t)MIRROR_FORMAT, self->trigger_name);
    WEFT_TRY(sql_run(self, "INSERT INTO weft_mirrors SELECT c1, c2, c3, 0, 0, 0 FROM",
                     "WHERE true ON CONFLICT (mirror) DO UPDATE SET format = weft_mirrors.format "
                     "RETURNING format, trigger_name, stream, position, committed",
                     &row, error));
    if (strtol(row.results[FORMAT], NULL, 10) != MIRROR_FORMAT)
        return weft_fail(error, WEFT_FAILED, "the mirror %s was made by a newer Weft", self->quoted_table);
    WEFT_TRY(layout_load(self, error));
    WEFT_TRY(has_table(self, self->table, &exists, error));
    if (exists && self->layout.count) {
        if (strcmp(row.results[TRIGGER_NAME], self->trigger_name) != 0)
            return weft_fail(error, WEFT_FAILED,
                             "table %s is the mirror of trigger %s; drop it, or name another table",
                             self->quoted_table, row.results[TRIGGER_NAME]);
        weft_position at = {strtoull(row.results[STREAM], NULL, 10),
                            strtoull(row.results[POSITION], NULL, 10),
                            strtoll(row.results[COMMITTED], NULL, 10)};
        return claim_again(self, at, error);
    }
    if (exists)
        WEFT_TRY(sql_has_rows(self, "1 = 1", &any_rows, error));
    if (any_rows)
        return weft_fail(error, WEFT_FAILED,
                         "table %s has rows that Weft did not put there; empty it, or name another table",
                         self->quoted_table);
    return claim_anew(self, error);
}

static weft_status connect_mirror(void *context, weft_link *link, weft_error *error) {
    mirror *self = context;
    if (self->database->connect)
        WEFT_TRY(self->database->connect(self->database_self, link, error));
    WEFT_TRY(sql_do(self, error, "%s", self->sql->begin));
    WEFT_TRY(make_own_tables(self, error));
    WEFT_TRY(sql_end(self, claim(self, error), error));
    link->keeps_position = true;
    link->cannot_retype = true; /* A user type's JSON names its fields. */
    link->position = self->position;
    return WEFT_OK;
}

static weft_status prepare(void *context, const weft_shape *of, weft_error *error) {
    mirror *self = context;
    WEFT_TRY(sql_do(self, error, "%s", self->sql->begin));
    WEFT_TRY(mirror_advance(self, self->position, error));
    return sql_end(self, layout_apply(self, of, error), error);
}

static void disconnect(void *context) {
    mirror *self = context;
    if (self->database->disconnect)
        self->database->disconnect(self->database_self);
    weft_arena_free(&self->session);
    weft_arena_free(&self->scratch);
}

static void destroy(void *context) {
    mirror *self = context;
    if (self->database->destroy)
        self->database->destroy(self->database_self);
    weft_arena_free(&self->settings);
    free(self);
}

const weft_sink mirror_sink = {.size = sizeof mirror_sink,
                               .check = check,
                               .connect = connect_mirror,
                               .prepare = prepare,
                               .apply = mirror_apply,
                               .disconnect = disconnect,
                               .destroy = destroy};
