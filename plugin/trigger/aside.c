/* Changes that a sink can never accept. Each is stored under its number, as
 *
 *     version:1  time:8  reason  the log's entry
 *
 * A replay does not send the stored change, which may be stale by then. It reads the row under its
 * lock and logs what it finds, so it falls into order with the row's other changes. */
#include "trigger.h"

enum { ASIDE_VERSION = 1, MOST_SET_ASIDE = 10000, MOST_REPLAYED_TOGETHER = 50000, PAGE = 50 };

static weft_bytes key_of(const trigger *self, uint64_t number, weft_arena *arena) {
    return weft_bytes_str(weft_arena_printf(arena, "%s%020" PRIu64, self->aside_prefix, number));
}

static weft_status scan(trigger *self, uint64_t after, weft_pair **pairs, size_t *count, weft_arena *arena,
                        weft_error *error) {
    return weft->state->scan(self->plugin, weft_bytes_str(self->aside_prefix), key_of(self, after, arena),
                             PAGE, pairs, count, arena, error);
}

static uint64_t number_in(const trigger *self, weft_bytes key, weft_arena *arena) {
    return strtoull(weft_arena_printf(arena, "%.*s", WEFT_FMT(key)) + strlen(self->aside_prefix), NULL, 10);
}

weft_status aside_count(trigger *self, weft_error *error) {
    weft_status status = WEFT_OK;
    uint64_t after = 0;
    for (size_t count = PAGE; status == WEFT_OK && count;) {
        weft_arena arena = {0};
        weft_pair *pairs = NULL;
        status = scan(self, after, &pairs, &count, &arena, error);
        if (status == WEFT_OK && count) {
            self->aside_count += (int64_t)count;
            after = number_in(self, pairs[count - 1].key, &arena);
        }
        weft_arena_free(&arena);
    }
    return status;
}

static weft_status put(trigger *self, const logged *const *changes, size_t count, const char *reason,
                       weft_arena *arena, weft_error *error) {
    uint64_t first = changes[0]->event.position.number;
    weft_bytes earlier = WEFT_NULL;
    WEFT_TRY(weft->state->get(self->plugin, key_of(self, first, arena), &earlier, arena, error));
    if (earlier.data)
        return WEFT_OK; /* They have been delivered again. */
    if (self->aside_count >= MOST_SET_ASIDE)
        return weft_fail(error, WEFT_FAILED,
                         "%d changes are set aside already, so this one waits for a replay: %s",
                         MOST_SET_ASIDE, reason);

    weft_batch *batch = weft->batch->begin(self->plugin);
    for (size_t i = 0; i < count; i++) {
        weft_position at = changes[i]->event.position;
        weft_buf value = {0};
        weft_buf_add_int(&value, ASIDE_VERSION, 1);
        weft_buf_add_int(&value, at.time, 8);
        weft_buf_add_value(&value, weft_bytes_str(reason));
        entry_encode(changes[i], &value);
        weft->state->put(batch, key_of(self, at.number, arena), weft_buf_bytes(&value));
        weft_buf_free(&value);
    }
    WEFT_TRY(weft->batch->commit(batch, true, error));
    self->aside_count += (int64_t)count;
    weft->plugin->say(self->plugin, WEFT_WARNING, "%s: change %" PRIu64 " is set aside: %s", self->name,
                      first, reason);
    return WEFT_OK;
}

weft_status aside_put(trigger *self, const logged *const *changes, size_t count, const char *reason,
                      weft_error *error) {
    weft_arena arena = {0};
    weft_status status = put(self, changes, count, reason, &arena, error);
    weft_arena_free(&arena);
    return status;
}

weft_status aside_read(trigger *self, uint64_t after, aside **items, size_t *count, weft_arena *arena,
                       weft_error *error) {
    weft_pair *pairs = NULL;
    WEFT_TRY(scan(self, after, &pairs, count, arena, error));
    *items = WEFT_ARENA_NEW(arena, aside, *count);
    uint64_t stream = trigger_record(self).stream;
    for (size_t i = 0; i < *count; i++) {
        weft_reader reader = {pairs[i].value};
        bool known = weft_read_int(&reader, 1) == ASIDE_VERSION;
        weft_entry entry = {number_in(self, pairs[i].key, arena), weft_read_int(&reader, 8)};
        (*items)[i].reason = weft_read_value(&reader);
        entry.data = known && !reader.failed ? reader.rest : WEFT_NULL;
        WEFT_TRY(entry_decode(&self->shapes, &entry, stream, &(*items)[i].change, arena, error));
    }
    return WEFT_OK;
}

weft_status aside_read_batches(trigger *self, uint64_t after, aside **items, size_t *count, weft_arena *arena,
                               weft_error *error) {
    *items = NULL;
    *count = 0;
    for (size_t read = PAGE; read && (*count < PAGE || !self->sole);) {
        aside *page = NULL;
        WEFT_TRY(aside_read(self, after, &page, &read, arena, error));
        for (size_t i = 0; i < read; i++) {
            if (*count >= PAGE &&
                !entry_same_batch(&(*items)[*count - 1].change.event, &page[i].change.event))
                return WEFT_OK;
            after = page[i].change.event.position.number;
            WEFT_ARENA_PUSH(arena, *items, *count, page[i]);
        }
    }
    return WEFT_OK;
}

/* A page that still waits is delivered with this one, unless a long backlog lies between them. */
void aside_begin_replay(trigger *self) {
    uint64_t last = weft->log->extent(self->log).last;
    if (self->position >= self->replay_through || last - self->replay_after > MOST_REPLAYED_TOGETHER)
        self->replay_after = last;
}

void aside_end_replay(trigger *self) {
    self->replay_through = weft->log->extent(self->log).last;
}

/* The row of an earlier change has either come with the copy or left the table. A delete is the exception:
 * the sink would refuse the copy's end as it did that. */
static bool must_be_spared(const logged *change, const logged *copy_end) {
    const weft_event *event = &change->event;
    return event->key && logged_shape(change)->table_id == logged_shape(copy_end)->table_id &&
           (event->position.number > copy_end->event.copy_after || !event->after);
}

weft_status aside_spare(trigger *self, logged *copy_end, weft_arena *arena, weft_error *error) {
    weft_event *end = &copy_end->event;
    const weft_bytes **keys = NULL;
    size_t spared = 0;
    weft_status status = WEFT_OK;
    uint64_t after = 0;
    for (size_t count = PAGE; status == WEFT_OK && count;) {
        weft_arena page = {0};
        aside *items = NULL;
        status = aside_read(self, after, &items, &count, &page, error);
        for (size_t i = 0; status == WEFT_OK && i < count; i++) {
            const logged *change = &items[i].change;
            after = change->event.position.number;
            if (must_be_spared(change, copy_end))
                WEFT_ARENA_PUSH(arena, keys, spared,
                                entry_copy_values(change->event.key, end->shape->key_count, arena));
        }
        weft_arena_free(&page);
    }
    end->spared = keys;
    end->spared_count = spared;
    return status;
}

static void remove_in(trigger *self, const aside *item, weft_batch *batch) {
    weft_arena arena = {0};
    weft->state->put(batch, key_of(self, item->change.event.position.number, &arena), WEFT_NULL);
    weft_arena_free(&arena);
}

/* The task and a command can both come to one change. */
weft_status aside_discard(trigger *self, const aside *item, weft_error *error) {
    weft_arena arena = {0};
    weft_bytes stored = WEFT_NULL;
    weft_status status = weft->state->get(
        self->plugin, key_of(self, item->change.event.position.number, &arena), &stored, &arena, error);
    weft_arena_free(&arena);
    if (status != WEFT_OK || !stored.data)
        return status;
    weft_batch *batch = weft->batch->begin(self->plugin);
    remove_in(self, item, batch);
    WEFT_TRY(weft->batch->commit(batch, false, error));
    self->aside_count--;
    return WEFT_OK;
}

typedef struct replay {
    member *member;
    const aside *item;
    bool superseded;
} replay;

static void visit(void *context, const weft_change *change) {
    replay *self = context;
    const weft_event *old = &self->item->change.event;
    logged found;
    if (!capture_describe(self->member, change, &found))
        return;
    self->superseded =
        found.event.shape != old->shape || !entry_rows_equal(old->shape, old->after, found.event.after);
    if (!self->superseded)
        found = self->item->change;
    found.event.replayed = true;
    found.event.user = self->superseded ? weft_bytes_str("") : old->user;
    found.event.batch = old->batch;
    trigger_log(self->member->trigger, &found, weft->change->batch(change));
}

static void finish(void *context, const weft_backfill *backfill, weft_batch *batch) {
    const replay *self = context;
    remove_in(self->member->trigger, self->item, batch);
}

weft_status aside_replay(trigger *self, const aside *item, const char **outcome, weft_error *error) {
    const weft_shape *of = item->change.event.shape;
    member *source = member_named(self, of->keyspace, of->table);
    const binding *bound = source->binding;
    if (!item->change.event.key) {
        *outcome = "the table is copied again";
        WEFT_TRY(member_resync(source, RESYNC_REPLAY, error));
        return aside_discard(self, item, error);
    }
    if (source->out_of_date || (bound && !bound->table))
        return weft_fail(error, WEFT_UNAVAILABLE, "trigger %s is not following its table; see `list`",
                         self->name);
    if (!bound || bound->shape->table_id != logged_shape(&item->change)->table_id) {
        *outcome = "not sent: its table is gone";
        return aside_discard(self, item, error);
    }

    replay context = {source, item};
    weft_backfill backfill = {sizeof backfill, bound->table, visit, finish, &context, .prefers_live = true};
    weft_status status = weft->backfill->rows(self->plugin, &backfill, &item->change.event.key, 1, error);
    weft_buf_free(&backfill.position);
    self->aside_count -= status == WEFT_OK;
    *outcome = context.superseded ? "the row is sent as it is now" : "sent again";
    return status;
}
