/* An index's mapping, made from a table's types and fitted to what is mapped already. */
#ifndef HTTP_MAPPING_H
#define HTTP_MAPPING_H

#include "document.h"

/* The field for a type, where a column's has the depth 1. The caller owns it. */
json_t *mapping_field(const weft_type *type, int depth, weft_arena *arena);

/* Notes in `authors` each field that looks as if the cluster had guessed it from a first value. */
void mapping_note_guesses(json_t *mapping, json_t *authors);

/* Changes `mapping` to suit rows of this shape. `authors` says which fields are not a user's: those
 * that were guessed, and those that this function made, which it adds. A cluster cannot change a
 * field's type, so the fields whose type had to change are appended to the array `retyped`. */
void mapping_fit(json_t *mapping, json_t *authors, const weft_shape *shape, json_t *retyped);

/* The changes to an index's flat `settings` without which it has no room for the mapping. */
json_t *mapping_room(json_t *mapping, const json_t *settings);

#endif
