/* Reading the server's keys from the YAML. */
#include "host/wire/settings.h"

#include "config/file.h"
#include "config/node.h"
#include "host/protocol/address.h"
#include "host/wire/password.h"

enum { USUAL_PORT = 9042, KB = 1 << 10, MB = 1 << 20 };
enum { LEAST_LOCK_WAIT_MS = 100, LONGEST_LOCK_WAIT_MS = 3600 * 1000 };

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

void listener_settings_check_address(const listener_settings *self, const struct sockaddr_storage *address,
                                     const char *whose, const weft_node *place) {
    if (address_is_loopback(address))
        return;
    bool has_login = self->user_count || self->takes_roles;
    if (!has_login && !self->allows_anonymous)
        config_api.mistake(place,
                           "%s can be reached from other machines, and with no login anyone there would "
                           "be an admin: add `users`, or set `allow_anonymous: true` if that is meant",
                           whose);
    else if (has_login && !self->guards_passwords)
        config_api.mistake(
            place,
            "%s can be reached from other machines, and passwords would cross the network "
            "in the clear: add `tls`, or set `allow_cleartext_passwords: true` if that is meant",
            whose);
}

static void read_listen(const weft_node *root, listener_settings *self, weft_arena *arena) {
    const weft_node *node = config_api.get(root, "listen");
    const char *text = config_api.text(node, "127.0.0.1");
    self->allows_anonymous = config_api.boolean(config_api.get(root, "allow_anonymous"), false);
    self->guards_passwords = config_api.boolean(config_api.get(root, "allow_cleartext_passwords"), false);
    self->guards_passwords |= config_api.kind(config_api.get(root, "tls")) != WEFT_ABSENT;
    if (address_parse(text, USUAL_PORT, &self->address))
        listener_settings_check_address(self, &self->address, weft_arena_printf(arena, "listen: %s", text),
                                        node);
    else
        config_api.mistake(
            node, "listen: \"%s\" is not an IP address and port, such as 127.0.0.1:9042 or [::1]:9042", text);
}

static void read_users(const weft_node *mapping, listener_settings *self, weft_arena *arena) {
    self->takes_roles =
        config_api.kind(mapping) == WEFT_SCALAR && strcmp(config_api.text(mapping, ""), "cassandra") == 0;
    self->user_count = self->takes_roles ? 0 : config_api.count(mapping, WEFT_MAPPING);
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

static void read_tls(const weft_node *section, listener_settings *self, weft_arena *arena) {
    if (config_api.kind(section) == WEFT_ABSENT)
        return;
    self->tls.certificate = read_pem(section, "certificate", arena);
    self->tls.key = read_pem(section, "key", arena);
    SSL_CTX *trial = NULL;
    weft_error error;
    if (self->tls.certificate.data && self->tls.key.data &&
        tls_server_new(self->tls, &trial, &error) != WEFT_OK)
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
    const weft_node *lock_wait = config_api.get(section, "lock_wait");
    limits->lock_wait = config_api.milliseconds(lock_wait, USUAL_LOCK_WAIT_MS);
    if (limits->lock_wait < LEAST_LOCK_WAIT_MS || limits->lock_wait > LONGEST_LOCK_WAIT_MS)
        config_api.mistake(lock_wait, "limits.lock_wait is from 100ms to 1h");
    if (limits->request_memory < limits->frame_size)
        config_api.mistake(section, "limits.request_memory must be at least limits.frame_size");
}

const listener_settings *listener_settings_read(const weft_node *root, weft_arena *arena) {
    listener_settings *self = WEFT_ARENA_NEW(arena, listener_settings, 1);
    self->cluster_name = weft_arena_str(arena, config_api.text(config_api.get(root, "cluster_name"), "Weft"));
    self->data_center =
        weft_arena_str(arena, config_api.text(config_api.get(root, "data_center"), "datacenter1"));
    read_users(config_api.get(root, "users"), self, arena);
    read_listen(root, self, arena);
    read_tls(config_api.get(root, "tls"), self, arena);
    read_limits(config_api.get(root, "limits"), &self->limits);
    return self;
}

const listener_settings *listener_settings_throwaway(const listener_settings *settings, weft_arena *arena) {
    listener_settings *self = WEFT_ARENA_NEW(arena, listener_settings, 1);
    self->cluster_name = settings->cluster_name;
    self->data_center = settings->data_center;
    self->limits = settings->limits;
    (void)address_parse("127.0.0.1", 0, &self->address);
    return self;
}

const char *listener_settings_difference(const listener_settings *running, const listener_settings *wanted) {
    if (memcmp(&running->address, &wanted->address, sizeof running->address) != 0)
        return "listen";
    if (strcmp(running->cluster_name, wanted->cluster_name) != 0)
        return "cluster_name";
    return strcmp(running->data_center, wanted->data_center) != 0 ? "data_center" : NULL;
}
