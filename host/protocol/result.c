#include "host/protocol/result.h"

schema_event schema_event_of(const weft_ddl *step) {
    static const schema_event words[] = {
        [WEFT_CREATE_KEYSPACE] = {"CREATED", "KEYSPACE"}, [WEFT_ALTER_KEYSPACE] = {"UPDATED", "KEYSPACE"},
        [WEFT_DROP_KEYSPACE] = {"DROPPED", "KEYSPACE"},   [WEFT_CREATE_TYPE] = {"CREATED", "TYPE"},
        [WEFT_ALTER_TYPE] = {"UPDATED", "TYPE"},          [WEFT_DROP_TYPE] = {"DROPPED", "TYPE"},
        [WEFT_CREATE_TABLE] = {"CREATED", "TABLE"},       [WEFT_ALTER_TABLE] = {"UPDATED", "TABLE"},
        [WEFT_DROP_TABLE] = {"DROPPED", "TABLE"},         [WEFT_TRUNCATE] = {"UPDATED", "TABLE"},
        [WEFT_CREATE_INDEX] = {"UPDATED", "TABLE"},       [WEFT_DROP_INDEX] = {"UPDATED", "TABLE"},
    };
    const weft_table *table = step->after ? step->after : step->before;
    schema_event event = words[step->kind];
    event.keyspace = table ? table->keyspace : step->keyspace_name;
    if (strcmp(event.target, "KEYSPACE") != 0)
        event.name = table ? table->name : step->type->name;
    return event;
}
