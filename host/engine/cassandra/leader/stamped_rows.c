/* The rows of one partition go in one batch, and the batches are sent at the same time. */
#include "host/engine/cassandra/leader/stamped_rows.h"

#include "hooks/thread.h"
#include "host/engine/cassandra/driver/builder.h"
#include "host/engine/cassandra/driver/cluster.h"
#include "host/engine/cassandra/driver/elapsed.h"
#include "host/engine/cassandra/driver/levels.h"
#include "host/model/clock.h"
#include "host/model/life.h"

enum { BATCH_ROWS = 100, BATCH_BYTES = 256 * 1024, RETRY_MS = 100, SHARED_REPLY_MS = 1000 };
enum { LONGEST_TTL = 20 * 365 * 24 * 3600 };

typedef struct stamped {
    effect *row;
    int64_t stamp;
    bool *failed; /* In a coalesced write, its thread's flag. */
} stamped;

typedef struct stamped_list {
    stamped *items;
    size_t count;
} stamped_list;

/* A thread whose rows are to be coalesced with others'. */
typedef struct waiter {
    struct waiter *next;
    stamped_list rows;
    bool failed;
    sem_t sent;
} waiter;

static struct {
    pthread_mutex_t lock; /* Over the rest. Nothing is locked after it. */
    pthread_cond_t finished;
    waiter *waiting; /* The latest first. */
    size_t waiting_count, sending_count;
} coalescer = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static int compare_stamped(const void *left, const void *right) {
    const effect *a = ((const stamped *)left)->row, *b = ((const stamped *)right)->row;
    return partition_compare(a->table, a->values, b->table, b->values);
}

static client_statement statement_of(const effect *row, int64_t stamp, weft_arena *arena) {
    const weft_table *table = row->table;
    int64_t ttl = row->expires == WEFT_NEVER ? 0 : row->expires - clock_seconds();
    cql_builder out = {arena};
    if (row->kind == EFFECT_REMOVE_ROW || (row->expires != WEFT_NEVER && ttl <= 0)) {
        builder_table(&out, "DELETE FROM ", table);
        builder_number(&out, " USING TIMESTAMP ", stamp, 8);
        builder_where(&out, table, row->values, table->key_count);
        return *builder_finish(&out);
    }
    builder_table(&out, "INSERT INTO ", table);
    builder_columns(&out, "(", table, table->column_count);
    for (size_t i = 0; i < table->column_count; i++)
        builder_bind(&out, i ? "," : ") VALUES (", row->values[i]);
    builder_number(&out, ") USING TIMESTAMP ", stamp, 8);
    builder_number(&out, " AND TTL ", ttl < LONGEST_TTL ? ttl : LONGEST_TTL, 4);
    return *builder_finish(&out);
}

static cluster_request request_of(const effect *row, const client_statement *statements) {
    cluster_level own = level_own(row->table);
    return (cluster_request){statements,
                             1,
                             BATCH_UNLOGGED,
                             own.level,
                             .data_center = own.data_center,
                             .idempotent = true,
                             .table = row->table,
                             .partition = row->values};
}

/* Sorts the rows. Each request has the next `count` of them. */
static size_t plan_requests(stamped_list list, cluster_request *requests, weft_arena *arena) {
    client_statement *statements = WEFT_ARENA_NEW(arena, client_statement, list.count);
    stamped *rows = list.items;
    size_t planned = 0, bytes = 0;
    if (list.count > 1)
        qsort(rows, list.count, sizeof *rows, compare_stamped);
    for (size_t i = 0; i < list.count; i++) {
        statements[i] = statement_of(rows[i].row, rows[i].stamp, arena);
        size_t size = 0;
        for (size_t v = 0; v < statements[i].value_count; v++)
            size += statements[i].values[v].len;
        if (i && compare_stamped(&rows[i - 1], &rows[i]) == 0 && requests[planned - 1].count < BATCH_ROWS &&
            bytes + size < BATCH_BYTES) {
            requests[planned - 1].count++;
            bytes += size;
        } else {
            requests[planned++] = request_of(rows[i].row, &statements[i]);
            bytes = size;
        }
    }
    return planned;
}

static bool is_dropped(const weft_table *table) {
    return table->owner && !table_present(table);
}

/* A refusal does not stop the other requests. */
static weft_status write_with_retries(lease *fence, stamped_list rows, weft_arena *arena, weft_error *error) {
    int64_t deadline = elapsed_ms() + lease_patience_ms(fence);
    cluster_request *requests = WEFT_ARENA_NEW(arena, cluster_request, rows.count);
    const weft_error *refusal = NULL;
    bool *refused = WEFT_ARENA_NEW(arena, bool, rows.count);
    for (size_t count = plan_requests(rows, requests, arena); count;) {
        (void)cluster_run(requests, count, arena, error);
        size_t left = 0;
        for (size_t i = 0; i < count; i++) {
            if (requests[i].status == WEFT_OK || is_dropped(requests[i].table))
                continue;
            *error = *requests[i].error;
            if (error->status != WEFT_INVALID && elapsed_ms() <= deadline) {
                requests[left++] = requests[i];
                continue;
            }
            if (weft_is_transient(error->status))
                return error->status;
            refusal = requests[i].error;
            for (size_t r = 0; r < rows.count; r++)
                refused[r] |= rows.items[r].row->table == requests[i].table;
        }
        if ((count = left)) {
            pause_ms(RETRY_MS);
            WEFT_TRY(lease_check(fence, error));
        }
    }
    if (!refusal)
        return WEFT_OK;
    for (size_t i = 0; i < rows.count; i++)
        if (!refused[i])
            rows.items[i].row->table = NULL;
    *error = *refusal;
    return error->status;
}

static weft_status stamp(lease *fence, row_list rows, int64_t first, stamped_list *kept, weft_arena *arena,
                         weft_error *error) {
    *kept = (stamped_list){WEFT_ARENA_NEW(arena, stamped, rows.count)};
    WEFT_TRY(first ? lease_check(fence, error) : lease_stamps(fence, rows.count, &first, error));
    for (size_t i = 0; i < rows.count; i++)
        if (rows.items[i].table && !is_dropped(rows.items[i].table))
            kept->items[kept->count++] = (stamped){&rows.items[i], first + (int64_t)i};
    return WEFT_OK;
}

weft_status rows_write_at(lease *fence, row_list rows, int64_t first, weft_arena *arena, weft_error *error) {
    if (!rows.count)
        return WEFT_OK;
    stamped_list kept;
    WEFT_TRY(stamp(fence, rows, first, &kept, arena, error));
    return write_with_retries(fence, kept, arena, error);
}

weft_status rows_write(lease *fence, row_list rows, weft_arena *arena, weft_error *error) {
    return rows_write_at(fence, rows, 0, arena, error);
}

static void write_coalesced(waiter *all) {
    weft_arena arena = {0};
    stamped_list rows = {0};
    for (waiter *each = all; each; each = each->next)
        for (const stamped *item = each->rows.items; item < each->rows.items + each->rows.count; item++)
            WEFT_ARENA_PUSH(&arena, rows.items, rows.count, (stamped){item->row, item->stamp, &each->failed});
    cluster_request *requests = WEFT_ARENA_NEW(&arena, cluster_request, rows.count);
    size_t count = plan_requests(rows, requests, &arena);
    for (size_t i = 0; i < count; i++) { /* All wait for the slowest, so it is given up soon. */
        requests[i].reply_ms = SHARED_REPLY_MS;
        requests[i].idempotent = false;
    }
    (void)cluster_run(requests, count, &arena, &(weft_error){0});
    for (size_t row = 0; row < rows.count; requests++)
        for (size_t left = requests->count; left && row < rows.count; left--)
            *rows.items[row++].failed |= requests->status != WEFT_OK;
    weft_arena_free(&arena);
}

/* The first thread to wait sends for all who have joined it. It is delayed only while many are being sent, so
 * only a busy host trades a short wait for fewer requests; and not for long, since those may be stuck on a
 * node that it does not need. */
static void coalesce(waiter *own) {
    enum { MANY = 8, LONGEST_DELAY_MS = 50 };
    pthread_mutex_lock(&coalescer.lock);
    own->next = coalescer.waiting;
    coalescer.waiting = own;
    if (coalescer.waiting_count++) {
        pthread_mutex_unlock(&coalescer.lock);
        (void)deadline_take(&own->sent, 0);
        return;
    }
    int64_t deadline = deadline_after(LONGEST_DELAY_MS);
    while (coalescer.sending_count >= MANY && deadline_wait(&coalescer.finished, &coalescer.lock, deadline))
        continue;
    waiter *all = coalescer.waiting;
    size_t count = coalescer.waiting_count;
    coalescer.waiting = NULL;
    coalescer.waiting_count = 0;
    coalescer.sending_count += count;
    pthread_mutex_unlock(&coalescer.lock);

    write_coalesced(all);

    pthread_mutex_lock(&coalescer.lock);
    coalescer.sending_count -= count;
    pthread_mutex_unlock(&coalescer.lock);
    pthread_cond_signal(&coalescer.finished);
    for (waiter *each = all; each != own; each = all) {
        all = each->next; /* `each` may be gone once it is told. */
        (void)sem_post(&each->sent);
    }
}

weft_status rows_write_coalesced(lease *fence, row_list rows, weft_arena *arena, weft_error *error) {
    if (!rows.count || rows.count >= BATCH_ROWS)
        return rows_write(fence, rows, arena, error);
    waiter own = {0};
    WEFT_TRY(stamp(fence, rows, 0, &own.rows, arena, error));
    thread_will_wait();
    (void)sem_init(&own.sent, 0, 0);
    coalesce(&own);
    (void)sem_destroy(&own.sent);
    if (!own.failed)
        return WEFT_OK;
    WEFT_TRY(lease_check(fence, error));
    return write_with_retries(fence, own.rows, arena, error);
}

weft_status rows_write_unfenced(effect row, weft_arena *arena, weft_error *error) {
    client_statement written = statement_of(&row, clock_timestamp(), arena);
    cluster_request sent = request_of(&row, &written);
    return cluster_run(&sent, 1, arena, error);
}
