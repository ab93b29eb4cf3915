#include "host/engine/embedded/directory.h"

#include "host/engine/embedded/embedded.h"
#include "host/engine/embedded/health.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static const char label_file[] = "FORMAT", label_draft[] = "FORMAT.new", label_start[] = "weft format ";

/* Is there from before a new directory gets its database, until it becomes the label. */
static const char first_draft[] = "CREATING";

static weft_status system_failure(const char *doing, weft_error *error) {
    return weft_fail(error, WEFT_FAILED, "cannot %s: %s", doing, strerror(errno));
}

static const char *label_end(const data_directory *directory) {
    static const char *const ends[2][2] = {{"", "synced\n"}, {"backup\n", "backup\nsynced\n"}};
    return ends[directory->restored][directory->has_synced];
}

weft_status directory_label(const data_directory *directory, weft_error *error) {
    const char *draft = directory->is_new ? first_draft : label_draft;
    int fd = openat(directory->fd, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool written = fd >= 0 &&
                   dprintf(fd, "%s%d\npartitioner %s\n%s", label_start, EMBEDDED_FORMAT,
                           directory->partitioner->name, label_end(directory)) > 0 &&
                   fsync(fd) == 0 && fsync(directory->fd) == 0 &&
                   renameat(directory->fd, draft, directory->fd, label_file) == 0 &&
                   fsync(directory->fd) == 0;
    weft_status status = written ? WEFT_OK : system_failure("write its file FORMAT", error);
    if (fd >= 0)
        close(fd);
    return status;
}

/* Fails only for a newer format. */
static weft_status parse_label(char *label, data_directory *directory, weft_error *error) {
    char *rest = label;
    long format =
        strncmp(label, label_start, strlen(label_start)) ? 0 : strtol(label + strlen(label_start), &rest, 10);
    if (format > EMBEDDED_FORMAT)
        return weft_fail(error, WEFT_FAILED,
                         "it has format %ld, and this release reads up to format %d: run a newer weft",
                         format, EMBEDDED_FORMAT);
    char name[32];
    int used = 0;
    directory->is_older = format < EMBEDDED_FORMAT;
    directory->restored = strstr(rest, "\nbackup") != NULL;
    directory->has_synced = strstr(rest, "\nsynced") != NULL;
    if (format > 0 && sscanf(rest, " partitioner %31s %n", name, &used) == 1 &&
        strcmp(rest + used, label_end(directory)) == 0)
        directory->partitioner = partitioner_named(name);
    if (!directory->partitioner)
        weft_error_set(error, WEFT_FAILED, "its file FORMAT is damaged");
    return WEFT_OK;
}

/* Without a sound label it sets no partitioner, and says why in `error`. */
static weft_status read_label(data_directory *directory, weft_error *error) {
    int fd = openat(directory->fd, label_file, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT) {
        weft_error_set(error, WEFT_FAILED, "it has no file FORMAT");
        return WEFT_OK;
    }
    char label[256] = {0};
    weft_status status = fd >= 0 && read(fd, label, sizeof label - 1) >= 0
                             ? parse_label(label, directory, error)
                             : system_failure("read its file FORMAT", error);
    if (fd >= 0)
        close(fd);
    return status;
}

static bool has(const data_directory *directory, const char *name) {
    return faccessat(directory->fd, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Whether it has a file with one of these names, which end with NULL; or cannot be listed. */
static bool has_any(const data_directory *directory, const char *const *patterns) {
    struct dirent **entries = NULL;
    int count = scandirat(directory->fd, ".", &entries, NULL, NULL);
    bool found = count < 0;
    for (int i = 0; i < count; i++) {
        for (const char *const *pattern = patterns; *pattern; pattern++)
            found |= fnmatch(*pattern, entries[i]->d_name, FNM_EXTMATCH) == 0;
        free(entries[i]);
    }
    free(entries);
    return found;
}

/* Other files may be there: a mount point has lost+found, and the YAML may be beside the data. RocksDB builds
 * a backup's database as db.tmp, and the last three are in a path that names db/ itself. */
static bool has_stored_files(const data_directory *directory) {
    static const char *const names[] = {"FORMAT*", "SYNCED", "SCHEMA",     "db", "db.tmp",
                                        "CURRENT", "*.sst",  "MANIFEST-*", NULL};
    return has_any(directory, names);
}

static weft_status begin_new(data_directory *directory, const partitioner *wanted, weft_error *error) {
    directory->partitioner = wanted ? wanted : partitioner_named("murmur3");
    directory->is_new = true;
    int fd = openat(directory->fd, first_draft, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return system_failure("write in it", error);
    close(fd);
    return fsync(directory->fd) == 0 ? WEFT_OK : system_failure("sync it", error);
}

static weft_status lock(const data_directory *directory, int kind, weft_error *error) {
    if (flock(directory->fd, kind | LOCK_NB) == 0)
        return WEFT_OK;
    return errno == EWOULDBLOCK ? weft_fail(error, WEFT_FAILED, "another weft is already using it")
                                : system_failure("lock it", error);
}

static weft_status take(data_directory *directory, const partitioner *wanted, weft_error *error) {
    WEFT_TRY(lock(directory, LOCK_EX, error));
    if (!has(directory, label_file) && (has(directory, first_draft) || !has_stored_files(directory)))
        return begin_new(directory, wanted, error);
    WEFT_TRY(read_label(directory, error));
    if (!directory->partitioner)
        return weft_fail(error, WEFT_FAILED, "%s; nothing was changed: " DAMAGE_ADVICE, error->message);
    if (wanted && wanted != directory->partitioner)
        return weft_fail(error, WEFT_FAILED, "it was made with the partitioner %s, which cannot change to %s",
                         directory->partitioner->name, wanted->name);
    return WEFT_OK;
}

/* Opening the database writes to it, and RocksDB would not fail cleanly on a full disk. */
weft_status directory_prepare(const data_directory *directory, weft_error *error) {
    struct statvfs disk;
    if (fstatvfs(directory->fd, &disk) == 0 && disk.f_blocks && disk.f_bavail * disk.f_frsize < 1 << 20)
        return weft_fail(error, WEFT_FAILED, "its disk is full: make room there, and start again");
    return fchmod(directory->fd, 0700) == 0 ? WEFT_OK : system_failure("make it private", error);
}

weft_status directory_inspect(const char *path, data_directory *opened, weft_error *error) {
    *opened = (data_directory){.fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (opened->fd < 0)
        return system_failure("open it", error);
    weft_status status = lock(opened, LOCK_SH, error);
    if (status == WEFT_OK && !has(opened, label_file) && !has(opened, "db"))
        status = weft_fail(error, WEFT_FAILED, "it is not a data directory: it has neither FORMAT nor db/");
    status = status == WEFT_OK ? read_label(opened, error) : status;
    if (status != WEFT_OK)
        directory_close(opened);
    return status;
}

/* Makes the folders above it too. A failure there shows in the last step. */
static weft_status make_and_open(const char *path, bool may_exist, int *fd, weft_error *error) {
    char *partial = weft_allocated(strdup(path));
    for (char *slash = strchr(partial, '/'); slash && slash[1]; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        mkdir(partial, 0777);
        *slash = '/';
    }
    free(partial);
    if (mkdir(path, 0700) != 0 && !(may_exist && errno == EEXIST))
        return system_failure("make it", error);
    *fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return *fd < 0 ? system_failure("open it", error) : WEFT_OK;
}

weft_status directory_make(const char *path, bool may_be_empty, data_directory *made, weft_error *error) {
    WEFT_TRY(make_and_open(path, may_be_empty, &made->fd, error));
    weft_status status = lock(made, LOCK_EX, error);
    if (status == WEFT_OK && has_any(made, (const char *const[]){"!(lost+found|.|..)", NULL}))
        status = weft_fail(error, WEFT_FAILED, "it is not empty: name a new folder");
    if (status != WEFT_OK)
        directory_close(made);
    return status;
}

weft_status directory_open(const char *path, const partitioner *wanted, data_directory *opened,
                           weft_error *error) {
    *opened = (data_directory){0};
    WEFT_TRY(make_and_open(path, true, &opened->fd, error));
    weft_status status = take(opened, wanted, error);
    if (status != WEFT_OK)
        directory_close(opened);
    return status;
}

void directory_close(data_directory *directory) {
    close(directory->fd);
}
