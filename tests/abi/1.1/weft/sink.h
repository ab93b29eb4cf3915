/* Sinks: where the trigger plugin delivers changes. A sink is a plugin whose `configure` calls
 *
 *     weft->service->provide(plugin, WEFT_SINK_SERVICE, WEFT_SINK_VERSION, &sink);
 *
 * The trigger plugin keeps the log, the order, the retries and the changes set aside. For each
 * trigger that names the sink it calls
 *
 *     configure               as the YAML is loaded, also by `weft check`; then
 *       takes_tables, target, is_mirror, check
 *     connect                 once there is a table, and again after every outage
 *       prepare               before the first change of each shape
 *       apply                 for each batch, in commit order
 *       probe                 every few seconds, between batches and while there are none
 *       verify                for `weft trigger verify` and in the background, between batches
 *     disconnect
 *     destroy                 after every `configure`
 *
 * Caveats
 *
 * - One trigger's calls never overlap, and those from `connect` to `disconnect` are on one thread.
 *   Several triggers run at once, so guard what they share. In a reload, a trigger's old `self` has
 *   disconnected before its new one connects.
 * - A call may block, but a reload or a stop waits for it: see weft_link's `task`.
 * - A failure is an outage: `disconnect` follows, and the same changes come again later, for as long
 *   as it takes. The exception is WEFT_INVALID from `apply`, which says that some change of the batch
 *   can never be accepted. The batch then comes again in halves, on the same connection, until that
 *   change is alone and can be set aside.
 * - Changes that were accepted can come again too, in order, unless the sink keeps its position.
 * - All that is passed in is the trigger's. It lives until the call returns, unless it says otherwise.
 * - Messages go to the log and to status, so keep secrets out of them.
 *
 * For an SQL database, see sink_sql.h. */
#ifndef WEFT_SINK_H
#define WEFT_SINK_H

#include <inttypes.h>
#include <weft/table.h>
#include <weft/value.h>

#define WEFT_SINK_SERVICE "trigger.sink"
#define WEFT_SINK_VERSION 1

/* The columns that a trigger carried when a change was made, in the order of SELECT *. A shape and
 * its names and types live until `destroy`, and equal shapes are the same pointer. */
typedef struct weft_shape {
    size_t size;
    const char *keyspace;
    const char *table;

    /* The first `partition_key_count` columns are the partition key, and the first `key_count` the
     * primary key. Each array has `column_count` items. */
    size_t partition_key_count, key_count, column_count;
    const char *const *names;
    const weft_type *const *types;
    const weft_role *roles;
} weft_shape;

/* Where a change stands. Numbers rise within a stream, and a trigger begins a new stream when it finds
 * that its numbers have been used before, as after a backup is restored. A stream also tells which
 * data it came from: see weft_link's `claim`. */
typedef struct weft_position {
    uint64_t stream; /* Never 0. */
    uint64_t number;
    int64_t time; /* Of the commit, in microseconds since 1970. */
} weft_position;

/* Later releases may add kinds: pass over those that you do not know. */
typedef enum weft_event_kind {
    WEFT_EVENT_INSERT,
    WEFT_EVENT_UPDATE, /* Also when some of a row's cells expire. */
    WEFT_EVENT_DELETE,
    WEFT_EVENT_EXPIRE,
    WEFT_EVENT_TRUNCATE, /* Also DROP TABLE. */

    /* Every row of the table comes between these two, copied or changed, so at the end a mirror
     * removes the rows that did not. A copy that is given up has no end: another begins. */
    WEFT_EVENT_COPY_BEGIN,
    WEFT_EVENT_COPY_END,
} weft_event_kind;

/* A change, as a sink receives it. */
typedef struct weft_event {
    size_t size;
    weft_event_kind kind;
    weft_position position;
    const weft_shape *shape;

    /* Values by position in the shape: `key_count` of them in `key`, and all in the others. `key` is
     * NULL unless this is the change of a row; the others, also where the row did not, or does not,
     * exist. A row shows its partition's static values, but does not change when they do. */
    const weft_bytes *key, *before, *after;

    bool is_static; /* Of a partition's static columns: the clustering and regular values are null. */
    bool copied;    /* The row as a copy or a replay found it, with no `before`. */
    bool replayed;  /* It stands for a change that was set aside. */

    /* Of a copy's beginning and end: whether it is a new trigger's first, and a number above which
     * are all of its rows. */
    bool first_copy;
    uint64_t copy_after;

    /* Since ABI 1.1. */

    /* With its position's number, the change's id. No other change has that, even where a copy of the
     * data directory was put back unnoticed. */
    uint64_t id_prefix;

    /* Of a copy's end: the keys of rows whose change was set aside. A mirror keeps
     * these as they are, though the copy did not bring them. A static row's has null clustering values. */
    const weft_bytes *const *spared;
    size_t spared_count;

    /* Of a client's write: its login, "" without one, and a timeuuid that all changes of its batch share.
     * Both are null for any other change, such as an expiry or a row of a copy. */
    weft_bytes user, batch;
} weft_event;

/* A batch. It is all of the shape last prepared, and a change that is not of a row comes alone. With
 * several tables, each change is of the shape last prepared for its table, and a TRUNCATE can come among
 * the rows. */
typedef struct weft_delivery {
    size_t size;
    const weft_event *const *events;
    size_t count;          /* At least 1, unless the sink keeps its position. */
    weft_position through; /* Where the sink stands once it has taken them. */

    /* Since ABI 1.1. For a target that takes external versions: `events[i]` has this plus i. They are
     * above those of every earlier call, even one with the same changes, so a request that was given up
     * loses to all that follow it. They keep up with the clock, in microseconds since 1970, and so rise
     * across streams and hosts too; where a clock was wrong, see weft_link's `version_floor`. */
    int64_t version;
} weft_delivery;

typedef enum weft_difference {
    WEFT_ROW_MISSING, /* The table has it, and the target does not. */
    WEFT_ROW_DIFFERS,
    WEFT_ROW_STRAY, /* The target has it, and the table does not. */
} weft_difference;

typedef enum weft_verify_stage {
    /* From here, note the key of each row that `apply` writes or that is compared. `disconnect`, or
     * another beginning, gives a verification up. */
    WEFT_VERIFY_BEGIN,
    /* Compare `rows` with the target, and report each that is missing or differs. Every change before
     * they were read has been applied, and none after. To repair one, the trigger calls `apply`. */
    WEFT_VERIFY_ROWS,
    /* Report as strays the trigger's rows that were not noted, and with `repair` remove them. */
    WEFT_VERIFY_END,
    /* Comes once, before the first row is repaired. A sink may ignore it. */
    WEFT_VERIFY_REPAIR,
} weft_verify_stage;

/* One step of comparing a target with its table. */
typedef struct weft_verification {
    size_t size;
    weft_verify_stage stage;
    const weft_shape *shape; /* The one last prepared for its table. */
    bool repair;
    int64_t version; /* As a delivery's, for removing strays. */

    const weft_event *const *rows; /* As a copy brings them. */
    size_t count;

    /* `row` is one of `rows`. A stray has NULL there, and in `key` its key as the target spells it. */
    void (*report)(const struct weft_verification *step, weft_difference difference, const weft_event *row,
                   const char *key);

    /* Nobody asked for this one, and it may take hours. A sink that has a cheaper way to notice strays need
     * not note keys. */
    bool in_background;
} weft_verification;

/* What a trigger and its sink tell each other. It lives from `connect` until `disconnect`, and what
 * the sink sets starts as zeros. */
typedef struct weft_link {
    size_t size;

    const char *trigger; /* Its name, with which a sink can mark what it holds. */

    /* The trigger's task. A call that waits should fail soon after weft->task->cancelled(task). */
    weft_task *task;

    /* Set by `connect`, in a sink that stores `through` atomically with each delivery; `position` is
     * the last one stored, or zeros. Each change then comes exactly once, and a sink that has lost
     * some, or is ahead of the log, is copied to again. Where a repeat does no harm, it is enough to
     * store `through` after the changes, before `apply` returns. */
    bool keeps_position;
    weft_position position;

    /* Set by `connect`, in a sink that holds rows and cannot make them follow some kind of ALTER. It
     * is copied to again after one. */
    bool cannot_narrow; /* A column is dropped or renamed. */
    bool cannot_retype; /* A user type in a column gains or renames a field. */

    /* Set by a call that fails, to put off the next attempt. */
    uint32_t retry_after_milliseconds;

    /* Since ABI 1.1. The functions are for the sink's callbacks, on their thread. */

    /* The trigger's stream, with which a sink marks its target. It can change once `connect` returns. */
    uint64_t stream;

    /* Call this with the stream that the target is marked with, or 0, before changing anything there. It
     * fails if that is another trigger's, or that of another host with the same YAML, and the error names the
     * command that hands the target over: pass it on. If it succeeds for a stream that is not the
     * trigger's, a copy follows. The `position` of a sink that keeps one is checked in any case. */
    weft_status (*claim)(struct weft_link *link, uint64_t stream, weft_error *error);

    /* Says that the target has lost rows, or been replaced, and so needs a copy. The wish is on disk when
     * this returns, so call it before mending what showed the loss. It costs nothing while a copy has yet
     * to begin, or if nothing was ever delivered. */
    weft_status (*want_copy)(struct weft_link *link, weft_error *error);

    /* Set at any time, by a sink that meets a version above those that it is given. Later ones pass it. */
    int64_t version_floor;

    /* Set by `probe`, for as long as the target shows that somebody else has written its rows. Status says
     * so, and a copy follows in a few seconds, which a copy's beginning or a repair's end makes needless. */
    bool edited;

    /* Returns a link for the target of one table, which lives as long as this one. Its `claim`, `want_copy`
     * and `edited` speak of that table alone. For a trigger of one table it is this link. */
    struct weft_link *(*for_table)(struct weft_link *link, const weft_shape *shape);
} weft_link;

/* `configure` is required, and so is `apply` or `sql`. The struct must last as long as the plugin. */
typedef struct weft_sink {
    size_t size;

    /* Reads the mapping under "with" in the trigger's `entry`, and returns the `self` that the other
     * callbacks receive. `provider` is the sink plugin's own `self`. As in plugin.h, it has no side
     * effects and reports mistakes through weft->config, and nodes live until `destroy`. */
    void *(*configure)(void *provider, const weft_node *entry);

    /* Holds the settings against the table, if there is one yet, through weft->config->doubt. */
    void (*check)(void *self, const weft_shape *shape);

    /* Opens what the sink writes to, and fills in `link`. `disconnect` follows, even if it fails. */
    weft_status (*connect)(void *self, weft_link *link, weft_error *error);

    /* Makes ready for rows of this shape: after `connect`, even with nothing to deliver, and in its
     * turn after an ALTER. The sink may be ready already, and the shape may be another table's. */
    weft_status (*prepare)(void *self, const weft_shape *shape, weft_error *error);

    /* Succeeds only when the changes are safe: they then leave the log. */
    weft_status (*apply)(void *self, const weft_delivery *delivery, weft_error *error);

    /* Undoes as much of `connect` as was done, and abandons what a failed call left half done. */
    void (*disconnect)(void *self);

    /* Frees `self`, even if `configure` found mistakes. */
    void (*destroy)(void *self);

    /* NULL, or an SQL dialect, which takes the place of `check`, `prepare`, `apply`, `is_mirror` and
     * `verify`. */
    const struct weft_sql_dialect *sql;

    /* Since ABI 1.1. */

    /* Appends a name for what the trigger of this table writes to, the same however the settings spell
     * it; or nothing, if triggers can share that. Two triggers with one sink and one name are a mistake
     * in the YAML. It is never shown. A dialect names its database, and the mirror adds the table. */
    void (*target)(void *self, const char *keyspace, const char *table, weft_buf *out);

    /* Whether the target holds only the table's present rows, so that a copy makes it whole. Only then
     * is a backlog past `log_limit` dropped by default. */
    bool (*is_mirror)(void *self);

    /* Looks whether the target is still there, and as the sink left it. Called only after `prepare`. If
     * not, it calls the link's `want_copy`, or fails and leaves the mending to `connect`. */
    weft_status (*probe)(void *self, weft_error *error);

    /* Takes one step of a verification. Any failure ends that, and is an outage; but WEFT_INVALID at the end
     * of one in the background says only that strays cannot be removed. */
    weft_status (*verify)(void *self, const weft_verification *step, weft_error *error);

    /* Whether the sink, as it is set, can serve a trigger with `tables`. If so, `target` is called as each
     * table joins, from any thread, and must use only the settings. */
    bool (*takes_tables)(void *self);

    /* With several tables: those of a lower rank are copied first. Called only after `connect`. */
    int (*rank)(void *self, const weft_shape *shape);

    /* `apply` takes all of a delivery or nothing, so a client's batch is never spread over two. */
    bool is_atomic;

    /* It is no mirror, since it keeps each change too, but a copy mends the rows that it holds. So it is
     * given one for writes that the log is known to have missed. */
    bool holds_rows;

    size_t usual_batch; /* Where the YAML gives no `batch`; 0 for 1,000. */
} weft_sink;

/* As JSON and `weft trigger tail` name it. */
static inline const char *weft_event_kind_name(weft_event_kind kind) {
    static const char *const names[] = {"insert",   "update",     "delete",  "expire",
                                        "truncate", "copy_begin", "copy_end"};
    return (size_t)kind < WEFT_COUNT(names) ? names[kind] : "unknown";
}

/* Whether a value that is not empty is NaN, an infinity, or a timestamp before the year 1. */
static inline bool weft_select_json_loses(weft_kind kind, weft_bytes value) {
    const int64_t year_1 = -62135596800000;
    if (kind == WEFT_TIMESTAMP)
        return weft_bytes_int(value) < year_1;
    int64_t exponent = kind == WEFT_FLOAT ? 0x7f800000 : 0x7ff0000000000000; /* All of its bits. */
    return (kind == WEFT_FLOAT || kind == WEFT_DOUBLE) && (weft_bytes_int(value) & exponent) == exponent;
}

/* A reader of a value with parts, in which a vector is a list. That is made in `room`, an empty buffer
 * for the caller to free. Since ABI 1.1. */
static inline weft_reader weft_sink_elements(const weft_type *type, weft_bytes value, weft_buf *room) {
    weft_reader reader = {value, false};
    if (value.len && weft->type->kind(type) == WEFT_VECTOR) {
        weft->value->vector_as_list(type, value, room);
        reader.rest = weft_buf_bytes(room);
    }
    return reader;
}

/* Appends a value as JSON: that of SELECT JSON, but for what that loses. NaN and the infinities, and
 * timestamps before the year 1, are strings as people read them. */
static inline void weft_sink_json(const weft_type *type, weft_bytes value, weft_buf *out) {
    weft_kind kind = weft->type->kind(type);
    if (value.len && weft_select_json_loses(kind, value)) {
        weft_buf_add_str(out, "\"");
        weft->value->text(type, value, out);
        weft_buf_add_str(out, "\"");
        return;
    }
    if (!value.len || kind < WEFT_LIST) {
        weft->value->json(type, value, out);
        return;
    }

    bool has_fields = kind == WEFT_TUPLE || kind == WEFT_UDT,
         is_object = kind == WEFT_MAP || kind == WEFT_UDT;
    weft_buf name = {NULL, 0, 0}, list = {NULL, 0, 0};
    weft_reader reader = weft_sink_elements(type, value, &list);
    size_t count = has_fields ? SIZE_MAX : (size_t)weft_read_int(&reader, 4);
    const weft_type *element = NULL;
    weft_buf_add_str(out, is_object ? "{" : "[");
    for (size_t i = 0;
         i < count && (element = weft->type->parameter(type, has_fields ? i : kind == WEFT_MAP)); i++) {
        weft_buf_add_str(out, i ? ", " : "");
        name.len = 0;
        if (kind == WEFT_MAP) {
            weft_sink_json(weft->type->parameter(type, 0), weft_read_value(&reader), &name);
        } else if (kind == WEFT_UDT) {
            const char *field = weft->type->field_name(type, i);
            weft_buf_printf(&name, strpbrk(field, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") ? "\"%s\"" : "%s", field);
        }
        if (kind == WEFT_MAP && name.data[0] == '"')
            weft_buf_add(out, weft_buf_bytes(&name));
        else if (is_object)
            weft->value->json(weft->type->scalar(WEFT_TEXT), weft_buf_bytes(&name), out);
        weft_buf_add_str(out, is_object ? ": " : "");
        weft_sink_json(element, reader.rest.len ? weft_read_value(&reader) : WEFT_NULL, out);
    }
    weft_buf_add_str(out, is_object ? "}" : "]");
    weft_buf_free(&name);
    weft_buf_free(&list);
}

/* Appends `"name":value` for the first `count` columns, with commas between. `roles` has the bit
 * 1 << role set for each role to include. */
static inline void weft_shape_json_members(const weft_shape *shape, const weft_bytes *values, size_t count,
                                           unsigned roles, weft_buf *out) {
    const weft_type *text = weft->type->scalar(WEFT_TEXT);
    for (size_t i = 0, written = 0; i < count; i++) {
        if (!(roles & 1U << shape->roles[i]))
            continue;
        weft_buf_add_str(out, written++ ? "," : "");
        weft->value->json(text, weft_bytes_str(shape->names[i]), out);
        weft_buf_add_str(out, ":");
        weft_sink_json(shape->types[i], values[i], out);
    }
}

/* Appends the first `count` values as a JSON object, or null if `values` is NULL. */
static inline void weft_shape_json(const weft_shape *shape, const weft_bytes *values, size_t count,
                                   weft_buf *out) {
    weft_buf_add_str(out, values ? "{" : "null");
    if (values) {
        weft_shape_json_members(shape, values, count, ~0U, out);
        weft_buf_add_str(out, "}");
    }
}

/* The format of a change's id, from its `id_prefix` and its position's number. */
#define WEFT_EVENT_ID "%016" PRIx64 "-%" PRIu64

/* Appends a change as one line of JSON, without the line's end. */
static inline void weft_event_json(const weft_event *event, weft_buf *out) {
    const weft_shape *shape = event->shape;
    weft_position at = event->position;
    uint8_t time[8];
    weft_buf_printf(out, "{\"id\":\"" WEFT_EVENT_ID "\",\"position\":%" PRIu64 ",\"time\":", event->id_prefix,
                    at.number, at.number);
    weft->value->json(weft->type->scalar(WEFT_TIMESTAMP), weft_bytes_from_int(time, at.time / 1000, 8), out);
    /* CQL allows only letters, digits and underscores in these names. */
    weft_buf_printf(out, ",\"table\":\"%s.%s\",\"kind\":\"%s\",\"key\":", shape->keyspace, shape->table,
                    weft_event_kind_name(event->kind));
    weft_shape_json(shape, event->key, shape->key_count, out);
    weft_buf_add_str(out, ",\"before\":");
    weft_shape_json(shape, event->before, shape->column_count, out);
    weft_buf_add_str(out, ",\"after\":");
    weft_shape_json(shape, event->after, shape->column_count, out);
    if (event->batch.data) {
        weft_buf_add_str(out, ",\"user\":");
        weft->value->json(weft->type->scalar(WEFT_TEXT), event->user, out);
        weft_buf_add_str(out, ",\"batch\":");
        weft->value->json(weft->type->scalar(WEFT_TIMEUUID), event->batch, out);
    }
    weft_buf_add_str(out, event->is_static ? ",\"static\":true" : "");
    weft_buf_add_str(out, event->copied ? ",\"copied\":true" : "");
    weft_buf_add_str(out, event->replayed ? ",\"replayed\":true}" : "}");
}

/* Appends a setting's text with the table's names in place of {keyspace} and {table}. Since ABI 1.1. */
static inline void weft_sink_fill_in(const char *text, const char *keyspace, const char *table,
                                     weft_buf *out) {
    const char *const names[][2] = {{"{keyspace}", keyspace}, {"{table}", table}};
    while (*text) {
        size_t i = 0;
        while (i < WEFT_COUNT(names) && strncmp(text, names[i][0], strlen(names[i][0])) != 0)
            i++;
        weft_buf_add(out, i < WEFT_COUNT(names) ? weft_bytes_str(names[i][1]) : weft_bytes_of(text, 1));
        text += i < WEFT_COUNT(names) ? strlen(names[i][0]) : 1;
    }
}

/* Overwrites each occurrence of `secret`, which may be NULL, in a text that is about to be shown. */
static inline void weft_hide_secret(char *text, const char *secret) {
    size_t len = secret ? strlen(secret) : 0;
    for (char *found = text; len && (found = strstr(found, secret)); found += len)
        memset(found, '*', len);
}

#endif
