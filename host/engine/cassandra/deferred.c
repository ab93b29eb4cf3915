#include "host/engine/cassandra/deferred.h"

#include "host/engine/cassandra/flight.h"
#include "host/engine/cassandra/timing.h"

struct deferred_call {
    weft_arena arena; /* Holds this struct too. */
    errand asked;
    flight flight;
};

static client_statement copy_statement(client_statement original, weft_arena *arena) {
    weft_bytes *values = WEFT_ARENA_NEW(arena, weft_bytes, original.value_count);
    for (size_t i = 0; i < original.value_count; i++)
        values[i] = weft_arena_copy(arena, original.values[i]);
    return (client_statement){weft_arena_copy(arena, original.text), WEFT_NULL, values, original.value_count};
}

bool deferred_begin(deferral *chance, const errand *asked) {
    if (!chance || !chance->allowed)
        return false;
    weft_arena arena = {0};
    deferred_call *call = chance->call = WEFT_ARENA_NEW(&arena, deferred_call, 1);
    client_statement *statements = WEFT_ARENA_NEW(&arena, client_statement, asked->count);
    for (size_t i = 0; i < asked->count; i++)
        statements[i] = copy_statement(asked->statements[i], &arena);
    call->asked = *asked;
    call->asked.statements = statements;
    call->asked.awaits_push = true;
    call->asked.paging_state = weft_arena_copy(&arena, asked->paging_state);
    flight_begin(&call->flight, &call->asked, elapsed_ms(), &arena);
    call->asked.partition = NULL; /* It is the caller's. */
    call->arena = arena;
    return true;
}

static void free_call(deferred_call *call) {
    weft_arena arena = call->arena;
    weft_arena_free(&arena);
}

bool deferred_take(deferral *earlier, errand *asked, weft_arena *arena) {
    if (!earlier || !earlier->call)
        return false;
    flight_land(&earlier->call->flight, asked, arena);
    free_call(earlier->call);
    earlier->call = NULL;
    return true;
}

void deferred_when_answered(deferred_call *call, void (*ready)(void *context), void *context) {
    if (call->flight.link)
        client_when_ready(&call->flight.call, ready, context);
    else
        ready(context);
}

weft_status deferred_finish(deferred_call *call, weft_error *error) {
    flight_land(&call->flight, &call->asked, &call->arena);
    weft_status status = call->asked.status;
    if (status != WEFT_OK)
        *error = *call->asked.error;
    free_call(call);
    return status;
}

void deferred_forget(deferred_call *call) {
    (void)deferred_finish(call, &(weft_error){0});
}
