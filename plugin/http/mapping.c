/* Which field each CQL type gets, and when a field that is there already gives way to it. */
#include "mapping.h"

#include "template.h"

enum {
    LONGEST_KEYWORD = 32766 / 3, /* In UTF-16 units, so that a term fits in Lucene's bytes. */
    GUESSED_KEYWORD = 256,
    DEEPEST_OBJECT = 18, /* A cluster allows 20 levels. */
    USUAL_FIELD_LIMIT = 1000,
    USUAL_NESTED_LIMIT = 50,
};

#define GUESSED "guessed"

/* A type that is not here is a keyword. */
static const char *const field_types[WEFT_DURATION + 1] = {
    [WEFT_ASCII] = "text",     [WEFT_TEXT] = "text",     [WEFT_BOOLEAN] = "boolean", [WEFT_TINYINT] = "byte",
    [WEFT_SMALLINT] = "short", [WEFT_INT] = "integer",   [WEFT_BIGINT] = "long",     [WEFT_COUNTER] = "long",
    [WEFT_FLOAT] = "float",    [WEFT_DOUBLE] = "double", [WEFT_DECIMAL] = "double",  [WEFT_VARINT] = "double",
    [WEFT_TIMESTAMP] = "date", [WEFT_DATE] = "date",     [WEFT_INET] = "ip",
};

static json_t *keyword(int longest) {
    return json_pack("{ss si}", "type", "keyword", "ignore_above", longest);
}

static json_t *scalar_field(weft_kind kind) {
    if ((size_t)kind >= WEFT_COUNT(field_types) || !field_types[kind])
        return keyword(LONGEST_KEYWORD);
    json_t *field = json_pack("{ss}", "type", field_types[kind]);
    if (kind == WEFT_TEXT || kind == WEFT_ASCII || kind == WEFT_DECIMAL || kind == WEFT_VARINT)
        json_object_set_new(field, "fields", json_pack("{so}", "keyword", keyword(LONGEST_KEYWORD)));
    if (kind == WEFT_VARINT)
        json_object_set_new(json_object_get(field, "fields"), "long",
                            json_pack("{ss sb}", "type", "long", "ignore_malformed", true));
    return field;
}

json_t *mapping_field(const weft_type *type, int depth, weft_arena *arena) {
    weft_kind kind = weft->type->kind(type);
    const weft_type *part = weft->type->parameter(type, 0);
    if (!part)
        return scalar_field(kind);
    if (kind == WEFT_LIST || kind == WEFT_SET || kind == WEFT_VECTOR)
        return mapping_field(part, depth, arena);
    if (depth >= DEEPEST_OBJECT)
        return json_pack("{ss sb}", "type", "object", "enabled", false);
    json_t *parts = json_object();
    for (size_t i = 0; (part = weft->type->parameter(type, i)); i++)
        json_object_set_new(parts,
                            kind != WEFT_MAP ? field_of_part(type, i, arena)
                            : i              ? "value"
                                             : "key",
                            mapping_field(part, depth + 1, arena));
    return kind == WEFT_MAP
               ? json_pack("{ss sb so}", "type", "nested", "include_in_root", true, "properties", parts)
               : json_pack("{so}", "properties", parts);
}

static bool is_among(const char *word, const char *const *words) {
    while (*words && strcmp(word, *words) != 0)
        words++;
    return *words;
}

static bool looks_guessed(json_t *field) {
    if (strcmp(field_type(field), "text") == 0) {
        json_auto_t *guess =
            json_pack("{ss s{so}}", "type", "text", "fields", "keyword", keyword(GUESSED_KEYWORD));
        return json_equal(field, guess);
    }
    const char *name;
    json_t *part;
    json_object_foreach(json_object_get(field, "properties"), name, part) {
        if (!looks_guessed(part))
            return false;
    }
    bool has_guessed_format = text_is(field, "format", "yyyy/MM/dd HH:mm:ss||yyyy/MM/dd||epoch_millis");
    return (json_object_size(field) == 1 || has_guessed_format) &&
           is_among(field_type(field), (const char *[]){"object", "long", "float", "boolean", "date", NULL});
}

static bool guesses_fields(const json_t *mapping) {
    return !text_is(mapping, "dynamic", "false") && !text_is(mapping, "dynamic", "strict");
}

void mapping_note_guesses(json_t *mapping, json_t *authors) {
    const char *name;
    json_t *field;
    json_object_foreach(json_object_get(mapping, "properties"), name, field) {
        if (guesses_fields(mapping) && (looks_guessed(field) || strcmp(field_type(field), "object") == 0))
            json_object_set_new(authors, name, json_string(GUESSED));
    }
}

typedef enum standing {
    FIELD_STAYS,      /* A user's, or made for this very type and perhaps refined by a user since. */
    FIELD_IF_GUESSED, /* It gives way where it looks guessed. */
    FIELD_GIVES_WAY,  /* It was made for another type. */
} standing;

static bool holds_as_well(const json_t *there, const json_t *wanted) {
    if (strcmp(field_type(there), "long") == 0)
        return is_among(field_type(wanted), (const char *[]){"byte", "short", "integer", "long", NULL});
    const json_t *longest = json_object_get(there, "ignore_above");
    return strcmp(field_type(there), field_type(wanted)) == 0 && !json_object_get(there, "format") &&
           (!longest || json_integer_value(longest) >= LONGEST_KEYWORD);
}

/* Fits one field of `properties`, and says whether any type in it had to change. */
static bool fit(json_t *properties, const char *name, json_t *wanted, standing how) {
    json_t *there = json_object_get(properties, name), *parts = json_object_get(wanted, "properties");
    if (!there) {
        json_object_set(properties, name, wanted);
        return false;
    }
    bool gives_way = how == FIELD_GIVES_WAY || (how == FIELD_IF_GUESSED && looks_guessed(there));
    bool is_nested = strcmp(field_type(there), "nested") == 0,
         is_map = strcmp(field_type(wanted), "nested") == 0;
    bool has_pairs = part_of(there, "key") && !part_of(there, FIELD_KEYED);
    bool same_kind = holds_as_well(there, wanted) || (parts && is_nested && !gives_way);
    if (parts && same_kind && (!is_map || has_pairs || gives_way)) {
        if (json_is_false(json_object_get(there, "enabled")) || text_is(there, "dynamic", "false"))
            return false;
        bool retyped = false;
        json_t *part;
        json_object_foreach(parts, name, part) {
            retyped |= fit(member_made(there, "properties"), name, part, how);
        }
        return retyped;
    }
    if (!gives_way)
        return false;
    json_t *views = json_object_get(wanted, "fields");
    if (same_kind) {
        if (views)
            json_object_update(member_made(there, "fields"), views);
        return false;
    }
    /* Queries of a guessed text field name its `.keyword`. */
    if (text_is(wanted, "type", "keyword") && text_is(there, "type", "text") && how == FIELD_IF_GUESSED)
        json_object_set(wanted, "fields", json_object_get(there, "fields"));
    json_object_set(properties, name, wanted);
    return true;
}

static void fit_column(json_t *mapping, json_t *authors, const char *name, json_t *usual, json_t *retyped) {
    json_t *properties = member_made(mapping, "properties");
    bool is_new = !json_object_get(properties, name);
    if (is_new && text_is(mapping, "dynamic", "false"))
        return;
    const json_t *template = guesses_fields(mapping) ? template_find(mapping, name, usual) : NULL;
    if (is_new && template_has_type(template)) {
        json_object_set_new(properties, name, template_apply(template, name, usual));
        return;
    }
    json_auto_t *wanted =
        template && !template_has_type(template) ? template_apply(template, name, usual) : json_incref(usual);
    char *text = weft_allocated(json_dumps(wanted, JSON_COMPACT | JSON_SORT_KEYS));
    json_auto_t *author = json_sprintf("%016" PRIx64, weft_bytes_hash(weft_bytes_str(text), 0));
    free(text);

    const json_t *before = json_object_get(authors, name);
    standing how = text_is(authors, name, GUESSED)         ? FIELD_IF_GUESSED
                   : before && !json_equal(before, author) ? FIELD_GIVES_WAY
                                                           : FIELD_STAYS;
    bool is_ours = is_new || how == FIELD_GIVES_WAY ||
                   (how == FIELD_IF_GUESSED && looks_guessed(json_object_get(properties, name)));
    if (fit(properties, name, wanted, how))
        json_array_append_new(retyped, json_string(name));
    if (is_ours)
        json_object_set(authors, name, author);
}

void mapping_fit(json_t *mapping, json_t *authors, const weft_shape *shape, json_t *retyped) {
    json_auto_t *own =
        json_pack("{s{ss} s{ss} s{ss} s{ss}}", FIELD_TRIGGER, "type", "keyword", FIELD_STREAM, "type",
                  "keyword", FIELD_POSITION, "type", "long", FIELD_VERSION, "type", "long");
    weft_arena arena = {0};
    for (size_t i = 0; i < shape->column_count; i++) {
        const char *name = field_of_column(shape->names[i], &arena);
        json_auto_t *wanted = mapping_field(shape->types[i], 1, &arena);
        fit_column(mapping, authors, name, wanted, retyped);
        if (needs_sort_key(shape->types[i]))
            json_object_set_new(member_made(member_made(own, FIELD_SORT), "properties"), name,
                                keyword(LONGEST_KEYWORD));
    }
    weft_arena_free(&arena);
    const char *name;
    json_t *wanted;
    json_object_foreach(own, name, wanted) {
        /* These are nobody else's. A mark is one word, which any field for text can find. */
        standing how = text_is(wanted, "type", "keyword") ? FIELD_STAYS : FIELD_GIVES_WAY;
        if (fit(member_made(mapping, "properties"), name, wanted, how))
            json_array_append_new(retyped, json_string(name));
    }
}

static void count_fields(json_t *parent, json_int_t *fields, json_int_t *nested) {
    const char *name;
    json_t *field;
    json_object_foreach(json_object_get(parent, "properties"), name, field) {
        *fields += 1 + (json_int_t)json_object_size(json_object_get(field, "fields"));
        *nested += text_is(field, "type", "nested");
        count_fields(field, fields, nested);
    }
}

static void make_room(json_t *changes, const json_t *settings, const char *key, json_int_t usual,
                      json_int_t needed) {
    if (needed > (json_object_get(settings, key) ? strtoll(text_at(settings, key), NULL, 10) : usual))
        json_object_set_new(changes, key, json_integer(needed + usual));
}

json_t *mapping_room(json_t *mapping, const json_t *settings) {
    enum { METADATA_FIELDS = 20 }; /* At most. Some releases count them too. */
    json_int_t fields = METADATA_FIELDS, nested = 0;
    count_fields(mapping, &fields, &nested);
    json_t *changes = json_object();
    make_room(changes, settings, "index.mapping.total_fields.limit", USUAL_FIELD_LIMIT, fields);
    make_room(changes, settings, "index.mapping.nested_fields.limit", USUAL_NESTED_LIMIT, nested);
    return changes;
}
