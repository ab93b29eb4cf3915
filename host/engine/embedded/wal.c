/* The log is the files NUMBER.log. Only the highest grows, and one is deleted once all that it holds is
 * on disk elsewhere. */
#include "host/engine/embedded/wal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static weft_status sync_failed(weft_error *error) {
    return weft_fail(error, WEFT_FAILED, "cannot sync the write-ahead log: %s", strerror(errno));
}

static weft_status sync_open_file(wal_state *wal, int file, uint64_t number, weft_error *error) {
    struct stat now;
    if (fstat(file, &now) != 0)
        return sync_failed(error);
    if (number == wal->number && now.st_size == wal->size)
        return WEFT_OK;
    if (fdatasync(file) != 0 || (number != wal->number && fsync(dirfd(wal->folder)) != 0)) {
        wal->torn = true;
        return sync_failed(error);
    }
    wal->number = number;
    wal->size = now.st_size;
    return WEFT_OK;
}

static weft_status sync_file(wal_state *wal, const char *name, weft_arena *arena, weft_error *error) {
    int file = open(weft_arena_printf(arena, "%s/%s", wal->path, name), O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return errno == ENOENT ? WEFT_OK : sync_failed(error);
    weft_status status = sync_open_file(wal, file, strtoull(name, NULL, 10), error);
    close(file);
    return status;
}

static int compare_names(const void *a, const void *b) {
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

/* All are listed first, so that each but the last is known to have stopped growing. */
static weft_status sync_files(wal_state *wal, weft_arena *arena, weft_error *error) {
    const char **names = NULL;
    size_t count = 0;
    rewinddir(wal->folder);
    for (const struct dirent *entry; (errno = 0, entry = readdir(wal->folder));) {
        char *suffix;
        if (strtoull(entry->d_name, &suffix, 10) >= wal->number && strcmp(suffix, ".log") == 0)
            WEFT_ARENA_PUSH(arena, names, count, weft_arena_str(arena, entry->d_name));
    }
    if (errno)
        return sync_failed(error);
    if (count > 1)
        qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 0; i < count; i++)
        WEFT_TRY(sync_file(wal, names[i], arena, error));
    return WEFT_OK;
}

/* After a failed sync the system may have dropped pages, and recovery would stop at the hole whatever
 * was synced beyond it. Flushing the memtables retires the file. */
static weft_status retire_torn_file(embedded *self, weft_error *error) {
    for (family each = 0; self->wal.torn && each < FAMILY_COUNT; each++)
        WEFT_TRY(database_flush(self, each, true, error));
    self->wal.torn = false;
    return WEFT_OK;
}

weft_status wal_sync(embedded *self, weft_error *error) {
    weft_arena arena = {0};
    pthread_mutex_lock(&self->wal.lock);
    weft_status status = retire_torn_file(self, error);
    if (status == WEFT_OK)
        status = sync_files(&self->wal, &arena, error);
    pthread_mutex_unlock(&self->wal.lock);
    weft_arena_free(&arena);
    return status;
}
