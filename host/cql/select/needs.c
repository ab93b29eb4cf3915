#include "host/cql/select/needs.h"

#include "host/cql/select/select.h"

query_needs query_needs_of(const statement *prepared) {
    const select_plan *plan = statement_body(prepared, &select_class);
    query_needs needs = {plan && (plan->order_fault || plan->where.filter_fault)};
    for (size_t i = 0; needs.plan && plan->allows_filtering && i < plan->where.count; i++) {
        const restriction *each = &plan->where.items[i];
        needs.own_cql |= each->op == WEFT_PREFIX || each->target == ON_CALL;
    }
    return needs;
}

bool query_filters_on(const statement *prepared, const char *column) {
    const select_plan *plan = statement_body(prepared, &select_class);
    for (size_t i = 0; plan && i < plan->where.count; i++) {
        const restriction *each = &plan->where.items[i];
        if (each->filters && each->target == ON_COLUMN &&
            strcmp(plan->table->columns[each->first].name, column) == 0)
            return true;
    }
    return false;
}
