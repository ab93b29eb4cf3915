/* Writes whole rows under the leader's stamps: those of derived tables, and Weft's own records. */
#ifndef HOST_ENGINE_CASSANDRA_LEADER_STAMPED_ROWS_H
#define HOST_ENGINE_CASSANDRA_LEADER_STAMPED_ROWS_H

#include "host/engine/cassandra/leader/lease.h"

/* Writes each row at Weft's own level with a new stamp; or with the stamp `first` plus its position. Repeats
 * for as long as the lease and its patience last. Rows of a dropped table are left out. If Cassandra refuses
 * some, the other tables' rows are still written, and their `table` is set to NULL. */
weft_status rows_write(lease *fence, row_list rows, weft_arena *arena, weft_error *error);
weft_status rows_write_at(lease *fence, row_list rows, int64_t first, weft_arena *arena, weft_error *error);

/* As rows_write, but first in one attempt with other threads' rows: an index has few partitions,
 * and a node takes the writes to each in turn. If that fails, this thread goes on by itself. */
weft_status rows_write_coalesced(lease *fence, row_list rows, weft_arena *arena, weft_error *error);

/* One attempt, with the stamp of this host's clock, for a record that needs no lease. */
weft_status rows_write_unfenced(effect row, weft_arena *arena, weft_error *error);

#endif
