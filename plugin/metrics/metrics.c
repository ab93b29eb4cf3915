/* The metrics plugin: /metrics for Prometheus, and /health, on libmicrohttpd. */
#include "report.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <stdatomic.h>

enum { RETRY_MS = 1000, IDLE_SECONDS = 30, MOST_CLIENTS = 64 };

typedef struct metrics {
    weft_plugin *plugin;
    char host[64];
    const char *port;
    struct addrinfo *address;
    atomic_int failure; /* Why the port could not be opened, or 0. */
} metrics;

static unsigned answer(const char *method, const char *path, weft_buf *body) {
    weft_error error;
    weft_status status;
    bool health = strcmp(path, "/health") == 0;
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0) {
        weft_buf_add_str(body, "use GET\n");
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    }
    if (!health && strcmp(path, "/metrics") != 0) {
        weft_buf_add_str(body, "there are only /metrics and /health\n");
        return MHD_HTTP_NOT_FOUND;
    }
    status = health ? report_problems(body, &error) : report_metrics(body, &error);
    if (status != WEFT_OK)
        weft_buf_printf(body, "%s\n", error.message);
    if (status != WEFT_OK || (health && body->len))
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    weft_buf_add_str(body, health ? "ok\n" : "");
    return MHD_HTTP_OK;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, void **state) {
    weft_buf body = {0};
    unsigned code = answer(method, path, &body);
    struct MHD_Response *response =
        weft_allocated(MHD_create_response_from_buffer(body.len, body.data, MHD_RESPMEM_MUST_FREE));
    (void)MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                                  "text/plain; version=0.0.4; charset=utf-8");
    (void)MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    enum MHD_Result queued = MHD_queue_response(connection, code, response);
    MHD_destroy_response(response);
    return queued;
}

static struct MHD_Daemon *open_port(metrics *self) {
    unsigned flags = MHD_USE_AUTO_INTERNAL_THREAD | (self->address->ai_family == AF_INET6 ? MHD_USE_IPv6 : 0);
    errno = 0;
    struct MHD_Daemon *daemon =
        MHD_start_daemon(flags, 0, NULL, NULL, on_request, NULL, MHD_OPTION_SOCK_ADDR, self->address->ai_addr,
                         MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CLIENTS, MHD_OPTION_CONNECTION_TIMEOUT,
                         (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    int failure = errno ? errno : EIO;
    if (daemon)
        weft->plugin->say(self->plugin, WEFT_INFO, "serving http://%s:%u/metrics", self->host,
                          MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_BIND_PORT)->port);
    else if (!self->failure)
        weft->plugin->say(self->plugin, WEFT_ERROR, "cannot open %s:%s: %s", self->host, self->port,
                          strerror(failure));
    self->failure = daemon ? 0 : failure;
    return daemon;
}

/* The port belongs to a task, since a task begins only once its predecessor has let go of it. */
static void serve(void *context, weft_task *task) {
    struct MHD_Daemon *daemon = NULL;
    do {
        if (!daemon)
            daemon = open_port(context);
    } while (weft->task->sleep(task, daemon ? UINT32_MAX : RETRY_MS));
    if (daemon)
        MHD_stop_daemon(daemon);
}

static bool resolve(metrics *self, const char *text) {
    const char *colon = strrchr(text, ':');
    if (!colon || colon == text || (size_t)(colon - text) >= sizeof self->host)
        return false;
    memcpy(self->host, text, (size_t)(colon - text));
    self->port = colon + 1;
    char bare[sizeof self->host] = "";
    bool bracketed = text[0] == '[' && colon[-1] == ']';
    memcpy(bare, text + bracketed, strlen(self->host) - (bracketed ? 2 : 0));
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    return *self->port && strtoul(self->port, NULL, 10) <= UINT16_MAX &&
           getaddrinfo(strcmp(bare, "localhost") == 0 ? "127.0.0.1" : bare, self->port, &hints,
                       &self->address) == 0;
}

static void *configure(weft_plugin *plugin, const weft_node *settings) {
    metrics *self = WEFT_NEW(metrics, 1);
    self->plugin = plugin;
    const weft_node *node = weft->config->get(settings, "listen");
    const char *text = weft->config->text(node, "127.0.0.1:9180");
    if (!resolve(self, text))
        weft->config->mistake(node, "listen: \"%s\" is not an IP address and port, such as 127.0.0.1:9180",
                              text);
    return self;
}

static weft_status start(void *context, weft_error *error) {
    metrics *self = context;
    weft->task->spawn(self->plugin, "http", serve, self);
    return WEFT_OK;
}

static weft_status health(void *context, weft_error *error) {
    metrics *self = context;
    int failure = self->failure;
    if (failure)
        return weft_fail(error, WEFT_FAILED, "cannot open %s:%s: %s; free that port, or change `listen`",
                         self->host, self->port, strerror(failure));
    return WEFT_OK;
}

static void destroy(void *context) {
    metrics *self = context;
    if (self->address)
        freeaddrinfo(self->address);
    free(self);
}

/* Resident, because the libraries beneath libmicrohttpd do not give back all they take when loaded. */
WEFT_PLUGIN(.version = "1.0", .flags = WEFT_PLUGIN_OPTIONAL | WEFT_PLUGIN_EVERY_HOST | WEFT_PLUGIN_RESIDENT,
            .configure = configure, .start = start, .destroy = destroy, .health = health);
