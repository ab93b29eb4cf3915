#include "host/engine/embedded/files/survey.h"

#include "host/engine/embedded/files/log_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define NOTE(self, loss, ...) note(self, (flaw){weft_arena_printf(&(self)->arena, __VA_ARGS__), loss})

static flaw *note(survey *self, flaw found) {
    found.open_failure = self->open_failure;
    found.may_pass = found.open_failure && found.open_failure != ENOENT;
    self->open_failure = 0;
    WEFT_ARENA_PUSH(&self->arena, self->flaws, self->flaw_count, found);
    return &self->flaws[self->flaw_count - 1];
}

/* For the next flaw, which is of a file that could not be opened. */
static const char *absence(survey *self) {
    self->open_failure = errno;
    return errno == ENOENT ? "is missing"
                           : weft_arena_printf(&self->arena, "cannot be read (%s)", strerror(errno));
}

const char *survey_log_path(survey *self, uint64_t number) {
    return weft_arena_printf(&self->arena, "%s/" LOG_NAME, self->database, number);
}

const char *survey_table_path(survey *self, uint64_t number) {
    return weft_arena_printf(&self->arena, "%s/" TABLE_NAME, self->database, number);
}

/* Returns the highest number of a MANIFEST. */
static uint64_t list_files(survey *self) {
    uint64_t last_manifest = 0;
    DIR *folder = opendir(self->database);
    if (!folder) {
        NOTE(self, LOSES_COMMITS, "db/ %s", absence(self));
        return 0;
    }
    for (const struct dirent *entry; (entry = readdir(folder));) {
        uint64_t number;
        if ((number = file_number(entry->d_name, "", ".log")))
            WEFT_ARENA_PUSH(&self->arena, self->logs, self->log_count, number);
        else if ((number = file_number(entry->d_name, "", ".sst")))
            WEFT_ARENA_PUSH(&self->arena, self->tables, self->table_count, number);
        else if ((number = file_number(entry->d_name, "MANIFEST-", "")) > last_manifest)
            last_manifest = number;
    }
    closedir(folder);
    if (self->log_count)
        qsort(self->logs, self->log_count, sizeof *self->logs, compare_file_numbers);
    if (self->table_count)
        qsort(self->tables, self->table_count, sizeof *self->tables, compare_file_numbers);
    return last_manifest;
}

static bool is_among(uint64_t number, const uint64_t *numbers, size_t count) {
    return count && bsearch(&number, numbers, count, sizeof number, compare_file_numbers);
}

static void read_synced(survey *self, const char *folder, const data_directory *label) {
    weft_buf contents = {0};
    bool there =
        file_read_part(weft_arena_printf(&self->arena, "%s/" SYNCED_NAME, folder), 0, SIZE_MAX, &contents);
    self->has_synced = there && synced_decode(weft_buf_bytes(&contents), &self->synced);
    if (!self->has_synced && label->has_synced)
        NOTE(self, LOSES_UNKNOWN, SYNCED_NAME " %s", there ? "is damaged" : absence(self));
    weft_buf_free(&contents);
}

/* The number of the MANIFEST that CURRENT names; failing that, of the `last`. */
static uint64_t read_current(survey *self, uint64_t last) {
    weft_buf contents = {0};
    bool there =
        file_read_part(weft_arena_printf(&self->arena, "%s/CURRENT", self->database), 0, 64, &contents);
    const char *fault = there ? "is damaged" : absence(self);
    uint64_t number = file_number(weft_buf_str(&contents), "MANIFEST-", "\n");
    weft_buf_free(&contents);
    struct stat facts;
    const char *path = weft_arena_printf(&self->arena, "%s/" MANIFEST_NAME, self->database, number);
    if (number && number >= self->synced.manifest.number && (!last || stat(path, &facts) == 0))
        return number;
    if (number)
        NOTE(self, LOSES_NOTHING, "db/CURRENT names " MANIFEST_NAME ", which is missing or out of date",
             number);
    else
        NOTE(self, LOSES_NOTHING, "db/CURRENT %s", fault);
    return last;
}

/* Returns what is wrong with the MANIFEST, or NULL. */
static const char *read_edits(survey *self, log_file *file, uint64_t number) {
    while (log_file_next(file)) {
        bool torn =
            file->kind == STRETCH_UNFINISHED ||
            (file->kind == STRETCH_DAMAGED && file->end == file->contents.len && log_file_is_hole(file));
        if (!torn &&
            (file->kind != STRETCH_RECORD || !manifest_apply(&self->manifest, file->record, &self->arena)))
            return weft_arena_printf(&self->arena, "is damaged at byte %zu", file->start);
    }
    if (number < self->synced.manifest.number)
        return "is out of date";
    if (number == self->synced.manifest.number && file->contents.len < self->synced.manifest.size)
        return weft_arena_printf(&self->arena, "has %zu of its %" PRIu64 " bytes", file->contents.len,
                                 self->synced.manifest.size);
    /* FAMILY_LARGE is added when a directory of format 1 is first opened. */
    return self->manifest.family_count >= FAMILY_LARGE - 1 ? NULL : "lacks a column family";
}

static uint64_t first_sequence_in_logs(survey *self) {
    uint64_t sequence = 0;
    for (size_t i = 0; i < self->log_count && !sequence; i++) {
        log_file file;
        if (log_file_open(survey_log_path(self, self->logs[i]), &file) && log_file_next(&file))
            sequence = file.kind == STRETCH_RECORD ? logged_commit_of(file.record).sequence : 1;
        log_file_close(&file);
    }
    return sequence;
}

/* A MANIFEST that has lost its last edits reads well. It shows in that files which it needs are gone, while
 * there are table files that it has not heard of. Without those two, either is something else. A crash during
 * a flush leaves such a table file too, so the file that is gone is named. Returns NULL if it is not behind.
 */
static const char *manifest_lag(survey *self, const data_directory *label) {
    const manifest *listed = &self->manifest;
    bool unheard_of = false;
    const char *gone = NULL;
    for (size_t i = 0; i < self->table_count; i++)
        unheard_of |= !manifest_table(listed, self->tables[i]);
    for (const listed_table *table = listed->tables; table < listed->tables + listed->table_count; table++)
        if (!table->replaced && !is_among(table->number, self->tables, self->table_count))
            gone = weft_arena_printf(&self->arena, "db/" TABLE_NAME, table->number);
    for (const synced_file *log = self->synced.logs; log < self->synced.logs + self->synced.log_count; log++)
        if (log->number >= manifest_first_log(listed) && !is_among(log->number, self->logs, self->log_count))
            gone = weft_arena_printf(&self->arena, "db/" LOG_NAME, log->number);
    if (unheard_of && !gone && !self->has_synced &&
        (label->restored || first_sequence_in_logs(self) > listed->last_sequence + 1))
        gone = "a file that it needs";
    return unheard_of && gone ? weft_arena_printf(&self->arena, "has lost its end, or %s is missing", gone)
                              : NULL;
}

/* Returns whether it can be trusted. */
static bool read_manifest(survey *self, uint64_t number, const data_directory *label) {
    if (!number) {
        NOTE(self, LOSES_UNKNOWN, "db/ has no MANIFEST");
        return false;
    }
    log_file file;
    const char *path = weft_arena_printf(&self->arena, "%s/" MANIFEST_NAME, self->database, number);
    const char *fault = log_file_open(path, &file) ? read_edits(self, &file, number) : absence(self);
    log_file_close(&file);
    fault = fault ? fault : manifest_lag(self, label);
    if (fault) {
        NOTE(self, LOSES_UNKNOWN, "db/" MANIFEST_NAME " %s", number, fault);
        self->manifest = (manifest){0};
    }
    return !fault;
}

/* Leaves out what a crash left behind: files that were being written, and those about to be deleted. */
static void keep_files_in_use(survey *self) {
    size_t kept = 0;
    for (size_t i = 0; i < self->table_count; i++) {
        const listed_table *listed = manifest_table(&self->manifest, self->tables[i]);
        if (listed && !listed->replaced)
            self->tables[kept++] = self->tables[i];
    }
    self->table_count = kept;
    for (; self->log_count && *self->logs < manifest_first_log(&self->manifest); self->log_count--)
        self->logs++;
}

/* Past what was synced, a power cut may leave anything at the end, and holes before it. Without SYNCED, the
 * end may well have been acknowledged. */
static void check_log(survey *self, uint64_t number) {
    uint64_t synced_size = synced_size_of_log(&self->synced, number);
    log_file file;
    if (!log_file_open(survey_log_path(self, number), &file))
        NOTE(self, LOSES_COMMITS, "the write-ahead log db/" LOG_NAME " %s", number, absence(self));
    else if (file.contents.len < synced_size)
        NOTE(self, LOSES_COMMITS, "the write-ahead log db/" LOG_NAME " has %zu of its %" PRIu64 " bytes",
             number, file.contents.len, synced_size);
    while (log_file_next(&file))
        if (file.kind == STRETCH_DAMAGED &&
            (file.start < synced_size ||
             ((file.end < file.contents.len || !self->has_synced) && !log_file_is_hole(&file))))
            NOTE(self, LOSES_COMMITS, "the write-ahead log db/" LOG_NAME " is damaged from byte %zu to %zu",
                 number, file.start, file.end);
    log_file_close(&file);
}

static void check_logs(survey *self, bool manifest_is_trusted) {
    for (size_t i = 0; i < self->log_count; i++)
        check_log(self, self->logs[i]);
    for (size_t i = 0; manifest_is_trusted && i < self->synced.log_count; i++) {
        uint64_t number = self->synced.logs[i].number;
        if (number >= manifest_first_log(&self->manifest) && !is_among(number, self->logs, self->log_count))
            check_log(self, number);
    }
}

/* The first or last key of a block, in the survey's arena; null if it cannot be read. */
static weft_bytes key_of_block(survey *self, const table_file *file, size_t position, bool last) {
    table_block block = {0};
    weft_buf key = {0};
    bool loaded = position < file->block_count && table_block_load(&block, file, file->blocks[position]);
    while (loaded && (last || !key.len) && table_block_next(&block)) {
        key.len = 0;
        weft_buf_add(&key, block.entry.key);
    }
    table_block_free(&block);
    return key.len ? weft_arena_take(&self->arena, &key) : WEFT_NULL;
}

/* Of a loss after the block before `from`, and before the block `to`. */
static void bound_loss(survey *self, flaw *loss, uint64_t number, const table_file *file, size_t from,
                       size_t to) {
    const listed_table *listed = manifest_table(&self->manifest, number);
    loss->first = from ? key_of_block(self, file, from - 1, true) : listed ? listed->first : WEFT_NULL;
    loss->last = to < file->block_count ? key_of_block(self, file, to, false)
                 : listed               ? listed->end
                                        : WEFT_NULL;
}

static void check_blocks(survey *self, uint64_t number, const table_file *file) {
    for (size_t from = 0, to; from < file->block_count; from = to + 1) {
        for (to = from; to < file->block_count && !table_block_is_sound(file, file->blocks[to]);)
            to++;
        if (to > from)
            bound_loss(self,
                       NOTE(self, LOSES_KEYS,
                            "db/" TABLE_NAME " is damaged from byte %" PRIu64 " to %" PRIu64, number,
                            file->blocks[from].offset,
                            file->blocks[to - 1].offset + file->blocks[to - 1].size),
                       number, file, from, to);
    }
}

/* What comes after a table's entries is damaged or gone. */
static void judge_end(survey *self, uint64_t number, table_file *file, uint64_t size, weft_arena *scratch) {
    const listed_table *listed = manifest_table(&self->manifest, number);
    bool cut = listed && size < listed->size, indexed = file->block_count;
    table_file_search(file, scratch);
    weft_bytes last = key_of_block(self, file, file->block_count - 1, true);
    last.len += last.data != NULL; /* The key after it. */
    bool has_entries = indexed || (listed && weft_bytes_equal(last, listed->end));
    flaw *found = cut ? NOTE(self, LOSES_KEYS, "db/" TABLE_NAME " has %" PRIu64 " of its %" PRIu64 " bytes",
                             number, size, listed->size)
                      : NOTE(self, LOSES_KEYS, "db/" TABLE_NAME " is damaged at its end", number);
    bool has_erasures = !file->erasures.size || table_block_is_sound(file, file->erasures);
    if (has_entries && has_erasures)
        found->loses = cut ? LOSES_UNKNOWN : LOSES_NOTHING;
    bound_loss(self, found, number, file, has_erasures ? file->block_count : 0, file->block_count);
}

static void check_table(survey *self, uint64_t number, bool each_block) {
    const listed_table *listed = manifest_table(&self->manifest, number);
    const char *path = survey_table_path(self, number);
    weft_arena scratch = {0};
    table_file file = {path, open(path, O_RDONLY | O_CLOEXEC)};
    struct stat facts;
    if (file.fd < 0 || fstat(file.fd, &facts) != 0)
        bound_loss(self, NOTE(self, LOSES_KEYS, "db/" TABLE_NAME " %s", number, absence(self)), number, &file,
                   0, 0);
    else if (!table_file_index(&file, &scratch) || (listed && (uint64_t)facts.st_size != listed->size))
        judge_end(self, number, &file, (uint64_t)facts.st_size, &scratch);
    if (each_block)
        check_blocks(self, number, &file);
    if (file.fd >= 0)
        close(file.fd);
    weft_arena_free(&scratch);
}

void survey_table(survey *self, uint64_t number) {
    check_table(self, number, true);
}

void survey_take(survey *self, const char *folder, const data_directory *label, bool thorough) {
    *self = (survey){0};
    self->database = weft_arena_printf(&self->arena, "%s/db", folder);
    uint64_t last_manifest = list_files(self);
    if (self->flaw_count)
        return;
    read_synced(self, folder, label);
    bool trusted = read_manifest(self, read_current(self, last_manifest), label);
    if (trusted)
        keep_files_in_use(self);
    if (!self->has_synced && !label->restored && !self->log_count)
        NOTE(self, LOSES_COMMITS, "db/ has no write-ahead log");
    else if (!self->has_synced && trusted && first_sequence_in_logs(self) > self->manifest.last_sequence + 1)
        NOTE(self, LOSES_COMMITS, "db/ lacks the first of its write-ahead logs");
    check_logs(self, trusted);
    for (size_t i = 0; !trusted && i < self->table_count; i++)
        check_table(self, self->tables[i], thorough);
    const listed_table *tables = self->manifest.tables;
    for (size_t i = 0; i < self->manifest.table_count; i++)
        if (!tables[i].replaced)
            check_table(self, tables[i].number,
                        thorough || tables[i].family == FAMILY_META || tables[i].family == FAMILY_QUEUES);
}

void survey_free(survey *self) {
    weft_arena_free(&self->arena);
}
