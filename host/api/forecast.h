/* The values that an expression will have as a row's cells expire. */
#ifndef HOST_API_FORECAST_H
#define HOST_API_FORECAST_H

#include <weft/function.h>

/* weft->expr->forecast. */
weft_status expr_forecast(const weft_expr *expr, const weft_row *row, weft_spans *spans, weft_arena *arena,
                          weft_error *error);

#endif
