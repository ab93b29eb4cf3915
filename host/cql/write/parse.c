/* The grammar of INSERT, UPDATE and DELETE. */
#include "host/cql/write/write.h"

static modification *modification_new(parser *p, weft_mutation_kind kind, const char *verb) {
    modification *made = WEFT_ARENA_NEW(p->arena, modification, 1);
    made->kind = kind;
    made->verb = verb;
    return made;
}

using_clause parse_using(parser *p, bool allows_ttl) {
    using_clause using = {0};
    if (!parser_accept(p, "USING"))
        return using;
    do
        if (allows_ttl && parser_accept(p, "TTL"))
            using.ttl_source = parse_integer(p);
        else if (parser_accept(p, "TIMESTAMP"))
            using.timestamp_source = parse_integer(p);
        else
            parser_expected(p, allows_ttl ? "TTL or TIMESTAMP" : "TIMESTAMP");
    while (allows_ttl && parser_accept(p, "AND"));
    return using;
}

/* A column; with `parts`, perhaps an element or a field of one. */
static const term *parse_target(parser *p, bool parts) {
    if (!parser_sees_name(p))
        parser_expected(p, "a column name");
    const term *target = parse_operand(p);
    bool is_part = parts && (target->kind == TERM_ELEMENT || target->kind == TERM_FIELD);
    if ((is_part ? target->items[0] : target)->kind != TERM_COLUMN)
        parser_fail(p, WEFT_SYNTAX, "expected a column name%s", parts ? ", or one element or field" : "");
    return target;
}

static void parse_values(parser *p, modification *self) {
    parser_expect(p, "(");
    do {
        assignment each = {parse_target(p, false), .op = EDIT_SET};
        WEFT_ARENA_PUSH(p->arena, self->assignments, self->assignment_count, each);
    } while (parser_accept(p, ","));
    parser_expect(p, ")");
    parser_expect(p, "VALUES");
    parser_expect(p, "(");
    size_t count = 0;
    do {
        const term *value = parse_term(p);
        if (count < self->assignment_count)
            self->assignments[count].source = value;
        count++;
    } while (parser_accept(p, ","));
    parser_expect(p, ")");
    if (count != self->assignment_count)
        parser_fail(p, WEFT_INVALID, "Unmatched column names/values: %zu names and %zu values",
                    self->assignment_count, count);
}

void *parse_insert(parser *p) {
    modification *self = modification_new(p, WEFT_INSERT, "INSERT");
    parser_expect(p, "INTO");
    self->name = parse_qualified_name(p, "a table name");
    if (parser_accept(p, "JSON")) {
        if (p->next.kind != LEX_STRING && !parser_sees(p, "?") && !parser_sees(p, ":"))
            parser_expected(p, "a JSON object in quotes");
        self->json_source = parse_operand(p);
        self->json_leaves_unset = !parser_accept(p, "DEFAULT NULL") && parser_accept(p, "DEFAULT UNSET");
    } else {
        parse_values(p, self);
    }
    if (parser_accept(p, "IF")) {
        parser_expect(p, "NOT EXISTS");
        self->existence = EXISTS_FORBIDDEN;
    }
    self->using = parse_using(p, true);
    return self;
}

static void expect_same_column(parser *p, const term *target, const char *name) {
    if (strcmp(target->name.name, name) != 0)
        parser_fail(p, WEFT_SYNTAX, "only X = X + value, X = X - value and X = value + X can read a column");
}

/* After `column =`. */
static void parse_new_value(parser *p, assignment *made) {
    parser ahead = *p;
    parser_take(&ahead);
    bool negative = ahead.next.kind == LEX_INTEGER && ahead.next.text.data[0] == '-'; /* c = c -1 */
    if (parser_sees_name(p) && (negative || parser_sees(&ahead, "+") || parser_sees(&ahead, "-"))) {
        expect_same_column(p, made->target, parse_name(p, "a column name"));
        made->op = negative || parser_accept(p, "+") || !parser_accept(p, "-") ? EDIT_ADD : EDIT_SUBTRACT;
        made->source = parse_term(p);
        return;
    }
    const term *value = parse_selector(p);
    if (value->kind == TERM_OPERATION && value->symbol == '+' && value->items[1]->kind == TERM_COLUMN) {
        expect_same_column(p, made->target, value->items[1]->name.name);
        made->op = EDIT_PREPEND;
        value = value->items[0];
    }
    if (value->names_column)
        expect_same_column(p, made->target, "");
    made->source = value;
}

static assignment parse_assignment(parser *p) {
    assignment made = {parse_target(p, true), .op = EDIT_SET};
    bool whole = made.target->kind == TERM_COLUMN;
    if (whole && parser_accept(p, "=")) {
        parse_new_value(p, &made);
        return made;
    }
    made.op = !whole ? EDIT_ELEMENT : parser_sees(p, "-=") ? EDIT_SUBTRACT : EDIT_ADD;
    if (!whole || (!parser_accept(p, "+=") && !parser_accept(p, "-=")))
        parser_expect(p, "=");
    made.source = parse_term(p);
    return made;
}

static const char *column_of(const assignment *each) {
    return (each->target->kind == TERM_COLUMN ? each->target : each->target->items[0])->name.name;
}

static const char *field_of(const assignment *each) {
    return each->target->kind == TERM_FIELD ? each->target->name.name : "";
}

static int compare_targets(const void *a, const void *b) {
    int order = strcmp(column_of(a), column_of(b));
    return order ? order : strcmp(field_of(a), field_of(b));
}

/* A column or a field that is set whole cannot be changed again by the same statement. */
static void check_compatible(parser *p, const modification *self) {
    size_t size = self->assignment_count * sizeof(assignment);
    assignment *sorted = memcpy(weft_arena_alloc(p->arena, size), self->assignments, size);
    qsort(sorted, self->assignment_count, sizeof *sorted, compare_targets);
    for (const assignment *each = sorted + 1; each < sorted + self->assignment_count; each++) {
        bool same_field = *field_of(each) && strcmp(field_of(each - 1), field_of(each)) == 0;
        if ((each[-1].op == EDIT_SET || each->op == EDIT_SET || same_field) &&
            strcmp(column_of(each - 1), column_of(each)) == 0)
            parser_fail(p, WEFT_SYNTAX, "Multiple incompatible setting of column %s", column_of(each));
    }
}

/* EXISTS can also be the name of a column, which an operator or a subscript then follows. */
static bool accept_if_exists(parser *p) {
    parser ahead = *p;
    if (!parser_accept(&ahead, "IF EXISTS") || (ahead.next.kind == LEX_SYMBOL && !parser_sees(&ahead, ";")) ||
        parser_sees(&ahead, "IN") || parser_sees(&ahead, "CONTAINS"))
        return false;
    *p = ahead;
    return true;
}

static void parse_where_and_if(parser *p, modification *self) {
    parser_expect(p, "WHERE");
    self->where_source = parse_relations(p);
    if (accept_if_exists(p))
        self->existence = EXISTS_REQUIRED;
    else if (parser_accept(p, "IF"))
        self->if_source = parse_relations(p);
}

void *parse_update(parser *p) {
    modification *self = modification_new(p, WEFT_UPDATE, "UPDATE");
    self->name = parse_qualified_name(p, "a table name");
    self->using = parse_using(p, true);
    parser_expect(p, "SET");
    do {
        assignment each = parse_assignment(p);
        WEFT_ARENA_PUSH(p->arena, self->assignments, self->assignment_count, each);
    } while (parser_accept(p, ","));
    if (!p->failed)
        check_compatible(p, self);
    parse_where_and_if(p, self);
    return self;
}

void *parse_delete(parser *p) {
    modification *self =
        modification_new(p, parser_sees(p, "FROM") ? WEFT_DELETE_ROW : WEFT_UPDATE, "DELETE");
    if (self->kind == WEFT_UPDATE)
        do {
            assignment each = {parse_target(p, true)};
            each.op = each.target->kind == TERM_COLUMN ? EDIT_DELETE : EDIT_ELEMENT;
            WEFT_ARENA_PUSH(p->arena, self->assignments, self->assignment_count, each);
        } while (parser_accept(p, ","));
    parser_expect(p, "FROM");
    self->name = parse_qualified_name(p, "a table name");
    self->using = parse_using(p, false);
    parse_where_and_if(p, self);
    return self;
}
