/* Cassandra's integers of varying width. The first byte begins with as many 1 bits as there are bytes
 * after it. */
#ifndef HOST_MODEL_VINT_H
#define HOST_MODEL_VINT_H

#include <weft/bytes.h>

static inline uint64_t vint_read(weft_reader *reader) {
    uint64_t first = (uint8_t)weft_read_int(reader, 1);
    int more = __builtin_clz(~((unsigned)first << 24));
    uint64_t number = first & 0xffU >> more;
    while (more--)
        number = number << 8 | (uint8_t)weft_read_int(reader, 1);
    return number;
}

static inline void vint_add(weft_buf *out, uint64_t number) {
    size_t more = 0;
    while (more < 8 && number >> 7 * (more + 1))
        more++;
    weft_buf_add_int(out, (int64_t)(0xff00U >> more | (more < 8 ? number >> 8 * more : 0)), 1);
    weft_buf_add_int(out, (int64_t)number, more);
}

#endif
