/* A host's definitions, sent as the data directory stores them. */
#include "host/cli/check_schema.h"

#include "host/api/api.h"
#include "host/cli/remote.h"
#include "host/model/catalog.h"
#include "host/model/schema_codec.h"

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

static weft_status run(void *self, weft_call *call, weft_output *output, weft_error *error) {
    if (call->argument_count)
        return weft_fail(error, WEFT_USAGE, "schema takes no arguments");
    const keyspace **spaces;
    for (size_t i = 0, count = catalog_keyspaces(&spaces, &call->request->arena); i < count; i++)
        if (!spaces[i]->is_virtual)
            put_keyspace(output, spaces[i], &call->request->arena);
    return WEFT_OK;
}

static const weft_heading headings[] = {{"definition", WEFT_BLOB}};

const host_command schema_call = {{sizeof(weft_command), "schema", "",
                                   "The encoded definitions, for weft check --server", headings,
                                   WEFT_COUNT(headings), run},
                                  ACCESS_ADMIN};

weft_status schema_fetch(cli_call *call, weft_error *error) {
    remote *server;
    remote_rows rows;
    WEFT_TRY(remote_open(call, NULL, &server, error));
    weft_status status = remote_all(server, "CALL weft.schema()", NULL, 0, &rows, &call->arena, error);
    remote_close(server);
    WEFT_TRY(status);
    for (size_t i = 0; i < rows.row_count; i++) {
        weft_ddl step;
        WEFT_TRY(schema_decode(remote_value(&rows, i, "definition"), &step, &call->arena, error));
        catalog_apply(&step, 1);
    }
    return WEFT_OK;
}
