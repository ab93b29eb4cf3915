/* Names and text as CQL writes them, so that they read back unchanged. */
#ifndef HOST_MODEL_QUOTE_H
#define HOST_MODEL_QUOTE_H

#include <weft/bytes.h>

/* Whether a word, in any case, is a keyword that cannot be a name without quotes. */
bool word_is_reserved(weft_bytes word);

/* Appends a name, in double quotes if it needs them. */
void quote_name(const char *name, weft_buf *out);

/* Appends text in single quotes. */
void quote_string(weft_bytes text, weft_buf *out);

#endif
