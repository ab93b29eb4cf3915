/* CQL types and values as PostgreSQL takes them. */
#ifndef POSTGRES_VALUES_H
#define POSTGRES_VALUES_H

#include <weft/sink_sql.h>

/* These are the dialect's. */
void values_type_name(const weft_type *type, weft_buf *out);
weft_status values_hold(const weft_type *type, weft_bytes value, bool in_key, weft_error *error);
bool values_suit(const char *wanted, const char *found);
void values_given(const weft_type *const *types, size_t width, weft_buf *out);

/* Fails with WEFT_INVALID if a column would cut the value to microseconds. */
weft_status values_keep_nanoseconds(const weft_type *type, weft_bytes value, weft_error *error);

/* Appends one column of a statement's rows as a text[] in PostgreSQL's binary form. */
void values_add_column(const weft_sql_statement *statement, size_t column, weft_buf *out);

#endif
