/* How each index stands, for status tables, commands and error messages. */
#ifndef INDEX_STATUS_H
#define INDEX_STATUS_H

#include "indexer.h"

typedef struct standing {
    const char *state;  /* waiting, building, ready or failed */
    const char *detail; /* NULL when it is ready. */
    double fraction;
    bool failed;
} standing;

/* Under the indexer's lock. */
standing standing_of(const indexer *self, const declared *index, weft_arena *arena);

/* Its detail, unless that may quote a row that the output's client may not see. `base` may be NULL. */
const char *detail_to_show(standing stands, const weft_table *base, weft_output *output);

/* Whether `name` is the index's, alone or after its keyspace. `table` may be NULL. */
bool index_is_named(const definition *defined, const weft_table *table, const char *name);

weft_status indexer_health(void *context, weft_error *error);

extern const weft_status_table indexes_table;
extern const weft_command list_command, rebuild_command, drop_command, verify_command;

/* Fails with a message that lists the names that there are. */
weft_status indexer_no_such_index(indexer *self, const char *name, weft_error *error);

#endif
