/* Writes this host's record, reads the others', and keeps the connection to the leader. */
#include "host/engine/cassandra/hosts.h"

#include "hooks/logger.h"
#include "hooks/periodic.h"
#include "host/engine/cassandra/driver/cluster.h"
#include "host/engine/cassandra/driver/elapsed.h"
#include "host/engine/cassandra/driver/levels.h"
#include "host/engine/cassandra/host_key.h"
#include "host/engine/cassandra/leader/stamped_rows.h"
#include "host/engine/cassandra/meta/replication.h"
#include "host/engine/cassandra/passing.h"
#include "host/model/catalog.h"
#include "host/model/clock.h"

#include <openssl/pem.h>
#include <openssl/sha.h>
#include <uv.h>

enum { POLL_MS = 500, BEAT_MS = 1000, LEAST_LIFE_SECONDS = 4, CONNECT_MS = 2000, ID_SIZE = 16 };

static const meta_partition hosts_partition = {"hosts"};

typedef struct member {
    uint8_t run_id[ID_SIZE], public_key[PUBLIC_KEY_SIZE], schema_version[ID_SIZE];
    uint8_t certificate[SHA256_DIGEST_LENGTH]; /* Its digest; all zero without TLS. */
    uint64_t weave;
    char address[64];
    uint64_t files;  /* See engine_host's `readable_files`. */
    char doubt[400]; /* Why a standby may be unable to start a plugin, or empty. */
} member;

static struct {
    const cassandra_options *options;
    const leader_parts *parts;
    periodic monitor;
    member written;
    int64_t written_at;

    pthread_mutex_t lock; /* Over `own` and `others`. Only the lease's is locked after it. */
    member own;
    weft_buf others;

    pthread_mutex_t link_lock; /* Over the rest. Taken before `lock`. */
    SSL_CTX *tls;
    client *link;
    uint8_t linked_to[ID_SIZE];
} hosts = {.lock = PTHREAD_MUTEX_INITIALIZER, .link_lock = PTHREAD_MUTEX_INITIALIZER};

static weft_bytes encode(const member *self, weft_arena *arena) {
    weft_buf out = {0};
    weft_buf_add_int(&out, RECORD_VERSION, 1);
    memset(weft_buf_extend(&out, ID_SIZE), 0, ID_SIZE); /* Unused. */
    weft_buf_add(&out, weft_bytes_of(self->schema_version, ID_SIZE));
    weft_buf_add(&out, weft_bytes_of(self->certificate, sizeof self->certificate));
    weft_buf_add_int(&out, (int64_t)self->weave, 8);
    weft_buf_add_value(&out, weft_bytes_str(self->address));
    weft_buf_add_int(&out, (int64_t)self->files, 8);
    weft_buf_add_value(&out, weft_bytes_str(self->doubt));
    weft_buf_add(&out, weft_bytes_of(self->public_key, PUBLIC_KEY_SIZE));
    return weft_arena_take(arena, &out);
}

static void read_into(weft_reader *reader, uint8_t *out, size_t size) {
    weft_bytes field = weft_read(reader, size);
    if (field.data)
        memcpy(out, field.data, size);
}

static bool decode(weft_pair record, member *self) {
    weft_reader key = {record.key}, reader = record_reader(record.value);
    *self = (member){0};
    read_into(&key, self->run_id, ID_SIZE);
    (void)weft_read(&reader, ID_SIZE);
    read_into(&reader, self->schema_version, ID_SIZE);
    read_into(&reader, self->certificate, sizeof self->certificate);
    self->weave = (uint64_t)weft_read_int(&reader, 8);
    weft_bytes address = weft_read_value(&reader);
    (void)snprintf(self->address, sizeof self->address, "%.*s", WEFT_FMT(address));
    if (reader.rest.len) { /* A host of release 0.1 writes no more. */
        self->files = (uint64_t)weft_read_int(&reader, 8);
        weft_bytes doubt = weft_read_value(&reader);
        (void)snprintf(self->doubt, sizeof self->doubt, "%.*s", WEFT_FMT(doubt));
        read_into(&reader, self->public_key, PUBLIC_KEY_SIZE);
    }
    return !key.failed && !reader.failed;
}

bool cassandra_parse_address(const char *text, struct sockaddr_storage *address) {
    const char *colon = strrchr(text, ':');
    char *end = NULL, name[INET6_ADDRSTRLEN];
    long port = colon ? strtol(colon + 1, &end, 10) : 0;
    if (port <= 0 || port > UINT16_MAX || *end)
        return false;
    int brackets = text[0] == '[' && colon[-1] == ']';
    (void)snprintf(name, sizeof name, "%.*s", (int)(colon - text) - 2 * brackets, text + brackets);
    return (brackets ? uv_ip6_addr(name, (int)port, (struct sockaddr_in6 *)address)
                     : uv_ip4_addr(name, (int)port, (struct sockaddr_in *)address)) == 0;
}

static engine_peer as_drivers_see(const member *self) {
    engine_peer seen = {0};
    memcpy(seen.schema_version, self->schema_version, ID_SIZE);
    (void)cassandra_parse_address(self->address, &seen.address);
    for (size_t half = 0; half < 2; half++)
        weft_bytes_from_int(seen.id + 8 * half, (int64_t)weft_bytes_hash(weft_bytes_str(self->address), half),
                            8);
    return seen;
}

static member own_record(void) {
    pthread_mutex_lock(&hosts.lock);
    member own = hosts.own;
    pthread_mutex_unlock(&hosts.lock);
    catalog_version(own.schema_version);
    return own;
}

static weft_status write_record(bool stays, weft_arena *arena, weft_error *error) {
    member own = own_record();
    if (stays && memcmp(&own, &hosts.written, sizeof own) == 0 && elapsed_ms() < hosts.written_at + BEAT_MS)
        return WEFT_OK;
    effect row = metadata_row(hosts_partition, weft_bytes_of(own.run_id, ID_SIZE),
                              stays ? encode(&own, arena) : WEFT_NULL, arena);
    row.expires = clock_seconds() + LEAST_LIFE_SECONDS + hosts.options->lease_ms / 2000;
    WEFT_TRY(rows_write_unfenced(row, arena, error));
    hosts.written = own;
    hosts.written_at = elapsed_ms();
    return WEFT_OK;
}

static weft_status read_records(weft_arena *arena, weft_error *error) {
    weft_pair *records = NULL;
    size_t count = 0, peer_count = 0;
    WEFT_TRY(hosts.parts->meta->scan(hosts_partition, WEFT_NULL, WEFT_NULL, SIZE_MAX, &records, &count, arena,
                                     error));
    weft_buf others = {0};
    engine_peer *peers = WEFT_ARENA_NEW(arena, engine_peer, count);
    for (size_t i = 0; i < count; i++) {
        member other;
        if (!decode(records[i], &other) || strcmp(other.address, hosts.written.address) == 0)
            continue;
        weft_buf_add(&others, weft_bytes_of(&other, sizeof other));
        peers[peer_count++] = as_drivers_see(&other);
    }
    hosts.parts->host->show_peers(peers, peer_count);
    pthread_mutex_lock(&hosts.lock);
    weft_buf_free(&hosts.others);
    hosts.others = others;
    pthread_mutex_unlock(&hosts.lock);
    return WEFT_OK;
}

/* This host first. Returns how many, and the leader among them or NULL. */
static size_t list_members(member **members, const member **leader, weft_arena *arena) {
    pthread_mutex_lock(&hosts.lock);
    size_t count = 1 + hosts.others.len / sizeof(member);
    *members = WEFT_ARENA_NEW(arena, member, count);
    **members = hosts.own;
    memcpy(*members + 1, weft_buf_bytes(&hosts.others).data, hosts.others.len);
    pthread_mutex_unlock(&hosts.lock);
    uint8_t holder[ID_SIZE];
    bool is_held = lease_holder(hosts.parts->lease, holder);
    *leader = NULL;
    for (size_t i = 0; is_held && i < count; i++)
        if (memcmp((*members)[i].run_id, holder, ID_SIZE) == 0)
            *leader = &(*members)[i];
    return count;
}

static void review_readiness(weft_arena *arena) {
    member *members = NULL;
    const member *leader = NULL;
    (void)list_members(&members, &leader, arena);
    weft_buf doubt = {0};
    hosts.parts->host->describe_doubt(leader && leader->weave == members->weave ? leader->files : 0, &doubt);
    uint64_t files = hosts.parts->host->readable_files();
    pthread_mutex_lock(&hosts.lock);
    hosts.own.files = files;
    (void)snprintf(hosts.own.doubt, sizeof hosts.own.doubt, "%s", weft_buf_str(&doubt));
    pthread_mutex_unlock(&hosts.lock);
    weft_buf_free(&doubt);
}

static weft_status exchange_records(weft_error *error) {
    weft_arena arena = {0};
    weft_status status = write_record(true, &arena, error);
    if (status == WEFT_OK)
        status = read_records(&arena, error);
    review_readiness(&arena);
    weft_arena_free(&arena);
    return status;
}

static int64_t poll_hosts(void *unused) {
    weft_error error;
    if (exchange_records(&error) != WEFT_OK)
        say(WEFT_DEBUG, "cannot keep up with the other hosts: %s", error.message);
    return POLL_MS;
}

static const char *problem_of(const member *each, bool is_own, const member *leader, weft_arena *arena) {
    weft_error reason;
    size_t orphans = is_own ? journal_orphans(hosts.parts->journal, &reason) : 0;
    if (orphans)
        return weft_arena_printf(arena, "%zu writes are unfinished, and are being tried again: %s", orphans,
                                 reason.message);
    if (!leader)
        return is_own ? "no host leads: one takes over when the lease runs out" : NULL;
    if (each != leader && *each->doubt) { /* It may have been cut within a character. */
        weft_buf escaped = {0};
        logger_escape(weft_bytes_str(each->doubt), &escaped);
        return (const char *)weft_arena_take(arena, &escaped).data;
    }
    return each->weave != leader->weave ? "its plugins or functions differ from the leader's: give both the "
                                          "same YAML, and reload"
                                        : NULL;
}

static weft_status fill_hosts(void *unused, weft_output *output, weft_error *error) {
    const struct weft_output_api *put = hosts.parts->host->output;
    weft_arena arena = {0};
    member *members = NULL;
    const member *leader = NULL;
    size_t count = list_members(&members, &leader, &arena);
    for (const member *each = members; each < members + count; each++) {
        put->text(output, each->address);
        put->text(output, each == leader ? "leader" : "follower");
        put->integer(output, each == members);
        put->integer(output, leader && each->weave != leader->weave);
        put->text(output, problem_of(each, each == members, leader, &arena));
    }
    weft_arena_free(&arena);
    return WEFT_OK;
}

static weft_status fill_cassandra(void *unused, weft_output *output, weft_error *error) {
    const struct weft_output_api *put = hosts.parts->host->output;
    weft_arena arena = {0};
    client **links = NULL;
    size_t connected = nodes_connections(&links, &arena);
    for (size_t i = 0; i < connected; i++)
        client_close(links[i]);
    cluster_counts counts = cluster_count();
    put->text(output, metadata_table()->keyspace);
    put->integer(output, (int64_t)nodes_count());
    put->integer(output, (int64_t)connected);
    put->integer(output, (int64_t)counts.reads);
    put->integer(output, (int64_t)counts.writes);
    put->integer(output, (int64_t)passing_count());
    put->text(output, levels_home());
    put->text(output, connected ? replication_problem(&arena) : "no Cassandra node can be reached");
    weft_arena_free(&arena);
    return WEFT_OK;
}

static void add_status_tables(void) {
    static const weft_heading of_hosts[] = {{"address", WEFT_TEXT},
                                            {"role", WEFT_TEXT},
                                            {"this_host", WEFT_BOOLEAN},
                                            {"yaml_differs", WEFT_BOOLEAN},
                                            {"problem", WEFT_TEXT}};
    static const weft_heading of_cassandra[] = {{"own_keyspace", WEFT_TEXT}, {"nodes", WEFT_INT},
                                                {"connected", WEFT_INT},     {"reads", WEFT_BIGINT},
                                                {"writes", WEFT_BIGINT},     {"passed_on", WEFT_BIGINT},
                                                {"home", WEFT_TEXT},         {"problem", WEFT_TEXT}};
    static const weft_status_table tables[] = {
        {sizeof *tables, "hosts", of_hosts, WEFT_COUNT(of_hosts), 1, fill_hosts},
        {sizeof *tables, "cassandra", of_cassandra, WEFT_COUNT(of_cassandra), 1, fill_cassandra}};
    for (size_t i = 0; i < WEFT_COUNT(tables); i++)
        hosts.parts->host->add_status_table(&tables[i], NULL);
}

/* A host that listens on every address is known by the one that it reaches Cassandra from. */
static void choose_address(char *out, size_t size) {
    engine_listener own = hosts.parts->host->listener();
    const char *given = hosts.options->advertise;
    (void)snprintf(out, size, "%s", given ? given : own.address);
    client *link = given || !own.is_on_every_address ? NULL : nodes_pick_steady();
    struct sockaddr_storage local;
    char name[INET6_ADDRSTRLEN];
    if (link && client_local_address(link, &local) &&
        !uv_ip_name((struct sockaddr *)&local, name, sizeof name))
        (void)snprintf(out, size, local.ss_family == AF_INET ? "%s:%u" : "[%s]:%u", name, own.port);
    client_close(link);
}

void hosts_open(const cassandra_options *options, const leader_parts *parts, const uint8_t run_id[16],
                uint8_t host_id[16]) {
    hosts.options = options;
    hosts.parts = parts;
    memcpy(hosts.own.run_id, run_id, ID_SIZE);
    host_key_open(hosts.own.public_key);
    choose_address(hosts.own.address, sizeof hosts.own.address);
    memcpy(host_id, as_drivers_see(&hosts.own).id, ID_SIZE);
    add_status_tables();
}

weft_status hosts_start(weft_error *error) {
    engine_peer local = as_drivers_see(&hosts.own);
    hosts.parts->host->show_local(&local);
    WEFT_TRY(exchange_records(error));
    periodic_start(&hosts.monitor, "weft-hosts", poll_hosts, NULL);
    return WEFT_OK;
}

void hosts_close(void) {
    periodic_stop(&hosts.monitor);
    weft_arena arena = {0};
    if (hosts.written_at)
        (void)write_record(false, &arena, &(weft_error){0});
    weft_arena_free(&arena);
    client_close(hosts.link);
    SSL_CTX_free(hosts.tls);
    host_key_close();
    weft_buf_free(&hosts.others);
}

void hosts_wake(void) {
    periodic_wake(&hosts.monitor);
}

void cassandra_announce(uint64_t weave, weft_bytes certificate) {
    uint8_t digest[EVP_MAX_MD_SIZE] = {0};
    BIO *source = certificate.data ? BIO_new_mem_buf(certificate.data, (int)certificate.len) : NULL;
    X509 *first = source ? PEM_read_bio_X509(source, NULL, NULL, "") : NULL;
    if (first)
        (void)X509_digest(first, EVP_sha256(), digest, NULL);
    X509_free(first);
    BIO_free(source);
    pthread_mutex_lock(&hosts.lock);
    hosts.own.weave = weave;
    memcpy(hosts.own.certificate, digest, sizeof hosts.own.certificate);
    pthread_mutex_unlock(&hosts.lock);
    hosts_wake();
}

/* A host that has only just started is not known yet. It tries again. */
bool hosts_know_key(weft_bytes key) {
    weft_reader reader = {key};
    weft_bytes sender = weft_read(&reader, ID_SIZE);
    uint8_t public_key[PUBLIC_KEY_SIZE] = {0};
    pthread_mutex_lock(&hosts.lock);
    const member *others = (const member *)hosts.others.data;
    for (size_t i = 0; i < hosts.others.len / sizeof *others; i++)
        if (weft_bytes_equal(sender, weft_bytes_of(others[i].run_id, ID_SIZE)))
            memcpy(public_key, others[i].public_key, sizeof public_key);
    pthread_mutex_unlock(&hosts.lock);
    return host_key_accepts(public_key, weft_bytes_of(hosts.own.run_id, ID_SIZE), reader.rest);
}

static weft_status connect_to(const member *leader, weft_error *error) {
    static const uint8_t no_certificate[sizeof leader->certificate];
    uint8_t key[ID_SIZE + PROOF_SIZE];
    memcpy(key, hosts.own.run_id, ID_SIZE);
    host_key_prove(weft_bytes_of(leader->run_id, ID_SIZE), key + ID_SIZE);
    client_options options = {leader->address, .connect_ms = CONNECT_MS,
                              .host_key = weft_bytes_of(key, sizeof key)};
    if (memcmp(leader->certificate, no_certificate, sizeof no_certificate) != 0) {
        if (!hosts.tls)
            WEFT_TRY(tls_client_new(NULL, NULL, NULL, &hosts.tls, error));
        options.tls = hosts.tls;
        options.pinned = weft_bytes_of(leader->certificate, sizeof leader->certificate);
    }
    memcpy(hosts.linked_to, leader->run_id, ID_SIZE);
    return client_connect(&options, &hosts.link, error);
}

static void drop_stale_link(void) {
    uint8_t holder[ID_SIZE];
    if (!hosts.link || (client_is_open(hosts.link) && (!lease_holder(hosts.parts->lease, holder) ||
                                                       !memcmp(holder, hosts.linked_to, ID_SIZE))))
        return;
    client_abort(hosts.link);
    client_close(hosts.link);
    hosts.link = NULL;
}

void hosts_follow_lease(void) {
    pthread_mutex_lock(&hosts.link_lock);
    drop_stale_link();
    pthread_mutex_unlock(&hosts.link_lock);
}

static weft_status make_link(weft_error *error) {
    weft_arena arena = {0};
    member *members = NULL;
    const member *leader = NULL;
    (void)list_members(&members, &leader, &arena);
    weft_status status = leader && leader != members ? connect_to(leader, error)
                                                     : weft_fail(error, WEFT_UNAVAILABLE, "none is ready to");
    weft_arena_free(&arena);
    return status;
}

weft_status hosts_reach_leader(client **link, weft_error *error) {
    pthread_mutex_lock(&hosts.link_lock);
    drop_stale_link();
    weft_status status = hosts.link ? WEFT_OK : make_link(error);
    if (status == WEFT_OK)
        *link = client_retain(hosts.link);
    pthread_mutex_unlock(&hosts.link_lock);
    return status;
}
