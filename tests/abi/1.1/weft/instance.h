/* What an instance has apart from data: its name, the host's log, services and background tasks. */
#ifndef WEFT_INSTANCE_H
#define WEFT_INSTANCE_H

#include <weft/api.h>

typedef enum weft_level { WEFT_DEBUG, WEFT_INFO, WEFT_WARNING, WEFT_ERROR } weft_level;

struct weft_plugin_api {
    size_t size;

    /* The entry's `as`, or else its `name`. All that an instance stores is filed under this name. */
    const char *(*name)(const weft_plugin *plugin);

    /* Writes one line to the host's log, with control characters escaped. From `configure` to `destroy`. */
    WEFT_PRINTF(3, 4) void (*say)(const weft_plugin *plugin, weft_level level, const char *format, ...);

    /* Since 1.1. True in a host whose data is thrown away, as that of `weft cql -c` is, unless its user has
     * said otherwise. Its YAML may be a real host's, so change nothing outside the host's own storage. */
    bool (*is_isolated)(void);
};

/* A service is a table of functions that one plugin offers to others. The two sides agree on its
 * name and layout; `version` rises when the table grows. Both calls belong in `configure`. */
struct weft_service_api {
    size_t size;

    /* `table` is not copied, and must last until `destroy`. */
    void (*provide)(weft_plugin *plugin, const char *service, uint32_t version, const void *table);

    /* Returns the table, of at least `version`, of the plugin that the YAML scalar `provider` names,
     * and loads that plugin if no entry does. `provider_self`, unless NULL, receives its `self`. The
     * provider starts before the caller and stops after it, and replacing it restarts the caller.
     * Returns NULL after reporting a mistake at `provider`. */
    const void *(*require)(weft_plugin *plugin, const weft_node *provider, const char *service,
                           uint32_t version, void **provider_self);
};

struct weft_task_api {
    size_t size;

    /* Runs `run` on a thread of its own, once the previous generation has drained, or at once if it
     * has. Call it from `start` or later. The host cancels and joins the task before a successor
     * starts, and calls `run` again if that fails (since ABI 1.1); the handle lives until `destroy`.
     * `name`, for messages, is copied. */
    weft_task *(*spawn)(weft_plugin *plugin, const char *name, void (*run)(void *context, weft_task *task),
                        void *context);

    /* True once `run` should return. Ask at least every second or so. */
    bool (*cancelled)(const weft_task *task);

    /* On the task's own thread: waits until the time is up, or the task is woken or cancelled. False
     * when it is cancelled. */
    bool (*sleep)(weft_task *task, uint32_t milliseconds);

    /* Ends the task's present sleep, or else its next one. From any thread. */
    void (*wake)(weft_task *task);
};

#endif
