/* Plugins' logs in the cluster. Entries are stored in packs, and packs in segments of consecutive
 * numbers. A segment is a partition, read from a position and removed whole, so reading a log never
 * crosses a tombstone. */
#ifndef HOST_ENGINE_CASSANDRA_LEADER_LOGS_H
#define HOST_ENGINE_CASSANDRA_LEADER_LOGS_H

#include "host/engine/cassandra/leader/lease.h"

typedef struct log_set log_set;

log_set *log_set_new(const metadata *meta, lease *fence);
void log_set_free(log_set *set);

/* As the engine's calls. A log that was open in an earlier term must be opened again. */
weft_status logs_open(log_set *set, weft_bytes name, engine_log **log, weft_error *error);
weft_status logs_read(engine_log *log, uint64_t after, size_t limit, size_t byte_limit, weft_entry **entries,
                      size_t *count, weft_arena *arena, weft_error *error);
weft_status logs_trim(engine_log *log, uint64_t through, weft_error *error);

/* For the journal's thread, in this order. The first two number entries and add the records that hold
 * them to `rows`; the last shows them to readers, once those are written. */
void logs_append(engine_log *log, weft_bytes data, row_list *rows, weft_arena *arena);
void logs_seal(log_set *set, row_list *rows, weft_arena *arena);
void logs_publish(log_set *set);

/* On the journal's thread, between records: removes the last entries of each log that is wholly acknowledged.
 * Trimming removes only the segments that are full. */
weft_status logs_scrub(log_set *set, weft_arena *arena, weft_error *error);

#endif
