/* Reading rows of the table that can be held against the sink while writes go on. They are read under
 * their locks, so the log's last entry at that moment parts the changes that they show from those that
 * they do not, and the sink is then brought exactly that far. */
#include "delivery.h"

enum { STEP_ROWS = 2000, STEP_BYTES = 4 << 20 };

typedef struct reading {
    member *member;
    sample *taken;
    weft_arena *arena;
    size_t bytes;
    bool failed;
    uint64_t last;
} reading;

static void visit(void *context, const weft_change *change) {
    reading *self = context;
    logged found;
    if (!capture_describe(self->member, change, &found)) {
        self->failed = true;
        return;
    }
    weft_event *row = WEFT_ARENA_NEW(self->arena, weft_event, 1);
    *row = found.event;
    row->size = sizeof *row;
    row->id_prefix = self->member->trigger->id_prefix;
    size_t width = row->after ? row->shape->column_count : row->shape->key_count;
    row->key = entry_copy_values(row->after ? row->after : row->key, width, self->arena);
    row->after = row->after ? row->key : NULL;
    for (size_t i = 0; i < width; i++)
        self->bytes += row->key[i].len;
    WEFT_ARENA_PUSH(self->arena, self->taken->rows, self->taken->count, row);
}

static void finish(void *context, const weft_backfill *backfill, weft_batch *batch) {
    reading *self = context;
    self->last = weft->log->extent(self->member->trigger->log).last;
}

static bool is_full(void *context) {
    return ((const reading *)context)->bytes >= STEP_BYTES;
}

static weft_status take(lane *self, weft_backfill *pass, const weft_bytes *const *keys, size_t count,
                        sample *taken, weft_arena *arena, weft_error *error) {
    member *source = self->member;
    weft_plugin *plugin = source->trigger->plugin;
    const binding *bound = source->binding;
    *taken = (sample){0};
    if (!bound || !bound->table || &bound->shape->public != self->prepared)
        return WEFT_OK;
    reading read = {source, taken, arena};
    *pass = (weft_backfill){sizeof *pass,       bound->table,        visit, finish, &read, pass->position,
                            .is_full = is_full, .prefers_live = true};
    weft_status status = keys ? weft->backfill->rows(plugin, pass, keys, count, error)
                              : weft->backfill->step(plugin, pass, STEP_ROWS, error);
    pass->context = NULL;
    if (status != WEFT_OK)
        return source->binding != bound ? WEFT_OK : status; /* A DROP got there first. */

    WEFT_TRY(delivery_catch_up(self, read.last, &taken->is_current, error));
    taken->is_current &= !read.failed && source->binding == bound &&
                         self->prepared == &bound->shape->public && !weft->watch->has_gap(bound->watch);
    for (size_t i = 0; i < taken->count; i++)
        ((weft_event *)taken->rows[i])->position =
            (weft_position){self->delivery->link.stream, read.last, self->delivery->stands_at.time};
    return WEFT_OK;
}

weft_status sample_step(lane *self, weft_backfill *pass, sample *taken, weft_arena *arena,
                        weft_error *error) {
    return take(self, pass, NULL, 0, taken, arena, error);
}

weft_status sample_keys(lane *self, const weft_bytes *const *keys, size_t count, sample *taken,
                        weft_arena *arena, weft_error *error) {
    weft_backfill pass = {0};
    weft_status status = take(self, &pass, keys, count, taken, arena, error);
    weft_buf_free(&pass.position);
    return status;
}
