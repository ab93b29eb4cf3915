/* A listing of cells, as `weft cells --load` sends it. */
#include "tests/fuzz/sandbox.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    sandbox_ready();
    weft_bytes values[] = {weft_bytes_str(size % 2 ? "more" : "last"), weft_bytes_of(data, size)};
    weft_bytes load = weft_bytes_str("CALL weft.load_cells('f.t', 'write', ?, '1', ?)");
    if (sandbox_run((client_request){.statement = {load, .values = values, 2}}, NULL) == WEFT_OK)
        REQUIRE(sandbox_run((client_request){.statement.text = weft_bytes_str("SELECT * FROM t LIMIT 5")},
                            NULL) == WEFT_OK);
    return 0;
}
