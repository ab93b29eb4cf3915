/* Writing values as JSON, byte for byte as Cassandra does: its spacing and its digits are not any
 * library's. Reading is in value_from_json.c. */
#include "host/model/value_json.h"

#include "host/model/elements.h"
#include "host/model/number.h"
#include "host/model/scalar.h"
#include "host/model/value_text.h"

#include <math.h>
#include <utf8proc.h>

/* Appends the character at the start of `text`, and returns its length. JSON is UTF-8, so a byte that is
 * not becomes U+FFFD. */
static size_t add_character(weft_bytes text, weft_buf *out) {
    utf8proc_ssize_t len = utf8proc_iterate(text.data, (utf8proc_ssize_t)text.len, &(utf8proc_int32_t){0});
    weft_buf_add(out, len > 0 ? weft_bytes_of(text.data, (size_t)len) : weft_bytes_str("\\uFFFD"));
    return len > 0 ? (size_t)len : 1;
}

void quote_json(weft_bytes text, weft_buf *out) {
    static const char letters[] = {
        ['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f', ['\r'] = 'r', ['"'] = '"', ['\\'] = '\\'};
    weft_buf_add_str(out, "\"");
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = text.data[i];
        if (byte < sizeof letters && letters[byte])
            weft_buf_add_int(out, '\\' << 8 | letters[byte], 2);
        else if (byte < ' ')
            weft_buf_printf(out, "\\u%04X", byte);
        else if (byte < 0x80)
            weft_buf_add_int(out, byte, 1);
        else
            i += add_character(weft_bytes_of(text.data + i, text.len - i), out) - 1;
    }
    weft_buf_add_str(out, "\"");
}

void quote_json_name(const char *name, weft_buf *out) {
    bool case_counts = false;
    for (const char *at = name; *at; at++)
        case_counts |= *at >= 'A' && *at <= 'Z';
    weft_buf quoted = {0};
    weft_buf_printf(&quoted, case_counts ? "\"%s\"" : "%s", name);
    quote_json(weft_buf_bytes(&quoted), out);
    weft_buf_free(&quoted);
}

/* Makes a JSON string of what was appended from `start` on. */
static void quote_tail(size_t start, weft_buf *out) {
    weft_buf tail = {0};
    weft_buf_add(&tail, weft_bytes_of(weft_buf_bytes(out).data + start, out->len - start));
    out->len = start;
    quote_json(weft_buf_bytes(&tail), out);
    weft_buf_free(&tail);
}

static bool has_no_json(const weft_type *type, weft_bytes value) {
    if (!value.len)
        return !value.data || !scalar_of(type->kind);
    return (type->kind == WEFT_FLOAT || type->kind == WEFT_DOUBLE) && !isfinite(real_read(value));
}

static void scalar_json(const scalar *row, weft_bytes value, weft_buf *out) {
    if (!row->written->format || (!value.len && row->type.kind != WEFT_BLOB)) {
        quote_json(value, out);
        return;
    }
    const char *quote = row->written->bare_in_json ? "" : "\"";
    weft_buf_add_str(out, quote);
    size_t start = out->len;
    value_cast_text(&row->type, value, out);
    if (row->type.kind == WEFT_TIMESTAMP)
        *(char *)memchr(out->data + start, 'T', out->len - start) = ' ';
    weft_buf_add_str(out, quote);
}

static void elements_json(const weft_type *type, weft_bytes value, weft_buf *out) {
    bool is_object = type->kind == WEFT_MAP || type->kind == WEFT_UDT;
    weft_buf_add_str(out, is_object ? "{" : "[");
    for (elements each = elements_of(type, value); elements_next(&each);) {
        bool is_key = type->kind == WEFT_MAP && each.index % 2 == 0;
        if (each.index)
            weft_buf_add_str(out, type->kind == WEFT_MAP && !is_key ? ": " : ", ");
        if (type->kind == WEFT_UDT) {
            quote_json_name(type->fields[each.index], out);
            weft_buf_add_str(out, ": ");
        }
        size_t start = out->len;
        value_json(each.type, each.value, out);
        if (is_key && out->data[start] != '"')
            quote_tail(start, out);
    }
    weft_buf_add_str(out, is_object ? "}" : "]");
}

void value_json(const weft_type *type, weft_bytes value, weft_buf *out) {
    if (has_no_json(type, value))
        weft_buf_add_str(out, "null");
    else if (scalar_of(type->kind))
        scalar_json(scalar_of(type->kind), value, out);
    else
        elements_json(type, value, out);
}
