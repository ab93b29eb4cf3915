/* The YAML, and the host's sections of it. It loads no plugin and opens no storage. */
#include "tests/fuzz/sandbox.h"

#include "config/document.h"
#include "host/server/storage.h"
#include "host/wire/settings.h"

/* With no slash, whether plain, escaped or from the environment, the files named are in the sandbox. */
static bool stays_in_sandbox(const uint8_t *data, size_t size) {
    (void)sandbox_folder();
    REQUIRE(clearenv() == 0 && setenv("SALT", "00", true) == 0);
    return !memchr(data, '/', size) && !memmem(data, size, "2f", 2) && !memmem(data, size, "2F", 2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!stays_in_sandbox(data, size))
        return -1;
    weft_arena arena = {0};
    document *parsed = document_parse(weft_arena_printf(&arena, "%s/weft.yaml", sandbox_folder()),
                                      weft_bytes_of(data, size));
    const weft_node *root = document_root(parsed);
    REQUIRE(root || document_mistakes(parsed));
    if (root) {
        node_stand_in(root);
        (void)listener_settings_read(root, &arena);
        (void)storage_settings_read(root, &arena);
        (void)config_api.milliseconds(config_api.get(root, "plugin_timeout"), 0);
        node_stand_in(NULL);
        node_report_unasked(root, false);
    }
    note *notes;
    (void)document_take_notes(parsed, &notes, &arena);
    document_release(parsed);
    weft_arena_free(&arena);
    return 0;
}
