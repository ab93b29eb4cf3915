/* Who changed what: see weft.yaml. Each change lands in the trail together with its row. The trail belongs to
 * no one table, so TRUNCATE and DROP leave it alone, and are noted in it.
 *
 *     SELECT * FROM audit.changes WHERE source = 'shop.users' AND row_key = '{"id":7}'
 */
#include <weft/plugin.h>

typedef struct audit {
    weft_plugin *plugin;
    const char *keyspace, *name;
    char full_name[128];
    const weft_table *trail;
} audit;

/* The trail's key, and then its other columns by name. */
enum { SOURCE, ROW_KEY, REQUEST, WHAT, ADDRESS, AFTER, BEFORE, USER, COLUMN_COUNT };
static const char *const column_names[] = {"source",  "row_key", "request", "what",
                                           "address", "after",   "before",  "user"};

static const char *const statements[] = {[WEFT_CREATE_TABLE] = "create table",
                                         [WEFT_ALTER_TABLE] = "alter table",
                                         [WEFT_DROP_TABLE] = "drop table",
                                         [WEFT_TRUNCATE] = "truncate"};

/* The first `count` values as a JSON object. */
static weft_bytes json_of(const weft_table *table, const weft_bytes *values, size_t count,
                          weft_arena *arena) {
    weft_buf out = {0};
    for (size_t i = 0; i < count; i++) {
        const weft_column *column = weft->table->column(table, i);
        weft_buf_add_str(&out, i ? "," : "{");
        weft->value->json(weft->type->scalar(WEFT_TEXT), weft_bytes_str(weft->column->name(column)), &out);
        weft_buf_add_str(&out, ":");
        weft->value->json(weft->column->type(column), values[i], &out);
    }
    weft_buf_add_str(&out, "}");
    return weft_arena_take(arena, &out);
}

static weft_bytes json_of_row(const weft_row *row, weft_arena *arena) {
    const weft_table *table = row ? weft->row->table(row) : NULL;
    return row ? json_of(table, weft->row->values(row), weft->table->column_count(table), arena) : WEFT_NULL;
}

/* As JSON a key can outgrow the trail's. Then its hash stands for it, and `before` and `after` have it whole.
 */
static weft_bytes key_of(const weft_change *change, weft_arena *arena) {
    const weft_table *table = weft->change->table(change);
    weft_bytes key = json_of(table, weft->change->key(change), weft->table->key_count(table), arena);
    unsigned long long hash = weft_bytes_hash(key, 0);
    return key.len <= 60000 ? key : weft_bytes_str(weft_arena_printf(arena, "#%016llx", hash));
}

/* An entry's key comes from the request's id, so a write that is finished after a crash makes no second. */
static void enter(const audit *self, weft_batch *batch, weft_request *request, const weft_table *table,
                  weft_bytes *entry, weft_arena *arena) {
    entry[SOURCE] = weft_bytes_str(
        weft_arena_printf(arena, "%s.%s", weft->table->keyspace(table), weft->table->name(table)));
    entry[REQUEST] = weft->request->id(request);
    entry[USER] = weft_bytes_str(weft->request->user(request));
    entry[ADDRESS] = weft_bytes_str(weft->request->address(request));
    weft->derived->put(batch, self->trail, entry, WEFT_NEVER);
}

static void note_change(void *self, const weft_change *change) {
    const weft_table *table = weft->change->table(change);
    const weft_row *before = weft->change->before(change), *after = weft->change->after(change);
    const char *what = !before ? "insert" : after ? "update" : "delete";
    weft_arena *arena = weft->change->arena(change);
    weft_bytes entry[COLUMN_COUNT] = {
        [ROW_KEY] = key_of(change, arena),
        [WHAT] = weft_bytes_str(weft->change->cause(change) == WEFT_BY_EXPIRY ? "expiry" : what),
        [BEFORE] = json_of_row(before, arena),
        [AFTER] = json_of_row(after, arena)};
    enter(self, weft->change->batch(change), weft->change->request(change), table, entry, arena);
}

static weft_status has_trail(void *context, weft_error *error) {
    const audit *self = context;
    if (weft->table->find(self->full_name) == self->trail)
        return WEFT_OK;
    return weft_fail(error, WEFT_UNAVAILABLE, "the trail %s is gone: make its keyspace, and restart",
                     self->full_name);
}

/* This also makes the plugin a guard: while it is not running, the writes that it would miss are refused. */
static weft_status need_trail(void *self, weft_mutation *mutation, weft_error *error) {
    return has_trail(self, error);
}

static weft_status note_statement(const audit *self, weft_request *request, const weft_table *table,
                                  const char *what, weft_error *error) {
    weft_batch *batch = weft->batch->begin(self->plugin);
    weft_bytes entry[COLUMN_COUNT] = {[ROW_KEY] = weft_bytes_str("{}"), [WHAT] = weft_bytes_str(what)};
    enter(self, batch, request, table, entry, weft->request->arena(request, self->plugin));
    return weft->batch->commit(batch, true, error);
}

/* Noted beforehand, so that no crash can hide it... */
static weft_status note_schema(void *context, weft_ddl *ddl, weft_error *error) {
    const audit *self = context;
    weft_ddl_kind kind = weft->ddl->kind(ddl);
    if (kind >= WEFT_COUNT(statements) || !statements[kind])
        return WEFT_OK;
    WEFT_TRY(has_trail(context, error));
    const weft_table *table = weft->ddl->before(ddl) ? weft->ddl->before(ddl) : weft->ddl->after(ddl);
    *weft->request->slot(weft->ddl->request(ddl), self->plugin) = (void *)table;
    return note_statement(self, weft->ddl->request(ddl), table, statements[kind], error);
}

/* ...and again if it has failed. */
static void note_failure(void *context, weft_request *request, const weft_error *failure) {
    const audit *self = context;
    weft_error error;
    if (failure && note_statement(self, request, *weft->request->slot(request, self->plugin), "failed",
                                  &error) != WEFT_OK)
        weft->plugin->say(self->plugin, WEFT_WARNING, "%s", error.message);
}

static weft_status start(void *context, weft_error *error) {
    audit *self = context;
    self->trail = weft->table->find(self->full_name);
    const char *owner = self->trail ? weft->table->owner(self->trail) : NULL;
    if (owner && strcmp(owner, weft->plugin->name(self->plugin)) == 0)
        return WEFT_OK;
    weft_derived_column columns[COLUMN_COUNT];
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        columns[i] = (weft_derived_column){column_names[i],
                                           weft->type->scalar(i == REQUEST ? WEFT_TIMEUUID : WEFT_TEXT),
                                           i < REQUEST ? WEFT_PARTITION_KEY
                                           : i <= WHAT ? WEFT_CLUSTERING
                                                       : WEFT_REGULAR};
    return weft->derived->create_apart(self->plugin, self->keyspace, self->name, columns, COLUMN_COUNT,
                                       &self->trail, error);
}

static void *configure(weft_plugin *plugin, const weft_node *settings) {
    audit *self = WEFT_NEW(audit, 1);
    self->plugin = plugin;
    self->keyspace = weft->config->text(weft->config->need(settings, "keyspace"), "");
    self->name = weft->config->text(weft->config->get(settings, "trail"), "changes");
    (void)snprintf(self->full_name, sizeof self->full_name, "\"%s\".\"%s\"", self->keyspace, self->name);
    weft->advise->mutation_pre(plugin, need_trail, 0);
    weft->advise->row_change(plugin, note_change, WEFT_ON_EXPIRY);
    weft->advise->schema_pre(plugin, note_schema, 0);
    weft->advise->request_end(plugin, note_failure);
    return self;
}

WEFT_PLUGIN(.version = "1.0", .configure = configure, .start = start, .destroy = free, .health = has_trail);
