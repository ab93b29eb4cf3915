/* Opening the file, and noticing when another takes its place.
 *
 * The latest commits are in a second file, the WAL, and SQLite lays that over whatever database it finds
 * beside it. An older copy then has the newest position and lacks rows. So the WAL is emptied every few
 * seconds, and a file that may have met another's is distrusted: it is checked for damage, and its mirrors
 * lose their positions, which has them copied again.
 *
 * When the WAL or its index is removed, connections that have it open go on with it and later ones make
 * another. The two sides see different rows and can damage the file. So a note is left beside it, and no
 * trigger uses the file until all those connections have closed. */
#include "database.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <time.h>
#include <unistd.h>

#define WAL_INDEX "-shm"
#define LOST_WAL_NOTE "-wal-lost"

enum { BUSY_PAUSE_MS = 2, BUSY_LIMIT_MS = 10000, STEPS_BETWEEN_CHECKS = 100000, WAL_PAGES = 1000 };
enum { CHECKPOINT_WAIT_MS = 500 };

weft_status database_failure(database *self, weft_error *error) {
    int code = sqlite3_errcode(self->connection);
    self->distrusted |= code == SQLITE_CORRUPT;
    if (code == SQLITE_CONSTRAINT || code == SQLITE_TOOBIG || code == SQLITE_MISMATCH)
        return weft_fail(error, WEFT_INVALID, "SQLite: %s", sqlite3_errmsg(self->connection));
    int cause = code == SQLITE_CANTOPEN || code == SQLITE_IOERR ? sqlite3_system_errno(self->connection) : 0;
    return weft_fail(error, WEFT_FAILED, "%s: %s%s%s", self->path, sqlite3_errmsg(self->connection),
                     cause ? ": " : "", cause ? strerror(cause) : "");
}

weft_status database_execute(database *self, const char *statements, weft_error *error) {
    return sqlite3_exec(self->connection, statements, NULL, NULL, NULL) == SQLITE_OK
               ? WEFT_OK
               : database_failure(self, error);
}

int database_select(sqlite3 *connection, const char *query, int64_t *number) {
    sqlite3_stmt *prepared = NULL;
    int result = sqlite3_prepare_v2(connection, query, -1, &prepared, NULL);
    if (result == SQLITE_OK && sqlite3_step(prepared) == SQLITE_ROW)
        *number = sqlite3_column_int64(prepared, 0);
    return result == SQLITE_OK ? sqlite3_finalize(prepared) : result;
}

/* Waits for another writer of the file, which may be another trigger. */
static int wait_while_busy(void *context, int tries) {
    const database *self = context;
    (void)sqlite3_sleep(BUSY_PAUSE_MS);
    return tries < BUSY_LIMIT_MS / BUSY_PAUSE_MS && !weft->task->cancelled(self->task);
}

static int is_cancelled(void *context) {
    return weft->task->cancelled(((const database *)context)->task);
}

/* Zeros for a file that is not there. */
static struct stat facts_of(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 ? facts : (struct stat){0};
}

static int64_t nanoseconds(struct timespec time) {
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static bool same_file(const struct stat *a, const struct stat *b) {
    return a->st_ino && a->st_ino == b->st_ino && a->st_dev == b->st_dev;
}

static bool same_content(const struct stat *a, const struct stat *b) {
    return a->st_size == b->st_size && nanoseconds(a->st_mtim) == nanoseconds(b->st_mtim);
}

/* With links resolved. */
static const char *real_path(const database *self) {
    return sqlite3_db_filename(self->connection, "main");
}

static const char *wal_path(const database *self) {
    return sqlite3_filename_wal(real_path(self));
}

static const char *path_beside(const database *self, const char *suffix, char path[PATH_MAX]) {
    (void)snprintf(path, PATH_MAX, "%s%s", real_path(self), suffix);
    return path;
}

/* Reads the time of the latest change that is in the file itself, or 0. False if it cannot be read, as
 * while somebody is writing it. */
static bool read_file_time(const database *self, int64_t *time) {
    weft_buf uri = {0};
    weft_buf_add_str(&uri, "file:");
    for (const char *c = real_path(self); *c; c++)
        weft_buf_printf(&uri, isalnum((unsigned char)*c) || *c == '/' ? "%c" : "%%%02x", (unsigned char)*c);
    weft_buf_add_str(&uri, "?immutable=1"); /* Which leaves out the WAL. */
    sqlite3 *alone = NULL;
    int result = sqlite3_open_v2(weft_buf_str(&uri), &alone, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL);
    *time = 0;
    if (result == SQLITE_OK)
        result = database_select(alone, "SELECT max(committed) FROM weft_mirrors", time);
    (void)sqlite3_close(alone);
    weft_buf_free(&uri);
    return result == SQLITE_OK || result == SQLITE_ERROR; /* The latter, for no such table. */
}

static sqlite3_file *handle_of(const database *self) {
    sqlite3_file *file = NULL;
    (void)sqlite3_file_control(self->connection, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    return file && file->pMethods ? file : NULL;
}

/* What the file's own header says, whatever the mode of this connection. */
static bool is_marked_for_wal(const database *self) {
    enum { READ_VERSION_AT = 19, WAL_VERSION = 2 };
    sqlite3_file *file = handle_of(self);
    uint8_t version = 0;
    return file && file->pMethods->xRead(file, &version, 1, READ_VERSION_AT) == SQLITE_OK &&
           version == WAL_VERSION;
}

/* From the WAL's index, whose layout is part of SQLite's file format. That is read where SQLite has mapped
 * it, since closing a descriptor of our own would give up the process's locks. */
static checkpoint_mark read_mark(const database *self) {
    enum { REGION_BYTES = 32768 };
    enum { FRAMES = 4, SALTS = 8, FRAMES_MOVED = 24, FRAMES_ATTEMPTED = 32 }; /* In words. */
    sqlite3_file *file = handle_of(self);
    volatile void *region = NULL;
    if (!self->wal.st_ino || !file ||
        file->pMethods->xShmMap(file, 0, REGION_BYTES, false, &region) != SQLITE_OK || !region)
        return (checkpoint_mark){0};
    const volatile uint32_t *words = region;
    checkpoint_mark mark = {.frames_moved = words[FRAMES_MOVED]};
    mark.at_rest = words[FRAMES_ATTEMPTED] == mark.frames_moved;
    file->pMethods->xShmBarrier(file);
    mark.salts[0] = words[SALTS];
    mark.salts[1] = words[SALTS + 1];
    file->pMethods->xShmBarrier(file);
    mark.has_frames = words[FRAMES] != 0;
    mark.is_whole = mark.at_rest && (!mark.frames_moved || mark.frames_moved == words[FRAMES]);
    return mark;
}

static bool may_have_been_checkpointed(const database *self) {
    checkpoint_mark then = self->mark, now = read_mark(self);
    return !then.at_rest || !now.at_rest || now.frames_moved != then.frames_moved ||
           memcmp(now.salts, then.salts, sizeof now.salts) != 0;
}

/* Others write the file too, but only by a checkpoint, and that never takes it back in time. */
static bool is_overwritten(database *self, checkpoint_mark mark, const struct stat *now) {
    int64_t time = self->file_time;
    bool has_changed = !same_content(now, &self->file);
    if (has_changed && !may_have_been_checkpointed(self))
        return true;
    if (has_changed && !read_file_time(self, &time)) {
        bool should_be_whole = mark.is_whole && read_mark(self).is_whole;
        struct stat after = facts_of(self->path);
        bool stays_so = should_be_whole && same_content(now, &self->unreadable) && same_content(now, &after);
        self->unreadable = *now;
        return stays_so;
    }
    if (time < self->file_time)
        return true;
    self->mark = mark;
    self->file = *now;
    self->file_time = time;
    return false;
}

/* `mark` is from just before. A checkpoint changes the salts before it empties the WAL. */
static bool has_lost_wal(const database *self, checkpoint_mark mark) {
    char path[PATH_MAX];
    struct stat wal = facts_of(wal_path(self)), index = facts_of(path_beside(self, WAL_INDEX, path));
    if (!same_file(&wal, &self->wal) || !same_file(&index, &self->wal_index))
        return self->wal.st_ino != 0;
    checkpoint_mark now = read_mark(self);
    return !wal.st_size && mark.has_frames && now.has_frames &&
           memcmp(now.salts, mark.salts, sizeof now.salts) == 0;
}

static weft_status note_lost_wal(database *self, weft_error *error) {
    char path[PATH_MAX];
    int note = open(path_beside(self, LOST_WAL_NOTE, path), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (note >= 0)
        (void)close(note);
    self->distrusted = true;
    return weft_fail(error, WEFT_FAILED, "the -wal or -shm file of %s has been removed or replaced",
                     self->path);
}

/* Every connection in WAL mode holds a shared lock for as long as it is open. This one has read nothing yet.
 */
static weft_status recover_from_lost_wal(database *self, weft_error *error) {
    char note[PATH_MAX];
    sqlite3_file *file = handle_of(self);
    if (!file || !facts_of(path_beside(self, LOST_WAL_NOTE, note)).st_ino)
        return WEFT_OK;
    self->distrusted = true;
    bool is_alone = file->pMethods->xLock(file, SQLITE_LOCK_SHARED) == SQLITE_OK &&
                    file->pMethods->xLock(file, SQLITE_LOCK_EXCLUSIVE) == SQLITE_OK;
    if (is_alone)
        (void)unlink(note);
    (void)file->pMethods->xUnlock(file, SQLITE_LOCK_NONE);
    return is_alone
               ? WEFT_OK
               : weft_fail(error, WEFT_FAILED,
                           "%s has lost its -wal or -shm file, so those who have it open may see old rows; "
                           "have every program close it once, and resume any paused trigger that shares it",
                           self->path);
}

weft_status file_check(database *self, weft_error *error) {
    checkpoint_mark mark = read_mark(self);
    struct stat now = facts_of(self->path);
    if (same_file(&now, &self->file) && has_lost_wal(self, mark))
        return note_lost_wal(self, error);
    if (!self->distrusted && same_file(&now, &self->file) && is_marked_for_wal(self) &&
        !is_overwritten(self, mark, &now))
        return WEFT_OK;
    self->distrusted = true;
    return weft_fail(error, WEFT_FAILED, "%s has been removed or replaced", self->path);
}

static void note_content(database *self) {
    self->mark = read_mark(self);
    struct stat now = facts_of(self->path);
    if (same_file(&now, &self->file))
        self->file = now;
    (void)read_file_time(self, &self->file_time);
}

/* Moves the WAL into the file, as far as that needs no waiting. */
static void checkpoint(database *self, int mode) {
    (void)sqlite3_busy_handler(self->connection, NULL, NULL);
    (void)sqlite3_wal_checkpoint_v2(self->connection, NULL, mode, NULL, NULL);
    (void)sqlite3_busy_handler(self->connection, wait_while_busy, self);
}

/* In place of SQLite's own checkpoints, which would hide that the file was overwritten. */
static int after_commit(void *context, sqlite3 *connection, const char *name, int pages) {
    database *self = context;
    weft_error ignored; /* The next transaction finds the same. */
    if (file_check(self, &ignored) == WEFT_OK && pages >= WAL_PAGES) {
        checkpoint(self, SQLITE_CHECKPOINT_PASSIVE);
        note_content(self);
    }
    return SQLITE_OK;
}

weft_status file_probe(void *context, weft_error *error) {
    database *self = context;
    WEFT_TRY(file_check(self, error));
    if (facts_of(wal_path(self)).st_size) {
        checkpoint(self, SQLITE_CHECKPOINT_TRUNCATE);
        note_content(self);
    }
    return WEFT_OK;
}

static void remove_wal_index(const database *self) {
    char path[PATH_MAX];
    (void)unlink(path_beside(self, WAL_INDEX, path));
}

/* It may hold tables of the user's, so it is kept. */
static weft_status set_damaged_file_aside(database *self, weft_error *error) {
    char *kept = weft_allocated(sqlite3_mprintf("%s.damaged-%lld", real_path(self), (long long)time(NULL)));
    char *kept_wal = weft_allocated(sqlite3_mprintf("%s-wal", kept));
    (void)rename(wal_path(self), kept_wal);
    remove_wal_index(self);
    if (rename(real_path(self), kept) == 0) {
        weft_error_set(error, WEFT_FAILED, "%s is damaged; it is kept as %s, and a new one is made",
                       self->path, kept);
        weft->plugin->say(self->plugin, WEFT_ERROR, "%s", error->message);
    } else {
        weft_error_set(error, WEFT_FAILED, "%s is damaged, and cannot be renamed: %s; remove it", self->path,
                       strerror(errno));
    }
    sqlite3_free(kept_wal);
    sqlite3_free(kept);
    return WEFT_FAILED;
}

static weft_status examine(database *self, weft_error *error) {
    int64_t sound = 0, has_mirrors = 0;
    int result = database_select(self->connection,
                                 "SELECT integrity_check = 'ok' FROM pragma_integrity_check", &sound);
    struct stat now = facts_of(self->path);
    if ((result == SQLITE_CORRUPT || (result == SQLITE_OK && !sound)) && same_file(&now, &self->file))
        return set_damaged_file_aside(self, error);
    if (result != SQLITE_OK ||
        database_select(self->connection, "SELECT 1 FROM sqlite_schema WHERE name = 'weft_mirrors'",
                        &has_mirrors) != SQLITE_OK)
        return database_failure(self, error);
    return has_mirrors ? database_execute(self, "UPDATE weft_mirrors SET position = 0", error) : WEFT_OK;
}

static weft_status use_wal(database *self, weft_error *error) {
    /* SQLite does not call the busy handler when two connections turn to WAL at once. */
    weft_status status = WEFT_OK;
    for (int tries = 0; (status = database_execute(self, "PRAGMA journal_mode = WAL", error)) != WEFT_OK;
         tries++)
        if (sqlite3_errcode(self->connection) != SQLITE_BUSY || tries > 10 || !wait_while_busy(self, tries))
            return status;
    /* The read makes the WAL, if there is none. */
    return database_execute(
        self, "PRAGMA synchronous = FULL; PRAGMA cache_size = -16384; PRAGMA schema_version", error);
}

/* A WAL that is left beside a copy of another mode is used, and does not mark the copy. Once it is empty,
 * others would open the file in that other mode, where this connection locks them out. */
static weft_status mark_for_wal(database *self, weft_error *error) {
    if (!is_marked_for_wal(self))
        checkpoint(self, SQLITE_CHECKPOINT_PASSIVE);
    if (is_marked_for_wal(self))
        return WEFT_OK;
    if (database_execute(self, "PRAGMA journal_mode = DELETE", error) == WEFT_OK)
        return use_wal(self, error);
    return weft_fail(
        error, WEFT_FAILED,
        "%s; it is a copy that is not in WAL mode: have every program close it once, and resume any "
        "paused trigger that shares it",
        error->message);
}

/* A crash may have left the WAL, and the file have come since. It looks the same for a moment while another
 * trigger makes a checkpoint. */
static bool is_newer_than_wal(const database *self) {
    for (int waited = 0; waited < CHECKPOINT_WAIT_MS; waited += sqlite3_sleep(BUSY_PAUSE_MS)) {
        struct stat wal = facts_of(wal_path(self));
        if (!wal.st_size || nanoseconds(self->file.st_ctim) <= nanoseconds(wal.st_mtim))
            return false;
    }
    return true;
}

weft_status file_open(void *context, weft_link *link, weft_error *error) {
    database *self = context;
    self->task = link->task;
    self->wal = self->file = (struct stat){0};
    /* A new file is as private as the data directory, and its WAL takes after it. This opens none: closing
     * it would give up the locks of other triggers. */
    (void)mknod(self->path, S_IFREG | S_IRUSR | S_IWUSR, 0);
    bool is_new = !facts_of(self->path).st_ino; /* Behind a link, or where mknod cannot be used. */
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(self->path, &self->connection, flags, NULL) != SQLITE_OK)
        return database_failure(self, error);
    if (is_new)
        (void)chmod(self->path, S_IRUSR | S_IWUSR);
    (void)sqlite3_busy_handler(self->connection, wait_while_busy, self);
    sqlite3_progress_handler(self->connection, STEPS_BETWEEN_CHECKS, is_cancelled, self);
    (void)sqlite3_set_authorizer(self->connection, guard_authorize, NULL);

    self->file = facts_of(self->path);
    WEFT_TRY(recover_from_lost_wal(self, error));
    self->distrusted = self->distrusted || is_newer_than_wal(self);
    if (self->distrusted)
        WEFT_TRY(examine(self, error));
    self->distrusted = false;
    WEFT_TRY(use_wal(self, error));
    WEFT_TRY(mark_for_wal(self, error));
    (void)sqlite3_wal_hook(self->connection, after_commit, self);
    char path[PATH_MAX];
    self->wal = facts_of(wal_path(self));
    self->wal_index = facts_of(path_beside(self, WAL_INDEX, path));
    note_content(self);
    return WEFT_OK;
}

/* The WAL of a file that has been moved or removed goes into that file, and out of its successor's way. */
static void take_wal_away(database *self) {
    int moved = 0;
    struct stat wal = facts_of(wal_path(self));
    (void)sqlite3_file_control(self->connection, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    if (!moved || !same_file(&wal, &self->wal))
        return;
    (void)sqlite3_exec(self->connection, "ROLLBACK", NULL, NULL, NULL);
    checkpoint(self, SQLITE_CHECKPOINT_PASSIVE);
    (void)unlink(wal_path(self));
    remove_wal_index(self);
}

void file_close(void *context) {
    database *self = context;
    weft_error ignored;
    if (self->wal.st_ino) {
        (void)file_check(self, &ignored);
        take_wal_away(self);
    }
    if (self->distrusted && self->connection)
        (void)sqlite3_db_config(self->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    (void)sqlite3_close(self->connection);
    self->connection = NULL;
    weft_buf_free(&self->text);
}
