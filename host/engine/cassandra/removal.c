/* The keyspace goes last, since it says which tables are Weft's. So a removal can be run again. */
#include "host/engine/cassandra/removal.h"

#include "host/engine/cassandra/driver/builder.h"
#include "host/engine/cassandra/driver/cluster.h"
#include "host/model/schema_codec.h"

typedef struct removal {
    const char *keyspace;
    const char **statements;
    size_t count;
    weft_arena arena;
} removal;

static weft_status ask(cql_builder *question, uint16_t consistency, client_reply *reply, weft_error *error) {
    cluster_request sent = {builder_finish(question), 1, .consistency = consistency, .idempotent = true};
    WEFT_TRY(cluster_run(&sent, 1, question->arena, error));
    *reply = sent.reply;
    return WEFT_OK;
}

/* At ALL, since the hosts may have worked in any data center. */
static weft_status read_shelf(removal *self, const char *shelf, client_reply *values, weft_error *error) {
    cql_builder question = {&self->arena};
    builder_name(&question, "SELECT value FROM ", self->keyspace);
    builder_bind(&question, ".records WHERE part=0x AND key>0x AND shelf=", weft_bytes_str(shelf));
    return ask(&question, CLIENT_ALL, values, error);
}

static void plan(removal *self, cql_builder *statement) {
    const char *text = (const char *)builder_finish(statement)->text.data;
    WEFT_ARENA_PUSH(&self->arena, self->statements, self->count, text);
}

static weft_status plan_derived_tables(removal *self, weft_error *error) {
    client_reply notes;
    WEFT_TRY(read_shelf(self, "tables", &notes, error));
    for (size_t i = 0; i < notes.row_count; i++) {
        weft_ddl noted;
        WEFT_TRY(schema_decode(notes.values[i], &noted, &self->arena, error));
        if (!noted.after || !noted.after->owner)
            continue;
        cql_builder out = {&self->arena};
        builder_table(&out, "DROP TABLE IF EXISTS ", noted.after);
        plan(self, &out);
    }
    return WEFT_OK;
}

static weft_status make_plan(removal *self, bool for_real, weft_error *error) {
    static const char *const own_tables[] = {"lease", "records"};
    cql_builder question = {&self->arena};
    builder_bind(&question, "SELECT table_name FROM system_schema.tables WHERE keyspace_name=",
                 weft_bytes_str(self->keyspace));
    client_reply tables, hosts;
    WEFT_TRY(ask(&question, CLIENT_ONE, &tables, error));
    size_t own = 0;
    bool has_records = false;
    for (size_t i = 0; i < tables.row_count; i++) {
        has_records |= weft_bytes_equal(tables.values[i], weft_bytes_str("records"));
        for (size_t k = 0; k < WEFT_COUNT(own_tables); k++)
            own += weft_bytes_equal(tables.values[i], weft_bytes_str(own_tables[k]));
    }
    if (!has_records)
        return WEFT_OK;
    WEFT_TRY(read_shelf(self, "hosts", &hosts, error));
    if (hosts.row_count && for_real)
        return weft_fail(
            error, WEFT_INVALID,
            "a host is using the keyspace %s; stop every one, and wait for the lease of any that "
            "was killed",
            self->keyspace);
    WEFT_TRY(plan_derived_tables(self, error));

    /* A keyspace in which someone else has put a table stays. */
    bool is_shared = own < tables.row_count;
    for (size_t i = 0; i < (is_shared ? WEFT_COUNT(own_tables) : 1); i++) {
        cql_builder out = {&self->arena};
        builder_name(&out, is_shared ? "DROP TABLE IF EXISTS " : "DROP KEYSPACE IF EXISTS ", self->keyspace);
        if (is_shared)
            builder_name(&out, ".", own_tables[i]);
        plan(self, &out);
    }
    return WEFT_OK;
}

weft_status cassandra_remove(const cassandra_options *options, bool for_real, void (*show)(const char *text),
                             weft_error *error) {
    removal self = {options->keyspace};
    weft_status status = nodes_open(options, NULL, error);
    if (status == WEFT_OK)
        status = make_plan(&self, for_real, error);
    for (size_t i = 0; status == WEFT_OK && i < self.count; i++) {
        show(self.statements[i]);
        status = for_real ? cluster_define(self.statements[i], error) : WEFT_OK;
    }
    nodes_close();
    weft_arena_free(&self.arena);
    return status;
}
