/* The one way to report an error. A function that can fail returns a weft_status and takes a
 * weft_error last, which it fills in exactly when the status is not WEFT_OK. */
#ifndef WEFT_ERROR_H
#define WEFT_ERROR_H

#include <weft/bytes.h>

/* Treat a status that you do not know as WEFT_FAILED. */
typedef enum weft_status {
    WEFT_OK = 0,
    WEFT_FAILED = 1,       /* The host, a disk or a plugin could not do it. */
    WEFT_INVALID = 2,      /* The request is wrong, and would be wrong again. */
    WEFT_SYNTAX = 3,       /* Text does not parse. */
    WEFT_CONFIG = 4,       /* An option has no such name or value. */
    WEFT_EXISTS = 5,       /* The name is taken. */
    WEFT_UNAUTHORIZED = 6, /* The client may not do that. */
    WEFT_OVERLOADED = 7,   /* Transient: too much is waiting. Nothing was done. */
    WEFT_UNAVAILABLE = 8,  /* Transient: something needed is down. Nothing was done. */
    WEFT_TIMEOUT = 9,      /* Transient: no answer came. It may have been done. */
    WEFT_USAGE = 10,       /* A command's arguments are wrong; `weft` exits with 2. */
    WEFT_UNPREPARED = 11,  /* Since 1.1. A statement's id is not known: prepare it again. */
} weft_status;

/* The caller provides it, usually on its stack, and need not initialize it. */
typedef struct weft_error {
    weft_status status;
    char message[1024]; /* UTF-8. Names the thing, the cause and the mend. */
    /* The host's own, which weft_error_set clears: a protocol error code other than the status's
     * usual one, or 0, and the fields that follow the message in its frame. */
    uint32_t wire_code;
    uint32_t wire_detail_len;
    uint8_t wire_detail[256];
} weft_error;

/* Fills in `error`. The arguments may include its present message, to add context to it. */
WEFT_PRINTF(3, 4)
static inline void weft_error_set(weft_error *error, weft_status status, const char *format, ...) {
    char message[sizeof error->message + 1];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(message, sizeof message, format, args);
    va_end(args);
    size_t len = strlen(message);
    if (len == sizeof error->message) /* Too long: cut between two characters. */
        for (len--; len && (message[len] & 0xc0) == 0x80;)
            len--;
    memcpy(error->message, message, len);
    error->message[len] = 0;
    error->status = status;
    error->wire_code = error->wire_detail_len = 0;
}

/* Fills in `error` and yields `status`, which is evaluated twice: `return weft_fail(...);` */
#define weft_fail(error, status, ...) (weft_error_set(error, status, __VA_ARGS__), (weft_status)(status))

/* Returns from the calling function if `call` fails. */
#define WEFT_TRY(call)                                                                                       \
    do {                                                                                                     \
        weft_status weft_tried = (call);                                                                     \
        if (weft_tried != WEFT_OK)                                                                           \
            return weft_tried;                                                                               \
    } while (0)

static inline bool weft_is_transient(weft_status status) {
    return status == WEFT_OVERLOADED || status == WEFT_UNAVAILABLE || status == WEFT_TIMEOUT;
}

#endif
