/* Every write waits for the one thread that flushes, so around advice at engine.flush runs on another. */
#ifndef HOST_STORE_FLUSH_ADVICE_H
#define HOST_STORE_FLUSH_ADVICE_H

#include <weft/error.h>

/* Flushes through the present generation's advice, or without it if that has not returned in time. */
weft_status flush_through_advice(weft_error *error);

#endif
