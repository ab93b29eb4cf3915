#include "host/server/commands.h"

#include "hooks/logger.h"
#include "hooks/weaver.h"
#include "host/model/catalog.h"
#include "host/model/schema_codec.h"
#include "host/server/role.h"
#include "host/store/command.h"
#include "host/store/store.h"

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
    WEFT_TRY(storage->ops->compact(storage, error));
    output_api.text(output, "compacted");
    return WEFT_OK;
}

static weft_status readmit(void *unused, weft_call *call, weft_output *output, weft_error *error) {
    if (call->argument_count != 1)
        return weft_fail(error, WEFT_USAGE, "readmit needs one argument: the name of a quarantined plugin");
    const char *name = (const char *)call->arguments[0].data;
    request_leave_generation(call->request);
    WEFT_TRY(role_share_crashes(error));
    WEFT_TRY(weaver_readmit(name, error));
    WEFT_TRY(role_share_crashes(error));
    say(WEFT_INFO, "readmitted %s", name);
    output_api.text(output, weft_arena_printf(&call->request->arena, "readmitted %s", name));
    return WEFT_OK;
}

static void put_definition(weft_output *output, weft_ddl step) {
    weft_buf encoded = {0};
    schema_encode(&step, &encoded);
    output_api.value(output, weft_buf_bytes(&encoded));
    weft_buf_free(&encoded);
}

static void put_keyspace(weft_output *output, const keyspace *space, weft_arena *arena) {
    put_definition(output,
                   (weft_ddl){.kind = WEFT_CREATE_KEYSPACE, .keyspace_name = space->name, .keyspace = space});
    const weft_type **types;
    for (size_t i = 0, count = catalog_types_in_order(space->name, &types, arena); i < count; i++)
        put_definition(output,
                       (weft_ddl){.kind = WEFT_CREATE_TYPE, .keyspace_name = space->name, .type = types[i]});
    const weft_table **tables;
    for (size_t i = 0, count = catalog_tables(space->name, &tables, arena); i < count; i++)
        put_definition(output, (weft_ddl){.kind = WEFT_CREATE_TABLE,
                                          .keyspace_name = space->name,
                                          .after = (weft_table *)tables[i]});
}

static weft_status schema(void *self, weft_call *call, weft_output *output, weft_error *error) {
    if (call->argument_count)
        return weft_fail(error, WEFT_USAGE, "schema takes no arguments");
    const keyspace **spaces;
    for (size_t i = 0, count = catalog_keyspaces(&spaces, &call->request->arena); i < count; i++)
        if (!spaces[i]->is_virtual)
            put_keyspace(output, spaces[i], &call->request->arena);
    return WEFT_OK;
}

void commands_add(void) {
    static const weft_heading result = {"result", WEFT_TEXT}, definition = {"definition", WEFT_BLOB};
    enum { SIZE = sizeof(weft_command) };
    static const host_command commands[] = {
        {{SIZE, "schema", "", "The encoded definitions, for weft check --server", &definition, 1, schema},
         ACCESS_ADMIN},
        {{SIZE, "backup", "FOLDER", "Write a consistent copy of the data directory", &result, 1, backup},
         ACCESS_ADMIN},
        {{SIZE, "compact", "", "Give back the space of deleted and expired data now", &result, 1, compact},
         ACCESS_ADMIN},
        {{SIZE, "readmit", "PLUGIN", "Let a plugin out of quarantine", &result, 1, readmit}, ACCESS_ADMIN},
    };
    for (size_t i = 0; i < WEFT_COUNT(commands); i++)
        host_command_add(&commands[i]);
}
