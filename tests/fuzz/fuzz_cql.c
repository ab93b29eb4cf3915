/* CQL text: parsed, prepared and run. */
#include "tests/fuzz/sandbox.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    sandbox_ready();
    (void)sandbox_run(weft_bytes_of(data, size), (bindings){0}, (run_options){.page_size = 10}, NULL);
    return 0;
}
