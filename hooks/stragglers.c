/* Stragglers: instances that the host has gone on without, while their `start` or a cancelled task still
 * runs. Each is kept loaded, with all that it may call, and holds up nothing but its successor's tasks.
 * All of this is under the weaver's lock. */
#include "hooks/woven.h"

typedef struct straggler {
    struct straggler *next;
    weft_plugin *plugin;
    weft_plugin **kept; /* Providers come before those that need them. */
    size_t kept_count;
    weft_arena arena;
} straggler;

static straggler *stragglers;

static bool is_kept(const straggler *self, const weft_plugin *plugin) {
    for (size_t i = 0; i < self->kept_count; i++)
        if (self->kept[i] == plugin)
            return true;
    return false;
}

static void keep(straggler *self, weft_plugin *plugin) {
    if (is_kept(self, plugin))
        return;
    for (size_t i = 0; i < plugin->provider_count; i++)
        keep(self, plugin->providers[i]);
    plugin->holders++;
    WEFT_ARENA_PUSH(&self->arena, self->kept, self->kept_count, plugin);
}

void stragglers_add(weft_plugin *plugin) {
    for (const straggler *each = stragglers; each; each = each->next)
        if (each->plugin == plugin)
            return;
    straggler *added = WEFT_NEW(straggler, 1);
    *added = (straggler){stragglers, plugin};
    keep(added, plugin);
    for (size_t i = 0; i < added->kept_count; i++)
        for (size_t j = 0; j < added->kept[i]->visible_count; j++)
            keep(added, added->kept[i]->visible[j]->owner);
    stragglers = added;
}

void stragglers_release(weft_buf *why) {
    for (straggler **link = &stragglers, *each; (each = *link);) {
        bool is_starting = !instance_start_has_returned(each->plugin, deadline_after(-1));
        const char *work = is_starting ? "its start" : tasks_join(each->plugin, 0);
        if (work) {
            if (!why->len)
                weft_buf_printf(why, "%s has not ended %s%s: only a restart ends it", each->plugin->name,
                                work, is_starting ? "" : ", for which its new tasks wait");
            link = &each->next;
            continue;
        }
        *link = each->next;
        instances_release(each->kept, each->kept_count);
        weft_arena_free(&each->arena);
        free(each);
    }
}

bool stragglers_have_tasks(const char *name) {
    for (const straggler *each = stragglers; each; each = each->next)
        if (!each->plugin->starting && strcmp(each->plugin->name, name) == 0)
            return true;
    return false;
}
