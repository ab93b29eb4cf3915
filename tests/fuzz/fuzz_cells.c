/* A listing of cells, as `weft cells --load` sends it. */
#include "tests/fuzz/sandbox.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    sandbox_ready();
    weft_bytes values[] = {weft_bytes_str(size % 2 ? "more" : "last"), weft_bytes_of(data, size)};
    weft_bytes load = weft_bytes_str("CALL weft.load_cells('f.t', 'write', ?, '1', ?)");
    if (sandbox_run(load, (bindings){values, NULL, 2}, (run_options){0}, NULL) == WEFT_OK)
        REQUIRE(sandbox_run(weft_bytes_str("SELECT * FROM t LIMIT 5"), (bindings){0}, (run_options){0},
                            NULL) == WEFT_OK);
    return 0;
}
