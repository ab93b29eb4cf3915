/* What a person gives a command to read: scripts and passwords. */
#ifndef HOST_CLI_INPUT_H
#define HOST_CLI_INPUT_H

#include "host/cli/cli.h"

/* Reads a file or pipe of text into `arena`, less a byte-order mark and with CRLF as LF. "-" is the
 * standard input. */
weft_status input_text(const char *path, weft_bytes *text, weft_arena *arena, weft_error *error);

/* The first line of a file, or with a NULL `path` what is typed, unseen, after `prompt`. */
weft_status input_password(const char *path, const char *prompt, const char **password, weft_arena *arena,
                           weft_error *error);

#endif
