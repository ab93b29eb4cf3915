/* A step scans without locks, locks what it found, and reads again only the rows whose stripes were
 * written meanwhile. */
#include "host/store/watches.h"

#include "host/model/catalog.h"
#include "host/model/clock.h"
#include "host/model/value.h"
#include "host/store/claims.h"
#include "host/store/doubts.h"
#include "host/store/engine_join_points.h"
#include "host/store/selection.h"

enum { POSITION_VERSION = 1 };

typedef struct pass {
    request request;
    weft_plugin *plugin;
    weft_backfill *backfill;
    const weft_table *table;
    size_t limit;

    const weft_bytes *const *keys;
    const weft_row **rows; /* For each key; NULL where there is none. */
    size_t count;
    bool scanned; /* `rows` came from a scan that began at `mark`. */
    uint64_t mark;
    const weft_bytes *after; /* The scan began after this key, if any... */
    bool more;               /* ...and may not have reached the end. */
    weft_backfill next;      /* Where the pass will stand once this step has landed. */
} pass;

/* A position is a version byte and the primary key of the last row visited. */
static weft_status read_position(pass *self, const weft_bytes **after, weft_error *error) {
    weft_reader reader = {weft_buf_bytes(&self->backfill->position), false};
    if (!reader.rest.len)
        return WEFT_OK;
    weft_bytes *key = WEFT_ARENA_NEW(&self->request.arena, weft_bytes, self->table->key_count);
    bool valid = weft_read_int(&reader, 1) == POSITION_VERSION;
    for (size_t i = 0; valid && i < self->table->key_count; i++) {
        key[i] = weft_read_value(&reader);
        bool null_expected = i > self->table->partition_count && !key[i - 1].data;
        valid = value_validate(self->table->columns[i].type, key[i], error) == WEFT_OK &&
                (i == self->table->partition_count || !key[i].data == null_expected);
    }
    if (!valid || reader.failed || reader.rest.len)
        return weft_fail(error, WEFT_INVALID, "that is no position in a pass over %s",
                         self->table->full_name);
    *after = key;
    return WEFT_OK;
}

/* Hashed tokens are spread evenly, so a token tells how far a scan has come. */
static double fraction_at(const weft_table *table, const weft_bytes *key) {
    const partitioner *chosen = catalog_partitioner();
    if (!chosen->sortable_width)
        return 0;
    weft_buf serialized = {0}, token = {0};
    partition_key_serialize(table, key, &serialized);
    chosen->sortable(weft_buf_bytes(&serialized), &token);
    double fraction = (uint32_t)weft_bytes_int(weft_bytes_of(token.data, 4)) /
                      (chosen->token_kind == WEFT_VARINT ? 0x1p31 : 0x1p32);
    weft_buf_free(&serialized);
    weft_buf_free(&token);
    return fraction < 1 ? fraction : 1;
}

static weft_status scan_ahead(pass *self, weft_error *error) {
    weft_arena *arena = &self->request.arena;
    WEFT_TRY(read_position(self, &self->after, error));
    engine_slice slice = {.rows = {.after = self->after, .limit = self->limit}};
    weft_page page;
    self->scanned = true;
    self->mark = stripes_mark();
    unsigned flags = ROW_CELLS | (self->next.statics ? ROW_STATIC : 0) |
                     (self->next.prefers_live ? 0 : ROW_SCAN_AS_REPORTED);
    weft_view view = self->request.view;
    view.consistency.purpose = FOR_BACKFILL;
    WEFT_TRY(store_read(&view, self->table, &slice, &page, 1, flags, arena, error));

    const weft_bytes **keys = WEFT_ARENA_NEW(arena, const weft_bytes *, page.count);
    for (size_t i = 0; i < page.count; i++)
        keys[i] = page.rows[i]->values;
    self->keys = keys;
    self->rows = page.rows;
    self->count = page.count;
    self->more = page.more;
    return WEFT_OK;
}

/* Notes where the pass will stand after the first `count` rows of the scan. */
static void move_on(pass *self, size_t count) {
    const weft_bytes *last = count ? self->keys[count - 1] : self->after;
    if (last)
        weft_buf_add_int(&self->next.position, POSITION_VERSION, 1);
    for (size_t i = 0; last && i < self->table->key_count; i++)
        weft_buf_add_value(&self->next.position, last[i]);
    self->next.done = !self->more && count == self->count;
    self->next.fraction = !self->next.done && last ? fraction_at(self->table, last) : 1;
}

static bool ends_early(const pass *self, size_t count) {
    return self->scanned && count && self->next.is_full && self->next.is_full(self->next.context);
}

static weft_status read_under_locks(pass *self, weft_error *error) {
    weft_arena *arena = &self->request.arena;
    const weft_table *table = self->table;
    engine_slice *slices = NULL;
    size_t *positions = WEFT_ARENA_NEW(arena, size_t, self->count), count = 0;
    for (size_t i = 0; i < self->count; i++) {
        if (self->scanned && !stripe_written_since(stripe_of(table, self->keys[i]), self->mark))
            continue;
        positions[count] = i;
        WEFT_ARENA_PUSH(arena, slices, count, engine_slice_of_row(table, self->keys[i]));
    }
    if (!count)
        return WEFT_OK;
    weft_page *pages = WEFT_ARENA_NEW(arena, weft_page, count);
    self->request.view.now = clock_sure_seconds();
    unsigned flags = ROW_CELLS | ROW_AS_REPORTED;
    WEFT_TRY(store_read(&self->request.view, table, slices, pages, count, flags, arena, error));
    for (size_t i = 0; i < count; i++)
        self->rows[positions[i]] = pages[i].count ? pages[i].rows[0] : NULL;
    return WEFT_OK;
}

/* Unlike the task that it is a part of, this holds locks, and so must end. */
static void visit(const pass *self, const weft_change *change) {
    plugin_work_on(self->table->full_name);
    plugin_enter(self->plugin, "a backfill");
    self->next.visit(self->next.context, change);
    plugin_leave();
    plugin_work_on(NULL);
}

static weft_change change_at(pass *self, size_t position, weft_batch *batch) {
    return (weft_change){self->table, WEFT_BY_BACKFILL, self->keys[position], NULL, self->rows[position],
                         batch,       &self->request};
}

static weft_status visit_and_commit(pass *self, const lock_set *claims, weft_error *error) {
    effects pending = {0};
    weft_batch batch = {self->plugin, &pending};
    const weft_row **visited = WEFT_ARENA_NEW(&self->request.arena, const weft_row *, self->count);
    engine_write write = {.effects = &pending,
                          .visited = visited,
                          .claims = claims->stripes,
                          .claim_count = claims->stripe_count};
    size_t i = 0;
    for (; i < self->count && !ends_early(self, i); i++) {
        weft_change change = change_at(self, i, &batch);
        if (change.after)
            visited[write.visited_count++] = change.after;
        if (change.after || !self->scanned)
            visit(self, &change);
    }
    if (self->scanned)
        move_on(self, i);
    if (self->next.finish)
        self->next.finish(self->next.context, &self->next, &batch);
    weft_status status = store_commit(&write, error);
    effects_clear(&pending);
    return status;
}

static weft_status claim_and_visit(pass *self, weft_error *error) {
    WEFT_TRY(read_under_locks(self, error));
    lock_set claims = {&self->request.arena};
    for (size_t i = 0; i < self->count; i++) {
        /* As the row's next change will show it: with any cell whose expiry has yet to be reported. */
        bool keeps_expired = !self->next.prefers_live || (self->rows[i] && self->rows[i]->is_as_reported);
        self->rows[i] =
            row_at(self->rows[i], keeps_expired ? 0 : self->request.view.now, &self->request.arena);
        if (self->rows[i] || !self->scanned)
            WEFT_TRY(claims_name_for_backfill(&claims, self->plugin, change_at(self, i, NULL), error));
    }
    WEFT_TRY(lock_set_take(&claims, NULL, error));
    weft_status status = visit_and_commit(self, &claims, error);
    lock_set_release(&claims);
    return status;
}

static weft_status inside_gate(pass *self, weft_error *error) {
    if (!self->table)
        return weft_fail(error, WEFT_INVALID, "table %s has been dropped", self->backfill->table->full_name);
    if (self->limit)
        WEFT_TRY(scan_ahead(self, error));
    else
        self->rows = WEFT_ARENA_NEW(&self->request.arena, const weft_row *, self->count);

    uint32_t *stripes = WEFT_ARENA_NEW(&self->request.arena, uint32_t, self->count);
    for (size_t i = 0; i < self->count; i++)
        stripes[i] = stripe_of(self->table, self->keys[i]);
    size_t stripe_count = self->count;
    WEFT_TRY(stripes_lock(stripes, &stripe_count, NULL, error));
    weft_status status = claim_and_visit(self, error);
    stripes_unlock(stripes, stripe_count, false);
    return status;
}

static weft_status run(pass *self, weft_error *error) {
    WEFT_TRY(selection_await_hosts(error));
    weft_backfill *backfill = self->backfill;
    size_t size = backfill->size < sizeof *backfill ? backfill->size : sizeof *backfill; /* It may grow. */
    memcpy(&self->next, backfill, size);
    if (self->limit)
        self->next.position = (weft_buf){0};
    WEFT_TRY(gate_enter(backfill->table, NULL, error));
    request_begin(&self->request, (client_info){.user = "", .address = ""});
    self->request.view.now = clock_sure_seconds(); /* What is only hidden may yet come back. */
    self->table = table_present(backfill->table);
    weft_status status = inside_gate(self, error);
    gate_leave(backfill->table);
    request_note(&self->request, status, error);
    request_end(&self->request);
    doubts_note_backfill(backfill->table, self->plugin, status == WEFT_OK && self->limit && self->next.done);

    if (self->limit) {
        weft_buf_free(status == WEFT_OK ? &backfill->position : &self->next.position);
        if (status == WEFT_OK)
            memcpy(backfill, &self->next, size);
    }
    return status;
}

weft_status backfill_step(weft_plugin *plugin, weft_backfill *backfill, size_t limit, weft_error *error) {
    return run(&(pass){.plugin = plugin, .backfill = backfill, .limit = limit ? limit : 1}, error);
}

weft_status backfill_rows(weft_plugin *plugin, weft_backfill *backfill, const weft_bytes *const *keys,
                          size_t count, weft_error *error) {
    return run(&(pass){.plugin = plugin, .backfill = backfill, .keys = keys, .count = count}, error);
}
