/* Walking a document's values beside the mapping, as a cluster would. */
#include "unmapped.h"

#include "mapping.h"
#include "template.h"

enum { DEEPEST_FIELD = 100 }; /* A key can have thousands of dots, and a cluster allows 20 levels. */

typedef struct walk {
    const json_t *mapping;
    weft_arena arena;
    bool has_added;
} walk;

typedef struct place {
    json_t *field; /* NULL if there is none. */
    const char *path;
    const char *dynamic; /* Its own setting, or the one that it inherits. */
    int depth;
} place;

static const char *dynamic_of(const json_t *field, const char *inherited) {
    const json_t *own = json_object_get(field, "dynamic");
    return !own                  ? inherited
           : json_is_string(own) ? json_string_value(own)
           : json_is_true(own)   ? "true"
                                 : "false";
}

/* Parts are left for their turn, since templates may name them. An index has room for few nested fields. */
static json_t *usual_field(walk *self, const weft_type *type, int depth) {
    json_t *field = type ? mapping_field(type, depth, &self->arena) : json_pack("{s{}}", "properties");
    if (text_is(field, "type", "nested")) {
        json_object_del(field, "type");
        json_object_del(field, "include_in_root");
    } else {
        json_object_clear(json_object_get(field, "properties"));
    }
    return field;
}

/* A member of `parent`, made if need be: for values of `type`, or with NULL as an object. */
static place member(walk *self, place parent, const char *name, const weft_type *type) {
    if (!has_members(parent.field) || parent.depth == DEEPEST_FIELD)
        return (place){0};
    const char *path = parent.depth ? weft_arena_printf(&self->arena, "%s.%s", parent.path, name) : name;
    json_t *field = part_of(parent.field, name);
    bool is_dynamic = strcmp(parent.dynamic, "true") == 0;
    if (!field && (is_dynamic || strstr(parent.dynamic, "allow_templates"))) {
        json_auto_t *usual = usual_field(self, type, parent.depth + 1);
        const json_t *template = template_find(self->mapping, path, usual);
        field = template ? template_apply(template, path, usual) : is_dynamic ? json_incref(usual) : NULL;
        if (field && json_object_set_new(member_made(parent.field, "properties"), name, field) != 0)
            field = NULL;
        self->has_added |= field != NULL;
    }
    return (place){field, path, dynamic_of(field, parent.dynamic), parent.depth + 1};
}

/* A cluster makes an object of what comes before each dot. */
static place member_for_key(walk *self, place map, const weft_type *type, weft_bytes key) {
    const weft_type *value_type = weft->type->parameter(type, 1);
    weft_buf text = {0};
    weft->value->text(weft->type->parameter(type, 0), key, &text);
    char *rest = (char *)weft_arena_str(&self->arena, weft_buf_str(&text));
    weft_buf_free(&text);
    place at = map;
    for (char *name = strtok_r(rest, ".", &rest), *next; name; name = next) {
        next = strtok_r(NULL, ".", &rest);
        at = member(self, at, name, next ? NULL : value_type);
    }
    if (self->has_added && (part_of(map.field, "key") || part_of(map.field, "value")) &&
        !part_of(map.field, FIELD_KEYED))
        json_object_set_new(member_made(map.field, "properties"), FIELD_KEYED,
                            usual_field(self, value_type, map.depth + 1));
    return at.field == map.field ? (place){0} : at;
}

static void visit(walk *self, place at, const weft_type *type, weft_bytes value);

static void visit_member(walk *self, place parent, const char *name, const weft_type *type,
                         weft_bytes value) {
    if (value.data)
        visit(self, member(self, parent, name, type), type, value);
}

static void visit(walk *self, place at, const weft_type *type, weft_bytes value) {
    const weft_type *part = weft->type->parameter(type, 0);
    if (!part || !value.len || !has_members(at.field))
        return;
    weft_kind kind = weft->type->kind(type);
    weft_buf room = {0};
    weft_reader reader = weft_sink_elements(type, value, &room);
    if (kind == WEFT_TUPLE || kind == WEFT_UDT) {
        for (size_t i = 0; (part = weft->type->parameter(type, i)); i++)
            visit_member(self, at, field_of_part(type, i, &self->arena), part, weft_read_value(&reader));
    } else {
        const weft_type *value_type = weft->type->parameter(type, 1);
        for (int64_t count = weft_read_int(&reader, 4); count > 0; count--) {
            weft_bytes item = weft_read_value(&reader);
            if (kind != WEFT_MAP) {
                visit(self, at, part, item);
            } else if (takes_pairs(at.field)) {
                visit_member(self, at, "key", part, item);
                visit_member(self, at, "value", value_type, weft_read_value(&reader));
            } else {
                visit(self, member_for_key(self, at, type, item), value_type, weft_read_value(&reader));
            }
        }
    }
    weft_buf_free(&room);
}

json_t *unmapped_add(json_t *mapping, const document *documents, size_t count) {
    json_t *grown = json_object();
    place root = {mapping, "", dynamic_of(mapping, "true")};
    for (const document *row = documents; row < documents + count; row++) {
        const weft_shape *of = row->event->shape;
        walk self = {mapping};
        for (size_t i = 0; row->event->after && i < of->column_count; i++) {
            const char *name = field_of_column(of->names[i], &self.arena);
            self.has_added = false;
            visit_member(&self, root, name, of->types[i], row->event->after[i]);
            if (self.has_added)
                json_object_set(grown, name, part_of(mapping, name));
        }
        weft_arena_free(&self.arena);
    }
    return grown;
}
