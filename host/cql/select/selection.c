/* The selection: the columns of a result, their names, and the aggregates among them. */
#include "host/cql/select/select.h"

static void write_cast_heading(const term_writer *self, const term *cast, weft_buf *out) {
    weft_expr *operand;
    const weft_type *to = type_scalar_named(cast->type->name.name);
    bool needless = expr_compile(self->context, cast->items[0], (receiver){0}, &operand) == WEFT_OK &&
                    type_equal(operand->type, to) &&
                    !(operand->kind == EXPR_COLUMN && operand->column->descending);
    weft_buf_add_str(out, needless ? "" : "cast(");
    term_write_with(cast->items[0], self, out);
    if (!needless)
        weft_buf_printf(out, " as %s)", type_text(to, ((const compiler *)self->context)->arena));
}

/* The keyspace that a function is found in, or NULL for a plugin's. */
static const char *keyspace_of_call(const compiler *c, const term *call) {
    if (native_exists(call->name.name) || strcmp(call->name.name, "token") == 0)
        return "system";
    weft_expr *found = NULL;
    bool is_clusters = c->prep->request->may_call_cluster &&
                       expr_compile(c, call, (receiver){0}, &found) == WEFT_OK && found->kind == EXPR_CLUSTER;
    return is_clusters ? found->remote->name.keyspace : NULL;
}

static bool write_call_heading(const term_writer *self, const term *call, weft_buf *out) {
    const char *space = call->name.keyspace;
    if (!space || strcmp(space, "system") == 0)
        space = keyspace_of_call(self->context, call);
    if (!space)
        return false;
    weft_buf_printf(out, "%s.%s", space, call->name.name);
    term_write_with(&(term){TERM_TUPLE, .items = call->items, .count = call->count}, self, out);
    return true;
}

/* Columns are named as Cassandra names them, since applications read them by name. */
static bool write_heading(const term_writer *self, const term *source, weft_buf *out) {
    const char *name = source->name.name;
    if (source->kind == TERM_COLUMN) {
        weft_buf_add_str(out, name);
    } else if (source->kind == TERM_CONSTANT && source->constant == LEX_STRING) {
        weft_buf_printf(out, "'%s'", (const char *)source->text.data);
    } else if (term_counts_rows(source)) {
        weft_buf_add_str(out, "count");
    } else if (source->kind == TERM_CAST) {
        write_cast_heading(self, source, out);
    } else {
        return source->kind == TERM_CALL && write_call_heading(self, source, out);
    }
    return true;
}

static const char *heading(const compiler *c, const selector *item) {
    if (item->alias || item->source->kind == TERM_COLUMN)
        return item->alias ? item->alias : item->source->name.name;
    weft_buf text = {0};
    term_write_with(item->source, &(term_writer){write_heading, c}, &text);
    return (const char *)weft_arena_take(c->arena, &text).data;
}

weft_status selection_compile(const compiler *c, select_plan *plan) {
    const weft_table *table = plan->table;
    compiler selecting = *c;
    selecting.selecting = true;
    plan->column_count = plan->selected.count ? plan->selected.count : table->column_count;
    plan->columns = WEFT_ARENA_NEW(c->arena, column_spec, plan->column_count);
    for (size_t i = 0; i < plan->column_count; i++) {
        weft_expr *output;
        if (plan->selected.count)
            WEFT_TRY(expr_compile(&selecting, plan->selected.items[i].source, (receiver){0}, &output));
        else
            output = expr_of_column(c, &table->columns[i]);
        WEFT_ARENA_PUSH(c->arena, plan->outputs.items, plan->outputs.count, output);
        plan->columns[i] = (column_spec){
            table->keyspace, table->name,
            plan->selected.count ? heading(&selecting, &plan->selected.items[i]) : table->columns[i].name,
            output->multi_valued ? type_compose(c->arena, WEFT_LIST, false, &output->type, 1) : output->type};
    }

    statement_shape *shape = c->prep->shape;
    column_spec *json = WEFT_ARENA_NEW(c->arena, column_spec, 1);
    *json = (column_spec){table->keyspace, table->name, "[json]", type_scalar(WEFT_TEXT)};
    shape->columns = plan->json ? json : plan->columns;
    shape->column_count = plan->json ? 1 : plan->column_count;
    plan->shape = shape;
    return WEFT_OK;
}

static bool is_kind(const weft_expr *node, void *kind) {
    return node->kind == *(const expr_kind *)kind;
}

static bool outputs_have(const select_plan *plan, expr_kind kind) {
    for (size_t i = 0; i < plan->outputs.count; i++)
        if (expr_find(plan->outputs.items[i], is_kind, &kind))
            return true;
    return false;
}

static void collect_constants(const compiler *c, weft_expr *node, expr_list *constants) {
    if (node->kind == EXPR_NATIVE && !node->multi_valued && !expr_roles(node) &&
        !expr_find(node, is_kind, &(expr_kind){EXPR_AGGREGATE})) {
        WEFT_ARENA_PUSH(c->arena, constants->items, constants->count, node);
        return;
    }
    for (size_t i = 0; i < node->count; i++)
        collect_constants(c, node->operands[i], constants);
}

/* Numbers the aggregates. Whatever else reads a row becomes one too: its value in the group's first row. */
static void collect_aggregates(const compiler *c, weft_expr **node, expr_list *aggregates) {
    if ((*node)->kind == EXPR_COLUMN || (*node)->kind == EXPR_CELL_TIME)
        *node = expr_new(c, EXPR_AGGREGATE, (*node)->type, node, 1);
    if ((*node)->kind == EXPR_AGGREGATE) {
        (*node)->index = aggregates->count;
        WEFT_ARENA_PUSH(c->arena, aggregates->items, aggregates->count, *node);
        return;
    }
    for (size_t i = 0; i < (*node)->count; i++)
        collect_aggregates(c, &(*node)->operands[i], aggregates);
}

static bool note_read(const weft_expr *node, void *reads) {
    if (node->kind == EXPR_COLUMN)
        ((bool *)reads)[node->column->position] = true;
    return false;
}

static void find_reads(const compiler *c, select_plan *plan) {
    plan->reads = WEFT_ARENA_NEW(c->arena, bool, plan->table->column_count);
    for (size_t i = 0; i < plan->outputs.count; i++)
        (void)expr_find(plan->outputs.items[i], note_read, plan->reads);
    for (size_t i = 0; i < plan->groups.count; i++)
        (void)expr_find(plan->groups.items[i], note_read, plan->reads);
    for (size_t i = 0; i < plan->where.count; i++)
        (void)expr_find(plan->where.items[i].subject, note_read, plan->reads);
}

void selection_finish(const compiler *c, select_plan *plan) {
    find_reads(c, plan);
    for (size_t i = 0; i < plan->outputs.count; i++)
        collect_constants(c, plan->outputs.items[i], &plan->constants);
    plan->read_flags = outputs_have(plan, EXPR_CELL_TIME) ? ROW_CELLS : 0;
    if (plan->groups.count || outputs_have(plan, EXPR_AGGREGATE))
        for (size_t i = 0; i < plan->outputs.count; i++)
            collect_aggregates(c, &plan->outputs.items[i], &plan->aggregates);
}
