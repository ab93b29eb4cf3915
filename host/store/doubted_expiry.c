#include "host/store/doubted_expiry.h"

#include "host/model/system_clock.h"

#include <inttypes.h>

static bool expires_by(const weft_row *row, int64_t time) {
    return row && (row_next_expiry(row) <= time || expires_by(row->statics, time));
}

weft_status doubted_expiry_check(weft_reading *reading, const weft_view *view, const weft_table *table,
                                 const engine_slice *slices, size_t count, weft_arena *arena,
                                 weft_error *error) {
    weft_view sure = *view;
    sure.now = clock_sure_seconds();
    int64_t wait = sure.now < view->now && !table->source ? clock_describe().seconds_to_be_sure : 0;
    for (size_t i = 0; wait && i < count; i++) {
        weft_page page;
        WEFT_TRY(reading_page(reading, &sure, table, slices[i], ROW_CELLS, &page, arena, error));
        for (size_t r = 0; r < page.count; r++)
            if (expires_by(page.rows[r], view->now))
                return weft_fail(error, WEFT_UNAVAILABLE,
                                 "this write depends on a value of %s that has expired only if the system "
                                 "clock is right: try again in %" PRId64 " s, or CALL weft.trust_clock()",
                                 table->full_name, wait);
    }
    return WEFT_OK;
}
