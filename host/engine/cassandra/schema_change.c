/* Carries out a schema statement's steps as CQL, from the difference between two definitions. */
#include "host/engine/cassandra/schema.h"

#include "host/engine/cassandra/cluster.h"
#include "host/engine/cassandra/journal.h"
#include "host/engine/cassandra/native.h"
#include "host/engine/cassandra/shadows.h"
#include "host/model/catalog.h"
#include "host/model/clock.h"
#include "host/model/schema_codec.h"
#include "host/model/schema_text.h"
#include "host/model/value_text.h"

const shelf_part notes_shelf = {"tables"};

weft_status schema_note(uint64_t id, const weft_table *table, weft_error *error) {
    weft_arena arena = {0};
    weft_buf note = {0};
    if (table)
        schema_encode(&(weft_ddl){.after = (weft_table *)table}, &note);
    effect rows[] = {shelf_put(notes_shelf, weft_arena_int(&arena, (int64_t)id, 8),
                               weft_bytes_of(note.data, note.len), &arena),
                     shelf_put(notes_shelf, WEFT_NULL, weft_arena_int(&arena, clock_timestamp(), 8), &arena)};
    weft_status status = rows_write((row_list){rows, WEFT_COUNT(rows)}, 0, &arena, error);
    weft_buf_free(&note);
    weft_arena_free(&arena);
    return status;
}

/* Says the options that differ from `before`, and returns how many. */
static size_t say_options(sentence *out, const char *words, const schema_option *options, size_t count,
                          const schema_option *before, size_t before_count) {
    size_t said = 0;
    for (const schema_option *each = options; each < options + count; each++) {
        if (weft_bytes_equal(each->value, option_given(before, before_count, each->name)))
            continue;
        weft_buf_printf(&out->text, "%s%s = ", said++ ? " AND " : words, each->name);
        value_literal(each->type, each->value, &out->text);
    }
    return said;
}

static void say_column(sentence *out, const char *words, const weft_column *column) {
    sentence_name(out, words, column->name);
    sentence_say(out, " ");
    type_name(column->type, &out->text);
    sentence_say(out, column->role == WEFT_STATIC ? " static" : "");
}

static void say_renaming(sentence *out, size_t position, const char *from, const char *to) {
    sentence_name(out, position ? " AND " : " RENAME ", from);
    sentence_name(out, " TO ", to);
}

static bool create_table(const weft_ddl *step, sentence *out) {
    const weft_table *table = step->after;
    sentence_table(out, "CREATE TABLE ", table);
    for (size_t i = 0; i < table->column_count; i++)
        say_column(out, i ? ", " : " (", &table->columns[i]);
    sentence_columns(out, ", PRIMARY KEY ((", table, table->partition_count);
    sentence_say(out, ")");
    for (size_t i = table->partition_count; i < table->key_count; i++)
        sentence_name(out, ", ", table->columns[i].name);
    sentence_say(out, ")) WITH ID = ");
    value_literal(type_scalar(WEFT_UUID), weft_bytes_of(table->uuid, sizeof table->uuid), &out->text);
    for (size_t i = table->partition_count; i < table->key_count; i++) {
        sentence_name(out, i == table->partition_count ? " AND CLUSTERING ORDER BY (" : ", ",
                      table->columns[i].name);
        sentence_say(out, table->columns[i].descending ? " DESC" : " ASC");
        sentence_say(out, i + 1 == table->key_count ? ")" : "");
    }
    say_options(out, " AND ", table->options, table->option_count, NULL, 0);
    return true;
}

/* One statement makes only one kind of change. */
static bool alter_table(const weft_ddl *step, sentence *out) {
    const weft_table *before = step->before, *after = step->after;
    size_t renamed = 0, changed = 0;
    sentence_table(out, "ALTER TABLE ", after);
    for (const weft_column *each = after->columns; each < after->columns + after->column_count; each++) {
        const weft_column *old = table_column_by_id(before, each->id);
        if (!old)
            say_column(out, changed++ ? ", " : " ADD (", each);
        else if (strcmp(old->name, each->name) != 0)
            say_renaming(out, renamed++, old->name, each->name);
    }
    for (const weft_column *old = before->columns; old < before->columns + before->column_count; old++)
        if (!table_column_by_id(after, old->id))
            sentence_name(out, changed++ ? ", " : " DROP (", old->name);
    sentence_say(out, changed ? ")" : "");
    return renamed || changed ||
           say_options(out, " WITH ", after->options, after->option_count, before->options,
                       before->option_count);
}

static bool drop_table(const weft_ddl *step, sentence *out) {
    sentence_table(out, "DROP TABLE IF EXISTS ", step->before);
    return true;
}

static bool truncate_table(const weft_ddl *step, sentence *out) {
    sentence_table(out, "TRUNCATE ", step->before);
    return true;
}

static bool define_keyspace(const weft_ddl *step, sentence *out) {
    const keyspace *before = catalog_keyspace(step->keyspace_name), *after = step->keyspace;
    sentence_name(out, before ? "ALTER KEYSPACE " : "CREATE KEYSPACE ", after->name);
    return say_options(out, " WITH ", after->options, after->option_count, before ? before->options : NULL,
                       before ? before->option_count : 0);
}

static bool drop_keyspace(const weft_ddl *step, sentence *out) {
    sentence_name(out, "DROP KEYSPACE IF EXISTS ", step->keyspace_name);
    return true;
}

static bool create_type(const weft_ddl *step, sentence *out) {
    user_type_text(step->type, &out->text);
    return true;
}

/* A type that only holds the one that changed follows it by itself. */
static bool alter_type(const weft_ddl *step, sentence *out) {
    const weft_type *after = step->type, *before = catalog_type(after->keyspace, after->name);
    size_t changed = 0;
    sentence_say(out, "ALTER TYPE ");
    qualified_text(after->keyspace, after->name, &out->text);
    for (size_t i = 0; i < after->count; i++) {
        if (i >= before->count) {
            say_column(out, " ADD ",
                       &(weft_column){after->fields[i], after->parameters[i], .role = WEFT_REGULAR});
            changed++;
        } else if (strcmp(before->fields[i], after->fields[i]) != 0) {
            say_renaming(out, changed++, before->fields[i], after->fields[i]);
        }
    }
    return changed;
}

static bool drop_type(const weft_ddl *step, sentence *out) {
    sentence_say(out, "DROP TYPE IF EXISTS ");
    qualified_text(step->type->keyspace, step->type->name, &out->text);
    return true;
}

/* Each says its step, and returns false if Cassandra has nothing to do for it. */
static bool (*const sayers[WEFT_DROP_INDEX + 1])(const weft_ddl *step, sentence *out) = {
    [WEFT_CREATE_KEYSPACE] = define_keyspace, [WEFT_ALTER_KEYSPACE] = define_keyspace,
    [WEFT_DROP_KEYSPACE] = drop_keyspace,     [WEFT_CREATE_TYPE] = create_type,
    [WEFT_ALTER_TYPE] = alter_type,           [WEFT_DROP_TYPE] = drop_type,
    [WEFT_CREATE_TABLE] = create_table,       [WEFT_ALTER_TABLE] = alter_table,
    [WEFT_DROP_TABLE] = drop_table,           [WEFT_TRUNCATE] = truncate_table,
};

static weft_status define(const weft_ddl *step, weft_error *error) {
    weft_arena arena = {0};
    sentence out = {&arena};
    bool needed = sayers[step->kind] && sayers[step->kind](step, &out);
    weft_status status = needed ? cluster_define(weft_buf_str(&out.text), error) : WEFT_OK;
    weft_buf_free(&out.text);
    weft_arena_free(&arena);
    return status;
}

/* A new table's note comes first, so that no host sees the table without it. Any other comes last:
 * if it is missing, the next leader takes the change for one that was made behind its back. */
static weft_status carry_out(weft_ddl *step, weft_error *error) {
    if (step->kind == WEFT_CREATE_TABLE) {
        step->after->id = native_id(step->after->uuid);
        WEFT_TRY(schema_note(step->after->id, step->after, error));
        return define(step, error);
    }
    WEFT_TRY(define(step, error));
    if (step->kind == WEFT_TRUNCATE || step->kind == WEFT_DROP_TABLE)
        WEFT_TRY(shadows_forget(step->before, error));
    if (step->before && step->kind != WEFT_TRUNCATE)
        WEFT_TRY(schema_note(step->before->id, step->after, error));
    return WEFT_OK;
}

weft_status schema_change(weft_ddl *steps, size_t count, weft_error *error) {
    for (size_t i = 0; i < count; i++)
        if (steps[i].keyspace && strcmp(steps[i].keyspace->name, shelves_keyspace()) == 0)
            return weft_fail(error, WEFT_INVALID, "the keyspace %s is Weft's own (storage.keyspace)",
                             shelves_keyspace());
    /* Closes the intents that have ended, which a later leader must not repeat after a TRUNCATE. */
    WEFT_TRY(journal_commit(NULL, WEFT_NULL, NULL, error));
    for (size_t i = 0; i < count; i++) {
        /* A derived table is emptied after its base, so that a failure leaves entries over, not missing. */
        size_t at = steps->kind == WEFT_TRUNCATE ? count - 1 - i : i;
        WEFT_TRY(carry_out(&steps[at], error));
    }
    return WEFT_OK;
}
