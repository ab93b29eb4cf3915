/* Where the running binary is, and the folders that it uses. */
#ifndef HOOKS_PROGRAM_H
#define HOOKS_PROGRAM_H

#include <weft/arena.h>

/* The absolute name of the running binary, and of its folder. */
const char *program_path(void);
const char *program_folder(weft_arena *arena);

/* PREFIX/`installed` for PREFIX/bin/weft, and build/`built` for build/weft. */
const char *program_companion(const char *installed, const char *built, weft_arena *arena);

/* $TMPDIR, or /tmp. */
const char *temporary_folder(void);

#endif
