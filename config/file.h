/* Reading the whole of a file that a person named. */
#ifndef CONFIG_FILE_H
#define CONFIG_FILE_H

#include <weft/error.h>

/* Appends an ordinary file of at most `limit` bytes. A pipe or a device is refused, not waited for. */
weft_status file_read(const char *path, size_t limit, weft_buf *out, weft_error *error);

#endif
