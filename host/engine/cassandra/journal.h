/* The leader's journal. An intent is work that has been promised: whoever leads next finishes it,
 * unless it was closed. State and log entries commit in the same record that closes their intent, so
 * each takes effect once. What many threads commit meanwhile shares one record. */
#ifndef HOST_ENGINE_CASSANDRA_JOURNAL_H
#define HOST_ENGINE_CASSANDRA_JOURNAL_H

#include "host/engine/cassandra/shelves.h"

/* Plugins' and the store's state. */
extern const shelf_part state_shelf;

typedef struct intent intent;

/* With the lease newly taken: completes the last leader's last record, and adopts its open intents as
 * orphans. Other calls belong between these two. */
weft_status journal_open(weft_error *error);
void journal_close(void);

/* Begins an intent, which is not yet recorded. `partitions` are hashes of those whose rows it changes;
 * there are none if it only holds rows that have their stamps. Fails if an orphan has one of them. */
weft_status journal_begin(const uint64_t *partitions, size_t count, intent **begun, weft_error *error);

/* Records the state, log entries and rows on shelves of `pending`, and with them makes `body` what `open`
 * stands for; a null body closes it. `open` and `pending` may be NULL. On success the lease was still held
 * afterwards. On failure the lease is given up, and the next leader may or may not find the record. */
weft_status journal_commit(intent *open, weft_bytes body, const effects *pending, weft_error *error);

/* Frees an intent. If it is not closed, that follows soon; until then it may be carried out again. */
void journal_end(intent *done);

/* Leaves an intent open as an orphan, to be taken up later. One that was never recorded just ends,
 * and yields false. */
bool journal_abandon(intent *unfinished, const weft_error *reason);

/* Counts the attempts to carry out an intent in this term. Returns the count before. */
int64_t journal_count_attempt(intent *open);

/* The body of an orphan that is due another try, or is `untried`; false if there is none. journal_adopt
 * then makes it the caller's to end or abandon, or returns NULL if it has gone. */
bool journal_next_orphan(bool untried, uint64_t *id, weft_bytes *body, weft_arena *arena);
intent *journal_adopt(uint64_t id);

/* How many orphans there are, and why the latest is one. */
size_t journal_orphans(weft_error *reason);

/* Whether an orphan holds derived rows that belong with state which has already committed. */
bool journal_owes_rows(void);

/* A stamp such that every row of the leader's with one up to it has been written; or 0. */
int64_t journal_settled(void);

#endif
