/* The keyspace system: this host and its peers, as drivers expect to find a ring described. */
#include "host/api/api.h"
#include "host/model/catalog.h"
#include "host/model/elements.h"
#include "host/model/value.h"
#include "host/model/value_text.h"
#include "host/system/system.h"
#include "host/system/tables.h"

#include <netinet/in.h>
#include <pthread.h>

enum { TOKENS_PER_HOST = 16 };

typedef struct host_list {
    weft_arena arena;
    const system_host *hosts;
    size_t count;
} host_list;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static host_list local_host, peer_hosts;

static const system_host *copy_hosts(const system_host *hosts, size_t count, weft_arena *arena) {
    system_host *copy = WEFT_ARENA_NEW(arena, system_host, count);
    for (size_t i = 0; i < count; i++) {
        const system_host *host = &hosts[i];
        copy[i] = *host;
        copy[i].cluster_name = weft_arena_str(arena, host->cluster_name ? host->cluster_name : "Weft");
        copy[i].data_center = weft_arena_str(arena, host->data_center ? host->data_center : "datacenter1");
        copy[i].rack = weft_arena_str(arena, host->rack ? host->rack : "rack1");
    }
    return copy;
}

static void set_hosts(host_list *list, const system_host *hosts, size_t count) {
    pthread_mutex_lock(&lock);
    weft_arena_free(&list->arena);
    list->hosts = copy_hosts(hosts, count, &list->arena);
    list->count = count;
    pthread_mutex_unlock(&lock);
}

void system_set_local(const system_host *local) {
    set_hosts(&local_host, local, 1);
}

void system_set_peers(const system_host *peers, size_t count) {
    set_hosts(&peer_hosts, peers, count);
}

system_host system_local(weft_arena *arena) {
    pthread_mutex_lock(&lock);
    system_host local = *copy_hosts(local_host.count ? local_host.hosts : &(system_host){0}, 1, arena);
    pthread_mutex_unlock(&lock);
    return local;
}

static void output_address(weft_output *output, const system_host *host) {
    const struct sockaddr_in *four = (const struct sockaddr_in *)&host->address;
    const struct sockaddr_in6 *six = (const struct sockaddr_in6 *)&host->address;
    output_api.value(output, host->address.ss_family == AF_INET6 ? weft_bytes_of(&six->sin6_addr, 16)
                                                                 : weft_bytes_of(&four->sin_addr, 4));
}

/* The port is at the same place in both families. */
static void output_port(weft_output *output, const system_host *host) {
    output_api.integer(output, ntohs(((const struct sockaddr_in *)&host->address)->sin_port));
}

/* Every host serves every row. Tokens only spread a driver's requests, and cut up cqlsh's COPY TO. */
static weft_bytes tokens_of(const system_host *host, weft_arena *arena) {
    const partitioner *ring = catalog_partitioner();
    weft_bytes texts[TOKENS_PER_HOST];
    for (size_t i = 0; i < TOKENS_PER_HOST; i++) {
        uint64_t seed = weft_bytes_hash(weft_bytes_of(host->id, sizeof host->id), i);
        weft_bytes token = ring->token(weft_arena_int(arena, (int64_t)seed, 8), arena);
        weft_buf text = {0};
        if (ring->token_kind == WEFT_BLOB)
            hex_encode(token, &text);
        else
            value_text(type_scalar(ring->token_kind), token, &text);
        texts[i] = weft_arena_take(arena, &text);
    }
    const weft_type *text = type_scalar(WEFT_TEXT), *set = type_compose(arena, WEFT_SET, true, &text, 1);
    weft_bytes value = elements_join(set, texts, TOKENS_PER_HOST, arena);
    weft_error unused;
    (void)value_normalize(set, &value, arena, &unused);
    return value;
}

#define MEMBER_COLUMNS                                                                                       \
    "data_center text, host_id uuid, rack text, release_version text, schema_version uuid, tokens set<text>"

static void output_member(const virtual_fill *fill, system_host host) {
    static const uint8_t unknown[sizeof host.schema_version];
    if (memcmp(host.schema_version, unknown, sizeof unknown) == 0)
        catalog_version(host.schema_version);
    output_api.text(fill->output, host.data_center);
    output_api.value(fill->output, weft_bytes_of(host.id, sizeof host.id));
    output_api.text(fill->output, host.rack);
    output_api.text(fill->output, SYSTEM_RELEASE_VERSION);
    output_api.value(fill->output, weft_bytes_of(host.schema_version, sizeof host.schema_version));
    output_api.value(fill->output, tokens_of(&host, fill->arena));
}

static weft_status fill_local(const virtual_fill *fill, weft_error *error) {
    system_host local = system_local(fill->arena);
    const char *texts[] = {
        "local", "COMPLETED", local.cluster_name, SYSTEM_CQL_VERSION, "4", catalog_partitioner()->class_name};
    for (size_t i = 0; i < WEFT_COUNT(texts); i++)
        output_api.text(fill->output, texts[i]);
    for (int i = 0; i < 3; i++) {
        output_address(fill->output, &local);
        output_port(fill->output, &local);
    }
    output_member(fill, local);
    return WEFT_OK;
}

/* system.peers_v2 has a port after each address, and system.peers has none. */
static weft_status fill_peers(const virtual_fill *fill, weft_error *error) {
    pthread_mutex_lock(&lock);
    size_t count = peer_hosts.count;
    const system_host *peers = copy_hosts(peer_hosts.hosts, count, fill->arena);
    pthread_mutex_unlock(&lock);

    bool with_ports = fill->table->key_count > 1;
    for (size_t i = 0; i < count; i++) {
        for (int repeat = 0; repeat < 3; repeat++) {
            output_address(fill->output, &peers[i]);
            if (with_ports)
                output_port(fill->output, &peers[i]);
        }
        output_member(fill, peers[i]);
    }
    return WEFT_OK;
}

static const system_table tables[] = {
    {"local",
     1,
     "key text, bootstrapped text, cluster_name text, cql_version text, native_protocol_version text, "
     "partitioner text, broadcast_address inet, broadcast_port int, listen_address inet, listen_port int, "
     "rpc_address inet, rpc_port int, " MEMBER_COLUMNS,
     {fill_local}},
    {"peers", 1, "peer inet, preferred_ip inet, rpc_address inet, " MEMBER_COLUMNS, {fill_peers}},
    {"peers_v2",
     2,
     "peer inet, peer_port int, preferred_ip inet, preferred_port int, native_address inet, "
     "native_port int, " MEMBER_COLUMNS,
     {fill_peers}},
};

const system_keyspace ring_keyspace = {"system", tables, WEFT_COUNT(tables)};
