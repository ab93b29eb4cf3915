/* No two rows of a table get the same text in a column: see weft.yaml. A derived table lists who holds each
 * value. A write claims the values that it brings, and is judged by the rows as it would leave them, so a
 * swap within a batch is allowed and an expired value is free. Null and empty text are no value. */
#include <weft/follow.h>

enum { LONGEST = 1024 };

typedef struct unique {
    weft_follower follower;
    const char *table_name, *column_name, *holders_name;
    const weft_column *column;
    const weft_table *holders; /* Its key is a value, and then the primary key of the row that has it. */
} unique;

/* A batch's own rows are not yet in `holders`. */
typedef struct verdict {
    const unique *self;
    weft_values gained;
    weft_arena arena;
} verdict;

static weft_bytes value_in(const unique *self, const weft_row *row) {
    return row ? weft->row->value(row, self->column) : WEFT_NULL;
}

/* The value of one row, unless the other has it too. */
static weft_bytes only_in(const unique *self, const weft_row *row, const weft_row *other) {
    return weft_bytes_equal(value_in(self, row), value_in(self, other)) ? WEFT_NULL : value_in(self, row);
}

static weft_bytes gained_by(const unique *self, const weft_change *change) {
    return only_in(self, weft->change->after(change), weft->change->before(change));
}

static void claim(void *self, const weft_change *change) {
    if (gained_by(self, change).len)
        weft->write->claim(change, gained_by(self, change));
}

static weft_status is_held(const unique *self, const weft_change *change, weft_bytes value, bool *held,
                           weft_error *error) {
    weft_view *view = weft->change->view(change);
    weft_arena *arena = weft->change->arena(change);
    weft_slice slice = {&value, .limit = 1};
    for (weft_page page = {.more = true}; !*held && page.more;) {
        WEFT_TRY(weft->view->read(view, self->holders, &slice, 1, &page, arena, error));
        if (!page.count)
            break;
        const weft_row *holder = NULL;
        slice.after = weft->row->values(page.rows[0]);
        WEFT_TRY(weft->view->row(view, self->follower.table, slice.after + 1, &holder, arena, error));
        for (size_t i = 0; i < weft->table->key_count(self->follower.table); i++) /* Is it another row? */
            *held |= weft_bytes_equal(value_in(self, holder), value) &&
                     !weft_bytes_equal(slice.after[1 + i], weft->change->key(change)[i]);
    }
    return WEFT_OK;
}

static weft_status judge_row(void *context, const weft_change *change, weft_error *error) {
    verdict *so_far = context;
    const unique *self = so_far->self;
    weft_bytes value = gained_by(self, change);
    if (!value.len)
        return WEFT_OK;
    if (value.len > LONGEST)
        return weft_fail(error, WEFT_INVALID, "%s may have %d bytes", self->column_name, LONGEST);
    if (!weft_follower_is_current(&self->follower))
        return weft_fail(error, WEFT_UNAVAILABLE, "%s is being built: try again", self->holders_name);
    bool held = false;
    for (size_t i = 0; i < so_far->gained.count; i++)
        held |= weft_bytes_equal(so_far->gained.items[i], value);
    WEFT_ARENA_PUSH(&so_far->arena, so_far->gained.items, so_far->gained.count,
                    weft_arena_copy(&so_far->arena, value));
    WEFT_TRY(is_held(self, change, value, &held, error));
    return held ? weft_fail(error, WEFT_INVALID, "%s \"%.*s\" is taken", self->column_name, WEFT_FMT(value))
                : WEFT_OK;
}

static weft_status judge(void *self, weft_write *write, weft_error *error) {
    verdict so_far = {self};
    weft_status status = weft->write->each_change(write, judge_row, &so_far, error);
    weft_arena_free(&so_far.arena);
    return status;
}

static void keep(void *context, const weft_change *change) {
    const unique *self = context;
    size_t count = weft->table->key_count(self->follower.table);
    weft_bytes *entry = WEFT_ARENA_NEW(weft->change->arena(change), weft_bytes, 1 + count);
    memcpy(entry + 1, weft->change->key(change), count * sizeof *entry);
    entry[0] = only_in(self, weft->change->before(change), weft->change->after(change));
    if (entry[0].len && entry[0].len <= LONGEST)
        weft->derived->remove(weft->change->batch(change), self->holders, entry);
    entry[0] = gained_by(self, change);
    if (entry[0].len && entry[0].len <= LONGEST)
        weft->derived->put(weft->change->batch(change), self->holders, entry, WEFT_NEVER);
}

static weft_status keep_column(void *context, weft_ddl *ddl, weft_error *error) {
    const unique *self = context;
    if (weft->ddl->after(ddl) && weft->table->column_written(weft->ddl->after(ddl), self->column_name, NULL))
        return WEFT_OK;
    return weft_fail(error, WEFT_INVALID, "%s is kept unique: remove that plugin first", self->column_name);
}

static weft_status start(void *context, weft_error *error) {
    unique *self = context;
    const weft_table *table = self->follower.table = weft->table->find(self->table_name);
    if (!table)
        return weft_fail(error, WEFT_CONFIG, "there is no table %s: create it, and reload", self->table_name);
    if (!(self->column = weft->table->column_written(table, self->column_name, error)))
        return error->status;
    weft_derived_column value = {self->column_name, weft->column->type(self->column), WEFT_PARTITION_KEY};
    if (weft->type->kind(value.type) != WEFT_TEXT || weft->column->role(self->column) != WEFT_REGULAR)
        return weft_fail(error, WEFT_CONFIG, "%s must be text, and neither a key nor static", value.name);
    WEFT_TRY(weft_follower_table(&self->follower, self->holders_name, &value, 1, WEFT_CLUSTERING,
                                 &self->holders, error));
    return weft_follow(&self->follower, weft->table->id(self->holders), error);
}

static void *configure(weft_plugin *plugin, const weft_node *settings) {
    unique *self = WEFT_NEW(unique, 1);
    self->follower = (weft_follower){plugin, .visit = keep, .context = self};
    self->table_name = weft->config->text(weft->config->need(settings, "table"), "");
    self->column_name = weft->config->text(weft->config->need(settings, "column"), "");
    self->holders_name = weft->config->text(weft->config->need(settings, "holders"), "");
    weft->advise->row_claim(plugin, claim, WEFT_WATCHED);
    weft->advise->batch_judge(plugin, judge, WEFT_WATCHED);
    weft->advise->row_change(plugin, keep, WEFT_WATCHED | WEFT_ON_EXPIRY);
    weft->advise->schema_pre(plugin, keep_column, WEFT_WATCHED);
    return self;
}

WEFT_PLUGIN(.version = "1.0", .configure = configure, .start = start, .destroy = free);
