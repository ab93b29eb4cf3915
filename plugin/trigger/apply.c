/* Applying a delivery to a mirror, in one transaction with its position. */
#include "mirror.h"

weft_status mirror_advance(mirror *self, weft_position to, weft_error *error) {
    weft_sql_statement move =
        sql_row(self, "ttiiiii", self->id, self->trigger_name, (int64_t)self->position.stream,
                (int64_t)self->position.number, (int64_t)to.stream, (int64_t)to.number, to.time);
    WEFT_TRY(sql_run(
        self, "UPDATE weft_mirrors SET stream = given.c5, position = given.c6, committed = given.c7 FROM",
        "WHERE mirror = given.c1 AND trigger_name = given.c2 AND stream = given.c3 AND position = given.c4 "
        "RETURNING format",
        &move, error));
    if (!move.result_count)
        return weft_fail(error, WEFT_FAILED,
                         "something else has written the mirror %s; is a second host or trigger using it?",
                         self->quoted_table);
    return WEFT_OK;
}

static weft_status check_values(const mirror *self, const weft_shape *of, const weft_bytes *values,
                                size_t count, weft_error *error) {
    for (size_t i = 0; i < count; i++) {
        bool in_key = i < of->key_count, is_null = weft_sql_is_null(of->types[i], values[i]);
        if (is_null && in_key && values[i].data)
            return weft_fail(error, WEFT_INVALID, "column %s: a key in SQL cannot be an empty value",
                             of->names[i]);
        if (!is_null && self->sql->holds &&
            self->sql->holds(of->types[i], values[i], in_key, error) != WEFT_OK)
            return weft_fail(error, WEFT_INVALID, "column %s: %s", of->names[i], error->message);
    }
    return WEFT_OK;
}

/* Every change is checked, even one that a later one of its batch replaces, so that what is set
 * aside does not depend on timing. */
static weft_status check_rows(const mirror *self, const weft_delivery *delivery, weft_error *error) {
    for (size_t i = 0; i < delivery->count; i++) {
        const weft_event *event = delivery->events[i];
        if (event->after)
            WEFT_TRY(check_values(self, event->shape, event->after, event->shape->column_count, error));
    }
    return WEFT_OK;
}

static int compare_keys(const weft_event *a, const weft_event *b) {
    int order = 0;
    for (size_t i = 0; !order && i < a->shape->key_count; i++)
        order = weft_bytes_compare(a->key[i], b->key[i]);
    return order;
}

static int by_key_then_position(const void *left, const void *right) {
    const weft_event *a = *(const weft_event *const *)left, *b = *(const weft_event *const *)right;
    int order = compare_keys(a, b);
    return order ? order
                 : (a->position.number > b->position.number) - (a->position.number < b->position.number);
}

/* The last change of each row in a batch, by what must be done about it. */
typedef struct net_effect {
    weft_sql_statement deletes, upserts, statics;
} net_effect;

static void add_row(mirror *self, weft_sql_statement *to, const weft_bytes *values) {
    const weft_bytes **rows = (const weft_bytes **)to->rows;
    WEFT_ARENA_PUSH(&self->scratch, rows, to->row_count, values);
    to->rows = rows;
}

static const weft_bytes *static_values(mirror *self, const weft_event *event) {
    if (event->after)
        return event->after;
    weft_bytes *nulls = WEFT_ARENA_NEW(&self->scratch, weft_bytes, event->shape->column_count);
    return memcpy(nulls, event->key, event->shape->key_count * sizeof *nulls);
}

static net_effect net_effect_of(mirror *self, const weft_delivery *delivery) {
    size_t count = delivery->count;
    const weft_event **sorted = WEFT_ARENA_NEW(&self->scratch, const weft_event *, count);
    qsort(memcpy(sorted, delivery->events, count * sizeof *sorted), count, sizeof *sorted,
          by_key_then_position);

    const weft_shape *of = sorted[0]->shape;
    net_effect net = {.deletes = {.types = of->types, .width = of->key_count},
                      .upserts = {.types = of->types, .width = of->column_count},
                      .statics = {.types = of->types, .width = of->column_count}};
    for (size_t i = 0; i < count; i++) {
        const weft_event *event = sorted[i];
        weft_error ignored;
        if (i + 1 < count && compare_keys(event, sorted[i + 1]) == 0)
            continue;
        if (!event->after && check_values(self, of, event->key, of->key_count, &ignored) != WEFT_OK)
            continue; /* The mirror cannot have had this row. */
        if (event->is_static)
            add_row(self, &net.statics, static_values(self, event));
        else if (event->after)
            add_row(self, &net.upserts, event->after);
        else
            add_row(self, &net.deletes, event->key);
    }
    return net;
}

static weft_status delete_rows(mirror *self, weft_sql_statement *rows, weft_error *error) {
    const char *key = sql_each(self, &self->layout, 0, self->layout.key_count, "@", ", ");
    return sql_run(self,
                   weft_arena_printf(&self->scratch, "DELETE FROM %s WHERE (%s) IN (SELECT * FROM",
                                     self->quoted_table, key),
                   ")", rows, error);
}

static weft_status upsert_rows(mirror *self, weft_sql_statement *rows, weft_error *error) {
    const layout *columns = &self->layout;
    size_t keys = columns->key_count;
    const char *insert =
        weft_arena_printf(&self->scratch, "INSERT INTO %s AS mirror (%s) SELECT * FROM", self->quoted_table,
                          sql_each(self, columns, 0, columns->count, "@", ", "));
    const char *update = weft_arena_printf(
        &self->scratch, "WHERE true ON CONFLICT (%s) DO %s %s", sql_each(self, columns, 0, keys, "@", ", "),
        keys < columns->count ? "UPDATE SET" : "NOTHING",
        sql_each(self, columns, keys, columns->count, "@ = excluded.@", ", "));
    WEFT_TRY(sql_run(self, insert, update, rows, error));
    if (!self->sweeping)
        return WEFT_OK;
    rows->width = keys;
    return sql_run(self, weft_arena_printf(&self->scratch, "INSERT INTO %s SELECT * FROM", self->seen_table),
                   "WHERE true ON CONFLICT DO NOTHING", rows, error);
}

static weft_status update_statics(mirror *self, const weft_shape *of, weft_sql_statement *rows,
                                  weft_error *error) {
    size_t end = of->key_count; /* In the order of SELECT *, static columns follow the key. */
    while (end < of->column_count && of->roles[end] == WEFT_STATIC)
        end++;
    if (end == of->key_count) /* A replay, after the last of them was dropped. */
        return WEFT_OK;
    const char *update =
        weft_arena_printf(&self->scratch, "UPDATE %s AS mirror SET %s FROM", self->quoted_table,
                          sql_each(self, &self->layout, of->key_count, end, "@ = given.c#", ", "));
    const char *where = weft_arena_printf(
        &self->scratch, "WHERE %s",
        sql_each(self, &self->layout, 0, of->partition_key_count, "mirror.@ = given.c#", " AND "));
    return sql_run(self, update, where, rows, error);
}

/* Static values go last, since a row carries them only as they were when it changed. */
static weft_status apply_rows(mirror *self, const weft_delivery *delivery, weft_error *error) {
    net_effect net = net_effect_of(self, delivery);
    if (net.deletes.row_count)
        WEFT_TRY(delete_rows(self, &net.deletes, error));
    if (net.upserts.row_count)
        WEFT_TRY(upsert_rows(self, &net.upserts, error));
    return net.statics.row_count ? update_statics(self, delivery->events[0]->shape, &net.statics, error)
                                 : WEFT_OK;
}

/* The mirror keeps its rows during a copy. If it has any, the keys that come are noted. */
static weft_status begin_copy(mirror *self, weft_error *error) {
    size_t keys = self->layout.key_count;
    WEFT_TRY(sql_do(self, error, "DROP TABLE IF EXISTS %s", self->seen_table));
    WEFT_TRY(sql_has_rows(self, "1 = 1", &self->sweeping, error));
    if (!self->sweeping)
        return WEFT_OK;
    return sql_do(self, error, "CREATE TABLE %s (%s, PRIMARY KEY (%s))", self->seen_table,
                  sql_each(self, &self->layout, 0, keys, "c# %", ", "),
                  sql_each(self, &self->layout, 0, keys, "c#", ", "));
}

static weft_status end_copy(mirror *self, weft_error *error) {
    if (!self->sweeping)
        return WEFT_OK;
    self->sweeping = false;
    WEFT_TRY(sql_do(self, error,
                    "DELETE FROM %s AS mirror WHERE NOT EXISTS (SELECT 1 FROM %s AS seen WHERE %s)",
                    self->quoted_table, self->seen_table,
                    sql_each(self, &self->layout, 0, self->layout.key_count, "seen.c# = mirror.@", " AND ")));
    return sql_do(self, error, "DROP TABLE %s", self->seen_table);
}

static weft_status apply_changes(mirror *self, const weft_delivery *delivery, weft_error *error) {
    WEFT_TRY(mirror_advance(self, delivery->through, error));
    if (!delivery->count)
        return WEFT_OK;
    switch (delivery->events[0]->kind) {
    case WEFT_EVENT_TRUNCATE:
        return sql_do(self, error, "DELETE FROM %s", self->quoted_table);
    case WEFT_EVENT_COPY_BEGIN:
        return begin_copy(self, error);
    case WEFT_EVENT_COPY_END:
        return end_copy(self, error);
    default:
        return apply_rows(self, delivery, error);
    }
}

weft_status mirror_apply(void *context, const weft_delivery *delivery, weft_error *error) {
    mirror *self = context;
    WEFT_TRY(check_rows(self, delivery, error));
    WEFT_TRY(sql_do(self, error, "%s", self->sql->begin));
    weft_status status = sql_end(self, apply_changes(self, delivery, error), error);
    if (status == WEFT_OK)
        self->position = delivery->through;
    /* Only a row can be set aside: the mirror would be wrong for good without anything else. */
    if (status == WEFT_INVALID && !(delivery->count && delivery->events[0]->key))
        return error->status = WEFT_FAILED;
    return status;
}
