/* Writes CQL for Cassandra, and turns ranges in a table's order into relations on its values. */
#include "host/engine/cassandra/driver/builder.h"

#include "host/model/value.h"

#include <inttypes.h>

void builder_add(cql_builder *self, const char *text) {
    weft_buf_add_str(&self->text, text);
}

void builder_name(cql_builder *self, const char *text, const char *name) {
    builder_add(self, text);
    builder_add(self, "\"");
    for (const char *quote = NULL; (quote = strchr(name, '"')); name = quote + 1) {
        weft_buf_add(&self->text, weft_bytes_of(name, (size_t)(quote - name)));
        builder_add(self, "\"\"");
    }
    builder_add(self, name);
    builder_add(self, "\"");
}

const char *native_name(const weft_table *table, char room[NATIVE_NAME_SIZE]) {
    if (!table->owner)
        return table->name;
    (void)snprintf(room, NATIVE_NAME_SIZE, "weft_%016" PRIx64, table->id);
    return room;
}

void builder_table(cql_builder *self, const char *text, const weft_table *table) {
    char room[NATIVE_NAME_SIZE];
    builder_name(self, text, table->keyspace);
    builder_name(self, ".", native_name(table, room));
}

void builder_bind(cql_builder *self, const char *text, weft_bytes value) {
    builder_add(self, text);
    builder_add(self, "?");
    WEFT_ARENA_PUSH(self->arena, self->values, self->value_count, value);
}

void builder_number(cql_builder *self, const char *text, int64_t number, size_t width) {
    builder_bind(self, text, weft_arena_int(self->arena, number, width));
}

void builder_columns(cql_builder *self, const char *text, const weft_table *table, size_t count) {
    for (size_t i = 0; i < count; i++)
        builder_name(self, i ? "," : text, table->columns[i].name);
}

void builder_where(cql_builder *self, const weft_table *table, const weft_bytes *key, size_t count) {
    for (size_t i = 0; i < count; i++) {
        builder_name(self, i ? " AND " : " WHERE ", table->columns[i].name);
        builder_bind(self, "=", key[i]);
    }
}

static void append_bound(cql_builder *self, const weft_column *columns, weft_bound bound, bool is_start) {
    static const char *const relations[2][2] = {{")<=(", ")<("}, {")>=(", ")>("}};
    for (size_t i = 0; i < bound.count; i++)
        builder_name(self, i ? "," : " AND (", columns[i].name);
    for (size_t i = 0; i < bound.count; i++)
        builder_bind(self, i ? "," : relations[is_start != columns->descending][bound.exclusive],
                     bound.values[i]);
    builder_add(self, bound.count ? ")" : "");
}

void builder_span(cql_builder *self, const weft_table *table, const span *rows) {
    const weft_column *clustering = table->columns + table->partition_count;
    for (size_t i = 0; i < rows->prefix_count; i++) {
        builder_name(self, " AND ", clustering[i].name);
        builder_bind(self, "=", rows->prefix[i]);
    }
    append_bound(self, clustering + rows->prefix_count, rows->start, true);
    append_bound(self, clustering + rows->prefix_count, rows->end, false);
}

client_statement *builder_finish(cql_builder *self) {
    client_statement *finished = WEFT_ARENA_NEW(self->arena, client_statement, 1);
    *finished = (client_statement){weft_arena_take(self->arena, &self->text), WEFT_NULL, self->values,
                                   self->value_count};
    return finished;
}

typedef struct splitter {
    const weft_column *clustering;
    weft_arena *arena;
    span *spans;
    size_t count;
} splitter;

static bool runs_one_way(const weft_column *columns, size_t count) {
    for (size_t i = 1; i < count; i++)
        if (columns[i].descending != columns[0].descending)
            return false;
    return true;
}

static weft_bound bound_rest(weft_bound bound) {
    return (weft_bound){bound.values + 1, bound.count - 1, bound.exclusive};
}

/* The bound on the first column that leaves out whatever a longer bound shares with it. */
static weft_bound bound_head(weft_bound bound) {
    return bound.count > 1 ? (weft_bound){bound.values, 1, true} : bound;
}

/* The bounds begin at column `depth`, and `prefix` has the values before it. */
static void split(splitter *self, const weft_bytes *prefix, size_t depth, weft_bound start, weft_bound end) {
    const weft_column *column = self->clustering + depth;
    if (start.count && end.count) {
        int order = value_compare(column->type, start.values[0], end.values[0]);
        if (column->descending ? order < 0 : order > 0)
            return;
        if (order == 0) {
            if (!(start.count == 1 && start.exclusive) && !(end.count == 1 && end.exclusive))
                split(self, start.values - depth, depth + 1, bound_rest(start), bound_rest(end));
            return;
        }
    }
    if (runs_one_way(column, start.count > end.count ? start.count : end.count)) {
        WEFT_ARENA_PUSH(self->arena, self->spans, self->count, (span){prefix, depth, start, end});
        return;
    }
    if (start.count > 1)
        split(self, start.values - depth, depth + 1, bound_rest(start), (weft_bound){0});
    split(self, prefix, depth, bound_head(start), bound_head(end));
    if (end.count > 1)
        split(self, end.values - depth, depth + 1, (weft_bound){0}, bound_rest(end));
}

size_t spans_between(const weft_table *table, weft_bound start, weft_bound end, span **spans,
                     weft_arena *arena) {
    splitter self = {table->columns + table->partition_count, arena};
    split(&self, NULL, 0, start, end);
    *spans = self.spans;
    return self.count;
}
