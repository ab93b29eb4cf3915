/* The present time, new UUIDs, and conversions and sums of times. */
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
    return (int64_t)(ticks / TICKS_A_MILLISECOND) + UUID_EPOCH;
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

static weft_status add_duration(const native_call *call, const weft_bytes *arguments, weft_bytes *result,
                                weft_arena *arena, weft_error *error) {
    duration span = duration_read(arguments[1]);
    if (call->result->kind == WEFT_DATE && span.nanoseconds)
        return native_fail(call, "the duration must be whole days", error);
    if (span.nanoseconds % NANOSECONDS_A_MILLISECOND)
        return native_fail(call, "the duration must be whole milliseconds", error);

    int64_t sign = call->variant, start = milliseconds_of(call->parameters[0], arguments[0]);
    int64_t day = floor_divide(start, MILLISECONDS_A_DAY);
    int64_t days = calendar_add_months(day, sign * span.months) - day + sign * span.days;
    int64_t milliseconds = sign * (span.nanoseconds / NANOSECONDS_A_MILLISECOND);
    __int128 end = (__int128)start + (__int128)days * MILLISECONDS_A_DAY + milliseconds;
    *result = moment_as(call->result, (int64_t)end, arena);
    return WEFT_OK;
}

#define TIMEUUID KIND(WEFT_TIMEUUID)
#define TIMESTAMP KIND(WEFT_TIMESTAMP)
#define DATE KIND(WEFT_DATE)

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
    {"+", {TIMESTAMP | DATE, KIND(WEFT_DURATION)}, RESULT_OF_ARGUMENT, add_duration, .variant = 1},
    {"-", {TIMESTAMP | DATE, KIND(WEFT_DURATION)}, RESULT_OF_ARGUMENT, add_duration, .variant = -1},
    {NULL},
};
