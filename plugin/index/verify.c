/* The `verify` command. One pass over the table finds the entries that are missing, and one over the
 * index those that are stale. Each judgement, and each repair, is made under the lock of the row that
 * it concerns, so writers can neither cause a false report nor be undone. */
#include "functions.h"
#include "included.h"
#include "mend.h"
#include "pace.h"
#include "status.h"
#include "unique.h"

/* An entry that expires within MARGIN seconds may do so between two reads, and is not judged. */
enum { STATE_FORMAT = 1, ENTRIES_PER_STEP = 512, MARGIN = 2, CALL_MS = 200 };

typedef enum verify_pass { OVER_ROWS, OVER_ENTRIES, OVER_NULLS, FINISHED } verify_pass;

typedef struct audit {
    index_version *index_version;
    bool repair;
    weft_call *call;
    weft_output *output;
    repair_progress *unattended; /* In place of those two, for the task. */

    verify_pass pass;
    weft_buf position; /* The backfill's, or the last entry read. */
    double fraction;
    size_t step_rows;

    /* Of one step. */
    weft_arena arena;
    pace pace;
    entries due;    /* What the rows visited should have. */
    size_t bytes;   /* Of those. */
    entries stored; /* A page of the index, in index order. */
    weft_error failure;
} audit;

typedef struct finding {
    const char *problem, *row, *detail;
    bool repaired;
    bool harmless;
} finding;

static void report(weft_call *call, weft_output *output, const char *index, finding found) {
    weft->output->text(output, index);
    weft->output->text(output, found.problem);
    weft->output->text(output, found.row);
    weft->output->text(output, found.detail);
    weft->output->integer(output, found.repaired);
    if (!found.repaired && !found.harmless)
        weft->command->exit_with_failure(call);
}

static void report_found(audit *self, finding found) {
    if (self->unattended)
        ++*(found.repaired ? &self->unattended->repaired : &self->unattended->unrepaired);
    else
        report(self->call, self->output, self->index_version->defined.name, found);
}

static void report_entry(audit *self, const char *problem, const weft_bytes *cells) {
    const layout *laid = &self->index_version->laid;
    const char *row = entry_describe_key(laid, entry_row_key(laid, cells, &self->arena), &self->arena);
    report_found(self,
                 (finding){problem, row, entry_describe_values(laid, cells, &self->arena), self->repair});
}

/* The entries point into the row, which is gone by the step's end, so those that matter are copied. */
static void collect(void *context, const weft_change *change) {
    audit *self = context;
    const layout *laid = &self->index_version->laid;
    weft_arena scratch = {0};
    weft_error error;
    entries due;
    uint64_t not_json = json_rejections();
    if (entries_of(laid, weft->change->after(change), &due, &scratch, &error) != WEFT_OK &&
        self->pass == OVER_ROWS)
        report_found(self, (finding){"misfit", entry_describe_key(laid, weft->change->key(change), &scratch),
                                     error.message});
    if (json_rejections() != not_json && self->pass == OVER_ROWS && !self->unattended)
        report_found(self,
                     (finding){"not_json", entry_describe_key(laid, weft->change->key(change), &scratch),
                               "its text is not JSON", .harmless = true});
    for (size_t i = 0; i < due.count; i++)
        if (self->pass == OVER_ROWS || entries_find(laid, self->stored, due.items[i].cells))
            WEFT_ARENA_PUSH(&self->arena, self->due.items, self->due.count,
                            entry_copy(laid, due.items[i], &self->arena));
    self->bytes += entries_bytes(laid, due);
    weft_arena_free(&scratch);
    pace_count(&self->pace, self->due.count >= ENTRIES_PER_STEP || self->bytes >= STEP_BYTES);
}

static bool is_full(void *context) {
    return ((const audit *)context)->pace.full;
}

static weft_status read_entries(audit *self, entries sought, bool of_null, entry *found, weft_error *error) {
    const index_version *audited = self->index_version;
    const layout *laid = &audited->laid;
    weft_slice *slices = NULL;
    size_t count = 0;
    for (size_t i = 0; i < sought.count; i++) {
        if (entry_is_of_null(sought.items[i].cells) != of_null)
            continue;
        const weft_bytes *cells = entry_to_store(laid, sought.items[i].cells, &self->arena);
        weft_bound at = {cells + laid->partition_cells, laid->cell_count - laid->partition_cells};
        WEFT_ARENA_PUSH(&self->arena, slices, count,
                        (weft_slice){.partition = cells, .start = at, .end = at, .limit = 1});
    }
    if (!count)
        return WEFT_OK;
    weft_page *page = WEFT_ARENA_NEW(&self->arena, weft_page, count);
    WEFT_TRY(weft->view->read(NULL, of_null ? audited->nulls : audited->table, slices, count, page,
                              &self->arena, error));
    for (size_t i = 0; i < sought.count; i++) {
        if (entry_is_of_null(sought.items[i].cells) != of_null)
            continue;
        if (page->count)
            found[i] = (entry){weft->row->values(page->rows[0]), weft->row->next_expiry(page->rows[0])};
        page++;
    }
    return WEFT_OK;
}

/* Each entry as the index has it, or zeros where it is not there. NULL if the read fails. */
static const entry *look_up(audit *self, entries sought) {
    entry *found = WEFT_ARENA_NEW(&self->arena, entry, sought.count);
    weft_error error;
    if (read_entries(self, sought, false, found, &error) == WEFT_OK &&
        read_entries(self, sought, true, found, &error) == WEFT_OK)
        return found;
    self->failure = error;
    return NULL;
}

/* An entry that no longer claims to be exact gives no query its values, so they cannot be wrong. */
static bool misleads(const layout *laid, const weft_bytes *stored, const weft_bytes *due, int64_t soon) {
    int64_t claimed = laid->exact_cell ? entry_exact_until(laid, stored) : 0;
    return claimed > soon &&
           (claimed - MARGIN > entry_exact_until(laid, due) || !included_values_equal(laid, stored, due));
}

/* They cannot be repaired, so they are left to the task, which shows them until somebody has. */
static void find_duplicates(audit *self, weft_batch *batch) {
    const layout *laid = &self->index_version->laid;
    const weft_bytes **rivals;
    weft_error error;
    if (unique_find_rivals(self->index_version, NULL, &self->due, &rivals, &self->arena, &error) != WEFT_OK) {
        self->failure = error;
        return;
    }
    for (size_t i = 0; i < self->due.count; i++) {
        if (!rivals[i] || self->due.items[i].expires <= time(NULL) + MARGIN)
            continue;
        const weft_bytes *cells = self->due.items[i].cells, *key = entry_row_key(laid, cells, &self->arena);
        const char *detail = weft_arena_printf(&self->arena, "%s, as in the row where %s",
                                               entry_describe_values(laid, cells, &self->arena),
                                               entry_describe_key(laid, rivals[i], &self->arena));
        if (self->index_version->phase == READY)
            unique_suspect(self->index_version, key, batch);
        if (!self->unattended)
            report_found(self, (finding){"duplicate", entry_describe_key(laid, key, &self->arena), detail});
    }
}

static bool falls_short(const layout *laid, entry due, entry stored) {
    return entry_rests_on_marker(laid, due) ? !stored.cells && !due.from
                                            : stored.expires < due.expires - MARGIN;
}

static void find_missing(void *context, const weft_backfill *backfill, weft_batch *batch) {
    audit *self = context;
    if (self->index_version->laid.unique)
        find_duplicates(self, batch);
    const entry *stored = look_up(self, self->due);
    int64_t soon = time(NULL) + MARGIN;
    for (size_t i = 0; stored && i < self->due.count; i++) {
        entry each = self->due.items[i];
        bool is_missing = falls_short(&self->index_version->laid, each, stored[i]);
        if (each.expires <= soon)
            continue;
        bool is_wrong = is_missing || (stored[i].cells && misleads(&self->index_version->laid,
                                                                   stored[i].cells, each.cells, soon));
        if (is_wrong)
            report_entry(self, is_missing ? "missing" : "outdated", each.cells);
        /* An unseen write may have changed only the TTL, and an engine may not show when an entry expires. */
        if (is_wrong ? self->repair : self->unattended && stored[i].expires == WEFT_NEVER)
            version_put(self->index_version, each, batch);
    }
}

/* The page was read before the locks were taken, so a suspect is looked up again. */
static void find_stale(void *context, const weft_backfill *backfill, weft_batch *batch) {
    audit *self = context;
    const layout *laid = &self->index_version->laid;
    entries suspects = {0};
    entries_sort(laid, &self->due);
    for (size_t i = 0; i < self->stored.count; i++) {
        entry each = self->stored.items[i];
        const entry *due = entries_find(laid, self->due, each.cells);
        if (!due || !weft_bytes_equal(due->cells[0], each.cells[0]))
            WEFT_ARENA_PUSH(&self->arena, suspects.items, suspects.count, each);
    }
    const entry *stored = look_up(self, suspects);
    int64_t soon = time(NULL) + MARGIN;
    for (size_t i = 0; stored && i < suspects.count; i++) {
        if (stored[i].expires <= soon)
            continue;
        /* A row that goes with a dropped column leaves such an entry, which no query trusts. */
        if (self->pass != OVER_NULLS)
            report_entry(self, "stale", suspects.items[i].cells);
        if (self->repair)
            version_remove(self->index_version, suspects.items[i].cells, batch);
    }
}

static weft_backfill backfill_for(audit *self) {
    return (weft_backfill){.size = sizeof(weft_backfill),
                           .table = self->index_version->laid.base,
                           .visit = collect,
                           .finish = self->pass == OVER_ROWS ? find_missing : find_stale,
                           .context = self,
                           .prefers_live = true,
                           .statics = self->index_version->laid.has_statics,
                           .is_full = is_full};
}

static weft_status step_over_rows(audit *self, bool *done, weft_error *error) {
    weft_backfill backfill = backfill_for(self);
    backfill.position = self->position;
    weft_status status = weft->backfill->step(self->index_version->plugin, &backfill, self->step_rows, error);
    self->step_rows = pace_next_rows(self->pace);
    self->position = backfill.position;
    self->fraction = backfill.fraction / 2;
    *done = backfill.done;
    return status;
}

static int by_row_key(const void *a, const void *b, void *context) {
    const layout *laid = context;
    const weft_bytes *left = *(const weft_bytes *const *)a, *right = *(const weft_bytes *const *)b;
    int order = 0;
    for (size_t i = 0; i < laid->key_count && !order; i++)
        order = weft_bytes_compare(left[i], right[i]);
    return order;
}

/* The distinct keys of the rows that the stored entries name. */
static const weft_bytes **rows_named(audit *self, size_t *count) {
    layout *laid = &self->index_version->laid;
    const weft_bytes **keys = WEFT_ARENA_NEW(&self->arena, const weft_bytes *, self->stored.count);
    for (size_t i = 0; i < self->stored.count; i++)
        keys[i] = entry_row_key(laid, self->stored.items[i].cells, &self->arena);
    qsort_r(keys, self->stored.count, sizeof *keys, by_row_key, laid);
    *count = 0;
    for (size_t i = 0; i < self->stored.count; i++)
        if (i == 0 || by_row_key(&keys[*count - 1], &keys[i], laid))
            keys[(*count)++] = keys[i];
    return keys;
}

static weft_status step_over_entries(audit *self, bool *done, weft_error *error) {
    const layout *laid = &self->index_version->laid;
    weft_slice slice = {.limit = ENTRIES_PER_STEP};
    if (self->position.len &&
        !(slice.after = entry_decode(laid, &(weft_reader){weft_buf_bytes(&self->position)}, &self->arena)))
        return weft_fail(error, WEFT_INVALID, "the paging state is not from this command; run it again");
    const weft_table *table =
        self->pass == OVER_NULLS ? self->index_version->nulls : self->index_version->table;
    weft_page page = {0};
    if (table && (self->pass != OVER_NULLS || self->repair))
        WEFT_TRY(weft->view->read(NULL, table, &slice, 1, &page, &self->arena, error));
    *done = !page.more;
    self->fraction += (1 - self->fraction) * ENTRIES_PER_STEP / (double)(self->index_version->rows + 4096);
    if (!page.count)
        return WEFT_OK;
    self->stored = (entries){WEFT_ARENA_NEW(&self->arena, entry, page.count), page.count};
    for (size_t i = 0; i < page.count; i++)
        self->stored.items[i].cells = weft->row->values(page.rows[i]);
    self->position.len = 0;
    entry_encode(laid, self->stored.items[page.count - 1].cells, &self->position);
    for (size_t i = 0; self->pass == OVER_NULLS && i < page.count; i++)
        self->stored.items[i].cells = entry_of_null(laid, self->stored.items[i].cells, &self->arena);
    entries_sort(laid, &self->stored);
    size_t count;
    const weft_bytes **keys = rows_named(self, &count);
    weft_backfill backfill = backfill_for(self);
    return weft->backfill->rows(self->index_version->plugin, &backfill, keys, count, error);
}

static weft_status take_step(audit *self, weft_error *error) {
    bool done = false;
    weft_status status = (self->pass == OVER_ROWS ? step_over_rows : step_over_entries)(self, &done, error);
    weft_arena_free(&self->arena);
    self->due = self->stored = (entries){0};
    self->pace = (pace){0};
    self->bytes = 0;
    WEFT_TRY(status);
    if (self->failure.status != WEFT_OK)
        return (*error = self->failure).status;
    if (done) {
        self->pass++;
        self->position.len = 0;
    }
    return WEFT_OK;
}

/* The step works on a copy of the position, which it may move and then fail. */
weft_status index_repair_step(index_version *held, repair_progress *progress, weft_error *error) {
    audit self = {held, true, .unattended = progress, .pass = (verify_pass)progress->pass,
                  .step_rows = progress->step_rows ? progress->step_rows : FIRST_STEP_ROWS};
    weft_buf_add(&self.position, weft_buf_bytes(&progress->position));
    weft_status status = take_step(&self, error);
    weft_buf_free(status == WEFT_OK ? &progress->position : &self.position);
    WEFT_TRY(status);
    *progress =
        (repair_progress){self.pass,          self.position,       self.step_rows, self.pass == FINISHED,
                          progress->repaired, progress->unrepaired};
    return WEFT_OK;
}

/* Reports the chosen indexes that cannot be verified. Returns how many were chosen. */
static size_t report_incomplete(indexer *owner, const char *name, weft_call *call, weft_output *output) {
    weft_arena arena = {0};
    size_t chosen = 0;
    pthread_mutex_lock(&owner->lock);
    for (size_t i = 0; i < owner->roster.count; i++) {
        const declared *index = &owner->roster.items[i];
        if (name && !index_is_named(&index->defined, index->base, name))
            continue;
        chosen++;
        standing stands = standing_of(owner, index, &arena);
        const char *detail = detail_to_show(stands, index->base, output);
        if (detail && strcmp(stands.state, "ready") != 0)
            report(call, output, index->defined.name, (finding){"incomplete", NULL, detail});
    }
    pthread_mutex_unlock(&owner->lock);
    weft_arena_free(&arena);
    return chosen;
}

/* Holds the first complete version of the chosen indexes whose serial is at least `serial`. One that only
 * waits for its duplicates to be mended counts. */
static index_version *hold_next(const indexer *owner, const char *name, int64_t serial) {
    for (index_version *each = owner->versions; each; each = each->next) {
        if (each->serial < serial || !version_hold(each))
            continue;
        bool has_duplicates = each->laid.unique && each->phase == BLOCKED && version_knows_every_value(each);
        if ((version_is_complete(each) || has_duplicates) &&
            (!name || index_is_named(&each->defined, each->table, name)))
            return each;
        version_release(each);
    }
    return NULL;
}

static weft_status read_arguments(const weft_call *call, const char **name, bool *repair, weft_error *error) {
    const char *argument;
    for (size_t i = 0; (argument = weft->command->argument(call, i)); i++) {
        if (!strcmp(argument, "--repair"))
            *repair = true;
        else if (argument[0] == '-' || *name)
            return weft_fail(error, WEFT_USAGE, "verify takes one name and --repair, not \"%s\"", argument);
        else
            *name = argument;
    }
    return WEFT_OK;
}

/* The state between steps: the version's serial, the pass, the progress in millionths, the position. */
static weft_status resume(audit *self, const indexer *owner, const char *name, weft_error *error) {
    weft_reader reader = {weft->command->resumed(self->call)};
    bool first = !reader.rest.data, known = weft_read_int(&reader, 1) == STATE_FORMAT;
    int64_t serial = weft_read_int(&reader, 8), pass = weft_read_int(&reader, 1);
    if (!first && (!known || pass < OVER_ROWS || pass > FINISHED || serial == INT64_MAX))
        return weft_fail(error, WEFT_INVALID, "the paging state is not from this command; run it again");
    self->index_version = hold_next(owner, name, serial + (pass == FINISHED));
    if (first || pass == FINISHED)
        return WEFT_OK;
    if (!self->index_version || self->index_version->serial != serial)
        return weft_fail(error, WEFT_INVALID, "the index was rebuilt or removed meanwhile; verify it again");
    self->pass = (verify_pass)pass;
    self->fraction = (double)weft_read_int(&reader, 4) / 1e6;
    weft_buf_add(&self->position, reader.rest);
    return WEFT_OK;
}

static weft_status work(audit *self, weft_error *error) {
    self->step_rows = FIRST_STEP_ROWS;
    for (int64_t end = milliseconds() + CALL_MS; self->pass != FINISHED && milliseconds() < end;)
        WEFT_TRY(take_step(self, error));
    weft_buf state = {0};
    weft_buf_add_int(&state, STATE_FORMAT, 1);
    weft_buf_add_int(&state, self->index_version->serial, 8);
    weft_buf_add_int(&state, self->pass, 1);
    weft_buf_add_int(&state, (int64_t)(self->fraction * 1e6), 4);
    weft_buf_add(&state, weft_buf_bytes(&self->position));
    weft->command->again(self->call, weft_buf_bytes(&state), self->pass == FINISHED ? 1 : self->fraction);
    weft_buf_free(&state);
    return WEFT_OK;
}

static weft_status verify(void *context, weft_call *call, weft_output *output, weft_error *error) {
    audit self = {.call = call, .output = output};
    const char *name = NULL;
    WEFT_TRY(read_arguments(call, &name, &self.repair, error));
    if (!weft->command->resumed(call).data && !report_incomplete(context, name, call, output) && name)
        return indexer_no_such_index(context, name, error);
    weft_status status = resume(&self, context, name, error);
    if (status == WEFT_OK && self.index_version)
        status = weft->output->may_show(output, self.index_version->laid.base, error);
    if (status == WEFT_OK && self.index_version)
        status = work(&self, error);
    if (self.index_version)
        version_release(self.index_version);
    weft_buf_free(&self.position);
    return status;
}

static const weft_heading headings[] = {
    {"name", WEFT_TEXT},   {"problem", WEFT_TEXT},     {"row", WEFT_TEXT},
    {"detail", WEFT_TEXT}, {"repaired", WEFT_BOOLEAN},
};

const weft_command verify_command = {
    sizeof verify_command,
    "verify",
    "[NAME] [--repair]",
    "Compare an index, or all, with the table, and list what is wrong",
    headings,
    WEFT_COUNT(headings),
    verify,
};
