/* Values as text: for people, as CQL literals, and as JSON. Null is written `null`. */
#ifndef HOST_MODEL_VALUE_TEXT_H
#define HOST_MODEL_VALUE_TEXT_H

#include "host/model/type.h"

/* Text bare, dates in ISO 8601, collections as CQL literals. Nothing is escaped for a terminal. */
void value_text(const weft_type *type, weft_bytes value, weft_buf *out);

/* The inverse of value_text, for a scalar. The value is in `arena`. */
weft_status value_from_text(const weft_type *type, weft_bytes text, weft_bytes *value, weft_arena *arena,
                            weft_error *error);

/* What CAST to text gives, for a scalar. */
void value_cast_text(const weft_type *type, weft_bytes value, weft_buf *out);

/* The start of any bytes in single quotes, as valid UTF-8, for a message. */
const char *text_excerpt(weft_bytes text, weft_arena *arena);

/* CQL that reads back as the value. */
void value_literal(const weft_type *type, weft_bytes value, weft_buf *out);

/* Appends two lower-case digits for each byte. */
void hex_encode(weft_bytes bytes, weft_buf *out);

/* Appends the bytes that pairs of digits stand for. False if there is anything else. */
bool hex_decode(weft_bytes digits, weft_buf *out);

#endif
