/* Reading the whole YAML, each section by its owner. */
#include "host/cli/serve_settings.h"

#include "hooks/logger.h"
#include "host/api/api.h"
#include "host/cli/check_pointcut.h"
#include "host/cql/expr/expr.h"
#include "host/store/join_points.h"

const char *host_settings_path(const cli_call *call) {
    const char *given = cli_option_value(call, "config");
    return given ? given : "weft.yaml";
}

void host_weaver_open(void) {
    static const char *const own_tables[] = {"cassandra",   "clients", "commands", "host",     "hosts",
                                             "join_points", "latency", "plugins",  "requests", NULL};
    weaver_open((weaver_host){&host_api, host_join_points, JOIN_POINT_COUNT, own_tables, function_is_built_in,
                              check_pointcut});
}

static void read_log(const weft_node *section, host_settings *settings) {
    static const char *const formats[] = {"text", "json", NULL};
    settings->log_level =
        (weft_level)config_api.choice(config_api.get(section, "level"), logger_levels, WEFT_INFO);
    settings->log_json = config_api.choice(config_api.get(section, "format"), formats, 0) == 1;
}

draft *host_settings_read(const char *path, host_settings *settings) {
    *settings = (host_settings){.document = document_load(path)};
    const weft_node *root = document_root(settings->document);
    if (root) {
        node_stand_in(root);
        settings->server = server_settings_read(root, &settings->arena);
        settings->storage = storage_settings_read(root, &settings->arena);
        read_log(config_api.get(root, "log"), settings);
        node_stand_in(NULL);
    }
    draft *next = weaver_draft(settings->document);
    node_report_unasked(root, false);
    return next;
}

/* Reports at the node of a key such as "storage.path", or as near to it as the file goes. */
static void report_needs_restart(const weft_node *node, const char *key) {
    if (!key)
        return;
    char *parts = weft_allocated(strdup(key));
    for (char *rest = parts, *part; config_api.kind(node) == WEFT_MAPPING && (part = strsep(&rest, "."));) {
        const weft_node *inner = config_api.get(node, part);
        if (!inner)
            break;
        node = inner;
    }
    free(parts);
    config_api.mistake(node, "%s cannot change while the host runs: change it back, or restart", key);
}

void host_settings_compare(const host_settings *running, const host_settings *wanted) {
    const weft_node *root = document_root(wanted->document);
    report_needs_restart(root, server_settings_difference(running->server, wanted->server));
    report_needs_restart(root, storage_settings_difference(running->storage, wanted->storage));
}

size_t host_settings_print_notes(host_settings *settings, bool with_doubts) {
    note *notes;
    size_t printed = 0, count = document_take_notes(settings->document, &notes, &settings->arena);
    for (size_t i = 0; i < count; i++) {
        if (notes[i].doubt && !with_doubts)
            continue;
        weft_buf line = {0};
        logger_escape(weft_bytes_str(notes[i].text), &line);
        (void)fprintf(stderr, "%s\n", weft_buf_str(&line));
        weft_buf_free(&line);
        printed++;
    }
    return printed;
}

void host_settings_log_notes(host_settings *settings, weft_buf *lines) {
    note *notes;
    size_t count = document_take_notes(settings->document, &notes, &settings->arena);
    for (size_t i = 0; i < count; i++) {
        say(WEFT_WARNING, "%s", notes[i].text);
        if (lines) {
            weft_buf_add_str(lines, i ? "\n" : "");
            logger_escape(weft_bytes_str(notes[i].text), lines);
        }
    }
}

void host_settings_free(host_settings *settings) {
    document_release(settings->document);
    weft_arena_free(&settings->arena);
}
