/* The keys and names of cells as text. The classic form joins values with colons; the raw form is the
 * hex of Cassandra's CompositeType. */
#ifndef HOST_CELLS_NAME_H
#define HOST_CELLS_NAME_H

#include "host/model/schema.h"

typedef enum cell_form { FORM_CLASSIC, FORM_RAW } cell_form;

typedef struct cell_name {
    const weft_table *table;
    weft_bytes *key;           /* The primary key. A static cell's clustering values are null. */
    const weft_column *column; /* NULL for the row marker. */
    weft_bytes path;           /* Of an element or field that is a cell of its own, or null. */
} cell_name;

void cell_key_write(const cell_name *name, cell_form form, weft_buf *out);
void cell_name_write(const cell_name *name, cell_form form, weft_buf *out);

/* Reads a key and a name in either form, into `arena`. What it gives is valid and normalized. */
weft_status cell_name_read(const weft_table *table, weft_bytes key_text, weft_bytes name_text,
                           cell_name *name, weft_arena *arena, weft_error *error);

/* Of the paths within a column's type that is not frozen. */
const weft_type *cell_path_type(const weft_type *type);

/* NULL for a cell whose name says it all: a marker, or a set's element. */
const weft_type *cell_value_type(const cell_name *name);

/* Reads a value from its text or, unless it is a string, from 0x and its bytes. */
weft_status component_read(const weft_type *type, weft_bytes text, weft_bytes *value, weft_arena *arena,
                           weft_error *error);

#endif
