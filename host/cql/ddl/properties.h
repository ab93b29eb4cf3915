/* The WITH clause of a schema statement, and the options that it comes to. */
#ifndef HOST_CQL_DDL_PROPERTIES_H
#define HOST_CQL_DDL_PROPERTIES_H

#include "host/cql/syntax/parser.h"
#include "host/model/options.h"

enum { PROPERTY_LIMIT = 256 }; /* Properties in a statement, and entries in one's map. */

typedef struct property {
    const char *name;
    const char *text; /* A constant as it was written, less any quotes. NULL for a map. */
    text_map map;
} property;

typedef struct properties {
    property *items;
    size_t count;
} properties;

/* Adds one `name = value`. */
void parse_property(parser *p, properties *list);

/* One or more, with AND between them. */
properties *parse_properties(parser *p);

/* NULL if it was not given. */
const property *property_named(const properties *list, const char *name);

/* Replaces `*options` by a list, in `arena`, with the properties on top of them. It checks each, and
 * spells it as Cassandra would show it. A table's `id` is the caller's to look at. */
weft_status apply_properties(const properties *list, const option_set *set, const schema_option **options,
                             size_t *count, weft_arena *arena, weft_error *error);

/* Checks a property, which has the right shape for its option, and may rewrite it. */
weft_status property_check(property *given, weft_arena *arena, weft_error *error);

/* Whether text is a whole number of 32 bits. */
bool property_integer(const char *text, int64_t *number);

#endif
