/* The time of day, and what is made from it. */
#ifndef HOST_MODEL_CLOCK_H
#define HOST_MODEL_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

enum { MICROSECONDS = 1000000 };

/* Since 1970. */
int64_t clock_microseconds(void);
int64_t clock_seconds(void);

/* The time in microseconds, and above every earlier result: the timestamp of a write without one. */
int64_t clock_timestamp(void);

/* Keeps later timestamps above `floor`. */
void clock_raise(int64_t floor);

/* A new timeuuid that orders after every earlier one; with `backwards`, before every earlier one. */
void clock_timeuuid(uint8_t uuid[16], bool backwards);

/* A new random UUID. */
void random_uuid(uint8_t uuid[16]);

#endif
