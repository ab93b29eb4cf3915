#include "host/cli/preview.h"

#include "host/api/api.h"
#include "host/model/catalog.h"
#include "host/store/selection.h"

static const struct {
    unsigned selected;
    const char *change;
} changes[] = {
    {SELECTED_WRITES,
     "Writes run on the host that leads, and wait while none does. Plugins catch up later with those that go "
     "straight to the cluster."},
    {SELECTED_READS, "Reads run on the host that leads. They cannot use the cluster's own indexes, "
                     "views of it, or aggregates made with CREATE AGGREGATE."},
    {SELECTED_PLANS,
     "A query that the primary key cannot serve is offered to the plugins first, on the host that "
     "leads. What they serve comes in their order, and cannot use aggregates made with CREATE "
     "AGGREGATE."},
    {SELECTED_SCHEMA, "ALTER, DROP and TRUNCATE run on the host that leads."},
    {SELECTED_SCHEMA_GUARD,
     "Its views and the cluster's own indexes on it must be made and dropped on the cluster."},
};

static struct {
    weft_arena arena;
    const weft_table **tables;
    size_t count;
} watched;

static void expect_watch(const weft_table *table) {
    if (table && !table->owner && !table->source)
        WEFT_ARENA_PUSH(&watched.arena, watched.tables, watched.count, table);
}

/* Tables that are selected alike are listed together, at the first of them. */
static void describe_group(const weft_table **tables, unsigned *selected, size_t count, weft_buf *out) {
    unsigned alike = selected[0];
    for (size_t i = 0; i < count; i++) {
        if (selected[i] != alike)
            continue;
        weft_buf_printf(out, "%s%s", i ? ", " : "  ", tables[i]->full_name);
        selected[i] = 0;
    }
    weft_buf_add_str(out, "\n");
    for (size_t i = 0; i < WEFT_COUNT(changes); i++)
        if (alike & changes[i].selected)
            weft_buf_printf(out, "    - %s\n", changes[i].change);
}

void preview_check(draft *tried, weft_buf *out) {
    table_api_on_find(expect_watch);
    draft_check(tried);
    table_api_on_find(NULL);
    const weft_table **tables;
    size_t count = catalog_tables(NULL, &tables, &watched.arena), plain = 0;
    for (size_t i = 0; i < count; i++)
        expect_watch(tables[i]->index_count ? tables[i] : NULL);
    weft_bytes rules =
        selection_rules_foreseen(draft_generation(tried), watched.tables, watched.count, &watched.arena);

    unsigned *selected = WEFT_ARENA_NEW(&watched.arena, unsigned, count), any = 0;
    for (size_t i = 0; i < count; i++) {
        if (tables[i]->owner || tables[i]->source)
            continue;
        unsigned found = selection_of(rules, NULL, tables[i]->full_name);
        selected[i] = found & ~(unsigned)SELECTED_NEW_INDEXES;
        plain += !selected[i];
        any |= found;
    }
    weft_buf_add_str(out, "For an application that moves from the cluster to Weft with this file:\n");
    for (size_t i = 0; i < count; i++)
        if (selected[i])
            describe_group(tables + i, selected + i, count - i, out);
    weft_buf_printf(
        out, "  Tables that no plugin selects (%zu)\n    - Their statements go to the cluster unchanged.\n",
        plain);
    weft_buf_add_str(out, "  Everywhere\n    - Drivers see Weft's hosts in place of the nodes.\n");
    if (any & SELECTED_NEW_INDEXES)
        weft_buf_add_str(
            out,
            "    - CREATE INDEX is offered to the plugins first, and selects its table if one takes it.\n");
    weft_arena_free(&watched.arena);
    watched.count = 0;
}
