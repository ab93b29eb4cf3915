/* What an engine offers if its cluster has roles of its own, with grants and masks. Calls may block. */
#ifndef HOST_ENGINE_ROLES_H
#define HOST_ENGINE_ROLES_H

#include "host/model/schema.h"

/* Cassandra's, as far as Weft asks about them. */
typedef enum permission {
    MAY_SELECT = 1 << 0,
    MAY_MODIFY = 1 << 1,
    MAY_CREATE = 1 << 2,
    MAY_ALTER = 1 << 3,
    MAY_DROP = 1 << 4,
    MAY_UNMASK = 1 << 5,
    MAY_SELECT_MASKED = 1 << 6,
    IS_SUPERUSER = 1 << 7,
} permission;

/* As CQL names one of them. */
static inline const char *permission_name(permission one) {
    static const char *const names[] = {"SELECT", "MODIFY", "CREATE",        "ALTER",
                                        "DROP",   "UNMASK", "SELECT_MASKED", "SUPERUSER"};
    return names[__builtin_ctz(one)];
}

/* With no keyspace it is all of them, with no table the keyspace, and with ALL_TABLES its tables. */
typedef struct data_resource {
    const char *keyspace, *table;
} data_resource;

#define ALL_TABLES ""

/* As Cassandra writes it: `<table shop.users>`. */
static inline const char *resource_text(data_resource of, weft_arena *arena) {
    if (!of.keyspace)
        return "<all keyspaces>";
    if (of.table && *of.table)
        return weft_arena_printf(arena, "<table %s.%s>", of.keyspace, of.table);
    return weft_arena_printf(arena, of.table ? "<all tables in %s>" : "<keyspace %s>", of.keyspace);
}

typedef struct engine_roles {
    /* Fails with WEFT_UNAUTHORIZED if the cluster refuses the login. */
    weft_status (*log_in)(const char *role, const char *password, weft_error *error);

    /* The permissions that a role has on a resource or its parents, by itself or through its own roles. The
     * answer may be up to two seconds old, unless it lacks one of those `wanted`. */
    weft_status (*permissions)(const char *role, data_resource on, unsigned wanted, unsigned *held,
                               weft_error *error);

    /* Which of a table's columns are masked, by position; or NULL if none is. */
    weft_status (*masked_columns)(const weft_table *table, const bool **masked, weft_arena *arena,
                                  weft_error *error);

    /* Replaces the masked ones of a row's values by what their masks make of them. */
    weft_status (*mask)(const weft_table *table, weft_bytes *values, weft_arena *arena, weft_error *error);
} engine_roles;

#endif
