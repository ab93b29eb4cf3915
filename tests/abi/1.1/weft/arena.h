/* An arena: many allocations that are freed at once. Each statement has one, and a host function
 * that returns data of unknown size puts it in the caller's. One thread uses an arena at a time. */
#ifndef WEFT_ARENA_H
#define WEFT_ARENA_H

#include <weft/bytes.h>

typedef struct weft_arena_block {
    struct weft_arena_block *older;
    size_t size;
} weft_arena_block;

/* Starts as {0}. */
typedef struct weft_arena {
    weft_arena_block *newest;
    size_t used; /* of the newest block, its header included */
} weft_arena;

/* Returns `size` unset bytes, aligned for any type. */
static inline void *weft_arena_alloc(weft_arena *arena, size_t size) {
    enum { ALIGNMENT = 16, FIRST_BLOCK = 1024, LARGEST_STEP = 64 * 1024 };
    size = (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    if (!arena->newest || arena->newest->size - arena->used < size) {
        size_t step = arena->newest ? arena->newest->size * 4 : FIRST_BLOCK;
        step = step < LARGEST_STEP ? step : LARGEST_STEP;
        step = step > size + ALIGNMENT ? step : size + ALIGNMENT;
        weft_arena_block *block = (weft_arena_block *)weft_allocated(malloc(step));
        *block = (weft_arena_block){arena->newest, step};
        *arena = (weft_arena){block, ALIGNMENT};
    }
    arena->used += size;
    return (uint8_t *)arena->newest + arena->used - size;
}

static inline void *weft_arena_zeroed(weft_arena *arena, size_t size) {
    return memset(weft_arena_alloc(arena, size), 0, size);
}

/* `count` zeroed items. */
#define WEFT_ARENA_NEW(arena, type, count) ((type *)weft_arena_zeroed(arena, sizeof(type) * (count)))

/* Returns an array with room for one more than `count` items, which is `items` unless that is full.
 * The array must have grown from empty through this function alone. */
static inline void *weft_arena_grow(weft_arena *arena, const void *items, size_t count, size_t item_size) {
    if (count && (count < 4 || count & (count - 1)))
        return (void *)items;
    void *larger = weft_arena_alloc(arena, (count ? count * 2 : 4) * item_size);
    return count ? memcpy(larger, items, count * item_size) : larger;
}

/* Appends to an array that starts as NULL and 0. The item must not mention `items` or `count`. */
#define WEFT_ARENA_PUSH(arena, items, count, ...)                                                            \
    ((items) = weft_arena_grow(arena, items, count, sizeof(__typeof__(*(items)))),                           \
     (items)[(count)++] = (__VA_ARGS__))

/* Copies bytes, and puts a NUL after them. Null stays null. */
static inline weft_bytes weft_arena_copy(weft_arena *arena, weft_bytes bytes) {
    if (!bytes.data)
        return WEFT_NULL;
    uint8_t *copy = (uint8_t *)weft_arena_alloc(arena, bytes.len + 1);
    copy[bytes.len] = 0;
    return weft_bytes_of(memcpy(copy, bytes.data, bytes.len), bytes.len);
}

static inline const char *weft_arena_str(weft_arena *arena, const char *text) {
    return (const char *)weft_arena_copy(arena, weft_bytes_str(text)).data;
}

/* A CQL integer of `width` bytes. */
static inline weft_bytes weft_arena_int(weft_arena *arena, int64_t number, size_t width) {
    return weft_bytes_from_int((uint8_t *)weft_arena_alloc(arena, width), number, width);
}

/* Moves a buffer's contents into the arena, and frees the buffer. */
static inline weft_bytes weft_arena_take(weft_arena *arena, weft_buf *buf) {
    weft_bytes copy = weft_arena_copy(arena, weft_buf_bytes(buf));
    weft_buf_free(buf);
    return copy;
}

WEFT_PRINTF(2, 3) static inline const char *weft_arena_printf(weft_arena *arena, const char *format, ...) {
    weft_buf text = {NULL, 0, 0};
    va_list args;
    va_start(args, format);
    weft_buf_vprintf(&text, format, args);
    va_end(args);
    return (const char *)weft_arena_take(arena, &text).data;
}

/* Frees everything. The arena can then be used again. */
static inline void weft_arena_free(weft_arena *arena) {
    while (arena->newest) {
        weft_arena_block *block = arena->newest;
        arena->newest = block->older;
        free(block);
    }
}

#endif
