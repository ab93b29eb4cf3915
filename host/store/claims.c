#include "host/store/claims.h"

#include "hooks/instance.h"
#include "host/store/preview.h"

void claim_add(const weft_change *change, weft_bytes key) {
    effects *named = change->batch->effects;
    const char *owner = plugin_name(change->batch->owner);
    if (change->stage == CHANGE_CLAIMING) {
        WEFT_ARENA_PUSH(&named->arena, named->claims, named->claim_count, stripe_of_claim(owner, key));
        return;
    }
    weft_error error;
    weft_error_set(&error, WEFT_FAILED, "the plugin %s made a claim outside its row.claim advice", owner);
    batch_fail(change->batch, &error);
}

static void gather(lock_set *wanted, const effects *named) {
    for (size_t i = 0; i < named->claim_count; i++)
        lock_set_add_stripe(wanted, named->claims[i]);
}

weft_status claims_name_for_backfill(lock_set *wanted, const weft_plugin *owner, weft_change change,
                                     weft_error *error) {
    effects named = {0};
    change.batch = &(weft_batch){owner, &named};
    change.stage = CHANGE_CLAIMING;
    chain all = generation_chain(change.request->view.generation, JOIN_ROW_CLAIM);
    for (const advice *each = all.items; each < all.items + all.count; each++)
        if (each->owner == owner && advice_selects_table(each, change.table))
            advice_observe(each, &change);
    gather(wanted, &named);
    weft_status status = change_check_foreseen(&change, error);
    effects_clear(&named);
    return status;
}

/* A plugin that hangs here is given no row.change either, so it needs no claims. */
static void name_claims(weft_write *write, const written_table *written, weft_change *change) {
    for (size_t i = 0; i < written->claimants.count; i++)
        (void)write_advise_change(write, written->claimants.items[i], change);
}

static weft_status name_foreseen(void *wanted, weft_change *change, weft_error *error) {
    name_claims(change->write, write_table(change->write, change->table), change);
    gather(wanted, change->batch->effects);
    return WEFT_OK;
}

weft_status claims_take(weft_write *write, lock_set known, supervisor *waiter, weft_error *error) {
    lock_set wanted = known;
    for (size_t i = 0; !known.stripe_count && i < write->table_count; i++)
        if (write->tables[i].claimants.count)
            WEFT_TRY(preview_table(&(preview){write, CHANGE_CLAIMING, 0, name_foreseen, &wanted},
                                   &write->tables[i], error));
    WEFT_TRY(lock_set_take(&wanted, waiter, error));
    write->claims = wanted;
    write->engine.claims = wanted.stripes;
    write->engine.claim_count = wanted.stripe_count;
    return WEFT_OK;
}

void claims_confirm(weft_write *write, const written_table *written, weft_change change) {
    weft_batch *real = change.batch;
    effects named = {0};
    change.batch = &(weft_batch){.effects = &named};
    change.stage = CHANGE_CLAIMING;
    name_claims(write, written, &change);
    weft_error error;
    weft_status status = change_check_foreseen(&change, &error);
    for (size_t i = 0; status == WEFT_OK && i < named.claim_count; i++)
        if (!lock_set_try_stripe(&write->claims, named.claims[i]))
            status = weft_fail(&error, WEFT_OVERLOADED,
                               "a change to %s needs a claim that was not foreseen, and another write has it",
                               change.table->full_name);
    if (status != WEFT_OK)
        batch_fail(real, &error);
    effects_clear(&named);
}
