/* How timestamps, dates and times of day are written. The C library knows the calendar. */
#include "host/model/calendar.h"

#include "host/model/clock.h"
#include "host/model/notation.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>
#include <time.h>

enum { NANOSECONDS_A_SECOND = 1000000000, FRACTION_DIGITS = 9, YEAR_DIGITS = 9 };

typedef struct civil_date {
    int64_t year, month, day;
} civil_date;

static civil_date date_of(int64_t days) {
    struct tm parts = {0};
    (void)gmtime_r(&(time_t){days * SECONDS_A_DAY}, &parts);
    return (civil_date){parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday};
}

/* Carries a month or day that is out of range into the next. */
static int64_t days_of(civil_date date) {
    struct tm parts = {
        .tm_year = (int)date.year - 1900, .tm_mon = (int)date.month - 1, .tm_mday = (int)date.day};
    return timegm(&parts) / SECONDS_A_DAY;
}

/* Takes a day that is past the end of its month to be the last. */
static int64_t days_within_month(civil_date date) {
    int64_t days = days_of(date), last = days_of((civil_date){date.year, date.month + 1, 0});
    return days < last ? days : last;
}

int64_t calendar_month(int64_t days) {
    civil_date date = date_of(days);
    return date.year * 12 + date.month - 1;
}

int64_t calendar_add_months(int64_t days, int64_t months) {
    civil_date date = date_of(days);
    return days_within_month((civil_date){date.year + months / 12, date.month + months % 12, date.day});
}

/* Like weft_reader, it fails once and is checked at the end. */
typedef struct scanner {
    const char *at;
    bool failed;
} scanner;

static bool accept_mark(scanner *self, char mark) {
    bool found = *self->at == mark;
    self->at += found;
    return found;
}

static void expect_mark(scanner *self, char mark) {
    self->failed |= !accept_mark(self, mark);
}

static int64_t scan_number(scanner *self, int least_digits, int most_digits, int64_t largest) {
    int64_t number = 0;
    int count = 0;
    for (; count < most_digits && isdigit((uint8_t)*self->at); count++)
        number = number * 10 + (*self->at++ - '0');
    self->failed |= count < least_digits || number > largest;
    return number;
}

/* A year has four digits, or a sign and more. `digits` is the least for the month and the day. */
static civil_date scan_date(scanner *self, int digits) {
    bool negative = accept_mark(self, '-'), has_sign = negative || accept_mark(self, '+');
    civil_date date = {scan_number(self, 4, has_sign ? YEAR_DIGITS : 4, INT32_MAX) * (negative ? -1 : 1)};
    expect_mark(self, '-');
    date.month = scan_number(self, digits, 2, 12);
    expect_mark(self, '-');
    date.day = scan_number(self, digits, 2, 31);
    self->failed |= !date.month || !date.day;
    return date;
}

/* What follows a point, in nanoseconds. */
static int64_t scan_fraction(scanner *self, int least_digits) {
    if (!accept_mark(self, '.'))
        return 0;
    const char *start = self->at;
    int64_t fraction = scan_number(self, least_digits, FRACTION_DIGITS, INT64_MAX);
    for (ptrdiff_t digits = self->at - start; digits < FRACTION_DIGITS; digits++)
        fraction *= 10;
    return fraction;
}

/* A timestamp's time of day, in milliseconds. */
static int64_t scan_clock(scanner *self) {
    int64_t seconds = scan_number(self, 1, 2, 24) * 3600;
    expect_mark(self, ':');
    seconds += scan_number(self, 1, 2, 59) * 60;
    if (accept_mark(self, ':'))
        seconds += scan_number(self, 1, 2, 59);
    int64_t milliseconds = seconds * 1000 + scan_fraction(self, 0) / 1000000;
    self->failed |= milliseconds > MILLISECONDS_A_DAY;
    return milliseconds;
}

/* The rest of the text, as minutes ahead of UTC. */
static int64_t scan_zone(scanner *self) {
    if (!*self->at)
        return 0;
    accept_mark(self, ' ');
    if (!strcmp(self->at, "Z") || !strcmp(self->at, "UTC") || !strcmp(self->at, "GMT"))
        return 0;
    bool negative = accept_mark(self, '-');
    if (!negative)
        expect_mark(self, '+');
    int64_t minutes = scan_number(self, 2, 2, 18) * 60;
    if (accept_mark(self, ':') || *self->at)
        minutes += scan_number(self, 2, 2, 59);
    self->failed |= *self->at != 0;
    return negative ? -minutes : minutes;
}

/* Each of the three types can also be written as the number that it holds. */
static bool is_count(const char *text) {
    text += *text == '-';
    return *text && !text[strspn(text, "0123456789")];
}

static const char *parse_count(const char *text, int64_t limit, size_t width, weft_buf *out) {
    uint64_t count = strtoull(text, NULL, 10);
    weft_buf_add_int(out, (int64_t)count, width);
    return *text != '-' && count < (uint64_t)limit ? NULL : "it is out of range";
}

static const char *timestamp_parse(const char *text, size_t width, weft_buf *out) {
    if (is_count(text))
        return notation_integer.parse(text, width, out);
    if (!strcasecmp(text, "now")) {
        weft_buf_add_int(out, clock_microseconds() / 1000, width);
        return NULL;
    }
    scanner self = {text};
    civil_date date = scan_date(&self, strchr(text, ':') ? 1 : 2);
    bool has_clock = *self.at == 'T' || (*self.at == ' ' && isdigit((uint8_t)self.at[1]));
    self.at += has_clock;
    __int128 milliseconds = has_clock ? scan_clock(&self) : 0;
    milliseconds -= scan_zone(&self) * 60000;
    if (self.failed && has_clock && isupper((uint8_t)*self.at))
        return "named time zones other than UTC are not supported by Weft: give the offset, as in -08:00";
    if (self.failed)
        return "write it like 2024-05-17 09:30:00.000+02:00; the time and the offset can be left out";
    milliseconds += (__int128)days_within_month(date) * MILLISECONDS_A_DAY;
    weft_buf_add_int(out, (int64_t)milliseconds, width);
    return milliseconds == (int64_t)milliseconds ? NULL : "it is out of range";
}

static const char *date_parse(const char *text, size_t width, weft_buf *out) {
    if (is_count(text))
        return parse_count(text, 2 * DATE_OF_1970, width, out);
    scanner self = {text};
    civil_date date = scan_date(&self, 2);
    if (self.failed || *self.at)
        return "write it like 2024-05-17";
    int64_t days = days_of(date);
    if (days != days_within_month(date))
        return "that month has no such day";
    weft_buf_add_int(out, days + DATE_OF_1970, width);
    return days == (int32_t)days ? NULL : "it is out of range";
}

static const char *time_parse(const char *text, size_t width, weft_buf *out) {
    if (is_count(text))
        return parse_count(text, (int64_t)SECONDS_A_DAY * NANOSECONDS_A_SECOND, width, out);
    scanner self = {text};
    int64_t seconds = scan_number(&self, 1, 2, 23);
    for (int i = 0; i < 2; i++) {
        expect_mark(&self, ':');
        seconds = seconds * 60 + scan_number(&self, 1, 2, 59);
    }
    weft_buf_add_int(out, seconds * NANOSECONDS_A_SECOND + scan_fraction(&self, 1), width);
    return self.failed || *self.at ? "write it like 09:30:00 or 09:30:00.123456789" : NULL;
}

static void add_date(civil_date date, weft_buf *out) {
    weft_buf_add_str(out, date.year < 0 ? "-" : date.year > 9999 ? "+" : "");
    weft_buf_printf(out, "%04" PRId64 "-%02" PRId64 "-%02" PRId64, imaxabs(date.year), date.month, date.day);
}

static void add_clock(uint64_t seconds, weft_buf *out) {
    weft_buf_printf(out, "%02" PRIu64 ":%02" PRIu64 ":%02" PRIu64, seconds / 3600, seconds / 60 % 60,
                    seconds % 60);
}

static void add_timestamp(weft_bytes value, bool counts_back, weft_buf *out) {
    int64_t milliseconds = weft_bytes_int(value);
    int64_t of_day = (milliseconds % MILLISECONDS_A_DAY + MILLISECONDS_A_DAY) % MILLISECONDS_A_DAY;
    civil_date date = date_of(floor_divide(milliseconds, MILLISECONDS_A_DAY));
    if (counts_back && date.year < 1)
        date.year = 1 - date.year;
    add_date(date, out);
    weft_buf_add_str(out, "T");
    add_clock(of_day / 1000, out);
    weft_buf_printf(out, ".%03" PRId64 "Z", of_day % 1000);
}

static void timestamp_format(weft_bytes value, weft_buf *out) {
    add_timestamp(value, false, out);
}

/* Cassandra writes the year 2 BC as 0002. */
static void timestamp_cast_format(weft_bytes value, weft_buf *out) {
    add_timestamp(value, true, out);
}

static void date_format(weft_bytes value, weft_buf *out) {
    add_date(date_of(date_days(value)), out);
}

static void time_format(weft_bytes value, weft_buf *out) {
    uint64_t nanoseconds = (uint64_t)weft_bytes_int(value);
    add_clock(nanoseconds / NANOSECONDS_A_SECOND, out);
    weft_buf_printf(out, ".%09" PRIu64, nanoseconds % NANOSECONDS_A_SECOND);
}

enum { STRING_OR_COUNT = 1U << CONSTANT_STRING | 1U << CONSTANT_INTEGER };

const notation notation_timestamp = {timestamp_parse, timestamp_format, timestamp_cast_format,
                                     STRING_OR_COUNT};
const notation notation_date = {date_parse, date_format, .constants = STRING_OR_COUNT};
const notation notation_time = {time_parse, time_format, .constants = STRING_OR_COUNT};
