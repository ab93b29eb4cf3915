/* The worker pool. One lock guards all of it, and nothing else is taken under that.
 *
 * While jobs wait, a timer on the loop ticks each millisecond. It adjusts how many workers are let in,
 * and collects finished jobs, so a worker with more to do need not wake the loop for each.
 *
 * A job that awaits an answer from the engine has no thread, but keeps its place among the workers and in
 * its lane's share. So there is a worker to finish it even if all others wait for its locks. */
#include "host/wire/pool.h"

#include "hooks/logger.h"
#include "hooks/thread.h"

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
    lane *first, *last; /* The line of lanes that have a job to start. */
    job_queue answered;
    size_t waiting; /* Jobs in all lanes, and in `answered`. */
    size_t away;    /* Jobs that await an answer, or are in `answered`. */
    bool unsent;    /* Some of those may not have been sent: a worker had more to do. */
    job_queue finished;
    size_t finished_count;

    sigset_t signal_mask; /* The loop's, for workers that other threads hire. */
    worker *workers;
    worker *idle; /* The latest first, whose cache is warm. */
    size_t awake;
    size_t least, allowed, most; /* How many may be awake... */
    size_t blocked;              /* ...besides these, whose jobs have waited for the network. */
    bool blocking, closing, ticking;

    uint64_t tick;
    size_t taken; /* Jobs started in this tick... */
    size_t busy;  /* ...jobs running... */
    size_t stuck; /* ...and those of them that were started before it. */

    uv_timer_t timer;
    uv_async_t doorbell;
    void (*deliver)(job_queue finished);
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Whether this worker's job counts as `blocked`. */
static _Thread_local bool has_blocked;

void job_queue_add(job_queue *queue, job *item) {
    item->link.next = NULL;
    if (queue->first)
        queue->last->link.next = &item->link;
    else
        queue->first = item;
    queue->last = item;
}

job *job_queue_take(job_queue *queue) {
    job *item = queue->first;
    if (item)
        queue->first = (job *)item->link.next;
    return item;
}

/* A report holds a generation, for which a reload may be waiting: so neither the lane's backlog nor its
 * requests can hold one back. */
static job_queue *startable(lane *from) {
    size_t share = from->serial ? 1 : pool.most / 2;
    if (from->reports.first && from->running <= share)
        return &from->reports;
    if (from->requests.first && from->running < share && from->backlog < LANE_BACKLOG)
        return &from->requests;
    return NULL;
}

static void line_up(lane *candidate) {
    if (candidate->in_line || !startable(candidate))
        return;
    candidate->in_line = true;
    candidate->next = NULL;
    *(pool.first ? &pool.last->next : &pool.first) = candidate;
    pool.last = candidate;
}

/* Jobs keep the places that they had before `most` was lowered. */
static size_t at_most(size_t wanted) {
    size_t places = pool.busy + pool.away > pool.most ? pool.busy + pool.away : pool.most;
    return wanted < places ? wanted : places;
}

static size_t awake_limit(void) {
    return at_most(pool.allowed + pool.blocked);
}

static bool has_work(void) {
    return pool.answered.first || (pool.first && pool.busy + pool.away < pool.most);
}

static job *start_job(job *taken) {
    pool.waiting--;
    pool.taken++;
    pool.busy++;
    return taken;
}

static bool hire(void);

/* Whether this worker may take a job that could block: while any is away, one thread must stay free. */
static bool has_spare(void) {
    return !pool.away || pool.idle || pool.awake > pool.busy + 1 || hire();
}

static job *take_job(void) {
    while (has_work() && pool.awake <= awake_limit()) {
        if (pool.answered.first) {
            pool.away--;
            return start_job(job_queue_take(&pool.answered));
        }
        if (!has_spare())
            break;
        lane *turn = pool.first;
        pool.first = turn->next;
        turn->in_line = false;
        job_queue *queue = startable(turn);
        if (!queue)
            continue;
        job *taken = job_queue_take(queue);
        turn->running++;
        line_up(turn);
        return start_job(taken);
    }
    return NULL;
}

static void add_finished(job *done) {
    done->lane->backlog += done->reply.len;
    done->backlog += done->reply.len;
    job_queue_add(&pool.finished, done);
    pool.finished_count++;
}

/* Returns the job if it is to be parked, which must wait until the lock is free. */
static job *finish_job(job *done, uint64_t started) {
    pool.busy--;
    pool.stuck -= started != pool.tick;
    pool.blocked -= has_blocked;
    has_blocked = false;
    if (done->awaits_answer) {
        pool.away++;
        pool.unsent = true;
        return done;
    }
    done->lane->running--;
    if (!done->awaits_disk)
        add_finished(done);
    line_up(done->lane);
    return done->awaits_disk ? done : NULL;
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
    job *answered = context;
    answered->run = job_resume;
    pthread_mutex_lock(&pool.lock);
    job_queue_add(&pool.answered, answered);
    pool.waiting++;
    rouse_workers();
    if (!pool.ticking) /* The workers that are awake may all be stuck. */
        (void)uv_async_send(&pool.doorbell);
    pthread_mutex_unlock(&pool.lock);
}

static bool take_unsent(void) {
    bool unsent = pool.unsent;
    pool.unsent = false;
    return unsent;
}

static void park(job *done) {
    if (done->awaits_answer)
        store_when_answered(&done->request, on_answered, done);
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
            store_send_deferred();
        if (to_park)
            park(to_park);
        if (to_ring)
            (void)uv_async_send(&pool.doorbell);
        if (next)
            next->run(next);
        pthread_mutex_lock(&pool.lock);
        to_park = next ? finish_job(next, started) : NULL;
        to_ring = next && pool.finished_count && (!has_work() || pool.finished_count >= DELIVERY_SIZE);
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
        pool.most = pool.awake > 2 ? pool.awake : 2;
        free(hired);
        return false;
    }
    hired->next = pool.workers;
    pool.workers = hired;
    pool.awake++;
    return true;
}

static void rouse_workers(void) {
    while (has_work() && pool.awake < awake_limit() && pool.awake - pool.busy < pool.waiting) {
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
    if (has_work() && pool.taken < BRISK * pool.least)
        needed = pool.allowed + 1 + pool.stuck / 4;
    else if (pool.allowed > needed)
        needed += (pool.allowed - needed) / 2;
    pool.allowed = at_most(needed);
    pool.tick++;
    pool.taken = 0;
    pool.stuck = pool.busy;
}

static void on_tick(uv_timer_t *timer);

/* It runs while anything is left to it, or may be: a job that ends can put its lane back in line. */
static void set_timer(void) {
    bool needed = pool.first || pool.answered.first || pool.unsent || pool.finished.first ||
                  (pool.waiting && (pool.busy || pool.away));
    if (needed && !pool.ticking)
        (void)uv_timer_start(&pool.timer, on_tick, 1, 1);
    else if (!needed && pool.ticking)
        (void)uv_timer_stop(&pool.timer);
    pool.ticking = needed;
}

static void collect(void) {
    pthread_mutex_lock(&pool.lock);
    job_queue finished = pool.finished;
    pool.finished = (job_queue){0};
    pool.finished_count = 0;
    set_timer();
    pthread_mutex_unlock(&pool.lock);

    job_queue replies = {0}, reports = {0};
    for (job *done; (done = job_queue_take(&finished));)
        job_queue_add(done->awaits_report ? &reports : &replies, done);
    pool_submit(reports);
    if (replies.first)
        pool.deliver(replies);
}

static void on_tick(uv_timer_t *timer) {
    pthread_mutex_lock(&pool.lock);
    adjust();
    rouse_workers();
    bool to_send = take_unsent();
    pthread_mutex_unlock(&pool.lock);
    if (to_send)
        store_send_deferred();
    collect();
}

/* Ends a change to the line, which began by taking the lock. */
static void start_work(void) {
    rouse_workers();
    set_timer();
    pthread_mutex_unlock(&pool.lock);
}

static void on_doorbell(uv_async_t *doorbell) {
    collect();
}

static void on_durable(parked *list, const weft_error *failure) {
    for (parked *each = list; failure && each; each = each->next)
        job_lose((job *)each, failure);
    pthread_mutex_lock(&pool.lock);
    job_queue released = {(job *)list};
    for (job *done; (done = job_queue_take(&released));) {
        done->awaits_disk = false;
        add_finished(done);
    }
    /* Under the lock, or the loop could deliver these and close the doorbell first. */
    (void)uv_async_send(&pool.doorbell);
    pthread_mutex_unlock(&pool.lock);
}

void pool_submit(job_queue jobs) {
    if (!jobs.first)
        return;
    pthread_mutex_lock(&pool.lock);
    for (job *next; (next = job_queue_take(&jobs));) {
        if (next->awaits_report)
            next->run = job_report;
        job_queue_add(next->awaits_report ? &next->lane->reports : &next->lane->requests, next);
        pool.waiting++;
        line_up(next->lane);
    }
    start_work();
}

void pool_relieve(lane *relieved, size_t bytes) {
    pthread_mutex_lock(&pool.lock);
    relieved->backlog -= bytes;
    line_up(relieved);
    start_work();
}

void pool_resize(size_t workers, bool blocking) {
    if (!workers)
        workers = blocking ? USUAL_IF_BLOCKING : USUAL_WORKERS;
    size_t cores = uv_available_parallelism();
    if (blocking) /* The threads that read and write the network have as much to do. */
        cores = (cores + 1) / 2;
    pthread_mutex_lock(&pool.lock);
    pool.most = workers;
    pool.blocking = blocking;
    pool.allowed = pool.least = cores > workers ? workers : cores;
    pthread_mutex_unlock(&pool.lock);
}

void pool_open(uv_loop_t *loop, void (*deliver)(job_queue finished)) {
    pool.deliver = deliver;
    pool.closing = pool.ticking = false;
    (void)pthread_sigmask(SIG_SETMASK, NULL, &pool.signal_mask);
    (void)uv_timer_init(loop, &pool.timer);
    (void)uv_async_init(loop, &pool.doorbell, on_doorbell);
    store_on_durable(on_durable);
}

void pool_close(void) {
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
    uv_close((uv_handle_t *)&pool.doorbell, NULL);
}
