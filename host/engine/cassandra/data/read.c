/* A slice becomes a list of pieces that one SELECT each can name. They are read in turn until the
 * page is full, and all the slices of a call advance together, a round trip at a time. */
#include "host/engine/cassandra/data/read.h"

#include "hooks/logger.h"
#include "host/engine/cassandra/data/multi_read.h"
#include "host/engine/cassandra/data/selection.h"
#include "host/engine/cassandra/driver/elapsed.h"
#include "host/model/catalog.h"
#include "host/model/clock.h"
#include "host/protocol/frame.h"

enum { LARGEST_FETCH = 1000, PAGE_BYTES = 4 << 20, MISSING_REPLICA_MS = 30000 };

typedef enum piece_kind {
    PIECE_SPAN,       /* Rows of one partition. */
    PIECE_STATICS,    /* Its static row alone. */
    PIECE_SAME_TOKEN, /* The keys that have the same token as one partition, to find those after it. */
    PIECE_TOKENS,     /* The partitions of a range of tokens. */
} piece_kind;

typedef struct piece {
    struct piece *next;
    piece_kind kind;
    const weft_bytes *partition;
    span rows;
    weft_bytes token; /* The lower bound, or null. */
    bool exclusive;
} piece;

typedef struct reading {
    const engine_read *read;
    const selection *selected;
    const engine_slice *slice;
    weft_page *page;

    piece *pieces;
    weft_bytes paging_state; /* Within the first piece. */
    size_t fetch, columns, bytes;
    const weft_bytes *statics_done; /* The partition whose static row is past, or NULL. */
} reading;

/* Inserts a piece at `*link`, and returns the link after it. */
static piece **insert_piece(reading *self, piece **link, piece added) {
    added.next = *link;
    *link = WEFT_ARENA_NEW(self->read->arena, piece, 1);
    **link = added;
    return &(*link)->next;
}

static piece **plan_partition(reading *self, const weft_bytes *partition, weft_bound start, weft_bound end,
                              bool reverse) {
    const weft_table *table = self->read->table;
    const weft_bytes *after = self->slice->rows.after;
    piece **link = &self->pieces;
    if (after && (self->slice->after_partition || !table_has_clustering(table)))
        return link;
    if (after && after[table->partition_count].data)
        *(reverse ? &end : &start) =
            (weft_bound){after + table->partition_count, table->key_count - table->partition_count, true};
    else if (!after && table->has_statics && self->read->flags & ROW_STATIC && (start.count || end.count))
        link = insert_piece(self, link, (piece){.kind = PIECE_STATICS, .partition = partition});

    span *spans = NULL;
    size_t count = spans_between(table, start, end, &spans, self->read->arena);
    for (size_t i = 0; i < count; i++)
        link = insert_piece(self, link,
                            (piece){.partition = partition, .rows = spans[reverse ? count - 1 - i : i]});
    return link;
}

static weft_bytes serialized(const reading *self, const weft_bytes *partition) {
    weft_buf key = {0};
    partition_key_serialize(self->read->table, partition, &key);
    return weft_arena_take(self->read->arena, &key);
}

static void plan(reading *self) {
    const engine_slice *slice = self->slice;
    const weft_slice *rows = &slice->rows;
    self->statics_done = rows->after;
    if (slice->statics_only) {
        insert_piece(self, &self->pieces, (piece){.kind = PIECE_STATICS, .partition = rows->partition});
    } else if (rows->partition) {
        plan_partition(self, rows->partition, rows->start, rows->end, rows->reverse);
    } else if (rows->after) {
        piece **link = plan_partition(self, rows->after, (weft_bound){0}, (weft_bound){0}, false);
        weft_bytes token = catalog_partitioner()->token(serialized(self, rows->after), self->read->arena);
        link = insert_piece(self, link,
                            (piece){.kind = PIECE_SAME_TOKEN, .partition = rows->after, .token = token});
        insert_piece(self, link, (piece){.kind = PIECE_TOKENS, .token = token, .exclusive = true});
    } else {
        insert_piece(
            self, &self->pieces,
            (piece){.kind = PIECE_TOKENS, .token = slice->first_token, .exclusive = slice->first_exclusive});
    }
}

static void append_token(cql_builder *out, const weft_table *table, const char *relation, weft_bytes token) {
    if (!token.data)
        return;
    builder_columns(out, out->value_count ? " AND token(" : " WHERE token(", table, table->partition_count);
    builder_bind(out, relation, token);
}

static const client_statement *statement_of(reading *self, const piece *wanted) {
    const weft_table *table = self->read->table;
    cql_builder out = {self->read->arena};
    if (wanted->kind == PIECE_SAME_TOKEN) {
        self->columns = table->partition_count;
        builder_columns(&out, "SELECT DISTINCT ", table, table->partition_count);
        builder_table(&out, " FROM ", table);
        append_token(&out, table, ")=", wanted->token);
        return builder_finish(&out);
    }
    self->columns = selection_append(self->selected, &out);
    if (wanted->kind == PIECE_TOKENS) {
        append_token(&out, table, wanted->exclusive ? ")>" : ")>=", wanted->token);
        append_token(&out, table, self->slice->last_exclusive ? ")<" : ")<=", self->slice->last_token);
        return builder_finish(&out);
    }
    builder_where(&out, table, wanted->partition, table->partition_count);
    builder_span(&out, table, &wanted->rows);
    if (wanted->kind == PIECE_STATICS) {
        builder_add(&out, " LIMIT 1");
    } else if (self->slice->rows.partition && self->slice->rows.reverse && table_has_clustering(table)) {
        const weft_column *first = &table->columns[table->partition_count];
        builder_name(&out, " ORDER BY ", first->name);
        builder_add(&out, first->descending ? " ASC" : " DESC");
    }
    return builder_finish(&out);
}

static cluster_request request_of(reading *self, cluster_level level) {
    const weft_table *table = self->read->table;
    const piece *wanted = self->pieces;
    size_t missing = self->slice->rows.limit - self->page->count;
    bool paged =
        wanted->kind == PIECE_TOKENS ||
        (wanted->kind == PIECE_SPAN && table->partition_count + wanted->rows.prefix_count < table->key_count);
    /* Then a full page ends the slice, and nobody needs its paging state. */
    bool joinable = wanted->kind == PIECE_SPAN && !table->has_statics && !self->paging_state.data &&
                    (!paged || missing <= self->fetch);
    return (cluster_request){.statements = statement_of(self, wanted),
                             .count = 1,
                             .consistency = level.level,
                             .data_center = level.data_center,
                             .page_size =
                                 paged ? (int32_t)(missing < self->fetch ? missing : self->fetch) : 0,
                             .paging_state = self->paging_state,
                             .idempotent = true,
                             .joinable = joinable,
                             .table = table,
                             .partition = wanted->partition};
}

static void add_row(reading *self, const weft_row *row) {
    if (self->page->count == self->slice->rows.limit)
        self->page->more = true;
    else
        WEFT_ARENA_PUSH(self->read->arena, self->page->rows, self->page->count, row);
}

static void take_row(reading *self, const weft_bytes *answer, int64_t now) {
    const weft_table *table = self->read->table;
    const weft_row *statics = selection_row(self->selected, answer, true, NULL, now);
    const weft_row *row = self->pieces->kind == PIECE_STATICS
                              ? NULL
                              : selection_row(self->selected, answer, false, statics, now);
    bool is_new = !self->statics_done || partition_compare(table, self->statics_done, table, answer);
    self->statics_done = answer;
    if (statics && is_new && (!row || self->read->flags & ROW_STATIC))
        add_row(self, statics);
    if (row)
        add_row(self, row);
}

static weft_status take_answer(reading *self, const cluster_request *answered, weft_error *error) {
    const client_reply *reply = &answered->reply;
    piece *wanted = self->pieces;
    if (!self->read->table->owner)
        cluster_pass_warnings(answered, self->read->consistency.statement);
    if (reply->row_count && reply->column_count != self->columns)
        return weft_fail(error, WEFT_FAILED, "Cassandra gave other columns of %s than it was asked for",
                         self->read->table->full_name);
    int64_t now = clock_seconds();
    piece **link = &wanted->next;
    for (size_t i = 0; i < reply->row_count; i++) {
        const weft_bytes *answer = reply->values + i * reply->column_count;
        if (wanted->kind != PIECE_SAME_TOKEN) {
            WEFT_TRY(selection_check(self->selected, answer, error));
            take_row(self, answer, now);
        } else if (weft_bytes_compare(serialized(self, answer), serialized(self, wanted->partition)) > 0) {
            link = insert_piece(self, link, (piece){.partition = answer});
        }
    }
    for (size_t i = 0; i < reply->row_count * reply->column_count; i++)
        self->bytes += sizeof(int32_t) + reply->values[i].len;
    self->paging_state = reply->paging_state;
    if (!self->paging_state.data)
        self->pieces = wanted->next;
    bool is_cut = answered->joinable && reply->row_count && reply->row_count == (size_t)answered->page_size;
    if ((self->pieces || is_cut) && self->page->count &&
        (self->page->count == self->slice->rows.limit || self->bytes >= PAGE_BYTES)) {
        self->page->more = true;
        self->pieces = NULL;
    }
    return WEFT_OK;
}

/* Cassandra's limit on tombstones is for each page, so a shorter page may get through. */
static weft_status take_failure(reading *self, const cluster_request *failed, weft_error *error) {
    *error = *failed->error;
    if (error->wire_code != CODE_READ_FAILURE || !strstr(error->message, "TOMBSTONES"))
        return failed->status;
    if (failed->page_size > 1) {
        self->fetch = ((size_t)failed->page_size + 7) / 8;
        return WEFT_OK;
    }
    (void)snprintf(error->message, sizeof error->message,
                   "%s has more deleted or expired rows in a row than Cassandra will read past: %s, or raise "
                   "tombstone_failure_threshold (%.500s)",
                   self->read->table->full_name,
                   self->read->table->owner ? "have its plugin build it again"
                                            : "delete them as one range, or read around them",
                   failed->error->message);
    return failed->status;
}

/* Two serial reads of one partition would undo each other's ballots. */
static void run_requests(cluster_request *requests, size_t count, weft_arena *arena) {
    size_t together = client_level_is_serial(requests->consistency) ? 1 : count;
    for (size_t first = 0; first < count; first += together)
        multi_read_run(requests + first, together, arena);
}

weft_status read_slices_at(const engine_read *read, cluster_level level, weft_error *error) {
    selection selected = {read->table, read->flags & ROW_CELLS, read->arena};
    reading *readings = WEFT_ARENA_NEW(read->arena, reading, read->count);
    cluster_request *requests = WEFT_ARENA_NEW(read->arena, cluster_request, read->count);
    for (size_t i = 0; i < read->count; i++) {
        read->pages[i] = (weft_page){0};
        readings[i] = (reading){read, &selected, &read->slices[i], &read->pages[i], .fetch = LARGEST_FETCH};
        plan(&readings[i]);
    }
    for (size_t count = read->count;;) {
        size_t unfinished = 0;
        for (size_t i = 0; i < count; i++)
            if (readings[i].pieces)
                readings[unfinished++] = readings[i];
        if (!(count = unfinished))
            return WEFT_OK;
        for (size_t i = 0; i < count; i++)
            requests[i] = request_of(&readings[i], level);
        run_requests(requests, count, read->arena);
        for (size_t i = 0; i < count; i++)
            WEFT_TRY(requests[i].status == WEFT_OK ? take_answer(&readings[i], &requests[i], error)
                                                   : take_failure(&readings[i], &requests[i], error));
    }
}

/* A write from before its table was followed may be on one replica alone. Reading all of them finds it, and
 * has Cassandra repair the rest. A level that has timed out is not waited for again at once. */
static weft_status read_widely(const engine_read *read, weft_error *error) {
    static _Atomic int64_t timed_out_until, warned_until;
    static const uint16_t levels[] = {CLIENT_ALL, CLIENT_EACH_QUORUM};
    cluster_level own = level_own(read->table);
    for (size_t i = 0; i < WEFT_COUNT(levels) && elapsed_ms() >= timed_out_until; i++) {
        cluster_level wide = {levels[i], own.data_center};
        if (level_covers(read->table, own, wide))
            break;
        weft_status status = read_slices_at(read, wide, error);
        if (!weft_is_transient(status))
            return status;
        if (status == WEFT_TIMEOUT)
            timed_out_until = elapsed_ms() + MISSING_REPLICA_MS;
        if (elapsed_ms() < warned_until)
            continue;
        warned_until = elapsed_ms() + MISSING_REPLICA_MS;
        say(WEFT_WARNING,
            "a pass over %s goes on without some of its replicas, and misses what only they have: %s",
            read->table->full_name, error->message);
    }
    return read_slices_at(read, own, error);
}

weft_status read_slices(const engine_read *read, weft_error *error) {
    return read->consistency.purpose == FOR_BACKFILL
               ? read_widely(read, error)
               : read_slices_at(read, level_of_read(read->table, read->consistency), error);
}

weft_status read_slice(const weft_table *table, engine_slice slice, unsigned flags, weft_page *page,
                       weft_arena *arena, weft_error *error) {
    return read_slices(&(engine_read){table, &slice, page, 1, flags, .arena = arena}, error);
}

engine_slice slice_of_row(const weft_table *table, const weft_bytes *key, bool is_static) {
    return is_static ? (engine_slice){{key, .limit = 1}, .statics_only = true}
                     : engine_slice_of_row(table, key);
}
