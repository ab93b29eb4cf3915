/* The parser's core: moving over lexemes, names, and failing with a position. */
#include "host/cql/syntax/parser.h"

#include "host/model/quote.h"
#include "host/model/value.h"

/* How much of a lexeme a message shows. */
enum { SHOWN_BYTES = 40 };

static lexeme lexeme_after(const parser *p, lexeme last) {
    const uint8_t *rest = last.text.data + last.text.len;
    return lexeme_first(weft_bytes_of(rest, (size_t)(p->text.data + p->text.len - rest)));
}

parser parser_begin(weft_bytes text, weft_arena *arena, weft_error *error) {
    if (!text.data)
        text = weft_bytes_str("");
    if (weft_bytes_has_prefix(text, weft_bytes_str("\xef\xbb\xbf")))
        text = weft_bytes_of(text.data + 3, text.len - 3);
    parser p = {.text = text, .next = lexeme_first(text), .arena = arena, .error = error};
    if (value_validate(type_scalar(WEFT_TEXT), text, error) != WEFT_OK)
        parser_fail(&p, WEFT_SYNTAX, "the statement is not valid UTF-8");
    return p;
}

weft_status parser_finish(parser *p) {
    while (parser_accept(p, ";"))
        continue;
    if (p->next.kind != LEX_END)
        parser_expected(p, "the end of the statement");
    return p->failed ? p->error->status : WEFT_OK;
}

static void move_past(parser *p, lexeme last) {
    p->next = lexeme_after(p, last);
    if (++p->taken > LEXEME_LIMIT)
        parser_fail(p, WEFT_INVALID, "The statement has more than the limit of %d words, values and symbols",
                    LEXEME_LIMIT);
}

lexeme parser_take(parser *p) {
    lexeme taken = p->next;
    move_past(p, taken);
    return taken;
}

/* Whether the phrase comes next, and then its `last` lexeme. */
static bool matches(const parser *p, const char *phrase, lexeme *last) {
    for (*last = p->next;; *last = lexeme_after(p, *last)) {
        size_t len = last->text.len;
        if (!len || (last->text.data[0] | 0x20) != (phrase[0] | 0x20) || strcspn(phrase, " ") != len ||
            !lexeme_is(*last, weft_bytes_of(phrase, len)))
            return false;
        if (!phrase[len])
            return true;
        phrase += len + 1;
    }
}

bool parser_sees(const parser *p, const char *phrase) {
    lexeme last;
    return matches(p, phrase, &last);
}

bool parser_accept(parser *p, const char *phrase) {
    lexeme last;
    if (!matches(p, phrase, &last))
        return false;
    move_past(p, last);
    return true;
}

void parser_expect(parser *p, const char *phrase) {
    if (!parser_accept(p, phrase))
        parser_expected(
            p, phrase[0] >= 'A' && phrase[0] <= 'Z' ? phrase : weft_arena_printf(p->arena, "\"%s\"", phrase));
}

void parser_expected(parser *p, const char *what) {
    weft_bytes shown = p->next.text;
    if (shown.len > SHOWN_BYTES)
        for (shown.len = SHOWN_BYTES; shown.len && (shown.data[shown.len] & 0xc0) == 0x80;)
            shown.len--;
    if (p->next.kind == LEX_END)
        parser_fail(p, WEFT_SYNTAX, "expected %s, but the statement ends", what);
    else if (p->next.kind == LEX_UNCLOSED)
        parser_fail(p, WEFT_SYNTAX, "the quote or comment that begins here is never closed");
    else
        parser_fail(p, WEFT_SYNTAX, "expected %s, found \"%.*s%s\"", what, WEFT_FMT(shown),
                    shown.len < p->next.text.len ? "..." : "");
}

static void add_position(const parser *p, weft_buf *out) {
    size_t line = 1, column = 1;
    for (const uint8_t *c = p->text.data; c < p->next.text.data; c++) {
        line += *c == '\n';
        column = *c == '\n' ? 1 : column + ((*c & 0xc0) != 0x80);
    }
    weft_buf_printf(out, "line %zu:%zu: ", line, column);
}

void parser_fail(parser *p, weft_status status, const char *format, ...) {
    if (!p->failed && p->error) {
        weft_buf message = {0};
        if (status == WEFT_SYNTAX)
            add_position(p, &message);
        va_list args;
        va_start(args, format);
        weft_buf_vprintf(&message, format, args);
        va_end(args);
        weft_error_set(p->error, status, "%s", weft_buf_str(&message));
        weft_buf_free(&message);
    }
    p->failed = true;
    p->next = (lexeme){LEX_END, {p->text.data + p->text.len, 0}};
}

void parser_refuse(parser *p, const char *feature) {
    parser_fail(p, WEFT_INVALID, "%s are not supported by Weft", feature);
}

void parser_descend(parser *p) {
    if (++p->depth > NESTING_LIMIT)
        parser_fail(p, WEFT_INVALID, "The statement nests deeper than the limit of %d levels", NESTING_LIMIT);
}

void parser_ascend(parser *p) {
    p->depth--;
}

bool parser_sees_name(const parser *p) {
    if (p->next.kind == LEX_QUOTED)
        return p->next.text.len > 2;
    return p->next.kind == LEX_WORD && !word_is_reserved(p->next.text) && !parser_sees(p, "TRUE") &&
           !parser_sees(p, "FALSE");
}

const char *parse_name(parser *p, const char *what) {
    if (!parser_sees_name(p))
        parser_expected(p, what);
    else if (memchr(p->next.text.data, 0, p->next.text.len))
        parser_fail(p, WEFT_INVALID, "A name cannot hold a NUL character");
    return (const char *)lexeme_value(parser_take(p), p->arena).data;
}

qualified_name parse_qualified_name(parser *p, const char *what) {
    const char *first = parse_name(p, what);
    return parser_accept(p, ".") ? (qualified_name){first, parse_name(p, what)}
                                 : (qualified_name){NULL, first};
}

weft_bytes parse_string(parser *p, const char *what) {
    if (p->next.kind != LEX_STRING)
        parser_expected(p, what);
    return lexeme_value(parser_take(p), p->arena);
}
