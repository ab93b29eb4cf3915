#include "host/engine/embedded/salvage/losses.h"

#include "host/engine/embedded/keys.h"
#include "host/engine/embedded/salvage/merge.h"
#include "host/model/catalog.h"

enum { MURMUR_WIDTH = 8 };

static bool has_token(weft_bytes key) {
    return key.data && key.len >= TABLE_PREFIX_WIDTH + MURMUR_WIDTH &&
           key.data[TABLE_ID_WIDTH] == SPACE_ROWS && catalog_partitioner() == partitioner_named("murmur3");
}

static int64_t token_of(weft_bytes key) {
    return weft_bytes_int(weft_bytes_of(key.data + TABLE_PREFIX_WIDTH, MURMUR_WIDTH)) ^ INT64_MIN;
}

static void add_table(weft_buf *out, const weft_table *table, const flaw *found) {
    weft_buf_printf(out, " %s", table->full_name);
    bool from = has_token(found->first) && key_table_id(found->first) == table->id;
    bool to = has_token(found->last) && key_table_id(found->last) == table->id;
    if (from || to)
        weft_buf_printf(out, " (tokens %" PRId64 " to %" PRId64 ")",
                        from ? token_of(found->first) : INT64_MIN, to ? token_of(found->last) : INT64_MAX);
}

/* A file has the rows of derived tables, or those of the others. */
static void add_tables(weft_buf *out, const salvage_report *report, const flaw *found) {
    uint64_t first = found->first.data ? key_table_id(found->first) : 0;
    uint64_t last = found->last.data ? key_table_id(found->last) : UINT64_MAX;
    const weft_table *sample = catalog_table_by_id(found->first.data ? first : last);
    size_t named = 0;
    weft_buf_add_str(out, "rows may be missing or out of date in");
    for (size_t i = 0; i < report->table_count; i++) {
        const weft_table *table = report->tables[i].table;
        if (table->id < first || table->id > last || (sample && !sample->owner != !table->owner))
            continue;
        weft_buf_add_str(out, named++ ? "," : "");
        add_table(out, table, found);
    }
    weft_buf_add_str(out, named ? "" : " tables that have no definition");
}

static void add_loss(weft_buf *out, const salvage_report *report, const flaw *found) {
    weft_bytes known = found->first.data ? found->first : found->last;
    if (found->loses == LOSES_NOTHING)
        weft_buf_add_str(out, "nothing is lost by that");
    else if (found->loses == LOSES_UNKNOWN)
        weft_buf_add_str(out, "the rest can be read, but without it nothing shows whether that is all");
    else if (found->loses == LOSES_COMMITS)
        weft_buf_add_str(out, "the writes that were there are lost, in any table");
    else if (!known.data)
        weft_buf_add_str(out, "rows may be missing or out of date in any table");
    else if (!key_is_tagged(known))
        add_tables(out, report, found);
    else if (known.data[0] < 'a')
        weft_buf_add_str(out, "changes that waited in plugins' logs may be lost, but no row");
    else
        weft_buf_add_str(out, "plugins' state may be lost, and any definition that is not also in SCHEMA");
}

void losses_report(salvage_report *report, const flaw *found, weft_arena *arena) {
    weft_buf text = {0};
    weft_buf_printf(&text, "%s: ", found->text);
    add_loss(&text, report, found);
    const char *finding = (const char *)weft_arena_take(arena, &text).data;
    WEFT_ARENA_PUSH(arena, report->findings, report->finding_count, finding);
    report->may_have_lost |= found->loses != LOSES_NOTHING;
}
