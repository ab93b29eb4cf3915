/* A cluster can be set to refuse values far smaller than Weft's records. Such a record is stored in pieces
 * beside it, and in its own place has a reference to them. */
#ifndef HOST_ENGINE_CASSANDRA_META_PIECES_H
#define HOST_ENGINE_CASSANDRA_META_PIECES_H

#include "host/engine/cassandra/leader/lease.h"

/* As the metadata's `write`. If it fails with WEFT_INVALID, it has written all the rows that it could. */
weft_status pieces_write(lease *fence, row_list rows, weft_arena *arena, weft_error *error);

/* Makes a stored row the record that it stands for; or all null, if it is none. */
weft_status pieces_join(meta_partition place, weft_pair *stored, weft_arena *arena, weft_error *error);

#endif
