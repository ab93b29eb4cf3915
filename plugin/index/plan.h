/* A plan is the runs of an index that hold a query's rows. Its first parts are each fixed to one of a list
 * of values, and the next may be bounded. Every combination of the fixed values is one run. The runs that
 * differ only in `merged` parts are read together, as one stretch, and the stretches follow each other.
 *
 *     plan.c                           the advice: an offer for each plan, or why there is none
 *     match.c, implication.c, order.c  making a plan
 *     cursor.c, walk.c, gather.c       reading one */
#ifndef INDEX_PLAN_H
#define INDEX_PLAN_H

#include "version.h"

enum {
    MAX_RESTRICTIONS = 64,
    MAX_RUNS = 65536,
    MAX_MERGED = 16384, /* Runs of one stretch, times buckets. */
};

/* A query, as each index is asked it. */
typedef struct question {
    weft_query *query;
    weft_arena *arena;
    uint64_t table;
    const weft_restriction *restrictions[MAX_RESTRICTIONS];
    size_t count;
    const weft_expr **through; /* By restriction; NULL unless an index folds one of them. */
    uint64_t folded;           /* Those that have a `through`. */
} question;

/* A fixed part, and the way that its values are taken. */
typedef struct step {
    uint8_t part;
    bool descending;
} step;

typedef struct plan {
    weft_values fixed[MAX_SEARCHABLE]; /* Ascending and distinct, or one null. */
    size_t fixed_count;
    bool bounded;         /* The next part is not null... */
    weft_bound low, high; /* ...and with those after it lies between these values. */
    bool with_nulls;      /* Nothing restricts the first part, so the entries without it are a stretch too. */
    bool is_empty;

    step steps[MAX_SEARCHABLE]; /* The slowest to change is first, and the last `merged` are merged. */
    size_t merged;
    bool reverse; /* Each run is read against its stored order. */

    uint64_t claimed, sought; /* By restriction, as in weft_offer. */
    uint64_t choices;         /* Restrictions on one multi-valued part, of which only one can be sought. */
    bool is_whole;            /* Every row that the query wants has an entry here. */
    bool ordered, grouped, in_table_order;
} plan;

/* match.c */
bool part_is_named(const part *self, const weft_expr *expr);

/* Seeks those of `preferred` where there is a choice. Fails, with the claims set, if the index would be of
 * use but for a limit. */
weft_status plan_make(const question *asked, const layout *laid, uint64_t preferred, plan *out,
                      weft_error *error);

/* Whether a value of the part after the fixed ones lies within the bounds. */
bool plan_bounds_include(const plan *self, const weft_type *type, weft_bytes value);

/* implication.c: whether the query wants only rows that meet the index's conditions. Claims what shows that.
 */
bool plan_meet_conditions(const question *asked, const layout *laid, plan *out);

/* Whether no row passes the restriction while it has null in this column. */
bool restriction_needs(const weft_restriction *self, const weft_column *column, weft_arena *arena);

/* order.c: sets the steps and directions that suit the query's ORDER BY, GROUP BY or need of table order. */
void plan_arrange(const question *asked, const layout *laid, plan *out);

/* A plan over a held version. */
typedef struct route {
    index_version *version;
    plan plan;
    uint8_t variant;
    bool in_shared_order; /* As in weft_offer. */
    bool is_concealed;    /* The client may not search by its values, so it must help no other route. */
    bool races;           /* The host may race it against others. */
} route;

/* order.c: whether two routes are sure to give the rows that both have in the same order. */
bool routes_agree(const route *one, const route *other);

/* cursor.c: gives the offer a cursor, which may read any of the `rivals` too. It takes a hold on each
 * version, and releases them when it is closed. */
void cursor_attach(weft_offer *offer, const route *taken, const route *const *rivals, size_t rival_count,
                   const question *asked);

/* suggest.c: declines the query with the YAML of an index that would serve more of its restrictions
 * than `served`, if there could be one. That is -1 where no index gives its order or groups. */
void suggest_index(weft_query *query, int served);

/* A cursor's `explain`: names the `include` and the `partition` that would make its query much cheaper. */
void suggest_cheaper(const route *taken, weft_request *request, const weft_column *const *lacking,
                     size_t count, weft_arena *arena);

#endif
