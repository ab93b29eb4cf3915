/* A slice becomes a list of pieces that one SELECT each can name. They are read in turn until the
 * page is full, and all the slices of a call advance together, a round trip at a time. */
#include "host/engine/cassandra/read.h"

#include "host/engine/cassandra/deferred.h"
#include "host/engine/cassandra/joint.h"
#include "host/engine/cassandra/selection.h"
#include "host/model/catalog.h"
#include "host/model/clock.h"
#include "host/wire/frame.h"

enum { LARGEST_FETCH = 1000, PAGE_BYTES = 4 << 20 };

typedef enum piece_kind {
    PIECE_SPAN,    /* Rows of one partition. */
    PIECE_STATICS, /* Its static row alone. */
    PIECE_TWINS,   /* The keys that have the same token as one partition, to find those after it. */
    PIECE_TOKENS,  /* The partitions of a range of tokens. */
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
    const weft_bytes *greeted; /* The partition whose static row is past, or NULL. */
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
    self->greeted = rows->after;
    if (slice->statics_only) {
        insert_piece(self, &self->pieces, (piece){.kind = PIECE_STATICS, .partition = rows->partition});
    } else if (rows->partition) {
        plan_partition(self, rows->partition, rows->start, rows->end, rows->reverse);
    } else if (rows->after) {
        piece **link = plan_partition(self, rows->after, (weft_bound){0}, (weft_bound){0}, false);
        weft_bytes token = catalog_partitioner()->token(serialized(self, rows->after), self->read->arena);
        link =
            insert_piece(self, link, (piece){.kind = PIECE_TWINS, .partition = rows->after, .token = token});
        insert_piece(self, link, (piece){.kind = PIECE_TOKENS, .token = token, .exclusive = true});
    } else {
        insert_piece(
            self, &self->pieces,
            (piece){.kind = PIECE_TOKENS, .token = slice->first_token, .exclusive = slice->first_exclusive});
    }
}

static void say_token(sentence *out, const weft_table *table, const char *relation, weft_bytes token) {
    if (!token.data)
        return;
    sentence_columns(out, out->value_count ? " AND token(" : " WHERE token(", table, table->partition_count);
    sentence_bind(out, relation, token);
}

static const client_statement *statement_of(reading *self, const piece *wanted) {
    const weft_table *table = self->read->table;
    sentence out = {self->read->arena};
    if (wanted->kind == PIECE_TWINS) {
        self->columns = table->partition_count;
        sentence_columns(&out, "SELECT DISTINCT ", table, table->partition_count);
        sentence_table(&out, " FROM ", table);
        say_token(&out, table, ")=", wanted->token);
        return sentence_end(&out);
    }
    self->columns = selection_say(self->selected, &out);
    if (wanted->kind == PIECE_TOKENS) {
        say_token(&out, table, wanted->exclusive ? ")>" : ")>=", wanted->token);
        say_token(&out, table, self->slice->last_exclusive ? ")<" : ")<=", self->slice->last_token);
        return sentence_end(&out);
    }
    sentence_where(&out, table, wanted->partition, table->partition_count);
    sentence_span(&out, table, &wanted->rows);
    if (wanted->kind == PIECE_STATICS) {
        sentence_say(&out, " LIMIT 1");
    } else if (self->slice->rows.partition && self->slice->rows.reverse && table_has_clustering(table)) {
        const weft_column *first = &table->columns[table->partition_count];
        sentence_name(&out, " ORDER BY ", first->name);
        sentence_say(&out, first->descending ? " ASC" : " DESC");
    }
    return sentence_end(&out);
}

static errand errand_of(reading *self) {
    const weft_table *table = self->read->table;
    const piece *wanted = self->pieces;
    size_t missing = self->slice->rows.limit - self->page->count;
    bool paged =
        wanted->kind == PIECE_TOKENS ||
        (wanted->kind == PIECE_SPAN && table->partition_count + wanted->rows.prefix_count < table->key_count);
    /* Then a full page ends the slice, and nobody needs its paging state. */
    bool joinable = wanted->kind == PIECE_SPAN && !table->has_statics && !self->paging_state.data &&
                    (!paged || missing <= self->fetch);
    return (errand){.statements = statement_of(self, wanted),
                    .count = 1,
                    .consistency = self->read->consistency,
                    .page_size = paged ? (int32_t)(missing < self->fetch ? missing : self->fetch) : 0,
                    .paging_state = self->paging_state,
                    .idempotent = true,
                    .joinable = joinable,
                    .table = table,
                    .partition = wanted->partition};
}

static bool same_partition(const weft_table *table, const weft_bytes *a, const weft_bytes *b) {
    for (size_t i = 0; i < table->partition_count; i++)
        if (!weft_bytes_equal(a[i], b[i]))
            return false;
    return true;
}

static void add_row(reading *self, const weft_row *row) {
    if (self->page->count == self->slice->rows.limit)
        self->page->more = true;
    else
        WEFT_ARENA_PUSH(self->read->arena, self->page->rows, self->page->count, row);
}

static void take_row(reading *self, const weft_bytes *answer, int64_t now) {
    const weft_row *statics = selection_row(self->selected, answer, true, NULL, now);
    const weft_row *row = self->pieces->kind == PIECE_STATICS
                              ? NULL
                              : selection_row(self->selected, answer, false, statics, now);
    bool is_new = !self->greeted || !same_partition(self->read->table, self->greeted, answer);
    self->greeted = answer;
    if (statics && is_new && (!row || self->read->flags & ROW_STATIC))
        add_row(self, statics);
    if (row)
        add_row(self, row);
}

static weft_status take_answer(reading *self, const errand *answered, weft_error *error) {
    const client_reply *reply = &answered->reply;
    piece *wanted = self->pieces;
    if (reply->row_count && reply->column_count != self->columns)
        return weft_fail(error, WEFT_FAILED, "Cassandra gave other columns of %s than it was asked for",
                         self->read->table->full_name);
    int64_t now = clock_seconds();
    piece **link = &wanted->next;
    for (size_t i = 0; i < reply->row_count; i++) {
        const weft_bytes *answer = reply->values + i * reply->column_count;
        if (wanted->kind != PIECE_TWINS) {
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
static weft_status take_failure(reading *self, const errand *failed, weft_error *error) {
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

weft_status read_slices(const engine_read *read, weft_error *error) {
    selection selected = {read->table, read->flags & ROW_CELLS, read->arena};
    reading *readings = WEFT_ARENA_NEW(read->arena, reading, read->count);
    errand *errands = WEFT_ARENA_NEW(read->arena, errand, read->count);
    for (size_t i = 0; i < read->count; i++) {
        read->pages[i] = (weft_page){0};
        readings[i] = (reading){read, &selected, &read->slices[i], &read->pages[i], .fetch = LARGEST_FETCH};
        plan(&readings[i]);
    }
    deferral *chance = read->deferral; /* Only the first round trip has it. */
    for (size_t count = read->count;; chance = NULL) {
        size_t unfinished = 0;
        for (size_t i = 0; i < count; i++)
            if (readings[i].pieces)
                readings[unfinished++] = readings[i];
        if (!(count = unfinished))
            return WEFT_OK;
        for (size_t i = 0; i < count; i++)
            errands[i] = errand_of(&readings[i]);
        if (count == 1 && deferred_begin(chance, errands))
            return weft_fail(error, WEFT_UNAVAILABLE, "the read is deferred");
        if (count > 1 || !deferred_take(chance, errands, read->arena))
            joint_run(errands, count, read->arena);
        for (size_t i = 0; i < count; i++)
            WEFT_TRY(errands[i].status == WEFT_OK ? take_answer(&readings[i], &errands[i], error)
                                                  : take_failure(&readings[i], &errands[i], error));
    }
}

weft_status read_slice(const weft_table *table, engine_slice slice, unsigned flags, weft_page *page,
                       weft_arena *arena, weft_error *error) {
    return read_slices(
        &(engine_read){table, &slice, page, 1, flags, .consistency = CONSISTENCY_QUORUM, .arena = arena},
        error);
}

engine_slice slice_of_row(const weft_table *table, const weft_bytes *key, bool is_static) {
    return is_static ? (engine_slice){{key, .limit = 1}, .statics_only = true}
                     : engine_slice_of_row(table, key);
}
