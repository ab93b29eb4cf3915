/* The record of plugins' crashes, and which plugins it keeps from running. The record is a set of lines
 * that only grows (docs/format.md), so hosts can merge theirs in any order. */
#ifndef HOOKS_QUARANTINE_H
#define HOOKS_QUARANTINE_H

#include <weft/arena.h>
#include <weft/error.h>

enum { LONGEST_CRASH_LINE = 512 };

/* Whose code it was: an instance, and a hash of its file or of that and its providers' files. */
typedef struct suspect {
    const char *name;
    uint64_t file_hash, all_files_hash;
} suspect;

/* The name for a crash on a plugin's own thread, which stands for every instance of the file. */
#define ANY_INSTANCE "*"

/* Reads the file, which need not exist, and keeps the record there from now on. */
void quarantine_open(const char *path);
void quarantine_close(void);

/* From a signal handler. `table` may be NULL. */
void quarantine_note_crash(suspect who, const char *signal_name, const char *place, const char *table);

/* Keeps a plugin from running while a call that the host gave up on is still under way. That ends with
 * the process, and is not stored. The first returns what the second takes. */
uint64_t quarantine_note_hang(suspect who, const char *place, const char *table);
void quarantine_end_hang(uint64_t hang);

/* Whether the plugin must not run; if so, appends why and what to do, unless `why` is NULL. With a `place`,
 * only crashes there count. */
bool quarantine_holds(suspect who, const char *place, weft_buf *why);

/* Disregards all that is known against it. */
weft_status quarantine_lift(suspect who, weft_error *error);

/* Rises whenever quarantine_holds may have another answer. */
uint64_t quarantine_version(void);

/* For hosts that share a cluster. `pass_on`, or NULL, gets each crash's line in the signal handler. While
 * a host `has_peers`, one crash is enough: its work would go to each of them in turn. */
void quarantine_share(void (*pass_on)(const char *line));
void quarantine_set_peers(bool has_peers);

/* Lists the lines, and returns how many; and takes in one of another host's. */
size_t quarantine_lines(const char ***lines, weft_arena *arena);
void quarantine_learn(weft_bytes line);

#endif
