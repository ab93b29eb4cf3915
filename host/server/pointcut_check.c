/* Holding a pointcut against the schema: with a misspelt name, advice would silently never run. */
/* A pointcut's patterns and columns, against the catalog. */
#include "host/server/settings.h"

#include "config/document.h"
#include "config/suggest.h"
#include "host/model/catalog.h"

/* A pointcut's list may be one name alone. */
static const weft_node *place_of(const weft_node *node, const char *key, size_t index) {
    const weft_node *list = config_api.get(node, key);
    return config_api.kind(list) == WEFT_SEQUENCE ? config_api.item(list, index) : list;
}

static void check_pattern(const char *pattern, const weft_node *place, const weft_table **tables,
                          size_t count) {
    suggestion near = suggestion_for(pattern);
    for (size_t i = 0; i < count; i++) {
        if (pointcut_selects_table(&(pointcut){&pattern, 1}, tables[i]->full_name))
            return;
        suggestion_offer(&near, tables[i]->full_name);
    }
    config_api.doubt(place, "\"%s\" matches no table yet%s", pattern, suggestion_hint(&near));
}

/* Without any selected table there is nothing to hold it against. */
static void check_column(const pointcut *cut, const char *name, const weft_node *place,
                         const weft_table **tables, size_t count) {
    suggestion near = suggestion_for(name);
    bool selects_any = false;
    for (size_t i = 0; i < count; i++) {
        if (!pointcut_selects_table(cut, tables[i]->full_name))
            continue;
        if (table_column_written(tables[i], name, NULL))
            return;
        selects_any = true;
        for (size_t j = 0; j < tables[i]->column_count; j++)
            suggestion_offer(&near, tables[i]->columns[j].name);
    }
    if (selects_any)
        config_api.doubt(place, "no table of this pointcut has a column \"%s\" yet%s", name,
                         suggestion_hint(&near));
}

void check_pointcut(const pointcut *cut, const weft_node *node) {
    weft_arena arena = {0};
    const weft_table **tables;
    size_t all = catalog_tables(NULL, &tables, &arena), count = 0;
    for (size_t i = 0; i < all; i++) /* Clients write neither derived nor virtual tables. */
        if (!tables[i]->owner && !tables[i]->source)
            tables[count++] = tables[i];
    for (size_t i = 0; i < cut->table_count; i++)
        check_pattern(cut->tables[i], place_of(node, "tables", i), tables, count);
    for (size_t i = 0; i < cut->column_count; i++)
        check_column(cut, cut->columns[i], place_of(node, "columns", i), tables, count);
    weft_arena_free(&arena);
}
