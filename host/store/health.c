/* Whether the stored data and its disk are sound: in the table weft.storage, and when the host stops. */

#include "host/store/command.h"
#include "host/store/store.h"

static weft_status fill(void *unused, weft_output *output, weft_error *error) {
    engine *storage = store_engine();
    weft_error problem;
    bool sound = storage->ops->health(storage, &problem) == WEFT_OK;
    output_api.text(output, "embedded");
    output_api.text(output, sound ? "sound" : "failing");
    if (storage->salvaged_at)
        output_api.integer(output, storage->salvaged_at / 1000);
    else
        output_api.value(output, WEFT_NULL);
    output_api.text(output, sound ? NULL : problem.message);
    return WEFT_OK;
}

static const weft_heading headings[] = {
    {"engine", WEFT_TEXT}, {"state", WEFT_TEXT}, {"salvaged", WEFT_TIMESTAMP}, {"problem", WEFT_TEXT}};

const weft_status_table storage_table = {sizeof storage_table, "storage", headings,
                                         WEFT_COUNT(headings), 1,         fill};

weft_status store_finish(weft_error *error) {
    engine *storage = store_engine();
    return storage->ops->finish ? storage->ops->finish(storage, error) : WEFT_OK;
}
