/* The log is the files NUMBER.log. Only the highest grows, and one is deleted once all that it holds is
 * on disk elsewhere. */
#include "host/engine/embedded/wal.h"

#include "hooks/thread.h"
#include "host/engine/embedded/files/log_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { RECORD_SYNC_MS = 1000 };

static weft_status sync_failed(weft_error *error) {
    return weft_fail(error, WEFT_FAILED, "cannot sync the write-ahead log: %s", strerror(errno));
}

static weft_status record_failed(weft_error *error) {
    return weft_fail(error, WEFT_FAILED, "cannot write the file " SYNCED_NAME ": %s", strerror(errno));
}

weft_status wal_open(wal_state *wal, const data_directory *directory, const char *path, weft_error *error) {
    wal->folder = opendir(path);
    if (!wal->folder)
        return weft_fail(error, WEFT_FAILED, "cannot open %s: %s", path, strerror(errno));
    wal->record_fd = openat(directory->fd, SYNCED_NAME, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return wal->record_fd < 0 ? record_failed(error) : WEFT_OK;
}

void wal_close(wal_state *wal) {
    if (!wal->folder)
        return;
    closedir(wal->folder);
    if (wal->record_fd >= 0)
        close(wal->record_fd);
}

/* The numbers of the files, in order. */
static weft_status list(wal_state *wal, uint64_t **numbers, size_t *count, weft_arena *arena,
                        weft_error *error) {
    *numbers = NULL;
    *count = 0;
    rewinddir(wal->folder);
    for (const struct dirent *entry; (errno = 0, entry = readdir(wal->folder));) {
        uint64_t number = file_number(entry->d_name, "", ".log");
        if (number)
            WEFT_ARENA_PUSH(arena, *numbers, *count, number);
    }
    if (errno)
        return sync_failed(error);
    if (*count > 1)
        qsort(*numbers, *count, sizeof **numbers, compare_file_numbers);
    return WEFT_OK;
}

static weft_status sync_open_file(wal_state *wal, int file, uint64_t number, weft_error *error) {
    struct stat now;
    if (fstat(file, &now) != 0)
        return sync_failed(error);
    if (number == wal->last.number && (uint64_t)now.st_size == wal->last.size)
        return WEFT_OK;
    if (fdatasync(file) != 0 || (number != wal->last.number && fsync(dirfd(wal->folder)) != 0)) {
        wal->torn = true;
        return sync_failed(error);
    }
    wal->last = (synced_file){number, (uint64_t)now.st_size};
    synced_set_log(&wal->record, wal->last);
    wal->record_is_behind = true;
    return WEFT_OK;
}

static weft_status sync_file(wal_state *wal, uint64_t number, weft_arena *arena, weft_error *error) {
    int file = openat(dirfd(wal->folder), weft_arena_printf(arena, LOG_NAME, number), O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return errno == ENOENT ? WEFT_OK : sync_failed(error);
    weft_status status = sync_open_file(wal, file, number, error);
    close(file);
    return status;
}

/* All are listed first, so that each but the last is known to have stopped growing. */
static weft_status sync_files(wal_state *wal, weft_arena *arena, weft_error *error) {
    uint64_t *numbers;
    size_t count;
    WEFT_TRY(list(wal, &numbers, &count, arena, error));
    if (wal->last.number > (count ? numbers[count - 1] : 0)) { /* Writes now go to a file without a name. */
        wal->torn = true;
        return weft_fail(error, WEFT_FAILED, "the write-ahead log db/" LOG_NAME " has been removed",
                         wal->last.number);
    }
    size_t in_use = 0; /* RocksDB leaves empty ones lying about. */
    for (size_t i = 0; i < count; i++)
        if (synced_size_of_log(&wal->record, numbers[i]) && !in_use++)
            synced_forget_before(&wal->record, numbers[i]);
    atomic_store(&wal->file_count, in_use);
    for (size_t i = 0; i < count; i++)
        if (numbers[i] >= wal->last.number)
            WEFT_TRY(sync_file(wal, numbers[i], arena, error));
    return WEFT_OK;
}

static weft_status write_record(wal_state *wal, weft_error *error) {
    if (wal->record_is_behind && !synced_write(wal->record_fd, &wal->record))
        return record_failed(error);
    if (wal->record_is_behind)
        atomic_store(&wal->record_is_unsynced, true);
    wal->record_is_behind = false;
    return WEFT_OK;
}

/* After a failed sync the system may have dropped pages, and recovery would stop at the hole whatever
 * was synced beyond it. Flushing the memtables retires the file, as it does one that has been removed. */
static weft_status retire_torn_file(embedded *self, weft_error *error) {
    if (self->wal.torn)
        WEFT_TRY(database_flush_all(self, true, error));
    self->wal.torn = false;
    return WEFT_OK;
}

weft_status wal_sync(embedded *self, weft_error *error) {
    weft_arena arena = {0};
    (void)database_enter(self, error); /* The files can be synced without it. */
    pthread_mutex_lock(&self->wal.lock);
    weft_status status = retire_torn_file(self, error);
    if (status == WEFT_OK)
        status = sync_files(&self->wal, &arena, error);
    /* A write that failed may have left anything at the end. */
    if (status == WEFT_OK && !atomic_load(&self->health.stopped))
        status = write_record(&self->wal, error);
    pthread_mutex_unlock(&self->wal.lock);
    database_leave(self);
    weft_arena_free(&arena);
    return status == WEFT_OK ? status : health_note(&self->health, error);
}

static weft_status sync_manifest(wal_state *wal, weft_error *error) {
    char name[32] = "";
    int current = openat(dirfd(wal->folder), "CURRENT", O_RDONLY | O_CLOEXEC);
    if (current < 0)
        return sync_failed(error);
    ssize_t len = read(current, name, sizeof name - 1);
    close(current);
    name[len > 0 ? len - 1 : 0] = 0;
    struct stat now;
    int file = openat(dirfd(wal->folder), name, O_RDONLY | O_CLOEXEC);
    bool synced_well =
        file >= 0 && fstat(file, &now) == 0 && fsync(file) == 0 && fsync(dirfd(wal->folder)) == 0;
    weft_status status = synced_well ? WEFT_OK : sync_failed(error);
    if (synced_well)
        wal->record.manifest = (synced_file){file_number(name, "MANIFEST-", ""), (uint64_t)now.st_size};
    if (file >= 0)
        close(file);
    return status;
}

static weft_status note_files(wal_state *wal, weft_arena *arena, weft_error *error) {
    WEFT_TRY(sync_files(wal, arena, error));
    WEFT_TRY(sync_manifest(wal, error));
    wal->record_is_behind = true;
    WEFT_TRY(write_record(wal, error));
    return fdatasync(wal->record_fd) == 0 ? WEFT_OK : record_failed(error);
}

weft_status wal_note_files(embedded *self, weft_error *error) {
    weft_arena arena = {0};
    pthread_mutex_lock(&self->wal.lock);
    weft_status status = note_files(&self->wal, &arena, error);
    pthread_mutex_unlock(&self->wal.lock);
    weft_arena_free(&arena);
    return status;
}

weft_status wal_note_copy(const data_directory *copy, const char *path, weft_error *error) {
    weft_arena arena = {0};
    wal_state wal = {0};
    weft_status status = wal_open(&wal, copy, path, error);
    status = status == WEFT_OK ? note_files(&wal, &arena, error) : status;
    wal_close(&wal);
    weft_arena_free(&arena);
    return status;
}

uint64_t wal_size(embedded *self) {
    weft_arena arena = {0};
    weft_error unlisted;
    uint64_t *numbers, size = 0;
    size_t count;
    pthread_mutex_lock(&self->wal.lock);
    (void)list(&self->wal, &numbers, &count, &arena, &unlisted);
    struct stat facts;
    for (size_t i = 0; i < count; i++)
        if (fstatat(dirfd(self->wal.folder), weft_arena_printf(&arena, LOG_NAME, numbers[i]), &facts, 0) == 0)
            size += (uint64_t)facts.st_size;
    pthread_mutex_unlock(&self->wal.lock);
    weft_arena_free(&arena);
    return size;
}

void wal_tend(embedded *self) {
    wal_state *wal = &self->wal;
    if (deadline_after(0) >= wal->next_record_sync && atomic_exchange(&wal->record_is_unsynced, false)) {
        (void)fdatasync(wal->record_fd);
        wal->next_record_sync = deadline_after(RECORD_SYNC_MS);
    }
    weft_error noted;
    if (atomic_exchange(&wal->file_count, 0) > MOST_SYNCED_LOGS / 2)
        (void)database_flush_all(self, false, &noted);
}

/* Where the commits after `sequence` begin, or SIZE_MAX. */
static size_t end_of_commits(log_file *file, uint64_t sequence) {
    for (size_t end = 0; log_file_next(file);) {
        if (file->kind != STRETCH_RECORD)
            continue;
        if (logged_commit_of(file->record).sequence > sequence)
            return end;
        end = file->end;
    }
    return SIZE_MAX;
}

static weft_status cut_file(embedded *self, uint64_t number, weft_arena *arena, weft_error *error) {
    wal_state *wal = &self->wal;
    const char *path = weft_arena_printf(arena, "%s/" LOG_NAME, self->path, number);
    log_file file;
    weft_status status = log_file_open(path, &file) ? WEFT_OK : sync_failed(error);
    size_t end = end_of_commits(&file, self->sequence);
    log_file_close(&file);
    if (status != WEFT_OK || end == SIZE_MAX)
        return status;
    synced_set_log(&wal->record, (synced_file){number, end});
    if (!synced_write(wal->record_fd, &wal->record) || fdatasync(wal->record_fd) != 0)
        return record_failed(error);
    return truncate(path, (off_t)end) == 0 ? WEFT_OK : sync_failed(error);
}

weft_status wal_drop_failed_commits(embedded *self, weft_error *error) {
    weft_arena arena = {0};
    uint64_t *numbers;
    size_t count;
    pthread_mutex_lock(&self->wal.lock);
    weft_status status = list(&self->wal, &numbers, &count, &arena, error);
    for (size_t i = 0; status == WEFT_OK && i < count; i++)
        status = cut_file(self, numbers[i], &arena, error);
    pthread_mutex_unlock(&self->wal.lock);
    weft_arena_free(&arena);
    return status;
}
