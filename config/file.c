/* Reading the whole of a file that a person named. */
#include "config/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static weft_status read_open(int fd, const char *path, size_t limit, weft_buf *out, weft_error *error) {
    enum { STEP = 64 * 1024 };
    struct stat facts;
    if (fstat(fd, &facts) != 0 || !S_ISREG(facts.st_mode))
        return weft_fail(error, WEFT_CONFIG, "%s is not an ordinary file", path);
    for (size_t total = 0; (size_t)facts.st_size <= limit && total <= limit;) {
        ssize_t got = read(fd, weft_buf_extend(out, STEP), STEP);
        out->len -= STEP - (got > 0 ? (size_t)got : 0);
        if (got == 0)
            return WEFT_OK;
        if (got < 0)
            return weft_fail(error, WEFT_FAILED, "cannot read %s: %s", path, strerror(errno));
        total += (size_t)got;
    }
    return weft_fail(error, WEFT_CONFIG, "%s is larger than the limit of %zu bytes", path, limit);
}

weft_status file_read(const char *path, size_t limit, weft_buf *out, weft_error *error) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return weft_fail(error, WEFT_CONFIG, "cannot read %s: %s", path, strerror(errno));
    weft_status status = read_open(fd, path, limit, out, error);
    (void)close(fd);
    return status;
}
