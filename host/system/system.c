/* Putting the host's own keyspaces in the catalog. */
#include "host/system/system.h"

#include "host/api/api.h"
#include "host/api/command.h"
#include "host/cql/syntax/term.h"
#include "host/model/catalog.h"
#include "host/model/schema_codec.h"
#include "host/system/tables.h"

#include <assert.h>

static weft_status fill_nothing(const virtual_fill *fill, weft_error *error) {
    return WEFT_OK;
}

static weft_table *seal_table(const char *keyspace_name, const system_table *declared, weft_arena *arena) {
    static const virtual_source empty = {fill_nothing};
    weft_error error;
    parser p = parser_begin(weft_bytes_str(declared->columns), arena, &error);
    weft_column *columns = NULL;
    size_t count = 0;
    do {
        weft_column column = {parse_name(&p, "a column")};
        p.failed |= type_resolve(parse_type(&p), keyspace_name, arena, &column.type, &error) != WEFT_OK;
        assert(!p.failed);
        column.type = type_freeze(arena, column.type);
        WEFT_ARENA_PUSH(arena, columns, count, column);
    } while (parser_accept(&p, ","));
    return virtual_seal((weft_table){.keyspace = keyspace_name,
                                     .name = declared->name,
                                     .columns = columns,
                                     .column_count = count,
                                     .source = declared->source.fill ? &declared->source : &empty},
                        declared->key_count);
}

static void open_keyspace(const system_keyspace *declared) {
    weft_arena arena = {0};
    weft_ddl *steps = WEFT_ARENA_NEW(&arena, weft_ddl, declared->count + 1);
    steps[0] = (weft_ddl){WEFT_CREATE_KEYSPACE, declared->name,
                          keyspace_seal(&(keyspace){declared->name, .is_virtual = true})};
    for (size_t i = 0; i < declared->count; i++)
        steps[i + 1] = (weft_ddl){WEFT_CREATE_TABLE, declared->name,
                                  .after = seal_table(declared->name, &declared->tables[i], &arena)};
    catalog_apply(steps, declared->count + 1);
    weft_arena_free(&arena);
}

static void output_definition(weft_output *output, weft_ddl step) {
    weft_buf encoded = {0};
    schema_encode(&step, &encoded);
    output_api.value(output, weft_buf_bytes(&encoded));
    weft_buf_free(&encoded);
}

static weft_status run_schema(void *self, weft_call *call, weft_output *output, weft_error *error) {
    if (call->argument_count)
        return weft_fail(error, WEFT_USAGE, "weft.schema takes no arguments");
    weft_arena *arena = &call->request->arena;
    const keyspace **spaces;
    for (size_t k = 0, space_count = catalog_keyspaces(&spaces, arena); k < space_count; k++) {
        if (spaces[k]->is_virtual)
            continue;
        output_definition(output, (weft_ddl){WEFT_CREATE_KEYSPACE, .keyspace = spaces[k]});
        const weft_type **types;
        for (size_t i = 0, count = catalog_types_in_order(spaces[k]->name, &types, arena); i < count; i++)
            output_definition(output, (weft_ddl){WEFT_CREATE_TYPE, .type = types[i]});
        const weft_table **tables;
        for (size_t i = 0, count = catalog_tables(spaces[k]->name, &tables, arena); i < count; i++) {
            weft_table table = *tables[i];
            output_definition(output, (weft_ddl){WEFT_CREATE_TABLE, .after = &table});
        }
    }
    return WEFT_OK;
}

static const host_command schema_command = {
    {.size = sizeof(weft_command),
     .name = "schema",
     .usage = "",
     .summary = "Give each keyspace, type and table in its stored form, for weft check",
     .headings = &(const weft_heading){"definition", WEFT_BLOB},
     .heading_count = 1,
     .run = run_schema},
    ACCESS_READ,
};

void system_open(void) {
    open_keyspace(&ring_keyspace);
    open_keyspace(&schema_keyspace);
    open_keyspace(&virtual_schema_keyspace);
    open_keyspace(&status_keyspace);
    host_command_add(&schema_command);
}
