/* weft.unserved: the cluster's tables that Weft cannot read or write itself. */
#include "host/model/catalog.h"
#include "host/store/command.h"
#include "host/store/selection.h"
#include "host/store/store.h"
#include "host/system/system.h"

static void add_row(weft_output *output, refused_table refused, weft_bytes rules, weft_arena *arena) {
    const char *name = weft_arena_printf(arena, "%s.%s", refused.keyspace, refused.name);
    bool is_suspended = catalog_table(refused.keyspace, refused.name) &&
                        selection_of(rules, NULL, name) & (SELECTED_WRITES | SELECTED_READS);
    output_api.text(output, name);
    output_api.text(output, refused.reason);
    output_api.text(output, is_suspended ? "it is suspended: its indexes and mirrors stand still, and what a "
                                           "plugin must see of it is refused, until the reason is removed"
                                         : NULL);
}

static weft_status fill(void *unused, weft_output *output, weft_error *error) {
    weft_arena arena = {0};
    const selected_tables *list = store_engine()->passing->hold_list();
    refused_table *all = NULL;
    for (size_t i = 0, count = catalog_refusals(&all, &arena); i < count; i++)
        add_row(output, all[i], list ? list->rules : selection_rules(&arena), &arena);
    if (list)
        store_engine()->passing->release_list(list);
    weft_arena_free(&arena);
    return WEFT_OK;
}

void system_add_unserved(void) {
    static const weft_heading headings[] = {
        {"name", WEFT_TEXT}, {"reason", WEFT_TEXT}, {"problem", WEFT_TEXT}};
    static const weft_status_table table = {sizeof table,         "unserved", headings,
                                            WEFT_COUNT(headings), 1,          fill};
    system_add_status_table(&table, NULL);
}
