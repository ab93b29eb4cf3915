/* What a conditional write has relied on, for an engine whose rows can change from outside the host. */
#include "host/cql/functions/native.h"
#include "host/cql/write/decision.h"

static void add_column(engine_guard *self, const weft_column *column, const weft_row *row,
                       weft_arena *arena) {
    for (size_t i = 0; i < self->count; i++)
        if (self->columns[i]->id == column->id)
            return;
    size_t count = self->count;
    WEFT_ARENA_PUSH(arena, self->columns, count, column);
    WEFT_ARENA_PUSH(arena, self->values, self->count, row ? row_value(row, column) : WEFT_NULL);
}

/* `v = v + 1` relies on v. One that is not null also shows that its row exists. */
static void add_sums(engine_guard *self, const weft_mutation *mutation, bool must_exist, const weft_row *row,
                     weft_arena *arena) {
    for (const edit *each = mutation->edits; each < mutation->edits + mutation->edit_count; each++) {
        bool is_static = each->column->role == WEFT_STATIC;
        native_call sum;
        if (row && each->op == EDIT_ADD && native_sum_of(each->column->type, &sum) &&
            row_value(row, each->column).data && (is_static == self->is_static || (is_static && !must_exist)))
            add_column(self, each->column, row, arena);
    }
}

void tell_guards(const decision *self, const weft_page *pages, weft_arena *arena) {
    self->told->guards = WEFT_ARENA_NEW(arena, engine_guard, self->count);
    self->told->guard_count = self->count;
    for (size_t i = 0; i < self->count; i++) {
        const write_step *step = self->targets[i].step;
        const modification *plan = step->plan;
        const weft_page *page = pages[i].count ? &pages[i] : &pages[self->count];
        const weft_row *row = page->count ? page->rows[0] : NULL;
        engine_guard *guard = &self->told->guards[i];
        /* IF NOT EXISTS also holds for a row that read advice hides. */
        bool inserts = plan->existence != EXISTS_ANY && plan->existence != EXISTS_REQUIRED;
        *guard = (engine_guard){step->key, self->targets[i].is_static, inserts && !pages[i].count};
        for (size_t c = 0; c < plan->if_source.count; c++)
            add_column(guard, expr_input(plan->conditions[c].subject, 0), row, arena);
        for (const weft_mutation *each = self->batch->mutations;
             each < self->batch->mutations + self->batch->count; each++) {
            if (each->key != step->key)
                continue;
            guard->ttl = each->ttl;
            if (plan->existence == EXISTS_ANY ||
                self->batch->step_count == 1) /* Cassandra does not mix them. */
                add_sums(guard, each, plan->existence != EXISTS_ANY, row, arena);
        }
    }
}
