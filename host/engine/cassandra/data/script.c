/* A mutation is usually one statement. It takes several where its edits differ in timestamp or TTL,
 * where they meet in one column, or where its range is of several spans. */
#include "host/engine/cassandra/data/script.h"

#include "host/engine/cassandra/driver/builder.h"

static void finish(script *self, cql_builder *out) {
    client_statement finished = *builder_finish(out);
    WEFT_ARENA_PUSH(self->arena, self->statements, self->count, finished);
}

/* Cassandra itself stamps what is done to counters, or under a condition. A `ttl` below 0 is left out. */
static void append_using(const script *self, cql_builder *out, const weft_table *table, int64_t timestamp,
                         int32_t ttl) {
    if (table->has_counters)
        return;
    if (!self->is_guarded)
        builder_number(out, " USING TIMESTAMP ", timestamp, 8);
    if (ttl >= 0)
        builder_number(out, self->is_guarded ? " USING TTL " : " AND TTL ", ttl, 4);
}

static size_t key_length(const weft_mutation *mutation, bool statics_only) {
    return statics_only ? mutation->table->partition_count : mutation->table->key_count;
}

static void add_delete(script *self, const weft_mutation *mutation) {
    const weft_table *table = mutation->table;
    span *spans = &(span){0};
    size_t count = 1;
    if (mutation->kind == WEFT_DELETE_RANGE)
        count = spans_between(table, mutation->start, mutation->end, &spans, self->arena);
    for (size_t i = 0; i < count; i++) {
        cql_builder out = {self->arena};
        builder_table(&out, "DELETE FROM ", table);
        append_using(self, &out, table, mutation->timestamp, -1);
        builder_where(&out, table, mutation->key, key_length(mutation, mutation->kind != WEFT_DELETE_ROW));
        builder_span(&out, table, &spans[i]);
        finish(self, &out);
    }
}

/* Takes the leading edits that an INSERT can carry, and returns how many. */
static size_t add_insert(script *self, const weft_mutation *mutation) {
    const weft_table *table = mutation->table;
    size_t count = 0;
    for (; count < mutation->edit_count; count++) {
        const edit *change = &mutation->edits[count];
        bool repeats = false;
        for (size_t i = 0; i < count; i++)
            repeats |= mutation->edits[i].column == change->column;
        if (repeats || change->op != EDIT_SET || change->timestamp != mutation->timestamp ||
            change->ttl != mutation->ttl)
            break;
    }
    cql_builder out = {self->arena};
    builder_table(&out, "INSERT INTO ", table);
    builder_columns(&out, "(", table, table->key_count);
    for (size_t i = 0; i < count; i++)
        builder_name(&out, ",", mutation->edits[i].column->name);
    for (size_t i = 0; i < table->key_count; i++)
        builder_bind(&out, i ? "," : ") VALUES (", mutation->key[i]);
    for (size_t i = 0; i < count; i++)
        builder_bind(&out, ",", mutation->edits[i].value);
    builder_add(&out, ")");
    append_using(self, &out, table, mutation->timestamp, mutation->ttl);
    finish(self, &out);
    return count;
}

static bool is_deletion(const edit *change) {
    return change->op == EDIT_DELETE || (change->op == EDIT_ELEMENT && !change->value.data);
}

static void append_target(cql_builder *out, const char *text, const edit *change) {
    const weft_type *type = change->column->type;
    builder_name(out, text, change->column->name);
    if (change->op == EDIT_ELEMENT && type->kind == WEFT_UDT) {
        builder_name(out, ".", type->fields[weft_bytes_int(change->element)]);
    } else if (change->op == EDIT_ELEMENT) {
        builder_bind(out, "[", change->element);
        builder_add(out, "]");
    }
}

static void append_assignment(cql_builder *out, const char *text, const edit *change) {
    append_target(out, text, change);
    if (change->op == EDIT_ADD || change->op == EDIT_SUBTRACT) {
        builder_name(out, "=", change->column->name);
        builder_bind(out, change->op == EDIT_ADD ? "+" : "-", change->value);
        return;
    }
    builder_bind(out, "=", change->value);
    if (change->op == EDIT_PREPEND)
        builder_name(out, "+", change->column->name);
}

static bool can_join(const edit *run, size_t count) {
    const edit *next = &run[count];
    for (size_t i = 0; i < count; i++)
        if (run[i].column == next->column)
            return false;
    return is_deletion(run) == is_deletion(next) && run->ttl == next->ttl &&
           run->timestamp == next->timestamp;
}

/* Takes the edits from `first` on that one UPDATE or DELETE can carry, and returns how many. */
static size_t add_edits(script *self, const weft_mutation *mutation, size_t first) {
    const edit *run = mutation->edits + first;
    size_t count = 1;
    while (first + count < mutation->edit_count && can_join(run, count))
        count++;

    cql_builder out = {self->arena};
    if (is_deletion(run)) {
        for (size_t i = 0; i < count; i++)
            append_target(&out, i ? "," : "DELETE ", &run[i]);
        builder_table(&out, " FROM ", mutation->table);
        append_using(self, &out, mutation->table, run->timestamp, -1);
    } else {
        builder_table(&out, "UPDATE ", mutation->table);
        append_using(self, &out, mutation->table, run->timestamp, run->ttl);
        for (size_t i = 0; i < count; i++)
            append_assignment(&out, i ? "," : " SET ", &run[i]);
    }
    bool statics_only = true;
    for (size_t i = 0; i < count; i++)
        statics_only &= run[i].column->role == WEFT_STATIC;
    builder_where(&out, mutation->table, mutation->key, key_length(mutation, statics_only));
    finish(self, &out);
    return count;
}

weft_status script_add_mutation(script *self, const weft_mutation *mutation, weft_error *error) {
    if (mutation_deletes_rows(mutation)) {
        add_delete(self, mutation);
        return WEFT_OK;
    }
    size_t done = mutation->kind == WEFT_INSERT && !mutation->statics_only ? add_insert(self, mutation) : 0;
    while (done < mutation->edit_count)
        done += add_edits(self, mutation, done);
    return WEFT_OK;
}

static const weft_column *any_column(const weft_table *table, weft_role role) {
    for (size_t i = table->key_count; i < table->column_count; i++)
        if (table->columns[i].role == role)
            return &table->columns[i];
    return NULL;
}

/* A condition needs a statement to stand on. That sets a column to "unset", or else repeats what the batch
 * does anyway: it inserts the row that must not exist, or deletes one that has only a key. */
void script_add_guard(script *self, const weft_table *table, const engine_guard *guard) {
    static const weft_bytes unset = {NULL, UNSET_LEN};
    size_t key_count = guard->is_static ? table->partition_count : table->key_count;
    const weft_column *column = any_column(table, guard->is_static ? WEFT_STATIC : WEFT_REGULAR);
    cql_builder out = {self->arena};
    if (guard->must_be_absent) {
        builder_table(&out, "INSERT INTO ", table);
        builder_columns(&out, "(", table, key_count);
        if (guard->is_static)
            builder_name(&out, ",", column->name);
        for (size_t i = 0; i < key_count + guard->is_static; i++)
            builder_bind(&out, i ? "," : ") VALUES (", i < key_count ? guard->key[i] : unset);
        builder_number(&out, ") IF NOT EXISTS USING TTL ", guard->ttl, 4);
        finish(self, &out);
        return;
    }
    builder_table(&out, column ? "UPDATE " : "DELETE FROM ", table);
    if (column) {
        builder_name(&out, " SET ", column->name);
        builder_bind(&out, "=", unset);
    }
    builder_where(&out, table, guard->key, key_count);
    for (size_t i = 0; i < guard->count; i++) {
        builder_name(&out, i ? " AND " : " IF ", guard->columns[i]->name);
        builder_bind(&out, "=", guard->values[i]);
    }
    builder_add(&out, guard->count ? "" : " IF EXISTS");
    finish(self, &out);
}
