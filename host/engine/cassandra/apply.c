/* A mutation is usually one statement. It takes several where its edits differ in timestamp or TTL,
 * where they meet in one column, or where its range is of several spans. */
#include "host/engine/cassandra/apply.h"

#include "host/engine/cassandra/deferred.h"
#include "host/engine/cassandra/sentence.h"

typedef struct script {
    weft_arena *arena;
    int64_t list_lead;
    client_statement *statements;
    size_t count;
} script;

static void finish(script *self, sentence *out) {
    client_statement finished = *sentence_end(out);
    WEFT_ARENA_PUSH(self->arena, self->statements, self->count, finished);
}

/* Cassandra stamps what is done to counters itself. A `ttl` below 0 is left out. */
static void say_using(sentence *out, const weft_table *table, int64_t timestamp, int32_t ttl) {
    if (table->has_counters)
        return;
    sentence_number(out, " USING TIMESTAMP ", timestamp, 8);
    if (ttl >= 0)
        sentence_number(out, " AND TTL ", ttl, 4);
}

static size_t key_length(const weft_mutation *mutation, bool statics_only) {
    return statics_only ? mutation->table->partition_count : mutation->table->key_count;
}

static int64_t timestamp_of(const script *self, const edit *change) {
    return change->timestamp + (edits_list(change) ? self->list_lead : 0);
}

static void add_delete(script *self, const weft_mutation *mutation) {
    const weft_table *table = mutation->table;
    span *spans = &(span){0};
    size_t count = 1;
    if (mutation->kind == WEFT_DELETE_RANGE)
        count = spans_between(table, mutation->start, mutation->end, &spans, self->arena);
    for (size_t i = 0; i < count; i++) {
        sentence out = {self->arena};
        sentence_table(&out, "DELETE FROM ", table);
        say_using(&out, table, mutation->timestamp, -1);
        sentence_where(&out, table, mutation->key, key_length(mutation, mutation->kind != WEFT_DELETE_ROW));
        sentence_span(&out, table, &spans[i]);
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
        if (repeats || change->op != EDIT_SET || timestamp_of(self, change) != mutation->timestamp ||
            change->ttl != mutation->ttl)
            break;
    }
    sentence out = {self->arena};
    sentence_table(&out, "INSERT INTO ", table);
    sentence_columns(&out, "(", table, table->key_count);
    for (size_t i = 0; i < count; i++)
        sentence_name(&out, ",", mutation->edits[i].column->name);
    for (size_t i = 0; i < table->key_count; i++)
        sentence_bind(&out, i ? "," : ") VALUES (", mutation->key[i]);
    for (size_t i = 0; i < count; i++)
        sentence_bind(&out, ",", mutation->edits[i].value);
    sentence_say(&out, ")");
    say_using(&out, table, mutation->timestamp, mutation->ttl);
    finish(self, &out);
    return count;
}

static bool is_deletion(const edit *change) {
    return change->op == EDIT_DELETE || (change->op == EDIT_ELEMENT && !change->value.data);
}

static void say_target(sentence *out, const char *words, const edit *change) {
    const weft_type *type = change->column->type;
    sentence_name(out, words, change->column->name);
    if (change->op == EDIT_ELEMENT && type->kind == WEFT_UDT) {
        sentence_name(out, ".", type->fields[weft_bytes_int(change->element)]);
    } else if (change->op == EDIT_ELEMENT) {
        sentence_bind(out, "[", change->element);
        sentence_say(out, "]");
    }
}

static void say_assignment(sentence *out, const char *words, const edit *change) {
    say_target(out, words, change);
    if (change->op == EDIT_ADD || change->op == EDIT_SUBTRACT) {
        sentence_name(out, "=", change->column->name);
        sentence_bind(out, change->op == EDIT_ADD ? "+" : "-", change->value);
        return;
    }
    sentence_bind(out, "=", change->value);
    if (change->op == EDIT_PREPEND)
        sentence_name(out, "+", change->column->name);
}

static bool can_join(const script *self, const edit *run, size_t count) {
    const edit *next = &run[count];
    for (size_t i = 0; i < count; i++)
        if (run[i].column == next->column)
            return false;
    return is_deletion(run) == is_deletion(next) && run->ttl == next->ttl &&
           timestamp_of(self, run) == timestamp_of(self, next);
}

/* Takes the edits from `first` on that one UPDATE or DELETE can carry, and returns how many. */
static size_t add_edits(script *self, const weft_mutation *mutation, size_t first) {
    const edit *run = mutation->edits + first;
    size_t count = 1;
    while (first + count < mutation->edit_count && can_join(self, run, count))
        count++;

    sentence out = {self->arena};
    if (is_deletion(run)) {
        for (size_t i = 0; i < count; i++)
            say_target(&out, i ? "," : "DELETE ", &run[i]);
        sentence_table(&out, " FROM ", mutation->table);
        say_using(&out, mutation->table, timestamp_of(self, run), -1);
    } else {
        sentence_table(&out, "UPDATE ", mutation->table);
        say_using(&out, mutation->table, timestamp_of(self, run), run->ttl);
        for (size_t i = 0; i < count; i++)
            say_assignment(&out, i ? "," : " SET ", &run[i]);
    }
    bool statics_only = true;
    for (size_t i = 0; i < count; i++)
        statics_only &= run[i].column->role == WEFT_STATIC;
    sentence_where(&out, mutation->table, mutation->key, key_length(mutation, statics_only));
    finish(self, &out);
    return count;
}

static weft_status add_mutation(script *self, const weft_mutation *mutation, weft_error *error) {
    for (size_t i = 0; i < mutation->edit_count; i++)
        if (mutation->edits[i].op == EDIT_CELL)
            return weft_fail(error, WEFT_INVALID, "Cassandra cannot be given single cells of %s",
                             mutation->table->full_name);
    if (mutation_deletes_rows(mutation)) {
        add_delete(self, mutation);
        return WEFT_OK;
    }
    size_t done = mutation->kind == WEFT_INSERT && !mutation->statics_only ? add_insert(self, mutation) : 0;
    while (done < mutation->edit_count)
        done += add_edits(self, mutation, done);
    return WEFT_OK;
}

static weft_status send_script(script written, weft_mutation *const *mutations, size_t count,
                               uint16_t consistency, deferral *chance, weft_error *error) {
    for (size_t i = 0; i < count; i++)
        WEFT_TRY(add_mutation(&written, mutations[i], error));
    if (!written.count)
        return WEFT_OK;
    if (written.count > UINT16_MAX)
        return weft_fail(error, WEFT_INVALID, "Cassandra takes at most %d statements in a batch: split it",
                         UINT16_MAX);
    /* Cassandra skips the batch log where one partition makes it needless. */
    errand sent = {written.statements,
                   written.count,
                   mutations[0]->table->has_counters ? BATCH_COUNTER : BATCH_LOGGED,
                   consistency,
                   .table = mutations[0]->table,
                   .partition = mutations[0]->key};
    return deferred_begin(chance, &sent) ? WEFT_OK : cluster_run(&sent, 1, written.arena, error);
}

weft_status apply_mutations(weft_mutation *const *mutations, size_t count, uint16_t consistency,
                            int64_t list_lead, weft_arena *arena, weft_error *error) {
    return send_script((script){arena, list_lead}, mutations, count, consistency, NULL, error);
}

weft_status apply_plainly(const engine_write *write, weft_arena *arena, weft_error *error) {
    return send_script((script){arena}, write->mutations, write->count, write->consistency, write->deferral,
                       error);
}
