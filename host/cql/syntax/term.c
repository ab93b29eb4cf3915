/* The grammar of terms. One grammar serves values and selections: `columns` says which it is. */
#include "host/cql/syntax/term.h"

#include "host/model/quote.h"

#include <math.h>

static const term *parse_sum(parser *p, bool columns);
static const term *parse_simple(parser *p, bool columns);

/* A chain of operators nests without the parser recursing, so the limit is on the tree as well. */
static void add_item(parser *p, term *parent, const term *item) {
    WEFT_ARENA_PUSH(p->arena, parent->items, parent->count, item);
    parent->names_column |= item && item->names_column;
    if (item && item->height >= parent->height)
        parent->height = item->height + 1;
    if (parent->height > NESTING_LIMIT)
        parser_fail(p, WEFT_INVALID, "The statement nests deeper than the limit of %d levels", NESTING_LIMIT);
}

term *term_new(parser *p, term_kind kind, const term *const *items, size_t count) {
    term *made = WEFT_ARENA_NEW(p->arena, term, 1);
    made->kind = kind;
    for (size_t i = 0; i < count; i++)
        add_item(p, made, items[i]);
    return made;
}

static term *parse_items(parser *p, term_kind kind, const char *closing, bool columns) {
    term *made = term_new(p, kind, NULL, 0);
    if (kind != TERM_TUPLE && parser_accept(p, closing))
        return made;
    do
        add_item(p, made, parse_sum(p, columns));
    while (parser_accept(p, ","));
    parser_expect(p, closing);
    return made;
}

static term *parse_column(parser *p) {
    term *column = term_new(p, TERM_COLUMN, NULL, 0);
    column->name.name = parse_name(p, "a name");
    return column;
}

static bool sees_name_before(const parser *p, const char *symbol) {
    parser ahead = *p;
    parser_take(&ahead);
    return parser_sees(&ahead, symbol) && parser_sees_name(p);
}

/* A set, a map or a user type's fields, after the opening brace. */
static const term *parse_braces(parser *p, bool columns) {
    term *made = term_new(p, sees_name_before(p, ":") ? TERM_FIELDS : TERM_SET, NULL, 0);
    if (parser_accept(p, "}"))
        return made;
    do {
        add_item(p, made, made->kind == TERM_FIELDS ? parse_column(p) : parse_sum(p, columns));
        if (made->kind == TERM_SET && made->count == 1 && parser_sees(p, ":"))
            made->kind = TERM_MAP;
        if (made->kind != TERM_SET) {
            parser_expect(p, ":");
            add_item(p, made, parse_sum(p, columns));
        }
    } while (parser_accept(p, ","));
    parser_expect(p, "}");
    return made;
}

static bool sees_constant(const parser *p) {
    return (p->next.kind >= LEX_STRING && p->next.kind <= LEX_UUID) || parser_sees(p, "TRUE") ||
           parser_sees(p, "FALSE");
}

/* After an opening parenthesis: whether `type)` follows, and then something for it to be a hint on. */
static bool sees_hint(const parser *p) {
    if (p->next.kind != LEX_WORD && p->next.kind != LEX_QUOTED)
        return false;
    parser ahead = *p;
    ahead.error = NULL;
    const type_syntax *type = parse_type(&ahead);
    return parser_accept(&ahead, ")") &&
           (type->is_native || sees_constant(&ahead) || parser_sees_name(&ahead) ||
            parser_sees(&ahead, "{") || parser_sees(&ahead, "(") || parser_sees(&ahead, "?") ||
            parser_sees(&ahead, ":") || parser_sees(&ahead, "NULL"));
}

static const term *parse_hint(parser *p, bool columns) {
    term *hint = term_new(p, TERM_HINT, NULL, 0);
    hint->type = parse_type(p);
    parser_expect(p, ")");
    add_item(p, hint, parse_simple(p, columns));
    return hint;
}

static const term *parse_cast(parser *p, bool columns) {
    term *cast = term_new(p, TERM_CAST, NULL, 0);
    add_item(p, cast, parse_sum(p, columns));
    parser_expect(p, "AS");
    cast->type = parse_type(p);
    if (!cast->type->is_native || cast->type->count)
        parser_fail(p, WEFT_SYNTAX, "CAST converts to scalar types only");
    parser_expect(p, ")");
    return cast;
}

static bool sees_call(const parser *p) {
    if (p->next.kind != LEX_WORD && p->next.kind != LEX_QUOTED)
        return false;
    parser ahead = *p;
    parser_take(&ahead);
    if (parser_accept(&ahead, "."))
        parser_take(&ahead);
    return parser_sees(&ahead, "(");
}

static const term *parse_call(parser *p, bool columns) {
    /* These are reserved words, and yet names of functions. */
    static const char *const reserved[] = {"token", "entries", "full"};
    qualified_name name = {parser_accept(p, "system .") ? "system" : NULL};
    for (size_t i = 0; i < WEFT_COUNT(reserved) && !name.name; i++)
        if (parser_accept(p, reserved[i]))
            name.name = reserved[i];
    if (!name.name && name.keyspace)
        name.name = parse_name(p, "a function");
    else if (!name.name)
        name = parse_qualified_name(p, "a value");
    parser_expect(p, "(");

    bool counts_rows =
        columns && !name.keyspace && strcmp(name.name, "count") == 0 && parser_accept(p, "* )");
    term *call = counts_rows ? term_new(p, TERM_CALL, NULL, 0) : parse_items(p, TERM_CALL, ")", columns);
    call->name = name;
    call->symbol = counts_rows ? '*' : 0;
    return call;
}

/* NULL if no constant comes next. */
static const term *accept_constant(parser *p) {
    static const char *const floats[][2] = {
        {"NaN", "NaN"}, {"- NaN", "NaN"}, {"Infinity", "Infinity"}, {"- Infinity", "-Infinity"}};
    term found = {.kind = TERM_CONSTANT, .constant = p->next.kind};
    if (sees_constant(p))
        found.text = found.constant == LEX_WORD ? weft_arena_copy(p->arena, parser_take(p).text)
                                                : lexeme_value(parser_take(p), p->arena);
    if (found.constant == LEX_FLOAT && isinf(strtod((const char *)found.text.data, NULL)))
        parser_fail(
            p, WEFT_SYNTAX,
            "the number before this is past the range of a double; a decimal that large must be bound");
    for (size_t i = 0; i < WEFT_COUNT(floats) && !found.text.data; i++)
        if (parser_accept(p, floats[i][0]))
            found = (term){TERM_CONSTANT, LEX_FLOAT, weft_bytes_str(floats[i][1])};
    return found.text.data ? memcpy(weft_arena_alloc(p->arena, sizeof found), &found, sizeof found) : NULL;
}

static const term *parse_marker(parser *p) {
    term *marker = term_new(p, TERM_MARKER, NULL, 0);
    marker->marker = p->marker_count++;
    if (lexeme_is(parser_take(p), weft_bytes_str(":")))
        marker->name.name = parse_name(p, "the marker's name");
    return marker;
}

static const term *parse_primary(parser *p, bool columns) {
    if (parser_sees(p, "?") || parser_sees(p, ":"))
        return parse_marker(p);
    const term *constant = accept_constant(p);
    if (constant)
        return constant;
    if (parser_accept(p, "NULL"))
        return term_new(p, TERM_NULL, NULL, 0);
    if (parser_accept(p, "["))
        return parse_items(p, TERM_LIST, "]", columns);
    if (parser_accept(p, "{"))
        return parse_braces(p, columns);
    if (parser_accept(p, "("))
        return sees_hint(p) ? parse_hint(p, columns) : parse_items(p, TERM_TUPLE, ")", columns);
    if (parser_accept(p, "CAST ("))
        return parse_cast(p, columns);
    if (sees_call(p))
        return parse_call(p, columns);
    if (!columns || !parser_sees_name(p))
        parser_expected(p, columns ? "a column or a value" : "a value");
    term *column = parse_column(p);
    column->names_column = true;
    return column;
}

/* After the opening bracket. */
static const term *parse_subscript(parser *p, const term *whole) {
    const term *items[3] = {whole, parser_sees(p, "..") ? NULL : parse_term(p)};
    bool is_slice = parser_accept(p, "..");
    if (is_slice && !(items[1] && parser_sees(p, "]")))
        items[2] = parse_term(p);
    parser_expect(p, "]");
    return term_new(p, is_slice ? TERM_SLICE : TERM_ELEMENT, items, is_slice ? 3 : 2);
}

static const term *parse_simple(parser *p, bool columns) {
    parser_descend(p);
    const term *whole = parse_primary(p, columns);
    bool has_parts =
        columns && (whole->kind == TERM_COLUMN || whole->kind == TERM_CALL || whole->kind == TERM_CAST);
    while (has_parts) {
        if (parser_accept(p, ".")) {
            term *field = term_new(p, TERM_FIELD, &whole, 1);
            field->name.name = parse_name(p, "a field name");
            whole = field;
        } else if (parser_accept(p, "[")) {
            whole = parse_subscript(p, whole);
        } else {
            has_parts = false;
        }
    }
    parser_ascend(p);
    return whole;
}

static const term *operation(parser *p, char symbol, const term *const *operands, size_t count) {
    term *made = term_new(p, TERM_OPERATION, operands, count);
    made->symbol = symbol;
    return made;
}

static const term *parse_signed(parser *p, bool columns) {
    if (parser_sees(p, "- NaN") || parser_sees(p, "- Infinity") || !parser_accept(p, "-"))
        return parse_simple(p, columns);
    const term *operand = parse_simple(p, columns);
    return operation(p, '-', &operand, 1);
}

static const term *parse_chain(parser *p, bool columns, const char *symbols,
                               const term *(*parse_link)(parser *, bool)) {
    const term *left = parse_link(p, columns);
    while (p->next.kind == LEX_SYMBOL && p->next.text.len == 1 && p->next.text.data[0] &&
           strchr(symbols, p->next.text.data[0])) {
        char symbol = (char)parser_take(p).text.data[0];
        left = operation(p, symbol, (const term *[]){left, parse_link(p, columns)}, 2);
    }
    return left;
}

static const term *parse_product(parser *p, bool columns) {
    return parse_chain(p, columns, "*/%", parse_signed);
}

static const term *parse_sum(parser *p, bool columns) {
    return parse_chain(p, columns, "+-", parse_product);
}

const term *parse_term(parser *p) {
    return parse_sum(p, false);
}

const term *parse_selector(parser *p) {
    return parse_sum(p, true);
}

const term *parse_operand(parser *p) {
    return parse_simple(p, true);
}

const term *parse_integer(parser *p) {
    if (p->next.kind != LEX_INTEGER && !parser_sees(p, "?") && !parser_sees(p, ":"))
        parser_expected(p, "an integer");
    return parse_operand(p);
}

constant_kind term_constant_kind(const term *constant) {
    static const constant_kind kinds[] = {
        [LEX_WORD] = CONSTANT_BOOLEAN, [LEX_STRING] = CONSTANT_STRING,     [LEX_INTEGER] = CONSTANT_INTEGER,
        [LEX_FLOAT] = CONSTANT_FLOAT,  [LEX_DURATION] = CONSTANT_DURATION, [LEX_HEX] = CONSTANT_HEX,
        [LEX_UUID] = CONSTANT_UUID,
    };
    return kinds[constant->constant];
}

weft_kind term_collection_kind(const term *source) {
    if (source->kind == TERM_MAP || source->kind == TERM_FIELDS)
        return WEFT_MAP;
    return source->kind == TERM_LIST ? WEFT_LIST : source->kind == TERM_SET ? WEFT_SET : 0;
}

/* How each kind is written: a digit is that item, * all of them, and : all of them in pairs; n is the
 * name, t the type, c the constant and s the symbol. */
static const char *const layouts[] = {
    [TERM_NULL] = "NULL", [TERM_CONSTANT] = "c",   [TERM_MARKER] = "?",          [TERM_LIST] = "[*]",
    [TERM_SET] = "{*}",   [TERM_MAP] = "{:}",      [TERM_FIELDS] = "{:}",        [TERM_TUPLE] = "(*)",
    [TERM_HINT] = "(t)0", [TERM_CALL] = "n(*)",    [TERM_CAST] = "CAST(0 AS t)", [TERM_COLUMN] = "n",
    [TERM_FIELD] = "0.n", [TERM_ELEMENT] = "0[1]", [TERM_SLICE] = "0[1..2]",     [TERM_OPERATION] = "0 s 1",
};

static void write_part(const term *source, char part, const term_writer *custom, weft_buf *out) {
    if (part >= '0' && part <= '2') {
        if (source->items[part - '0'])
            term_write_with(source->items[part - '0'], custom, out);
    } else if (part == '*' || part == ':') {
        for (size_t i = 0; i < source->count; i++) {
            weft_buf_add_str(out, !i ? "" : part == ':' && i % 2 ? ": " : ", ");
            term_write_with(source->items[i], custom, out);
        }
    } else if (part == 'n' && source->kind == TERM_CALL &&
               word_is_reserved(weft_bytes_str(source->name.name))) {
        weft_buf_add_str(out, source->name.name);
    } else if (part == 'n') {
        quote_name(source->name.name, out);
    } else if (part == 't') {
        type_syntax_write(source->type, out);
    } else if (part == 'c' && source->constant == LEX_STRING) {
        quote_string(source->text, out);
    } else if (part == 'c') {
        weft_buf_add(out, source->text);
    } else {
        weft_buf_add_int(out, part == 's' ? source->symbol : part, 1);
    }
}

void term_write_with(const term *source, const term_writer *custom, weft_buf *out) {
    if (custom && custom->write(custom, source, out))
        return;
    const char *layout = source->kind == TERM_OPERATION && source->count == 1 ? "s0" : layouts[source->kind];
    for (; *layout; layout++)
        write_part(source, *layout, custom, out);
}

void term_write(const term *source, weft_buf *out) {
    term_write_with(source, NULL, out);
}
