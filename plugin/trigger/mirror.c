/* A mirror's settings, and the sink that it is to its trigger. */
#include "mirror.h"

#include <ctype.h>
#include <strings.h>

#include "shape.h"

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
    uint64_t hash = weft_bytes_hash(weft_bytes_str(id), 0);
    self->copied_table = weft_arena_printf(&self->settings, "weft_seen_%016" PRIx64, hash);
    self->compared_table = weft_arena_printf(&self->settings, "weft_compared_%016" PRIx64, hash);
    self->spellings_table = weft_arena_printf(&self->settings, "weft_spellings_%016" PRIx64, hash);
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
        if (shape_position_written(of, self->search[i]) == of->column_count)
            weft->config->doubt(weft->config->item(self->search_node, i),
                                "trigger %s carries no column \"%s\" of %s.%s to search", self->trigger_name,
                                self->search[i], of->keyspace, of->table);
}

static void name_target(void *context, const char *keyspace, const char *table, weft_buf *out) {
    const mirror *self = context;
    if (self->database->target)
        self->database->target(self->database_self, keyspace, table, out);
    if (out->len)
        weft_buf_printf(out, "\n%s", self->id);
}

static weft_status find_strict_words(mirror *self, weft_error *error) {
    weft_sql_statement found = {0};
    if (self->sql->strict_words)
        WEFT_TRY(sql_ask(self, self->sql->strict_words, self->table, &found, error));
    self->strict_words = found.result_count ? weft_arena_str(&self->session, found.results[0]) : "";
    return WEFT_OK;
}

static weft_status prepare(void *context, const weft_shape *of, weft_error *error) {
    mirror *self = context;
    WEFT_TRY(sql_do(self, error, "%s", self->sql->begin));
    WEFT_TRY(mirror_advance(self, self->position, error));
    WEFT_TRY(layout_apply(self, of, error));
    WEFT_TRY(find_strict_words(self, error));
    WEFT_TRY(spelling_prepare(self, of, error));
    if (self->sql->add_functions)
        WEFT_TRY(self->sql->add_functions(self->database_self, of->types, of->column_count, error));
    return sql_end(self, WEFT_OK, error);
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

static bool is_mirror(void *context) {
    return true;
}

const weft_sink mirror_sink = {.size = sizeof mirror_sink,
                               .check = check,
                               .connect = mirror_connect,
                               .prepare = prepare,
                               .apply = mirror_apply,
                               .disconnect = disconnect,
                               .destroy = destroy,
                               .target = name_target,
                               .is_mirror = is_mirror,
                               .probe = mirror_probe,
                               .verify = mirror_verify};
