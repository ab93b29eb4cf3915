#include "host/engine/cassandra/leader/applying.h"

#include "host/engine/cassandra/driver/elapsed.h"
#include "host/model/clock.h"

enum { RETRY_MS = 100 };

/* The level of the first attempt, and what that leaves to do. */
typedef struct level_choice {
    cluster_level level;
    bool meets_own;  /* If not, the write must be brought to the home's quorum afterwards. */
    bool own_serves; /* Weft's own level meets the client's. */
} level_choice;

static bool covers_in_all(mutation_list batch, const cluster_level *level, const cluster_level *other) {
    for (size_t i = 0; i < batch.count; i++) {
        const weft_table *table = batch.items[i]->table;
        if ((!i || table != batch.items[i - 1]->table) &&
            !level_covers(table, level ? *level : level_own(table), other ? *other : level_own(table)))
            return false;
    }
    return true;
}

static cluster_level level_of_client(const applying *self) {
    const engine_statement *statement = self->write->consistency.statement;
    if (self->write->consistency.purpose != FOR_CLIENT)
        return level_own(self->batch.items[0]->table);
    cluster_level asked = level_asked(self->write->consistency), quorum = {CLIENT_QUORUM, asked.data_center};
    /* A condition that Paxos does not decide must reach the replicas that a SERIAL read asks. */
    bool stands_for_paxos = statement && self->write->conditional && !self->is_guarded &&
                            level_serial(statement).level == CLIENT_SERIAL;
    return stands_for_paxos && covers_in_all(self->batch, &quorum, &asked) ? quorum : asked;
}

static level_choice choose_level(const applying *self) {
    cluster_level asked = level_of_client(self), own = level_own(self->batch.items[0]->table);
    bool own_serves = covers_in_all(self->batch, NULL, &asked);
    if (self->is_guarded && self->write->consistency.statement->serial == CLIENT_LOCAL_SERIAL)
        own.data_center = asked.data_center; /* The transaction must be where the client is. */
    if (covers_in_all(self->batch, &own, &asked) && covers_in_all(self->batch, &own, NULL))
        return (level_choice){own, true, own_serves};
    if (covers_in_all(self->batch, &asked, NULL))
        return (level_choice){asked, true, own_serves};
    if (!self->may_be_repeated && (asked.level == CLIENT_LOCAL_ONE || asked.level <= CLIENT_ONE))
        asked.level = CLIENT_LOCAL_QUORUM; /* So that reading it back is sure to find it. */
    return (level_choice){asked, false, own_serves};
}

static void fail_later(applying *self, const weft_error *error, bool is_refusal) {
    *(self->failure = WEFT_ARENA_NEW(self->arena, weft_error, 1)) = *error;
    self->is_refused |= is_refusal;
}

static int64_t patience_ends(const applying *self) {
    return elapsed_ms() + (self->write->background ? 0 : lease_patience_ms(self->lease));
}

/* A NULL `level` is Weft's own. */
static weft_status read_back_at(applying *self, const cluster_level *level, weft_error *error) {
    int64_t deadline = patience_ends(self);
    while (row_pairs_read_after(self->batch, self->seen, level, self->arena, error) != WEFT_OK) {
        if (!weft_is_transient(error->status) || elapsed_ms() >= deadline || !lease_is_held(self->lease))
            return error->status;
        pause_ms(RETRY_MS);
    }
    return WEFT_OK;
}

static weft_status read_back(applying *self, weft_error *error) {
    return read_back_at(self, NULL, error);
}

/* A serial read finishes a transaction that was left half done, which the partition's next one otherwise
 * would. An intent does not record its serial level. */
static void finish_transaction(applying *self) {
    const engine_statement *statement = self->write->consistency.statement;
    cluster_level serial =
        statement ? level_serial(statement) : (cluster_level){CLIENT_LOCAL_SERIAL, levels_home()};
    (void)read_back_at(self, &serial, &(weft_error){0});
}

static void watch_for_late_write(applying *self) {
    for (size_t i = 0; i < self->seen->count; i++)
        self->seen->items[i].recheck = (recheck){clock_seconds(), .is_in_doubt = true};
}

static weft_status repeat(applying *self, weft_error *error) {
    for (int64_t deadline = patience_ends(self);; pause_ms(RETRY_MS)) {
        WEFT_TRY(lease_check(self->lease, error));
        if (apply_mutations(self->batch.items, self->batch.count, self->arena, error) == WEFT_OK)
            return read_back(self, error);
        if (!weft_is_transient(error->status))
            break;
        if (elapsed_ms() >= deadline)
            return error->status;
    }
    fail_later(self, error, true);
    WEFT_TRY(read_back(self, error));
    if (self->failure->status == WEFT_FAILED) /* Some replicas may have taken it. */
        watch_for_late_write(self);
    return WEFT_OK;
}

static size_t cells_stamped(const weft_row *row, int64_t timestamp) {
    size_t count = 0;
    for (size_t i = 0; row && i < row->cell_count; i++)
        count += row->cells[i].timestamp == timestamp;
    return count;
}

/* A partition takes all of a write or none, so one new cell with its timestamp shows that it is there. */
static bool shows_as_applied(const applying *self) {
    const weft_mutation *first = self->batch.items[0];
    if (self->is_guarded || first->table->has_counters || !mutations_share_partition(self->batch))
        return false;
    for (const row_pair *each = self->seen->items; each < self->seen->items + self->seen->count; each++)
        if (cells_stamped(each->after, first->timestamp) > cells_stamped(each->before, first->timestamp))
            return true;
    return false;
}

/* Reads back at a level that meets both the write and the home's quorum, which Cassandra then repairs. */
static bool carry_home(applying *self, cluster_level written) {
    bool is_quorum = written.level == CLIENT_QUORUM || written.level == CLIENT_LOCAL_QUORUM;
    cluster_level wide = {is_quorum ? CLIENT_EACH_QUORUM : CLIENT_ALL};
    return row_pairs_read_after(self->batch, self->seen, &wide, self->arena, &(weft_error){0}) == WEFT_OK;
}

static weft_status read_back_once_sent(applying *self, level_choice chosen, bool is_in_doubt,
                                       weft_error *error) {
    if (self->is_guarded && is_in_doubt)
        finish_transaction(self);
    bool is_carried = !chosen.meets_own && carry_home(self, chosen.level);
    if (!is_carried)
        WEFT_TRY(read_back(self, error));
    if (is_in_doubt && chosen.own_serves && shows_as_applied(self)) {
        self->failure = NULL;
        self->is_refused = false;
    } else if (is_in_doubt || !(chosen.meets_own || is_carried)) {
        watch_for_late_write(self);
    }
    return WEFT_OK;
}

weft_status applying_run(applying *self, weft_error *error) {
    self->may_be_repeated = !self->is_guarded && mutations_are_repeatable(self->batch);
    if (!self->is_untried && self->may_be_repeated)
        return repeat(self, error);
    if (!self->is_untried) {
        if (self->is_guarded)
            finish_transaction(self);
        WEFT_TRY(read_back(self, error));
        watch_for_late_write(self);
        return WEFT_OK;
    }
    level_choice chosen = choose_level(self);
    first_attempt first = {self->batch, self->write->consistency.statement, chosen.level, self->is_guarded};
    weft_status status = apply_first(&first, self->arena, error);
    if (status != WEFT_OK && !first.has_applied_some && !first.is_in_doubt && !self->is_owed) {
        fail_later(self, error, true);
        *self->seen = (row_pairs){0};
        return WEFT_OK;
    }
    if (!self->may_be_repeated) {
        if (status != WEFT_OK)
            fail_later(self, error, true);
        return read_back_once_sent(self, chosen, status != WEFT_OK, error);
    }
    if (status == WEFT_OK && chosen.meets_own)
        return row_pairs_predict_after(self->batch, *self->seen, self->arena) ? WEFT_OK
                                                                              : read_back(self, error);
    if (status == WEFT_UNAVAILABLE)
        (void)weft_fail(error, WEFT_TIMEOUT, "the write has reached too few replicas: %s", error->message);
    if (status != WEFT_OK && !chosen.own_serves)
        fail_later(self, error, false);
    return repeat(self, error);
}
