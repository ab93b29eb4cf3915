#include "host/store/commands.h"

#include "host/api/api.h"
#include "host/store/store.h"

static const weft_heading result_heading[] = {{"result", WEFT_TEXT}};

static weft_status backup(void *unused, weft_call *call, weft_output *output, weft_error *error) {
    const char *folder = call->argument_count == 1 ? (const char *)call->arguments[0].data : "";
    if (folder[0] != '/')
        return weft_fail(error, WEFT_USAGE,
                         "backup needs one argument: the absolute path of a new folder on the host");
    engine *storage = store_engine();
    if (!storage->ops->backup)
        return weft_fail(error, WEFT_INVALID,
                         "this host keeps nothing itself: back up the Cassandra cluster");
    request_leave_generation(call->request);
    WEFT_TRY(storage->ops->backup(storage, folder, error));
    output_api.text(output, weft_arena_printf(&call->request->arena, "backed up to %s", folder));
    return WEFT_OK;
}

static weft_status compact(void *unused, weft_call *call, weft_output *output, weft_error *error) {
    if (call->argument_count)
        return weft_fail(error, WEFT_USAGE, "compact takes no arguments");
    engine *storage = store_engine();
    if (!storage->ops->compact)
        return weft_fail(error, WEFT_INVALID,
                         "this host keeps nothing itself: compact the Cassandra cluster");
    request_leave_generation(call->request);
    storage->ops->compact(storage);
    output_api.text(output, "compacted");
    return WEFT_OK;
}

const host_command store_backup_command = {
    {sizeof(weft_command), "backup", "FOLDER", "Write a consistent copy of the data directory",
     result_heading, 1, backup},
    ACCESS_ADMIN,
};

const host_command store_compact_command = {
    {sizeof(weft_command), "compact", "", "Give back the space of deleted and expired data now",
     result_heading, 1, compact},
    ACCESS_ADMIN,
};
