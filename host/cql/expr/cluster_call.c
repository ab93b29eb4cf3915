/* A function that only the cluster has: one made with CREATE FUNCTION, or a native one that Weft lacks. The
 * cluster chooses among its overloads, and computes each value as the client's role. */
#include "host/cql/expr/expr.h"
#include "host/model/quote.h"
#include "host/model/value.h"
#include "host/store/cluster_query.h"

/* Aggregates are not in this table. */
static weft_status is_user_function(const compiler *c, qualified_name name, bool *found) {
    weft_bytes key[] = {weft_bytes_str(name.keyspace), weft_bytes_str(name.name)};
    client_statement asked = {weft_bytes_str("SELECT function_name FROM system_schema.functions "
                                             "WHERE keyspace_name = ? AND function_name = ? LIMIT 1"),
                              .values = key, WEFT_COUNT(key)};
    client_reply reply;
    WEFT_TRY(store_ask_cluster(asked, NULL, &reply, c->arena, c->error));
    *found = reply.row_count;
    return WEFT_OK;
}

static bool is_literal(const term *source) {
    return source->kind == TERM_CONSTANT || source->kind == TERM_NULL;
}

/* A user type can be named only in a query of its keyspace, and Cassandra matches no hint of a collection,
 * frozen or not, with the parameter of a user's function. */
static bool takes_hint(const cluster_call *remote, const weft_type *type) {
    return !type_holds_user_type(type) &&
           (!type_is_collection(type) || strcmp(remote->name.keyspace, "system") == 0);
}

/* A query of the call, with a marker for each operand. Those that show their own type are compiled. */
static weft_status write_query(const compiler *c, const term *call, weft_expr *made, weft_buf *out) {
    weft_buf_add_str(out, "SELECT ");
    quote_name(made->remote->name.keyspace, out);
    weft_buf_add_str(out, ".");
    quote_name(call->name.name, out);
    weft_buf_add_str(out, "(");
    made->count = 0;
    for (size_t i = 0; i < call->count; i++) {
        const term *item = call->items[i];
        weft_buf_add_str(out, i ? ", " : "");
        if (is_literal(item)) {
            term_write(item, out);
            continue;
        }
        weft_expr **operand = &made->operands[made->count++];
        if (!term_is_untyped(item))
            WEFT_TRY(expr_compile(c, item, (receiver){call->name.name}, operand));
        if (*operand && takes_hint(made->remote, (*operand)->type)) {
            weft_buf_add_str(out, "(");
            type_name((*operand)->type, out);
            weft_buf_add_str(out, ")");
        }
        weft_buf_add_str(out, "?");
    }
    weft_buf_add_str(out, ") FROM system.local WHERE key = 'local'");
    return WEFT_OK;
}

static weft_status compile_operands(const compiler *c, const term *call, const column_spec *parameters,
                                    weft_expr *made) {
    qualified_name name = made->remote->name;
    for (size_t i = 0, done = 0; i < call->count; i++) {
        if (is_literal(call->items[i]))
            continue;
        receiver target = {c->selecting
                               ? "[selection]"
                               : weft_arena_printf(c->arena, "arg%zu(%s.%s)", i, name.keyspace, name.name),
                           parameters[done].type};
        weft_expr **operand = &made->operands[done++];
        if (!*operand)
            WEFT_TRY(expr_compile(c, call->items[i], target, operand));
        WEFT_TRY(expr_check_assignable(c, *operand, target));
    }
    if (!c->selecting && expr_roles(made))
        return cql_invalid(c->error, "%s can take a column only in the selection of a SELECT", name.name);
    return WEFT_OK;
}

weft_status expr_compile_cluster_call(const compiler *c, const term *call, weft_expr **expr) {
    *expr = NULL;
    if (!c->prep || !c->table || !c->prep->request->may_call_cluster)
        return WEFT_OK;
    cluster_call *remote = WEFT_ARENA_NEW(c->arena, cluster_call, 1);
    const char *named = call->name.keyspace;
    remote->name = (qualified_name){named ? named : c->table->keyspace, call->name.name};
    bool is_users;
    WEFT_TRY(is_user_function(c, remote->name, &is_users));
    if (!is_users && named && strcmp(named, "system") != 0)
        return WEFT_OK;
    if (!is_users)
        remote->name.keyspace = "system";

    weft_expr *made = expr_new(c, EXPR_CLUSTER, NULL, NULL, call->count);
    made->remote = remote;
    weft_buf query = {0};
    weft_status status = write_query(c, call, made, &query);
    remote->query = weft_arena_take(c->arena, &query);
    WEFT_TRY(status);
    client_reply reply;
    status = store_ask_cluster_as(&c->prep->request->client, CLIENT_PREPARE,
                                  (client_statement){remote->query}, &reply, c->arena, c->error);
    if (status == WEFT_INVALID && !is_users && strstr(c->error->message, "Unknown function"))
        return WEFT_OK;
    WEFT_TRY(status);
    if (reply.column_count != 1 || reply.marker_count != made->count)
        return weft_fail(c->error, WEFT_FAILED, "Cassandra did not describe the function %s",
                         call->name.name);
    made->type = remote->result = reply.columns->type;
    c->prep->names_user_types = true;
    *expr = made;
    return compile_operands(c, call, reply.markers, made);
}

bool expr_read_on_cluster(const compiler *c, const term *source, weft_expr *constant) {
    weft_kind kind = constant->type->kind;
    if (!c->prep || !c->prep->request->may_call_cluster || source->constant != LEX_STRING ||
        (kind != WEFT_TIMESTAMP && kind != WEFT_INET))
        return false;
    weft_buf query = {0};
    weft_buf_printf(&query, "SELECT (%s)", type_text(constant->type, c->arena));
    term_write(source, &query);
    weft_buf_add_str(&query, " FROM system.local WHERE key = 'local'");
    client_statement asked = {weft_arena_take(c->arena, &query)};
    client_reply reply;
    weft_error refusal; /* Weft's own says how to write the value. */
    if (store_ask_cluster_as(&c->prep->request->client, CLIENT_RUN, asked, &reply, c->arena, &refusal) !=
            WEFT_OK ||
        reply.row_count != 1)
        return false;
    constant->value = reply.values[0];
    return true;
}

weft_status expr_call_cluster(const weft_expr *expr, const weft_bytes *operands, const scope *in,
                              weft_bytes *value) {
    const cluster_call *remote = expr->remote;
    if (!in->client)
        return cql_invalid(in->error, "The cluster's function %s cannot be called here", remote->name.name);
    client_statement asked = {remote->query, .values = (weft_bytes *)operands, expr->count};
    client_reply reply;
    WEFT_TRY(store_ask_cluster_as(in->client, CLIENT_RUN, asked, &reply, in->arena, in->error));
    if (reply.row_count != 1 || reply.column_count != 1 || !type_equal(reply.columns->type, remote->result))
        return cql_invalid(in->error, "The function %s has changed; prepare the statement again",
                           remote->name.name);
    *value = reply.values[0];
    return value->data ? value_normalize(remote->result, value, in->arena, in->error) : WEFT_OK;
}
