/* Rows as documents of a search index. Each row is one, and so are each partition's static values,
 * which would otherwise have to be rewritten in all of its rows. */
#ifndef HTTP_DOCUMENT_H
#define HTTP_DOCUMENT_H

#include <jansson.h>
#include <weft/plugin.h>
#include <weft/sink.h>

/* The fields that a document has beside its columns. */
#define FIELD_TRIGGER "weft_trigger"
#define FIELD_STREAM "weft_stream"
#define FIELD_POSITION "weft_position"
#define FIELD_VERSION "weft_version"
#define FIELD_SORT "weft_sort"

/* In the mapping of a map, it says that the fields `key` and `value` are those of keys with these names. */
#define FIELD_KEYED "weft_keyed"

typedef struct document {
    const weft_event *event; /* Without `after`, the document is to be deleted. */
    bool is_static;
    weft_bytes id;
} document;

/* The documents that these changes of rows touch, in order and in `arena`. Returns how many. */
size_t documents_of(const weft_event *const *events, size_t count, document **documents, weft_arena *arena);

/* The id of a row's document, or of its partition's. Two ids are equal only if CQL finds their keys so. */
weft_bytes document_id(const weft_shape *of, const weft_bytes *key, bool is_static, weft_arena *arena);

/* Appends the columns as the members of a JSON object, in the forms that the `properties` of the
 * index's mapping take. Fails with WEFT_INVALID if a field would silently change a value. */
weft_status document_members(const document *self, const json_t *properties, weft_buf *out,
                             weft_error *error);

/* The field for a column, or for a user type's or tuple's part: as a rule, its name. */
const char *field_of_column(const char *name, weft_arena *arena);
const char *field_of_part(const weft_type *type, size_t index, weft_arena *arena);

/* Whether a cluster would sort the type otherwise than CQL, so that FIELD_SORT holds a key for it. */
bool needs_sort_key(const weft_type *type);

/* Appends UTF-8 text as a JSON string. */
void add_json_text(weft_bytes text, weft_buf *out);

/* The string under `key`, or "". */
static inline const char *text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline bool text_is(const json_t *object, const char *key, const char *text) {
    return strcmp(text_at(object, key), text) == 0;
}

static inline json_t *member_made(json_t *object, const char *key) {
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

static inline const char *field_type(const json_t *field) {
    return *text_at(field, "type") ? text_at(field, "type") : "object";
}

static inline bool has_members(const json_t *field) {
    return field && !json_is_false(json_object_get(field, "enabled")) &&
           (strcmp(field_type(field), "object") == 0 || text_is(field, "type", "nested"));
}

static inline json_t *part_of(const json_t *field, const char *name) {
    return json_object_get(json_object_get(field, "properties"), name);
}

/* Whether a map's field holds its entries as pairs, and not as a field for each key. */
static inline bool takes_pairs(const json_t *field) {
    return part_of(field, "key") && part_of(field, "value") && !part_of(field, FIELD_KEYED);
}

#endif
