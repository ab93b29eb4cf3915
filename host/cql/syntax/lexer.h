/* The lexer: CQL text, one lexeme at a time. */
#ifndef HOST_CQL_SYNTAX_LEXER_H
#define HOST_CQL_SYNTAX_LEXER_H

#include <weft/arena.h>

typedef enum lexeme_kind {
    LEX_END,
    LEX_WORD,    /* A keyword or a bare name, in any letter case. */
    LEX_QUOTED,  /* "Name" */
    LEX_STRING,  /* 'text' or $$text$$ */
    LEX_INTEGER, /* With its minus sign, as are the next two. */
    LEX_FLOAT,
    LEX_DURATION, /* 1h30m, or ISO 8601 */
    LEX_HEX,      /* With its 0x. */
    LEX_UUID,
    LEX_SYMBOL,   /* One character of punctuation, or <= >= != += -= .. */
    LEX_UNCLOSED, /* A string, quoted name or comment that never ends. */
} lexeme_kind;

typedef struct lexeme {
    lexeme_kind kind;
    weft_bytes text; /* As written. */
} lexeme;

/* The first lexeme of `text`, after any space and comments. */
lexeme lexeme_first(weft_bytes text);

/* Whether it is this symbol, or this word in any letter case. */
bool lexeme_is(lexeme candidate, weft_bytes spelling);

/* What it stands for, with a NUL after it: a word in lower case, a string or a name without quotes. */
weft_bytes lexeme_value(lexeme source, weft_arena *arena);

#endif
