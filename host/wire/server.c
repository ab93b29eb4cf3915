/* The loop: the listening socket, the signals, and what other threads have for the connections. */
#include "host/wire/server.h"

#include "hooks/logger.h"
#include "host/model/catalog.h"
#include "host/wire/connection.h"
#include "host/wire/reply.h"
#include "host/wire/traffic.h"

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>

static const int handled_signals[] = {SIGHUP, SIGTERM, SIGINT};

static struct {
    uv_loop_t loop;
    uv_tcp_t listener;
    uv_signal_t signals[WEFT_COUNT(handled_signals)];
    uv_async_t doorbell;
    server_events events;
    policy *rules;
    bool open, blocking, draining;
} server;

static server_identity identity = {"Weft", "datacenter1", "127.0.0.1:0", {(const uint8_t *)"\177\0\0\1", 4}};
static weft_arena identity_arena;

/* What passes between the loop and other threads. */
static struct {
    pthread_mutex_t lock;
    bool open; /* The doorbell can be rung. */
    policy *rules;
    weft_buf events;
    bool stop;

    pthread_cond_t hangup; /* For the thread that reloads. */
    bool reload, retire;
} mail = {.lock = PTHREAD_MUTEX_INITIALIZER, .hangup = PTHREAD_COND_INITIALIZER};

/* Ends a change to the mail, which began by taking its lock. */
static void post(void) {
    if (mail.open)
        (void)uv_async_send(&server.doorbell);
    pthread_mutex_unlock(&mail.lock);
}

void server_stop(void) {
    pthread_mutex_lock(&mail.lock);
    mail.stop = true;
    post();
}

void server_update(const server_settings *settings) {
    policy *rules;
    weft_error error;
    if (policy_new(settings, &rules, &error) != WEFT_OK) {
        say(WEFT_ERROR, "the users, certificate and limits stay as they were: %s", error.message);
        return;
    }
    pthread_mutex_lock(&mail.lock);
    policy_free(mail.rules);
    mail.rules = rules;
    post();
}

static void on_schema_change(void *context, const weft_ddl *step) {
    pthread_mutex_lock(&mail.lock);
    reply_schema_event(&mail.events, step);
    post();
}

static void *reload_on_hangup(void *context) {
    (void)pthread_setname_np(pthread_self(), "weft-reload");
    pthread_mutex_lock(&mail.lock);
    while (!mail.retire) {
        if (!mail.reload) {
            pthread_cond_wait(&mail.hangup, &mail.lock);
            continue;
        }
        mail.reload = false;
        pthread_mutex_unlock(&mail.lock);
        server.events.reload(server.events.context);
        pthread_mutex_lock(&mail.lock);
    }
    pthread_mutex_unlock(&mail.lock);
    return NULL;
}

static void tell_reloader(bool *what) {
    pthread_mutex_lock(&mail.lock);
    *what = true;
    pthread_cond_signal(&mail.hangup);
    pthread_mutex_unlock(&mail.lock);
}

static void on_drained(void) {
    pool_close();
    uv_stop(&server.loop);
}

static void drain(void) {
    if (server.draining)
        return;
    server.draining = true;
    if (server.events.stopping)
        server.events.stopping(server.events.context);
    tell_reloader(&mail.retire);
    uv_close((uv_handle_t *)&server.listener, NULL);
    connections_drain(on_drained);
}

static void on_signal(uv_signal_t *handle, int number) {
    if (number == SIGHUP)
        tell_reloader(&mail.reload);
    else
        drain();
}

static void adopt(policy *rules) {
    pool_resize((size_t)rules->limits.workers, server.blocking);
    prepared_set_limit((size_t)rules->limits.prepared);
    connections_set_policy(rules);
    policy_free(server.rules);
    server.rules = rules;
}

static void read_mail(uv_async_t *doorbell) {
    pthread_mutex_lock(&mail.lock);
    policy *rules = mail.rules;
    weft_buf events = mail.events;
    bool stop = mail.stop;
    mail.rules = NULL;
    mail.events = (weft_buf){0};
    pthread_mutex_unlock(&mail.lock);

    if (rules)
        adopt(rules);
    if (events.len)
        connections_announce(weft_buf_bytes(&events));
    weft_buf_free(&events);
    if (stop)
        drain();
}

/* The reply to a reload must not overtake the users that it brought. */
static void deliver(job_queue finished) {
    read_mail(&server.doorbell);
    connections_deliver(finished);
}

static void describe(const struct sockaddr_storage *address) {
    const struct sockaddr_in *v4 = (const struct sockaddr_in *)address;
    const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)address;
    bool is_v4 = address->ss_family == AF_INET;
    char name[INET6_ADDRSTRLEN] = "";
    (void)uv_ip_name((const struct sockaddr *)address, name, sizeof name);
    identity.port = ntohs(is_v4 ? v4->sin_port : v6->sin6_port);
    identity.inet =
        weft_arena_copy(&identity_arena, is_v4 ? weft_bytes_of(&v4->sin_addr, sizeof v4->sin_addr)
                                               : weft_bytes_of(&v6->sin6_addr, sizeof v6->sin6_addr));
    identity.address = weft_arena_printf(&identity_arena, is_v4 ? "%s:%u" : "[%s]:%u", name, identity.port);
}

static weft_status bind_port(const struct sockaddr_storage *wanted, weft_error *error) {
    struct sockaddr_storage bound;
    int size = sizeof bound;
    (void)uv_tcp_init(&server.loop, &server.listener);
    int failure = uv_tcp_bind(&server.listener, (const struct sockaddr *)wanted, 0);
    if (!failure)
        failure = uv_listen((uv_stream_t *)&server.listener, SOMAXCONN, connections_accept);
    if (!failure)
        failure = uv_tcp_getsockname(&server.listener, (struct sockaddr *)&bound, &size);
    describe(failure ? wanted : &bound);
    if (failure)
        return weft_fail(
            error, WEFT_FAILED, "cannot listen on %s: %s; %s", identity.address, uv_strerror(failure),
            failure == UV_EADDRINUSE ? "stop what has that port, or change `listen`" : "change `listen`");
    return WEFT_OK;
}

/* The usual soft limit of 1,024 descriptors is below limits.connections. */
static void allow_many_descriptors(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        (void)setrlimit(RLIMIT_NOFILE, &limit);
    }
}

weft_status server_listen(const server_settings *settings, weft_error *error) {
    allow_many_descriptors();
    int failure = uv_loop_init(&server.loop);
    if (failure)
        return weft_fail(error, WEFT_FAILED, "cannot start the event loop: %s", uv_strerror(failure));
    server.open = true;
    identity.cluster_name = weft_arena_str(&identity_arena, settings->cluster_name);
    identity.data_center = weft_arena_str(&identity_arena, settings->data_center);
    WEFT_TRY(policy_new(settings, &mail.rules, error));
    WEFT_TRY(bind_port(&settings->address, error));
    (void)signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < WEFT_COUNT(handled_signals); i++) {
        (void)uv_signal_init(&server.loop, &server.signals[i]);
        (void)uv_signal_start(&server.signals[i], on_signal, handled_signals[i]);
    }
    (void)uv_async_init(&server.loop, &server.doorbell, read_mail);
    mail.open = true;
    return WEFT_OK;
}

const server_identity *server_identify(void) {
    return &identity;
}

void server_expect_blocking(void) {
    server.blocking = true;
}

void server_run(server_events events) {
    server.events = events;
    traffic_add_status_tables();
    pool_open(&server.loop, deliver);
    connections_open(&server.loop);
    catalog_listen(on_schema_change, NULL);
    pthread_t reloader;
    if (pthread_create(&reloader, NULL, reload_on_hangup, NULL) != 0)
        weft_allocated(NULL);

    read_mail(&server.doorbell);
    (void)uv_run(&server.loop, UV_RUN_DEFAULT);

    pthread_join(reloader, NULL);
    catalog_listen(NULL, NULL);
    prepared_set_limit(0);
}

static void close_handle(uv_handle_t *handle, void *context) {
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

void server_close(void) {
    if (!server.open)
        return;
    pthread_mutex_lock(&mail.lock);
    mail.open = false;
    policy_free(mail.rules);
    mail.rules = NULL;
    weft_buf_free(&mail.events);
    pthread_mutex_unlock(&mail.lock);

    uv_walk(&server.loop, close_handle, NULL);
    /* libuv has just restored the defaults, under which a late signal would cut the shutdown short. */
    for (size_t i = 0; i < WEFT_COUNT(handled_signals); i++)
        (void)signal(handled_signals[i], SIG_IGN);
    (void)uv_run(&server.loop, UV_RUN_DEFAULT);
    (void)uv_loop_close(&server.loop);
    policy_free(server.rules);
    server.rules = NULL;
    server.open = false;
}
