#include "host/engine/embedded/recovery.h"

#include "hooks/periodic.h"
#include "host/engine/embedded/fetch.h"
#include "host/engine/embedded/files/survey.h"
#include "host/engine/embedded/wal.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { TICK_MS = 200, LONGEST_PAUSE_MS = 5000, CHECKED_BYTES_PER_MS = 32 << 10 };

/* Opening takes this many descriptors, and this much room beside that for what is in the log. */
enum { SPARE_DESCRIPTORS = 16, TRIAL_BYTES = 1 << 20 };

typedef struct recovery {
    periodic thread;
    uint64_t *unchecked; /* The thread's own, like the rest. */
    size_t unchecked_count;
    int64_t next_check, next_attempt, pause;
    bool compaction_stopped;
} recovery;

/* With the commit lock held. RocksDB says why it has stopped only to a write, and an empty one will do. */
static weft_status explain_background_error(embedded *self, weft_error *error) {
    char *message = NULL;
    rocksdb_writebatch_t *nothing = rocksdb_writebatch_create();
    rocksdb_write(self->db, self->unsynced, nothing, &message);
    rocksdb_writebatch_destroy(nothing);
    if (database_check(message, "write", error) != WEFT_OK)
        return health_stop(&self->health, error);
    weft_error_set(error, WEFT_FAILED, "a compaction failed, as it does on a disk that is nearly full");
    return health_note(&self->health, error);
}

weft_status recovery_look(embedded *self, weft_error *error) {
    WEFT_TRY(health_admit_write(&self->health, error));
    uint64_t count = 0;
    weft_status status = database_enter(self, error);
    if (status == WEFT_OK)
        (void)rocksdb_property_int(self->db, "rocksdb.background-errors", &count);
    if (count > atomic_load(&self->background_errors)) {
        pthread_mutex_lock(&self->commit_lock);
        status = health_admit_write(&self->health, error);
        status = status == WEFT_OK ? explain_background_error(self, error) : status;
        atomic_store(&self->background_errors, count);
        pthread_mutex_unlock(&self->commit_lock);
    }
    database_leave(self);
    return status;
}

/* Reads go on while the database stays open, so it is closed only when it is likely to open again. */
static bool disk_works(embedded *self) {
    static const char name[] = "db/TRIAL";
    struct statvfs disk;
    if (fstatvfs(self->directory.fd, &disk) == 0 && disk.f_blocks &&
        disk.f_bavail * disk.f_frsize < TRIAL_BYTES + wal_size(self))
        return false;
    int fds[SPARE_DESCRIPTORS];
    size_t count = 0;
    while (count < SPARE_DESCRIPTORS &&
           (fds[count] = openat(self->directory.fd, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600)) >= 0)
        count++;
    (void)unlinkat(self->directory.fd, name, 0);
    uint8_t *zeros = WEFT_NEW(uint8_t, TRIAL_BYTES);
    bool works =
        count == SPARE_DESCRIPTORS && write(*fds, zeros, TRIAL_BYTES) == TRIAL_BYTES && fsync(*fds) == 0;
    free(zeros);
    while (count)
        close(fds[--count]);
    return works;
}

/* The row cache, the catalog and the logs' numbers stay, so it must come back with just what it had. */
static weft_status open_as_it_was(embedded *self, weft_error *error) {
    WEFT_TRY(wal_drop_failed_commits(self, error));
    survey found;
    survey_take(&found, self->folder, &self->directory, false);
    weft_status status = WEFT_OK;
    if (found.flaw_count && found.flaws->may_pass)
        status = weft_fail(error, WEFT_FAILED, "%s", found.flaws->text);
    else if (found.flaw_count)
        status = health_note_damage(&self->health, found.flaws->text, error);
    survey_free(&found);
    WEFT_TRY(status);
    WEFT_TRY(database_connect(self, DATABASE_WRITE, error));
    if (rocksdb_get_latest_sequence_number(self->db) < self->sequence)
        return health_note_damage(&self->health, "the disk has lost the last writes", error);
    self->sequence = rocksdb_get_latest_sequence_number(self->db);
    return wal_note_files(self, error);
}

static void reopen(embedded *self) {
    weft_error error;
    snapshots_revoke(self);
    database_disconnect(self);
    if (open_as_it_was(self, &error) == WEFT_OK) {
        health_resume(&self->health);
        return;
    }
    (void)health_stop(&self->health, &error);
    /* With files missing, it would answer with fewer rows. */
    if (!self->db && !atomic_load(&self->health.damaged))
        (void)database_connect(self, DATABASE_READ, &error);
    if (self->db && rocksdb_get_latest_sequence_number(self->db) < self->sequence)
        database_disconnect(self);
}

void recovery_attempt(embedded *self) {
    if (!atomic_load(&self->health.stopped) || !disk_works(self) || !database_take(self))
        return;
    pthread_mutex_lock(&self->commit_lock);
    if (atomic_load(&self->health.stopped))
        reopen(self);
    pthread_mutex_unlock(&self->commit_lock);
    database_give_back(self);
}

/* A file that a compaction has deleted meanwhile has been checked by that. */
static void check_next_table(embedded *self, recovery *own) {
    survey found = {.database = self->path};
    uint64_t number = own->unchecked[--own->unchecked_count];
    survey_table(&found, number);
    struct stat facts;
    weft_error logged;
    if (stat(survey_table_path(&found, number), &facts) == 0)
        own->next_check = deadline_after(facts.st_size / CHECKED_BYTES_PER_MS);
    if (found.flaw_count && !found.flaws->open_failure)
        (void)health_note_damage(&self->health, found.flaws->text, &logged);
    survey_free(&found);
}

/* A compaction that meets a bad block would stop the writes to every table. */
static void stop_compacting(embedded *self) {
    static const char *const keys[] = {"disable_auto_compactions"}, *const values[] = {"true"};
    weft_error closed;
    bool is_open = database_enter(self, &closed) == WEFT_OK;
    for (family each = 0; is_open && each < FAMILY_COUNT; each++) {
        char *message = NULL; /* If it fails, the database is opened again with the same setting. */
        rocksdb_set_options_cf(self->db, self->families[each], 1, keys, values, &message);
        rocksdb_free(message);
    }
    database_leave(self);
}

static int64_t tick(void *context) {
    embedded *self = context;
    recovery *own = self->recovery;
    weft_error noted;
    (void)recovery_look(self, &noted);
    if (atomic_load(&self->health.stopped) && deadline_after(0) >= own->next_attempt && disk_works(self)) {
        /* A failure that comes back at once is not tried again at once. */
        own->pause = deadline_after(-LONGEST_PAUSE_MS) > own->next_attempt ? TICK_MS : 2 * own->pause;
        own->pause = own->pause < LONGEST_PAUSE_MS ? own->pause : LONGEST_PAUSE_MS;
        recovery_attempt(self);
        own->next_attempt = deadline_after(own->pause);
    }
    if (!own->compaction_stopped && atomic_load(&self->health.damaged) &&
        !atomic_load(&self->health.stopped)) {
        stop_compacting(self);
        own->compaction_stopped = true;
    }
    wal_tend(self);
    for (int64_t until = deadline_after(TICK_MS);
         own->unchecked_count && own->next_check <= deadline_after(0) && deadline_after(0) < until;)
        check_next_table(self, own);
    return TICK_MS;
}

void recovery_start(embedded *self, const uint64_t *tables, size_t table_count) {
    recovery *own = self->recovery = WEFT_NEW(recovery, 1);
    own->unchecked = WEFT_NEW(uint64_t, table_count);
    for (; own->unchecked_count < table_count; own->unchecked_count++)
        own->unchecked[own->unchecked_count] = tables[own->unchecked_count];
    periodic_start(&own->thread, "weft-recovery", tick, self);
}

void recovery_stop(embedded *self) {
    recovery *own = self->recovery;
    if (!own)
        return;
    periodic_stop(&own->thread);
    free(own->unchecked);
    free(own);
    self->recovery = NULL;
}
