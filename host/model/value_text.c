/* Values as plain text and as CQL literals. */
#include "host/model/value_text.h"

#include "host/model/elements.h"
#include "host/model/quote.h"
#include "host/model/scalar.h"

#include <openssl/crypto.h>
#include <utf8proc.h>

void hex_encode(weft_bytes bytes, weft_buf *out) {
    uint8_t *digits = weft_buf_extend(out, 2 * bytes.len);
    for (size_t i = 0; i < bytes.len; i++) {
        *digits++ = "0123456789abcdef"[bytes.data[i] >> 4];
        *digits++ = "0123456789abcdef"[bytes.data[i] & 0xf];
    }
}

bool hex_decode(weft_bytes digits, weft_buf *out) {
    for (size_t i = 0; i + 1 < digits.len; i += 2) {
        int high = OPENSSL_hexchar2int(digits.data[i]), low = OPENSSL_hexchar2int(digits.data[i + 1]);
        if (high < 0 || low < 0)
            return false;
        weft_buf_add_int(out, high << 4 | low, 1);
    }
    return digits.len % 2 == 0;
}

const char *text_excerpt(weft_bytes text, weft_arena *arena) {
    enum { LONGEST = 80 };
    weft_buf excerpt = {0};
    weft_buf_add_str(&excerpt, "'");
    size_t at = 0;
    while (at < text.len && at < LONGEST) {
        utf8proc_int32_t character;
        utf8proc_ssize_t len = utf8proc_iterate(text.data + at, text.len - at, &character);
        if (len > 0 && character >= ' ')
            weft_buf_add(&excerpt, weft_bytes_of(text.data + at, len));
        else
            weft_buf_printf(&excerpt, "\\x%02x", text.data[at]);
        at += len > 0 ? len : 1;
    }
    weft_buf_add_str(&excerpt, at < text.len ? "...'" : "'");
    return (const char *)weft_arena_take(arena, &excerpt).data;
}

static const char *parse(const scalar *row, weft_bytes text, weft_bytes *value, weft_arena *arena) {
    *value = weft_arena_copy(arena, text.data ? text : weft_bytes_str(""));
    if (!text.data || !text.len)
        return row->never_empty ? "it cannot be empty" : NULL;
    if (!row->written->parse)
        return NULL;
    if (memchr(text.data, 0, text.len))
        return "it holds a NUL";
    weft_buf parsed = {0};
    const char *fault = row->written->parse((const char *)value->data, row->width, &parsed);
    *value = weft_arena_take(arena, &parsed);
    return fault;
}

weft_status value_from_text(const weft_type *type, weft_bytes text, weft_bytes *value, weft_arena *arena,
                            weft_error *error) {
    const scalar *row = scalar_of(type->kind);
    const char *fault = row ? parse(row, text, value, arena) : "only a scalar can be given as plain text";
    if (!fault && value->len && row->fault)
        fault = row->fault(*value);
    if (fault)
        return weft_fail(error, WEFT_INVALID, "%s is no valid %s: %s", text_excerpt(text, arena),
                         type_text(type, arena), fault);
    return WEFT_OK;
}

void value_text(const weft_type *type, weft_bytes value, weft_buf *out) {
    const scalar *row = scalar_of(type->kind);
    if (!row || !value.data)
        value_literal(type, value, out);
    else if (!row->written->format)
        weft_buf_add(out, value);
    else if (value.len || type->kind == WEFT_BLOB)
        row->written->format(value, out);
}

void value_cast_text(const weft_type *type, weft_bytes value, weft_buf *out) {
    const notation *written = scalar_of(type->kind)->written;
    if (written->cast_format && value.len)
        written->cast_format(value, out);
    else
        value_text(type, value, out);
}

static void scalar_literal(const scalar *row, weft_bytes value, weft_buf *out) {
    if (row->written->constants & 1U << CONSTANT_STRING) {
        weft_buf text = {0};
        value_text(&row->type, value, &text);
        quote_string(weft_buf_bytes(&text), out);
        weft_buf_free(&text);
    } else if (value.len || row->type.kind == WEFT_BLOB) {
        value_text(&row->type, value, out);
    } else {
        weft_buf_printf(out, "blob_as_%s(0x)", row->name);
    }
}

static void elements_literal(const weft_type *type, weft_bytes value, weft_buf *out) {
    bool is_sequence = type->kind == WEFT_LIST || type->kind == WEFT_VECTOR;
    const char *brackets = is_sequence ? "[]" : type->kind == WEFT_TUPLE ? "()" : "{}";
    weft_buf_add_int(out, brackets[0], 1);
    for (elements each = elements_of(type, value); elements_next(&each);) {
        if (each.index)
            weft_buf_add_str(out, type->kind == WEFT_MAP && each.index % 2 ? ": " : ", ");
        if (type->kind == WEFT_UDT) {
            quote_name(type->fields[each.index], out);
            weft_buf_add_str(out, ": ");
        }
        value_literal(each.type, each.value, out);
    }
    weft_buf_add_int(out, brackets[1], 1);
}

void value_literal(const weft_type *type, weft_bytes value, weft_buf *out) {
    if (!value.data)
        weft_buf_add_str(out, "null");
    else if (scalar_of(type->kind))
        scalar_literal(scalar_of(type->kind), value, out);
    else
        elements_literal(type, value, out);
}
