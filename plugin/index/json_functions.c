/* json_text and json_values: what a path leads to in a JSON document, as text. A path is `$` and then
 * steps: .name, ."any name", [3], and for json_values the wildcards .* and [*]. */
#include "functions.h"

#include <assert.h>
#include <jansson.h>

#define DIGITS "0123456789"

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
    size_t digits = strspn(at, DIGITS);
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

/* Jansson would round a number to 64 bits. So each is replaced by its position in `numbers` before the
 * text is parsed, and put back in what is given out. */
typedef struct extraction {
    weft_values numbers;
    weft_values *results;
    weft_arena *arena;
} extraction;

static bool skip_one_of(weft_bytes *text, const char *characters) {
    bool found = text->len && text->data[0] && strchr(characters, text->data[0]);
    *text = weft_bytes_of(text->data + found, text->len - found);
    return found;
}

static size_t skip_all_of(weft_bytes *text, const char *characters) {
    size_t count = 0;
    while (skip_one_of(text, characters))
        count++;
    return count;
}

static bool is_number(weft_bytes text) {
    skip_one_of(&text, "-");
    if (!skip_one_of(&text, "0") && !skip_all_of(&text, DIGITS))
        return false;
    if (skip_one_of(&text, ".") && !skip_all_of(&text, DIGITS))
        return false;
    if (!skip_one_of(&text, "eE"))
        return !text.len;
    skip_one_of(&text, "+-");
    return skip_all_of(&text, DIGITS) && !text.len;
}

/* Moves the text before the next number to `out`, and takes that number. It is empty at the end. */
static weft_bytes next_number(weft_bytes *text, weft_buf *out) {
    size_t at = 0;
    for (bool quoted = false; at < text->len; at++) {
        uint8_t c = text->data[at];
        if (!quoted && (c == '-' || (c >= '0' && c <= '9')))
            break;
        quoted ^= c == '"';
        at += c == '\\' && at + 1 < text->len;
    }
    weft_buf_add(out, weft_bytes_of(text->data, at));
    const uint8_t *start = text->data + at;
    *text = weft_bytes_of(start, text->len - at);
    return weft_bytes_of(start, skip_all_of(text, DIGITS "+-.eE"));
}

/* A string is bare, null is no value, and anything else is compact JSON. */
static void add_result(extraction *self, const json_t *value) {
    if (json_is_null(value))
        return;
    weft_buf text = {0};
    weft_buf_extend(&text, 0);
    if (json_is_string(value)) {
        weft_buf_add(&text, weft_bytes_of(json_string_value(value), json_string_length(value)));
    } else {
        char *dumped = weft_allocated(json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_SORT_KEYS));
        for (weft_bytes rest = weft_bytes_str(dumped), position;
             (position = next_number(&rest, &text)).len;) {
            size_t at = strtoul((const char *)position.data, NULL, 10);
            assert(at < self->numbers.count);
            weft_buf_add(&text, self->numbers.items[at]);
        }
        free(dumped);
    }
    WEFT_ARENA_PUSH(self->arena, self->results->items, self->results->count,
                    weft_arena_take(self->arena, &text));
}

static void walk(extraction *self, json_t *value, const step *steps, size_t count) {
    if (!value)
        return;
    if (count == 0) {
        add_result(self, value);
    } else if (!steps->every) {
        walk(self,
             steps->in_array ? json_array_get(value, steps->index) : json_object_get(value, steps->name),
             steps + 1, count - 1);
    } else if (steps->in_array) {
        for (size_t i = 0; i < json_array_size(value); i++)
            walk(self, json_array_get(value, i), steps + 1, count - 1);
    } else {
        for (void *member = json_object_iter(value); member; member = json_object_iter_next(value, member))
            walk(self, json_object_iter_value(member), steps + 1, count - 1);
    }
}

/* NULL if the text is not JSON. */
static json_t *parse(extraction *self, weft_bytes text) {
    weft_bytes mark = weft_bytes_str("\xef\xbb\xbf"), number;
    if (weft_bytes_has_prefix(text, mark))
        text = weft_bytes_of(text.data + mark.len, text.len - mark.len);
    weft_buf replaced = {0};
    while (is_number(number = next_number(&text, &replaced))) {
        weft_buf_printf(&replaced, "%zu", self->numbers.count);
        WEFT_ARENA_PUSH(self->arena, self->numbers.items, self->numbers.count, number);
    }
    json_t *document = number.len ? NULL
                                  : json_loadb((const char *)replaced.data, replaced.len,
                                               JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    weft_buf_free(&replaced);
    return document;
}

/* `many` is not NULL for json_values. */
static weft_status extract(void *many, const weft_bytes *arguments, weft_values *results, weft_arena *arena,
                           weft_error *error) {
    path route;
    WEFT_TRY(read_path(arguments[1], many != NULL, &route, arena, error));
    extraction found = {.results = results, .arena = arena};
    json_t *document = parse(&found, arguments[0]);
    rejections += !document;
    walk(&found, document, route.steps, route.count);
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
        .revision = 2,
        .call = extract,
        .check_constant = check_path,
    };
    weft->function->add(plugin, &function);
    function.name = "json_values";
    function.multi_valued = true;
    function.context = "many";
    weft->function->add(plugin, &function);
}
