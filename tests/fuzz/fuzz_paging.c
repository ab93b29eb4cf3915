/* Paging state. The first byte chooses a query and the second a length, and the rest is laid over a state
 * that the query really gave, so that most inputs get past its first fields. */
#include "tests/fuzz/sandbox.h"

static const char *const queries[] = {
    "SELECT * FROM t",
    "SELECT * FROM t WHERE k = 'a' AND b = 1 ORDER BY c ASC",
    "SELECT * FROM t WHERE k IN ('a', 'b') AND b IN (1, 2) AND c IN (1, 2, 3) LIMIT 9",
    "SELECT * FROM t WHERE c > 0 PER PARTITION LIMIT 2 ALLOW FILTERING",
    "SELECT DISTINCT k, b, s FROM t",
    "SELECT k, b, c, count(*), max(v) FROM t GROUP BY k, b, c",
    "SELECT * FROM system_schema.columns",
    "DESCRIBE SCHEMA",
    "CALL weft.cells('f.t', 'raw')",
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 2)
        return 0;
    sandbox_ready();
    weft_bytes text = weft_bytes_str(queries[data[0] % WEFT_COUNT(queries)]);
    weft_buf state = {0};
    REQUIRE(sandbox_run((client_request){.statement.text = text, .page_size = 1}, &state) == WEFT_OK);
    state.len -= data[1] < state.len ? data[1] : state.len;
    for (size_t i = 0; i < size - 2; i++) {
        if (i == state.len)
            weft_buf_add_int(&state, 0, 1);
        state.data[i] ^= data[2 + i];
    }
    /* A copy of just that size, so that the sanitizer sees a read past its end. */
    uint8_t *exact = memcpy(WEFT_NEW(uint8_t, state.len), weft_buf_str(&state), state.len);
    (void)sandbox_run((client_request){.statement.text = text,
                                       .page_size = 2,
                                       .paging_state = weft_bytes_of(exact, state.len)},
                      NULL);
    free(exact);
    weft_buf_free(&state);
    return 0;
}
