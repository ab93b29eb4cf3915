/* Durations as three zigzag integers of varying width, and as text. */
#include "host/model/duration.h"

#include "host/model/notation.h"
#include "host/model/vint.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

static int64_t read_vint(weft_reader *reader) {
    uint64_t zigzag = vint_read(reader);
    return (int64_t)(zigzag >> 1 ^ -(zigzag & 1));
}

static void add_vint(weft_buf *out, int64_t number) {
    vint_add(out, (uint64_t)number << 1 ^ (number < 0 ? UINT64_MAX : 0));
}

static duration take_duration(weft_reader *reader) {
    int64_t months = read_vint(reader), days = read_vint(reader);
    return (duration){months, days, read_vint(reader)};
}

duration duration_read(weft_bytes value) {
    return take_duration(&(weft_reader){value});
}

const char *duration_fault(weft_bytes value) {
    weft_reader reader = {value};
    duration span = take_duration(&reader);
    if (reader.failed)
        return "it does not hold months, days and nanoseconds";
    if (span.months != (int32_t)span.months || span.days != (int32_t)span.days)
        return "its months and days must fit in 32 bits";
    if (duration_is_negative(span) && (span.months > 0 || span.days > 0 || span.nanoseconds > 0))
        return "its months, days and nanoseconds differ in sign";
    return NULL;
}

enum { MONTHS, DAYS, NANOSECONDS, PART_COUNT };
enum { YEAR, MONTH, WEEK, DAY, HOUR, MINUTE, SECOND, UNIT_COUNT = 10 };

static const struct unit {
    const char *symbol, *other_symbol;
    char iso; /* Its letter in ISO 8601. */
    int part;
    uint64_t size;
} units[UNIT_COUNT] = {
    {"y", NULL, 'Y', MONTHS, 12},
    {"mo", NULL, 'M', MONTHS, 1},
    {"w", NULL, 'W', DAYS, 7},
    {"d", NULL, 'D', DAYS, 1},
    {"h", NULL, 'H', NANOSECONDS, 3600000000000},
    {"m", NULL, 'M', NANOSECONDS, 60000000000},
    {"s", NULL, 'S', NANOSECONDS, 1000000000},
    {"ms", NULL, 0, NANOSECONDS, 1000000},
    {"us", "µs", 0, NANOSECONDS, 1000},
    {"ns", NULL, 0, NANOSECONDS, 1},
};

typedef struct duration_parser {
    const char *at;
    int next_unit; /* Units go from large to small, each at most once. */
    uint64_t parts[PART_COUNT];
    bool overflowed;
} duration_parser;

static bool take_count(duration_parser *self, uint64_t *count) {
    if (!isdigit((uint8_t)*self->at))
        return false;
    *count = strtoull(self->at, (char **)&self->at, 10); /* Its overflow is too large below. */
    return true;
}

static void add_units(duration_parser *self, int unit, uint64_t count) {
    uint64_t *part = &self->parts[units[unit].part];
    uint64_t limit = units[unit].part == NANOSECONDS ? INT64_MAX : INT32_MAX;
    if (count > (limit - *part) / units[unit].size)
        self->overflowed = true;
    else
        *part += count * units[unit].size;
    self->next_unit = unit + 1;
}

static bool spells(const char *symbol, const char *text, size_t len) {
    return symbol && strlen(symbol) == len && !strncasecmp(symbol, text, len);
}

/* 1y2mo3h */
static bool parse_symbols(duration_parser *self) {
    for (uint64_t count; take_count(self, &count);) {
        size_t len = strcspn(self->at, "0123456789");
        int unit = self->next_unit;
        while (unit < UNIT_COUNT && !spells(units[unit].symbol, self->at, len) &&
               !spells(units[unit].other_symbol, self->at, len))
            unit++;
        if (unit == UNIT_COUNT)
            return false;
        add_units(self, unit, count);
        self->at += len;
    }
    return self->next_unit > 0;
}

/* The 1Y2M or the 3H of P1Y2MT3H: units from `first` to `last`. */
static bool parse_letters(duration_parser *self, int first, int last) {
    for (uint64_t count; take_count(self, &count); self->at++) {
        while (first <= last && units[first].iso != *self->at)
            first++;
        if (first > last)
            return false;
        add_units(self, first++, count);
    }
    return true;
}

/* The 0001-02-03T04:05:06 of P0001-02-03T04:05:06 */
static bool parse_calendar(duration_parser *self) {
    static const char separators[UNIT_COUNT] = {
        [YEAR] = '-', [MONTH] = '-', [DAY] = 'T', [HOUR] = ':', [MINUTE] = ':'};
    for (int unit = YEAR; unit <= SECOND; unit += unit == MONTH ? 2 : 1) {
        const char *start = self->at;
        uint64_t count;
        if (!take_count(self, &count) || self->at - start != (unit == YEAR ? 4 : 2) ||
            *self->at != separators[unit])
            return false;
        add_units(self, unit, count);
        self->at += unit != SECOND;
    }
    return true;
}

static bool parse_iso(duration_parser *self) {
    if (strchr(self->at, '-'))
        return parse_calendar(self);
    if (strchr(self->at, 'W'))
        return parse_letters(self, WEEK, WEEK);
    if (!parse_letters(self, YEAR, DAY))
        return false;
    if (*self->at != 'T')
        return true;
    self->at++;
    return parse_letters(self, HOUR, SECOND);
}

static const char *duration_parse(const char *text, size_t width, weft_buf *out) {
    bool negative = *text == '-', is_iso = text[negative] == 'P';
    duration_parser self = {.at = text + negative + is_iso};
    if (!(is_iso ? parse_iso(&self) : parse_symbols(&self)) || *self.at)
        return "write it like 1y2mo3d4h5m6s, largest unit first, or like P1Y2M3DT4H5M6S";
    if (self.overflowed)
        return "its months and days must fit in 32 bits, and its nanoseconds in 64";
    for (int i = 0; i < PART_COUNT; i++)
        add_vint(out, negative ? -(int64_t)self.parts[i] : (int64_t)self.parts[i]);
    return NULL;
}

/* Writes nothing for a duration of no length, as Cassandra's JSON has it. */
static void add_parts(weft_bytes value, weft_buf *out) {
    duration span = duration_read(value);
    uint64_t parts[PART_COUNT] = {span.months, span.days, span.nanoseconds};
    if (duration_is_negative(span)) {
        weft_buf_add_str(out, "-");
        for (int i = 0; i < PART_COUNT; i++)
            parts[i] = -parts[i];
    }
    for (int i = 0; i < UNIT_COUNT; i++) {
        uint64_t *part = &parts[units[i].part];
        if (i != WEEK && *part >= units[i].size) {
            weft_buf_printf(out, "%" PRIu64 "%s", *part / units[i].size, units[i].symbol);
            *part %= units[i].size;
        }
    }
}

static void duration_format(weft_bytes value, weft_buf *out) {
    size_t start = out->len;
    add_parts(value, out);
    if (out->len == start)
        weft_buf_add_str(out, "0s");
}

const notation notation_duration = {duration_parse, duration_format, add_parts,
                                    .constants = 1U << CONSTANT_DURATION | 1U << CONSTANT_INTEGER};
