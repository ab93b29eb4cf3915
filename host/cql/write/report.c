/* The result of a conditional write: [applied], and after a refusal what was found, as Cassandra shows
 * it. Cassandra shows only what it read: the columns that are tested, the statics if a conditional
 * statement writes one, and all others if any statement names a row. */
#include "host/cql/write/decision.h"
#include "host/model/quote.h"
#include "host/store/cluster_query.h"
#include "host/store/store.h"

/* How far into a partition a refusal looks for a row to show. */
enum { SEARCHED_ROWS = 100 };

typedef struct report {
    const weft_column **columns;
    size_t column_count;
    bool *visible; /* By position. The others show as null. */
    const weft_row **rows;
    size_t row_count;
} report;

static void write_result(const decision *self, const report *found) {
    const weft_table *table = self->table;
    weft_arena *arena = &self->batch->run->request->arena;
    result *out = self->batch->run->out;
    size_t count = found->row_count ? found->column_count : 0;
    column_spec *specs = WEFT_ARENA_NEW(arena, column_spec, count + 1);
    specs[0] = (column_spec){table->keyspace, table->name, "[applied]", type_scalar(WEFT_BOOLEAN)};
    for (size_t i = 0; i < count; i++)
        specs[i + 1] =
            (column_spec){table->keyspace, table->name, found->columns[i]->name, found->columns[i]->type};

    *out = (result){RESULT_ROWS, specs, count + 1, out->rows, found->row_count ? found->row_count : 1};
    for (size_t r = 0; r < out->row_count; r++) {
        weft_buf_add_value(&out->rows, weft_arena_int(arena, self->applied, 1));
        for (size_t i = 0; i < count; i++) {
            const weft_column *column = found->columns[i];
            weft_buf_add_value(
                &out->rows, found->visible[column->position] ? row_value(found->rows[r], column) : WEFT_NULL);
        }
    }
}

void report_applied(const decision *self) {
    write_result(self, &(report){0});
}

/* Adds the columns of this role that the statement tests. */
static void add_tested(report *found, const modification *plan, weft_role role, bool lists) {
    for (size_t i = 0; i < plan->if_source.count; i++) {
        const weft_column *column = expr_input(plan->conditions[i].subject, 0);
        if (column->role != role || found->visible[column->position])
            continue;
        found->visible[column->position] = true;
        if (lists)
            found->columns[found->column_count++] = column;
    }
}

/* Returns whether the columns of ordinary rows are read. */
static bool choose_columns(const decision *self, report *found) {
    const weft_table *table = self->table;
    bool whole_rows = false, reads_rows = false, writes_statics = false;
    for (size_t i = 0; i < self->count; i++) {
        const modification *plan = self->targets[i].step->plan;
        whole_rows |= plan->existence != EXISTS_ANY;
        for (size_t a = 0; a < plan->assignment_count; a++)
            writes_statics |= plan->assignments[a].column->role == WEFT_STATIC;
        writes_statics |= plan->json != NULL;
    }
    found->column_count = whole_rows ? table->column_count : self->batch->is_batch ? table->key_count : 0;
    for (size_t i = 0; i < found->column_count; i++)
        found->columns[i] = &table->columns[i];
    for (size_t i = 0; i < self->batch->step_count; i++) {
        const modification *plan = self->batch->steps[i].plan;
        add_tested(found, plan, WEFT_REGULAR, !whole_rows);
        add_tested(found, plan, WEFT_STATIC, !whole_rows);
        reads_rows |= plan->kind == WEFT_INSERT
                          ? !plan->statics_only
                          : !table_has_clustering(table) || where_restricts(&plan->where, WEFT_CLUSTERING);
    }
    for (size_t i = 0; i < table->column_count; i++) {
        weft_role role = table->columns[i].role;
        found->visible[i] |= role == WEFT_STATIC ? writes_statics : role != WEFT_REGULAR || reads_rows;
    }
    return reads_rows;
}

/* A cluster shows markers in no other way than this: a batch whose condition on a static column is false
 * answers with [applied] and the key of the first row that has one. */
static weft_status ask_for_marked_row(const decision *self, const weft_row **row, weft_error *error) {
    const weft_table *table = self->table;
    weft_arena *arena = &self->batch->run->request->arena;
    const weft_column *tested = &table->columns[table->key_count];
    while (tested->role != WEFT_STATIC)
        tested++;
    weft_buf text = {0};
    weft_buf_add_str(&text, "BEGIN BATCH DELETE ");
    quote_name(tested->name, &text);
    weft_buf_add_str(&text, " FROM ");
    quote_name(table->keyspace, &text);
    weft_buf_add_str(&text, ".");
    quote_name(table->name, &text);
    for (size_t i = 0; i < table->partition_count; i++) {
        weft_buf_add_str(&text, i ? " AND " : " WHERE ");
        quote_name(table->columns[i].name, &text);
        weft_buf_add_str(&text, "=?");
    }
    weft_buf_add_str(&text, " IF ");
    quote_name(tested->name, &text);
    weft_buf_add_str(&text, " IN () APPLY BATCH");
    client_statement asked = {weft_arena_take(arena, &text), .values = self->targets[0].step->key,
                              .value_count = table->partition_count};
    client_reply reply;
    WEFT_TRY(store_ask_cluster(asked, NULL, &reply, arena, error));
    *row = NULL;
    if (!reply.row_count || reply.column_count <= table->key_count || !reply.values[table->key_count].data)
        return WEFT_OK;
    engine_slice slice = engine_slice_of_row(table, reply.values + 1);
    weft_page page;
    WEFT_TRY(store_read(&self->view, table, &slice, &page, 1, 0, arena, error));
    *row = page.count ? page.rows[0] : NULL;
    return WEFT_OK;
}

/* Where the conditions name no row, the partition's first shows that it exists. Without its columns,
 * only a row with a marker does. */
static weft_status add_first_row(const decision *self, bool reads_rows, report *found, weft_error *error) {
    engine_slice slice = {{self->targets[0].step->key, .limit = reads_rows ? 1 : SEARCHED_ROWS}};
    weft_page page = {0};
    WEFT_TRY(reading_page(self->reading, &self->view, self->table, slice, reads_rows ? 0 : ROW_CELLS, &page,
                          &self->batch->run->request->arena, error));
    for (size_t i = 0; i < page.count && !found->row_count; i++)
        if (!page.rows[i]->is_static && (reads_rows || cell_is_live(&page.rows[i]->marker, self->view.now)))
            found->rows[found->row_count++] = page.rows[i];
    /* Under read advice the answer could tell of a hidden row. If the cluster gives none, the guess stands.
     */
    const weft_row *marked;
    if (!reads_rows && found->row_count && found->rows[0]->marker.timestamp == UNKNOWN_TIMESTAMP &&
        !self->reading && store_has_cluster() &&
        ask_for_marked_row(self, &marked, &(weft_error){0}) == WEFT_OK) {
        found->rows[0] = marked;
        found->row_count = marked != NULL;
    }
    return WEFT_OK;
}

weft_status report_refusal(const decision *self, weft_error *error) {
    const weft_table *table = self->table;
    weft_arena *arena = &self->batch->run->request->arena;
    report found = {.columns = WEFT_ARENA_NEW(arena, const weft_column *, table->column_count),
                    .visible = WEFT_ARENA_NEW(arena, bool, table->column_count),
                    .rows = WEFT_ARENA_NEW(arena, const weft_row *, self->count)};
    bool reads_rows = choose_columns(self, &found);
    for (size_t i = 0; i < self->count; i++)
        if (self->targets[i].row && !self->targets[i].is_static && !self->targets[i].is_repeat)
            found.rows[found.row_count++] = self->targets[i].row;
    if (self->targets[self->count - 1].is_static)
        WEFT_TRY(add_first_row(self, reads_rows, &found, error));
    for (size_t i = table->key_count; i < table->column_count && self->statics && !found.row_count; i++)
        if (found.visible[i] && row_value(self->statics, &table->columns[i]).data)
            found.rows[found.row_count++] = self->statics;
    for (size_t i = 0; self->reading && i < found.row_count; i++)
        WEFT_TRY(grants_mask_row(self->reading->masks, &found.rows[i], arena, error));
    write_result(self, &found);
    return WEFT_OK;
}
