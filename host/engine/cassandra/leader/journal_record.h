/* The journal as it is stored. Each term has a partition of numbered slots, which are written over
 * and seldom deleted. The record with the highest number says which intents are open; their bodies are
 * in the records that brought them, whose slots are left alone until then. */
#ifndef HOST_ENGINE_CASSANDRA_LEADER_JOURNAL_RECORD_H
#define HOST_ENGINE_CASSANDRA_LEADER_JOURNAL_RECORD_H

#include "host/engine/cassandra/leader/lease.h"

typedef struct recorded_intent {
    uint64_t id;
    int64_t floor;         /* No stamp of its rows is lower. */
    weft_bytes partitions; /* Hashes, of eight bytes each. */
    weft_bytes body;       /* Null in a record that did not bring it. */
} recorded_intent;

typedef struct journal_record {
    uint64_t number;
    recorded_intent *open;
    size_t open_count;
    row_list rows; /* Metadata rows, to be written once this one is. */
} journal_record;

weft_status journal_record_write(const metadata *meta, lease *fence, const journal_record *record,
                                 size_t slot, weft_arena *arena, weft_error *error);

/* The last record of the terms before this one, with every body, and its `term`; 0 if there is none. */
weft_status journal_record_last(const metadata *meta, lease *fence, journal_record *record, int64_t *term,
                                weft_arena *arena, weft_error *error);

/* Removes the terms from `first` to before this one. */
weft_status journal_record_forget(const metadata *meta, lease *fence, int64_t first, weft_arena *arena,
                                  weft_error *error);

/* Empties this term's slots, but for those that `needed` has a byte other than 0 for. */
weft_status journal_record_scrub(const metadata *meta, lease *fence, weft_bytes needed, weft_arena *arena,
                                 weft_error *error);

#endif
