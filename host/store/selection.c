/* A rule is a byte of selected_for, and a NUL-terminated pattern. The empty pattern selects everything. */
#include "host/store/selection.h"

#include "hooks/advised.h"
#include "hooks/instance.h"
#include "host/store/store.h"
#include "host/store/watches.h"

enum {
    IS_EXACT = 1 << 7 /* The pattern is a table's name. */,
    GUARDS = SELECTED_PLAN_GUARD | SELECTED_SCHEMA_GUARD
};

/* By the start of a join point's name; the first that fits counts. */
static const struct {
    const char *prefix;
    unsigned selects;
} join_points[] = {
    {"read.", SELECTED_READS | SELECTED_WRITES}, /* A condition that fails shows the row. */
    {"engine.read", SELECTED_READS | SELECTED_WRITES},
    {"query.plan", SELECTED_PLANS | SELECTED_PLAN_GUARD},
    {"schema.post", SELECTED_SCHEMA},
    {"schema.", SELECTED_SCHEMA | SELECTED_SCHEMA_GUARD | SELECTED_NEW_INDEXES},
    {"engine.schema", SELECTED_SCHEMA | SELECTED_SCHEMA_GUARD},
    {"engine.write", SELECTED_WRITES},
    {"engine.flush", SELECTED_WRITES},
    {"engine.", 0},
    {"request.end", 0}, /* It follows other advice. */
    {"", SELECTED_WRITES},
};

static unsigned selects_at(const join_point *at) {
    size_t i = 0;
    while (strncmp(at->signature.name, join_points[i].prefix, strlen(join_points[i].prefix)) != 0)
        i++;
    return join_points[i].selects;
}

/* What the advice selects throughout its pointcut, and what where its instance has a watch. */
static unsigned selects_by_pointcut(const advice *each) {
    if (each->flags & WEFT_WATCHED)
        return 0;
    return selects_at(each->at) & (each->flags & WEFT_SKIPPABLE ? SELECTED_NEW_INDEXES : ~0U);
}

static unsigned selects_by_watch(const advice *each) {
    if (each->flags & WEFT_SKIPPABLE)
        return selects_at(each->at) & ~(unsigned)GUARDS;
    return each->flags & WEFT_WATCHED ? selects_at(each->at) : 0;
}

typedef struct rule {
    const char *pattern;
    unsigned selects;
} rule;

typedef struct rule_list {
    weft_arena *arena;
    const generation *held;
    rule *items;
    size_t count;
    const char *owner; /* Of the watch that is being added, or NULL for any; and what it selects. */
    unsigned watched;
} rule_list;

static void add_pointcut(void *context, const advice *each) {
    rule_list *list = context;
    const pointcut *cut = each->pointcut;
    for (size_t i = 0; selects_by_pointcut(each) && i < cut->table_count + !cut->table_count; i++)
        WEFT_ARENA_PUSH(list->arena, list->items, list->count,
                        (rule){cut->table_count ? cut->tables[i] : "", selects_by_pointcut(each)});
}

static void note_watcher(void *context, const advice *each) {
    rule_list *list = context;
    if (!list->owner || strcmp(plugin_name(each->owner), list->owner) == 0)
        list->watched |= selects_by_watch(each);
}

/* A watch selects its table even while its owner is away, so that a write there marks a gap. */
static void add_watch(void *context, const char *owner, const weft_table *table) {
    rule_list *list = context;
    list->owner = owner;
    list->watched = IS_EXACT | SELECTED_WRITES | SELECTED_SCHEMA;
    generation_each_advice(list->held, note_watcher, list);
    WEFT_ARENA_PUSH(list->arena, list->items, list->count, (rule){table->full_name, list->watched});
}

static int compare_rules(const void *left, const void *right) {
    const rule *a = left, *b = right;
    int order = strcmp(a->pattern, b->pattern);
    return order ? order : (int)(a->selects & IS_EXACT) - (int)(b->selects & IS_EXACT);
}

/* In one order and without repeats, so that the same selection gives the same bytes on any host. */
static weft_bytes encode(rule_list *list) {
    generation_each_advice(list->held, add_pointcut, list);
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, compare_rules);
    weft_buf out = {0};
    for (rule *each = list->items; each < list->items + list->count; each++) {
        if (each + 1 < list->items + list->count && compare_rules(each, each + 1) == 0) {
            each[1].selects |= each->selects;
            continue;
        }
        weft_buf_add_int(&out, each->selects, 1);
        weft_buf_add(&out, weft_bytes_of(each->pattern, strlen(each->pattern) + 1));
    }
    return weft_arena_take(list->arena, &out);
}

weft_bytes selection_rules(weft_arena *arena) {
    generation *held = generation_acquire();
    rule_list list = {arena, held};
    watches_each(add_watch, &list);
    weft_bytes rules = encode(&list);
    generation_release(held);
    return rules;
}

weft_bytes selection_rules_foreseen(const generation *held, const weft_table *const *expected, size_t count,
                                    weft_arena *arena) {
    rule_list list = {arena, held};
    for (size_t i = 0; i < count; i++)
        add_watch(&list, NULL, expected[i]);
    return encode(&list);
}

typedef struct question {
    const char *full_name;
    unsigned selects;
} question;

static bool selects_name(const pointcut *cut, const char *full_name) {
    return full_name ? pointcut_selects_table(cut, full_name) : !cut->table_count;
}

static void ask_advice(void *context, const advice *each) {
    question *asked = context;
    unsigned more = selects_by_pointcut(each) & ~asked->selects;
    if (more && selects_name(each->pointcut, asked->full_name))
        asked->selects |= more;
}

unsigned selection_of(weft_bytes rules, const generation *held, const char *full_name) {
    question asked = {full_name};
    if (held)
        generation_each_advice(held, ask_advice, &asked);
    /* The bytes are a copy in an arena, so a NUL follows them whatever they are. */
    for (size_t at = 0; at + 1 < rules.len;) {
        unsigned selects = rules.data[at];
        const char *pattern = (const char *)rules.data + at + 1;
        if (selects & IS_EXACT ? full_name && strcmp(pattern, full_name) == 0
                               : selects_name(&(pointcut){&pattern, *pattern != 0}, full_name))
            asked.selects |= selects;
        at += strlen(pattern) + 2;
    }
    return asked.selects & ~(unsigned)IS_EXACT;
}

weft_status selection_await_hosts(weft_error *error) {
    const engine *storage = store_engine();
    return storage && storage->passing ? storage->passing->await_hosts(error) : WEFT_OK;
}
