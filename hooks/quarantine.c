/* Keeps the record of crashes in memory and in a file, and judges plugins by it. */
#include "hooks/quarantine.h"

#include "hooks/logger.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { LONGEST_FIELD = 120 };

/* Crashes that are further apart have nothing to do with each other. */
static const uint64_t day_in_nanoseconds = 86400ULL * 1000000000;

typedef enum fault_kind { CRASH, CRASH_AMONG_PEERS, HANG, LIFT } fault_kind;
static const char *const kind_words[] = {"crash", "crash-among-peers", "hang", "lift"};

typedef struct fault {
    fault_kind kind;
    uint64_t id;      /* When it crashed, in nanoseconds. A LIFT has the id of its crash. */
    const char *line; /* NULL for a hang. */
    uint64_t hash;
    const char *name, *signal_name, *place, *table;
    bool is_over; /* Of a hang. */
} fault;

/* All that the signal handler reads. */
static char file[PATH_MAX], folder[PATH_MAX];
static void (*_Atomic pass_line_on)(const char *line);
static atomic_bool among_peers;

static _Atomic uint64_t version;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Over what follows. Takes no other. */
static weft_arena memory;
static fault *faults;
static size_t fault_count;

static void add(fault added) {
    WEFT_ARENA_PUSH(&memory, faults, fault_count, added);
    version++;
}

static bool parse_number(const char *text, uint64_t *number) {
    if (!text || strlen(text) != 16 || text[strspn(text, "0123456789abcdef")])
        return false;
    *number = strtoull(text, NULL, 16);
    return true;
}

/* False if the line is damaged. */
static bool take_in(weft_bytes line) {
    for (size_t i = 0; i < fault_count; i++)
        if (weft_bytes_equal(weft_bytes_str(faults[i].line), line))
            return true;
    if (line.len >= LONGEST_CRASH_LINE)
        return false;
    for (size_t i = 0; i < line.len; i++)
        if (line.data[i] != '\t' && (line.data[i] < ' ' || line.data[i] > '~'))
            return false;
    fault read = {.line = weft_arena_printf(&memory, "%.*s", WEFT_FMT(line))};
    char *word = (char *)weft_arena_printf(&memory, "%s", read.line), *rest = word;
    (void)strsep(&rest, "\t");
    while (read.kind < LIFT && strcmp(word, kind_words[read.kind]) != 0)
        read.kind++;
    bool is_whole = read.kind != HANG && strcmp(word, kind_words[read.kind]) == 0 &&
                    parse_number(strsep(&rest, "\t"), &read.id);
    if (is_whole && read.kind != LIFT) {
        is_whole = parse_number(strsep(&rest, "\t"), &read.hash);
        read.name = strsep(&rest, "\t");
        read.signal_name = strsep(&rest, "\t");
        read.place = strsep(&rest, "\t");
        read.table = strsep(&rest, "\t");
        is_whole = is_whole && read.table;
    }
    if (is_whole)
        add(read);
    return is_whole;
}

void quarantine_learn(weft_bytes line) {
    pthread_mutex_lock(&lock);
    (void)take_in(line);
    pthread_mutex_unlock(&lock);
}

void quarantine_open(const char *path) {
    char scratch[PATH_MAX];
    (void)snprintf(file, sizeof file, "%s", path);
    (void)snprintf(scratch, sizeof scratch, "%s", path);
    (void)snprintf(folder, sizeof folder, "%s", dirname(scratch));
    FILE *stream = fopen(file, "re");
    if (!stream) {
        if (errno != ENOENT && errno != ENOTDIR)
            say(WEFT_WARNING, "cannot read %s, so plugins that crashed may run again: %s", file,
                strerror(errno));
        return;
    }
    size_t damaged = 0;
    pthread_mutex_lock(&lock);
    for (char line[LONGEST_CRASH_LINE + 2]; fgets(line, sizeof line, stream);)
        if (!strchr("\r\n", *line) || !*line)
            damaged += !take_in(weft_bytes_of(line, strcspn(line, "\r\n")));
    pthread_mutex_unlock(&lock);
    (void)fclose(stream);
    if (damaged)
        say(WEFT_WARNING, "%s is damaged, so plugins that crashed may run again: no rows are kept in it",
            file);
}

void quarantine_close(void) {
    pthread_mutex_lock(&lock);
    *file = 0;
    weft_arena_free(&memory);
    faults = NULL;
    fault_count = 0;
    pthread_mutex_unlock(&lock);
}

/* The next three are safe in a signal handler. */

static char *put_text(char *end, const char *text) {
    *end++ = '\t';
    for (size_t i = 0; text && text[i] && i < LONGEST_FIELD; i++)
        *end++ = text[i] < ' ' || text[i] > '~' ? '?' : text[i];
    *end = 0;
    return end;
}

static char *put_number(char *end, uint64_t number) {
    *end++ = '\t';
    for (int shift = 60; shift >= 0; shift -= 4)
        *end++ = "0123456789abcdef"[number >> shift & 15];
    *end = 0;
    return end;
}

/* A line begins with a break too, which ends one that was cut short. */
static bool append(const char *line) {
    char framed[LONGEST_CRASH_LINE + 2];
    ssize_t len = stpcpy(stpcpy(stpcpy(framed, "\n"), line), "\n") - framed;
    (void)mkdir(folder, 0700); /* A first `configure` comes before the data directory. */
    int fd = open(file, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    bool written = write(fd, framed, (size_t)len) == len && fsync(fd) == 0;
    (void)close(fd);
    return written;
}

void quarantine_note_crash(suspect who, const char *signal_name, const char *place, const char *table) {
    if (!*file)
        return;
    struct timespec now;
    (void)clock_gettime(CLOCK_REALTIME, &now);
    char line[LONGEST_CRASH_LINE];
    char *end = stpcpy(line, kind_words[among_peers ? CRASH_AMONG_PEERS : CRASH]);
    end = put_number(end, (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec);
    end = put_number(end, who.all_files_hash);
    (void)put_text(put_text(put_text(put_text(end, who.name), signal_name), place), table);
    if (!append(line))
        say_last_words((const char *[]){"crash: cannot record it in ", file, NULL});
    void (*pass_on)(const char *) = pass_line_on;
    if (pass_on)
        pass_on(line);
}

uint64_t quarantine_note_hang(suspect who, const char *place, const char *table) {
    pthread_mutex_lock(&lock);
    uint64_t position = fault_count;
    add((fault){HANG, .hash = who.all_files_hash, .name = weft_arena_str(&memory, who.name),
                .place = weft_arena_str(&memory, place), .table = weft_arena_str(&memory, table)});
    pthread_mutex_unlock(&lock);
    return position;
}

void quarantine_end_hang(uint64_t hang) {
    pthread_mutex_lock(&lock);
    faults[hang].is_over = true;
    version++;
    pthread_mutex_unlock(&lock);
}

static bool counts_against(const fault *each, suspect who) {
    if (each->kind == LIFT || each->is_over ||
        (each->hash != who.file_hash && each->hash != who.all_files_hash) ||
        (strcmp(each->name, who.name) != 0 && strcmp(each->name, ANY_INSTANCE) != 0))
        return false;
    for (size_t i = 0; each->kind != HANG && i < fault_count; i++)
        if (faults[i].kind == LIFT && faults[i].id == each->id)
            return false;
    return true;
}

static bool is_repeat(const fault *later, suspect who) {
    for (const fault *each = faults; each < faults + fault_count; each++)
        if (each->kind == CRASH && each->id < later->id && later->id - each->id < day_in_nanoseconds &&
            strcmp(each->place, later->place) == 0 && strcmp(each->table, later->table) == 0 &&
            counts_against(each, who))
            return true;
    return false;
}

static void describe(const fault *cause, suspect who, weft_buf *why) {
    const char *on = *cause->table ? ", on table " : "";
    if (cause->kind == HANG)
        weft_buf_printf(why, "it hangs at %s%s%s, and is left out until that call returns", cause->place, on,
                        cause->table);
    else
        weft_buf_printf(why, "it crashed%s (%s at %s%s%s), and is quarantined%s",
                        cause->kind == CRASH ? " twice" : "", cause->signal_name, cause->place, on,
                        cause->table, cause->kind == CRASH ? "" : " to spare the other hosts");
    weft_buf_printf(why, ": replace its file and reload, or run `weft readmit %s`", who.name);
}

bool quarantine_holds(suspect who, const char *place, weft_buf *why) {
    const fault *cause = NULL;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < fault_count && !cause; i++)
        if (counts_against(&faults[i], who) && (!place || strcmp(place, faults[i].place) == 0) &&
            (faults[i].kind != CRASH || is_repeat(&faults[i], who)))
            cause = &faults[i];
    if (cause && why)
        describe(cause, who, why);
    pthread_mutex_unlock(&lock);
    return cause;
}

weft_status quarantine_lift(suspect who, weft_error *error) {
    weft_status status = WEFT_OK;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < fault_count && status == WEFT_OK; i++) {
        if (!counts_against(&faults[i], who))
            continue;
        char line[LONGEST_CRASH_LINE];
        (void)put_number(stpcpy(line, kind_words[LIFT]), faults[i].id);
        if (faults[i].kind == HANG)
            faults[i].is_over = true;
        else if (append(line) || pass_line_on) /* A cluster keeps it, if the file cannot. */
            (void)take_in(weft_bytes_str(line));
        else
            status = weft_fail(error, WEFT_FAILED, "cannot write %s: %s", file, strerror(errno));
    }
    version++;
    pthread_mutex_unlock(&lock);
    return status;
}

uint64_t quarantine_version(void) {
    return version;
}

void quarantine_share(void (*pass_on)(const char *line)) {
    pass_line_on = pass_on;
}

void quarantine_set_peers(bool has_peers) {
    among_peers = has_peers;
}

size_t quarantine_lines(const char ***lines, weft_arena *arena) {
    size_t count = 0;
    pthread_mutex_lock(&lock);
    *lines = WEFT_ARENA_NEW(arena, const char *, fault_count);
    for (size_t i = 0; i < fault_count; i++)
        if (faults[i].line)
            (*lines)[count++] = faults[i].line;
    pthread_mutex_unlock(&lock);
    return count;
}
