/* Arithmetic on decimals, giving the digits and scales that Java's BigDecimal gives Cassandra. Each
 * function leaves its result in `a`, and returns why it could not, or NULL. */
#ifndef HOST_CQL_FUNCTIONS_DECIMAL_H
#define HOST_CQL_FUNCTIONS_DECIMAL_H

#include "host/model/number.h"
#include "host/model/type.h"

/* Sets an initialized decimal from a number of any type. */
const char *decimal_convert(decimal *a, const weft_type *type, weft_bytes value);

/* Exact. */
const char *decimal_add(decimal *a, const decimal *b);
const char *decimal_subtract(decimal *a, const decimal *b);
const char *decimal_multiply(decimal *a, const decimal *b);
const char *decimal_remainder(decimal *a, const decimal *b);

/* To 32 significant digits or 32 decimal places, whichever is more, less any trailing zeros. */
const char *decimal_divide(decimal *a, const decimal *b);

/* Divides the digits and keeps the scale. A half goes to the even neighbour, or else away from zero. */
void decimal_share(decimal *a, const mpz_t divisor, bool half_even);

/* To a whole number, with a half going away from zero. */
const char *decimal_round(decimal *a);

/* Rounds to the 10,000 digits that an operator's result may have, and checks the scale. */
const char *decimal_finish(decimal *a);

/* The low 64 bits of the whole part. */
int64_t decimal_whole_bits(const decimal *number);

#endif
