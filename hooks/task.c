/* Tasks: an instance's background threads, which the host starts, cancels and joins. */
#include "hooks/call_stack.h"
#include "hooks/woven.h"

struct weft_task {
    weft_task *next;
    weft_plugin *owner;
    const char *name;
    void (*run)(void *context, weft_task *task);
    void *context;
    pthread_t thread;
    bool joinable, interrupted; /* Under the owner's lock. */
    atomic_bool cancelled;

    pthread_mutex_t lock; /* Over what follows. Taken after the owner's. */
    pthread_cond_t changed;
    bool woken, finished;
    bool runs_again; /* It was resumed before it had ended. */
};

static void announce(weft_task *task, bool *flag) {
    pthread_mutex_lock(&task->lock);
    *flag = true;
    pthread_cond_broadcast(&task->changed);
    pthread_mutex_unlock(&task->lock);
}

static bool finish(weft_task *task) {
    pthread_mutex_lock(&task->lock);
    bool finished = task->finished = !task->runs_again || task->cancelled;
    task->runs_again = false;
    pthread_cond_broadcast(&task->changed);
    pthread_mutex_unlock(&task->lock);
    return finished;
}

static void *run_task(void *context) {
    weft_task *task = context;
    do {
        plugin_enter_task(task->owner, task->name);
        task->run(task->context, task);
        plugin_leave();
    } while (!finish(task));
    return NULL;
}

static void launch(weft_task *task) {
    task->joinable = true;
    thread_start(&task->thread, task->owner->name, run_task, task);
}

static bool has_finished(weft_task *task, int64_t deadline) {
    pthread_mutex_lock(&task->lock);
    while (!task->finished && deadline && deadline_wait(&task->changed, &task->lock, deadline))
        continue;
    bool finished = task->finished;
    pthread_mutex_unlock(&task->lock);
    return finished;
}

/* Gives back the threads of finished tasks, and returns a task that still runs, or NULL. */
static weft_task *join_finished(weft_plugin *plugin) {
    weft_task *running = NULL;
    for (weft_task *task = plugin->tasks; task; task = task->next) {
        if (task->joinable && has_finished(task, 0)) {
            (void)pthread_join(task->thread, NULL);
            task->joinable = false;
        }
        running = task->joinable ? task : running;
    }
    return running;
}

static weft_task *spawn(weft_plugin *plugin, const char *name, void (*run)(void *context, weft_task *task),
                        void *context) {
    pthread_mutex_lock(&plugin->lock);
    join_finished(plugin);
    weft_task *task = WEFT_ARENA_NEW(&plugin->late_arena, weft_task, 1);
    task->next = plugin->tasks;
    task->owner = plugin;
    task->name = weft_arena_printf(&plugin->late_arena, "its task %s", name);
    task->run = run;
    task->context = context;
    task->interrupted = plugin->task_phase == TASKS_CANCELLED;
    task->cancelled = task->interrupted;
    pthread_mutex_init(&task->lock, NULL);
    pthread_cond_init(&task->changed, NULL);
    plugin->tasks = task;
    if (plugin->task_phase == TASKS_BEGUN)
        launch(task);
    pthread_mutex_unlock(&plugin->lock);
    return task;
}

static bool cancelled(const weft_task *task) {
    return task->cancelled;
}

static bool task_sleep(weft_task *task, uint32_t milliseconds) {
    int64_t deadline = deadline_after(milliseconds);
    pthread_mutex_lock(&task->lock);
    while (milliseconds && !task->woken && !task->cancelled &&
           deadline_wait(&task->changed, &task->lock, deadline))
        continue;
    task->woken = false;
    pthread_mutex_unlock(&task->lock);
    return !task->cancelled;
}

static void wake(weft_task *task) {
    announce(task, &task->woken);
}

const struct weft_task_api task_api = {
    .size = sizeof task_api, .spawn = spawn, .cancelled = cancelled, .sleep = task_sleep, .wake = wake};

void tasks_begin(weft_plugin *plugin) {
    pthread_mutex_lock(&plugin->lock);
    if (plugin->task_phase == TASKS_WAITING) {
        plugin->task_phase = TASKS_BEGUN;
        for (weft_task *task = plugin->tasks; task; task = task->next)
            launch(task);
    }
    pthread_mutex_unlock(&plugin->lock);
}

void tasks_cancel(weft_plugin *plugin) {
    pthread_mutex_lock(&plugin->lock);
    if (plugin->task_phase != TASKS_CANCELLED)
        plugin->phase_before_cancel = plugin->task_phase;
    plugin->task_phase = TASKS_CANCELLED;
    for (weft_task *task = plugin->tasks; task; task = task->next) {
        task->interrupted = !has_finished(task, 0);
        task->cancelled = true;
        wake(task);
    }
    pthread_mutex_unlock(&plugin->lock);
}

bool tasks_were_interrupted(weft_plugin *plugin) {
    bool found = false;
    pthread_mutex_lock(&plugin->lock);
    for (const weft_task *task = plugin->tasks; task && plugin->task_phase == TASKS_CANCELLED;
         task = task->next)
        found |= task->interrupted;
    pthread_mutex_unlock(&plugin->lock);
    return found;
}

/* One that still runs may have seen that it was cancelled, and so is run again once it returns. */
static void resume(weft_task *task) {
    pthread_mutex_lock(&task->lock);
    bool still_runs = task->runs_again = task->joinable && !task->finished;
    task->finished = false;
    task->cancelled = false;
    pthread_mutex_unlock(&task->lock);
    if (still_runs)
        return;
    if (task->joinable)
        (void)pthread_join(task->thread, NULL);
    if (task->owner->task_phase == TASKS_BEGUN)
        launch(task);
}

void tasks_resume(weft_plugin *plugin) {
    pthread_mutex_lock(&plugin->lock);
    if (plugin->task_phase == TASKS_CANCELLED) {
        plugin->task_phase = plugin->phase_before_cancel;
        for (weft_task *task = plugin->tasks; task; task = task->next)
            if (task->interrupted)
                resume(task);
    }
    pthread_mutex_unlock(&plugin->lock);
}

const char *tasks_join(weft_plugin *plugin, int64_t deadline) {
    for (;;) {
        pthread_mutex_lock(&plugin->lock);
        weft_task *running = plugin->task_phase == TASKS_CANCELLED ? join_finished(plugin) : NULL;
        pthread_mutex_unlock(&plugin->lock);
        if (!running || !has_finished(running, deadline))
            return running ? running->name : NULL;
    }
}

void tasks_free(weft_plugin *plugin) {
    for (weft_task *task = plugin->tasks; task; task = task->next) {
        pthread_mutex_destroy(&task->lock);
        pthread_cond_destroy(&task->changed);
    }
}
