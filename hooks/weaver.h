/* The weaver: builds each generation from the YAML, swaps it in, and retires the one before. */
#ifndef HOOKS_WEAVER_H
#define HOOKS_WEAVER_H

#include "config/document.h"
#include "hooks/generation.h"

/* All that the weaver knows of the host. */
typedef struct weaver_host {
    const weft_api *api;
    const join_point *join_points;
    size_t join_point_count;
    const char *const *own_tables; /* Names that no plugin's status table may have. Ends with NULL. */

    /* Optional. Whether a function of this name is the host's, which would hide any other. */
    bool (*has_function)(const char *name);

    /* Optional. Reports, as doubts, the parts of a pointcut that select nothing. */
    void (*check_pointcut)(const pointcut *cut, const weft_node *node);
} weaver_host;

/* The tables of the ABI that are the weaver's. */
extern const struct weft_plugin_api plugin_api;
extern const struct weft_service_api service_api;
extern const struct weft_task_api task_api;
extern const struct weft_around_api around_api;
extern const struct weft_function_api function_api;

/* Before all else but weaver_on_swap and weaver_set_leading. */
void weaver_open(weaver_host host);

/* Stops and unloads every instance. Fails if one is still in use after the time allowed: what it may
 * touch must then be left alone, until the process ends. */
weft_status weaver_close(weft_error *error);

/* The next generation, while it can still be refused. There is one at a time. */
typedef struct draft draft;

/* Reads the file's plugin_dir, plugin_timeout, plugins and functions, and loads and configures what is
 * new or changed. Mistakes go to the document. The same thread then commits or discards it. */
draft *weaver_draft(document *doc);

/* What it has configured. */
const generation *draft_generation(const draft *self);

/* Checks each new instance's pointcut, and runs its `check`. */
void draft_check(draft *self);

/* Starts the new instances, swaps, and retires the generation before; and says in `changes` what
 * differs. Fails, and goes on with the earlier files and settings, if a command or a schema change does
 * not end in time, or if an instance does not start: unless this is the first weave, or it had failed before.
 */
weft_status weaver_commit(draft *self, weft_buf *changes, weft_error *error);
void weaver_discard(draft *self);

/* Appends "; guard is not running: ..." for each instance that the latest weave could not start, and returns
 * whether there is one. */
bool weaver_describe_failure(weft_buf *out);

/* Lets the instance of this name out of quarantine, and starts it. Hold neither a generation nor the weave.
 */
weft_status weaver_readmit(const char *name, weft_error *error);

/* Between these, on one thread, no reload stops tasks, starts an instance or swaps. Many threads can
 * hold at once, and a thread's holds can nest. Holding fails if a reload lasts past `deadline`. */
bool weaver_hold(int64_t deadline);
void weaver_unhold(void);

/* Has `listener` called with each new generation just after its swap, while nothing holds the
 * weave. Call it before the first weave; there is room for four. */
void weaver_on_swap(void (*listener)(const generation *woven));

/* Says whether this host takes the writes, as it does until told otherwise. If not, only instances
 * with WEFT_PLUGIN_EVERY_HOST run. Before the first weave, and after the last, it only takes note.
 * Otherwise it re-weaves, and returns once the others have started, or have drained and stopped: so
 * hold neither a generation nor the weave. Instances that start again are configured afresh. */
void weaver_set_leading(bool leading);

/* Makes weft->plugin->is_isolated true. Before the first weave. */
void weaver_isolate(void);

/* The present `plugin_timeout`, in milliseconds. */
int64_t weaver_timeout(void);

/* How long the host waits before it goes on without a call: that timeout, but no less than this. */
enum { SHORTEST_PATIENCE = 3000 };
int64_t weaver_patience(void);

/* Appends why an earlier generation or instance is overdue, if one is. */
bool weaver_describe_delay(weft_buf *out);

#endif
