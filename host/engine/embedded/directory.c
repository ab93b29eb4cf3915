#include "host/engine/embedded/directory.h"

#include "host/engine/embedded/embedded.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static const char label_file[] = "FORMAT", label_draft[] = "FORMAT.new", label_start[] = "weft format ";

static weft_status system_failure(const char *doing, weft_error *error) {
    return weft_fail(error, WEFT_FAILED, "cannot %s: %s", doing, strerror(errno));
}

weft_status directory_label(const data_directory *directory, weft_error *error) {
    int fd = openat(directory->fd, label_draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool written = fd >= 0 &&
                   dprintf(fd, "%s%d\npartitioner %s\n%s", label_start, EMBEDDED_FORMAT,
                           directory->partitioner->name, directory->restored ? "backup\n" : "") > 0 &&
                   fsync(fd) == 0 && renameat(directory->fd, label_draft, directory->fd, label_file) == 0 &&
                   fsync(directory->fd) == 0;
    weft_status status = written ? WEFT_OK : system_failure("write its file FORMAT", error);
    if (fd >= 0)
        close(fd);
    return status;
}

static weft_status parse_label(char *label, data_directory *directory, weft_error *error) {
    char *rest = label;
    long format =
        strncmp(label, label_start, strlen(label_start)) ? 0 : strtol(label + strlen(label_start), &rest, 10);
    if (format > EMBEDDED_FORMAT)
        return weft_fail(error, WEFT_FAILED,
                         "it has format %ld, and this release reads up to format %d: run a newer weft",
                         format, EMBEDDED_FORMAT);
    char name[32];
    if (format > 0 && sscanf(rest, " partitioner %31s", name) == 1)
        directory->partitioner = partitioner_named(name);
    if (!directory->partitioner)
        return weft_fail(error, WEFT_FAILED, "its file FORMAT is damaged");
    directory->restored = strstr(rest, "\nbackup") != NULL;
    return WEFT_OK;
}

static weft_status read_label(data_directory *directory, const partitioner *wanted, weft_error *error) {
    int fd = openat(directory->fd, label_file, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT) {
        /* RocksDB builds a backup's database under the second name. */
        if (faccessat(directory->fd, "db", F_OK, 0) == 0 || faccessat(directory->fd, "db.tmp", F_OK, 0) == 0)
            return weft_fail(error, WEFT_FAILED,
                             "it has a database and no file FORMAT, so weft did not finish making it");
        directory->partitioner = wanted ? wanted : partitioner_named("murmur3");
        return directory_label(directory, error);
    }
    char label[256] = {0};
    weft_status status = fd >= 0 && read(fd, label, sizeof label - 1) >= 0
                             ? parse_label(label, directory, error)
                             : system_failure("read its file FORMAT", error);
    if (fd >= 0)
        close(fd);
    if (status == WEFT_OK && wanted && wanted != directory->partitioner)
        return weft_fail(error, WEFT_FAILED, "it was made with the partitioner %s, which cannot change to %s",
                         directory->partitioner->name, wanted->name);
    return status;
}

/* Opening the database writes to it, and RocksDB would not fail cleanly. */
static weft_status check_room(const data_directory *directory, weft_error *error) {
    struct statvfs disk;
    if (fstatvfs(directory->fd, &disk) == 0 && disk.f_blocks && disk.f_bavail * disk.f_frsize < 1 << 20)
        return weft_fail(error, WEFT_FAILED, "its disk is full: make room there, and start again");
    return WEFT_OK;
}

static weft_status take(data_directory *directory, const partitioner *wanted, weft_error *error) {
    if (flock(directory->fd, LOCK_EX | LOCK_NB) != 0)
        return errno == EWOULDBLOCK ? weft_fail(error, WEFT_FAILED, "another weft is already using it")
                                    : system_failure("lock it", error);
    WEFT_TRY(check_room(directory, error));
    WEFT_TRY(read_label(directory, wanted, error));
    return fchmod(directory->fd, 0700) == 0 ? WEFT_OK : system_failure("make it private", error);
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

weft_status directory_make(const char *path, data_directory *made, weft_error *error) {
    return make_and_open(path, false, &made->fd, error);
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
