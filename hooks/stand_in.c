/* Guards fail closed. An instance that could have refused or changed a request, and is not running, is
 * woven as stand-ins: advice with its pointcut that refuses everything, and says why. */
#include "hooks/woven.h"

#include <assert.h>

static_assert(MOST_JOIN_POINTS <= 32, "a set of join points is a uint32_t");

static uint32_t points_of_typed_advice(const weft_plugin *plugin) {
    uint32_t points = 0;
    for (size_t i = 0; i < plugin->advice_count; i++)
        points |= plugin->advice[i].at->decides;

    /* One that could not be configured might have had any. */
    for (size_t i = 0; plugin->is_unconfigured && i < the_host.join_point_count; i++) {
        const join_point *each = &the_host.join_points[i];
        points |= each->target || each->since_minor > plugin->descriptor.abi_minor ? 0 : each->decides;
    }
    return points;
}

uint32_t instance_guarded_points(const weft_plugin *plugin) {
    if (plugin->descriptor.flags & WEFT_PLUGIN_OPTIONAL)
        return 0;
    uint32_t points = points_of_typed_advice(plugin);
    for (size_t i = 0; i < plugin->around_count; i++)
        points |= the_host.join_points[plugin->arounds[i].join_point_index].decides;
    return points;
}

bool generation_awaits_guard(const generation *held, size_t join_point_index) {
    for (size_t i = 0; i < held->member_count; i++)
        if (held->members[i]->state == INSTANCE_CONFIGURED &&
            instance_guarded_points(held->members[i]) >> join_point_index & 1)
            return true;
    return false;
}

static weft_status refuse(void *self, void *subject, weft_error *error) {
    const weft_plugin *absent = self;
    return weft_fail(error, WEFT_UNAVAILABLE, "this needs the plugin %s, which is not running: %s",
                     absent->name, absent->problem ? absent->problem : "this host does not lead");
}

void stand_ins_weave(generation *next, weft_plugin *absent) {
    bool stands_by = absent->state != INSTANCE_FAILED; /* Then even optional advice is due, on the leader. */
    uint32_t points = instance_guarded_points(absent) | (stands_by ? points_of_typed_advice(absent) : 0);
    for (size_t i = 0; i < the_host.join_point_count; i++) {
        if (!(points >> i & 1) || (stands_by && !the_host.join_points[i].is_on_every_host))
            continue;
        advice *items = (advice *)next->chains[i].items;
        WEFT_ARENA_PUSH(
            &next->arena, items, next->chains[i].count,
            (advice){(any_function)refuse, absent, absent, &absent->pointcut, &the_host.join_points[i]});
        next->chains[i].items = items;
    }
}
