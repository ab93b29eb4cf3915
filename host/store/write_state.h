/* One write on its way through the store: its mutations by table and partition, the advice that runs for
 * each table, and its locks. */
#ifndef HOST_STORE_WRITE_STATE_H
#define HOST_STORE_WRITE_STATE_H

#include "host/store/background_advice.h"
#include "host/store/join_points.h"
#include "host/store/lock_set.h"

typedef struct advice_list {
    const advice **items;
    size_t count;
} advice_list;

typedef struct written_table {
    const weft_table *table;
    weft_mutation **mutations; /* By partition. */
    size_t count;
    advice_list adders, claimants, observers; /* At row.pre, row.claim and row.change. */
    struct reached_row *rows;                 /* preview.c's, once they have been read. */
    size_t row_count;
} written_table;

struct weft_write {
    engine_write engine; /* First, so that the engine's callbacks find the rest. */
    request *request;
    written_table *tables;
    size_t table_count;
    lock_set locks, claims; /* What it holds. */

    weft_mutation **added; /* In the order in which advice added them. */
    size_t added_count;
    size_t joined_count; /* The first so many have been given to the engine. */
    unsigned depth;      /* Of those that are being added. */
    bool lacks_locks;    /* Another write has the partition of one of them. */

    const advice *judge;   /* The batch.judge advice that is running, or NULL. */
    advice_thread *helper; /* Of a background write. */
};

/* Fails for a derived or virtual table, an empty partition key, and a key that is too long. */
weft_status write_check_mutation(const weft_mutation *mutation, weft_error *error);

/* Sorts the engine's mutations, and makes `tables` of them. */
void write_group(weft_write *self);

/* Moves a mutation to the version of its table that is present now that it is inside the gate. */
weft_status write_follow_schema(weft_mutation *mutation, weft_error *error);

/* Whether advice runs for some mutation of the table. */
bool write_selects(const weft_write *self, const written_table *written, const advice *candidate);

/* Decides once which advice runs for the table's rows. */
void write_choose_advice(weft_write *self, written_table *written);

/* Tells the table's mutations whether they are observed, and marks the watches that they pass by. */
weft_status write_admit(const written_table *written, weft_error *error);

/* NULL if the batch has no mutation of the table. */
written_table *write_table(const weft_write *self, const weft_table *table);

/* The mutations of one partition, in order. Returns how many. */
size_t write_partition(const weft_write *self, const weft_table *table, const weft_bytes *key,
                       weft_mutation ***mutations);

weft_status write_advise_mutation(const weft_write *self, weft_mutation *mutation, weft_error *error);

/* Runs row.change or row.claim advice, if it selects the change. False if it hangs, in the background. */
bool write_advise_change(weft_write *self, const advice *called, weft_change *change);

#endif
