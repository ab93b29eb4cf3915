#include "hooks/advised.h"

#include "hooks/woven.h"

static bool is_absent(const weft_plugin *member) {
    return member->state == INSTANCE_FAILED || member->is_unconfigured;
}

/* A bit for each join point at which an instance has a stand-in, or around advice, which no pointcut narrows.
 */
static uint32_t untyped_points(const weft_plugin *member) {
    if (is_absent(member))
        return instance_guarded_points(member);
    uint32_t points = 0;
    for (size_t i = 0; !(member->descriptor.flags & WEFT_PLUGIN_OPTIONAL) && i < member->around_count; i++)
        if (the_host.join_points[member->arounds[i].join_point_index].target)
            points |= 1U << member->arounds[i].join_point_index;
    return points;
}

void generation_each_advice(const generation *held, void (*visit)(void *context, const advice *each),
                            void *context) {
    for (size_t m = 0; m < held->member_count; m++) {
        weft_plugin *member = held->members[m];
        for (size_t i = 0; i < member->advice_count; i++)
            visit(context, &member->advice[i]);
        static const pointcut everything;
        uint32_t points = untyped_points(member);
        for (size_t i = 0; points && i < the_host.join_point_count; i++)
            if (points >> i & 1)
                visit(context, &(advice){.owner = member,
                                         .pointcut = is_absent(member) ? &member->pointcut : &everything,
                                         .at = &the_host.join_points[i]});
    }
}
