/* The byte slice and the growable buffer that the host and every plugin share. Both are plain
 * structs with inline functions. Running out of memory ends the process. */
#ifndef WEFT_BYTES_H
#define WEFT_BYTES_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WEFT_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define WEFT_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Borrowed bytes, not NUL-terminated. A null value has no `data`; an empty one has. */
typedef struct weft_bytes {
    const uint8_t *data;
    size_t len;
} weft_bytes;

#define WEFT_NULL ((weft_bytes){NULL, 0})

/* The two arguments of printf's "%.*s". */
#define WEFT_FMT(bytes) (int)(bytes).len, (bytes).data ? (const char *)(bytes).data : ""

static inline weft_bytes weft_bytes_of(const void *data, size_t len) {
    return (weft_bytes){(const uint8_t *)data, len};
}

static inline weft_bytes weft_bytes_str(const char *text) {
    return weft_bytes_of(text, text ? strlen(text) : 0);
}

/* Orders as unsigned bytes, with null before everything else. */
static inline int weft_bytes_compare(weft_bytes a, weft_bytes b) {
    if (!a.data || !b.data)
        return (a.data != NULL) - (b.data != NULL);
    int order = memcmp(a.data, b.data, a.len < b.len ? a.len : b.len);
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

static inline bool weft_bytes_equal(weft_bytes a, weft_bytes b) {
    return a.len == b.len && weft_bytes_compare(a, b) == 0;
}

static inline bool weft_bytes_has_prefix(weft_bytes bytes, weft_bytes prefix) {
    return bytes.len >= prefix.len && weft_bytes_equal(weft_bytes_of(bytes.data, prefix.len), prefix);
}

/* Reads a signed big-endian integer of up to eight bytes, as CQL sends them. Empty reads as 0. */
static inline int64_t weft_bytes_int(weft_bytes bytes) {
    uint64_t number = bytes.len && bytes.data[0] & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < bytes.len; i++)
        number = number << 8 | bytes.data[i];
    return (int64_t)number;
}

/* Writes the low `width` bytes of `number` to `out`, big-endian, and returns them. */
static inline weft_bytes weft_bytes_from_int(uint8_t *out, int64_t number, size_t width) {
    for (size_t i = 0; i < width; i++)
        out[i] = (uint8_t)((uint64_t)number >> 8 * (width - 1 - i));
    return weft_bytes_of(out, width);
}

/* FNV-1a with a final mix. The result is the same in every release, so it may be stored. Chain
 * several values by passing one's hash as the next one's `seed`. */
static inline uint64_t weft_bytes_hash(weft_bytes bytes, uint64_t seed) {
    uint64_t hash = seed ^ 0xcbf29ce484222325U;
    for (size_t i = 0; i < bytes.len; i++)
        hash = (hash ^ bytes.data[i]) * 0x100000001b3U;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93U;
    return hash ^ hash >> 32;
}

/* Passes on the result of an allocation, or ends the process if there was none. */
static inline void *weft_allocated(void *memory) {
    if (!memory) {
        (void)fputs("weft: out of memory\n", stderr);
        abort();
    }
    return memory;
}

/* Zeroed memory for `count` items, to be given to free(). */
#define WEFT_NEW(type, count) ((type *)weft_allocated(calloc((count) > 0 ? (count) : 1, sizeof(type))))

/* Takes fields off the front of `rest`. Reading past the end yields nulls and zeros and sets
 * `failed`, so a decoder checks once, when it is done. */
typedef struct weft_reader {
    weft_bytes rest;
    bool failed;
} weft_reader;

static inline weft_bytes weft_read(weft_reader *reader, size_t len) {
    if (reader->failed || !reader->rest.data || len > reader->rest.len) {
        reader->failed = true;
        return WEFT_NULL;
    }
    weft_bytes taken = {reader->rest.data, len};
    reader->rest = weft_bytes_of(taken.data + len, reader->rest.len - len);
    return taken;
}

static inline int64_t weft_read_int(weft_reader *reader, size_t width) {
    return weft_bytes_int(weft_read(reader, width));
}

/* Reads a value as CQL frames and collections hold it: a 32-bit length, negative for null. */
static inline weft_bytes weft_read_value(weft_reader *reader) {
    int64_t len = weft_read_int(reader, 4);
    return len < 0 ? WEFT_NULL : weft_read(reader, (size_t)len);
}

/* Owned bytes that grow at the end. Starts as {0}; set `len` to 0 to use it again. */
typedef struct weft_buf {
    uint8_t *data;
    size_t len;
    size_t capacity;
} weft_buf;

/* Lengthens the buffer by `len` bytes and returns them, unset. Earlier pointers into it die. */
static inline uint8_t *weft_buf_extend(weft_buf *buf, size_t len) {
    if (!buf->data || buf->capacity - buf->len <= len) {
        buf->capacity = buf->capacity + (len > buf->capacity ? len : buf->capacity) + 64;
        buf->data = (uint8_t *)weft_allocated(realloc(buf->data, buf->capacity));
    }
    buf->len += len;
    return buf->data + buf->len - len;
}

static inline void weft_buf_add(weft_buf *buf, weft_bytes bytes) {
    if (bytes.data)
        memcpy(weft_buf_extend(buf, bytes.len), bytes.data, bytes.len);
}

static inline void weft_buf_add_str(weft_buf *buf, const char *text) {
    weft_buf_add(buf, weft_bytes_str(text));
}

static inline void weft_buf_add_int(weft_buf *buf, int64_t number, size_t width) {
    weft_bytes_from_int(weft_buf_extend(buf, width), number, width);
}

/* The counterpart of weft_read_value. */
static inline void weft_buf_add_value(weft_buf *buf, weft_bytes value) {
    weft_buf_add_int(buf, value.data ? (int64_t)value.len : -1, 4);
    weft_buf_add(buf, value);
}

WEFT_PRINTF(2, 0) static inline void weft_buf_vprintf(weft_buf *buf, const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    int len = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (len > 0)
        (void)vsnprintf((char *)weft_buf_extend(buf, (size_t)len), (size_t)len + 1, format, args);
}

WEFT_PRINTF(2, 3) static inline void weft_buf_printf(weft_buf *buf, const char *format, ...) {
    va_list args;
    va_start(args, format);
    weft_buf_vprintf(buf, format, args);
    va_end(args);
}

/* The contents, never null. They live until the buffer next changes. */
static inline weft_bytes weft_buf_bytes(const weft_buf *buf) {
    return buf->data ? weft_bytes_of(buf->data, buf->len) : weft_bytes_str("");
}

/* The contents as a C string. They live until the buffer next changes. */
static inline const char *weft_buf_str(weft_buf *buf) {
    *weft_buf_extend(buf, 0) = 0;
    return (const char *)buf->data;
}

static inline void weft_buf_free(weft_buf *buf) {
    free(buf->data);
    *buf = (weft_buf){NULL, 0, 0};
}

#endif
