/* The leader's writes, and the chores that finish them. Each is as the engine's call of that name. */
#ifndef HOST_ENGINE_CASSANDRA_WRITE_H
#define HOST_ENGINE_CASSANDRA_WRITE_H

#include "host/engine/engine.h"

weft_status cassandra_write(engine_write *write, weft_error *error);
weft_status cassandra_next_chore(bool unfinished, engine_write *write, weft_arena *arena, weft_error *error);

#endif
