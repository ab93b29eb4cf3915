#include "host/engine/cassandra/meta/keyspace.h"

#include "host/engine/cassandra/data/apply.h"
#include "host/engine/cassandra/data/read.h"
#include "host/engine/cassandra/driver/builder.h"
#include "host/engine/cassandra/driver/cluster.h"
#include "host/engine/cassandra/driver/nodes.h"
#include "host/engine/cassandra/leader/lease.h"
#include "host/engine/cassandra/meta/home.h"
#include "host/engine/cassandra/meta/pieces.h"
#include "host/engine/cassandra/meta/replication.h"
#include "host/model/value_text.h"

/* Asks first, so that a login that may not create anything can use what was made for it. */
static weft_status make_unless_listed(cql_builder *question, cql_builder *creation, weft_error *error) {
    cluster_request asked = {builder_finish(question), 1, .consistency = CLIENT_ONE, .idempotent = true};
    const char *text = (const char *)builder_finish(creation)->text.data;
    weft_status status = cluster_run(&asked, 1, question->arena, error);
    if (status == WEFT_OK && !asked.reply.row_count)
        status = cluster_define(text, error);
    weft_arena_free(question->arena);
    if (status != WEFT_OK)
        return weft_fail(error, status, "cannot set up Weft's keyspace %s in Cassandra: %s",
                         metadata_table()->keyspace, error->message);
    return WEFT_OK;
}

static weft_status make_table(const char *name, const char *columns, weft_error *error) {
    weft_arena arena = {0};
    cql_builder question = {&arena}, creation = {&arena};
    builder_bind(&question, "SELECT id FROM system_schema.tables WHERE keyspace_name=",
                 weft_bytes_str(metadata_table()->keyspace));
    builder_bind(&question, " AND table_name=", weft_bytes_str(name));
    builder_name(&creation, "CREATE TABLE IF NOT EXISTS ", metadata_table()->keyspace);
    weft_buf_printf(&creation.text, ".%s (%s) WITH ID = ", name, columns);

    /* Two hosts that start together must make the same table, not two of one name. */
    uint8_t id[16];
    uint64_t seed = weft_bytes_hash(weft_bytes_str(metadata_table()->keyspace), 0);
    for (size_t half = 0; half < 2; half++)
        weft_bytes_from_int(id + 8 * half, (int64_t)weft_bytes_hash(weft_bytes_str(name), seed + half), 8);
    value_literal(type_scalar(WEFT_UUID), weft_bytes_of(id, sizeof id), &creation.text);
    return make_unless_listed(&question, &creation, error);
}

weft_status keyspace_open(const char *keyspace_name, weft_error *error) {
    metadata_define(keyspace_name);
    weft_arena arena = {0};
    cql_builder question = {&arena}, creation = {&arena};
    builder_bind(&question, "SELECT keyspace_name FROM system_schema.keyspaces WHERE keyspace_name=",
                 weft_bytes_str(keyspace_name));
    builder_name(&creation, "CREATE KEYSPACE IF NOT EXISTS ", keyspace_name);
    weft_buf_printf(&creation.text,
                    " WITH replication = {'class': 'NetworkTopologyStrategy', 'replication_factor': %zu}",
                    replication_wanted(NULL));
    WEFT_TRY(make_unless_listed(&question, &creation, error));
    WEFT_TRY(make_table(
        "records", "shelf text, part blob, key blob, value blob, PRIMARY KEY ((shelf, part), key)", error));
    return make_table(
        "lease",
        "name text PRIMARY KEY, holder uuid, term bigint, beat bigint, ceiling bigint, length_ms bigint",
        error);
}

static weft_status scan(meta_partition place, weft_bytes first, weft_bytes end, size_t limit,
                        weft_pair **records, size_t *count, weft_arena *arena, weft_error *error) {
    const weft_bytes *partition = metadata_row(place, WEFT_NULL, WEFT_NULL, arena).values;
    engine_slice slice = {{partition, {&first, first.len > 0}, {&end, end.data != NULL, end.data != NULL}}};
    *records = NULL;
    *count = 0;
    for (weft_page page = {.more = true}; page.more && *count < limit;) {
        slice.rows.limit = limit - *count;
        WEFT_TRY(read_slice(metadata_table(), slice, 0, &page, arena, error));
        for (size_t i = 0; i < page.count; i++) {
            const weft_bytes *values = slice.rows.after = page.rows[i]->values;
            weft_pair found = {values[RECORD_KEY], values[RECORD_VALUE]};
            WEFT_TRY(pieces_join(place, &found, arena, error));
            if (found.key.data)
                WEFT_ARENA_PUSH(arena, *records, *count, found);
        }
    }
    return WEFT_OK;
}

static weft_status get(const meta_partition *places, size_t count, weft_bytes key, weft_bytes *values,
                       weft_arena *arena, weft_error *error) {
    engine_slice *slices = WEFT_ARENA_NEW(arena, engine_slice, count);
    weft_page *pages = WEFT_ARENA_NEW(arena, weft_page, count);
    for (size_t i = 0; i < count; i++)
        slices[i] =
            engine_slice_of_row(metadata_table(), metadata_row(places[i], key, WEFT_NULL, arena).values);
    WEFT_TRY(read_slices(&(engine_read){metadata_table(), slices, pages, count, .arena = arena}, error));
    for (size_t i = 0; i < count; i++) {
        weft_pair found = {key, pages[i].count ? pages[i].rows[0]->values[RECORD_VALUE] : WEFT_NULL};
        WEFT_TRY(pieces_join(places[i], &found, arena, error));
        values[i] = found.value;
    }
    return WEFT_OK;
}

static weft_status drop(lease *fence, meta_partition place, weft_error *error) {
    weft_mutation deletion = {metadata_table(), WEFT_DELETE_PARTITION};
    WEFT_TRY(lease_stamps(fence, 1, &deletion.timestamp, error));
    weft_arena arena = {0};
    deletion.key = metadata_row(place, WEFT_NULL, WEFT_NULL, &arena).values;
    weft_status status = apply_mutations(&(weft_mutation *){&deletion}, 1, &arena, error);
    weft_arena_free(&arena);
    return status;
}

static cluster_request lease_request(cql_builder *out, uint32_t reply_ms) {
    cluster_level own = level_own(metadata_table());
    return (cluster_request){builder_finish(out),
                             1,
                             .consistency = own.level,
                             .reply_ms = reply_ms,
                             .serial = own.level == CLIENT_QUORUM ? CLIENT_SERIAL : CLIENT_LOCAL_SERIAL,
                             .data_center = own.data_center};
}

static weft_status read_lease(lease_row *row, uint32_t reply_ms, weft_arena *arena, weft_error *error) {
    enum { HOLDER, TERM, BEAT, CEILING, LENGTH, COLUMNS };
    home_state home;
    WEFT_TRY(home_follow(&home, reply_ms, error));
    cql_builder out = {arena};
    builder_name(&out, "SELECT holder,term,beat,ceiling,length_ms FROM ", metadata_table()->keyspace);
    builder_add(&out, ".lease WHERE name='leader'");
    cluster_request sent = lease_request(&out, reply_ms);
    WEFT_TRY(cluster_run(&sent, 1, arena, error));
    const weft_bytes *values = sent.reply.values;
    *row = (lease_row){0};
    if (sent.reply.row_count && sent.reply.column_count == COLUMNS)
        *row = (lease_row){values[HOLDER], weft_bytes_int(values[TERM]), weft_bytes_int(values[BEAT]),
                           weft_bytes_int(values[CEILING]), weft_bytes_int(values[LENGTH])};
    row->home = home.version;
    row->is_moved = home.is_moved;
    return WEFT_OK;
}

/* The row is only ever written by this lightweight transaction. Before the first, its columns are null. */
static weft_status swap_lease(lease_row expected, lease_row wanted, uint32_t reply_ms, bool *applied,
                              weft_error *error) {
    weft_arena arena = {0};
    cql_builder out = {&arena};
    builder_name(&out, "UPDATE ", metadata_table()->keyspace);
    builder_bind(&out, ".lease SET holder=", wanted.holder);
    builder_number(&out, ",term=", wanted.term, 8);
    builder_number(&out, ",beat=", wanted.beat, 8);
    builder_number(&out, ",ceiling=", wanted.ceiling, 8);
    builder_number(&out, ",length_ms=", wanted.length_ms, 8);
    builder_bind(&out, " WHERE name='leader' IF term=",
                 expected.term ? weft_arena_int(&arena, expected.term, 8) : WEFT_NULL);
    if (expected.holder.data)
        builder_bind(&out, " AND holder=", expected.holder);
    else
        builder_bind(&out,
                     " AND beat=", expected.beat ? weft_arena_int(&arena, expected.beat, 8) : WEFT_NULL);
    cluster_request sent = lease_request(&out, reply_ms);
    weft_status status = cluster_run(&sent, 1, &arena, error);
    *applied = status == WEFT_OK && sent.reply.row_count && sent.reply.column_count &&
               weft_bytes_int(sent.reply.values[0]);
    weft_arena_free(&arena);

    /* Looked at afterwards, so that no renewal which was asked for after a move counts. */
    home_state home;
    WEFT_TRY(home_follow(&home, reply_ms, error));
    *applied &= home.version == wanted.home;
    return home.version == wanted.home ? status : WEFT_OK;
}

const metadata cluster_metadata = {get, scan, pieces_write, drop, read_lease, swap_lease};
