/* The http sink: posts each batch to a web service, as JSON Lines or in the bulk format of
 * Elasticsearch and OpenSearch. */
#include "bulk.h"

typedef enum format { FORMAT_LINES, FORMAT_BULK } format;

typedef struct service {
    client client;
    format format;
} service;

static void *configure_sink(void *provider, const weft_node *entry) {
    static const char *const formats[] = {[FORMAT_LINES] = "lines", [FORMAT_BULK] = "bulk", NULL};
    service *self = WEFT_NEW(service, 1);
    const weft_node *with = weft->config->need(entry, "with");
    if (with)
        client_configure(&self->client, with);
    self->format = (format)weft->config->choice(weft->config->get(with, "format"), formats, FORMAT_LINES);
    return self;
}

static weft_status connect_sink(void *context, weft_link *link, weft_error *error) {
    service *self = context;
    client_open(&self->client, link);
    link->cannot_narrow = link->cannot_retype = self->format == FORMAT_BULK;
    return WEFT_OK;
}

/* The codes that find fault with the body. Others, such as 401 and 404, pass when a person mends
 * the settings or the service, so they are outages. */
static bool refuses_body(long code) {
    return code == 400 || code == 413 || code == 422;
}

static weft_status post_lines(client *to, const weft_delivery *delivery, weft_error *error) {
    if (delivery->events[0]->first_copy)
        return WEFT_OK; /* A new trigger's receiver has no rows to remove. */
    weft_buf body = {0};
    for (size_t i = 0; i < delivery->count; i++) {
        weft_event_json(delivery->events[i], &body);
        weft_buf_add_str(&body, "\n");
    }
    weft_status status = client_post(to, to->path, "application/x-ndjson", weft_buf_bytes(&body), error);
    weft_buf_free(&body);
    if (status != WEFT_OK || client_succeeded(to))
        return status;
    return client_fail(to, refuses_body(to->code) ? WEFT_INVALID : WEFT_UNAVAILABLE, to->code, NULL, error);
}

static weft_status apply(void *context, const weft_delivery *delivery, weft_error *error) {
    service *self = context;
    return (self->format == FORMAT_BULK ? bulk_apply : post_lines)(&self->client, delivery, error);
}

static void disconnect(void *self) {
    client_close(&((service *)self)->client);
}

static void destroy(void *self) {
    client_free(&((service *)self)->client);
    free(self);
}

static const weft_sink sink = {
    .size = sizeof sink,
    .configure = configure_sink,
    .connect = connect_sink,
    .apply = apply,
    .disconnect = disconnect,
    .destroy = destroy,
};

static void *configure(weft_plugin *plugin, const weft_node *settings) {
    weft->service->provide(plugin, WEFT_SINK_SERVICE, WEFT_SINK_VERSION, &sink);
    return NULL;
}

/* libcurl counts these calls, and is never told to clean up: that would end OpenSSL for the host. */
static weft_status start(void *self, weft_error *error) {
    CURLcode result = curl_global_init(CURL_GLOBAL_DEFAULT);
    return result == CURLE_OK ? WEFT_OK
                              : weft_fail(error, WEFT_FAILED, "libcurl: %s", curl_easy_strerror(result));
}

WEFT_PLUGIN(.version = "1.0", .configure = configure, .start = start);
