/* Reading the server's keys from the YAML. */
#include "host/wire/settings.h"

#include "config/file.h"
#include "host/api/api.h"
#include "host/wire/password.h"
#include "host/wire/tls.h"

#include <uv.h>

enum { USUAL_PORT = 9042, LONGEST_PEM = 1 << 20, KB = 1 << 10, MB = 1 << 20 };

static const char *const access_names[] = {"read", "write", "admin", NULL};

static const struct limit_key {
    const char *name;
    size_t offset;
    bool is_size;
    int64_t least, usual, most;
} limit_keys[] = {
    {"frame_size", offsetof(server_limits, frame_size), true, 64 * KB, 16 * MB, 256 * MB},
    {"request_memory", offsetof(server_limits, request_memory), true, 64 * KB, 256 * MB, INT64_MAX},
    {"connections", offsetof(server_limits, connections), false, 1, 4096, 1000000},
    {"in_flight", offsetof(server_limits, in_flight), false, 1, 1024, 32768},
    {"prepared", offsetof(server_limits, prepared), false, 1, 10000, 1000000},
    {"workers", offsetof(server_limits, workers), false, 2, 0, 4096},
};

/* ADDRESS, ADDRESS:PORT, [IPV6] or [IPV6]:PORT. */
static bool parse_address(const char *text, struct sockaddr_storage *address, weft_arena *arena) {
    bool ipv6 = text[0] == '[';
    size_t len = strcspn(text + ipv6, ipv6 ? "]" : ":");
    const char *host = weft_arena_printf(arena, "%.*s", (int)len, text + ipv6);
    const char *rest = text + ipv6 + len;
    if (ipv6 && *rest++ != ']')
        return false;
    long port = USUAL_PORT;
    if (*rest) {
        size_t digits = strspn(rest + 1, "0123456789");
        if (*rest != ':' || !digits || rest[1 + digits] || (port = strtol(rest + 1, NULL, 10)) > UINT16_MAX)
            return false;
    }
    if (ipv6)
        return uv_ip6_addr(host, (int)port, (struct sockaddr_in6 *)address) == 0;
    host = strcmp(host, "localhost") == 0 ? "127.0.0.1" : host;
    return uv_ip4_addr(host, (int)port, (struct sockaddr_in *)address) == 0;
}

static bool is_loopback(const struct sockaddr_storage *address) {
    if (address->ss_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static void read_listen(const weft_node *root, server_settings *self, weft_arena *arena) {
    const weft_node *node = config_api.get(root, "listen");
    const char *text = config_api.text(node, "127.0.0.1");
    bool meant = config_api.boolean(config_api.get(root, "allow_anonymous"), false);
    if (!parse_address(text, &self->address, arena))
        config_api.mistake(
            node, "listen: \"%s\" is not an IP address and port, such as 127.0.0.1:9042 or [::1]:9042", text);
    else if (!is_loopback(&self->address) && !self->user_count && !meant)
        config_api.mistake(
            node,
            "listen: %s can be reached from other machines, and with no login anyone there would "
            "be an admin: add `users`, or set `allow_anonymous: true` if that is meant",
            text);
}

static void read_users(const weft_node *mapping, server_settings *self, weft_arena *arena) {
    self->user_count = config_api.count(mapping, WEFT_MAPPING);
    user *users = WEFT_ARENA_NEW(arena, user, self->user_count);
    for (size_t i = 0; i < self->user_count; i++) {
        const weft_node *key = config_api.key(mapping, i), *entry = config_api.item(mapping, i);
        const char *name = config_api.text(key, "");
        if (!*name)
            config_api.mistake(key, "a user needs a name");
        const weft_node *password = config_api.need(entry, "password");
        const weft_node *level = config_api.need(entry, "access");
        const char *hash = config_api.text(password, NULL);
        if (hash && !password_hash_is_valid(hash))
            config_api.mistake(password, "user %s: the password must be a hash that `weft passwd` made",
                               name);
        users[i] = (user){weft_arena_str(arena, name), weft_arena_str(arena, hash ? hash : ""),
                          ACCESS_READ + config_api.choice(level, access_names, 0)};
    }
    self->users = users;
}

static weft_bytes read_pem(const weft_node *section, const char *key, weft_arena *arena) {
    const weft_node *node = config_api.need(section, key);
    const char *path = config_api.path(node, NULL);
    if (!path)
        return WEFT_NULL;
    weft_buf contents = {0};
    weft_error error;
    bool failed = file_read(path, LONGEST_PEM, &contents, &error) != WEFT_OK;
    if (failed)
        config_api.mistake(node, "tls.%s: %s", key, error.message);
    weft_bytes pem = weft_arena_take(arena, &contents);
    return failed ? WEFT_NULL : pem;
}

static void read_tls(const weft_node *section, server_settings *self, weft_arena *arena) {
    if (config_api.kind(section) == WEFT_ABSENT)
        return;
    self->tls.certificate = read_pem(section, "certificate", arena);
    self->tls.key = read_pem(section, "key", arena);
    SSL_CTX *trial = NULL;
    weft_error error;
    if (self->tls.certificate.data && self->tls.key.data &&
        tls_context_new(self->tls, &trial, &error) != WEFT_OK)
        config_api.mistake(section, "tls: %s", error.message);
    SSL_CTX_free(trial);
}

static void read_limits(const weft_node *section, server_limits *limits) {
    for (const struct limit_key *key = limit_keys; key < limit_keys + WEFT_COUNT(limit_keys); key++) {
        const weft_node *node = config_api.get(section, key->name);
        int64_t value = key->is_size ? config_api.bytes(node, key->usual)
                                     : config_api.integer(node, key->least, key->most, key->usual);
        if (key->is_size && value < key->least)
            config_api.mistake(node, "limits.%s must be at least %dKB", key->name, (int)(key->least / KB));
        if (value > key->most)
            config_api.mistake(node, "limits.%s must be at most %dMB", key->name, (int)(key->most / MB));
        memcpy((char *)limits + key->offset, &value, sizeof value);
    }
    if (limits->request_memory < limits->frame_size)
        config_api.mistake(section, "limits.request_memory must be at least limits.frame_size");
}

const server_settings *server_settings_read(const weft_node *root, weft_arena *arena) {
    server_settings *self = WEFT_ARENA_NEW(arena, server_settings, 1);
    self->cluster_name = weft_arena_str(arena, config_api.text(config_api.get(root, "cluster_name"), "Weft"));
    self->data_center =
        weft_arena_str(arena, config_api.text(config_api.get(root, "data_center"), "datacenter1"));
    read_users(config_api.get(root, "users"), self, arena);
    read_listen(root, self, arena);
    read_tls(config_api.get(root, "tls"), self, arena);
    read_limits(config_api.get(root, "limits"), &self->limits);
    return self;
}

const server_settings *server_settings_throwaway(const server_settings *settings, weft_arena *arena) {
    server_settings *self = WEFT_ARENA_NEW(arena, server_settings, 1);
    self->cluster_name = settings->cluster_name;
    self->data_center = settings->data_center;
    self->limits = settings->limits;
    (void)parse_address("127.0.0.1:0", &self->address, arena);
    return self;
}

const char *server_settings_difference(const server_settings *running, const server_settings *wanted) {
    if (memcmp(&running->address, &wanted->address, sizeof running->address) != 0)
        return "listen";
    if (strcmp(running->cluster_name, wanted->cluster_name) != 0)
        return "cluster_name";
    return strcmp(running->data_center, wanted->data_center) != 0 ? "data_center" : NULL;
}
