/* The leader's journal: what a successor finds of the work of a host that stopped at any point. */
#include "host/engine/cassandra/leader/journal.h"
#include "tests/unit/memory_metadata.h"

typedef struct host {
    lease *lease;
    log_set *logs;
    journal *journal;
} host;

static host hosts[4];
static size_t host_count;
static weft_arena arena;
static weft_error error;

static int start_cluster(void **state) {
    memory_reset();
    return 0;
}

static int stop_cluster(void **state) {
    while (host_count) {
        host *each = &hosts[--host_count];
        lease_give_up(each->lease);
        journal_close(each->journal);
        journal_free(each->journal);
        log_set_free(each->logs);
        lease_free(each->lease);
    }
    weft_arena_free(&arena);
    return 0;
}

/* A new host, which has taken the lease. The others stay as they were, as if they had frozen. */
static host *next_holder(void) {
    host *self = &hosts[host_count++];
    self->lease = lease_of_host((uint8_t)host_count);
    self->logs = log_set_new(&memory_metadata, self->lease);
    self->journal = journal_new(&memory_metadata, self->lease, self->logs);
    stored.writes_left = SIZE_MAX;
    (void)takes_over(self->lease);
    return self;
}

static host *next_leader(void) {
    host *self = next_holder();
    assert_int_equal(journal_open(self->journal, &error), WEFT_OK);
    return self;
}

static intent *record_intent(const host *leader, uint64_t partition, weft_bytes body) {
    intent *open = NULL;
    assert_int_equal(journal_begin(leader->journal, &partition, 1, &open, &error), WEFT_OK);
    assert_int_equal(journal_commit(leader->journal, open, body, NULL, &error), WEFT_OK);
    return open;
}

static effect state_of(const char *key, const char *value) {
    return (effect){EFFECT_STATE, .key = weft_bytes_str(key), .value = weft_bytes_str(value)};
}

static weft_status commit_state(const host *leader, const char *key, const char *value) {
    effect put = state_of(key, value);
    return journal_commit(leader->journal, NULL, WEFT_NULL, &(effects){.items = &put, .count = 1}, &error);
}

/* "" if there is none. */
static const char *stored_state(const char *key) {
    weft_bytes value;
    (void)memory_get(&state_partition, 1, weft_bytes_str(key), &value, &arena, &error);
    return weft_arena_printf(&arena, "%.*s", WEFT_FMT(value));
}

static engine_log *log_of(const host *leader) {
    engine_log *log = NULL;
    assert_int_equal(logs_open(leader->logs, weft_bytes_str("changes"), &log, &error), WEFT_OK);
    return log;
}

/* The log's entries, end to end. */
static const char *logged(const host *leader) {
    weft_entry *entries = NULL;
    size_t count = 0;
    assert_int_equal(logs_read(log_of(leader), 0, SIZE_MAX, SIZE_MAX, &entries, &count, &arena, &error),
                     WEFT_OK);
    const char *all = "";
    for (size_t i = 0; i < count; i++)
        all = weft_arena_printf(&arena, "%s%.*s", all, WEFT_FMT(entries[i].data));
    return all;
}

static size_t orphans(const host *leader) {
    return journal_orphans(leader->journal, &(weft_error){0});
}

/* Returns the orphan's id. */
static uint64_t expect_only_orphan(const host *leader, weft_bytes wanted) {
    uint64_t id = 0;
    weft_bytes body;
    assert_int_equal(orphans(leader), 1);
    assert_true(journal_next_orphan(leader->journal, true, &id, &body, &arena));
    assert_true(weft_bytes_equal(body, wanted));
    return id;
}

static weft_bytes of_three_pieces(char filler) {
    size_t size = (size_t)2 * PIECE_BYTES + 100;
    return weft_bytes_of(memset(weft_arena_alloc(&arena, size), filler, size), size);
}

static void a_successor_inherits_the_latest_body_of_each_open_intent(void **state) {
    host *first = next_leader();
    intent *closed = record_intent(first, 1, weft_bytes_str("closed"));
    intent *open = record_intent(first, 2, weft_bytes_str("part 1"));
    assert_int_equal(journal_commit(first->journal, open, weft_bytes_str("part 2"), NULL, &error), WEFT_OK);
    assert_int_equal(journal_commit(first->journal, closed, WEFT_NULL, NULL, &error), WEFT_OK);
    (void)expect_only_orphan(next_leader(), weft_bytes_str("part 2"));
}

static void a_body_outlasts_later_records_and_terms(void **state) {
    host *first = next_leader();
    (void)record_intent(first, 1, weft_bytes_str("slow"));
    for (int i = 0; i < 20; i++)
        assert_int_equal(commit_state(first, "k", "v"), WEFT_OK);
    (void)next_holder(); /* It dies before it has written a record. */
    (void)next_leader();
    (void)expect_only_orphan(next_leader(), weft_bytes_str("slow"));
}

static void an_orphan_keeps_writes_off_its_partition_until_it_is_finished(void **state) {
    (void)record_intent(next_leader(), 7, weft_bytes_str("cut short"));
    host *second = next_leader();
    intent *begun = NULL;
    assert_int_equal(journal_begin(second->journal, (uint64_t[]){8, 7}, 2, &begun, &error), WEFT_UNAVAILABLE);
    assert_int_equal(journal_begin(second->journal, (uint64_t[]){8}, 1, &begun, &error), WEFT_OK);

    uint64_t id = expect_only_orphan(second, weft_bytes_str("cut short"));
    intent *adopted = journal_adopt(second->journal, id);
    assert_non_null(adopted);
    assert_null(journal_adopt(second->journal, id));
    journal_end(second->journal, adopted);
    assert_int_equal(journal_begin(second->journal, (uint64_t[]){7}, 1, &begun, &error), WEFT_OK);

    journal_close(second->journal);
    assert_int_equal(orphans(next_leader()), 0);
}

/* Whichever row is the last to be stored, the intent is still open and none of its effects shows, or it is
 * closed and all show, once and in their order. */
static void effects_commit_with_their_intents_closing_or_not_at_all(void **state) {
    size_t completed_by_successor = 0;
    weft_status status = WEFT_TIMEOUT;
    for (size_t writes = 0; status != WEFT_OK; writes++) {
        (void)start_cluster(state);
        host *first = next_leader();
        intent *open = record_intent(first, 1, weft_bytes_str("write"));
        effect items[] = {state_of("a", "earlier"),
                          {EFFECT_APPEND, .log = log_of(first), .value = weft_bytes_str("x")},
                          state_of("b", "set"),
                          {EFFECT_APPEND, .log = log_of(first), .value = weft_bytes_str("y")},
                          state_of("a", "later")};
        stored.writes_left = writes;
        status = journal_commit(first->journal, open, WEFT_NULL,
                                &(effects){.items = items, .count = WEFT_COUNT(items)}, &error);
        assert_int_equal(lease_is_held(first->lease), status == WEFT_OK);
        assert_string_equal(logged(first), status == WEFT_OK ? "xy" : "");

        host *second = next_leader();
        assert_int_equal(orphans(second), !writes);
        assert_string_equal(stored_state("a"), writes ? "later" : "");
        assert_string_equal(stored_state("b"), writes ? "set" : "");
        assert_string_equal(logged(second), writes ? "xy" : "");
        completed_by_successor += writes && status != WEFT_OK;
        (void)stop_cluster(state);
    }
    assert_true(completed_by_successor > 1);
}

static void only_the_last_record_is_replayed(void **state) {
    host *first = next_leader();
    /* The open intent keeps the earlier record stored, and the later ones take lower slots. */
    intent *open = record_intent(first, 1, weft_bytes_str("part 1"));
    effect put = state_of("k", "earlier");
    assert_int_equal(journal_commit(first->journal, open, weft_bytes_str("part 2"),
                                    &(effects){.items = &put, .count = 1}, &error),
                     WEFT_OK);
    assert_int_equal(commit_state(first, "k", "later"), WEFT_OK);
    assert_int_equal(commit_state(first, "other", "v"), WEFT_OK);
    (void)next_leader();
    assert_string_equal(stored_state("k"), "later");
}

/* The third body goes into the slot of the first, whose first piece then leads pieces of another record. */
static void a_torn_record_does_not_count(void **state) {
    for (size_t pieces = 0; pieces <= 3; pieces++) {
        (void)start_cluster(state);
        host *first = next_leader();
        intent *open = record_intent(first, 1, of_three_pieces('a'));
        assert_int_equal(journal_commit(first->journal, open, of_three_pieces('b'), NULL, &error), WEFT_OK);
        stored.writes_left = pieces;
        assert_int_equal(journal_commit(first->journal, open, of_three_pieces('c'), NULL, &error),
                         pieces < 3 ? WEFT_TIMEOUT : WEFT_OK);
        (void)expect_only_orphan(next_leader(), of_three_pieces(pieces < 3 ? 'b' : 'c'));
        (void)stop_cluster(state);
    }
}

static void another_host_takes_over(void) {
    (void)journal_open(next_holder()->journal, &(weft_error){0});
}

static void a_record_that_lands_after_a_takeover_is_neither_acted_on_nor_inherited(void **state) {
    host *first = next_leader();
    intent *open = NULL;
    assert_int_equal(journal_begin(first->journal, (uint64_t[]){1}, 1, &open, &error), WEFT_OK);
    stored.in_flight = another_host_takes_over;
    assert_int_equal(journal_commit(first->journal, open, weft_bytes_str("late"), NULL, &error),
                     WEFT_TIMEOUT);
    assert_int_equal(lease_term(hosts[1].lease), 2);
    assert_int_equal(commit_state(first, "k", "deposed"), WEFT_TIMEOUT);
    assert_int_equal(orphans(next_leader()), 0);
    assert_string_equal(stored_state("k"), "");
}

static void a_record_of_a_later_release_is_refused(void **state) {
    (void)record_intent(next_leader(), 1, weft_bytes_str("write"));
    *(uint8_t *)stored.records[stored.count - 1][RECORD_VALUE].data = RECORD_VERSION + 1;
    assert_int_equal(journal_open(next_holder()->journal, &error), WEFT_FAILED);
    assert_non_null(strstr(error.message, "of a later release"));
}

static void no_stamp_of_an_open_intent_counts_as_written(void **state) {
    host *first = next_leader();
    intent *open = record_intent(first, 1, weft_bytes_str("write"));
    int64_t stamp = 0;
    assert_int_equal(lease_stamps(first->lease, 1, &stamp, &error), WEFT_OK);
    assert_true(journal_written_through(first->journal) < stamp);
    assert_int_equal(journal_commit(first->journal, open, WEFT_NULL, NULL, &error), WEFT_OK);
    journal_end(first->journal, open);
    assert_true(journal_written_through(first->journal) >= stamp);
}

#define SCENARIO(name) cmocka_unit_test_setup_teardown(name, start_cluster, stop_cluster)

int main(void) {
    metadata_define("weft_engine");
    const struct CMUnitTest tests[] = {
        SCENARIO(a_successor_inherits_the_latest_body_of_each_open_intent),
        SCENARIO(a_body_outlasts_later_records_and_terms),
        SCENARIO(an_orphan_keeps_writes_off_its_partition_until_it_is_finished),
        SCENARIO(effects_commit_with_their_intents_closing_or_not_at_all),
        SCENARIO(only_the_last_record_is_replayed),
        SCENARIO(a_torn_record_does_not_count),
        SCENARIO(a_record_that_lands_after_a_takeover_is_neither_acted_on_nor_inherited),
        SCENARIO(a_record_of_a_later_release_is_refused),
        SCENARIO(no_stamp_of_an_open_intent_counts_as_written),
    };
    cmocka_set_message_output(CM_OUTPUT_TAP);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
