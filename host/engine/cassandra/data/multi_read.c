/* Requests that differ only in their first value, and are bound for the same node, become one SELECT with
 * IN. Its rows are shared out as if each had been answered alone. */
#include "host/engine/cassandra/data/multi_read.h"

#include "host/engine/cassandra/driver/attempt.h"
#include "host/engine/cassandra/driver/builder.h"
#include "host/model/value.h"

/* The usual 16 buckets fit. More would sooner pass a cluster's partition_keys_in_select_fail_threshold. */
enum { MOST_JOINED = 20 };

typedef struct member {
    cluster_request *asked;
    uintptr_t node;
} member;

typedef struct key_group {
    const member *members;
    size_t count;
} key_group;

static int compare_all_but_first(const member *a, const member *b) {
    const client_statement *left = a->asked->statements, *right = b->asked->statements;
    if (a->asked->joinable != b->asked->joinable)
        return a->asked->joinable ? -1 : 1;
    if (a->node != b->node)
        return a->node < b->node ? -1 : 1;
    if (a->asked->page_size != b->asked->page_size)
        return a->asked->page_size < b->asked->page_size ? -1 : 1;
    int order = weft_bytes_compare(left->text, right->text);
    for (size_t i = 1; !order && i < left->value_count; i++)
        order = weft_bytes_compare(left->values[i], right->values[i]);
    return order;
}

static int compare_first(const cluster_request *a, const cluster_request *b) {
    return a->joinable ? value_compare(a->table->columns[0].type, a->partition[0], b->partition[0]) : 0;
}

static int compare_members(const void *left, const void *right) {
    const member *a = left, *b = right;
    int order = compare_all_but_first(a, b);
    return order ? order : compare_first(a->asked, b->asked);
}

/* IN keeps only one of values that compare equal, though 1.0 and 1.00 are two partitions. */
static bool admits(key_group self, const member *next) {
    return self.count < MOST_JOINED && compare_all_but_first(next - 1, next) == 0 &&
           compare_first(next[-1].asked, next->asked) != 0;
}

/* Only a quoted name can hold a question mark that is not a marker. */
static size_t first_marker(weft_bytes text) {
    size_t at = 0;
    for (bool quoted = false; quoted || text.data[at] != '?'; at++)
        quoted ^= text.data[at] == '"';
    return at;
}

/* It is not paged, since Cassandra's pager would read the partitions one after another. */
static cluster_request request_of(key_group self, weft_arena *arena) {
    cluster_request joined = *self.members[0].asked;
    if (self.count == 1)
        return joined;
    const client_statement *model = joined.statements;
    size_t marker = first_marker(model->text);
    cql_builder out = {arena};
    weft_buf_add(&out.text, weft_bytes_of(model->text.data, marker - strlen("=")));
    for (size_t i = 0; i < self.count; i++)
        builder_bind(&out, i ? "," : " IN (", self.members[i].asked->partition[0]);
    builder_add(&out, ")");
    weft_buf_add(&out.text, weft_bytes_of(model->text.data + marker + 1, model->text.len - marker - 1));
    for (size_t i = 1; i < model->value_count; i++)
        WEFT_ARENA_PUSH(arena, out.values, out.value_count, model->values[i]);
    if (joined.page_size)
        builder_number(&out, " PER PARTITION LIMIT ", joined.page_size, 4);
    joined.statements = builder_finish(&out);
    joined.page_size = 0;
    return joined;
}

/* Gives a request the rows of its own partition, and returns how many. */
static size_t take_own_rows(const client_reply *all, cluster_request *asked, weft_arena *arena) {
    weft_bytes *values = NULL;
    size_t count = 0, width = all->column_count;
    for (size_t at = 0; at < all->row_count * width; at += width)
        if (weft_bytes_equal(all->values[at], asked->partition[0]))
            for (size_t i = 0; i < width; i++)
                WEFT_ARENA_PUSH(arena, values, count, all->values[at + i]);
    asked->reply.values = values;
    asked->reply.row_count = count ? count / width : 0;
    return asked->reply.row_count;
}

/* False if the members must be sent singly: to learn which of them fails, or as the cluster refuses IN. */
static bool share_outcome(key_group self, const cluster_request *joined, weft_arena *arena) {
    size_t taken = 0;
    for (const member *each = self.members; each < self.members + self.count; each++) {
        each->asked->status = joined->status;
        each->asked->error = joined->error;
        each->asked->reply = joined->reply;
        if (self.count > 1 && joined->status == WEFT_OK)
            taken += take_own_rows(&joined->reply, each->asked, arena);
    }
    return self.count == 1 || weft_is_transient(joined->status) ||
           (joined->status == WEFT_OK && taken == joined->reply.row_count);
}

static void run_groups(const key_group *groups, size_t count, weft_arena *arena) {
    cluster_request *joined = WEFT_ARENA_NEW(arena, cluster_request, count);
    for (size_t i = 0; i < count; i++)
        joined[i] = request_of(groups[i], arena);
    (void)cluster_run(joined, count, arena, &(weft_error){0});

    key_group *singles = NULL;
    size_t single_count = 0;
    for (size_t i = 0; i < count; i++)
        if (!share_outcome(groups[i], &joined[i], arena))
            for (size_t m = 0; m < groups[i].count; m++)
                WEFT_ARENA_PUSH(arena, singles, single_count, (key_group){&groups[i].members[m], 1});
    if (single_count)
        run_groups(singles, single_count, arena);
}

void multi_read_run(cluster_request *requests, size_t count, weft_arena *arena) {
    member *members = WEFT_ARENA_NEW(arena, member, count);
    for (size_t i = 0; i < count; i++) {
        bool may_join = count > 1 && requests[i].joinable;
        members[i] = (member){&requests[i], may_join ? attempt_destination(&requests[i], arena) : 0};
    }
    qsort(members, count, sizeof *members, compare_members);

    key_group *groups = NULL;
    size_t group_count = 0;
    for (const member *each = members; each < members + count; each++)
        if (group_count && admits(groups[group_count - 1], each))
            groups[group_count - 1].count++;
        else
            WEFT_ARENA_PUSH(arena, groups, group_count, (key_group){each, 1});
    run_groups(groups, group_count, arena);
}
