/* How strings, blobs, booleans, UUIDs and addresses are written. */
#include "host/model/notation.h"

#include "host/model/value_text.h"

#include <arpa/inet.h>
#include <strings.h>

const notation notation_string = {.constants = 1U << CONSTANT_STRING};

static const char *blob_parse(const char *text, size_t width, weft_buf *out) {
    bool ok = !strncasecmp(text, "0x", 2) && hex_decode(weft_bytes_str(text + 2), out);
    return ok ? NULL : "write 0x and then two hex digits for each byte";
}

static void blob_format(weft_bytes value, weft_buf *out) {
    weft_buf_add_str(out, "0x");
    hex_encode(value, out);
}

const notation notation_hex = {blob_parse, blob_format, .constants = 1U << CONSTANT_HEX};

static const char *boolean_parse(const char *text, size_t width, weft_buf *out) {
    bool is_true = !strcasecmp(text, "true");
    weft_buf_add_int(out, is_true, 1);
    return is_true || !strcasecmp(text, "false") ? NULL : "write true or false";
}

static void boolean_format(weft_bytes value, weft_buf *out) {
    weft_buf_add_str(out, value.data[0] ? "true" : "false");
}

const notation notation_boolean = {boolean_parse, boolean_format, .constants = 1U << CONSTANT_BOOLEAN,
                                   .bare_in_json = true};

/* The bytes between a UUID's hyphens. */
static const size_t uuid_groups[] = {4, 2, 2, 2, 6};

static const char *uuid_parse(const char *text, size_t width, weft_buf *out) {
    weft_reader reader = {weft_bytes_str(text)};
    bool ok = true;
    for (size_t i = 0; ok && i < WEFT_COUNT(uuid_groups); i++)
        ok = (!i || weft_read_int(&reader, 1) == '-') &&
             hex_decode(weft_read(&reader, 2 * uuid_groups[i]), out);
    return ok && !reader.failed && !reader.rest.len ? NULL : "write hex digits in groups of 8-4-4-4-12";
}

static void uuid_format(weft_bytes value, weft_buf *out) {
    weft_reader reader = {value};
    for (size_t i = 0; i < WEFT_COUNT(uuid_groups); i++) {
        weft_buf_add_str(out, i ? "-" : "");
        hex_encode(weft_read(&reader, uuid_groups[i]), out);
    }
}

const notation notation_uuid = {uuid_parse, uuid_format, .constants = 1U << CONSTANT_UUID};

static const char *inet_parse(const char *text, size_t width, weft_buf *out) {
    struct in6_addr address;
    if (inet_pton(AF_INET, text, &address) == 1)
        weft_buf_add(out, weft_bytes_of(&address, 4));
    else if (inet_pton(AF_INET6, text, &address) != 1)
        return "write an IPv4 or IPv6 address; host names are not looked up";
    else if (IN6_IS_ADDR_V4MAPPED(&address))
        weft_buf_add(out, weft_bytes_of(address.s6_addr + 12, 4));
    else
        weft_buf_add(out, weft_bytes_of(&address, 16));
    return NULL;
}

static void inet_format(weft_bytes value, weft_buf *out) {
    char text[INET6_ADDRSTRLEN];
    weft_buf_add_str(out, inet_ntop(value.len == 4 ? AF_INET : AF_INET6, value.data, text, sizeof text));
}

/* With every group of zeros written out. */
static void inet_cast_format(weft_bytes value, weft_buf *out) {
    if (value.len == 4)
        inet_format(value, out);
    for (size_t i = 0; value.len > 4 && i < value.len; i += 2)
        weft_buf_printf(out, "%s%x", i ? ":" : "", value.data[i] << 8 | value.data[i + 1]);
}

const notation notation_inet = {inet_parse, inet_format, inet_cast_format, 1U << CONSTANT_STRING};
