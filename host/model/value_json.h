/* Values as the JSON of SELECT JSON, INSERT JSON, toJson and fromJson. */
#ifndef HOST_MODEL_VALUE_JSON_H
#define HOST_MODEL_VALUE_JSON_H

#include "host/model/schema.h"

void value_json(const weft_type *type, weft_bytes value, weft_buf *out);

/* Appends UTF-8 text as a JSON string, quotes included. */
void quote_json(weft_bytes text, weft_buf *out);

/* Appends the JSON string that names a column or field: `"zip"`, or `"\"Zip\""` where case counts. */
void quote_json_name(const char *name, weft_buf *out);

/* Reads one JSON document. The value is valid, normalized and in `arena`. */
weft_status value_from_json(const weft_type *type, weft_bytes json, weft_bytes *value, weft_arena *arena,
                            weft_error *error);

/* Reads the object of INSERT JSON. Both arrays go by column position: `given` says which columns
 * the object names, and the others' `values` are null. */
weft_status values_from_json(const weft_table *table, weft_bytes json, weft_bytes *values, bool *given,
                             weft_arena *arena, weft_error *error);

#endif
