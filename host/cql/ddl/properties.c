/* Parsing properties, and turning them into typed options. */
#include "host/cql/ddl/properties.h"

#include "config/suggest.h"
#include "host/cql/syntax/term.h"
#include "host/model/value_text.h"

#include <errno.h>
#include <strings.h>

static const char *parse_constant(parser *p) {
    if (p->next.kind == LEX_QUOTED || parser_sees(p, "?") || parser_sees(p, ":"))
        parser_expected(p, "a constant");
    const term *constant = parse_term(p);
    if (constant->kind != TERM_CONSTANT) {
        parser_fail(p, WEFT_SYNTAX, "a property's value is a constant, or a map of constants");
        return "";
    }
    if (memchr(constant->text.data, 0, constant->text.len))
        parser_fail(p, WEFT_CONFIG, "A property cannot hold a NUL character");
    return (const char *)constant->text.data;
}

static text_map parse_map(parser *p) {
    text_map map = {0};
    if (parser_accept(p, "}"))
        return map;
    do {
        const char *key = parse_constant(p);
        parser_expect(p, ":");
        text_map_set(&map, key, parse_constant(p), p->arena);
        if (map.count > PROPERTY_LIMIT)
            parser_fail(p, WEFT_CONFIG, "A property's map can have at most %d entries", PROPERTY_LIMIT);
    } while (parser_accept(p, ","));
    parser_expect(p, "}");
    return map;
}

void parse_property(parser *p, properties *list) {
    property parsed = {parse_name(p, "a property name")};
    if (property_named(list, parsed.name))
        parser_fail(p, WEFT_SYNTAX, "Multiple definitions for property '%s'", parsed.name);
    if (list->count == PROPERTY_LIMIT)
        parser_fail(p, WEFT_SYNTAX, "a statement can have at most %d properties", PROPERTY_LIMIT);
    parser_expect(p, "=");
    if (parser_accept(p, "{"))
        parsed.map = parse_map(p);
    else
        parsed.text = parse_constant(p);
    WEFT_ARENA_PUSH(p->arena, list->items, list->count, parsed);
}

properties *parse_properties(parser *p) {
    properties *list = WEFT_ARENA_NEW(p->arena, properties, 1);
    do
        parse_property(p, list);
    while (parser_accept(p, "AND"));
    return list;
}

const property *property_named(const properties *list, const char *name) {
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i].name, name) == 0)
            return &list->items[i];
    return NULL;
}

bool property_integer(const char *text, int64_t *number) {
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    return text[0] > ' ' && !*end && !errno && *number >= INT32_MIN && *number <= INT32_MAX;
}

/* Cassandra reads every constant as a string, so '86400' is as good as 86400. */
static weft_status scalar_value(const option_rule *rule, const char *text, weft_bytes *value,
                                weft_arena *arena, weft_error *error) {
    if (rule->kind == WEFT_BOOLEAN) {
        bool yes = strcasecmp(text, "true") == 0 || strcasecmp(text, "yes") == 0 || strcmp(text, "1") == 0;
        *value = weft_arena_int(arena, yes, 1);
        return WEFT_OK;
    }
    const weft_type *type = type_scalar(rule->kind);
    if (value_from_text(type, weft_bytes_str(text), value, arena, error) != WEFT_OK ||
        (rule->kind != WEFT_TEXT && !*text))
        return weft_fail(error, WEFT_SYNTAX, "Invalid %s value '%s' for '%s'", type_text(type, arena), text,
                         rule->name);
    return WEFT_OK;
}

static weft_status option_from(const property *given, const option_rule *rule, schema_option *option,
                               weft_arena *arena, weft_error *error) {
    if ((rule->kind == WEFT_MAP) != !given->text)
        return weft_fail(error, WEFT_SYNTAX, "Invalid value for property '%s': it should be a %s", rule->name,
                         given->text ? "map" : "constant");
    *option = (schema_option){rule->name, option_type(rule, arena)};
    if (given->text)
        WEFT_TRY(scalar_value(rule, given->text, &option->value, arena, error));

    property checked = {given->name, given->text}; /* A copy, since many threads can run one statement. */
    for (size_t i = 0; i < given->map.count; i++)
        text_map_set(&checked.map, given->map.pairs[i].key, given->map.pairs[i].value, arena);
    WEFT_TRY(property_check(&checked, arena, error));
    if (checked.text)
        return scalar_value(rule, checked.text, &option->value, arena, error);
    option->value = text_map_value(&checked.map, arena);
    return WEFT_OK;
}

static weft_status refuse_unknown(const properties *list, const option_set *set, weft_error *error) {
    for (size_t i = 0; i < list->count; i++) {
        const char *name = list->items[i].name;
        if (option_named(set, name) || (set == &table_options && strcmp(name, "id") == 0))
            continue;
        suggestion near = suggestion_for(name);
        for (size_t k = 0; k < set->count; k++)
            suggestion_offer(&near, set->rules[k].name);
        return weft_fail(error, WEFT_SYNTAX, "Unknown property '%s'%s", name, suggestion_hint(&near));
    }
    return WEFT_OK;
}

weft_status apply_properties(const properties *list, const option_set *set, const schema_option **options,
                             size_t *count, weft_arena *arena, weft_error *error) {
    WEFT_TRY(refuse_unknown(list, set, error));
    schema_option *merged = WEFT_ARENA_NEW(arena, schema_option, set->count);
    size_t merged_count = 0;
    for (const option_rule *rule = set->rules; rule < set->rules + set->count; rule++) {
        const property *given = property_named(list, rule->name);
        weft_bytes kept = option_given(*options, *count, rule->name);
        if (given)
            WEFT_TRY(option_from(given, rule, &merged[merged_count++], arena, error));
        else if (kept.data)
            merged[merged_count++] = (schema_option){rule->name, option_type(rule, arena), kept};
    }
    *options = merged;
    *count = merged_count;

    if (set == &table_options &&
        weft_bytes_int(option_value(set, merged, merged_count, "max_index_interval", arena)) <
            weft_bytes_int(option_value(set, merged, merged_count, "min_index_interval", arena)))
        return weft_fail(error, WEFT_CONFIG, "max_index_interval must be at least min_index_interval");
    return WEFT_OK;
}
