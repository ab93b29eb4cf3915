/* Durations: months, days and nanoseconds, which never differ in sign. */
#ifndef HOST_MODEL_DURATION_H
#define HOST_MODEL_DURATION_H

#include <weft/bytes.h>

typedef struct duration {
    int64_t months, days, nanoseconds;
} duration;

duration duration_read(weft_bytes value);

static inline bool duration_is_negative(duration span) {
    return span.months < 0 || span.days < 0 || span.nanoseconds < 0;
}

/* What is wrong with the bytes of a duration, or NULL. */
const char *duration_fault(weft_bytes value);

#endif
