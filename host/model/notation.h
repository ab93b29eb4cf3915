/* The ways in which scalars are written as text. */
#ifndef HOST_MODEL_NOTATION_H
#define HOST_MODEL_NOTATION_H

#include "host/model/constant.h"

/* None of the functions is given an empty text or value. */
typedef struct notation {
    /* Appends the value, `width` bytes long if that is fixed. Returns what is wrong, or NULL. Both
     * are NULL where the value is the text. */
    const char *(*parse)(const char *text, size_t width, weft_buf *out);
    void (*format)(weft_bytes value, weft_buf *out);

    /* Optional: what CAST and JSON give instead, because Cassandra does. */
    void (*cast_format)(weft_bytes value, weft_buf *out);

    unsigned constants; /* A bit for each constant_kind that suits. With strings, literals are quoted. */
    bool bare_in_json;
} notation;

extern const notation notation_string, notation_hex, notation_boolean, notation_uuid, notation_inet;
extern const notation notation_integer, notation_real, notation_decimal; /* number_text.c */
extern const notation notation_timestamp, notation_date, notation_time;  /* calendar.c */
extern const notation notation_duration;                                 /* duration.c */

#endif
