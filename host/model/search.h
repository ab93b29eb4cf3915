/* Binary search that also says where a missing item would go. */
#ifndef HOST_MODEL_SEARCH_H
#define HOST_MODEL_SEARCH_H

#include <stddef.h>

/* The position of the first item that is not before `key`, in an array sorted as for qsort. */
static inline size_t lower_bound(const void *key, const void *items, size_t count, size_t size,
                                 int (*compare)(const void *, const void *)) {
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (compare((const char *)items + middle * size, key) < 0)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

#endif
