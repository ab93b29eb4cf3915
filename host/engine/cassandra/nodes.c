/* Finds the cluster's nodes, connects to them again when they come back, and routes by token. */
#include "host/engine/cassandra/nodes.h"

#include "hooks/logger.h"
#include "host/engine/cassandra/timing.h"
#include "host/model/catalog.h"
#include "host/model/value_text.h"
#include "host/wire/frame.h"

enum {
    REPLY_MS = 15000, /* Longer than Cassandra's own timeouts, so that its errors come first. */
    CONNECT_MS = 5000,
    HEARTBEAT_MS = 1000,
    HEARTBEAT_PATIENCE_MS = 2000,
    FIRST_BACKOFF_MS = 100,
    LONGEST_BACKOFF_MS = 5000,
    DISCOVERY_MS = 60000,
};

typedef struct node {
    const char *address;
    weft_bytes id;    /* Null until it is known. */
    client *link;     /* Changed under the lock. */
    atomic_bool slow; /* It has missed a heartbeat, so the others are preferred. */
    int64_t answered_at, retry_at, backoff_ms;
} node;

typedef struct ring_point {
    int64_t token;
    node *owner;
} ring_point;

/* Only the keeper changes it, and nodes_open before that runs. */
static struct {
    const cassandra_options *options;
    void (*on_schema_change)(void);
    client_tls *tls;
    const char *cluster_name, *data_center;
    weft_arena arena;
    ticker keeper;
    _Atomic int64_t discover_at;
    atomic_size_t turn, size;

    pthread_rwlock_t lock; /* Over the rest. Only a connection's own locks come after it. */
    node **nodes;
    size_t count;
    weft_buf ring;
} pool = {.lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};

static void add_node(const char *address, weft_bytes id) {
    node *added = WEFT_ARENA_NEW(&pool.arena, node, 1);
    added->address = weft_arena_str(&pool.arena, address);
    added->id = weft_arena_copy(&pool.arena, id);
    pthread_rwlock_wrlock(&pool.lock);
    WEFT_ARENA_PUSH(&pool.arena, pool.nodes, pool.count, added);
    pthread_rwlock_unlock(&pool.lock);
}

static int compare_points(const void *left, const void *right) {
    const ring_point *a = left, *b = right;
    return (a->token > b->token) - (a->token < b->token);
}

/* Makes `link`, which may be NULL, the node's connection, and a set<text> its tokens. */
static void set_link(node *target, client *link, weft_bytes tokens, weft_arena *arena) {
    weft_buf ring = {0};
    const ring_point *points = (const ring_point *)pool.ring.data;
    for (size_t i = 0; i < pool.ring.len / sizeof *points; i++)
        if (points[i].owner != target)
            weft_buf_add(&ring, weft_bytes_of(&points[i], sizeof *points));
    weft_reader reader = {tokens};
    for (int64_t left = weft_read_int(&reader, 4); left > 0 && !reader.failed; left--) {
        weft_bytes token = weft_read_value(&reader);
        const char *digits = weft_arena_printf(arena, "%.*s", WEFT_FMT(token));
        weft_buf_add(&ring, weft_bytes_of(&(ring_point){strtoll(digits, NULL, 10), target}, sizeof *points));
    }
    if (ring.len)
        qsort(ring.data, ring.len / sizeof *points, sizeof *points, compare_points);

    client *old = target->link;
    pthread_rwlock_wrlock(&pool.lock);
    target->link = link;
    weft_buf_free(&pool.ring);
    pool.ring = ring;
    pthread_rwlock_unlock(&pool.lock);
    client_close(old);
}

static weft_status ask(client *link, const char *text, size_t columns, client_reply *reply, weft_arena *arena,
                       weft_error *error) {
    client_request query = {
        .statement.text = weft_bytes_str(text), .consistency = CLIENT_ONE, .reply_ms = CONNECT_MS};
    WEFT_TRY(client_ask(link, &query, reply, arena, error));
    if (reply->column_count != columns)
        return weft_fail(error, WEFT_FAILED, "a node gave an unexpected answer to %s", text);
    return WEFT_OK;
}

static bool is_known(const char *address, weft_bytes id) {
    for (size_t i = 0; i < pool.count; i++)
        if (strcmp(pool.nodes[i]->address, address) == 0 ||
            (pool.nodes[i]->link && weft_bytes_equal(pool.nodes[i]->id, id)))
            return true;
    return false;
}

/* Adds the peers of a node, and returns how many nodes it says the data center has; 0 if it does not say. */
static size_t discover(client *link, weft_arena *arena, weft_error *error) {
    enum { ID, DATA_CENTER, ADDRESS, PORT, COLUMNS };
    client_reply reply;
    if (ask(link, "SELECT host_id, data_center, native_address, native_port FROM system.peers_v2", COLUMNS,
            &reply, arena, error) != WEFT_OK)
        return 0;
    pool.discover_at = elapsed_ms() + DISCOVERY_MS;
    size_t size = 1;
    for (size_t i = 0; i < reply.row_count; i++) {
        const weft_bytes *peer = reply.values + i * COLUMNS;
        if ((peer[ADDRESS].len != 4 && peer[ADDRESS].len != 16) ||
            !weft_bytes_equal(peer[DATA_CENTER], weft_bytes_str(pool.data_center)))
            continue;
        size++;
        weft_buf host = {0};
        value_text(type_scalar(WEFT_INET), peer[ADDRESS], &host);
        const char *address = weft_arena_printf(arena, peer[ADDRESS].len == 4 ? "%s:%d" : "[%s]:%d",
                                                weft_buf_str(&host), (int)weft_bytes_int(peer[PORT]));
        weft_buf_free(&host);
        if (!is_known(address, peer[ID]))
            add_node(address, peer[ID]);
    }
    return size;
}

/* Takes the first node's word for what the cluster is, and holds the others to it. */
static weft_status admit(node *target, client *link, weft_arena *arena, weft_error *error) {
    enum { ID, CLUSTER, DATA_CENTER, PARTITIONER, RELEASE, TOKENS, COLUMNS };
    client_reply reply;
    WEFT_TRY(ask(link,
                 "SELECT host_id, cluster_name, data_center, partitioner, release_version, tokens FROM "
                 "system.local",
                 COLUMNS, &reply, arena, error));
    const char *texts[TOKENS];
    for (size_t i = 0; i < TOKENS; i++)
        texts[i] = reply.row_count ? weft_arena_printf(arena, "%.*s", WEFT_FMT(reply.values[i])) : "";
    const partitioner *used = partitioner_named(texts[PARTITIONER]);
    if (!used || strtol(texts[RELEASE], NULL, 10) < 5)
        return weft_fail(error, WEFT_CONFIG,
                         "%s runs Cassandra %s with %s; Weft needs 5.0 or later, with the murmur3, random or "
                         "byte-ordered partitioner",
                         target->address, texts[RELEASE], texts[PARTITIONER]);
    if (!pool.cluster_name) {
        pool.cluster_name = weft_arena_str(&pool.arena, texts[CLUSTER]);
        catalog_set_partitioner(used);
    }
    if (!pool.data_center)
        pool.data_center = weft_arena_str(&pool.arena, texts[DATA_CENTER]);
    if (strcmp(pool.cluster_name, texts[CLUSTER]) != 0 || strcmp(pool.data_center, texts[DATA_CENTER]) != 0)
        return weft_fail(error, WEFT_CONFIG,
                         "%s is in data center %s of the cluster \"%s\", not %s of \"%s\"", target->address,
                         texts[DATA_CENTER], texts[CLUSTER], pool.data_center, pool.cluster_name);
    if (!weft_bytes_equal(target->id, reply.values[ID]))
        target->id = weft_arena_copy(&pool.arena, reply.values[ID]);
    set_link(target, client_retain(link), reply.values[TOKENS], arena);
    return WEFT_OK;
}

static void on_event(void *context, weft_bytes body) {
    if (weft_bytes_equal(wire_read_string(&(weft_reader){body}), weft_bytes_str("SCHEMA_CHANGE"))) {
        pool.on_schema_change();
        return;
    }
    pool.discover_at = 0;
    ticker_wake(&pool.keeper);
}

static weft_status connect_node(node *target, weft_arena *arena, weft_error *error) {
    client_options options = {
        target->address,          pool.options->user,   pool.options->password, pool.tls,
        .connect_ms = CONNECT_MS, .reply_ms = REPLY_MS, .on_event = on_event};
    client *link = NULL;
    weft_status status = client_connect(&options, &link, error);
    if (status == WEFT_OK)
        status = admit(target, link, arena, error);
    client_close(link);

    int64_t doubled = target->backoff_ms ? 2 * target->backoff_ms : FIRST_BACKOFF_MS;
    target->backoff_ms = status == WEFT_OK ? 0 : doubled < LONGEST_BACKOFF_MS ? doubled : LONGEST_BACKOFF_MS;
    target->answered_at = elapsed_ms();
    target->retry_at = target->answered_at + target->backoff_ms;
    target->slow = false;
    return status;
}

static void check_pulse(node *target, weft_arena *arena) {
    if (elapsed_ms() - target->answered_at < HEARTBEAT_MS)
        return;
    client_request heartbeat = {CLIENT_RAW, .opcode = OP_OPTIONS, .reply_ms = HEARTBEAT_PATIENCE_MS};
    client_reply reply;
    weft_error error;
    bool was_slow = target->slow;
    target->slow = client_ask(target->link, &heartbeat, &reply, arena, &error) == WEFT_TIMEOUT;
    if (!target->slow || !was_slow)
        target->answered_at = elapsed_ms();
    else if (elapsed_ms() - target->answered_at > REPLY_MS)
        client_abort(target->link);
}

static void tend(node *target, weft_arena *arena) {
    if (target->link && !client_is_open(target->link)) {
        say(WEFT_WARNING, "lost the connection to Cassandra at %s", target->address);
        set_link(target, NULL, WEFT_NULL, arena);
    }
    weft_error error;
    if (target->link) {
        check_pulse(target, arena);
        bool is_due = !target->slow && elapsed_ms() >= pool.discover_at;
        size_t size = is_due ? discover(target->link, arena, &error) : 0;
        if (size)
            pool.size = size;
    } else if (elapsed_ms() >= target->retry_at) {
        if (connect_node(target, arena, &error) == WEFT_OK)
            say(WEFT_INFO, "connected to Cassandra at %s", target->address);
        else if (target->backoff_ms == FIRST_BACKOFF_MS)
            say(WEFT_WARNING, "%s; trying again", error.message);
    }
}

static int64_t keep(void) {
    weft_arena arena = {0};
    for (size_t i = 0; i < pool.count; i++)
        tend(pool.nodes[i], &arena);
    weft_arena_free(&arena);
    return FIRST_BACKOFF_MS * 2;
}

static void connect_from(size_t first, weft_arena *arena, weft_error *error) {
    for (size_t i = first; i < pool.count; i++)
        if (connect_node(pool.nodes[i], arena, error) != WEFT_OK && pool.count > 1)
            say(WEFT_WARNING, "%s", error->message);
}

weft_status nodes_open(const cassandra_options *options, void (*on_schema_change)(void), weft_error *error) {
    pool.options = options;
    pool.on_schema_change = on_schema_change;
    pool.data_center = options->data_center;
    if (options->tls)
        WEFT_TRY(client_tls_new(options->ca, options->certificate, options->key, &pool.tls, error));
    for (size_t i = 0; i < options->host_count; i++)
        add_node(options->hosts[i], WEFT_NULL);

    weft_arena arena = {0};
    connect_from(0, &arena, error);
    /* Each is asked, since one that has just started knows no peers, and the size decides how many replicas
     * Weft's own keyspace is made with. */
    for (size_t i = 0; i < options->host_count; i++) {
        size_t size = pool.nodes[i]->link ? discover(pool.nodes[i]->link, &arena, error) : 0;
        pool.size = size > pool.size ? size : pool.size;
    }
    connect_from(options->host_count, &arena, error);
    weft_arena_free(&arena);
    if (!pool.size)
        return weft_fail(error, WEFT_UNAVAILABLE, "no Cassandra node of storage.hosts can be used: %s",
                         error->message);
    return ticker_start(&pool.keeper, keep, error);
}

void nodes_close(void) {
    ticker_stop(&pool.keeper);
    for (size_t i = 0; i < pool.count; i++)
        client_close(pool.nodes[i]->link);
    pool.count = 0;
    client_tls_free(pool.tls);
    weft_buf_free(&pool.ring);
    weft_arena_free(&pool.arena);
}

/* The first point at or after the token, whose owner is a replica under every stock strategy. */
static size_t ring_seek(const ring_point *points, size_t count, int64_t token) {
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (points[middle].token < token)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

client *nodes_pick(const int64_t *token, const client *avoid) {
    pthread_rwlock_rdlock(&pool.lock);
    const ring_point *points = (const ring_point *)pool.ring.data;
    size_t count = pool.ring.len / sizeof *points;
    size_t first = token ? ring_seek(points, count, *token) : pool.turn++;
    client *picked = NULL;
    for (size_t i = 0; i < count; i++) {
        const node *owner = points[(first + i) % count].owner;
        bool open = client_is_open(owner->link), good = open && !owner->slow && owner->link != avoid;
        if (good || (open && !picked))
            picked = owner->link;
        if (good)
            break;
    }
    if (picked)
        client_retain(picked);
    pthread_rwlock_unlock(&pool.lock);
    return picked;
}

client *nodes_pick_steady(void) {
    return nodes_pick(&(int64_t){0}, NULL);
}

void nodes_push(void) {
    pthread_rwlock_rdlock(&pool.lock);
    for (size_t i = 0; i < pool.count; i++)
        if (pool.nodes[i]->link)
            client_push(pool.nodes[i]->link);
    pthread_rwlock_unlock(&pool.lock);
}

size_t nodes_connections(client ***connections, weft_arena *arena) {
    size_t count = 0;
    pthread_rwlock_rdlock(&pool.lock);
    *connections = WEFT_ARENA_NEW(arena, client *, pool.count);
    for (size_t i = 0; i < pool.count; i++)
        if (pool.nodes[i]->link && client_is_open(pool.nodes[i]->link) && !pool.nodes[i]->slow)
            (*connections)[count++] = client_retain(pool.nodes[i]->link);
    pthread_rwlock_unlock(&pool.lock);
    return count;
}

size_t nodes_count(void) {
    return pool.size;
}
