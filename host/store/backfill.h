/* Backfill: calling a plugin for rows under their locks (<weft/watch.h>). */
#ifndef HOST_STORE_BACKFILL_H
#define HOST_STORE_BACKFILL_H

#include <weft/plugin.h>

weft_status backfill_step(weft_plugin *plugin, weft_backfill *backfill, size_t limit, weft_error *error);
weft_status backfill_rows(weft_plugin *plugin, weft_backfill *backfill, const weft_bytes *const *keys,
                          size_t count, weft_error *error);

#endif
