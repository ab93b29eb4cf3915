/* Finding the dynamic template for a field, and filling it in. */
#include "template.h"

#include <fnmatch.h>
#include <regex.h>

static const char *name_in(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot ? dot + 1 : path;
}

static const char *replaced(const char *text, const char *old, weft_bytes with, weft_arena *arena) {
    weft_buf out = {0};
    for (const char *at; (at = strstr(text, old)); text = at + strlen(old)) {
        weft_buf_add(&out, weft_bytes_of(text, (size_t)(at - text)));
        weft_buf_add(&out, with);
    }
    weft_buf_add_str(&out, text);
    return (const char *)weft_arena_take(arena, &out).data;
}

static bool matches_regex(const char *pattern, const char *name) {
    weft_arena arena = {0};
    regex_t regex;
    pattern = replaced(pattern, "\\d", weft_bytes_str("[0-9]"), &arena);
    bool is_valid = regcomp(&regex, weft_arena_printf(&arena, "^(%s)$", pattern), REG_EXTENDED) == 0;
    bool found = is_valid && regexec(&regex, name, 0, NULL, 0) == 0;
    if (is_valid)
        regfree(&regex);
    weft_arena_free(&arena);
    return found;
}

static bool matches(const json_t *rule, const char *key, const char *name, bool if_absent) {
    if (!json_object_get(rule, key))
        return if_absent;
    return text_is(rule, "match_pattern", "regex") ? matches_regex(text_at(rule, key), name)
                                                   : fnmatch(text_at(rule, key), name, 0) == 0;
}

/* One that goes by the JSON's type is taken as meant for text, not for the dates and ids that are
 * written as text. */
const json_t *template_find(const json_t *mapping, const char *path, const json_t *usual) {
    size_t i;
    json_t *named;
    json_array_foreach(json_object_get(mapping, "dynamic_templates"), i, named) {
        const json_t *rule = json_object_iter_value(json_object_iter(named));
        const char *kind = text_at(rule, "match_mapping_type"), *name = name_in(path);
        bool by_name = json_object_get(rule, "match") || json_object_get(rule, "path_match");
        bool kind_fits = strcmp(kind, "string") == 0
                             ? text_is(usual, "type", "text")
                             : by_name && (!*kind || *kind == '*' || text_is(usual, "type", kind));
        if (kind_fits && matches(rule, "match", name, true) && matches(rule, "path_match", path, true) &&
            !matches(rule, "unmatch", name, false) && !matches(rule, "path_unmatch", path, false))
            return json_object_get(rule, "mapping");
    }
    return NULL;
}

bool template_has_type(const json_t *template) {
    return *text_at(template, "type") && !text_is(template, "type", "{dynamic_type}");
}

static json_t *filled_in(const json_t *template, const char *name, const char *type) {
    weft_arena arena = {0};
    weft_buf quoted = {0};
    add_json_text(weft_bytes_str(name), &quoted);
    char *dumped = weft_allocated(json_dumps(template, JSON_ENCODE_ANY));
    const char *text = replaced(dumped, "{dynamic_type}", weft_bytes_str(type), &arena);
    text = replaced(text, "{name}", weft_bytes_of(quoted.data + 1, quoted.len - 2), &arena);
    json_t *field = json_loads(text, JSON_DECODE_ANY, NULL);
    free(dumped);
    weft_buf_free(&quoted);
    weft_arena_free(&arena);
    return field;
}

static bool is_for_text(const json_t *template) {
    static const char *const options[] = {"analyzer",      "search_analyzer", "fielddata",
                                          "index_phrases", "index_prefixes",  "term_vector"};
    for (size_t i = 0; i < WEFT_COUNT(options); i++)
        if (json_object_get(template, options[i]))
            return true;
    return false;
}

json_t *template_apply(const json_t *template, const char *path, const json_t *usual) {
    bool is_string = text_is(usual, "type", "keyword") || text_is(usual, "type", "ip");
    json_t *field =
        is_string && is_for_text(template) ? json_pack("{ss}", "type", "text") : json_deep_copy(usual);
    json_auto_t *options = filled_in(template, name_in(path), field_type(field));
    if (template_has_type(template))
        json_object_clear(field);
    bool is_object = json_object_get(field, "properties");
    const char *key;
    json_t *value;
    json_object_foreach(options, key, value) { /* Other options are for single values. */
        if (!is_object || strcmp(key, "enabled") == 0 || strcmp(key, "dynamic") == 0)
            json_object_set(field, key, value);
    }
    return field;
}
