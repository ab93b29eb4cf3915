/* Rows private to a tenant: a user reads, writes and deletes only the rows that carry its name.
 *
 * The name is a column of the partition key. So tenants share no key, static row or range, and whether a
 * write is refused depends on the statement alone, never on what another tenant has stored. */
#include <weft/plugin.h>

typedef struct tenancy {
    const char *column;
    const char **operators;
    size_t operator_count;
} tenancy;

static bool is_operator(const tenancy *self, const char *user) {
    for (size_t i = 0; i < self->operator_count; i++)
        if (strcmp(self->operators[i], user) == 0)
            return true;
    return false;
}

/* A table that the pointcut selects and that lacks the column is closed to tenants. */
static weft_status find_column(const tenancy *self, const weft_table *table, const weft_column **column,
                               weft_error *error) {
    *column = weft->table->column_written(table, self->column, NULL);
    if (!*column || weft->column->role(*column) != WEFT_PARTITION_KEY ||
        weft->type->kind(weft->column->type(*column)) != WEFT_TEXT)
        return weft_fail(error, WEFT_UNAUTHORIZED,
                         "%s.%s is closed to tenants: its partition key has no text column %s",
                         weft->table->keyspace(table), weft->table->name(table), self->column);
    return WEFT_OK;
}

/* read.pre: the host holds every row against this, however the client came by it. */
static weft_status narrow(void *context, weft_reading *reading, weft_error *error) {
    const tenancy *self = context;
    const char *user = weft->request->user(weft->reading->request(reading));
    if (is_operator(self, user))
        return WEFT_OK;
    const weft_column *column;
    WEFT_TRY(find_column(self, weft->reading->table(reading), &column, error));
    weft_bytes name = weft_bytes_str(user);
    return weft->reading->restrict_to(reading, column, WEFT_EQ, &name, 1, error);
}

/* mutation.pre: every kind of write and delete names its partition. */
static weft_status guard_rows(void *context, weft_mutation *mutation, weft_error *error) {
    const tenancy *self = context;
    const char *user = weft->mutation->user(mutation);
    if (is_operator(self, user))
        return WEFT_OK;
    const weft_column *column;
    WEFT_TRY(find_column(self, weft->mutation->table(mutation), &column, error));
    if (!weft_bytes_equal(weft->mutation->value(mutation, column), weft_bytes_str(user)))
        return weft_fail(error, WEFT_UNAUTHORIZED, "user \"%s\" may write only where %s is its own name",
                         user, self->column);
    return WEFT_OK;
}

/* schema.pre: TRUNCATE, DROP and ALTER reach every tenant's rows, and a new index reads them. */
static weft_status guard_table(void *context, weft_ddl *ddl, weft_error *error) {
    const tenancy *self = context;
    const weft_table *table = weft->ddl->before(ddl);
    if (table && !is_operator(self, weft->request->user(weft->ddl->request(ddl))))
        return weft_fail(error, WEFT_UNAUTHORIZED, "tenants share %s.%s, so only an operator may change it",
                         weft->table->keyspace(table), weft->table->name(table));
    return WEFT_OK;
}

static void *configure(weft_plugin *plugin, const weft_node *settings) {
    tenancy *self = WEFT_NEW(tenancy, 1);
    self->column = weft->config->text(weft->config->get(settings, "column"), "tenant");
    const weft_node *operators = weft->config->get(settings, "operators");
    self->operator_count = weft->config->count(operators, WEFT_SEQUENCE);
    self->operators = WEFT_NEW(const char *, self->operator_count + 1);
    for (size_t i = 0; i < self->operator_count; i++)
        self->operators[i] = weft->config->text(weft->config->item(operators, i), "");
    weft->advise->read_pre(plugin, narrow, 0);
    weft->advise->mutation_pre(plugin, guard_rows, 0);
    weft->advise->schema_pre(plugin, guard_table, 0);
    return self;
}

static void destroy(void *context) {
    tenancy *self = context;
    free(self->operators);
    free(self);
}

WEFT_PLUGIN(.version = "1.0", .configure = configure, .destroy = destroy);
