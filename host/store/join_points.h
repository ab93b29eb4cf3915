/* The host's join points, which it hands to the weaver. */
#ifndef HOST_STORE_JOIN_POINTS_H
#define HOST_STORE_JOIN_POINTS_H

#include "hooks/generation.h"
#include "host/store/change.h"

typedef enum join_point_id {
    JOIN_MUTATION_PRE,
    JOIN_ROW_PRE,
    JOIN_ROW_CLAIM,
    JOIN_BATCH_JUDGE,
    JOIN_ROW_CHANGE,
    JOIN_MUTATION_POST,
    JOIN_READ_PRE,
    JOIN_READ_ROW,
    JOIN_QUERY_PLAN,
    JOIN_SCHEMA_PRE,
    JOIN_SCHEMA_POST,
    JOIN_REQUEST_END,
    JOIN_ENGINE_READ,
    JOIN_ENGINE_WRITE,
    JOIN_ENGINE_FLUSH,
    JOIN_ENGINE_SCHEMA,
    JOIN_ENGINE_STATE,
    JOIN_ENGINE_LOG_READ,
    JOIN_ENGINE_LOG_TRIM,
    JOIN_POINT_COUNT
} join_point_id;

extern const join_point host_join_points[JOIN_POINT_COUNT];

/* Whether advice runs for a table, by its pointcut's tables and its WEFT_WATCHED flag. */
bool advice_selects_table(const advice *candidate, const weft_table *table);

/* Whether its pointcut narrows the advice to some columns. */
bool advice_has_columns(const advice *candidate);

/* Whether advice runs for a mutation, by its table and the columns that it touches. */
bool advice_selects(const advice *candidate, const weft_mutation *mutation);

/* Whether advice that runs for the table does so for this change, by its cause and the columns that differ.
 */
bool advice_selects_change(const advice *candidate, const weft_change *change);

/* Each calls advice that takes one handle: the first for a change, the second one that may refuse. */
void advice_observe(const advice *called, const weft_change *change);
weft_status advice_decide(const advice *called, const weft_table *table, void *handle, weft_error *error);

/* Makes the error of advice the client's: Invalid, unless it is transient or WEFT_UNAUTHORIZED. */
weft_status advice_refusal(const advice *refuser, weft_status status, weft_error *error);

#endif
