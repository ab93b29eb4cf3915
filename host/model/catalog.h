/* The process's present keyspaces, user types and tables. Thread-safe; what it returns lasts for
 * good. Only the store, and an engine that loads or notices a schema, change it. */
#ifndef HOST_MODEL_CATALOG_H
#define HOST_MODEL_CATALOG_H

#include "host/model/token.h"

const keyspace *catalog_keyspace(const char *name);
const weft_type *catalog_type(const char *keyspace_name, const char *name);
const weft_table *catalog_table(const char *keyspace_name, const char *name);
const weft_table *catalog_table_named(const char *text); /* "shop.users", as the YAML spells it. */
const weft_table *catalog_table_by_id(uint64_t id);

/* Each lists into `arena`, by keyspace and name, and returns how many. NULL is every keyspace. */
size_t catalog_keyspaces(const keyspace ***keyspaces, weft_arena *arena);
size_t catalog_types(const char *keyspace_name, const weft_type ***types, weft_arena *arena);
size_t catalog_tables(const char *keyspace_name, const weft_table ***tables, weft_arena *arena);

/* As catalog_types for one keyspace, but each type comes after those that it is made of. */
size_t catalog_types_in_order(const char *keyspace_name, const weft_type ***types, weft_arena *arena);

/* Makes the steps' results the present schema, all at once, and tells the listener. The keyspaces
 * and tables must be sealed; types are copied. */
void catalog_apply(const weft_ddl *steps, size_t count);

/* Records why a table that the engine has cannot be served; a NULL `reason` withdraws that. */
void catalog_refuse(const char *keyspace_name, const char *name, const char *reason);

/* Each fills in the error for a name that the catalog lacks, with the reason or the nearest name. */
weft_status catalog_no_keyspace(const char *name, weft_error *error);
weft_status catalog_no_table(const char *keyspace_name, const char *name, weft_error *error);

/* The reason that was recorded, or NULL. */
const char *catalog_refusal(const char *keyspace_name, const char *name);

typedef struct refused_table {
    const char *keyspace, *name, *reason;
} refused_table;

size_t catalog_refusals(refused_table **refused, weft_arena *arena);

/* Rises with every change. */
uint64_t catalog_epoch(void);

/* A UUID that follows what clients can see of the schema, so it is the same on hosts that agree. */
void catalog_version(uint8_t version[16]);

/* Called after each step is applied, on the thread that applied it. NULL ends the calls. */
void catalog_listen(void (*listener)(void *context, const weft_ddl *step), void *context);

/* Set by the engine when it opens. */
const partitioner *catalog_partitioner(void);
void catalog_set_partitioner(const partitioner *chosen);

#endif
