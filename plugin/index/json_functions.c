/* json_text and json_values: what a path leads to in a JSON document, as text. A path is `$` and then
 * steps: .name, ."any name", [3], and for json_values the wildcards .* and [*]. */
#include "functions.h"

#include <jansson.h>

enum { MAX_STEPS = 64, MAX_INDEX_DIGITS = 9 };

typedef struct step {
    bool in_array, every;
    const char *name;
    size_t index;
} step;

typedef struct path {
    step steps[MAX_STEPS];
    size_t count;
    bool has_wildcard;
} path;

static _Thread_local uint64_t rejections;

uint64_t json_rejections(void) {
    return rejections;
}

/* Each returns the text after its step, or NULL if it is malformed. */
static char *read_subscript(char *at, step *out) {
    size_t digits = strspn(at, "0123456789");
    *out = (step){.in_array = true, .every = *at == '*', .index = strtoul(at, NULL, 10)};
    at += out->every ? 1 : digits;
    return *at == ']' && (out->every || (digits && digits <= MAX_INDEX_DIGITS)) ? at + 1 : NULL;
}

static char *read_member(char *at, step *out, weft_arena *arena) {
    *out = (step){.every = *at == '*'};
    if (out->every)
        return at + 1;
    bool quoted = *at == '"';
    at += quoted;
    size_t len = strcspn(at, quoted ? "\"" : ".[]\"* ");
    out->name = (const char *)weft_arena_copy(arena, weft_bytes_of(at, len)).data;
    return (quoted ? at[len] == '"' : len > 0) ? at + len + quoted : NULL;
}

static weft_status read_path(weft_bytes text, bool many, path *out, weft_arena *arena, weft_error *error) {
    char *start = memcpy(weft_arena_zeroed(arena, text.len + 1), text.data, text.len);
    char *at = *start == '$' ? start + 1 : NULL;
    out->has_wildcard = false;
    for (out->count = 0; at && (*at == '.' || *at == '['); out->count++) {
        if (out->count == MAX_STEPS)
            return weft_fail(error, WEFT_INVALID, "a JSON path may have %d steps", MAX_STEPS);
        step *next = &out->steps[out->count];
        at = *at == '[' ? read_subscript(at + 1, next) : read_member(at + 1, next, arena);
        out->has_wildcard |= next->every;
    }
    if (at != start + text.len)
        return weft_fail(error, WEFT_INVALID, "'%s' is not a JSON path, such as $.a.b or $.items[0].sku",
                         start);
    if (out->has_wildcard && !many)
        return weft_fail(error, WEFT_INVALID, "'%s' can lead to many values; use json_values", start);
    return WEFT_OK;
}

/* A string is bare, null is no value, and anything else is compact JSON. */
static void add_result(const json_t *value, weft_values *results, weft_arena *arena) {
    if (json_is_null(value))
        return;
    char *dumped = NULL;
    if (!json_is_string(value))
        dumped = weft_allocated(
            json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_SORT_KEYS | JSON_REAL_PRECISION(15)));
    weft_bytes text =
        dumped ? weft_bytes_str(dumped) : weft_bytes_of(json_string_value(value), json_string_length(value));
    WEFT_ARENA_PUSH(arena, results->items, results->count, weft_arena_copy(arena, text));
    free(dumped);
}

static void walk(json_t *value, const step *steps, size_t count, weft_values *results, weft_arena *arena) {
    if (!value)
        return;
    if (count == 0) {
        add_result(value, results, arena);
    } else if (!steps->every) {
        walk(steps->in_array ? json_array_get(value, steps->index) : json_object_get(value, steps->name),
             steps + 1, count - 1, results, arena);
    } else if (steps->in_array) {
        for (size_t i = 0; i < json_array_size(value); i++)
            walk(json_array_get(value, i), steps + 1, count - 1, results, arena);
    } else {
        for (void *member = json_object_iter(value); member; member = json_object_iter_next(value, member))
            walk(json_object_iter_value(member), steps + 1, count - 1, results, arena);
    }
}

static json_t *parse(weft_bytes text) {
    weft_bytes mark = weft_bytes_str("\xef\xbb\xbf");
    if (weft_bytes_has_prefix(text, mark))
        text = weft_bytes_of(text.data + mark.len, text.len - mark.len);
    size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL;
    json_error_t problem;
    json_t *document = json_loadb((const char *)text.data, text.len, flags, &problem);
    if (!document && json_error_code(&problem) == json_error_numeric_overflow)
        document = json_loadb((const char *)text.data, text.len, flags | JSON_DECODE_INT_AS_REAL, &problem);
    return document;
}

/* `many` is not NULL for json_values. */
static weft_status extract(void *many, const weft_bytes *arguments, weft_values *results, weft_arena *arena,
                           weft_error *error) {
    path route;
    WEFT_TRY(read_path(arguments[1], many != NULL, &route, arena, error));
    json_t *document = parse(arguments[0]);
    rejections += !document;
    walk(document, route.steps, route.count, results, arena);
    json_decref(document);
    return WEFT_OK;
}

static weft_status check_path(void *many, size_t index, weft_bytes value, weft_error *error) {
    weft_arena arena = {0};
    path route;
    weft_status status =
        index == 1 && value.data ? read_path(value, many != NULL, &route, &arena, error) : WEFT_OK;
    weft_arena_free(&arena);
    return status;
}

void json_functions_add(weft_plugin *plugin) {
    static const weft_kind parameters[] = {WEFT_TEXT, WEFT_TEXT};
    weft_function function = {
        .size = sizeof function,
        .name = "json_text",
        .parameters = parameters,
        .parameter_count = WEFT_COUNT(parameters),
        .result = WEFT_TEXT,
        .revision = 1,
        .call = extract,
        .check_constant = check_path,
    };
    weft->function->add(plugin, &function);
    function.name = "json_values";
    function.multi_valued = true;
    function.context = "many";
    weft->function->add(plugin, &function);
}
