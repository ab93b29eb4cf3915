/* <weft/advice.h>: registering typed advice, and what it reads of a change and of a schema change. */
#include "hooks/instance.h"
#include "host/api/api.h"
#include "host/model/catalog.h"
#include "host/store/change.h"
#include "host/store/join_points.h"
#include "host/store/pending.h"

static void mutation_pre(weft_plugin *plugin, weft_status (*call)(void *, weft_mutation *, weft_error *),
                         uint32_t flags) {
    plugin_add_advice(plugin, JOIN_MUTATION_PRE, (any_function)call, flags);
}

static void row_change(weft_plugin *plugin, void (*call)(void *, const weft_change *), uint32_t flags) {
    plugin_add_advice(plugin, JOIN_ROW_CHANGE, (any_function)call, flags);
}

static void row_pre(weft_plugin *plugin, weft_status (*call)(void *, const weft_change *, weft_error *),
                    uint32_t flags) {
    plugin_add_advice(plugin, JOIN_ROW_PRE, (any_function)call, flags);
}

static void row_claim(weft_plugin *plugin, void (*call)(void *, const weft_change *), uint32_t flags) {
    plugin_add_advice(plugin, JOIN_ROW_CLAIM, (any_function)call, flags);
}

static void batch_judge(weft_plugin *plugin, weft_status (*call)(void *, weft_write *, weft_error *),
                        uint32_t flags) {
    plugin_add_advice(plugin, JOIN_BATCH_JUDGE, (any_function)call, flags);
}

static void mutation_post(weft_plugin *plugin, void (*call)(void *, const weft_mutation *), uint32_t flags) {
    plugin_add_advice(plugin, JOIN_MUTATION_POST, (any_function)call, flags);
}

static void query_plan(weft_plugin *plugin, weft_status (*call)(void *, weft_query *, weft_error *),
                       uint32_t flags) {
    plugin_add_advice(plugin, JOIN_QUERY_PLAN, (any_function)call, flags);
}

static void schema_pre(weft_plugin *plugin, weft_status (*call)(void *, weft_ddl *, weft_error *),
                       uint32_t flags) {
    plugin_add_advice(plugin, JOIN_SCHEMA_PRE, (any_function)call, flags);
}

static void schema_post(weft_plugin *plugin, void (*call)(void *, const weft_ddl *), uint32_t flags) {
    plugin_add_advice(plugin, JOIN_SCHEMA_POST, (any_function)call, flags);
}

static void advise_end(weft_plugin *plugin, void (*call)(void *, weft_request *, const weft_error *)) {
    plugin_add_advice(plugin, JOIN_REQUEST_END, (any_function)call, 0);
}

static void read_pre(weft_plugin *plugin, weft_status (*call)(void *, weft_reading *, weft_error *),
                     uint32_t flags) {
    plugin_add_advice(plugin, JOIN_READ_PRE, (any_function)call, 0);
}

static void read_row(weft_plugin *plugin, weft_status (*call)(void *, weft_reading *, weft_error *),
                     uint32_t flags) {
    plugin_add_advice(plugin, JOIN_READ_ROW, (any_function)call, 0);
}

const struct weft_advise_api advise_api = {
    .size = sizeof advise_api,
    .mutation_pre = mutation_pre,
    .row_change = row_change,
    .mutation_post = mutation_post,
    .query_plan = query_plan,
    .schema_pre = schema_pre,
    .schema_post = schema_post,
    .read_pre = read_pre,
    .read_row = read_row,
    .request_end = advise_end,
    .row_pre = row_pre,
    .batch_judge = batch_judge,
    .row_claim = row_claim,
};

ACCESSOR(const weft_table *, change_table, const weft_change, self->table)
ACCESSOR(weft_cause, change_cause, const weft_change, self->cause)
ACCESSOR(const weft_bytes *, change_key, const weft_change, self->key)
ACCESSOR(const weft_row *, change_before, const weft_change, self->before)
ACCESSOR(const weft_row *, change_after, const weft_change, self->after)
ACCESSOR(weft_batch *, change_batch, const weft_change, self->batch)
ACCESSOR(weft_arena *, change_arena, const weft_change, &self->batch->effects->arena)
ACCESSOR(weft_request *, change_request, const weft_change, self->request)

static weft_view *change_view(const weft_change *change) {
    return pending_view(change->request, change->write, change->batch, change_arena(change));
}

const struct weft_change_api change_api = {
    .size = sizeof change_api,
    .table = change_table,
    .cause = change_cause,
    .key = change_key,
    .before = change_before,
    .after = change_after,
    .batch = change_batch,
    .arena = change_arena,
    .request = change_request,
    .view = change_view,
};

ACCESSOR(weft_ddl_kind, ddl_kind, const weft_ddl, self->kind)
ACCESSOR(const char *, ddl_keyspace, const weft_ddl, self->keyspace_name)
ACCESSOR(const weft_table *, ddl_before, const weft_ddl, self->before)

static const weft_table *ddl_after(const weft_ddl *ddl) {
    return ddl->kind == WEFT_TRUNCATE ? ddl->before : ddl->after;
}

static const weft_index_statement *ddl_index(const weft_ddl *ddl) {
    return ddl->index ? &ddl->index->statement : NULL;
}

static bool ddl_claim(weft_ddl *ddl) {
    if (ddl->kind != WEFT_CREATE_INDEX || !ddl->advising || ddl->index->claimant)
        return false;
    ddl->index->claimant = name_seal(plugin_name(ddl->advising));
    return true;
}

static size_t ddl_claimed(weft_plugin *plugin, const weft_index_statement ***statements,
                          const weft_table ***tables, weft_arena *arena) {
    const weft_table **all;
    size_t table_count = catalog_tables(NULL, &all, arena), count = 0;
    *statements = NULL;
    *tables = NULL;
    for (size_t i = 0; i < table_count; i++) {
        for (const table_index *index = all[i]->indexes; index < all[i]->indexes + all[i]->index_count;
             index++) {
            if (!index->claimant || strcmp(index->claimant, plugin_name(plugin)) != 0)
                continue;
            size_t same_count = count;
            WEFT_ARENA_PUSH(arena, *statements, same_count, &index->statement);
            WEFT_ARENA_PUSH(arena, *tables, count, all[i]);
        }
    }
    return count;
}

static weft_request *ddl_request(const weft_ddl *ddl) {
    return ddl->request;
}

const struct weft_ddl_api ddl_api = {
    .size = sizeof ddl_api,
    .kind = ddl_kind,
    .keyspace = ddl_keyspace,
    .before = ddl_before,
    .after = ddl_after,
    .index = ddl_index,
    .claim = ddl_claim,
    .claimed = ddl_claimed,
    .request = ddl_request,
};
