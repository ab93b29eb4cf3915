/* A plan is the stretches of an index that hold a query's rows. Its first parts are each fixed to one
 * of a list of values, and the next may be bounded. Every combination of the fixed values is one
 * stretch, and the stretches follow each other in index order. */
#ifndef INDEX_PLAN_H
#define INDEX_PLAN_H

#include "version.h"

typedef struct limit {
    weft_bytes value; /* Null for none. */
    bool exclusive;
} limit;

typedef struct plan {
    weft_values fixed[MAX_SEARCHABLE]; /* Sorted and distinct. */
    size_t fixed_count;
    size_t stretches;
    bool bounded;
    limit low, high;

    uint64_t claimed; /* By restriction. */
    bool ordered, reverse;
} plan;

/* cursor.c: gives the offer a cursor over a held version, which it releases when it is closed. */
void cursor_attach(weft_offer *offer, index_version *held, const plan *planned, weft_query *query);

/* suggest.c: declines the query with the YAML of an index that would serve more of its restrictions
 * than `served`, if there could be one. */
void suggest_index(weft_query *query, int served);

#endif
