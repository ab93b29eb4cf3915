/* Timestamps, dates and times of day, in UTC and the Gregorian calendar extended both ways. */
#ifndef HOST_MODEL_CALENDAR_H
#define HOST_MODEL_CALENDAR_H

#include <weft/bytes.h>

enum { SECONDS_A_DAY = 86400, MILLISECONDS_A_DAY = SECONDS_A_DAY * 1000 };

/* A date value counts days, with 1970 in the middle of its range. */
#define DATE_OF_1970 ((int64_t)1 << 31)

static inline int64_t date_days(weft_bytes value) {
    return (uint32_t)weft_bytes_int(value) - DATE_OF_1970;
}

/* Rounds down, where C's division rounds towards zero. `divisor` is positive. */
static inline int64_t floor_divide(int64_t number, int64_t divisor) {
    return number / divisor - (number % divisor < 0);
}

/* The month of a day, counted from the year 0. */
int64_t calendar_month(int64_t days);

/* The same day of a later or earlier month, or that month's last. Both count days from 1970. */
int64_t calendar_add_months(int64_t days, int64_t months);

#endif
