/* What a prepared SELECT needs beyond the primary key. */
#ifndef HOST_CQL_SELECT_NEEDS_H
#define HOST_CQL_SELECT_NEEDS_H

#include "host/cql/cql.h"

typedef struct query_needs {
    bool plan;    /* It goes to query.plan. */
    bool own_cql; /* It filters as only Weft can: by LIKE, or by a function of columns. */
} query_needs;

/* Each finds nothing in a statement that is no SELECT. */
query_needs query_needs_of(const statement *prepared);
bool query_filters_on(const statement *prepared, const char *column);

#endif
