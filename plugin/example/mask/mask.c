/* A masked column: all but a few users read a fixed text in place of its values. The host does the rest, so
 * neither a filter, an index, a condition nor a timestamp tells them anything of what is stored. */
#include <weft/plugin.h>

typedef struct mask {
    const char *column;
    const char *shown;
    const char **readers;
    size_t reader_count;
} mask;

static bool is_reader(const mask *self, const weft_request *request) {
    for (size_t i = 0; i < self->reader_count; i++)
        if (strcmp(self->readers[i], weft->request->user(request)) == 0)
            return true;
    return false;
}

/* A table that the pointcut selects and that lacks the column is refused: the name may be misspelt. */
static weft_status find_column(const mask *self, const weft_table *table, const weft_column **column,
                               weft_error *error) {
    *column = weft->table->column_written(table, self->column, error);
    return *column ? WEFT_OK : weft_fail(error, WEFT_INVALID, "there is nothing to mask: %s", error->message);
}

/* read.pre: once, before anything is read. */
static weft_status decide(void *context, weft_reading *reading, weft_error *error) {
    const mask *self = context;
    if (is_reader(self, weft->reading->request(reading))) {
        weft->reading->skip_rows(reading);
        return WEFT_OK;
    }
    const weft_column *column;
    WEFT_TRY(find_column(self, weft->reading->table(reading), &column, error));
    return weft->reading->conceal(reading, column, error);
}

/* read.row: a null is masked too, or it would show who has no value. Other types read as null. */
static weft_status cover(void *context, weft_reading *reading, weft_error *error) {
    const mask *self = context;
    const weft_column *column;
    WEFT_TRY(find_column(self, weft->reading->table(reading), &column, error));
    bool is_text = weft->type->kind(weft->column->type(column)) == WEFT_TEXT;
    return weft->reading->mask(reading, column, is_text ? weft_bytes_str(self->shown) : WEFT_NULL, error);
}

/* mutation.pre: a program that saves a row as it has read it would store the mask over the value. What a
 * plugin adds, such as a row's copy, comes from the stored values. */
static weft_status protect(void *context, weft_mutation *mutation, weft_error *error) {
    const mask *self = context;
    weft_mutation_kind kind = weft->mutation->kind(mutation);
    if (is_reader(self, weft->mutation->request(mutation)) || weft->mutation->is_added(mutation) ||
        (kind != WEFT_INSERT && kind != WEFT_UPDATE))
        return WEFT_OK;
    const weft_column *column;
    WEFT_TRY(find_column(self, weft->mutation->table(mutation), &column, error));
    if (weft->mutation->touches(mutation, column))
        return weft_fail(error, WEFT_UNAUTHORIZED, "%s is masked for this user, who may not write it either",
                         self->column);
    return WEFT_OK;
}

static void *configure(weft_plugin *plugin, const weft_node *settings) {
    mask *self = WEFT_NEW(mask, 1);
    self->column = weft->config->text(weft->config->need(settings, "column"), "");
    self->shown = weft->config->text(weft->config->get(settings, "shown"), "****");
    const weft_node *readers = weft->config->get(settings, "readers");
    self->reader_count = weft->config->count(readers, WEFT_SEQUENCE);
    self->readers = WEFT_NEW(const char *, self->reader_count + 1);
    for (size_t i = 0; i < self->reader_count; i++)
        self->readers[i] = weft->config->text(weft->config->item(readers, i), "");
    weft->advise->read_pre(plugin, decide, 0);
    weft->advise->read_row(plugin, cover, 0);
    weft->advise->mutation_pre(plugin, protect, 0);
    return self;
}

static void destroy(void *context) {
    mask *self = context;
    free(self->readers);
    free(self);
}

WEFT_PLUGIN(.version = "1.0", .configure = configure, .destroy = destroy);
