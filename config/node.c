/* Reading nodes: config_api, and the record of what was asked for, from which unknown keys follow. */
#include "config/node.h"
#include "config/suggest.h"

#include <errno.h>
#include <inttypes.h>
#include <strings.h>

static _Thread_local const weft_node *stand_in;
static _Thread_local weft_buf *collected_paths;

weft_buf *node_collect_paths(weft_buf *paths) {
    weft_buf *before = collected_paths;
    collected_paths = paths;
    return before;
}

const weft_node *node_stand_in(const weft_node *node) {
    const weft_node *before = stand_in;
    stand_in = node;
    return before;
}

WEFT_PRINTF(3, 0) static void report(const weft_node *node, bool doubt, const char *format, va_list args) {
    node = node ? node : stand_in;
    if (node)
        document_note(node->document, doubt, node->line, node->column, format, args);
}

WEFT_PRINTF(2, 3) static void mistake(const weft_node *node, const char *format, ...) {
    va_list args;
    va_start(args, format);
    report(node, false, format, args);
    va_end(args);
}

WEFT_PRINTF(2, 3) static void doubt(const weft_node *node, const char *format, ...) {
    va_list args;
    va_start(args, format);
    report(node, true, format, args);
    va_end(args);
}

static weft_node_kind kind(const weft_node *node) {
    return node ? node->kind : WEFT_ABSENT;
}

/* Reports that the node is not what is `expected`. It shows text as written, and so no secret. */
static void unexpected(const weft_node *node, const char *expected, const char *hint) {
    const weft_node *named = node;
    while (named->parent && !named->key)
        named = named->parent;
    const char *part = named == node ? "" : "each item of ", *name = named->key ? named->key->text : "this";
    if (node->kind == WEFT_SCALAR)
        mistake(node, "%s%s must be %s, not \"%s\"%s", part, name, expected, node->written, hint);
    else
        mistake(node, "%s%s must be %s, not a %s", part, name, expected,
                node->kind == WEFT_MAPPING ? "mapping" : "list");
    node_accept(node);
}

/* Whether the node is present and of the kind. */
static bool is(const weft_node *node, weft_node_kind wanted, const char *expected) {
    if (kind(node) == WEFT_ABSENT)
        return false;
    if (node->kind != wanted)
        unexpected(node, expected, "");
    else if (node->problem)
        mistake(node, "%s", node->problem);
    return node->kind == wanted && !node->problem;
}

static bool open_mapping(const weft_node *node) {
    if (!is(node, WEFT_MAPPING, "a mapping of keys to values"))
        return false;
    ((weft_node *)node)->opened = true;
    return true;
}

static void remember_question(weft_node *mapping, const char *key) {
    enum { MOST_REMEMBERED = 100 };
    document *doc = mapping->document;
    pthread_mutex_lock(&doc->lock);
    size_t i = 0;
    while (i < mapping->asked_count && strcmp(mapping->asked[i], key) != 0)
        i++;
    if (i == mapping->asked_count && i < MOST_REMEMBERED)
        WEFT_ARENA_PUSH(&doc->arena, mapping->asked, mapping->asked_count, weft_arena_str(&doc->arena, key));
    pthread_mutex_unlock(&doc->lock);
}

/* The key's slot among the first `count` of a mapping, or NULL. */
static weft_node **ask(const weft_node *mapping, const char *key, size_t count) {
    remember_question((weft_node *)mapping, key);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(mapping->items[i]->key->text, key) == 0) {
            mapping->items[i]->wanted = true;
            return &mapping->items[i];
        }
    }
    return NULL;
}

static const weft_node *get(const weft_node *mapping, const char *key) {
    weft_node **slot = open_mapping(mapping) ? ask(mapping, key, mapping->count) : NULL;
    return slot && (*slot)->kind != WEFT_ABSENT ? *slot : NULL;
}

const weft_node *node_take(const weft_node *mapping, const char *key) {
    weft_node **slot = open_mapping(mapping) ? ask(mapping, key, mapping->count + mapping->taken) : NULL;
    if (!slot)
        return NULL;
    weft_node *value = *slot, *changed = (weft_node *)mapping, **end = mapping->items + mapping->count;
    if (slot < end) {
        memmove(slot, slot + 1, (size_t)(end - slot - 1) * sizeof *slot);
        changed->items[--changed->count] = value;
        changed->taken++;
    }
    return value->kind != WEFT_ABSENT ? value : NULL;
}

static const weft_node *need(const weft_node *mapping, const char *key) {
    const weft_node *value = get(mapping, key);
    if (!value && (kind(mapping) == WEFT_MAPPING || kind(mapping) == WEFT_ABSENT))
        mistake(mapping, "the key \"%s\" is missing", key);
    return value;
}

static size_t count(const weft_node *node, weft_node_kind wanted) {
    bool fits = wanted == WEFT_MAPPING
                    ? open_mapping(node)
                    : is(node, WEFT_SEQUENCE, "a list, as in [a, b] or lines that begin with a dash");
    return fits ? node->count : 0;
}

static const weft_node *item(const weft_node *node, size_t index) {
    if (!node || index >= node->count)
        return NULL;
    node->items[index]->wanted = true;
    return node->items[index];
}

static const weft_node *key(const weft_node *mapping, size_t index) {
    const weft_node *value = item(mapping, index);
    return value ? value->key : NULL;
}

static const char *text(const weft_node *node, const char *fallback) {
    return is(node, WEFT_SCALAR, "text") ? node->text : fallback;
}

static const char *path(const weft_node *node, const char *fallback) {
    const char *name = is(node, WEFT_SCALAR, "a path") ? node->text : fallback;
    const weft_node *place = node ? node : stand_in;
    const char *whole = name && place ? document_path(place->document, name) : name;
    if (whole && collected_paths)
        weft_buf_add(collected_paths, weft_bytes_of(whole, strlen(whole) + 1));
    return whole;
}

static bool boolean(const weft_node *node, bool fallback) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    if (!is(node, WEFT_SCALAR, "true or false"))
        return fallback;
    for (size_t i = 0; i < WEFT_COUNT(words); i++)
        if (strcasecmp(node->text, words[i]) == 0)
            return i % 2;
    unexpected(node, "true or false", "");
    return fallback;
}

static int64_t integer(const weft_node *node, int64_t least, int64_t most, int64_t fallback) {
    if (!is(node, WEFT_SCALAR, "a whole number"))
        return fallback;
    char *end, expected[80];
    errno = 0;
    int64_t number = strtoll(node->text, &end, 10);
    if (!errno && end != node->text && !*end && number >= least && number <= most)
        return number;
    (void)snprintf(expected, sizeof expected, "a whole number from %" PRId64 " to %" PRId64, least, most);
    unexpected(node, expected, "");
    return fallback;
}

typedef struct unit {
    const char *name;
    double size;
} unit;

/* A number such as 5 or 1.5, and then one of the `units`, which end with an unnamed one. */
static int64_t quantity(const weft_node *node, const unit *units, const char *expected, int64_t fallback) {
    if (!is(node, WEFT_SCALAR, expected))
        return fallback;
    char *end;
    double number = strtod(node->text, &end);
    bool plain = end != node->text && end == node->text + strspn(node->text, "0123456789.");
    for (end += strspn(end, " "); plain && units->name; units++)
        if (strcasecmp(end, units->name) == 0 && number * units->size < 0x1p53)
            return (int64_t)(number * units->size +
                             0.5); // NOLINT(bugprone-incorrect-roundings): never negative
    unexpected(node, expected, "");
    return fallback;
}

static int64_t milliseconds(const weft_node *node, int64_t fallback) {
    static const unit units[] = {{"ms", 1},   {"", 1e3},    {"s", 1e3}, {"m", 6e4},
                                 {"h", 36e5}, {"d", 864e5}, {0}};
    return quantity(node, units, "a time such as 250ms, 5s, 2m or 1h", fallback);
}

static int64_t bytes(const weft_node *node, int64_t fallback) {
    static const unit units[] = {{"", 1},
                                 {"B", 1},
                                 {"KB", 0x1p10},
                                 {"KiB", 0x1p10},
                                 {"MB", 0x1p20},
                                 {"MiB", 0x1p20},
                                 {"GB", 0x1p30},
                                 {"GiB", 0x1p30},
                                 {"TB", 0x1p40},
                                 {"TiB", 0x1p40},
                                 {0}};
    return quantity(node, units, "a size such as 4096, 64KB, 16MB or 1GB", fallback);
}

static int choice(const weft_node *node, const char *const *choices, int fallback) {
    if (!is(node, WEFT_SCALAR, "one word"))
        return fallback;
    for (int i = 0; choices[i]; i++)
        if (strcasecmp(node->text, choices[i]) == 0)
            return i;
    suggestion near = suggestion_for(node->written);
    weft_buf expected = {0};
    for (int i = 0; choices[i]; i++) {
        suggestion_offer(&near, choices[i]);
        weft_buf_printf(&expected, "%s%s", !i ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    }
    unexpected(node, weft_buf_str(&expected), suggestion_hint(&near));
    weft_buf_free(&expected);
    return fallback;
}

const struct weft_config_api config_api = {
    .size = sizeof config_api,
    .kind = kind,
    .get = get,
    .need = need,
    .count = count,
    .item = item,
    .key = key,
    .text = text,
    .boolean = boolean,
    .integer = integer,
    .milliseconds = milliseconds,
    .bytes = bytes,
    .path = path,
    .choice = choice,
    .mistake = mistake,
    .doubt = doubt,
};

void node_accept(const weft_node *node) {
    if (node)
        ((weft_node *)node)->reported = true;
}

static void report_unknown(const weft_node *mapping, const weft_node *unknown) {
    enum { MOST_LISTED = 12 };
    suggestion near = suggestion_for(unknown->text);
    weft_buf known = {0};
    pthread_mutex_lock(&mapping->document->lock);
    for (size_t i = 0; i < mapping->asked_count; i++) {
        suggestion_offer(&near, mapping->asked[i]);
        if (mapping->asked_count <= MOST_LISTED)
            weft_buf_printf(&known, "%s%s", i ? ", " : "; the keys here are ", mapping->asked[i]);
    }
    pthread_mutex_unlock(&mapping->document->lock);
    const char *hint = strstr(unknown->text, NO_BREAK_SPACE) ? ": it holds a no-break space"
                       : strchr(unknown->text, ':')          ? ": put a space after the colon"
                                                             : suggestion_hint(&near);
    mistake(unknown, "unknown key \"%s\"%s", unknown->text, *hint ? hint : weft_buf_str(&known));
    weft_buf_free(&known);
}

void node_report_unasked(const weft_node *node, bool only_opened) {
    if (!node || node->reported)
        return;
    node_accept(node);
    if (node->problem)
        mistake(node, "%s", node->problem);
    if (node->kind == WEFT_MAPPING && only_opened && !node->opened)
        return;
    for (size_t i = 0; i < node->count + node->taken; i++)
        if (node->kind == WEFT_MAPPING && !node->items[i]->wanted)
            report_unknown(node, node->items[i]->key);
        else
            node_report_unasked(node->items[i], only_opened);
}

uint64_t node_hash(const weft_node *node, uint64_t seed) {
    if (kind(node) == WEFT_ABSENT)
        return seed + 1;
    uint64_t hash =
        weft_bytes_hash(weft_bytes_str(node->problem ? node->problem : node->text), seed + node->kind * 2U);
    uint64_t taken = 0; /* Taking keys reorders them, so their order cannot count. */
    for (size_t i = 0; i < node->count; i++)
        hash = node_hash(node->items[i], node_hash(node->items[i]->key, hash));
    for (size_t i = node->count; i < node->count + node->taken; i++)
        taken += node_hash(node->items[i], node_hash(node->items[i]->key, 0));
    return hash + taken;
}
