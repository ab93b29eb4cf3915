/* One lock guards the workers and their scheduler, and nothing else is taken under it.
 *
 * While jobs wait, a timer on the loop ticks each millisecond. It adjusts how many workers are let in,
 * and collects finished jobs, so a worker with more to do need not wake the loop for each. */
#include "host/exec/workers.h"

#include "hooks/logger.h"
#include "hooks/thread.h"
#include "host/exec/pass_on.h"

#include <pthread.h>
#include <signal.h>

enum {
    BRISK = 8,          /* Jobs that a worker takes in a tick, unless they block. */
    DELIVERY_SIZE = 64, /* Finished jobs for which it is worth waking the loop. */
    STACK_SIZE = 8 << 20,
    USUAL_WORKERS = 128,
    USUAL_IF_BLOCKING = 512, /* The more writes wait, the more of them share each request. */
};

typedef struct worker {
    struct worker *next, *next_idle;
    pthread_t thread;
    pthread_cond_t wake;
    bool idle;
} worker;

static struct {
    pthread_mutex_t lock;
    scheduler jobs;
    bool unsent; /* Some requests to the cluster may not have been sent: a worker had more to do. */

    sigset_t signal_mask; /* The loop's, for workers that other threads hire. */
    worker *workers;
    worker *idle; /* The latest first, whose cache is warm. */
    size_t awake;
    size_t least, allowed; /* How many may be awake... */
    size_t blocked;        /* ...besides these, whose jobs have waited for the network. */
    bool blocking, closing, ticking;

    uint64_t tick;
    size_t taken; /* Jobs started in this tick... */
    size_t stuck; /* ...and running ones that were started before it. */

    uv_timer_t timer;
    uv_async_t wakeup;
    void (*deliver)(job_queue finished);
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Whether this worker's job counts as `blocked`. */
static _Thread_local bool has_blocked;

/* Jobs keep the places that they had before limits.workers was lowered. */
static size_t at_most(size_t wanted) {
    size_t places = pool.jobs.busy + pool.jobs.away > pool.jobs.bulkheads.workers
                        ? pool.jobs.busy + pool.jobs.away
                        : pool.jobs.bulkheads.workers;
    return wanted < places ? wanted : places;
}

static size_t awake_limit(void) {
    return at_most(pool.allowed + pool.blocked);
}

static bool hire(void);

/* Whether this worker may take a job that could block: while any is away, one thread must stay free. */
static bool has_spare(void) {
    return !pool.jobs.away || pool.idle || pool.awake > pool.jobs.busy + 1 || hire();
}

static job *take_job(void) {
    job *taken = NULL;
    while (!taken && scheduler_has_work(&pool.jobs) && pool.awake <= awake_limit() &&
           (pool.jobs.answered.first || has_spare()))
        taken = scheduler_take(&pool.jobs);
    pool.taken += taken != NULL;
    return taken;
}

/* Returns the job if it is to be parked, which must wait until the lock is free. */
static job *return_job(job *done, uint64_t started) {
    pool.stuck -= started != pool.tick;
    pool.blocked -= has_blocked;
    has_blocked = false;
    pool.unsent |= done->awaits_answer;
    if (done->postponed && !pool.ticking)
        (void)uv_async_send(&pool.wakeup);
    scheduler_return(&pool.jobs, done);
    return done->awaits_answer || done->awaits_disk ? done : NULL;
}

static void rest(worker *self) {
    self->idle = true;
    self->next_idle = pool.idle;
    pool.idle = self;
    pool.awake--;
    while (self->idle && !pool.closing)
        pthread_cond_wait(&self->wake, &pool.lock);
}

static void rouse_workers(void);

static void on_wait(void) {
    if (has_blocked)
        return;
    has_blocked = true;
    pthread_mutex_lock(&pool.lock);
    pool.blocked++;
    rouse_workers();
    pthread_mutex_unlock(&pool.lock);
}

static void on_answered(void *context) {
    pthread_mutex_lock(&pool.lock);
    scheduler_answered(&pool.jobs, context);
    rouse_workers();
    if (!pool.ticking) /* The workers that are awake may all be stuck. */
        (void)uv_async_send(&pool.wakeup);
    pthread_mutex_unlock(&pool.lock);
}

static bool take_unsent(void) {
    bool unsent = pool.unsent;
    pool.unsent = false;
    return unsent;
}

static void park(job *done) {
    if (done->awaits_answer)
        pass_on_when_answered(done, on_answered, done);
    else
        store_when_durable(&done->link);
}

static void *work(void *context) {
    (void)pthread_setname_np(pthread_self(), "weft-worker");
    (void)pthread_sigmask(SIG_SETMASK, &pool.signal_mask, NULL);
    pthread_mutex_lock(&pool.lock);
    if (pool.blocking) {
        thread_on_wait(on_wait);
        /* Woken with an answer, it lets the thread that has more of them go on. */
        (void)pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
    }
    job *to_park = NULL;
    bool to_ring = false;
    while (!pool.closing || to_park) {
        job *next = take_job();
        bool to_send = !next && take_unsent();
        if (!next && !to_park && !to_ring && !to_send) {
            rest(context);
            continue;
        }
        uint64_t started = pool.tick;
        pthread_mutex_unlock(&pool.lock);
        if (to_send)
            pass_on_push();
        if (to_park)
            park(to_park);
        if (to_ring)
            (void)uv_async_send(&pool.wakeup);
        if (next)
            next->run(next);
        pthread_mutex_lock(&pool.lock);
        to_park = next ? return_job(next, started) : NULL;
        to_ring = next && pool.jobs.finished_count &&
                  (!scheduler_has_work(&pool.jobs) || pool.jobs.finished_count >= DELIVERY_SIZE);
    }
    pthread_mutex_unlock(&pool.lock);
    return NULL;
}

static bool hire(void) {
    worker *hired = WEFT_NEW(worker, 1);
    pthread_cond_init(&hired->wake, NULL);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int failure = pthread_create(&hired->thread, &attributes, work, hired);
    pthread_attr_destroy(&attributes);
    if (failure) {
        say(WEFT_WARNING, "cannot start more than %zu workers: %s", pool.awake, strerror(failure));
        pool.jobs.bulkheads.workers = pool.awake > 2 ? pool.awake : 2;
        free(hired);
        return false;
    }
    hired->next = pool.workers;
    pool.workers = hired;
    pool.awake++;
    return true;
}

static void rouse_workers(void) {
    while (scheduler_has_work(&pool.jobs) && pool.awake < awake_limit() &&
           pool.awake - pool.jobs.busy < pool.jobs.waiting) {
        worker *sleeper = pool.idle;
        if (sleeper) {
            pool.idle = sleeper->next_idle;
            sleeper->idle = false;
            pool.awake++;
            pthread_cond_signal(&sleeper->wake);
        } else if (!hire()) {
            return;
        }
    }
}

/* Lets in more workers after a slow tick, and after a brisk one sends half of the extra ones away. */
static void adjust(void) {
    size_t needed = pool.least + pool.stuck;
    if (scheduler_has_work(&pool.jobs) && pool.taken < BRISK * pool.least)
        needed = pool.allowed + 1 + pool.stuck / 4;
    else if (pool.allowed > needed)
        needed += (pool.allowed - needed) / 2;
    pool.allowed = at_most(needed);
    pool.tick++;
    pool.taken = 0;
    pool.stuck = pool.jobs.busy;
}

static void on_tick(uv_timer_t *timer);

/* It runs while anything is left to it, or may be: a job that ends can put its lane back in line. */
static void set_timer(void) {
    bool needed = pool.jobs.first || pool.jobs.answered.first || pool.unsent || pool.jobs.finished.first ||
                  pool.jobs.bulkheads.postponed || (pool.jobs.waiting && (pool.jobs.busy || pool.jobs.away));
    if (needed && !pool.ticking)
        (void)uv_timer_start(&pool.timer, on_tick, 1, 1);
    else if (!needed && pool.ticking)
        (void)uv_timer_stop(&pool.timer);
    pool.ticking = needed;
}

static void collect(void) {
    pthread_mutex_lock(&pool.lock);
    job_queue finished = pool.jobs.finished;
    pool.jobs.finished = (job_queue){0};
    pool.jobs.finished_count = 0;
    set_timer();
    pthread_mutex_unlock(&pool.lock);

    job_queue replies = {0}, reports = {0};
    for (job *done; (done = job_queue_take(&finished));)
        job_queue_add(done->awaits_report ? &reports : &replies, done);
    workers_submit(reports);
    if (replies.first)
        pool.deliver(replies);
}

static void on_tick(uv_timer_t *timer) {
    pthread_mutex_lock(&pool.lock);
    bulkheads_review(&pool.jobs.bulkheads);
    adjust();
    rouse_workers();
    bool to_send = take_unsent();
    pthread_mutex_unlock(&pool.lock);
    if (to_send)
        pass_on_push();
    collect();
}

/* Ends a change to the line, which began by taking the lock. */
static void start_work(void) {
    rouse_workers();
    set_timer();
    pthread_mutex_unlock(&pool.lock);
}

static void on_wakeup(uv_async_t *wakeup) {
    collect();
}

static void on_durable(parked *list, const weft_error *failure) {
    for (parked *each = list; failure && each; each = each->next)
        job_lose((job *)each, failure);
    pthread_mutex_lock(&pool.lock);
    job_queue released = {(job *)list};
    for (job *done; (done = job_queue_take(&released));)
        if (done->nested)
            (void)sem_post(done->nested);
        else
            scheduler_finish(&pool.jobs, done);
    /* Under the lock, or the loop could deliver these and close the wakeup first. */
    (void)uv_async_send(&pool.wakeup);
    pthread_mutex_unlock(&pool.lock);
}

void workers_submit(job_queue jobs) {
    if (!jobs.first)
        return;
    pthread_mutex_lock(&pool.lock);
    for (job *next; (next = job_queue_take(&jobs));)
        scheduler_add(&pool.jobs, next);
    start_work();
}

void workers_run_nested(job *self) {
    sem_t lasts;
    (void)sem_init(&lasts, 0, 0);
    self->nested = &lasts;
    job_execute(self);
    if (self->awaits_disk) {
        store_when_durable(&self->link);
        on_wait();
        (void)deadline_take(&lasts, 0);
    }
    if (self->awaits_report)
        job_report(self);
    self->nested = NULL;
    (void)sem_destroy(&lasts);
}

bool workers_admit(job *self, bulkhead_key wanted) {
    if (self->nested)
        return true;
    pthread_mutex_lock(&pool.lock);
    bool admitted = bulkheads_enter(&pool.jobs.bulkheads, self, wanted);
    rouse_workers();
    pthread_mutex_unlock(&pool.lock);
    return admitted;
}

void workers_relieve(lane *relieved, size_t bytes) {
    pthread_mutex_lock(&pool.lock);
    scheduler_relieve(&pool.jobs, relieved, bytes);
    start_work();
}

void workers_resize(size_t workers, bool blocking) {
    if (!workers)
        workers = blocking ? USUAL_IF_BLOCKING : USUAL_WORKERS;
    size_t cores = uv_available_parallelism();
    if (blocking) /* The threads that read and write the network have as much to do. */
        cores = (cores + 1) / 2;
    pthread_mutex_lock(&pool.lock);
    pool.jobs.bulkheads.workers = workers;
    pool.jobs.bulkheads.cores = uv_available_parallelism();
    pool.blocking = blocking;
    pool.allowed = pool.least = cores > workers ? workers : cores;
    pthread_mutex_unlock(&pool.lock);
}

void workers_open(uv_loop_t *loop, void (*deliver)(job_queue finished)) {
    pool.deliver = deliver;
    pool.closing = pool.ticking = false;
    (void)pthread_sigmask(SIG_SETMASK, NULL, &pool.signal_mask);
    (void)uv_timer_init(loop, &pool.timer);
    (void)uv_async_init(loop, &pool.wakeup, on_wakeup);
    store_on_durable(on_durable);
}

void workers_close(void) {
    pthread_mutex_lock(&pool.lock);
    pool.closing = true;
    for (worker *each = pool.workers; each; each = each->next)
        pthread_cond_signal(&each->wake);
    pthread_mutex_unlock(&pool.lock);
    while (pool.workers) {
        worker *gone = pool.workers;
        pool.workers = gone->next;
        pthread_join(gone->thread, NULL);
        pthread_cond_destroy(&gone->wake);
        free(gone);
    }
    pool.idle = NULL;
    pool.awake = 0;
    uv_close((uv_handle_t *)&pool.timer, NULL);
    uv_close((uv_handle_t *)&pool.wakeup, NULL);
}
