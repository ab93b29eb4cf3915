/* Private copies of .so files, and the trial that each passes before the host maps it. */
#ifndef HOOKS_COPIES_H
#define HOOKS_COPIES_H

#include <weft/arena.h>
#include <weft/error.h>

/* Writes the contents of the file `original` under a name that this process never uses again. */
weft_status copy_write(const char *original, weft_bytes contents, const char **copy, weft_arena *arena,
                       weft_error *error);

/* A signal handler may call these. The second gives the original's name, without its folder. */
bool copy_is_ours(const char *path);
const char *copy_original_name(const char *copy);

/* What `weft check --load` prints: the first, or the second and a reason. */
#define TRIAL_PASSED "it loads\n"
#define TRIAL_FAILED "it does not load: "

/* Has `weft check --load` load the copy, so that a damaged file ends only that process. */
weft_status copy_try(const char *copy, int64_t timeout, weft_error *error);

/* Removes the folder of copies. */
void copies_close(void);

#endif
