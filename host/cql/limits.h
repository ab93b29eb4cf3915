/* The limits on statements, as docs/limits.md lists them. Those of the parser are in syntax/parser.h. */
#ifndef HOST_CQL_LIMITS_H
#define HOST_CQL_LIMITS_H

enum {
    MEBIBYTE = 1024 * 1024,

    STATEMENT_BYTE_LIMIT = 16 * MEBIBYTE,
    MARKER_LIMIT = 65535,  /* The protocol counts them in 16 bits. */
    SELECTOR_LIMIT = 4096, /* Also of the terms of an ORDER BY or a GROUP BY. */
    RELATION_LIMIT = 256,  /* In one WHERE or IF. */

    /* The partitions and rows that IN names together, and the mutations of one write. */
    COMBINATION_LIMIT = 65536,

    VALUE_BYTE_LIMIT = 16 * MEBIBYTE,
    WRITE_BYTE_LIMIT = 64 * MEBIBYTE, /* The keys and values of a statement or a batch. */

    TTL_LIMIT = 630720000, /* Twenty years, as in Cassandra. */

    PAGE_BYTES = 4 * MEBIBYTE,          /* A page ends with the row that passes this. */
    RESULT_BYTE_LIMIT = 128 * MEBIBYTE, /* Of a result that is not paged, or of one row. */
};

#endif
