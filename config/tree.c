/* Builds a document's tree from libyaml's events, within the limits. An alias becomes a copy, so that
 * each reader's questions are recorded apart. */
#include "config/syntax.h"

typedef struct anchor {
    const char *name;
    const weft_node *node;
} anchor;

typedef struct builder {
    document *doc;
    weft_arena *arena;
    weft_bytes text;
    yaml_parser_t parser;
    yaml_event_t event;
    anchor *anchors;
    size_t anchor_count, nodes, expanded;
} builder;

#define MISTAKE_AT(mark, b, ...) document_mistake((b)->doc, (mark).line + 1, (mark).column + 1, __VA_ARGS__)

static bool advance(builder *b) {
    yaml_event_delete(&b->event);
    if (yaml_parser_parse(&b->parser, &b->event))
        return true;
    syntax_report(b->doc, b->text, &b->parser);
    return false;
}

static bool within(builder *b, size_t amount, size_t limit, const char *what) {
    if (amount > limit)
        MISTAKE_AT(b->event.start_mark, b, "the file passes the limit of %zu %s", limit, what);
    return amount <= limit;
}

static bool admit(builder *b, const weft_node *node, size_t depth) {
    b->expanded += node->text ? strlen(node->text) : 0;
    return within(b, depth, DOCUMENT_MOST_DEPTH, "levels of nesting") &&
           within(b, ++b->nodes, DOCUMENT_MOST_NODES, "nodes, with aliases expanded") &&
           within(b, b->expanded, DOCUMENT_MOST_EXPANDED, "bytes, with aliases and ${...} expanded");
}

static weft_node *node_new(builder *b, weft_node_kind kind) {
    weft_node *node = WEFT_ARENA_NEW(b->arena, weft_node, 1);
    node->document = b->doc;
    node->kind = kind;
    node->line = b->event.start_mark.line + 1;
    node->column = b->event.start_mark.column + 1;
    return node;
}

static void adopt(builder *b, weft_node *parent, weft_node *key, weft_node *item) {
    item->key = key;
    item->parent = parent;
    WEFT_ARENA_PUSH(b->arena, parent->items, parent->count, item);
}

static weft_node *copy(builder *b, const weft_node *original, size_t depth) {
    weft_node *node = memcpy(node_new(b, original->kind), original, sizeof *original);
    node->items = NULL;
    node->count = 0;
    node->key = NULL;
    if (!admit(b, node, depth) || (original->key && !admit(b, original->key, depth)))
        return NULL;
    for (size_t i = 0; i < original->count; i++) {
        weft_node *item = copy(b, original->items[i], depth + 1);
        if (!item)
            return NULL;
        adopt(b, node, original->items[i]->key, item);
    }
    return node;
}

static weft_node *build_alias(builder *b, size_t depth) {
    const char *name = (const char *)b->event.data.alias.anchor;
    for (size_t i = b->anchor_count; i-- > 0;)
        if (strcmp(b->anchors[i].name, name) == 0)
            return copy(b, b->anchors[i].node, depth);
    MISTAKE_AT(b->event.start_mark, b,
               "no anchor &%s ends before this alias (to mean text, put it in quotes)", name);
    return NULL;
}

static bool spells_null(const char *text) {
    static const char *const spellings[] = {"", "~", "null", "Null", "NULL"};
    for (size_t i = 0; i < WEFT_COUNT(spellings); i++)
        if (strcmp(text, spellings[i]) == 0)
            return true;
    return false;
}

static weft_node *build_scalar(builder *b, size_t depth, bool is_key) {
    const char *value = (const char *)b->event.data.scalar.value;
    weft_node *node = node_new(b, WEFT_SCALAR);
    node->text = node->written = weft_arena_printf(b->arena, "%s", value);
    if (strlen(value) != b->event.data.scalar.length)
        MISTAKE_AT(b->event.start_mark, b, "text cannot hold a NUL character");
    else if (!is_key && b->event.data.scalar.plain_implicit && spells_null(value))
        node->kind = WEFT_ABSENT;
    else if (!is_key)
        references_replace(node);
    return admit(b, node, depth) ? node : NULL;
}

/* By key, and for one key in the mapping's order, which is that of the slots' addresses. */
static int compare_slots(const void *left, const void *right) {
    weft_node **a = *(weft_node * *const *)left, **b = *(weft_node * *const *)right;
    int order = strcmp((*a)->key->text, (*b)->key->text);
    return order ? order : (a > b) - (a < b);
}

/* Keeps the first of each key. A repeat is a mistake among the first `own`; the rest were merged. */
static void drop_repeats(builder *b, weft_node *mapping, size_t own) {
    weft_node ***slots = WEFT_NEW(weft_node **, mapping->count);
    for (size_t i = 0; i < mapping->count; i++)
        slots[i] = &mapping->items[i];
    qsort(slots, mapping->count, sizeof *slots, compare_slots);
    const weft_node *first = NULL;
    for (size_t i = 0; i < mapping->count; i++) {
        const weft_node *key = (*slots[i])->key;
        if (!first || strcmp(first->text, key->text) != 0) {
            first = key;
            continue;
        }
        if (slots[i] < mapping->items + own)
            document_mistake(b->doc, key->line, key->column,
                             "the key \"%s\" is repeated: it is also on line %zu", key->text, first->line);
        *slots[i] = NULL;
    }
    free(slots);
    size_t kept = 0;
    for (size_t i = 0; i < mapping->count; i++)
        if (mapping->items[i])
            mapping->items[kept++] = mapping->items[i];
    mapping->count = kept;
}

/* `<<: *defaults` adds the keys of a mapping, or of each in a list, that this one lacks. */
static void merge(builder *b, weft_node *mapping, const weft_node *source) {
    if (source->kind != WEFT_MAPPING && source->kind != WEFT_SEQUENCE)
        document_mistake(b->doc, source->line, source->column, "<< takes a mapping, or a list of mappings");
    for (size_t i = 0; i < source->count; i++)
        if (source->kind == WEFT_MAPPING)
            adopt(b, mapping, source->items[i]->key, source->items[i]);
        else
            merge(b, mapping, source->items[i]);
}

static weft_node *build(builder *b, size_t depth);

static weft_node *build_key(builder *b, size_t depth) {
    if (b->event.type == YAML_SCALAR_EVENT)
        return build_scalar(b, depth, true);
    MISTAKE_AT(b->event.start_mark, b, "a key must be plain text");
    return NULL;
}

static weft_node *build_collection(builder *b, weft_node_kind kind, size_t depth) {
    weft_node *node = node_new(b, kind), *merged = node_new(b, WEFT_SEQUENCE);
    if (!admit(b, node, depth))
        return NULL;
    while (advance(b)) {
        if (b->event.type == YAML_SEQUENCE_END_EVENT)
            return node;
        if (b->event.type == YAML_MAPPING_END_EVENT) {
            size_t own = node->count;
            merge(b, node, merged);
            drop_repeats(b, node, own);
            return node;
        }
        weft_node *key = kind == WEFT_MAPPING ? build_key(b, depth) : NULL;
        if (kind == WEFT_MAPPING && (!key || !advance(b)))
            break;
        weft_node *item = build(b, depth + 1);
        if (!item)
            break;
        if (key && item->kind == WEFT_ABSENT) { /* An empty value has no place of its own. */
            item->line = key->line;
            item->column = key->column;
        }
        adopt(b, key && strcmp(key->text, "<<") == 0 ? merged : node, key, item);
    }
    return NULL;
}

/* Builds the node that begins with the present event. */
static weft_node *build(builder *b, size_t depth) {
    const yaml_event_t *event = &b->event;
    if (event->type == YAML_ALIAS_EVENT)
        return build_alias(b, depth);
    bool scalar = event->type == YAML_SCALAR_EVENT, mapping = event->type == YAML_MAPPING_START_EVENT;
    const char *name =
        weft_arena_str(b->arena, (const char *)(scalar    ? event->data.scalar.anchor
                                                : mapping ? event->data.mapping_start.anchor
                                                          : event->data.sequence_start.anchor));
    weft_node *node = scalar ? build_scalar(b, depth, false)
                             : build_collection(b, mapping ? WEFT_MAPPING : WEFT_SEQUENCE, depth);
    if (!node || !name)
        return node;
    WEFT_ARENA_PUSH(b->arena, b->anchors, b->anchor_count, (anchor){name, node});
    return within(b, b->anchor_count, DOCUMENT_MOST_ANCHORS, "anchors") ? node : NULL;
}

static bool advance_twice(builder *b) {
    for (int i = 0; i < 2; i++)
        if (!advance(b))
            return false;
    return true;
}

static weft_node *build_stream(builder *b) {
    if (!advance_twice(b)) /* To the start of the stream, and of its document. */
        return NULL;
    if (b->event.type == YAML_STREAM_END_EVENT)
        return node_new(b, WEFT_MAPPING);
    weft_node *root = advance(b) ? build(b, 1) : NULL;
    if (!root || !advance_twice(b))
        return NULL;
    if (b->event.type != YAML_STREAM_END_EVENT)
        MISTAKE_AT(b->event.start_mark, b, "a second document begins here: remove the ---");
    if (root->kind == WEFT_ABSENT)
        root->kind = WEFT_MAPPING;
    if (root->kind == WEFT_MAPPING)
        return root;
    document_mistake(b->doc, root->line, root->column,
                     "the file must be a mapping, with lines such as `key: value`");
    return NULL;
}

weft_node *tree_parse(document *doc, weft_bytes text) {
    builder b = {.doc = doc, .arena = &doc->arena, .text = text};
    weft_allocated(yaml_parser_initialize(&b.parser) ? &b : NULL);
    yaml_parser_set_input_string(&b.parser, text.data, text.len);
    weft_node *root = build_stream(&b);
    yaml_event_delete(&b.event);
    yaml_parser_delete(&b.parser);
    return root;
}
