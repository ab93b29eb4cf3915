/* The host that the fuzz targets run against. */
#include "tests/fuzz/sandbox.h"

#include "hooks/logger.h"
#include "host/cells/cells.h"
#include "host/exec/prepared.h"
#include "host/model/catalog.h"
#include "host/model/quote.h"
#include "host/model/value.h"
#include "host/server/role.h"
#include "host/server/settings.h"
#include "host/store/store.h"
#include "host/system/system.h"

#include <ftw.h>

static const char *const schema[] = {
    "CREATE KEYSPACE f WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}",
    "CREATE TYPE f.place (zip text, at tuple<double, double>)",
    "CREATE TABLE f.n (k int PRIMARY KEY, n counter)",
    ("CREATE TABLE f.t (k text, b int, c int, d text, s int static, v text, a ascii, bl blob, bo boolean, "
     "bi bigint, de decimal, db double, fl float, vi varint, si smallint, ti tinyint, ts timestamp, da date, "
     "tm time, du duration, ip inet, id uuid, tu timeuuid, l list<int>, e set<text>, m map<text, int>, u "
     "place, "
     "z frozen<map<int, list<place>>>, PRIMARY KEY ((k, b), c, d)) WITH CLUSTERING ORDER BY (c DESC, d ASC)"),
    "INSERT INTO f.t (k, b, c, d, s, v, l, e) VALUES ('a', 1, 1, 'x', 5, 'one', [1, 2], {'p', 'q'})",
    "INSERT INTO f.t (k, b, c, d, m, u, de) VALUES ('a', 1, 2, '', {'p': 1}, {zip: '1', at: (1, 2)}, 1.50)",
    "INSERT INTO f.t (k, b, c, d, vi, ts) VALUES ('a', 2, 1, 'y', 12345678901234567890, '2020-01-02')",
    "INSERT INTO f.t (k, b, c, d, du) VALUES ('b', 1, 3, 'z', 1h30m) USING TTL 100000",
    "INSERT INTO f.t (k, b, s) VALUES ('c', 1, 7)",
};

static char *folder;

void sandbox_fail(const char *what) {
    (void)fprintf(stderr, "does not hold: %s\n", what);
    abort();
}

static int remove_one(const char *path, const struct stat *facts, int kind, struct FTW *walk) {
    return remove(path);
}

static void remove_folder(void) {
    (void)nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

const char *sandbox_folder(void) {
    if (!folder) {
        const char *parent = getenv("TMPDIR");
        REQUIRE(asprintf(&folder, "%s/weft-fuzz-XXXXXX", parent ? parent : "/tmp") > 0);
        REQUIRE(mkdtemp(folder) && atexit(remove_folder) == 0);
    }
    return folder;
}

/* Whatever went in, what comes out must be values of the types that it claims. */
static void check_rows(const result *out) {
    weft_reader rows = {weft_buf_bytes(&out->rows)};
    weft_error error;
    for (size_t i = 0; i < out->row_count * out->column_count; i++)
        REQUIRE(value_validate_stored(out->columns[i % out->column_count].type, weft_read_value(&rows),
                                      &error) == WEFT_OK);
    REQUIRE(!rows.failed && !rows.rest.len);
}

weft_status sandbox_run(client_request asked, weft_buf *next) {
    request self;
    request_begin(&self, (client_info){"", "127.0.0.1", "f", ACCESS_ADMIN});
    statement *compiled;
    weft_error error;
    weft_status status = cql_prepare(&self, asked.statement.text, &compiled, &error);
    if (status == WEFT_OK) {
        result out = {0};
        status = cql_run(&self, compiled, &asked, &out, &error);
        if (status == WEFT_OK)
            check_rows(&out);
        if (status == WEFT_OK && next)
            weft_buf_add(next, out.paging_state);
        weft_buf_free(&out.rows);
        statement_release(compiled);
    }
    request_end(&self);
    if (status == WEFT_FAILED) /* A client's mistake must never look like the host's. */
        sandbox_fail(error.message);
    return status;
}

static void run_own(const char *text) {
    if (sandbox_run((client_request){.statement.text = weft_bytes_str(text)}, NULL) != WEFT_OK)
        sandbox_fail(text);
}

static void close_host(void) {
    role_stop();
    store_close();
}

static void open_host(void) {
    static weft_arena arena;
    static document *settings;
    weft_error error;
    logger_configure(WEFT_ERROR, false);
    host_weaver_open();
    system_open();
    host_command_add(&list_cells_command);
    host_command_add(&load_cells_command);
    prepared_set_limit(100);
    settings = document_parse(weft_arena_printf(&arena, "%s/weft.yaml", sandbox_folder()),
                              weft_bytes_str("storage: {path: data, sync: periodic}"));
    if (storage_open(storage_settings_read(document_root(settings), &arena), &error) || role_start(&error))
        sandbox_fail(error.message);
    REQUIRE(atexit(close_host) == 0);
}

static void drop_keyspaces(void) {
    weft_arena arena = {0};
    const keyspace **keyspaces;
    for (size_t i = catalog_keyspaces(&keyspaces, &arena); i-- > 0;) {
        weft_buf text = {0};
        weft_buf_add_str(&text, "DROP KEYSPACE ");
        quote_name(keyspaces[i]->name, &text);
        if (!keyspaces[i]->is_virtual)
            run_own(weft_buf_str(&text));
        weft_buf_free(&text);
    }
    weft_arena_free(&arena);
}

void sandbox_ready(void) {
    static uint64_t epoch;
    if (!store_engine())
        open_host();
    if (epoch == catalog_epoch())
        return;
    drop_keyspaces();
    for (size_t i = 0; i < WEFT_COUNT(schema); i++)
        run_own(schema[i]);
    epoch = catalog_epoch();
}
