/* count, min, max, sum and avg, of rows and of a collection's elements. Each adds in Cassandra's way, so
 * that the last digit is the same. */
#include "host/cql/functions/decimal.h"
#include "host/cql/functions/family.h"
#include "host/model/elements.h"
#include "host/model/scalar.h"
#include "host/model/value.h"

#include <math.h>

enum { COUNT, MIN, MAX, SUM, AVG };

/* Kahan's sum, and one with more range for when that overflows. */
typedef struct real_sum {
    double sum, compensation;
    long double wide;
} real_sum;

struct aggregate {
    native_call call;
    int64_t count;
    weft_buf extreme;
    __int128 fixed;
    real_sum real;
    decimal exact; /* The sum of varints or decimals, or the running mean of decimals. */
};

aggregate *aggregate_start(const native_call *call) {
    aggregate *self = WEFT_NEW(aggregate, 1);
    self->call = *call;
    decimal_init(&self->exact, WEFT_NULL);
    return self;
}

void aggregate_free(aggregate *self) {
    if (!self)
        return;
    weft_buf_free(&self->extreme);
    decimal_clear(&self->exact);
    free(self);
}

static void keep_extreme(aggregate *self, weft_bytes value) {
    int wanted = self->call.variant == MIN ? -1 : 1;
    if (self->count == 1 ||
        wanted * value_compare(self->call.result, value, weft_buf_bytes(&self->extreme)) > 0) {
        self->extreme.len = 0;
        weft_buf_add(&self->extreme, value);
    }
}

static void add_real(real_sum *total, double number) {
    double corrected = number - total->compensation, rounded = total->sum + corrected;
    total->compensation = (rounded - total->sum) - corrected;
    total->sum = rounded;
    total->wide += number;
}

static const char *add_exact(aggregate *self, weft_bytes value) {
    decimal term;
    decimal_init(&term, WEFT_NULL);
    const char *fault = decimal_convert(&term, self->call.result, value);
    if (self->call.variant == AVG && self->call.result->kind == WEFT_DECIMAL) {
        mpz_t count;
        mpz_init_set_si(count, self->count);
        fault = decimal_subtract(&term, &self->exact);
        decimal_share(&term, count, true);
        mpz_clear(count);
    }
    fault = fault ? fault : decimal_add(&self->exact, &term);
    decimal_clear(&term);
    return fault;
}

weft_status aggregate_add(aggregate *self, weft_bytes value, weft_error *error) {
    int variant = self->call.variant;
    if (!value.data || (!value.len && variant >= SUM))
        return WEFT_OK;
    self->count++;
    if (variant == MIN || variant == MAX)
        keep_extreme(self, value);
    if (variant < SUM)
        return WEFT_OK;

    const char *fault = NULL;
    if (KIND(self->call.result->kind) & REALS)
        add_real(&self->real, real_read(value));
    else if (scalar_of(self->call.result->kind)->width)
        self->fixed += weft_bytes_int(value);
    else
        fault = add_exact(self, value);
    return fault ? native_fail(&self->call, fault, error) : WEFT_OK;
}

static void write_total(aggregate *self, weft_buf *out) {
    weft_kind kind = self->call.result->kind;
    size_t width = scalar_of(kind)->width;
    int64_t divisor = self->call.variant == AVG && self->count ? self->count : 1;
    if (KIND(kind) & REALS) {
        double sum = self->real.sum + self->real.compensation;
        real_write(weft_buf_extend(out, width),
                   isfinite(sum) ? sum / (double)divisor : (double)(self->real.wide / divisor), width);
    } else if (width) {
        weft_buf_add_int(out, (int64_t)(self->fixed / divisor), width);
    } else if (kind == WEFT_DECIMAL) {
        decimal_write(&self->exact, out);
    } else {
        mpz_tdiv_q_ui(self->exact.unscaled, self->exact.unscaled, divisor);
        integer_write(self->exact.unscaled, out);
    }
}

weft_bytes aggregate_finish(aggregate *self, weft_arena *arena) {
    weft_bytes result = WEFT_NULL;
    if (self->call.variant == COUNT) {
        result = weft_arena_int(arena, self->count, 8);
    } else if (self->call.variant >= SUM) {
        weft_buf total = {0};
        write_total(self, &total);
        result = weft_arena_take(arena, &total);
    } else if (self->count) {
        result = weft_arena_copy(arena, weft_buf_bytes(&self->extreme));
    }
    self->count = self->exact.scale = 0;
    self->fixed = 0;
    self->real = (real_sum){0};
    mpz_set_ui(self->exact.unscaled, 0);
    return result;
}

static weft_status count_elements(const native_call *call, const weft_bytes *arguments, weft_bytes *result,
                                  weft_arena *arena, weft_error *error) {
    const weft_type *type = call->parameters[0];
    *result = weft_arena_int(arena, (int64_t)(elements_of(type, arguments[0]).count / type->count), 4);
    return WEFT_OK;
}

static weft_status aggregate_elements(const native_call *call, const weft_bytes *arguments,
                                      weft_bytes *result, weft_arena *arena, weft_error *error) {
    native_call of_elements = *call;
    of_elements.parameters[0] = call->result;
    aggregate *total = aggregate_start(&of_elements);
    weft_status status = WEFT_OK;
    for (elements each = elements_of(call->parameters[0], arguments[0]); !status && elements_next(&each);)
        status = aggregate_add(total, each.value, error);
    *result = aggregate_finish(total, arena);
    aggregate_free(total);
    return status;
}

const family aggregate_families[] = {
    {"count", {KIND(WEFT_BLOB)}, WEFT_BIGINT, NULL, AGGREGATE, COUNT},
    {"count", {ANY_TYPE}, WEFT_BIGINT, NULL, AGGREGATE, COUNT},
    {"min", {ANY_TYPE}, RESULT_OF_ARGUMENT, NULL, AGGREGATE, MIN},
    {"max", {ANY_TYPE}, RESULT_OF_ARGUMENT, NULL, AGGREGATE, MAX},
    {"sum", {NUMBERS}, RESULT_OF_ARGUMENT, NULL, AGGREGATE, SUM},
    {"avg", {NUMBERS}, RESULT_OF_ARGUMENT, NULL, AGGREGATE, AVG},
    {"collection_count", {SEQUENCES | KIND(WEFT_MAP)}, WEFT_INT, count_elements},
    {"collection_min", {SEQUENCES}, RESULT_ELEMENT, aggregate_elements, .variant = MIN},
    {"collection_max", {SEQUENCES}, RESULT_ELEMENT, aggregate_elements, .variant = MAX},
    {"collection_sum", {SEQUENCES}, RESULT_NUMBER, aggregate_elements, .variant = SUM},
    {"collection_avg", {SEQUENCES}, RESULT_NUMBER, aggregate_elements, .variant = AVG},
    {NULL},
};
