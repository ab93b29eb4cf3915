/* Mutations as the CQL statements that they stand for. */
#ifndef HOST_ENGINE_CASSANDRA_DATA_SCRIPT_H
#define HOST_ENGINE_CASSANDRA_DATA_SCRIPT_H

#include "host/engine/engine.h"
#include "host/protocol/request.h"

/* Starts as {arena, is_guarded}. */
typedef struct script {
    weft_arena *arena;
    bool is_guarded; /* It is a lightweight transaction, and so has no timestamps. */
    client_statement *statements;
    size_t count;
} script;

weft_status script_add_mutation(script *self, const weft_mutation *mutation, weft_error *error);
void script_add_guard(script *self, const weft_table *table, const engine_guard *guard);

#endif
