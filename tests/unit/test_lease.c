/* The lease that makes one host the leader: who may take it and when, and what a deposed host can still do.
 */
#include "host/model/clock.h"
#include "tests/unit/memory_metadata.h"

static lease *first, *second;
static weft_error error;

static int start_hosts(void **state) {
    memory_reset();
    first = lease_of_host(1);
    second = lease_of_host(2);
    return 0;
}

static int stop_hosts(void **state) {
    lease_free(first);
    lease_free(second);
    return 0;
}

static void a_lease_that_is_renewed_stays_with_its_holder(void **state) {
    assert_true(contends(first));
    for (int renewal = 0; renewal < 50; renewal++) {
        now_ms += lease_renew(first);
        assert_true(lease_is_sure(first));
        assert_false(contends(second));
    }
    uint8_t holder[16];
    assert_true(lease_holder(second, holder));
    assert_int_equal(holder[0], 1);
    assert_int_equal(lease_term(first), 1);
}

static void a_holder_doubts_its_lease_before_another_can_take_it(void **state) {
    assert_true(contends(first));
    int64_t began = now_ms, last_sure = now_ms;
    for (; !contends(second); now_ms++) {
        assert_in_range(now_ms - began, 0, LEASE_MS);
        last_sure = lease_is_sure(first) ? now_ms : last_sure;
    }
    assert_true(now_ms - began > LEASE_MS);
    assert_true(now_ms - last_sure >= LEASE_MS / 5);
    assert_int_equal(lease_term(second), 2);
}

static void a_newcomer_watches_for_a_whole_length_however_old_the_lease(void **state) {
    assert_true(contends(first));
    now_ms += INT64_C(100) * LEASE_MS;
    assert_false(contends(second));
    now_ms += LEASE_MS;
    assert_false(contends(second));
    now_ms++;
    assert_true(contends(second));
}

static void a_contender_waits_for_the_holders_length_not_its_own(void **state) {
    lease *hasty = lease_new(&memory_metadata, (uint8_t[16]){3}, LEASE_MS / 10);
    assert_true(contends(first));
    assert_false(contends(hasty));
    now_ms += LEASE_MS / 2;
    assert_false(contends(hasty));
    lease_free(hasty);
}

static void a_deposed_host_gets_no_stamps_and_cannot_renew_or_free_the_lease(void **state) {
    assert_true(contends(first));
    assert_true(takes_over(second));
    int64_t stamp = 0;
    assert_int_equal(lease_stamps(first, 1, &stamp, &error), WEFT_UNAVAILABLE);
    (void)lease_renew(first);
    assert_false(lease_is_held(first));
    lease_release(first);
    assert_int_equal(stored.lease.holder.data[0], 2);
    assert_int_equal(stored.lease.term, 2);
}

static void a_released_lease_is_taken_at_once(void **state) {
    assert_true(contends(first));
    lease_release(first);
    assert_int_equal(lease_check(first, &error), WEFT_UNAVAILABLE);
    assert_true(contends(second));
    assert_int_equal(lease_term(second), 2);
}

static void first_contends(void) {
    assert_true(contends(first));
}

static void of_two_that_find_it_free_only_one_takes_it(void **state) {
    stored.in_flight = first_contends;
    assert_false(contends(second));
    assert_true(lease_is_sure(first));
}

static void first_renews(void) {
    (void)lease_renew(first);
}

static void a_late_renewal_defeats_a_takeover_that_is_under_way(void **state) {
    assert_true(contends(first));
    assert_false(contends(second));
    now_ms += LEASE_MS + 1;
    stored.in_flight = first_renews;
    assert_false(contends(second));
    assert_true(lease_is_sure(first));
}

static void a_length_passes(void) {
    now_ms += LEASE_MS;
}

static void trust_runs_from_the_request_not_from_the_reply(void **state) {
    assert_true(contends(first));
    stored.in_flight = a_length_passes;
    (void)lease_renew(first);
    assert_true(lease_is_held(first));
    assert_false(lease_is_sure(first));
}

static void a_renewal_without_a_reply_extends_nothing(void **state) {
    assert_true(contends(first));
    stored.loses_lease_replies = true;
    now_ms += LEASE_MS;
    (void)lease_renew(first);
    assert_int_equal(lease_check(first, &error), WEFT_UNAVAILABLE);
    assert_non_null(strstr(error.message, "cannot renew"));
    stored.loses_lease_replies = false;
    (void)lease_renew(first);
    assert_int_equal(lease_check(first, &error), WEFT_OK);
}

static void a_host_that_took_the_lease_unawares_takes_it_again_at_once(void **state) {
    stored.loses_lease_replies = true;
    assert_false(contends(first));
    stored.loses_lease_replies = false;
    assert_true(contends(first));
    assert_int_equal(lease_term(first), 2);
}

static void stamps_stay_under_the_stored_ceiling(void **state) {
    assert_true(contends(first));
    int64_t stamp = 0;
    assert_int_equal(lease_stamps(first, 10, &stamp, &error), WEFT_OK);
    assert_true(stamp + 10 <= stored.lease.ceiling);
    clock_raise(stored.lease.ceiling);
    assert_int_equal(lease_stamps(first, 1, &stamp, &error), WEFT_UNAVAILABLE);
    (void)lease_renew(first);
    assert_int_equal(lease_stamps(first, 1, &stamp, &error), WEFT_OK);
}

static void a_successor_stamps_above_a_holder_whose_clock_was_fast(void **state) {
    assert_true(contends(first));
    int64_t ceiling = stored.lease.ceiling += INT64_C(3600000000), stamp = 0;
    assert_true(takes_over(second));
    assert_int_equal(lease_stamps(second, 1, &stamp, &error), WEFT_OK);
    assert_true(stamp > ceiling);
    assert_true(clock_timestamp() < ceiling - INT64_C(3000000000));
}

static void a_lease_in_a_new_home_is_watched_for_its_length_even_if_it_looks_free(void **state) {
    assert_true(contends(first));
    lease_release(first);
    stored.lease.home++;
    stored.lease.is_moved = true;
    assert_false(contends(second));
    now_ms += LEASE_MS + 1;
    assert_true(contends(second));
    assert_true(lease_is_moved(second));
    assert_true(lease_term(second) > 2);
}

#define SCENARIO(name) cmocka_unit_test_setup_teardown(name, start_hosts, stop_hosts)

int main(void) {
    const struct CMUnitTest tests[] = {
        SCENARIO(a_lease_that_is_renewed_stays_with_its_holder),
        SCENARIO(a_holder_doubts_its_lease_before_another_can_take_it),
        SCENARIO(a_newcomer_watches_for_a_whole_length_however_old_the_lease),
        SCENARIO(a_contender_waits_for_the_holders_length_not_its_own),
        SCENARIO(a_deposed_host_gets_no_stamps_and_cannot_renew_or_free_the_lease),
        SCENARIO(a_released_lease_is_taken_at_once),
        SCENARIO(of_two_that_find_it_free_only_one_takes_it),
        SCENARIO(a_late_renewal_defeats_a_takeover_that_is_under_way),
        SCENARIO(trust_runs_from_the_request_not_from_the_reply),
        SCENARIO(a_renewal_without_a_reply_extends_nothing),
        SCENARIO(a_host_that_took_the_lease_unawares_takes_it_again_at_once),
        SCENARIO(stamps_stay_under_the_stored_ceiling),
        SCENARIO(a_successor_stamps_above_a_holder_whose_clock_was_fast),
        SCENARIO(a_lease_in_a_new_home_is_watched_for_its_length_even_if_it_looks_free),
    };
    cmocka_set_message_output(CM_OUTPUT_TAP);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
