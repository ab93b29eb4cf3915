#include "host/store/join_points.h"

#include "host/store/engine_calls.h"
#include "host/store/watches.h"

#define POINTER(type, name)                                                                                  \
    { name, type, WEFT_C_POINTER }
#define SIZE(name)                                                                                           \
    { name, "size_t", WEFT_C_SIZE }
#define NUMBER(name)                                                                                         \
    { name, "uint64_t", WEFT_C_UINT64 }
#define SELF POINTER("void *", "self")
#define ARENA POINTER("weft_arena *", "arena")
#define ERROR                                                                                                \
    { "error", "weft_error *", WEFT_C_ERROR }

#define TAKES(...)                                                                                           \
    .parameters = (const weft_parameter[]){__VA_ARGS__},                                                     \
    .parameter_count = sizeof((weft_parameter[]){__VA_ARGS__}) / sizeof(weft_parameter)

const join_point host_join_points[JOIN_POINT_COUNT] = {
    [JOIN_MUTATION_PRE] = {{"mutation.pre", WEFT_C_STATUS,
                            TAKES(SELF, POINTER("weft_mutation *", "mutation"), ERROR)}},
    [JOIN_ROW_CHANGE] = {{"row.change", WEFT_C_VOID, TAKES(SELF, POINTER("const weft_change *", "change"))}},
    [JOIN_MUTATION_POST] = {{"mutation.post", WEFT_C_VOID,
                             TAKES(SELF, POINTER("const weft_mutation *", "mutation"))}},
    [JOIN_QUERY_PLAN] = {{"query.plan", WEFT_C_STATUS, TAKES(SELF, POINTER("weft_query *", "query"), ERROR)}},
    [JOIN_SCHEMA_PRE] = {{"schema.pre", WEFT_C_STATUS, TAKES(SELF, POINTER("weft_ddl *", "ddl"), ERROR)}},
    [JOIN_SCHEMA_POST] = {{"schema.post", WEFT_C_VOID, TAKES(SELF, POINTER("const weft_ddl *", "ddl"))}},

    [JOIN_ENGINE_READ] = {{"engine.read", WEFT_C_STATUS,
                           TAKES(POINTER("const weft_table *", "table"), POINTER("const void *", "read"),
                                 ERROR),
                           .idempotent = true},
                          (any_function)engine_read_target},
    [JOIN_ENGINE_WRITE] = {{"engine.write", WEFT_C_STATUS,
                            TAKES(POINTER("void *", "write"), SIZE("mutation_count"), ERROR)},
                           (any_function)engine_write_target},
    [JOIN_ENGINE_FLUSH] = {{"engine.flush", WEFT_C_STATUS, TAKES(ERROR)}, (any_function)engine_flush_target},
    [JOIN_ENGINE_SCHEMA] = {{"engine.schema", WEFT_C_STATUS,
                             TAKES(POINTER("void *", "steps"), SIZE("count"), ERROR)},
                            (any_function)engine_schema_target},
    [JOIN_ENGINE_STATE] = {{"engine.state", WEFT_C_STATUS,
                            TAKES(POINTER("const weft_pair *", "range"), SIZE("limit"),
                                  POINTER("weft_pair **", "pairs"), POINTER("size_t *", "count"), ARENA,
                                  ERROR),
                            .idempotent = true},
                           (any_function)engine_state_target},
    [JOIN_ENGINE_LOG_READ] = {{"engine.log_read", WEFT_C_STATUS,
                               TAKES(POINTER("void *", "log"), NUMBER("after"), SIZE("limit"),
                                     SIZE("byte_limit"), POINTER("weft_entry **", "entries"),
                                     POINTER("size_t *", "count"), ARENA, ERROR),
                               .idempotent = true},
                              (any_function)engine_log_read_target},
    [JOIN_ENGINE_LOG_TRIM] = {{"engine.log_trim", WEFT_C_STATUS,
                               TAKES(POINTER("void *", "log"), NUMBER("through"), ERROR), .idempotent = true},
                              (any_function)engine_log_trim_target},
};

bool advice_selects_table(const advice *candidate, const weft_table *table) {
    if (candidate->flags & WEFT_WATCHED)
        return watches_held_by(table, candidate->owner);
    return pointcut_selects_table(candidate->pointcut, table->full_name);
}

bool advice_has_columns(const advice *candidate) {
    return candidate->pointcut->column_count && !(candidate->flags & WEFT_WATCHED);
}

bool advice_selects(const advice *candidate, const weft_mutation *mutation) {
    if (!advice_selects_table(candidate, mutation->table))
        return false;
    if (!advice_has_columns(candidate))
        return true;
    for (size_t i = 0; i < candidate->pointcut->column_count; i++) {
        const weft_column *column =
            table_column_named(mutation->table, candidate->pointcut->columns[i], NULL);
        if (column && mutation_touches(mutation, column))
            return true;
    }
    return false;
}

weft_status advice_refusal(const advice *refuser, weft_status status, weft_error *error) {
    status = weft_is_transient(status) ? status : WEFT_INVALID;
    if (!error->message[0])
        return weft_fail(error, status, "refused by the plugin %s", plugin_name(refuser->owner));
    return weft_fail(error, status, "%s", error->message);
}
