/* A sink as ABI 1.0 has it, which appends each change to a file. */
#include <weft/plugin.h>
#include <weft/sink.h>

static void *configure_sink(void *provider, const weft_node *entry) {
    return (void *)weft->config->path(weft->config->need(weft->config->need(entry, "with"), "path"), NULL);
}

static weft_status apply(void *path, const weft_delivery *delivery, weft_error *error) {
    FILE *file = fopen(path, "ae");
    if (!file)
        return weft_fail(error, WEFT_FAILED, "cannot open the journal");
    for (size_t i = 0; i < delivery->count; i++) {
        weft_buf line = {0};
        weft_event_json(delivery->events[i], &line);
        (void)fprintf(file, "%s\n", weft_buf_str(&line));
        weft_buf_free(&line);
    }
    return fclose(file) == 0 ? WEFT_OK : weft_fail(error, WEFT_FAILED, "cannot write the journal");
}

static const weft_sink sink = {.size = sizeof sink, .configure = configure_sink, .apply = apply};

static void *configure(weft_plugin *plugin, const weft_node *settings) {
    weft->service->provide(plugin, WEFT_SINK_SERVICE, WEFT_SINK_VERSION, &sink);
    return NULL;
}

WEFT_PLUGIN(.version = "1.0", .configure = configure);
