/* The end of a range of keys that have one prefix. */
#ifndef HOST_ENGINE_PREFIX_H
#define HOST_ENGINE_PREFIX_H

#include <weft/bytes.h>

/* Makes `key` the first bytes, in order, that do not begin with it. If there are none, as when all
 * are 0xff, it becomes empty. */
static inline void prefix_advance(weft_buf *key) {
    while (key->len && key->data[key->len - 1] == 0xff)
        key->len--;
    if (key->len)
        key->data[key->len - 1]++;
}

#endif
