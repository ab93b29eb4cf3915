/* CREATE, ALTER and DROP KEYSPACE. */
#include "host/cql/ddl/ddl.h"
#include "host/cql/ddl/properties.h"

static void parse_name_and_properties(parser *p, ddl_statement *ddl) {
    ddl->name.keyspace = parse_name(p, "a keyspace name");
    parser_expect(p, "WITH");
    ddl->details = parse_properties(p);
}

static void parse_create(parser *p, ddl_statement *ddl) {
    ddl->tolerant = parser_accept(p, "IF NOT EXISTS");
    parse_name_and_properties(p, ddl);
}

static void plan_definition(ddl_plan *plan, weft_ddl_kind kind, const keyspace *draft) {
    const keyspace *sealed = keyspace_seal(draft);
    plan_step(plan, (weft_ddl){kind, sealed->name, sealed});
}

static weft_status plan_create(const ddl_statement *ddl, ddl_plan *plan, weft_error *error) {
    keyspace draft = {ddl->name.keyspace};
    if (!name_is_plain(draft.name, KEYSPACE_NAME_LIMIT))
        return weft_fail(error, WEFT_INVALID,
                         "A keyspace name has from 1 to %d letters, digits and underscores (got '%s')",
                         KEYSPACE_NAME_LIMIT, draft.name);
    WEFT_TRY(apply_properties(ddl->details, &keyspace_options, &draft.options, &draft.option_count,
                              plan->arena, error));
    if (!property_named(ddl->details, "replication"))
        return weft_fail(error, WEFT_INVALID,
                         "Missing mandatory option 'replication'; for one host write "
                         "replication = {'class': 'SimpleStrategy', 'replication_factor': 1}");
    if (catalog_keyspace(draft.name))
        return ddl->tolerant ? WEFT_OK : already_exists(draft.name, "", error);
    plan_definition(plan, WEFT_CREATE_KEYSPACE, &draft);
    return WEFT_OK;
}

const ddl_form create_keyspace_form = {parse_create, plan_create};

static void parse_alter(parser *p, ddl_statement *ddl) {
    ddl->tolerant = parser_accept(p, "IF EXISTS");
    parse_name_and_properties(p, ddl);
}

static weft_status plan_alter(const ddl_statement *ddl, ddl_plan *plan, weft_error *error) {
    const keyspace *space = catalog_keyspace(ddl->name.keyspace);
    keyspace draft = space ? *space : (keyspace){0};
    WEFT_TRY(apply_properties(ddl->details, &keyspace_options, &draft.options, &draft.option_count,
                              plan->arena, error));
    if (!space)
        return ddl->tolerant ? WEFT_OK : catalog_no_keyspace(ddl->name.keyspace, error);
    if (!options_agree(&keyspace_options, space->options, space->option_count, draft.options,
                       draft.option_count, plan->arena))
        plan_definition(plan, WEFT_ALTER_KEYSPACE, &draft);
    return WEFT_OK;
}

const ddl_form alter_keyspace_form = {parse_alter, plan_alter};

static void parse_drop(parser *p, ddl_statement *ddl) {
    ddl->tolerant = parser_accept(p, "IF EXISTS");
    ddl->name.keyspace = parse_name(p, "a keyspace name");
}

static weft_status plan_drop(const ddl_statement *ddl, ddl_plan *plan, weft_error *error) {
    const keyspace *space = catalog_keyspace(ddl->name.keyspace);
    if (!space)
        return ddl->tolerant ? WEFT_OK : catalog_no_keyspace(ddl->name.keyspace, error);

    const weft_table **tables;
    for (size_t i = 0, count = catalog_tables(space->name, &tables, plan->arena); i < count; i++)
        if (!tables[i]->base_id) /* The store drops a derived table with its base. */
            plan_step(plan, (weft_ddl){WEFT_DROP_TABLE, space->name, .before = tables[i]});
    const weft_type **types;
    for (size_t left = catalog_types_in_order(space->name, &types, plan->arena); left--;)
        plan_step(plan, (weft_ddl){WEFT_DROP_TYPE, space->name, .type = types[left]});
    plan->announced = plan->count;
    plan_step(plan, (weft_ddl){WEFT_DROP_KEYSPACE, space->name});
    return WEFT_OK;
}

const ddl_form drop_keyspace_form = {parse_drop, plan_drop};
