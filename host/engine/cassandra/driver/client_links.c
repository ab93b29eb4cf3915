#include "host/engine/cassandra/driver/client_links.h"

#include "hooks/periodic.h"
#include "host/engine/cassandra/driver/elapsed.h"
#include "host/engine/cassandra/driver/nodes.h"
#include "host/model/quote.h"

#include <openssl/crypto.h>

enum { SWEEP_MS = 500, IDLE_MS = 180000 };

typedef struct shared_link {
    struct shared_link *next;
    weft_buf identity;
    client *node; /* Its heartbeats stand for this connection's. */
    client *link; /* NULL while it is being made. */
    int64_t taken_at;
} shared_link;

static struct {
    periodic sweeper;
    pthread_mutex_t lock; /* Over the rest. Only a connection's own locks come after it. */
    pthread_cond_t made;
    shared_link *first;
} links = {.lock = PTHREAD_MUTEX_INITIALIZER, .made = PTHREAD_COND_INITIALIZER};

static void forget_identity(weft_buf *identity) {
    explicit_bzero(identity->data, identity->len);
    weft_buf_free(identity);
}

static void free_link(shared_link *self) {
    client_close(self->link);
    client_close(self->node);
    forget_identity(&self->identity);
    free(self);
}

static shared_link *find(const weft_buf *identity, const client *node) {
    shared_link *each = links.first;
    while (each && !(each->node == node && each->identity.len == identity->len &&
                     CRYPTO_memcmp(each->identity.data, identity->data, identity->len) == 0 &&
                     (!each->link || client_is_open(each->link))))
        each = each->next;
    return each;
}

static weft_status use_keyspace(client *link, const char *name, weft_error *error) {
    weft_arena arena = {0};
    weft_buf text = {0};
    weft_buf_add_str(&text, "USE ");
    quote_name(name, &text);
    client_request use = {.statement.text = weft_arena_take(&arena, &text), .consistency = CLIENT_ONE};
    weft_status status = client_ask(link, &use, &(client_reply){0}, &arena, error);
    weft_arena_free(&arena);
    return status == WEFT_TIMEOUT ? weft_fail(error, WEFT_UNAVAILABLE, "%s", error->message) : status;
}

static weft_status connect_as(link_identity who, const client *node, client **link, weft_error *error) {
    WEFT_TRY(nodes_connect_as(node, who.role, who.password, link, error));
    weft_status status = who.keyspace ? use_keyspace(*link, who.keyspace, error) : WEFT_OK;
    if (status != WEFT_OK)
        client_close(*link);
    return status;
}

/* With the lock, which it lets go of meanwhile. Takes over `identity`. NULL if it fails. */
static shared_link *add(link_identity who, weft_buf *identity, const client *node, weft_error *error) {
    shared_link *added = WEFT_NEW(shared_link, 1);
    *added = (shared_link){links.first, *identity, client_retain((client *)node)};
    *identity = (weft_buf){0};
    links.first = added;
    pthread_mutex_unlock(&links.lock);
    client *link = NULL;
    weft_status status = connect_as(who, node, &link, error);
    pthread_mutex_lock(&links.lock);
    pthread_cond_broadcast(&links.made);
    if (status == WEFT_OK) {
        added->link = link;
        return added;
    }
    shared_link **place = &links.first;
    while (*place != added)
        place = &(*place)->next;
    *place = added->next;
    free_link(added); /* The caller still holds the node. */
    return NULL;
}

weft_status client_links_take(link_identity who, const client *node, client **link, weft_error *error) {
    weft_buf identity = {0};
    weft_buf_add_value(&identity, weft_bytes_str(who.role));
    weft_buf_add_value(&identity, weft_bytes_str(who.keyspace));
    weft_buf_add_value(&identity, weft_bytes_str(who.password));
    pthread_mutex_lock(&links.lock);
    shared_link *found;
    while ((found = find(&identity, node)) && !found->link)
        pthread_cond_wait(&links.made, &links.lock);
    if (!found)
        found = add(who, &identity, node, error);
    if (found) {
        found->taken_at = elapsed_ms();
        *link = client_retain(found->link);
    }
    pthread_mutex_unlock(&links.lock);
    if (identity.data)
        forget_identity(&identity);
    return found ? WEFT_OK : error->status;
}

void client_links_push(void) {
    weft_buf due = {0};
    pthread_mutex_lock(&links.lock);
    for (const shared_link *each = links.first; each; each = each->next)
        if (each->link && client_awaits_push(each->link))
            weft_buf_add(&due, weft_bytes_of(&(client *){client_retain(each->link)}, sizeof(client *)));
    pthread_mutex_unlock(&links.lock);
    for (size_t i = 0; i < due.len / sizeof(client *); i++) {
        client_push(((client **)due.data)[i]);
        client_close(((client **)due.data)[i]);
    }
    weft_buf_free(&due);
}

/* Closes the connections that are lost, whose node is, or that were last taken before `idle_since`. */
static void sweep(int64_t idle_since) {
    shared_link *gone = NULL;
    pthread_mutex_lock(&links.lock);
    for (shared_link **place = &links.first, *each; (each = *place);) {
        if (each->link && !client_is_open(each->node))
            client_abort(each->link);
        if (each->link && (!client_is_open(each->link) || each->taken_at < idle_since)) {
            *place = each->next;
            each->next = gone;
            gone = each;
        } else {
            place = &each->next;
        }
    }
    pthread_mutex_unlock(&links.lock);
    for (shared_link *next; gone; gone = next) {
        next = gone->next;
        free_link(gone);
    }
}

static int64_t sweep_idle(void *unused) {
    sweep(elapsed_ms() - IDLE_MS);
    return SWEEP_MS;
}

void client_links_open(void) {
    periodic_start(&links.sweeper, "weft-links", sweep_idle, NULL);
}

void client_links_close(void) {
    periodic_stop(&links.sweeper);
    sweep(INT64_MAX);
}
