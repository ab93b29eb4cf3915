/* CQL text: parsed, prepared and run. */
#include "tests/fuzz/sandbox.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    sandbox_ready();
    (void)sandbox_run((client_request){.statement.text = weft_bytes_of(data, size), .page_size = 10}, NULL);
    return 0;
}
