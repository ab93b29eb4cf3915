/* Terms and types as they are written, before any name in them is looked up. */
#ifndef HOST_CQL_SYNTAX_TERM_H
#define HOST_CQL_SYNTAX_TERM_H

#include "host/cql/syntax/parser.h"
#include "host/model/constant.h"

typedef struct type_syntax {
    qualified_name name; /* A scalar, a user type, or list, set, map, tuple, vector or frozen. */
    bool is_native;      /* False for a user type. */
    const struct type_syntax **parameters;
    size_t count;
    int32_t dimension; /* Of a vector. */
} type_syntax;

const type_syntax *parse_type(parser *p);

/* Finds user types, which must be of `keyspace_name`, and applies Cassandra's rules on what may nest
 * in what. The type is in `arena` or the catalog. */
weft_status type_resolve(const type_syntax *syntax, const char *keyspace_name, weft_arena *arena,
                         const weft_type **type, weft_error *error);

typedef enum term_kind {
    TERM_NULL,
    TERM_CONSTANT,  /* `text`, of the kind `constant`. */
    TERM_MARKER,    /* ? or :name */
    TERM_LIST,      /* [items] */
    TERM_SET,       /* {items}, and {} */
    TERM_MAP,       /* {key: value}, with keys and values in turn in `items`. */
    TERM_FIELDS,    /* {field: value}, likewise, with a TERM_COLUMN for each field. */
    TERM_TUPLE,     /* (items), and a term in parentheses. */
    TERM_HINT,      /* (type) item */
    TERM_CAST,      /* CAST(item AS type) */
    TERM_CALL,      /* name(items); count(*) has none. */
    TERM_OPERATION, /* item `symbol` item, or a minus sign before one item. */
    TERM_COLUMN,    /* name */
    TERM_FIELD,     /* item.name */
    TERM_ELEMENT,   /* item[item] */
    TERM_SLICE,     /* item[item..item], where an open end is NULL. */
} term_kind;

typedef struct term {
    term_kind kind;
    lexeme_kind constant; /* LEX_WORD is true or false. NaN and Infinity are LEX_FLOAT. */
    weft_bytes text;      /* A string without its quotes. A NUL follows it. */
    qualified_name name;
    char symbol;
    size_t marker; /* Its position among the statement's markers. */
    const type_syntax *type;
    const struct term **items;
    size_t count;
    unsigned height;   /* Of the tree below it. */
    bool names_column; /* It, or a term below it. */
} term;

/* A value: it names no column. */
const term *parse_term(parser *p);

/* The same, but it may name columns and their parts, as a selection does. */
const term *parse_selector(parser *p);

/* The same, without operators. */
const term *parse_operand(parser *p);

/* An integer constant or a marker, as LIMIT and USING take. */
const term *parse_integer(parser *p);

/* A term of the kind, over a copy of the items. */
term *term_new(parser *p, term_kind kind, const term *const *items, size_t count);

constant_kind term_constant_kind(const term *constant);

/* The kind of a list, set or map literal, or 0. */
weft_kind term_collection_kind(const term *source);

/* Appends the term as CQL that parses back to it. */
void term_write(const term *source, weft_buf *out);

/* The same, but first offers each term of the tree to `write`, which says whether it wrote it. */
typedef struct term_writer {
    bool (*write)(const struct term_writer *self, const term *source, weft_buf *out);
    const void *context;
} term_writer;

void term_write_with(const term *source, const term_writer *custom, weft_buf *out);

void type_syntax_write(const type_syntax *syntax, weft_buf *out);

#endif
