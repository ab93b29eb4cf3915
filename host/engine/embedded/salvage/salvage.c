#include "host/engine/embedded/salvage/salvage.h"

#include "host/engine/embedded/background.h"
#include "host/engine/embedded/group.h"
#include "host/engine/embedded/keys.h"
#include "host/engine/embedded/row_codec.h"
#include "host/engine/embedded/salvage/losses.h"
#include "host/engine/embedded/salvage/merge.h"
#include "host/engine/embedded/schema_copy.h"
#include "host/engine/embedded/wal.h"
#include "host/model/catalog.h"
#include "host/model/clock.h"
#include "host/model/schema_codec.h"

#include <libgen.h>
#include <sys/stat.h>

enum { FULL_BATCH = 1 << 20, CACHE_BYTES = 8 << 20, LOG_ID_WIDTH = 4 };

/* In the state, a watch is under this byte, and its value ends with whether it has a gap. */
enum { WATCH_SPACE = 'w' };

typedef struct job {
    salvage_report *report;
    weft_arena *arena;
    const partitioner *partitioner; /* NULL until it is known. */
    embedded *target;               /* Or NULL. */
    write_batch batch;

    weft_pair *definitions;
    size_t definition_count;
    uint32_t next_table_id;
    uint32_t *logs_with_entries; /* Each is 0 once the log's own record has been seen. */
    size_t log_count;
    size_t table_at; /* In the report. */
    uint64_t undefined_rows;
} job;

static void put(job *self, family where, weft_bytes key, weft_bytes value) {
    if (self->target)
        batch_put(&self->batch, where, key, value);
}

static weft_status commit_batch(job *self, size_t least, weft_error *error) {
    return self->batch.steps.len >= least ? group_commit(self->target, &self->batch, error) : WEFT_OK;
}

static uint32_t read_id(weft_bytes bytes, size_t skipped) {
    weft_reader reader = {bytes};
    weft_read(&reader, skipped);
    return (uint32_t)weft_read_int(&reader, 4);
}

static void copy_tagged(job *self, weft_bytes key, weft_bytes value) {
    uint8_t tag = key.data[0];
    if (tag == TAG_KEYSPACE || tag == TAG_TYPE || tag == TAG_TABLE) {
        weft_pair kept = {weft_arena_copy(self->arena, key), weft_arena_copy(self->arena, value)};
        WEFT_ARENA_PUSH(self->arena, self->definitions, self->definition_count, kept);
    } else if (tag == TAG_NEXT_TABLE) {
        self->next_table_id = read_id(value, 0);
    } else if (tag == TAG_ENTRY) {
        if (!self->log_count || self->logs_with_entries[self->log_count - 1] != read_id(key, 1))
            WEFT_ARENA_PUSH(self->arena, self->logs_with_entries, self->log_count, read_id(key, 1));
    } else if (tag == TAG_LOG) {
        for (size_t i = 0; i < self->log_count; i++)
            if (self->logs_with_entries[i] == read_id(value, 0))
                self->logs_with_entries[i] = 0;
    } else if (tag == TAG_STATE && key.len > 1 && key.data[1] == WATCH_SPACE && value.len) {
        weft_buf with_gap = {0};
        weft_buf_add(&with_gap, weft_bytes_of(value.data, value.len - 1));
        weft_buf_add_int(&with_gap, true, 1);
        value = weft_arena_take(self->arena, &with_gap);
    }
    put(self, tag == TAG_ENTRY || tag == TAG_EXPIRY ? FAMILY_QUEUES : FAMILY_META, key, value);
}

/* The next log to be made would get the id of one whose record is lost, and its entries with it. */
static void erase_entries_of_lost_logs(job *self) {
    for (size_t i = 0; self->target && i < self->log_count; i++) {
        uint8_t prefix[1 + LOG_ID_WIDTH] = {TAG_ENTRY};
        weft_bytes_from_int(prefix + 1, self->logs_with_entries[i], LOG_ID_WIDTH);
        key_range entries =
            key_range_of(weft_arena_copy(self->arena, weft_bytes_of(prefix, sizeof prefix)), self->arena);
        if (self->logs_with_entries[i])
            batch_erase(&self->batch, FAMILY_QUEUES, entries.first, entries.end);
    }
}

/* A keyspace holds nothing but options, so one that is lost is made again without them. */
static void restore_keyspace(job *self, const char *name) {
    if (catalog_keyspace(name))
        return;
    weft_ddl step = {WEFT_CREATE_KEYSPACE, name, .keyspace = &(keyspace){name}};
    weft_buf encoded = {0};
    schema_encode(&step, &encoded);
    put(self, FAMILY_META, weft_bytes_str(weft_arena_printf(self->arena, "%c%s.", TAG_KEYSPACE, name)),
        weft_buf_bytes(&encoded));
    weft_error never;
    if (schema_decode(weft_buf_bytes(&encoded), &step, self->arena, &never) == WEFT_OK)
        catalog_apply(&step, 1);
    weft_buf_free(&encoded);
}

static weft_status define(job *self, weft_bytes definition, weft_error *error) {
    weft_ddl step = {0};
    WEFT_TRY(schema_decode(definition, &step, self->arena, error));
    if (step.kind != WEFT_CREATE_KEYSPACE)
        restore_keyspace(self, step.keyspace_name);
    catalog_apply(&step, 1);
    if (!step.after)
        return WEFT_OK;
    salvage_report *report = self->report;
    WEFT_ARENA_PUSH(self->arena, report->tables, report->table_count, (salvaged_table){step.after});
    if (self->next_table_id <= step.after->id)
        self->next_table_id = (uint32_t)step.after->id + 1;
    return WEFT_OK;
}

static weft_status conclude_tagged(job *self, weft_error *error) {
    static const enum key_tag in_order[] = {TAG_KEYSPACE, TAG_TYPE, TAG_TABLE};
    for (size_t i = 0; i < WEFT_COUNT(in_order); i++)
        for (size_t k = 0; k < self->definition_count; k++)
            if (self->definitions[k].key.data[0] == in_order[i])
                WEFT_TRY(define(self, self->definitions[k].value, error));
    erase_entries_of_lost_logs(self);
    put(self, FAMILY_META, weft_arena_int(self->arena, TAG_NEXT_TABLE, 1),
        weft_arena_int(self->arena, self->next_table_id, TABLE_ID_WIDTH));
    put(self, FAMILY_META, weft_arena_int(self->arena, TAG_SALVAGED, 1),
        weft_arena_int(self->arena, clock_microseconds(), 8));
    return WEFT_OK;
}

/* With FORMAT lost, it is the one that makes this key of the row. */
static void find_partitioner(job *self, const weft_table *table, weft_bytes key, weft_arena *scratch) {
    static const char *const names[] = {"murmur3", "random", "byte_ordered"};
    for (size_t i = 0; i < WEFT_COUNT(names) && !self->partitioner; i++) {
        catalog_set_partitioner(partitioner_named(names[i]));
        size_t prefix_len;
        const weft_row *row = key_decode_row(table, key, &prefix_len, scratch);
        weft_buf made = {0};
        if (row)
            key_of_row(table, row->values, row->is_static, &made);
        if (weft_bytes_equal(weft_arena_take(scratch, &made), key))
            self->partitioner = catalog_partitioner();
    }
}

/* Its entry in the queue may be among what is lost. */
static void queue_expiry(job *self, const weft_table *table, weft_bytes key, weft_bytes value,
                         weft_arena *scratch) {
    size_t prefix_len;
    weft_error ignored;
    weft_row *row = key_decode_row(table, key, &prefix_len, scratch);
    if (!row || row_decode(value, row, scratch, &ignored) != WEFT_OK || row_next_expiry(row) == WEFT_NEVER)
        return;
    weft_buf queued = {0};
    expiry_key(row_next_expiry(row), key, &queued);
    put(self, FAMILY_QUEUES, weft_arena_take(scratch, &queued), weft_bytes_str(""));
}

static void copy_of_table(job *self, weft_bytes key, weft_bytes value) {
    const salvage_report *report = self->report;
    uint64_t id = key_table_id(key);
    bool is_row = key.len > TABLE_PREFIX_WIDTH && key.data[TABLE_ID_WIDTH] == SPACE_ROWS;
    while (self->table_at < report->table_count && report->tables[self->table_at].table->id < id)
        self->table_at++;
    if (self->table_at == report->table_count || report->tables[self->table_at].table->id != id) {
        self->undefined_rows += is_row;
        return;
    }
    salvaged_table *into = &report->tables[self->table_at];
    bool is_large = key.len > TABLE_PREFIX_WIDTH && key.data[TABLE_ID_WIDTH] == SPACE_LARGE;
    put(self, is_large ? FAMILY_LARGE : family_of(into->table), key, value);
    if (!is_row)
        return;
    into->rows += row_may_be_live(value, clock_seconds());
    weft_arena scratch = {0};
    find_partitioner(self, into->table, key, &scratch);
    if (self->target && !into->table->owner)
        queue_expiry(self, into->table, key, value, &scratch);
    weft_arena_free(&scratch);
}

static weft_status copy_all(job *self, merge *keys, weft_error *error) {
    weft_bytes key, value;
    bool more = merge_next(keys, &key, &value);
    for (; more && key_is_tagged(key); more = merge_next(keys, &key, &value)) {
        copy_tagged(self, key, value);
        WEFT_TRY(commit_batch(self, FULL_BATCH, error));
    }
    WEFT_TRY(conclude_tagged(self, error));
    for (; more; more = merge_next(keys, &key, &value)) {
        copy_of_table(self, key, value);
        WEFT_TRY(commit_batch(self, FULL_BATCH, error));
    }
    return commit_batch(self, 1, error);
}

static weft_status read_source(job *self, const char *source, survey *found, weft_error *error) {
    weft_buf schema_copy = {0};
    if (found->flaw_count)
        (void)file_read_part(weft_arena_printf(self->arena, "%s/" SCHEMA_COPY_NAME, source), 0, SIZE_MAX,
                             &schema_copy);
    merge *keys = merge_begin(found, weft_buf_bytes(&schema_copy));
    weft_status status = copy_all(self, keys, error);
    merge_end(keys);
    weft_buf_free(&schema_copy);
    weft_buf_free(&self->batch.steps);
    return status;
}

/* It is labelled last, and as a backup, since its logs too may use their numbers again. */
static weft_status fill_target(job *self, const char *source, survey *found, weft_error *error) {
    embedded *target = self->target;
    WEFT_TRY(directory_prepare(&target->directory, error));
    WEFT_TRY(database_connect(target, DATABASE_CREATE, error));
    WEFT_TRY(read_source(self, source, found, error));
    WEFT_TRY(database_flush_all(target, true, error));
    (void)schema_copy_write(target, &target->directory);
    database_disconnect(target);
    WEFT_TRY(wal_note_copy(&target->directory, target->path, error));
    target->directory.partitioner = self->partitioner ? self->partitioner : partitioner_named("murmur3");
    return directory_label(&target->directory, error);
}

/* Whether `path`, which need not exist, is the directory or is in it. */
static bool is_within(const char *path, const data_directory *directory, weft_arena *arena) {
    char *existing = (char *)weft_arena_str(arena, path), *real;
    while (!(real = realpath(existing, NULL)) && strlen(existing) > 1)
        existing = dirname(existing);
    struct stat wanted, seen;
    bool within = false;
    for (char *up = real; up && !within && fstat(directory->fd, &wanted) == 0;
         up = up[1] ? dirname(up) : NULL)
        within = stat(up, &seen) == 0 && seen.st_dev == wanted.st_dev && seen.st_ino == wanted.st_ino;
    free(real);
    return within;
}

static weft_status copy_to(job *self, const char *source, const char *target, survey *found,
                           weft_error *error) {
    data_directory made = {.restored = true, .has_synced = true};
    weft_status status = directory_make(target, true, &made, error);
    if (status == WEFT_OK) {
        self->target = database_new(target, made, CACHE_BYTES);
        status = fill_target(self, source, found, error);
        database_free(self->target);
    }
    return status == WEFT_OK ? status : weft_fail(error, status, "salvage to %s: %s", target, error->message);
}

static void report_losses(job *self, const survey *found) {
    salvage_report *report = self->report;
    for (size_t i = 0; i < found->flaw_count; i++)
        losses_report(report, &found->flaws[i], self->arena);
    if (!self->undefined_rows)
        return;
    const char *finding = weft_arena_printf(
        self->arena, "%" PRIu64 " rows are left out: their tables were dropped, or the definitions are lost",
        self->undefined_rows);
    WEFT_ARENA_PUSH(self->arena, report->findings, report->finding_count, finding);
    report->may_have_lost = true;
}

weft_status salvage(const char *source, const char *target, salvage_report *report, weft_arena *arena,
                    weft_error *error) {
    *report = (salvage_report){0};
    data_directory label;
    if (directory_inspect(source, &label, error) != WEFT_OK)
        return weft_fail(error, WEFT_FAILED, "data directory %s: %s", source, error->message);
    if (!label.partitioner)
        losses_report(report, &(flaw){error->message, LOSES_NOTHING}, arena);
    catalog_set_partitioner(label.partitioner);

    job self = {report, arena, label.partitioner, .next_table_id = 1};
    survey found = {0};
    weft_status status;
    if (target && is_within(target, &label, arena)) {
        status =
            weft_fail(error, WEFT_FAILED,
                      "%s is within %s, which must stay as it is: name a folder elsewhere", target, source);
    } else {
        survey_take(&found, source, &label, true);
        status = target ? copy_to(&self, source, target, &found, error)
                        : read_source(&self, source, &found, error);
    }
    report_losses(&self, &found);
    survey_free(&found);
    directory_close(&label);
    return status;
}
