#include "host/wire/ports.h"

#include "hooks/instance.h"
#include "hooks/logger.h"
#include "host/model/schema.h"
#include "host/protocol/address.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

typedef struct port {
    uv_tcp_t socket; /* First, so that libuv's handle is the port. */
    struct port *next;
    struct sockaddr_storage address; /* As the YAML has it. */
    const char *asker;               /* The instance for which it was bound. */
    int descriptor;
    port_service wanted;  /* By the generation that is woven; or with no instance. */
    port_service service; /* The loop's copy, once it accepts. */
    bool is_reserved;     /* For a generation that may yet be woven. */
} port;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Over all but `socket` and `service`. */
static port *ports;
static bool is_closed;

static weft_status open_descriptor(const woven_listener *wanted, int *descriptor, weft_error *error) {
    const struct sockaddr_storage *address = &wanted->address;
    socklen_t size = address->ss_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
    *descriptor = socket(address->ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (*descriptor >= 0 && setsockopt(*descriptor, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(*descriptor, (const struct sockaddr *)address, size) == 0 && listen(*descriptor, SOMAXCONN) == 0)
        return WEFT_OK;
    const char *cause = strerror(errno);
    if (*descriptor >= 0)
        (void)close(*descriptor);
    weft_arena arena = {0};
    weft_error_set(error, WEFT_FAILED, "%s cannot listen on %s: %s; free that port, or name another",
                   plugin_name(wanted->owner), address_text(address, &arena), cause);
    weft_arena_free(&arena);
    return WEFT_FAILED;
}

/* Port 0 stands for any free one, so each instance that asks for that has its own. */
static weft_status find_port(const woven_listener *wanted, port **found, weft_error *error) {
    const char *name = name_seal(plugin_name(wanted->owner));
    for (*found = ports; *found; *found = (*found)->next)
        if (memcmp(&(*found)->address, &wanted->address, sizeof wanted->address) == 0 &&
            (address_port(&wanted->address) || (*found)->asker == name))
            return WEFT_OK;
    int descriptor;
    WEFT_TRY(open_descriptor(wanted, &descriptor, error));
    *found = WEFT_NEW(port, 1);
    **found = (port){.next = ports, wanted->address, name, descriptor};
    ports = *found;
    return WEFT_OK;
}

weft_status ports_bind(const generation *next, weft_error *error) {
    weft_status status = WEFT_OK;
    pthread_mutex_lock(&lock);
    const woven_listener *each;
    for (size_t i = 0; status == WEFT_OK && (each = generation_listener(next, i)); i++) {
        port *found;
        if ((status = find_port(each, &found, error)) == WEFT_OK)
            found->is_reserved = true;
    }
    pthread_mutex_unlock(&lock);
    return status;
}

void ports_follow(const generation *woven) {
    pthread_mutex_lock(&lock);
    for (port *each = ports; each; each = each->next)
        each->wanted = (port_service){0};
    const woven_listener *each;
    for (size_t i = 0; !is_closed && (each = generation_listener(woven, i)); i++) {
        port *found;
        weft_error error;
        if (find_port(each, &found, &error) == WEFT_OK)
            found->wanted = (port_service){name_seal(plugin_name(each->owner)), each->listener.framing};
        else
            say(WEFT_ERROR, "%s", error.message);
    }
    pthread_mutex_unlock(&lock);
}

void ports_release(void) {
    pthread_mutex_lock(&lock);
    for (port *each = ports; each; each = each->next)
        each->is_reserved = false;
    pthread_mutex_unlock(&lock);
}

static void free_port(uv_handle_t *handle) {
    free(handle);
}

static void let_go(port **link) {
    port *gone = *link;
    *link = gone->next;
    if (gone->service.instance) {
        uv_close((uv_handle_t *)&gone->socket, free_port);
    } else {
        (void)close(gone->descriptor);
        free(gone);
    }
}

static void begin_accepting(port *self, uv_loop_t *loop, uv_connection_cb accept) {
    struct sockaddr_storage bound = self->address;
    (void)uv_tcp_init(loop, &self->socket);
    self->socket.data = &self->service;
    int failure = uv_tcp_open(&self->socket, self->descriptor);
    if (!failure)
        failure = uv_listen((uv_stream_t *)&self->socket, SOMAXCONN, accept);
    (void)uv_tcp_getsockname(&self->socket, (struct sockaddr *)&bound, &(int){sizeof bound});
    weft_arena arena = {0};
    if (failure)
        say(WEFT_ERROR, "%s cannot take clients at %s: %s", self->wanted.instance,
            address_text(&bound, &arena), uv_strerror(failure));
    else
        say(WEFT_INFO, "%s takes clients at %s", self->wanted.instance, address_text(&bound, &arena));
    weft_arena_free(&arena);
}

void ports_update(uv_loop_t *loop, uv_connection_cb accept) {
    pthread_mutex_lock(&lock);
    for (port **link = &ports, *each; !is_closed && (each = *link);) {
        if (!each->wanted.instance && !each->is_reserved) {
            let_go(link);
            continue;
        }
        if (!each->is_reserved && !each->service.instance)
            begin_accepting(each, loop, accept);
        if (!each->is_reserved)
            each->service = each->wanted;
        link = &each->next;
    }
    pthread_mutex_unlock(&lock);
}

bool ports_serve(port_service service) {
    pthread_mutex_lock(&lock);
    const port *each = ports;
    while (each && (each->wanted.instance != service.instance || each->wanted.framing != service.framing))
        each = each->next;
    pthread_mutex_unlock(&lock);
    return each;
}

void ports_close(void) {
    pthread_mutex_lock(&lock);
    is_closed = true;
    while (ports)
        let_go(&ports);
    pthread_mutex_unlock(&lock);
}
