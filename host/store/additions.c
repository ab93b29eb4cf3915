#include "host/store/additions.h"

#include "hooks/instance.h"
#include "hooks/logger.h"
#include "host/model/clock.h"
#include "host/model/life.h"
#include "host/model/merge.h"
#include "host/model/value.h"
#include "host/store/preview.h"

enum { LONGEST_ADDED_TTL = 20 * 365 * 24 * 3600 };

static weft_status check_addition(const weft_change *cause, const weft_table *table, weft_mutation_kind kind,
                                  weft_error *error) {
    if (cause->stage != CHANGE_ADDING)
        return weft_fail(error, WEFT_INVALID, "only row.pre advice can");
    if (kind != WEFT_INSERT && kind != WEFT_UPDATE && kind != WEFT_DELETE_ROW &&
        kind != WEFT_DELETE_PARTITION)
        return weft_fail(error, WEFT_INVALID, "it must write one row, or delete one row or partition");
    if (table->has_counters || cause->table->has_counters)
        return weft_fail(error, WEFT_INVALID, "counters cannot share a batch with it");
    if (cause->write->depth > WEFT_DEEPEST_ADDITION)
        return weft_fail(error, WEFT_INVALID, "additions are over %d deep: do plugins add for each other?",
                         WEFT_DEEPEST_ADDITION);
    if (cause->write->added_count == WEFT_MOST_ADDITIONS)
        return weft_fail(error, WEFT_INVALID, "%d have been added to the batch: change fewer rows at once",
                         WEFT_MOST_ADDITIONS);
    return WEFT_OK;
}

static weft_status copy_key(weft_mutation *made, const weft_bytes *given, weft_arena *arena,
                            weft_error *error) {
    const weft_table *table = made->table;
    weft_bytes *key = WEFT_ARENA_NEW(arena, weft_bytes, table->key_count);
    made->key = key;
    for (size_t i = 0; i < (mutation_names_row(made) ? table->key_count : table->partition_count); i++) {
        if (!given[i].data)
            return weft_fail(error, WEFT_INVALID, "key column %s is null", table->columns[i].name);
        key[i] = weft_arena_copy(arena, given[i]);
        WEFT_TRY(value_normalize(table->columns[i].type, &key[i], arena, error));
    }
    return write_check_mutation(made, error);
}

static int32_t ttl_until(int64_t expires, int64_t now) {
    if (expires == WEFT_NEVER)
        return 0;
    return expires <= now                      ? 1
           : expires - now > LONGEST_ADDED_TTL ? LONGEST_ADDED_TTL
                                               : (int32_t)(expires - now);
}

static weft_status make(const weft_change *cause, weft_mutation wanted, weft_mutation **added,
                        weft_error *error) {
    WEFT_TRY(check_addition(cause, wanted.table, wanted.kind, error));
    weft_write *write = cause->write;
    weft_arena *arena = &write->request->arena;
    if (wanted.kind == WEFT_DELETE_ROW && !table_has_clustering(wanted.table))
        wanted.kind = WEFT_DELETE_PARTITION;
    WEFT_TRY(copy_key(&wanted, wanted.key, arena, error));
    write->lacks_locks |= !lock_set_try(&write->locks, &wanted);
    WEFT_TRY(write_follow_schema(&wanted, error));

    /* Stamped under the lock, so that additions win in the order in which they commit. */
    wanted.timestamp = clock_timestamp();
    wanted.request = write->request;
    wanted.write = write;
    wanted.added = true;
    wanted.depth = write->depth;
    wanted.order = write->engine.count + write->added_count;
    *(*added = WEFT_ARENA_NEW(arena, weft_mutation, 1)) = wanted;
    WEFT_ARENA_PUSH(arena, write->added, write->added_count, *added);
    return WEFT_OK;
}

weft_status addition_make(const weft_change *cause, const weft_table *table, weft_mutation_kind kind,
                          const weft_bytes *key, int64_t expires, weft_mutation **added, weft_error *error) {
    weft_mutation wanted = {table, kind, key}, *unused;
    wanted.ttl = mutation_deletes_rows(&wanted) ? 0 : ttl_until(expires, cause->request->view.now);
    if (make(cause, wanted, added ? added : &unused, error) == WEFT_OK)
        return WEFT_OK;
    return weft_fail(error, WEFT_INVALID, "the plugin %s cannot add a mutation of %s: %s",
                     plugin_name(cause->batch->owner), table->full_name, error->message);
}

static weft_status advise(void *unused, weft_change *change, weft_error *error) {
    advice_list adders = write_table(change->write, change->table)->adders;
    for (size_t i = 0; i < adders.count; i++) {
        change->batch->owner = adders.items[i]->owner;
        if (advice_selects_change(adders.items[i], change))
            WEFT_TRY(advice_decide(adders.items[i], change->table, change, error));
    }
    return WEFT_OK;
}

static bool has_depth(const written_table *written, unsigned depth) {
    for (size_t i = 0; i < written->count; i++)
        if (written->mutations[i]->depth == depth)
            return true;
    return false;
}

/* Makes the latest additions a part of the batch. */
static weft_status join(weft_write *write, weft_error *error) {
    size_t first = write->joined_count;
    for (; write->joined_count < write->added_count; write->joined_count++)
        WEFT_ARENA_PUSH(&write->request->arena, write->engine.mutations, write->engine.count,
                        write->added[write->joined_count]);
    write_group(write);
    for (size_t i = first; i < write->added_count; i++)
        WEFT_TRY(write_advise_mutation(write, write->added[i], error));
    return WEFT_OK;
}

weft_status additions_gather(weft_write *write, weft_error *error) {
    for (write->depth = 1;; write->depth++) {
        preview asked = {write, CHANGE_ADDING, write->depth - 1, advise};
        for (written_table *each = write->tables; each < write->tables + write->table_count; each++) {
            write_choose_advice(write, each);
            if (each->adders.count && has_depth(each, asked.depth))
                WEFT_TRY(preview_table(&asked, each, error));
        }
        if (write->lacks_locks || write->joined_count == write->added_count)
            return WEFT_OK;
        WEFT_TRY(join(write, error));
    }
}

/* ---- Corrections, for a row that did not become what was foreseen ---- */

static bool values_differ(const weft_row *a, const weft_row *b) {
    for (size_t i = 0; a && b && i < a->table->column_count; i++)
        if (!weft_bytes_equal(a->values[i], b->values[i]))
            return true;
    return !a != !b;
}

static weft_status admit_correction(weft_write *write, weft_mutation *correction, weft_error *error) {
    weft_arena *arena = &write->request->arena;
    weft_mutation **alone = WEFT_ARENA_NEW(arena, weft_mutation *, 1);
    *alone = correction;
    correction->history = alone;
    correction->history_count = 1;
    WEFT_TRY(write_advise_mutation(write, correction, error));

    written_table own = {correction->table, alone, 1}, *known = write_table(write, correction->table);
    if (known) {
        own.adders = known->adders;
        own.observers = known->observers;
    } else {
        write_choose_advice(write, &own);
        WEFT_ARENA_PUSH(arena, write->tables, write->table_count, own);
    }
    return write_admit(&own, error);
}

static weft_status add_corrections(weft_write *write, const weft_row *foreseen, const weft_row *after,
                                   weft_error *error) {
    effects scratch = {0};
    weft_change change = change_of(write, foreseen, after, WEFT_BY_WRITE, &(weft_batch){.effects = &scratch});
    change.stage = CHANGE_ADDING;
    write->depth = write->engine.correction_round + 1;
    weft_status status = advise(NULL, &change, error);
    effects_clear(&scratch);
    if (write->lacks_locks)
        return weft_fail(error, WEFT_OVERLOADED, "another write has a partition that this one must correct");
    for (size_t i = write->joined_count; status == WEFT_OK && i < write->added_count; i++)
        status = admit_correction(write, write->added[i], error);
    return status;
}

weft_status additions_correct(engine_write *batch, const weft_row *place, const weft_row *before,
                              const weft_row *after, weft_error *error) {
    weft_write *write = (weft_write *)batch;
    const written_table *written = write_table(write, place->table);
    if (!written || !written->adders.count || place->table->has_counters)
        return WEFT_OK;
    weft_arena *arena = &write->request->arena;
    weft_mutation **mutations;
    size_t count = write_partition(write, place->table, place->values, &mutations);
    weft_row *merged;
    if (row_merge(before ? before : row_new(place->table, place->values, place->is_static, arena), mutations,
                  count, write->request->view.now, &merged, arena, error) != WEFT_OK)
        return WEFT_OK; /* Then Cassandra has refused it too. */
    merged->statics = after ? after->statics : NULL;
    const weft_row *foreseen = row_at(merged, 0, arena);
    if (!values_differ(foreseen, after))
        return WEFT_OK;

    weft_status status = add_corrections(write, foreseen, after, error);
    if (status != WEFT_OK)
        write->added_count = write->joined_count;
    for (; write->joined_count < write->added_count; write->joined_count++)
        WEFT_ARENA_PUSH(arena, batch->corrections, batch->correction_count,
                        write->added[write->joined_count]);
    if (status == WEFT_OK || weft_is_transient(status))
        return status;
    say(WEFT_ERROR, "what was added for a row of %s cannot be corrected: %s", place->table->full_name,
        error->message);
    return WEFT_OK;
}
