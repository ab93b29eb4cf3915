/* The engine's calls as join points: each goes through a generation's around advice. */
#ifndef HOST_STORE_ENGINE_JOIN_POINTS_H
#define HOST_STORE_ENGINE_JOIN_POINTS_H

#include "host/store/join_points.h"
#include "host/store/store.h"

/* The join points' targets, which call the store's engine. */
weft_status engine_read_target(const weft_table *table, const engine_read *read, weft_error *error);
weft_status engine_write_target(engine_write *write, size_t mutation_count, weft_error *error);
weft_status engine_flush_target(weft_error *error);
weft_status engine_schema_target(weft_ddl *steps, size_t count, weft_error *error);
weft_status engine_state_target(const weft_pair *range, size_t limit, weft_pair **pairs, size_t *count,
                                weft_arena *arena, weft_error *error);
weft_status engine_log_read_target(engine_log *log, uint64_t after, size_t limit, size_t byte_limit,
                                   weft_entry **entries, size_t *count, weft_arena *arena, weft_error *error);
weft_status engine_log_trim_target(engine_log *log, uint64_t through, weft_error *error);

/* ENGINE_CALL(held, JOIN_ENGINE_FLUSH, engine_flush_target)(error) */
#define ENGINE_CALL(held, join_point, target) ((__typeof__(&(target)))generation_target(held, join_point))

#define ENGINE_CALL_IS_ADVISED(held, join_point, target) (ENGINE_CALL(held, join_point, target) != &(target))

/* Commits effects that belong to no mutation, in the present generation. */
weft_status store_commit(engine_write *write, weft_error *error);

#endif
