/* Only guards are held to their files and their `check`: it is their absence that stops requests. */
#include "hooks/readiness.h"

#include "hooks/woven.h"

#include <errno.h>
#include <unistd.h>

/* Returns the readable files, and describes the first of `wanted` that is not. A file that no host has
 * may be one that the plugin makes, or does without. */
static uint64_t look_at_files(const generation *held, uint64_t wanted, weft_buf *out) {
    uint64_t readable = 0, bit = 1;
    for (size_t i = 0; i < held->member_count; i++) {
        const weft_plugin *each = held->members[i];
        for (size_t at = 0; instance_guarded_points(each) && at < each->paths.len; bit <<= 1) {
            const char *path = (const char *)each->paths.data + at;
            at += strlen(path) + 1;
            if (access(path, R_OK) == 0) {
                readable |= bit;
            } else if (wanted & bit) {
                weft_buf_printf(out,
                                "it may be unable to start %s: the leader can read %s, and it cannot: %s",
                                each->name, path, strerror(errno));
                wanted = 0;
            }
        }
    }
    return readable;
}

uint64_t readiness_files(void) {
    generation *held = generation_acquire();
    uint64_t readable = look_at_files(held, 0, NULL);
    generation_release(held);
    return readable;
}

static bool describe_doubt(const weft_plugin *plugin, weft_buf *out) {
    const char *certain = plugin->quarantine ? plugin->quarantine : plugin->problem;
    if (certain)
        weft_buf_printf(out, "it cannot run %s: %s", plugin->name, certain);
    else if (plugin->earlier_problem)
        weft_buf_printf(out, "it could not run %s when it last led (mend that, and reload): %s", plugin->name,
                        plugin->earlier_problem);
    else if (plugin->mistaken || (plugin->failed_check && instance_guarded_points(plugin)))
        weft_buf_printf(out, "it may be unable to start %s, whose settings have a mistake: reload to see it",
                        plugin->name);
    else
        return false;
    return true;
}

void readiness_describe_doubt(uint64_t leaders_files, weft_buf *out) {
    generation *held = generation_acquire();
    bool found = held->leading;
    for (size_t i = 0; !found && i < held->member_count; i++)
        found = describe_doubt(held->members[i], out);
    if (!found)
        (void)look_at_files(held, leaders_files, out);
    generation_release(held);
}
