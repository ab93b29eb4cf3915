#include "host/engine/embedded/stamp.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static const char stamp_file[] = "STAMP", stamp_draft[] = "STAMP.new";

/* Its time of birth, where that is kept: an inode's number is soon used again. Neither changes with its owner
 * or its path. */
static uint64_t identity_of(int fd) {
    struct statx facts = {0};
    (void)statx(fd, "", AT_EMPTY_PATH, STATX_BTIME | STATX_INO, &facts);
    return facts.stx_mask & STATX_BTIME
               ? (uint64_t)facts.stx_btime.tv_sec * 1000000000 + facts.stx_btime.tv_nsec
               : facts.stx_ino;
}

bool stamp_shows_copy(const data_directory *directory) {
    int fd = openat(directory->fd, stamp_file, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno != ENOENT;
    uint8_t stored[8];
    bool is_own = read(fd, stored, sizeof stored) == sizeof stored &&
                  (uint64_t)weft_bytes_int(weft_bytes_of(stored, sizeof stored)) == identity_of(fd);
    close(fd);
    return !is_own;
}

weft_status stamp_renew(const data_directory *directory, weft_error *error) {
    int fd = openat(directory->fd, stamp_draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    uint8_t stored[8];
    weft_bytes_from_int(stored, fd < 0 ? 0 : (int64_t)identity_of(fd), sizeof stored);
    bool written = fd >= 0 && write(fd, stored, sizeof stored) == sizeof stored && fsync(fd) == 0 &&
                   renameat(directory->fd, stamp_draft, directory->fd, stamp_file) == 0 &&
                   fsync(directory->fd) == 0;
    weft_status status =
        written ? WEFT_OK : weft_fail(error, WEFT_FAILED, "cannot write its file STAMP: %s", strerror(errno));
    if (fd >= 0)
        close(fd);
    return status;
}
