/* Keeps a copy of a table under another key, in an ordinary table that can be indexed, mirrored or copied in
 * its turn: see weft.yaml. Its mutations join the client's batch. A row with a null in the copy's key has no
 * copy. Begin with both tables empty: it copies a row when that changes. */
#include <weft/plugin.h>

typedef struct copy {
    const char *from, *to;
} copy;

static bool is_named(const weft_table *table, const char *name) {
    const weft_table *named = table ? weft->table->find(name) : NULL;
    return named && weft->table->id(named) == weft->table->id(table);
}

/* The source's column for one of the copy's, or NULL. */
static const weft_column *source_of(const weft_table *from, const weft_table *to, size_t position,
                                    weft_error *error) {
    return weft->table->column_named(from, weft->column->name(weft->table->column(to, position)), error);
}

static bool is_same_type(const weft_column *one, const weft_column *other) {
    weft_buf a = {0}, b = {0};
    weft->type->encode(weft->column->type(one), &a);
    weft->type->encode(weft->column->type(other), &b);
    bool same = weft_bytes_equal(weft_buf_bytes(&a), weft_buf_bytes(&b));
    weft_buf_free(&a);
    weft_buf_free(&b);
    return same;
}

static weft_status check_fit(const weft_table *from, const weft_table *to, weft_error *error) {
    size_t keys = 0;
    for (size_t i = 0; i < weft->table->column_count(to); i++) {
        const weft_column *column = source_of(from, to, i, error), *own = weft->table->column(to, i);
        if (!column)
            return error->status;
        if (weft->column->role(column) == WEFT_STATIC || weft->column->role(own) == WEFT_STATIC ||
            !weft->type->is_frozen(weft->column->type(column)) || !is_same_type(column, own))
            return weft_fail(error, WEFT_INVALID,
                             "%s cannot be copied: it is static, not frozen, or of another type",
                             weft->column->name(column));
        keys += i < weft->table->key_count(to) && weft->column->role(column) != WEFT_REGULAR;
    }
    if (keys < weft->table->key_count(from))
        return weft_fail(error, WEFT_INVALID, "the key of %s must hold all of the key of %s",
                         weft->table->name(to), weft->table->name(from));
    return WEFT_OK;
}

/* The key of a row's copy, or NULL if it has none. The copy lasts as long as all of its key. */
static const weft_bytes *key_of(const weft_row *row, const weft_table *to, int64_t *expires,
                                weft_arena *arena) {
    if (!row || weft->row->is_static(row))
        return NULL;
    weft_bytes *key = WEFT_ARENA_NEW(arena, weft_bytes, weft->table->key_count(to));
    *expires = WEFT_NEVER;
    for (size_t i = 0; i < weft->table->key_count(to); i++) {
        const weft_column *column = source_of(weft->row->table(row), to, i, NULL);
        key[i] = weft->row->value(row, column);
        if (!key[i].data)
            return NULL;
        if (weft->row->expiry(row, column) < *expires)
            *expires = weft->row->expiry(row, column);
    }
    return key;
}

/* A value that expires before its row gets a mutation of its own. */
static weft_status put(const weft_change *change, const weft_table *to, const weft_bytes *key,
                       int64_t expires, weft_error *error) {
    const weft_row *row = weft->change->after(change);
    weft_mutation *insert = NULL;
    WEFT_TRY(weft->write->add(change, to, WEFT_INSERT, key, expires, &insert, error));
    for (size_t i = weft->table->key_count(to); i < weft->table->column_count(to); i++) {
        const weft_column *column = source_of(weft->row->table(row), to, i, NULL);
        weft_mutation *writer = insert;
        if (weft->row->expiry(row, column) < expires)
            WEFT_TRY(weft->write->add(change, to, WEFT_UPDATE, key, weft->row->expiry(row, column), &writer,
                                      error));
        WEFT_TRY(
            weft->mutation->set(writer, weft->table->column(to, i), weft->row->value(row, column), error));
    }
    return WEFT_OK;
}

static weft_status follow(void *context, const weft_change *change, weft_error *error) {
    const copy *self = context;
    if (!is_named(weft->change->table(change), self->from))
        return WEFT_OK;
    const weft_table *to = weft->table->find(self->to);
    if (!to)
        return weft_fail(error, WEFT_INVALID, "%s is copied to %s: create that first", self->from, self->to);
    WEFT_TRY(check_fit(weft->change->table(change), to, error));

    int64_t expires = WEFT_NEVER;
    const weft_bytes *old = key_of(weft->change->before(change), to, &expires, weft->change->arena(change));
    const weft_bytes *key = key_of(weft->change->after(change), to, &expires, weft->change->arena(change));
    bool moves = !key;
    for (size_t i = 0; old && key && i < weft->table->key_count(to); i++)
        moves |= !weft_bytes_equal(old[i], key[i]);
    if (old && moves)
        WEFT_TRY(weft->write->add(change, to, WEFT_DELETE_ROW, old, WEFT_NEVER, NULL, error));
    return key ? put(change, to, key, expires, error) : WEFT_OK;
}

static weft_status guard_copy(void *context, weft_mutation *mutation, weft_error *error) {
    const copy *self = context;
    if (weft->mutation->is_added(mutation) || !is_named(weft->mutation->table(mutation), self->to))
        return WEFT_OK;
    return weft_fail(error, WEFT_UNAUTHORIZED, "%s is a copy: write to %s", self->to, self->from);
}

/* These pass no row.pre, so the two tables would part. */
static weft_status guard_schema(void *context, weft_ddl *ddl, weft_error *error) {
    const copy *self = context;
    const weft_table *before = weft->ddl->before(ddl), *after = weft->ddl->after(ddl);
    const weft_table *to = weft->table->find(self->to);
    bool is_source = is_named(before, self->from), is_copy = is_named(before, self->to);
    if (!to || !(is_source || is_copy))
        return WEFT_OK;
    if (!after || weft->ddl->kind(ddl) == WEFT_TRUNCATE)
        return weft_fail(error, WEFT_INVALID, "%s is a copy of %s: remove that plugin first", self->to,
                         self->from);
    for (size_t i = 0; i < weft->table->key_count(after); i++)
        if (source_of(before, after, i, NULL) != weft->table->column(before, i))
            return weft_fail(error, WEFT_INVALID, "%s is copied by name: no column can be renamed",
                             self->from);
    size_t had = weft->table->column_count(before), has = weft->table->column_count(after);
    if (is_copy && has > had)
        return weft_fail(error, WEFT_INVALID, "%s is a copy, and its rows would lack a new column", self->to);
    if (is_source && has < had && weft->table->key_count(to) == weft->table->key_count(after))
        return weft_fail(error, WEFT_INVALID, "rows could go with the column, and stay in %s", self->to);
    return is_source ? check_fit(after, to, error) : WEFT_OK;
}

static void *configure(weft_plugin *plugin, const weft_node *settings) {
    copy *self = WEFT_NEW(copy, 1);
    self->from = weft->config->text(weft->config->need(settings, "from"), "");
    self->to = weft->config->text(weft->config->need(settings, "to"), "");
    weft->advise->mutation_pre(plugin, guard_copy, 0);
    weft->advise->row_pre(plugin, follow, 0);
    weft->advise->schema_pre(plugin, guard_schema, 0);
    return self;
}

WEFT_PLUGIN(.version = "1.0", .configure = configure, .destroy = free);
