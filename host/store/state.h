/* The state: a small map of bytes, in which the store and plugins keep what they know. */
#ifndef HOST_STORE_STATE_H
#define HOST_STORE_STATE_H

#include "host/store/engine_join_points.h"

/* Sets or removes one key of the state. */
weft_status store_put_state(weft_bytes key, weft_bytes value, weft_error *error);

/* Reads the state from `first` to before `end`, in the present generation. */
weft_status store_read_state(weft_bytes first, weft_bytes end, size_t limit, weft_pair **pairs, size_t *count,
                             weft_arena *arena, weft_error *error);

/* The store's and the plugins' keys begin with a letter of their own, the instance's name and a NUL. */
typedef enum state_space { STATE_OF_PLUGIN = 'p', STATE_OF_WATCH = 'w' } state_space;
weft_bytes state_key(state_space space, const char *owner, weft_bytes key, weft_arena *arena);

#endif
