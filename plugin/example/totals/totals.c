/* A count and a sum for each customer, always equal to a scan: see weft.yaml. A change claims the customers
 * that it concerns, and then reads and rewrites their totals. A second derived table marks the rows that
 * have been counted, so that a backfill and a write do not both count one. */
#include <weft/follow.h>

typedef struct totals {
    weft_follower follower;
    const char *table_name, *by_name, *sum_name, *into_name;
    const weft_column *by, *sum;
    const weft_table *into, *counted;
} totals;

enum { CUSTOMER, COUNT, SUM }; /* The columns of `into`: its key, and then the others by name. */

/* Empty where the row counts for nobody: its customer is null, empty, or too long for a key. */
static weft_bytes customer_of(const totals *self, const weft_row *row, weft_arena *arena) {
    size_t len = row && !weft->row->is_static(row) ? weft->row->value(row, self->by).len : 0;
    if (!len || len > UINT16_MAX)
        return WEFT_NULL;
    return weft->value->canonical(weft->column->type(self->by), weft->row->value(row, self->by), arena);
}

static void claim(void *self, const weft_change *change) {
    const weft_row *rows[] = {weft->change->before(change), weft->change->after(change)};
    for (size_t i = 0; i < WEFT_COUNT(rows); i++) {
        weft_bytes customer = customer_of(self, rows[i], weft->change->arena(change));
        if (customer.len)
            weft->write->claim(change, customer);
    }
}

/* Adds a row to its customer's totals, or with a `sign` of -1 takes it out. The sum wraps, as CQL's does. */
static weft_status tally(const totals *self, const weft_change *change, const weft_row *row, int64_t sign,
                         weft_error *error) {
    weft_arena *arena = weft->change->arena(change);
    weft_bytes values[3] = {customer_of(self, row, arena)};
    if (!values[CUSTOMER].len)
        return WEFT_OK;
    const weft_row *stored = NULL;
    WEFT_TRY(weft->view->row(weft->change->view(change), self->into, values, &stored, arena, error));
    const weft_bytes *old = stored ? weft->row->values(stored) : values;
    int64_t count = weft_bytes_int(old[COUNT]) + sign;
    uint64_t amount = (uint64_t)sign * (uint64_t)weft_bytes_int(weft->row->value(row, self->sum));
    values[SUM] = weft_arena_int(arena, (int64_t)((uint64_t)weft_bytes_int(old[SUM]) + amount), 8);
    values[COUNT] = weft_arena_int(arena, count, 8);
    if (count)
        weft->derived->put(weft->change->batch(change), self->into, values, WEFT_NEVER);
    else
        weft->derived->remove(weft->change->batch(change), self->into, values);
    return WEFT_OK;
}

static weft_status account(const totals *self, const weft_change *change, weft_error *error) {
    const weft_bytes *key = weft->change->key(change);
    const weft_row *mark = NULL, *after = weft->change->after(change);
    WEFT_TRY(weft->view->row(weft->change->view(change), self->counted, key, &mark,
                             weft->change->arena(change), error));
    if (mark && weft->change->cause(change) == WEFT_BY_BACKFILL)
        return WEFT_OK;
    if (mark)
        WEFT_TRY(tally(self, change, weft->change->before(change), -1, error));
    if (after && !mark)
        weft->derived->put(weft->change->batch(change), self->counted, key, WEFT_NEVER);
    if (!after && mark)
        weft->derived->remove(weft->change->batch(change), self->counted, key);
    return tally(self, change, after, 1, error);
}

/* When the storage fails a read, the host drops the change's batch. Any other failure needs a rebuild. */
static void keep(void *context, const weft_change *change) {
    const totals *self = context;
    const weft_row *row =
        weft->change->after(change) ? weft->change->after(change) : weft->change->before(change);
    weft_error error;
    if (!weft->watch->has_gap(self->follower.watch) && !weft->row->is_static(row) &&
        account(self, change, &error) == WEFT_INVALID)
        weft->watch->mark_gap(weft->change->batch(change), self->follower.watch);
}

static weft_status keep_columns(void *context, weft_ddl *ddl, weft_error *error) {
    const totals *self = context;
    const weft_table *after = weft->ddl->after(ddl);
    if (after && weft->table->column_written(after, self->by_name, NULL) &&
        weft->table->column_written(after, self->sum_name, NULL))
        return WEFT_OK;
    return weft_fail(error, WEFT_INVALID, "%s needs that: remove its plugin first", self->into_name);
}

/* A row goes with its last value, and passes no row.change if that was in a dropped column. */
static void recount(void *context, const weft_ddl *ddl) {
    const totals *self = context;
    const weft_table *before = weft->ddl->before(ddl), *after = weft->ddl->after(ddl);
    if (!after || weft->table->column_count(after) >= weft->table->column_count(before))
        return;
    weft_error error;
    weft_batch *batch = weft->batch->begin(self->follower.plugin);
    weft->watch->mark_gap(batch, self->follower.watch);
    if (weft->batch->commit(batch, true, &error) != WEFT_OK)
        weft->plugin->say(self->follower.plugin, WEFT_WARNING, "%s", error.message);
}

static weft_status make_tables(totals *self, weft_error *error) {
    const weft_type *bigint = weft->type->scalar(WEFT_BIGINT);
    weft_derived_column columns[] = {{self->by_name, weft->column->type(self->by), WEFT_PARTITION_KEY},
                                     {"count", bigint, WEFT_REGULAR},
                                     {"sum", bigint, WEFT_REGULAR}};
    WEFT_TRY(weft_follower_table(&self->follower, self->into_name, columns, WEFT_COUNT(columns), WEFT_REGULAR,
                                 &self->into, error));
    char name[64];
    (void)snprintf(name, sizeof name, "%s_rows", self->into_name);
    return weft_follower_table(&self->follower, name, NULL, 0, WEFT_PARTITION_KEY, &self->counted, error);
}

static weft_status start(void *context, weft_error *error) {
    totals *self = context;
    const weft_table *table = self->follower.table = weft->table->find(self->table_name);
    if (!table)
        return weft_fail(error, WEFT_CONFIG, "there is no table %s: create it, and reload", self->table_name);
    if (!(self->by = weft->table->column_written(table, self->by_name, error)) ||
        !(self->sum = weft->table->column_written(table, self->sum_name, error)))
        return error->status;
    weft_kind kind = weft->type->kind(weft->column->type(self->sum));
    if (kind != WEFT_BIGINT && kind != WEFT_INT)
        return weft_fail(error, WEFT_CONFIG, "%s must be a bigint or an int", self->sum_name);
    if (weft->column->role(self->by) == WEFT_STATIC || weft->column->role(self->sum) == WEFT_STATIC)
        return weft_fail(error, WEFT_CONFIG, "%s and %s must not be static", self->by_name, self->sum_name);
    WEFT_TRY(make_tables(self, error));
    return weft_follow(&self->follower,
                       weft_bytes_hash(weft_bytes_str(self->sum_name), weft->table->id(self->into)), error);
}

static void *configure(weft_plugin *plugin, const weft_node *settings) {
    totals *self = WEFT_NEW(totals, 1);
    self->follower = (weft_follower){plugin, .visit = keep, .context = self};
    self->table_name = weft->config->text(weft->config->need(settings, "table"), "");
    self->by_name = weft->config->text(weft->config->need(settings, "by"), "");
    self->sum_name = weft->config->text(weft->config->need(settings, "sum"), "");
    self->into_name = weft->config->text(weft->config->need(settings, "into"), "");
    weft->advise->row_claim(plugin, claim, WEFT_WATCHED | WEFT_ON_EXPIRY);
    weft->advise->row_change(plugin, keep, WEFT_WATCHED | WEFT_ON_EXPIRY);
    weft->advise->schema_pre(plugin, keep_columns, WEFT_WATCHED);
    weft->advise->schema_post(plugin, recount, WEFT_WATCHED);
    return self;
}

WEFT_PLUGIN(.version = "1.0", .configure = configure, .start = start, .destroy = free);
