/* What is made from the time of day: timestamps and timeuuids, which never go back. */
#ifndef HOST_MODEL_CLOCK_H
#define HOST_MODEL_CLOCK_H

#include "host/model/system_clock.h"

/* The time in microseconds, and above every earlier result: the timestamp of a write without one. */
int64_t clock_timestamp(void);

/* Keeps later timestamps above `floor`. */
void clock_raise(int64_t floor);

/* The same for timeuuids too. */
void clock_raise_all(int64_t floor);

/* The time of the latest timestamp or timeuuid, and how far that is ahead of the clock; in microseconds. */
int64_t clock_latest(void);
int64_t clock_lead(void);

/* Lets both go back to the clock. What was written while they were ahead then wins over newer writes. */
void clock_forget_lead(void);

/* Whether there is a sign that the clock is behind the timestamps of stored cells. */
bool clock_may_lag(void);

/* A new timeuuid that orders after every earlier one; with `backwards`, before every earlier one. */
void clock_timeuuid(uint8_t uuid[16], bool backwards);

/* A new random UUID. */
void random_uuid(uint8_t uuid[16]);

#endif
