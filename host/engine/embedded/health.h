/* What has gone wrong with the stored data or its disk, for status and the log. */
#ifndef HOST_ENGINE_EMBEDDED_HEALTH_H
#define HOST_ENGINE_EMBEDDED_HEALTH_H

#include <weft/error.h>

#include <pthread.h>
#include <stdatomic.h>

/* What to do about damage, to end a message with. */
#define DAMAGE_ADVICE "restore a backup, or copy what can be read with `weft salvage DIR NEW_DIR`"

typedef struct storage_health {
    atomic_bool stopped; /* Writes are refused until the database has been opened again. */
    atomic_bool damaged; /* For as long as the host runs. */

    pthread_mutex_t lock; /* Over the rest. No other is taken under it. */
    weft_error stop, damage, lapse;
    int64_t lapse_shown_until;
} storage_health;

/* Each takes in a failure, and returns its status. Damage is told by its message, which gains the advice.
 * The first is for a failure that stops writes; the second for one that the next attempt may not meet. */
weft_status health_stop(storage_health *self, weft_error *error);
weft_status health_note(storage_health *self, weft_error *error);

/* For damage that was not found by RocksDB. */
weft_status health_note_damage(storage_health *self, const char *what, weft_error *error);

void health_resume(storage_health *self);

/* Fails while writes are stopped. */
weft_status health_admit_write(storage_health *self, weft_error *error);

/* Fails with all that is wrong. Failures that have passed count for some seconds if `with_lapses`. */
weft_status health_report(storage_health *self, bool with_lapses, weft_error *error);

#endif
