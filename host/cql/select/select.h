/* SELECT. A prepared statement holds a plan. Each run binds it, chooses a route to the rows, draws
 * them from a source, and makes a page of the result:
 *
 *     plan.c, selection.c    parse and check, once
 *     route.c, race.c        the primary key, a scan, or a plugin's cursor and which
 *     bids.c                 what each offer of a cursor would do for the query
 *     scan.c, cursor.c       the two sources of rows
 *     view.c                 what a scan of a materialized view reads
 *     page.c, output.c       run read.row, filter, group, limit and page; write the rows out */
#ifndef HOST_CQL_SELECT_SELECT_H
#define HOST_CQL_SELECT_SELECT_H

#include "host/cql/where/where.h"
#include "host/store/reading.h"

typedef struct selector {
    const term *source;
    const char *alias; /* Or NULL. */
    bool descending;   /* In an ORDER BY. */
} selector;

typedef struct selectors {
    selector *items;
    size_t count;
} selectors;

typedef struct expr_list {
    weft_expr **items;
    size_t count;
} expr_list;

typedef struct select_plan {
    bool json, distinct, allows_filtering;
    selectors selected; /* None for *. */
    qualified_name name;
    relations where_source;
    selectors group_source, order_source;
    const term *limit_source, *partition_limit_source;

    const weft_table *table;
    expr_list outputs;    /* One for each of `columns`, and then, where it `sorts`, each ordering. */
    column_spec *columns; /* As they are without JSON. */
    size_t column_count;
    const statement_shape *shape;
    unsigned read_flags;
    bool *reads;             /* By position: the columns that any of its expressions reads. */
    expr_list aggregates;    /* The EXPR_AGGREGATEs of `outputs`. Rows are combined if there are any... */
    expr_list groups;        /* ...or these, the values that the rows of a group share. */
    expr_list constants;     /* The calls in `outputs` that read no row, and can fail without one. */
    const char *group_fault; /* Why the primary key does not keep the groups together, or NULL. */
    where where;
    weft_expr *limit, *partition_limit;

    weft_ordering *orderings; /* As many as `order_source`. */
    const char *order_fault;  /* Why the primary key cannot give that order, or NULL. If it can: */
    bool reversed;            /* partitions are read backwards; */
    bool sorts;               /* and the rows of several are sorted together. */
} select_plan;

void *select_parse(parser *p);
selectors parse_selection(parser *p);
weft_status select_prepare(void *body, preparation *prep, weft_error *error);

/* Sets `outputs`, `columns` and the statement's shape. */
weft_status selection_compile(const compiler *c, select_plan *plan);

/* Once `outputs` and `groups` are complete: sets `constants`, `aggregates`, `read_flags` and `reads`. */
void selection_finish(const compiler *c, select_plan *plan);

static inline bool select_combines(const select_plan *plan) {
    return plan->aggregates.count || plan->groups.count;
}

/* Why only a plugin can serve it, even with ALLOW FILTERING; or NULL. */
static inline const char *select_fault(const select_plan *plan) {
    return plan->where.claim_fault ? plan->where.claim_fault
           : plan->group_fault     ? plan->group_fault
                                   : plan->order_fault;
}

static inline bool select_asks_plugins(const select_plan *plan) {
    return select_fault(plan) || plan->where.filter_fault;
}

static inline bool select_picks_partitions(const select_plan *plan) {
    return plan->where.names_partitions || plan->where.restricts_token;
}

/* The clause for which a partition's rows must come together, which a cursor's need not; or NULL. */
static inline const char *select_needs_partitions(const select_plan *plan) {
    return plan->distinct                             ? "DISTINCT"
           : plan->partition_limit                    ? "PER PARTITION LIMIT"
           : plan->groups.count && !plan->group_fault ? "GROUP BY"
                                                      : NULL;
}

/* Where the page before this one ended. */
typedef struct paging_state {
    uint32_t returned;           /* The rows so far... */
    uint32_t returned_partition; /* ...and those of the last partition. */
    weft_bytes offer;            /* The label of the bid that served it; null for a scan. */
    weft_bytes position;         /* The source's own. Null on the first page. */
    bool is_secret;              /* That holds a value which the client may not see. */
} paging_state;

weft_status paging_state_read(weft_bytes encoded, paging_state *state, weft_arena *arena, weft_error *error);
weft_bytes paging_state_write(const paging_state *state, weft_arena *arena);
weft_status paging_state_invalid(weft_error *error);

/* Within a position: a row's key, or only its partition's once nothing more is wanted of that. */
void position_add_key(const weft_table *table, const weft_bytes *key, bool partition_done, weft_buf *out);
weft_status position_read_key(const weft_table *table, weft_reader *reader, const weft_bytes **key,
                              bool *partition_done, const scope *in);

/* An offer, and the instance that made it. */
typedef struct bid {
    weft_offer offer;
    const weft_plugin *owner;
    weft_bytes label; /* Its name and variant. */
    uint64_t rank;    /* Higher is better, and 0 is of no use. */
    bool covers;      /* Its candidates hold all that the query reads. */
} bid;

/* Candidates as a cursor gave them. */
typedef struct candidates {
    const weft_candidate *items;
    size_t count;
} candidates;

/* What an offer claims by one bit: a term of the restriction at `position`. */
typedef struct claimable {
    weft_restriction restriction;
    size_t position;
} claimable;

/* One run of a SELECT. Plugins see it through weft->query. */
struct weft_query {
    const select_plan *plan;
    request *request;
    scope scope; /* The request's arena and the bound values. */
    weft_restriction *bound;
    paging_state resumed;
    weft_reading *reading; /* NULL unless read advice changes what the client sees. */
    bool may_pass_on;

    /* Of a materialized view, which has the read advice of its base, and no `reading` of its own. */
    struct {
        const weft_table *base;
        weft_reading *reading;
        weft_view_offer offer;
    } view;

    claimable *claimable;
    size_t claimable_count;

    const weft_plugin *advising;
    bid *bids;
    size_t bid_count;
    weft_buf declines, deferrals;

    /* The route: the best offer, if any; whether its cursor is used; and what each row must pass. */
    const bid *chosen;
    bool uses_cursor;
    bool partition_is_wide; /* The one that is named has too many rows to filter, given a choice. */
    filters filters;
    filters held_filters; /* Those that are left for a row that is made from its candidate. */
    candidates raced;     /* All of the chosen cursor's, if one step of a race has read them. */
};

/* Binds the plan and chooses its route. Whatever the result, query_end must follow. */
weft_status query_begin(weft_query *query, const select_plan *plan, const execution *run, weft_error *error);
void query_end(weft_query *query);

/* Where the query reads its table. read.row advice may look at any column, so with it none is left out. */
static inline weft_view query_view(const weft_query *query) {
    return query->reading ? query->request->view : request_lazy_view(query->request, query->plan->reads);
}

/* Notes the route in the request's trace, if it has one. */
void query_trace_route(const weft_query *query);

/* Sets `rows` to a LIMIT, or to SIZE_MAX for none. */
weft_status limit_bind(const weft_expr *expr, const scope *in, size_t *rows);

/* Runs query.plan advice, and sets `bids`. */
weft_status bids_collect(weft_query *query);

/* Whether these bits of an offer's take in the restriction at this position. */
bool bits_include(const weft_query *query, uint64_t bits, size_t position);

static inline bool query_claims(const weft_query *query, size_t position) {
    return query->chosen && bits_include(query, query->chosen->offer.claimed, position);
}

/* Whether its candidates have every column that the expression reads. */
bool bid_holds(const bid *by, const weft_expr *expr);

/* Whether the query needs a column that its candidates do not have. */
bool bid_lacks(const weft_query *query, const bid *by, const weft_column *column);

/* Whether the client could learn from the offer what it may not see. If so, that is added to `declines`. */
bool bid_reveals(weft_query *query, const bid *by);

/* Whether the expression reads no column that is concealed from the client, or masked against its search. */
bool query_may_search(const weft_query *query, const weft_expr *expr);

/* Fails if the client restricts or orders by a column that is masked for it. */
weft_status query_check_masks(const weft_query *query, weft_error *error);

/* Makes `chosen` the quickest of some bids, which are best first. `wanted` rows are enough to tell. */
weft_status race_bids(weft_query *query, const bid **entrants, size_t count, size_t wanted);

/* Reads a little of the one partition that the query names, to tell whether there is much more. */
weft_status race_partition(weft_query *query, bool *is_wide);

/* Rows, one at a time, in bounded memory. */
typedef struct row_source row_source;
struct row_source {
    /* Sets NULL at the end. The row lives until the next call. `wanted` guesses how many will be taken. */
    weft_status (*next)(row_source *self, size_t wanted, const weft_row **row);

    /* Appends the position after the last row. False if it is known that nothing follows. */
    bool (*position)(row_source *self, weft_buf *out);

    /* Where a partition's rows come together: passes over the rest of the last row's partition. */
    void (*skip_partition)(row_source *self);

    /* Of a scan only: takes note of whether read advice shows the last row. */
    void (*note_shown)(row_source *self, const weft_row *stored, bool is_shown);

    const weft_bytes *resumed_key; /* Of the row at which the earlier page ended, or NULL. */
    bool is_empty;                 /* The restrictions name no row at all. */
    bool is_held;             /* The last row was made from its candidate, and has only what that holds. */
    weft_arena rows, statics; /* The user frees them. */
};

/* How many single rows one read fetches. */
enum { POINT_READS = 64 };

weft_status scan_open(weft_query *query, row_source **source);
weft_status cursor_open(weft_query *query, row_source **source);

/* For a materialized view, in place of choosing a route and of store_read_for. */
weft_status view_begin(weft_query *query, weft_error *error);
weft_status view_read(weft_query *query, const engine_slice *slices, weft_page *pages, size_t count,
                      weft_arena *arena);
void view_end(weft_query *query);

/* Whether it needs the base row of every entry. */
bool view_fetches(const weft_query *query);

/* A bid's `open`, with the snapshot taken, and its `next`; and the read of a candidate's row. */
weft_status bid_open(weft_query *query, const bid *by, weft_bytes after);
weft_status bid_next(weft_query *query, const bid *by, size_t wanted, candidates *found);
engine_slice candidate_slice(const weft_table *table, const weft_candidate *candidate);

/* Appends a row of the result. `in` has the table's row, or the results of the aggregates. */
weft_status output_row(const select_plan *plan, const scope *in, weft_buf *rows);

/* Puts the rows of a plan that `sorts` in their order, keeps `limit` of them, and drops the values that
 * were there to be sorted by. */
void output_sort(const select_plan *plan, size_t limit, weft_arena *arena, result *out);

#endif
