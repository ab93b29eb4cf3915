/* The leader's writes, and the background writes that finish them. Each is as the engine's call of that name.
 */
#ifndef HOST_ENGINE_CASSANDRA_LEADER_WRITE_H
#define HOST_ENGINE_CASSANDRA_LEADER_WRITE_H

#include "host/engine/cassandra/leader/commit.h"

weft_status leader_write(const leader_parts *parts, engine_write *write, weft_error *error);
weft_status leader_next_background_write(const leader_parts *parts, bool unfinished, engine_write *write,
                                         weft_arena *arena, weft_error *error);

#endif
