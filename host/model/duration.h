/* Durations: months, days and nanoseconds, which never differ in sign. */
#ifndef HOST_MODEL_DURATION_H
#define HOST_MODEL_DURATION_H

#include <weft/bytes.h>

typedef struct duration {
    int64_t months, days, nanoseconds;
} duration;

duration duration_read(weft_bytes value);

/* These are the duration's columns in the table of scalars. */
const char *duration_fault(weft_bytes value);
const char *duration_parse(const char *text, size_t width, weft_buf *out);
void duration_format(weft_bytes value, weft_buf *out);

#endif
