/* Grants are read with LIST, under Weft's own login, and kept for as long as Cassandra's own cache keeps
 * them by default. */
#include "host/engine/cassandra/meta/roles.h"

#include "host/engine/cassandra/driver/cluster.h"
#include "host/engine/cassandra/driver/elapsed.h"
#include "host/engine/cassandra/driver/nodes.h"
#include "host/model/quote.h"

enum { REFRESH_MS = 1000, VALID_MS = 2000, FORGET_MS = 60000 };

#define EVERY_GRANT (IS_SUPERUSER - 1U)

typedef struct grant {
    const char *resource;
    unsigned permission;
} grant;

typedef struct role_grants {
    struct role_grants *next;
    const char *role;
    unsigned everywhere;
    grant *grants;
    size_t count;
    int64_t asked_at;
    bool is_refreshing;
    weft_arena arena;
} role_grants;

static struct {
    const char *own_role;
    pthread_mutex_t lock; /* Over the rest. Nothing is locked after it. */
    role_grants *first;

    /* To a node that has said that it checks no permissions. It logs an error each time that it is asked. */
    client *permissive;
} cache = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void free_grants(role_grants *self) {
    weft_arena_free(&self->arena);
    free(self);
}

void roles_open(const char *own_role) {
    cache.own_role = own_role;
}

void roles_close(void) {
    for (role_grants *each; (each = cache.first);) {
        cache.first = each->next;
        free_grants(each);
    }
    client_close(cache.permissive);
    cache.permissive = NULL;
}

static weft_bytes column_of(const client_reply *reply, size_t row, const char *name) {
    for (size_t i = 0; i < reply->column_count; i++)
        if (strcmp(reply->columns[i].name, name) == 0)
            return reply->values[row * reply->column_count + i];
    return WEFT_NULL;
}

static weft_status list(client *link, const char *what, role_grants *of, client_reply *reply,
                        weft_error *error) {
    weft_buf text = {0};
    weft_buf_printf(&text, "LIST %s OF ", what);
    quote_string(weft_bytes_str(of->role), &text);
    *reply = (client_reply){0};
    return cluster_ask(link, (const char *)weft_arena_take(&of->arena, &text).data, reply, &of->arena, error);
}

static weft_status read_grants(client *link, role_grants *into, weft_error *error) {
    pthread_mutex_lock(&cache.lock);
    bool is_permissive = cache.permissive == link;
    pthread_mutex_unlock(&cache.lock);
    client_reply reply = {0};
    if (!is_permissive && list(link, "ALL PERMISSIONS", into, &reply, error) != WEFT_OK) {
        if (!strstr(error->message, "not supported by AllowAllAuthorizer") || error->status != WEFT_FAILED)
            return error->status;
        is_permissive = true;
        pthread_mutex_lock(&cache.lock);
        client *former = cache.permissive;
        cache.permissive = client_retain(link);
        pthread_mutex_unlock(&cache.lock);
        client_close(former);
    }
    into->everywhere = is_permissive ? EVERY_GRANT : 0;
    for (size_t row = 0; row < reply.row_count; row++) {
        const char *resource =
            weft_arena_printf(&into->arena, "%.*s", WEFT_FMT(column_of(&reply, row, "resource")));
        for (unsigned each = 1; each & EVERY_GRANT; each <<= 1)
            if (weft_bytes_equal(column_of(&reply, row, "permission"), weft_bytes_str(permission_name(each))))
                WEFT_ARENA_PUSH(&into->arena, into->grants, into->count, (grant){resource, each});
    }
    return WEFT_OK;
}

static weft_status read_role(client *link, role_grants *into, weft_error *error) {
    client_reply reply;
    weft_status status = list(link, "ROLES", into, &reply, error);
    if (status == WEFT_INVALID) /* The role has been dropped. */
        return WEFT_OK;
    WEFT_TRY(status);
    for (size_t row = 0; row < reply.row_count; row++)
        if (weft_bytes_int(column_of(&reply, row, "super")))
            into->everywhere = ~0U;
    return into->everywhere ? WEFT_OK : read_grants(link, into, error);
}

static unsigned held_on(const role_grants *self, const char *const resources[4]) {
    unsigned held = self->everywhere;
    for (const grant *each = self->grants; each < self->grants + self->count; each++)
        for (size_t i = 0; i < 4 && !(held & each->permission); i++)
            if (strcmp(each->resource, resources[i]) == 0)
                held |= each->permission;
    return held;
}

/* Takes the place of the role's older entry, and of any that has long been unused. */
static void remember(role_grants *fresh) {
    bool is_latest = true;
    pthread_mutex_lock(&cache.lock);
    for (role_grants **place = &cache.first, *each; (each = *place);) {
        bool is_same = strcmp(each->role, fresh->role) == 0;
        if (each->asked_at <= fresh->asked_at - (is_same ? 0 : FORGET_MS)) {
            *place = each->next;
            free_grants(each);
        } else {
            is_latest &= !is_same;
            place = &each->next;
        }
    }
    if (is_latest) {
        fresh->next = cache.first;
        cache.first = fresh;
    } else {
        free_grants(fresh);
    }
    pthread_mutex_unlock(&cache.lock);
}

/* Once an entry is due, one caller is sent to refresh it while the others go on using it. */
static bool recall(const char *role, const char *const resources[4], unsigned *held) {
    pthread_mutex_lock(&cache.lock);
    role_grants *found = cache.first;
    while (found && strcmp(found->role, role) != 0)
        found = found->next;
    bool serves = found && elapsed_ms() - found->asked_at < (found->is_refreshing ? VALID_MS : REFRESH_MS);
    if (serves)
        *held = held_on(found, resources);
    else if (found)
        found->is_refreshing = true;
    pthread_mutex_unlock(&cache.lock);
    return serves;
}

static weft_status fetch(const char *role, const char *const resources[4], unsigned *held,
                         weft_error *error) {
    role_grants *fresh = WEFT_NEW(role_grants, 1);
    fresh->role = weft_arena_str(&fresh->arena, role);
    fresh->asked_at = elapsed_ms();
    client *link = nodes_pick_steady();
    weft_status status = link ? read_role(link, fresh, error) : cluster_is_down(error);
    client_close(link);
    if (status != WEFT_OK) {
        free_grants(fresh);
        /* Nothing has been done, so a timeout here must not pass for that of a write. */
        return weft_fail(error, status == WEFT_UNAUTHORIZED ? status : WEFT_UNAVAILABLE,
                         "Weft cannot read what the role %s has been granted: %s", role, error->message);
    }
    *held = held_on(fresh, resources);
    remember(fresh);
    return WEFT_OK;
}

weft_status roles_permissions(const char *role, data_resource on, unsigned wanted, unsigned *held,
                              weft_error *error) {
    weft_arena arena = {0};
    /* A grant on all keyspaces leaves out Cassandra's own. */
    const char *outermost = on.keyspace && strcmp(on.keyspace, "system_views") == 0 ? on.keyspace : NULL;
    const char *const resources[4] = {
        resource_text(on, &arena),
        resource_text((data_resource){on.keyspace, on.table ? ALL_TABLES : NULL}, &arena),
        resource_text((data_resource){on.keyspace}, &arena),
        resource_text((data_resource){outermost}, &arena)};
    *held = 0;
    weft_status status =
        recall(role, resources, held) && !(wanted & ~*held) ? WEFT_OK : fetch(role, resources, held, error);
    weft_arena_free(&arena);
    return status;
}

/* A connection of its own each time, since only that has the cluster check the password as it is now. */
weft_status roles_log_in(const char *role, const char *password, weft_error *error) {
    client *node = nodes_pick(NULL, NULL), *link = NULL;
    weft_status status = node ? nodes_connect_as(node, role, password, &link, error) : cluster_is_down(error);
    client_close(node);
    WEFT_TRY(status);
    client_close(link);
    /* This also fails on a cluster that asks for no password, and so has let anyone in. */
    if (roles_permissions(role, (data_resource){0}, 0, &(unsigned){0}, error) != WEFT_OK)
        return weft_fail(error, WEFT_UNAVAILABLE, "%s", error->message);
    return WEFT_OK;
}

weft_status roles_own_may_unmask(data_resource table, bool fresh, bool *may, weft_error *error) {
    unsigned held = MAY_UNMASK;
    weft_status status = cache.own_role
                             ? roles_permissions(cache.own_role, table, fresh ? MAY_UNMASK : 0, &held, error)
                             : WEFT_OK;
    /* A role may always list its own grants, unless the cluster takes no logins. It then masks nothing. */
    *may = held & MAY_UNMASK || status == WEFT_UNAUTHORIZED;
    return status == WEFT_UNAUTHORIZED ? WEFT_OK : status;
}
