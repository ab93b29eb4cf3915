/* Rows of one partition travel together, and the partitions side by side. */
#include "host/engine/cassandra/rows.h"

#include "host/engine/cassandra/apply.h"
#include "host/engine/cassandra/cluster.h"
#include "host/engine/cassandra/convoy.h"
#include "host/engine/cassandra/lease.h"
#include "host/engine/cassandra/read.h"
#include "host/engine/cassandra/sentence.h"
#include "host/engine/cassandra/timing.h"
#include "host/model/clock.h"
#include "host/model/life.h"

enum {
    BATCH_ROWS = 100,
    BATCH_BYTES = 256 * 1024,
    RETRY_MS = 100,
    SHARED_REPLY_MS = 1000,
    SWEEP_ONE_IN = 512
};
enum { LONGEST_TTL = 20 * 365 * 24 * 3600 };

typedef struct stamped {
    const effect *row;
    int64_t stamp;
    struct consignment *owner; /* In a convoy. */
} stamped;

typedef struct stamped_list {
    stamped *items;
    size_t count;
} stamped_list;

/* One thread's rows in a convoy. */
typedef struct consignment {
    rider seat;
    stamped_list rows;
    bool failed;
} consignment;

static int compare_partitions(const effect *a, const effect *b) {
    if (a->table->id != b->table->id)
        return a->table->id < b->table->id ? -1 : 1;
    int order = 0;
    for (size_t i = 0; !order && i < a->table->partition_count; i++)
        order = weft_bytes_compare(a->values[i], b->values[i]);
    return order;
}

static int compare_stamped(const void *left, const void *right) {
    return compare_partitions(((const stamped *)left)->row, ((const stamped *)right)->row);
}

static client_statement statement_of(const effect *row, int64_t stamp, weft_arena *arena) {
    const weft_table *table = row->table;
    int64_t ttl = row->expires == WEFT_NEVER ? 0 : row->expires - clock_seconds();
    sentence out = {arena};
    if (row->kind == EFFECT_REMOVE_ROW || (row->expires != WEFT_NEVER && ttl <= 0)) {
        sentence_table(&out, "DELETE FROM ", table);
        sentence_number(&out, " USING TIMESTAMP ", stamp, 8);
        sentence_where(&out, table, row->values, table->key_count);
        return *sentence_end(&out);
    }
    sentence_table(&out, "INSERT INTO ", table);
    sentence_columns(&out, "(", table, table->column_count);
    for (size_t i = 0; i < table->column_count; i++)
        sentence_bind(&out, i ? "," : ") VALUES (", row->values[i]);
    sentence_number(&out, ") USING TIMESTAMP ", stamp, 8);
    sentence_number(&out, " AND TTL ", ttl < LONGEST_TTL ? ttl : LONGEST_TTL, 4);
    return *sentence_end(&out);
}

static errand errand_of(const effect *row, const client_statement *statements) {
    return (errand){statements,
                    1,
                    BATCH_UNLOGGED,
                    CONSISTENCY_QUORUM,
                    .idempotent = true,
                    .table = row->table,
                    .partition = row->values};
}

/* Sorts the rows. Each errand has the next `count` of them. */
static size_t plan_errands(stamped_list list, errand *errands, weft_arena *arena) {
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
        if (i && compare_partitions(rows[i - 1].row, rows[i].row) == 0 &&
            errands[planned - 1].count < BATCH_ROWS && bytes + size < BATCH_BYTES) {
            errands[planned - 1].count++;
            bytes += size;
        } else {
            errands[planned++] = errand_of(rows[i].row, &statements[i]);
            bytes = size;
        }
    }
    return planned;
}

static bool is_dropped(const weft_table *table) {
    return table->owner && !table_present(table);
}

static weft_status write_patiently(stamped_list rows, weft_arena *arena, weft_error *error) {
    int64_t deadline = elapsed_ms() + lease_patience_ms();
    errand *errands = WEFT_ARENA_NEW(arena, errand, rows.count);
    size_t count = plan_errands(rows, errands, arena);
    while (cluster_run(errands, count, arena, error) != WEFT_OK) {
        size_t left = 0;
        for (size_t i = 0; i < count; i++) {
            if (errands[i].status == WEFT_OK || is_dropped(errands[i].table))
                continue;
            *error = *errands[i].error;
            if (error->status == WEFT_INVALID || elapsed_ms() > deadline)
                return error->status;
            errands[left++] = errands[i];
        }
        count = left;
        pause_ms(RETRY_MS);
        WEFT_TRY(lease_check(error));
    }
    return WEFT_OK;
}

static weft_status stamp(row_list rows, int64_t first, stamped_list *kept, weft_arena *arena,
                         weft_error *error) {
    *kept = (stamped_list){WEFT_ARENA_NEW(arena, stamped, rows.count)};
    WEFT_TRY(first ? lease_check(error) : lease_stamps(rows.count, &first, error));
    for (size_t i = 0; i < rows.count; i++)
        if (rows.items[i].table && !is_dropped(rows.items[i].table))
            kept->items[kept->count++] = (stamped){&rows.items[i], first + (int64_t)i};
    return WEFT_OK;
}

weft_status rows_write(row_list rows, int64_t first, weft_arena *arena, weft_error *error) {
    if (!rows.count)
        return WEFT_OK;
    stamped_list kept;
    WEFT_TRY(stamp(rows, first, &kept, arena, error));
    return write_patiently(kept, arena, error);
}

static void write_consignments(rider *all) {
    weft_arena arena = {0};
    stamped_list rows = {0};
    for (consignment *each = (consignment *)all; each; each = (consignment *)each->seat.next)
        for (const stamped *item = each->rows.items; item < each->rows.items + each->rows.count; item++)
            WEFT_ARENA_PUSH(&arena, rows.items, rows.count, (stamped){item->row, item->stamp, each});
    errand *errands = WEFT_ARENA_NEW(&arena, errand, rows.count);
    size_t count = plan_errands(rows, errands, &arena);
    for (size_t i = 0; i < count; i++) { /* All wait for the slowest, so it is given up soon. */
        errands[i].reply_ms = SHARED_REPLY_MS;
        errands[i].idempotent = false;
    }
    (void)cluster_run(errands, count, &arena, &(weft_error){0});
    for (size_t row = 0; row < rows.count; errands++)
        for (size_t left = errands->count; left && row < rows.count; left--)
            rows.items[row++].owner->failed |= errands->status != WEFT_OK;
    weft_arena_free(&arena);
}

weft_status rows_write_shared(row_list rows, weft_arena *arena, weft_error *error) {
    static convoy shared = CONVOY_OF(write_consignments);
    if (!rows.count || rows.count >= BATCH_ROWS)
        return rows_write(rows, 0, arena, error);
    consignment own = {0};
    WEFT_TRY(stamp(rows, 0, &own.rows, arena, error));
    convoy_ride(&shared, &own.seat);
    if (!own.failed)
        return WEFT_OK;
    WEFT_TRY(lease_check(error));
    return write_patiently(own.rows, arena, error);
}

weft_status rows_write_unled(effect row, weft_arena *arena, weft_error *error) {
    client_statement written = statement_of(&row, clock_timestamp(), arena);
    errand sent = errand_of(&row, &written);
    return cluster_run(&sent, 1, arena, error);
}

bool rows_sample(void) {
    static _Atomic int64_t drawn;
    uint8_t draw[8];
    return weft_bytes_hash(weft_bytes_from_int(draw, drawn++, sizeof draw), (uint64_t)lease_term()) %
               SWEEP_ONE_IN ==
           0;
}

weft_status rows_sweep(const weft_table *table, const weft_bytes *key, int64_t settled, weft_arena *arena,
                       weft_error *error) {
    if (!table_has_clustering(table) || is_dropped(table))
        return WEFT_OK;
    weft_bound gone = {key + table->partition_count, table->key_count - table->partition_count};
    engine_slice sides[] = {{{key, .end = gone, .reverse = true, .limit = 1}}, {{key, gone, .limit = 1}}};
    weft_page found[2];
    WEFT_TRY(read_slices(
        &(engine_read){table, sides, found, 2, .consistency = CONSISTENCY_QUORUM, .arena = arena}, error));

    weft_mutation sweep = {table, WEFT_DELETE_RANGE, key, .timestamp = settled};
    for (size_t side = 0; side < 2; side++)
        if (found[side].count)
            *(side ? &sweep.end : &sweep.start) =
                (weft_bound){found[side].rows[0]->values + table->partition_count, gone.count, true};
    WEFT_TRY(lease_check(error));
    return apply_mutations(&(weft_mutation *){&sweep}, 1, CONSISTENCY_QUORUM, 0, arena, error);
}
