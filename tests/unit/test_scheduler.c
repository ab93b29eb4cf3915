/* The executor's scheduler and bulkheads, with jobs that the tests run by hand. */
#include "host/exec/scheduler.h"
#include "host/store/locks.h"

#include <setjmp.h>

#include <cmocka.h>

enum { WORKERS = 32, CORES = 2, MANY = 200 };

static scheduler all;
static lane lanes[MANY];
static job jobs[MANY];
static size_t made;

static int reset(void **state) {
    all = (scheduler){.bulkheads = {WORKERS, CORES}};
    memset(lanes, 0, sizeof lanes);
    memset(jobs, 0, sizeof jobs);
    made = 0;
    locks_set_wait_limit(USUAL_LOCK_WAIT_MS);
    return 0;
}

/* Every bulkhead must be gone once its jobs are. */
static int finish_all(void **state) {
    for (size_t round = 0; round < MANY; round++) {
        for (size_t i = 0; i < made; i++)
            bulkheads_leave(&all.bulkheads, &jobs[i]);
        all.bulkheads.review_at = 0;
        bulkheads_review(&all.bulkheads);
    }
    for (size_t i = 0; i < BULKHEAD_BUCKETS; i++)
        assert_null(all.bulkheads.buckets[i]);
    assert_int_equal(all.bulkheads.occupied + all.bulkheads.postponed, 0);
    return 0;
}

static job *add(size_t to) {
    job *added = &jobs[made++];
    added->lane = &lanes[to];
    scheduler_add(&all, added);
    return added;
}

static job *next(void) {
    job *taken = NULL;
    while (!taken && scheduler_has_work(&all))
        taken = scheduler_take(&all);
    return taken;
}

/* Starts a job of a new client. NULL if it is postponed at the bulkhead. */
static job *start_at(bulkhead_kind kind, uint64_t id) {
    job *started = add(made);
    assert_ptr_equal(next(), started);
    if (bulkheads_enter(&all.bulkheads, started, (bulkhead_key){kind, id}))
        return started;
    scheduler_return(&all, started);
    return NULL;
}

static size_t fill(bulkhead_kind kind, uint64_t id) {
    size_t count = 0;
    while (start_at(kind, id))
        count++;
    return count;
}

static void lanes_take_turns_and_each_keeps_its_order(void **state) {
    job *a1 = add(0), *a2 = add(0), *a3 = add(0), *b1 = add(1), *b2 = add(1);
    const job *order[] = {a1, b1, a2, b2, a3, NULL};
    for (size_t i = 0; i < WEFT_COUNT(order); i++)
        assert_ptr_equal(next(), order[i]);
}

static void one_lane_has_at_most_half_of_the_workers(void **state) {
    for (size_t i = 0; i < WORKERS; i++)
        add(0);
    while (next())
        continue;
    assert_int_equal(all.busy, WORKERS / 2);
    scheduler_return(&all, &jobs[0]);
    assert_ptr_equal(next(), &jobs[WORKERS / 2]);
}

static void unread_replies_hold_back_requests_but_not_reports(void **state) {
    job *large = add(0), *later = add(0);
    next()->reply.len = LANE_BACKLOG;
    scheduler_return(&all, large);
    assert_null(next());
    jobs[made].awaits_report = true;
    job *report = add(0);
    assert_ptr_equal(next(), report);
    scheduler_relieve(&all, &lanes[0], large->backlog);
    assert_ptr_equal(next(), later);
}

static void a_deferred_job_keeps_its_place_and_is_resumed_first(void **state) {
    for (size_t i = 0; i <= WORKERS; i++)
        add(i);
    for (job *taken; (taken = next());) {
        taken->awaits_answer = true;
        scheduler_return(&all, taken);
    }
    assert_int_equal(all.away, WORKERS);
    scheduler_answered(&all, &jobs[7]);
    assert_ptr_equal(next(), &jobs[7]);
    assert_true(jobs[7].run == job_resume);
    assert_null(next());
}

static void a_write_is_finished_only_once_it_is_durable(void **state) {
    job *write = add(0);
    next()->awaits_disk = true;
    scheduler_return(&all, write);
    assert_null(all.finished.first);
    scheduler_finish(&all, write);
    assert_ptr_equal(all.finished.first, write);
}

static void stuck_tables_leave_workers_for_the_next_and_for_an_admin(void **state) {
    size_t first = fill(BULKHEAD_WRITES, 1);
    assert_in_range(first, WORKERS / 2, WORKERS * 3 / 4);
    for (uint64_t table = 2; table < 5; table++)
        assert_in_range(fill(BULKHEAD_WRITES, table), 1, first / 4);
    for (uint64_t table = 5; table < 40; table++)
        (void)fill(BULKHEAD_WRITES, table);
    assert_non_null(start_at(BULKHEAD_ADMIN, 1));
}

static void a_postponed_job_gets_the_next_place_before_any_newcomer(void **state) {
    assert_int_equal(fill(BULKHEAD_SCANS, 1), CORES);
    job *postponed = &jobs[made - 1];
    add(MANY - 1);
    scheduler_return(&all, &jobs[0]);
    assert_ptr_equal(next(), postponed);
    assert_true(bulkheads_enter(&all.bulkheads, postponed, (bulkhead_key){BULKHEAD_SCANS, 1}));
    assert_false(bulkheads_enter(&all.bulkheads, next(), (bulkhead_key){BULKHEAD_SCANS, 1}));
}

static void waiters_for_a_lock_become_overdue_and_long_queries_never_do(void **state) {
    (void)fill(BULKHEAD_SCANS, 1);
    (void)fill(BULKHEAD_LOCK, 1);
    locks_set_wait_limit(0);
    bulkheads_review(&all.bulkheads);
    assert_ptr_equal(next(), &jobs[made - 1]);
    assert_true(jobs[made - 1].pass.overdue);
    assert_null(next());
}

static void a_long_query_stops_waiting_when_its_client_has_gone(void **state) {
    (void)fill(BULKHEAD_SCANS, 1);
    lane *left = jobs[made - 1].lane;
    left->abandoned = true;
    bulkheads_review(&all.bulkheads);
    assert_ptr_equal(next(), &jobs[made - 1]);
    assert_true(left->cut_short);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, reset, finish_all)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(lanes_take_turns_and_each_keeps_its_order),
        TEST(one_lane_has_at_most_half_of_the_workers),
        TEST(unread_replies_hold_back_requests_but_not_reports),
        TEST(a_deferred_job_keeps_its_place_and_is_resumed_first),
        TEST(a_write_is_finished_only_once_it_is_durable),
        TEST(stuck_tables_leave_workers_for_the_next_and_for_an_admin),
        TEST(a_postponed_job_gets_the_next_place_before_any_newcomer),
        TEST(waiters_for_a_lock_become_overdue_and_long_queries_never_do),
        TEST(a_long_query_stops_waiting_when_its_client_has_gone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
