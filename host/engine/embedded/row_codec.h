/* A stored row's value: its marker, tombstone, cells and summaries of large columns, one record after another
 * (docs/format.md). A cell of a large column is one such record, under a key of its own. */
#ifndef HOST_ENGINE_EMBEDDED_ROW_CODEC_H
#define HOST_ENGINE_EMBEDDED_ROW_CODEC_H

#include "host/model/large.h"

/* Appends nothing for a row that holds nothing. */
void row_encode(const weft_row *row, weft_buf *out);

/* Fills in an empty row, whose cells then point into `encoded`. Fails if that is damaged. */
weft_status row_decode(weft_bytes encoded, weft_row *row, weft_arena *arena, weft_error *error);

void cell_encode(const cell *large, weft_buf *out);

/* False if it is damaged, or does not suit `column`, which may be NULL. */
bool cell_decode(weft_bytes encoded, const weft_column *column, cell *large);

/* False only if nothing in the row is live at `now`. It allocates nothing. */
bool row_may_be_live(weft_bytes encoded, int64_t now);

/* Whether a delete with this timestamp leaves anything of the row; and whether it takes anything. */
bool row_outlasts(weft_bytes encoded, int64_t timestamp, bool *loses);

/* Whether the row may have a tombstone made before `horizon`, or a cell that is not of the table. */
bool row_may_need_purge(weft_bytes encoded, const weft_table *table, int64_t horizon);

#endif
