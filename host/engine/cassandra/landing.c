#include "host/engine/cassandra/landing.h"

#include "hooks/logger.h"
#include "host/engine/cassandra/lease.h"

weft_status landing_check(const effects *pending, weft_error *error) {
    if (pending->fault) {
        *error = *pending->fault;
        return error->status;
    }
    for (const effect *each = pending->items; each < pending->items + pending->count; each++)
        if (each->kind == EFFECT_STATE &&
            (each->key.len > RECORD_KEY_BYTES || each->value.len > RECORD_VALUE_BYTES))
            return weft_fail(
                error, WEFT_INVALID,
                "a plugin's state has a key of %zu bytes and a value of %zu; on Cassandra the limits "
                "are %d and %d",
                each->key.len, each->value.len, RECORD_KEY_BYTES, RECORD_VALUE_BYTES);
    return WEFT_OK;
}

static bool is_derived_row(const effect *each) {
    return each->table && each->table->owner;
}

row_list landing_rows(const effects *pending, weft_arena *arena) {
    row_list rows = {0};
    for (size_t i = 0; i < pending->count; i++)
        if (is_derived_row(&pending->items[i]))
            row_list_add(&rows, pending->items[i], arena);
    return rows;
}

bool landing_needs_record(const effects *pending, sightings seen) {
    for (size_t i = 0; i < pending->count; i++)
        if (!is_derived_row(&pending->items[i]))
            return true;
    return shadows_change(seen);
}

/* The rows are promised, with their stamps, in the record that commits the rest. */
static weft_status commit_with_rows(intent *open, row_list rows, effects *pending, sightings seen,
                                    weft_arena *arena, weft_error *error) {
    promise made = {lease_term(), .rows = rows};
    WEFT_TRY(lease_stamps(rows.count, &made.first_stamp, error));
    WEFT_TRY(shadows_commit(seen, open, promise_encode(&made, arena), pending, error));
    return rows_write(rows, made.first_stamp, arena, error);
}

weft_status landing_commit(effects *pending, sightings seen, weft_arena *arena, weft_error *error) {
    WEFT_TRY(landing_check(pending, error));
    row_list rows = landing_rows(pending, arena);
    if (rows.count) {
        intent *open = NULL;
        WEFT_TRY(journal_begin(NULL, 0, &open, error));
        if (commit_with_rows(open, rows, pending, seen, arena, error) != WEFT_OK) {
            (void)journal_abandon(open, error);
            return error->status;
        }
        journal_end(open);
    } else if (landing_needs_record(pending, seen)) {
        WEFT_TRY(shadows_commit(seen, NULL, WEFT_NULL, pending, error));
    }
    landing_sweep(pending, arena);
    return WEFT_OK;
}

void landing_sweep(const effects *pending, weft_arena *arena) {
    for (size_t i = 0; i < pending->count; i++) {
        effect gone = pending->items[i];
        if (gone.kind == EFFECT_STATE)
            gone = shelf_put(state_shelf, gone.key, gone.value, arena);
        else if (!is_derived_row(&gone))
            continue;
        weft_error error;
        if (gone.kind == EFFECT_REMOVE_ROW && rows_sample() &&
            rows_sweep(gone.table, gone.values, journal_settled(), arena, &error) != WEFT_OK)
            say(WEFT_DEBUG, "cannot sweep %s: %s", gone.table->full_name, error.message);
    }
}
