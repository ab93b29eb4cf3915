/* Generations: stringing one together, holding the present one, and seeing an old one drain. */
#include "hooks/woven.h"

#include <fnmatch.h>

static generation empty = {.holders = 1};

static pthread_mutex_t present_lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP; /* Held for two instructions. */
static generation *present = &empty;

static pthread_mutex_t drain_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t drained = PTHREAD_COND_INITIALIZER;

generation *generation_acquire(void) {
    pthread_mutex_lock(&present_lock);
    generation *held = present;
    atomic_fetch_add_explicit(&held->holders, 1, memory_order_relaxed);
    pthread_mutex_unlock(&present_lock);
    return held;
}

generation *generation_retain(generation *held) {
    held->holders++;
    return held;
}

static void announce_drain(void) {
    pthread_mutex_lock(&drain_lock);
    pthread_cond_broadcast(&drained);
    pthread_mutex_unlock(&drain_lock);
}

void generation_release(generation *held) {
    if (!--held->holders)
        announce_drain();
}

void plugin_pin(weft_plugin *plugin) {
    plugin->pins++;
}

void plugin_unpin(weft_plugin *plugin) {
    if (!--plugin->pins)
        announce_drain();
}

generation *generation_swap(generation *next) {
    if (next)
        next->holders = 1;
    pthread_mutex_lock(&present_lock);
    generation *old = present;
    present = next ? next : &empty;
    pthread_mutex_unlock(&present_lock);
    if (old == &empty)
        return NULL;
    generation_release(old);
    return old;
}

static bool is_in_use(const generation *old) {
    if (old->holders)
        return true;
    for (size_t i = 0; i < old->member_count; i++)
        if (old->members[i]->holders == 1 && old->members[i]->pins)
            return true;
    return false;
}

bool generation_await_drain(const generation *old, int64_t deadline) {
    pthread_mutex_lock(&drain_lock);
    while (is_in_use(old) && deadline_wait(&drained, &drain_lock, deadline))
        continue;
    pthread_mutex_unlock(&drain_lock);
    return !is_in_use(old);
}

uint64_t generation_number(const generation *held) {
    return held->number;
}

bool generation_leads(const generation *held) {
    return held->leading;
}

chain generation_chain(const generation *held, size_t join_point_index) {
    return held->chains[join_point_index];
}

any_function generation_target(const generation *held, size_t join_point_index) {
    any_function wrapped = held->wrapped_targets[join_point_index];
    return wrapped ? wrapped : the_host.join_points[join_point_index].target;
}

bool generation_includes(const generation *held, const weft_plugin *plugin) {
    for (size_t i = 0; i < held->member_count; i++)
        if (held->members[i] == plugin)
            return plugin->state == INSTANCE_RUNNING;
    return false;
}

weft_plugin *generation_member(const generation *held, const char *name) {
    for (size_t i = 0; held && i < held->member_count; i++)
        if (strcmp(held->members[i]->name, name) == 0)
            return held->members[i];
    return NULL;
}

const weft_function *function_named(owned_function *const *functions, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(functions[i]->outer.name, name) == 0)
            return &functions[i]->outer;
    return NULL;
}

void functions_offer(owned_function *const *functions, size_t count, suggestion *near) {
    for (size_t i = 0; i < count; i++)
        suggestion_offer(near, functions[i]->outer.name);
}

void generation_offer_functions(const generation *held, suggestion *near) {
    functions_offer(held->functions, held->function_count, near);
}

const weft_function *generation_function(const generation *held, const char *name) {
    return function_named(held->functions, held->function_count, name);
}

size_t generation_commands(const generation *held, const woven_command **commands) {
    *commands = held->commands;
    return held->command_count;
}

size_t generation_status_tables(const generation *held, const woven_table **tables) {
    *tables = held->tables;
    return held->table_count;
}

const woven_listener *generation_listener(const generation *held, size_t index) {
    for (size_t i = 0; i < held->member_count; i++)
        if (held->members[i]->listener && !index--)
            return held->members[i]->listener;
    return NULL;
}

const woven_command *generation_command(const generation *held, const char *instance, const char *name) {
    for (size_t i = 0; i < held->command_count; i++) {
        const woven_command *each = &held->commands[i];
        if (strcmp(each->owner->name, instance) == 0 && strcmp(each->command.name, name) == 0)
            return each;
    }
    return NULL;
}

/* Whether a pattern matches when it is read as CQL reads a name. A set such as [A-Z] means its case. */
static bool matches_as_cql(const char *pattern, const char *full_name) {
    if (!strpbrk(pattern, "\"ABCDEFGHIJKLMNOPQRSTUVWXYZ") || strchr(pattern, '['))
        return false;
    weft_buf read = {0};
    weft_name_read(pattern, &read);
    bool matches = fnmatch(weft_buf_str(&read), full_name, 0) == 0;
    weft_buf_free(&read);
    return matches;
}

bool pointcut_selects_table(const pointcut *cut, const char *full_name) {
    for (size_t i = 0; i < cut->table_count; i++)
        if (fnmatch(cut->tables[i], full_name, 0) == 0 || matches_as_cql(cut->tables[i], full_name))
            return true;
    return !cut->table_count;
}

static void weave_member(generation *next, const weft_plugin *member) {
    for (size_t i = 0; i < member->advice_count; i++) {
        advice woven = member->advice[i];
        size_t index = (size_t)(woven.at - the_host.join_points);
        woven.self = member->self;
        woven.call = around_wrap(next, index, woven.call, member);
        advice *items = (advice *)next->chains[index].items;
        WEFT_ARENA_PUSH(&next->arena, items, next->chains[index].count, woven);
        next->chains[index].items = items;
    }
    for (size_t i = 0; i < member->command_count; i++) {
        woven_command woven = member->commands[i];
        woven.self = member->self;
        WEFT_ARENA_PUSH(&next->arena, next->commands, next->command_count, woven);
    }
}

/* An instance that stands by declares its tables, which the host that leads fills. */
static void declare_tables(generation *next, const weft_plugin *member) {
    for (size_t i = 0; i < member->table_count; i++) {
        woven_table woven = member->tables[i];
        woven.self = member->self;
        woven.table.fill = member->state == INSTANCE_RUNNING ? woven.table.fill : NULL;
        WEFT_ARENA_PUSH(&next->arena, next->tables, next->table_count, woven);
    }
}

void generation_weave(generation *next) {
    for (size_t i = 0; i < next->member_count; i++)
        if (next->members[i]->state != INSTANCE_RUNNING)
            stand_ins_weave(next, next->members[i]);
    for (size_t i = 0; i < next->member_count; i++) {
        if (next->members[i]->state == INSTANCE_RUNNING)
            weave_member(next, next->members[i]);
        if (next->members[i]->state == INSTANCE_RUNNING || !next->leading)
            declare_tables(next, next->members[i]);
    }
    for (size_t i = 0; i < the_host.join_point_count; i++)
        if (the_host.join_points[i].target)
            next->wrapped_targets[i] = around_wrap(next, i, the_host.join_points[i].target, NULL);
}

void generation_free(generation *old) {
    instances_release(old->starting_order, old->member_count);
    around_free(old);
    document_release(old->document);
    weft_arena_free(&old->arena);
    free(old);
}
