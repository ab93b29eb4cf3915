/* The present time, new UUIDs, and conversions, sums and floors of times. */
#include "host/cql/functions/family.h"
#include "host/model/calendar.h"
#include "host/model/clock.h"
#include "host/model/duration.h"

/* A timeuuid counts ticks of 100 ns since October 1582. */
enum { TICKS_A_MILLISECOND = 10000, NANOSECONDS_A_MILLISECOND = 1000000 };
static const int64_t UUID_EPOCH = -12219292800000;

static int64_t milliseconds_of(const weft_type *type, weft_bytes value) {
    if (type->kind == WEFT_DATE)
        return date_days(value) * MILLISECONDS_A_DAY;
    if (type->kind != WEFT_TIMEUUID)
        return weft_bytes_int(value);
    uint64_t high = (uint64_t)weft_bytes_int(weft_bytes_of(value.data, 8));
    uint64_t ticks = (high & 0xfff) << 48 | (high >> 16 & 0xffff) << 32 | high >> 32;
    return ((int64_t)(ticks / 10) + UUID_EPOCH * 1000) / 1000; /* As in Cassandra, rounded towards 1970. */
}

/* Before 1970 Cassandra rounds a moment's date towards 1970, so this does too. */
static weft_bytes moment_as(const weft_type *type, int64_t milliseconds, weft_arena *arena) {
    if (type->kind == WEFT_DATE)
        return weft_arena_int(arena, floor_divide(milliseconds, 1000) / SECONDS_A_DAY + DATE_OF_1970, 4);
    if (type->kind == WEFT_TIME)
        return weft_arena_int(arena, milliseconds % MILLISECONDS_A_DAY * NANOSECONDS_A_MILLISECOND, 8);
    return weft_arena_int(arena, milliseconds, 8);
}

weft_status convert_time(const native_call *call, const weft_bytes *arguments, weft_bytes *result,
                         weft_arena *arena, weft_error *error) {
    *result = moment_as(call->result, milliseconds_of(call->parameters[0], arguments[0]), arena);
    return WEFT_OK;
}

static weft_status present(const native_call *call, const weft_bytes *arguments, weft_bytes *result,
                           weft_arena *arena, weft_error *error) {
    *result = moment_as(call->result, clock_microseconds() / 1000, arena);
    return WEFT_OK;
}

static weft_status new_uuid(const native_call *call, const weft_bytes *arguments, weft_bytes *result,
                            weft_arena *arena, weft_error *error) {
    uint8_t *uuid = weft_arena_alloc(arena, 16);
    if (call->result->kind == WEFT_TIMEUUID)
        clock_timeuuid(uuid, false);
    else
        random_uuid(uuid);
    *result = weft_bytes_of(uuid, 16);
    return WEFT_OK;
}

enum { FIRST, LAST };

/* The first or last timeuuid of a millisecond. */
static weft_status edge_timeuuid(const native_call *call, const weft_bytes *arguments, weft_bytes *result,
                                 weft_arena *arena, weft_error *error) {
    bool is_last = call->variant == LAST;
    uint64_t ticks = ((uint64_t)weft_bytes_int(arguments[0]) - (uint64_t)UUID_EPOCH) * TICKS_A_MILLISECOND;
    ticks += is_last ? TICKS_A_MILLISECOND - 1 : 0;
    uint64_t high = ticks << 32 | (ticks >> 32 & 0xffff) << 16 | 0x1000 | (ticks >> 48 & 0xfff);
    uint8_t *uuid = memset(weft_arena_alloc(arena, 16), is_last ? 0x7f : 0x80, 16);
    weft_bytes_from_int(uuid, (int64_t)high, 8);
    *result = weft_bytes_of(uuid, 16);
    return WEFT_OK;
}

/* Why a duration is too fine for values of the type, or NULL. */
static const char *precision_fault(const weft_type *type, duration span) {
    if (type->kind == WEFT_DATE && span.nanoseconds)
        return "the duration must be whole days";
    return span.nanoseconds % NANOSECONDS_A_MILLISECOND ? "the duration must be whole milliseconds" : NULL;
}

/* The moment that is `times` spans after `start`. */
static __int128 advance(int64_t start, duration span, int64_t times) {
    int64_t day = floor_divide(start, MILLISECONDS_A_DAY);
    __int128 days = calendar_add_months(day, times * span.months) - day + (__int128)times * span.days;
    return start + days * MILLISECONDS_A_DAY +
           (__int128)times * (span.nanoseconds / NANOSECONDS_A_MILLISECOND);
}

static weft_status add_duration(const native_call *call, const weft_bytes *arguments, weft_bytes *result,
                                weft_arena *arena, weft_error *error) {
    duration span = duration_read(arguments[1]);
    const char *fault = precision_fault(call->result, span);
    if (fault)
        return native_fail(call, fault, error);
    __int128 end = advance(milliseconds_of(call->parameters[0], arguments[0]), span, call->variant);
    *result = moment_as(call->result, (int64_t)end, arena);
    return WEFT_OK;
}

/* Where the span begins that holds `moment`, of those that follow each other from `start`. As in
 * Cassandra, a span of whole months holds all of its first month. */
static int64_t span_start(int64_t moment, duration span, int64_t start) {
    if (!span.months) {
        __int128 length = advance(0, span, 1);
        return length ? (int64_t)(moment - ((__int128)moment - start) % length) : moment;
    }
    int64_t months = calendar_month(floor_divide(moment, MILLISECONDS_A_DAY)) -
                     calendar_month(floor_divide(start, MILLISECONDS_A_DAY));
    int64_t most = months / span.months, least = span.days || span.nanoseconds ? 0 : most;
    while (least < most) {
        int64_t middle = most - (most - least) / 2;
        if (advance(start, span, middle) <= moment)
            least = middle;
        else
            most = middle - 1;
    }
    return (int64_t)advance(start, span, least);
}

static weft_status floor_moment(const native_call *call, const weft_bytes *arguments, weft_bytes *result,
                                weft_arena *arena, weft_error *error) {
    duration span = duration_read(arguments[1]);
    int64_t moment = milliseconds_of(call->parameters[0], arguments[0]);
    int64_t start = call->parameter_count == 3 ? milliseconds_of(call->parameters[2], arguments[2]) : 0;
    const char *fault = duration_is_negative(span) ? "the duration cannot be negative"
                        : moment < start           ? "the time is before the start, which by default is 1970"
                                                   : precision_fault(call->result, span);
    if (fault)
        return weft_fail(error, WEFT_INVALID, "floor: %s", fault);
    *result = moment_as(call->result, span_start(moment, span, start), arena);
    return WEFT_OK;
}

static weft_status floor_time(const native_call *call, const weft_bytes *arguments, weft_bytes *result,
                              weft_arena *arena, weft_error *error) {
    duration span = duration_read(arguments[1]);
    if (duration_is_negative(span) || span.months || span.days ||
        span.nanoseconds > (int64_t)MILLISECONDS_A_DAY * NANOSECONDS_A_MILLISECOND)
        return weft_fail(error, WEFT_INVALID, "floor: for a time of day the duration must be from 0 to 24h");
    int64_t time = weft_bytes_int(arguments[0]);
    *result = weft_arena_int(arena, span.nanoseconds ? time - time % span.nanoseconds : time, 8);
    return WEFT_OK;
}

#define TIMEUUID KIND(WEFT_TIMEUUID)
#define TIMESTAMP KIND(WEFT_TIMESTAMP)
#define DATE KIND(WEFT_DATE)
#define DURATION KIND(WEFT_DURATION)

const family time_families[] = {
    {"uuid", {0}, WEFT_UUID, new_uuid, IMPURE},
    {"now", {0}, WEFT_TIMEUUID, new_uuid, IMPURE},
    {"current_timeuuid", {0}, WEFT_TIMEUUID, new_uuid, IMPURE | TWO_SPELLINGS},
    {"current_timestamp", {0}, WEFT_TIMESTAMP, present, IMPURE | TWO_SPELLINGS},
    {"current_date", {0}, WEFT_DATE, present, IMPURE | TWO_SPELLINGS},
    {"current_time", {0}, WEFT_TIME, present, IMPURE | TWO_SPELLINGS},
    {"min_timeuuid", {TIMESTAMP}, WEFT_TIMEUUID, edge_timeuuid, TWO_SPELLINGS, FIRST},
    {"max_timeuuid", {TIMESTAMP}, WEFT_TIMEUUID, edge_timeuuid, TWO_SPELLINGS, LAST},
    {"to_date", {TIMEUUID | TIMESTAMP}, WEFT_DATE, convert_time, TWO_SPELLINGS},
    {"to_timestamp", {TIMEUUID | DATE}, WEFT_TIMESTAMP, convert_time, TWO_SPELLINGS},
    {"to_unix_timestamp", {TIMEUUID | TIMESTAMP | DATE}, WEFT_BIGINT, convert_time, TWO_SPELLINGS},
    {"floor", {TIMEUUID | TIMESTAMP, DURATION}, WEFT_TIMESTAMP, floor_moment},
    {"floor", {TIMEUUID | TIMESTAMP, DURATION, TIMESTAMP}, WEFT_TIMESTAMP, floor_moment},
    {"floor", {DATE, DURATION}, WEFT_DATE, floor_moment},
    {"floor", {DATE, DURATION, DATE}, WEFT_DATE, floor_moment},
    {"floor", {KIND(WEFT_TIME), DURATION}, WEFT_TIME, floor_time},
    {"+", {TIMESTAMP | DATE, DURATION}, RESULT_OF_ARGUMENT, add_duration, .variant = 1},
    {"-", {TIMESTAMP | DATE, DURATION}, RESULT_OF_ARGUMENT, add_duration, .variant = -1},
    {NULL},
};
