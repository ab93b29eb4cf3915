/* The events that a client can register for. */
#ifndef HOST_WIRE_EVENTS_H
#define HOST_WIRE_EVENTS_H

#include <weft/bytes.h>

typedef enum event_kind { EVENT_SCHEMA, EVENT_TOPOLOGY, EVENT_KIND_COUNT } event_kind;
extern const char *const event_names[EVENT_KIND_COUNT];

/* In front of a cluster, most schema changes are told of twice: by the cluster, and by the catalog as it
 * follows. Each also tells of some that the other does not. Clients hear only the first of a pair. */
typedef enum event_source { FROM_CATALOG, FROM_CLUSTER } event_source;

/* Appends a schema event's frames, unless the other source has just given the same. For one thread at a time.
 */
void events_add(weft_buf *out, weft_bytes frames, event_source source);

#endif
