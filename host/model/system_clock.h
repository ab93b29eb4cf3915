/* The host's time of day, and how it follows the system's. Expiry and compaction destroy data by it, so a
 * jump of the system's clock is not believed at once: the host goes on by elapsed time until the jump has
 * lasted as long as its own size, or five minutes. */
#ifndef HOST_MODEL_SYSTEM_CLOCK_H
#define HOST_MODEL_SYSTEM_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

enum { MICROSECONDS = 1000000, CLOCK_PATIENCE_SECONDS = 300 };

/* Since 1970. */
int64_t clock_microseconds(void);
int64_t clock_seconds(void);

/* The time up to which data may be destroyed. A long stop looks the same as a clock that is ahead, so for
 * five minutes after one this goes on from before the stop. Otherwise it is clock_seconds. */
int64_t clock_sure_seconds(void);

/* At a start: the last clock_sure_seconds that was stored. */
void clock_resume(int64_t seconds);

/* Tells the time of a cluster that holds the data, in microseconds. From then on the system's clock counts
 * only while it agrees with that. The second says by how many seconds it is ahead, or 0 while it agrees. */
void clock_keep_to(int64_t cluster_time);
int64_t clock_system_error(void);

/* Takes the system's clock for right, at once. */
void clock_trust(void);

typedef struct clock_report {
    int64_t jumps;
    int64_t last_jump, last_jump_at; /* Its size and the host's time then, in seconds. */
    int64_t seconds_to_follow;       /* Until that jump is believed; 0 if it is over. */
    int64_t seconds_to_be_sure;      /* Until clock_sure_seconds catches up. */
    bool went_back;
} clock_report;

clock_report clock_describe(void);

#endif
