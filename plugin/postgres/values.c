/* A batch travels as one text[] for each column, which the statement unnests and casts. So one
 * statement takes any number of rows, and no value is ever part of its text. */
#include "values.h"

#include <math.h>
#include <time.h>

enum { TEXT_OID = 25, MILLISECONDS_A_DAY = 86400000 };

static void add_bytea(const weft_type *type, weft_bytes value, weft_buf *out) {
    static const char digits[] = "0123456789abcdef";
    weft_buf_add_str(out, "\\x");
    uint8_t *hex = weft_buf_extend(out, value.len * 2);
    for (size_t i = 0; i < value.len; i++) {
        hex[2 * i] = digits[value.data[i] >> 4];
        hex[2 * i + 1] = digits[value.data[i] & 15];
    }
}

/* PostgreSQL knows no year 0, and writes BC where ISO 8601 has a minus sign. */
static void add_moment(int64_t milliseconds, bool with_time, weft_buf *out) {
    int fraction = (int)((milliseconds % 1000 + 1000) % 1000);
    time_t seconds = milliseconds / 1000 - (milliseconds % 1000 < 0);
    struct tm at = {0};
    (void)gmtime_r(&seconds, &at);
    int year = at.tm_year + 1900;
    weft_buf_printf(out, "%04d-%02d-%02d", year > 0 ? year : 1 - year, at.tm_mon + 1, at.tm_mday);
    if (with_time)
        weft_buf_printf(out, " %02d:%02d:%02d.%03d+00", at.tm_hour, at.tm_min, at.tm_sec, fraction);
    weft_buf_add_str(out, year > 0 ? "" : " BC");
}

static void add_timestamp(const weft_type *type, weft_bytes value, weft_buf *out) {
    add_moment(weft_bytes_int(value), true, out);
}

static void add_date(const weft_type *type, weft_bytes value, weft_buf *out) {
    int64_t days = (int64_t)(uint32_t)weft_bytes_int(value) - (INT64_C(1) << 31);
    add_moment(days * MILLISECONDS_A_DAY, false, out);
}

static void add_time(const weft_type *type, weft_bytes value, weft_buf *out) {
    int64_t microseconds = weft_bytes_int(value) / 1000;
    int seconds = (int)(microseconds / 1000000);
    weft_buf_printf(out, "%02d:%02d:%02d.%06d", seconds / 3600, seconds / 60 % 60, seconds % 60,
                    (int)(microseconds % 1000000));
}

/* The leading ones of the first byte count the bytes that follow; the lowest bit is the sign. */
static int64_t read_vint(weft_reader *reader) {
    uint8_t first = (uint8_t)weft_read_int(reader, 1);
    int extra = 0;
    while (extra < 8 && first & 0x80 >> extra)
        extra++;
    uint64_t number = first & 0xffU >> extra;
    for (int i = 0; i < extra; i++)
        number = number << 8 | (uint8_t)weft_read_int(reader, 1);
    return (int64_t)(number >> 1 ^ -(number & 1));
}

static void add_interval(const weft_type *type, weft_bytes value, weft_buf *out) {
    weft_reader reader = {value};
    int64_t months = read_vint(&reader), days = read_vint(&reader), nanoseconds = read_vint(&reader);
    weft_buf_printf(out, "%+" PRId64 " months %+" PRId64 " days %+" PRId64 " microseconds", months, days,
                    nanoseconds / 1000);
}

typedef struct scalar {
    const char *name;
    void (*add)(const weft_type *type, weft_bytes value, weft_buf *out); /* NULL: as people read it. */
} scalar;

static const scalar scalars[] = {
    [WEFT_ASCII] = {"text"},
    [WEFT_TEXT] = {"text"},
    [WEFT_BLOB] = {"bytea", add_bytea},
    [WEFT_BOOLEAN] = {"boolean"},
    [WEFT_TINYINT] = {"smallint"},
    [WEFT_SMALLINT] = {"smallint"},
    [WEFT_INT] = {"integer"},
    [WEFT_BIGINT] = {"bigint"},
    [WEFT_COUNTER] = {"bigint"},
    [WEFT_VARINT] = {"numeric"},
    [WEFT_DECIMAL] = {"numeric"},
    [WEFT_FLOAT] = {"real"},
    [WEFT_DOUBLE] = {"double precision"},
    [WEFT_UUID] = {"uuid"},
    [WEFT_TIMEUUID] = {"uuid"},
    [WEFT_INET] = {"inet"},
    [WEFT_TIMESTAMP] = {"timestamptz", add_timestamp},
    [WEFT_DATE] = {"date", add_date},
    [WEFT_TIME] = {"time", add_time},
    [WEFT_DURATION] = {"interval", add_interval},
};

static const scalar *scalar_of(const weft_type *type) {
    size_t kind = weft->type->kind(type);
    return kind < WEFT_COUNT(scalars) && scalars[kind].name ? &scalars[kind] : NULL;
}

/* A list, set or vector of scalars is an array. Any other value with parts is JSON. */
static bool is_array(const weft_type *type) {
    weft_kind kind = weft->type->kind(type);
    return (kind == WEFT_LIST || kind == WEFT_SET || kind == WEFT_VECTOR) &&
           scalar_of(weft->type->parameter(type, 0));
}

void values_type_name(const weft_type *type, weft_buf *out) {
    bool array = is_array(type);
    const scalar *known = scalar_of(array ? weft->type->parameter(type, 0) : type);
    weft_buf_printf(out, "%s%s", known ? known->name : "jsonb", array ? "[]" : "");
}

/* By the names that format_type gives. A wider number keeps as much. */
bool values_suit(const char *wanted, const char *found) {
    static const char *const others[][2] = {
        {"smallint", "integer"},
        {"smallint", "bigint"},
        {"smallint", "numeric"},
        {"integer", "bigint"},
        {"integer", "numeric"},
        {"bigint", "numeric"},
        {"real", "double precision"},
        {"text", "character varying"},
        {"time", "time without time zone"},
        {"time", "time(6) without time zone"},
        {"interval", "interval(6)"},
        {"timestamptz", "timestamp with time zone"},
        {"timestamptz", "timestamp(3) with time zone"},
        {"timestamptz", "timestamp(4) with time zone"},
        {"timestamptz", "timestamp(5) with time zone"},
        {"timestamptz", "timestamp(6) with time zone"},
    };
    size_t len = strcspn(wanted, "[");
    for (size_t i = 0; i < WEFT_COUNT(others); i++) {
        size_t other_len = strlen(others[i][1]);
        if (strlen(others[i][0]) == len && strncmp(wanted, others[i][0], len) == 0 &&
            strncmp(found, others[i][1], other_len) == 0 && strcmp(found + other_len, wanted + len) == 0)
            return true;
    }
    return strcmp(wanted, found) == 0;
}

/* JSON keeps them, so only a column's own value or an array's can lose any. */
weft_status values_keep_nanoseconds(const weft_type *type, weft_bytes value, weft_error *error) {
    if (is_array(type)) {
        weft_buf room = {0};
        weft_reader reader = weft_sink_elements(type, value, &room);
        weft_status status = WEFT_OK;
        for (int64_t left = weft_read_int(&reader, 4); left > 0 && status == WEFT_OK; left--)
            status = values_keep_nanoseconds(weft->type->parameter(type, 0), weft_read_value(&reader), error);
        weft_buf_free(&room);
        return status;
    }
    weft_reader reader = {value};
    weft_kind kind = weft->type->kind(type);
    int64_t nanoseconds = kind == WEFT_TIME && value.len ? weft_bytes_int(value) : 0;
    for (int part = 0; kind == WEFT_DURATION && part < 3; part++) /* Months and days come first. */
        nanoseconds = read_vint(&reader);
    if (nanoseconds % 1000)
        return weft_fail(error, WEFT_INVALID,
                         "PostgreSQL cannot hold nanoseconds; to have them cut off, set `nanoseconds: cut`");
    return WEFT_OK;
}

static weft_status elements_hold(const weft_type *type, weft_bytes value, bool in_key, weft_error *error) {
    weft_kind kind = weft->type->kind(type);
    bool has_fields = kind == WEFT_TUPLE || kind == WEFT_UDT;
    weft_buf room = {0};
    weft_reader reader = weft_sink_elements(type, value, &room);
    weft_status status = WEFT_OK;
    if (!has_fields)
        (void)weft_read_int(&reader, 4);
    for (size_t i = 0; reader.rest.len && !reader.failed && status == WEFT_OK; i++) {
        const weft_type *element = weft->type->parameter(type, has_fields ? i : kind == WEFT_MAP ? i % 2 : 0);
        weft_bytes held = weft_read_value(&reader);
        if (element && held.len)
            status = values_hold(element, held, in_key, error);
    }
    weft_buf_free(&room);
    return status;
}

/* The server refuses the rest itself: a date or a number that is out of its range. */
weft_status values_hold(const weft_type *type, weft_bytes value, bool in_key, weft_error *error) {
    weft_kind kind = weft->type->kind(type);
    if ((kind == WEFT_TEXT || kind == WEFT_ASCII) && memchr(value.data, 0, value.len))
        return weft_fail(error, WEFT_INVALID, "PostgreSQL cannot hold text with a NUL character");
    if ((kind == WEFT_TEXT || kind == WEFT_ASCII) &&
        weft->value->validate(weft->type->scalar(WEFT_TEXT), value, error) != WEFT_OK)
        return weft_fail(error, WEFT_INVALID, "PostgreSQL cannot hold text that is not UTF-8");
    if (in_key && kind == WEFT_TIME && weft_bytes_int(value) % 1000)
        return weft_fail(error, WEFT_INVALID, "PostgreSQL cannot tell apart keys within a microsecond");
    if (in_key && (kind == WEFT_FLOAT || kind == WEFT_DOUBLE) && weft_sql_real(value) == 0 &&
        signbit(weft_sql_real(value)))
        return weft_fail(error, WEFT_INVALID, "PostgreSQL cannot tell the key -0.0 from 0.0");
    return kind >= WEFT_LIST ? elements_hold(type, value, in_key, error) : WEFT_OK;
}

void values_given(const weft_type *const *types, size_t width, weft_buf *out) {
    for (size_t i = 1; i <= width; i++) {
        weft_buf_printf(out, "%s t%zu::", i == 1 ? "SELECT" : ",", i);
        values_type_name(types[i - 1], out);
        weft_buf_printf(out, " AS c%zu", i);
    }
    for (size_t i = 1; i <= width; i++)
        weft_buf_printf(out, "%s$%zu::text[]", i == 1 ? " FROM unnest(" : ", ", i);
    for (size_t i = 1; i <= width; i++)
        weft_buf_printf(out, "%st%zu", i == 1 ? ") AS texts (" : ", ", i);
    weft_buf_add_str(out, ")");
}

static void add_text(const weft_type *type, weft_bytes value, weft_buf *out);

static void add_array(const weft_type *type, weft_bytes value, weft_buf *out) {
    const weft_type *element = weft->type->parameter(type, 0);
    weft_buf text = {0}, room = {0};
    weft_reader reader = weft_sink_elements(type, value, &room);
    weft_buf_add_str(out, "{");
    for (int64_t i = 0, count = weft_read_int(&reader, 4); i < count && !reader.failed; i++) {
        weft_bytes held = weft_read_value(&reader);
        weft_buf_add_str(out, i ? "," : "");
        if (weft_sql_is_null(element, held)) {
            weft_buf_add_str(out, "NULL");
            continue;
        }
        text.len = 0;
        add_text(element, held, &text);
        weft_buf_add_str(out, "\"");
        for (size_t j = 0; j < text.len; j++) {
            if (text.data[j] == '"' || text.data[j] == '\\')
                weft_buf_add_str(out, "\\");
            weft_buf_add_int(out, text.data[j], 1);
        }
        weft_buf_add_str(out, "\"");
    }
    weft_buf_add_str(out, "}");
    weft_buf_free(&text);
    weft_buf_free(&room);
}

static void add_text(const weft_type *type, weft_bytes value, weft_buf *out) {
    const scalar *known = scalar_of(type);
    if (known)
        (known->add ? known->add : weft->value->text)(type, value, out);
    else if (is_array(type))
        add_array(type, value, out);
    else
        weft_sink_json(type, value, out);
}

void values_add_column(const weft_sql_statement *statement, size_t column, weft_buf *out) {
    const weft_type *type = statement->types[column];
    const int64_t header[] = {1 /* dimension */, 1 /* may have nulls */, TEXT_OID,
                              (int64_t)statement->row_count, 1 /* first index */};
    for (size_t i = 0; i < WEFT_COUNT(header); i++)
        weft_buf_add_int(out, header[i], 4);
    for (size_t i = 0; i < statement->row_count; i++) {
        weft_bytes value = statement->rows[i][column];
        weft_buf_add_int(out, -1, 4);
        if (weft_sql_is_null(type, value))
            continue;
        size_t start = out->len;
        add_text(type, value, out);
        weft_bytes_from_int(out->data + start - 4, (int64_t)(out->len - start), 4);
    }
}
