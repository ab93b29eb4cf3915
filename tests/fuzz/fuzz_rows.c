/* A stored row's bytes. What decodes must encode to bytes that decode to the same. */
#include "tests/fuzz/sandbox.h"

#include "host/engine/embedded/row_codec.h"
#include "host/model/catalog.h"

/* False if the bytes are damaged. */
static bool recode(weft_bytes stored, weft_buf *out, weft_arena *arena) {
    weft_row *row = row_new(catalog_table("f", "t"), NULL, false, arena);
    weft_error error;
    if (row_decode(stored, row, arena, &error) != WEFT_OK)
        return false;
    row_encode(row, out);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    enum { SOME_TIME = 1700000000 };
    sandbox_ready();
    weft_bytes stored = weft_bytes_of(data, size);
    (void)row_may_be_live(stored, SOME_TIME);
    (void)row_may_need_purge(stored, catalog_table("f", "t"), SOME_TIME);
    weft_arena arena = {0};
    weft_buf once = {0}, twice = {0};
    if (recode(stored, &once, &arena) && once.len) {
        REQUIRE(recode(weft_buf_bytes(&once), &twice, &arena));
        REQUIRE(weft_bytes_equal(weft_buf_bytes(&once), weft_buf_bytes(&twice)));
    }
    weft_buf_free(&once);
    weft_buf_free(&twice);
    weft_arena_free(&arena);
    return 0;
}
