/* What every statement's parser is made of. The first failure sticks: it fills in the error, and the
 * parser is from then on at the end of its text, so loops end and no caller checks each step. A
 * function that fails still returns something harmless, never NULL unless it says so. */
#ifndef HOST_CQL_SYNTAX_PARSER_H
#define HOST_CQL_SYNTAX_PARSER_H

#include "host/cql/syntax/lexer.h"

#include <weft/error.h>

/* How deep terms and types may nest, and how many lexemes a text may have. What is made from a text
 * grows with its lexemes, so the second bounds memory. */
enum { NESTING_LIMIT = 64, LEXEME_LIMIT = 500000 };

/* To look ahead, copy the struct and try the copy. */
typedef struct parser {
    weft_bytes text;
    lexeme next;
    weft_arena *arena; /* All that is parsed lives here, and none of it points into `text`. */
    weft_error *error;
    bool failed;
    unsigned depth;
    size_t taken;
    size_t marker_count; /* Of the bind markers so far. */
} parser;

/* Skips a byte-order mark, and fails on text that is not UTF-8. */
parser parser_begin(weft_bytes text, weft_arena *arena, weft_error *error);

/* Expects the end of the text, after any semicolons, and returns the first failure if there was one. */
weft_status parser_finish(parser *p);

/* Returns the next lexeme and moves past it. */
lexeme parser_take(parser *p);

/* `phrase` is keywords and symbols with a space between them: "IF NOT EXISTS", "(". It is taken whole
 * or not at all. */
bool parser_sees(const parser *p, const char *phrase);
bool parser_accept(parser *p, const char *phrase);
void parser_expect(parser *p, const char *phrase);

/* Fails with a syntax error: `line 1:14: expected WHAT, found "x"`. */
void parser_expected(parser *p, const char *what);

/* Fails in any other way. A WEFT_SYNTAX message gets the line and column of the next lexeme. */
WEFT_PRINTF(3, 4) void parser_fail(parser *p, weft_status status, const char *format, ...);

/* Fails with WEFT_INVALID: "FEATURE are not supported by Weft". */
void parser_refuse(parser *p, const char *feature);

/* Bracket whatever recurses. parser_descend fails the parser past NESTING_LIMIT. */
void parser_descend(parser *p);
void parser_ascend(parser *p);

/* A name is in double quotes, or is a word that is not reserved, which is put in lower case. `what` is
 * for the message: "a column name". */
bool parser_sees_name(const parser *p);
const char *parse_name(parser *p, const char *what);

typedef struct qualified_name {
    const char *keyspace; /* NULL if none was written. */
    const char *name;
} qualified_name;

qualified_name parse_qualified_name(parser *p, const char *what);

/* A string constant, with a NUL after it. */
weft_bytes parse_string(parser *p, const char *what);

#endif
