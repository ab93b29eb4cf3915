/* Makes edits to lists repeatable. Cassandra gives each element that it is sent a new place, so even
 * an INSERT with its own timestamp doubles a list when it is repeated. A repeat therefore deletes the
 * list and writes what it was to become, a microsecond later than the attempt before. */
#ifndef HOST_ENGINE_CASSANDRA_LISTS_H
#define HOST_ENGINE_CASSANDRA_LISTS_H

#include "host/engine/cassandra/codec.h"

/* Copies of the mutations, in the same order, to be applied with a `list_lead` of 1 or more. May read
 * their rows, and fails as row_merge does. */
weft_status lists_repeatable(mutation_list batch, mutation_list *repeat, weft_arena *arena,
                             weft_error *error);

bool lists_are_edited(mutation_list batch);

#endif
