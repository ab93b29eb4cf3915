/* One errand's way to a node and back: routed, prepared there if need be, and tried on another node
 * where that is safe. */
#ifndef HOST_ENGINE_CASSANDRA_FLIGHT_H
#define HOST_ENGINE_CASSANDRA_FLIGHT_H

#include "host/engine/cassandra/cluster.h"

/* It must stay put until it has landed. */
typedef struct flight {
    client_request request;
    client_statement *statements; /* By id. */
    int64_t token;
    bool routed;
    int64_t patient_until; /* With no node up, it waits so long for one. */
    client *link;          /* NULL if none came, and nothing was sent. */
    client_call call;
} flight;

/* The same number for errands that would now be sent to the same node, or that any node will do for. */
uintptr_t flight_destination(const errand *asked, weft_arena *arena);

/* Sends the errand, which has been waiting `since` that elapsed_ms. */
void flight_begin(flight *self, const errand *asked, int64_t since, weft_arena *arena);

/* Waits, and fills in the errand's outcome. */
void flight_land(flight *self, errand *asked, weft_arena *arena);

#endif
