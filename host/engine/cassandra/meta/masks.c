/* A mask is any function, even a user's, so the cluster is asked to apply it. */
#include "host/engine/cassandra/meta/masks.h"

#include "host/engine/cassandra/driver/builder.h"
#include "host/engine/cassandra/driver/cluster.h"
#include "host/engine/cassandra/meta/roles.h"
#include "host/model/catalog.h"
#include "host/model/elements.h"
#include "host/model/value_text.h"

/* A row of system_schema.column_masks. Its arguments, after the column's value, are three lists. */
typedef struct mask {
    const char *keyspace, *table, *column, *function_keyspace, *function;
    weft_bytes types, texts, nulls;
} mask;

static struct {
    const engine_host *host;
    pthread_mutex_t lock; /* Over the rest. Nothing is locked after it. */
    mask *all;
    atomic_size_t count;
    weft_arena arena;
} masks = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* The names last for good. */
static mask copy_of(mask from, weft_arena *arena) {
    from.types = weft_arena_copy(arena, from.types);
    from.texts = weft_arena_copy(arena, from.texts);
    from.nulls = weft_arena_copy(arena, from.nulls);
    return from;
}

void masks_follow(const native_schema *schema) {
    const native_rows *rows = &schema->masks;
    weft_arena arena = {0};
    mask *all = WEFT_ARENA_NEW(&arena, mask, rows->count);
    for (size_t i = 0; i < rows->count; i++)
        all[i] = copy_of((mask){name_seal(native_text(schema, rows, i, "keyspace_name")),
                                name_seal(native_text(schema, rows, i, "table_name")),
                                name_seal(native_text(schema, rows, i, "column_name")),
                                name_seal(native_text(schema, rows, i, "function_keyspace")),
                                name_seal(native_text(schema, rows, i, "function_name")),
                                native_value(rows, i, "function_argument_types"),
                                native_value(rows, i, "function_argument_values"),
                                native_value(rows, i, "function_argument_nulls")},
                         &arena);
    pthread_mutex_lock(&masks.lock);
    if (!masks.host)
        masks.host = schema->host;
    weft_arena_free(&masks.arena);
    masks.arena = arena;
    masks.all = all;
    masks.count = rows->count;
    pthread_mutex_unlock(&masks.lock);
}

void masks_close(void) {
    masks.count = 0;
    weft_arena_free(&masks.arena);
}

/* Copies the masks of a table or, with NULL, all of them. Returns how many. */
static size_t list_masks(const weft_table *table, mask **found, weft_arena *arena) {
    size_t count = 0;
    *found = NULL;
    if (!masks.count)
        return 0;
    char room[NATIVE_NAME_SIZE];
    const char *name = table ? native_name(table, room) : NULL;
    pthread_mutex_lock(&masks.lock);
    for (const mask *each = masks.all; each < masks.all + masks.count; each++)
        if (!table || (strcmp(each->table, name) == 0 && strcmp(each->keyspace, table->keyspace) == 0))
            WEFT_ARENA_PUSH(arena, *found, count, copy_of(*each, arena));
    pthread_mutex_unlock(&masks.lock);
    return count;
}

/* A column that the definition lacks may be one of its own under a new name. */
static weft_status column_of(const weft_table *table, const mask *of, const weft_column **column,
                             weft_error *error) {
    *column = table_column_named(table, of->column, NULL);
    if (*column)
        return WEFT_OK;
    if (catalog_refusal(table->keyspace, table->name))
        return catalog_no_table(table->keyspace, table->name, error);
    return weft_fail(error, WEFT_OVERLOADED, "%s has just changed; try again", table->full_name);
}

weft_status masks_of_columns(const weft_table *table, const bool **masked, weft_arena *arena,
                             weft_error *error) {
    mask *found;
    size_t count = list_masks(table, &found, arena);
    bool *flags = count ? WEFT_ARENA_NEW(arena, bool, table->column_count) : NULL;
    for (size_t i = 0; i < count; i++) {
        const weft_column *column;
        WEFT_TRY(column_of(table, &found[i], &column, error));
        flags[column->position] = true;
    }
    *masked = flags;
    return WEFT_OK;
}

static weft_status read_argument(const weft_type *type, weft_bytes text, weft_bytes *value, weft_arena *arena,
                                 weft_error *error);

/* Fields have colons between them, `@` for null, and a backslash before a colon or an `@` of their own. */
static weft_status read_fields(const weft_type *type, weft_bytes text, weft_bytes *value, weft_arena *arena,
                               weft_error *error) {
    weft_bytes *fields = WEFT_ARENA_NEW(arena, weft_bytes, type->count);
    size_t count = 0;
    for (size_t at = 0; at <= text.len && count < type->count; at++, count++) {
        weft_buf field = {0};
        size_t start = at;
        for (; at < text.len && text.data[at] != ':'; at++) {
            at += text.data[at] == '\\' && at + 1 < text.len &&
                  (text.data[at + 1] == ':' || text.data[at + 1] == '@');
            weft_buf_add_int(&field, text.data[at], 1);
        }
        weft_bytes plain = weft_arena_take(arena, &field);
        if (at - start != 1 || text.data[start] != '@')
            WEFT_TRY(read_argument(type->parameters[count], plain, &fields[count], arena, error));
    }
    *value = elements_join(type, fields, count, arena);
    return WEFT_OK;
}

/* A vector's elements have commas between them. */
static weft_status read_vector(const weft_type *type, weft_bytes text, weft_bytes *value, weft_arena *arena,
                               weft_error *error) {
    weft_values all = {0};
    for (const char *at = (const char *)weft_arena_copy(arena, text).data; *(at += strspn(at, "[], "));) {
        weft_bytes word = weft_bytes_of(at, strcspn(at, ",]")), element;
        WEFT_TRY(read_argument(type->parameters[0], word, &element, arena, error));
        WEFT_ARENA_PUSH(arena, all.items, all.count, element);
        at += word.len;
    }
    WEFT_TRY(elements_check_vector(type, all.items, all.count, error));
    *value = elements_join(type, all.items, all.count, arena);
    return WEFT_OK;
}

/* As the schema table spells it: a blob or a collection is its bytes in hex. */
static weft_status read_argument(const weft_type *type, weft_bytes text, weft_bytes *value, weft_arena *arena,
                                 weft_error *error) {
    if (type->kind == WEFT_UDT || type->kind == WEFT_TUPLE)
        return read_fields(type, text, value, arena, error);
    if (type->kind == WEFT_VECTOR)
        return read_vector(type, text, value, arena, error);
    if (type->kind != WEFT_BLOB && !type_is_collection(type))
        return value_from_text(type, text, value, arena, error);
    weft_buf bytes = {0};
    bool is_hex = hex_decode(text, &bytes);
    *value = weft_arena_take(arena, &bytes);
    return is_hex ? WEFT_OK : weft_fail(error, WEFT_INVALID, "an argument is not in hex");
}

/* A SELECT of each mask's function, on values that are bound. */
typedef struct masking {
    cql_builder out;
    bool names_user_type;
} masking;

static void add_argument(masking *self, const char *text, const weft_type *type, weft_bytes value) {
    self->names_user_type |= type_holds_user_type(type);
    weft_buf_printf(&self->out.text, "%s(", text);
    type_name(type, &self->out.text);
    builder_bind(&self->out, ")", value);
}

static weft_status add_call(masking *self, const mask *applied, const weft_column *column, weft_bytes value,
                            weft_error *error) {
    weft_arena *arena = self->out.arena;
    builder_name(&self->out, self->out.text.len ? "," : "SELECT ", applied->function_keyspace);
    builder_name(&self->out, ".", applied->function);
    add_argument(self, "(", column->type, value);
    weft_reader types = {applied->types}, texts = {applied->texts}, nulls = {applied->nulls};
    (void)weft_read_int(&texts, 4);
    (void)weft_read_int(&nulls, 4);
    for (int64_t left = weft_read_int(&types, 4); left > 0 && !types.failed; left--) {
        const weft_type *type;
        WEFT_TRY(masks.host->parse_type(weft_read_value(&types), applied->keyspace, arena, &type, error));
        weft_bytes text = weft_read_value(&texts), argument = WEFT_NULL;
        if (!weft_bytes_int(weft_read_value(&nulls)))
            WEFT_TRY(read_argument(type, text, &argument, arena, error));
        add_argument(self, ",", type, argument);
    }
    builder_add(&self->out, ")");
    return WEFT_OK;
}

static weft_status ask_cluster(masking *self, const weft_table *table, const mask *found, size_t count,
                               weft_bytes *values, weft_error *error) {
    weft_arena *arena = self->out.arena;
    const weft_column **columns = WEFT_ARENA_NEW(arena, const weft_column *, count);
    for (size_t i = 0; i < count; i++) {
        WEFT_TRY(column_of(table, &found[i], &columns[i], error));
        WEFT_TRY(add_call(self, &found[i], columns[i], values[columns[i]->position], error));
    }
    /* A user type can be named only in a query of its keyspace. If the partition has gone, all is null. */
    if (self->names_user_type) {
        builder_table(&self->out, " FROM ", table);
        builder_where(&self->out, table, values, table->partition_count);
    } else {
        builder_add(&self->out, " FROM system.local WHERE key='local'");
    }
    builder_add(&self->out, " LIMIT 1");
    cluster_request sent = {builder_finish(&self->out), 1, .idempotent = true,
                            .consistency = self->names_user_type ? CLIENT_LOCAL_QUORUM : CLIENT_ONE};
    WEFT_TRY(cluster_run(&sent, 1, arena, error));
    for (size_t i = 0; i < count; i++)
        values[columns[i]->position] =
            sent.reply.row_count && i < sent.reply.column_count ? sent.reply.values[i] : WEFT_NULL;
    return WEFT_OK;
}

weft_status masks_apply(const weft_table *table, weft_bytes *values, weft_arena *arena, weft_error *error) {
    mask *found;
    size_t count = list_masks(table, &found, arena);
    masking self = {{arena}};
    weft_status status = count ? ask_cluster(&self, table, found, count, values, error) : WEFT_OK;
    weft_buf_free(&self.out.text);
    if (status == WEFT_OK || status == WEFT_UNAUTHORIZED)
        return status;
    /* The cluster's own words could quote the clear value. */
    return weft_fail(error, status == WEFT_TIMEOUT ? WEFT_UNAVAILABLE : status,
                     "the cluster did not apply the masks of %s", table->full_name);
}

bool masks_are_due(const weft_table *derived) {
    const weft_table *base = derived->owner ? catalog_table_by_id(derived->base_id) : NULL;
    weft_arena arena = {0};
    bool due = base && list_masks(base, &(mask *){NULL}, &arena);
    weft_arena_free(&arena);
    return due;
}

static weft_status cover(const weft_table *derived, weft_arena *arena, weft_error *error) {
    const bool *masked;
    WEFT_TRY(masks_of_columns(derived, &masked, arena, error));
    for (size_t i = 0; i < derived->column_count; i++) {
        if (masked && masked[i])
            continue;
        cql_builder out = {arena};
        builder_table(&out, "ALTER TABLE IF EXISTS ", derived);
        builder_name(&out, " ALTER ", derived->columns[i].name);
        builder_add(&out, " MASKED WITH DEFAULT");
        WEFT_TRY(cluster_define((const char *)builder_finish(&out)->text.data, error));
    }
    return WEFT_OK;
}

weft_status masks_cover_derived(weft_error *error) {
    weft_arena arena = {0};
    const weft_table **tables = NULL;
    weft_status status = WEFT_OK;
    for (size_t i = masks.count ? catalog_tables(NULL, &tables, &arena) : 0; status == WEFT_OK && i--;)
        if (masks_are_due(tables[i]))
            status = cover(tables[i], &arena, error);
    weft_arena_free(&arena);
    return status;
}

weft_status masks_hash_access(uint64_t *hash, weft_error *error) {
    weft_arena arena = {0};
    mask *found;
    weft_status status = WEFT_OK;
    for (size_t i = 0, count = list_masks(NULL, &found, &arena); status == WEFT_OK && i < count; i++) {
        bool may = false;
        status = roles_own_may_unmask((data_resource){found[i].keyspace, found[i].table}, false, &may, error);
        if (!may)
            *hash = weft_bytes_hash(weft_bytes_str(found[i].table), *hash);
    }
    weft_arena_free(&arena);
    return status;
}
