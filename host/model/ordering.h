/* The ways in which scalars are ordered: each a comparison, and a key whose bytes order alike. */
#ifndef HOST_MODEL_ORDERING_H
#define HOST_MODEL_ORDERING_H

#include <weft/bytes.h>

/* Reads a key, whose bytes were all inverted if it descends. */
typedef struct key_reader {
    weft_reader *reader;
    uint8_t flip;
} key_reader;

static inline uint8_t key_read_byte(key_reader key) {
    return (uint8_t)weft_read_int(key.reader, 1) ^ key.flip;
}

/* Inverts the bytes of `out` from `start` on, which reverses their order. */
void key_invert(weft_buf *out, size_t start);

/* Only order_bytes is given empty values. `decode` fails its reader on what `encode` cannot give. */
typedef struct ordering {
    int (*compare)(weft_bytes a, weft_bytes b);
    void (*encode)(weft_bytes value, weft_buf *out);
    void (*decode)(key_reader key, size_t width, weft_buf *out);
    bool loses_bytes; /* Values that differ can have one key. */
} ordering;

extern const ordering order_bytes, order_unsigned, order_signed, order_boolean, order_real, order_uuid,
    order_timeuuid, order_varint, order_decimal;

#endif
