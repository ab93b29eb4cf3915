#include "host/engine/cassandra/role.h"

#include "hooks/logger.h"
#include "hooks/weaver.h"
#include "host/engine/cassandra/hosts.h"
#include "host/engine/cassandra/lease.h"
#include "host/engine/cassandra/schema.h"
#include "host/engine/cassandra/shadows.h"
#include "host/engine/cassandra/timing.h"
#include "host/store/store.h"

#include <inttypes.h>

enum { POLL_MS = 250, RETRY_MS = 1000, DRAIN_MS = 5 };

static struct {
    atomic_bool open;
    atomic_size_t inside;
} doors[DOOR_JOURNAL + 1];

static ticker contender;

bool role_enter(door which) {
    doors[which].inside++;
    if (doors[which].open && (which == DOOR_JOURNAL || lease_is_sure()))
        return true;
    role_leave(which);
    return false;
}

void role_leave(door which) {
    doors[which].inside--;
}

static void shut(door which) {
    doors[which].open = false;
    while (doors[which].inside)
        pause_ms(DRAIN_MS);
}

/* The schema is followed twice: intents and watches need their tables, and marking a gap for a table
 * that changed while nobody led needs the watches. */
static weft_status take_lead(weft_error *error) {
    WEFT_TRY(schema_follow(error));
    WEFT_TRY(journal_open(error));
    WEFT_TRY(shadows_open(error));
    doors[DOOR_JOURNAL].open = true;
    WEFT_TRY(store_take_lead(error));
    schema_set_leading(true);
    WEFT_TRY(schema_follow(error));
    weaver_set_leading(true);
    WEFT_TRY(store_finish_chores(error));
    doors[DOOR_CLIENTS].open = true;
    return WEFT_OK;
}

static void leave_lead(void) {
    shut(DOOR_CLIENTS);
    schema_set_leading(false);
    weaver_set_leading(false);
    shut(DOOR_JOURNAL);
    journal_close();
    shadows_close();
    lease_release();
}

static int64_t contend(void) {
    if (doors[DOOR_CLIENTS].open) {
        if (lease_is_held())
            return POLL_MS;
        leave_lead();
        say(WEFT_WARNING, "this host no longer leads");
    }
    weft_error error;
    if (lease_contend(&error) != WEFT_OK)
        say(WEFT_DEBUG, "cannot look at the lease: %s", error.message);
    hosts_follow_lease();
    if (!lease_is_held())
        return POLL_MS;
    if (take_lead(&error) == WEFT_OK) {
        say(WEFT_INFO, "this host leads (term %" PRId64 ")", lease_term());
        return POLL_MS;
    }
    say(WEFT_ERROR, "cannot take the lead: %s", error.message);
    lease_give_up();
    leave_lead();
    pause_ms(RETRY_MS);
    return POLL_MS;
}

weft_status role_start(weft_error *error) {
    (void)contend();
    return ticker_start(&contender, contend, error);
}

void role_wake(void) {
    ticker_wake(&contender);
}

void role_stop(void) {
    ticker_stop(&contender);
}

void role_close(void) {
    role_stop();
    leave_lead();
}
