/* A reload: read the file, refuse it whole or put it into effect, and log one line either way. */
#include "host/server/reload.h"

#include "hooks/call_stack.h"
#include "hooks/logger.h"
#include "hooks/periodic.h"
#include "host/model/clock.h"
#include "host/release.h"
#include "host/store/command.h"
#include "host/store/selection.h"
#include "host/system/system.h"
#include "host/wire/listener.h"
#include "host/wire/ports.h"

#include <inttypes.h>
#include <systemd/sd-daemon.h>

static struct {
    const char *path;
    const host_settings *started;
    int64_t started_at;
    bool throwaway;
    periodic reloader;
    atomic_bool signalled;
} host;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Over `record`. Takes no other. */
static pthread_cond_t turn_ended = PTHREAD_COND_INITIALIZER;
static struct record {
    bool under_way;
    uint64_t running_hash;
    int64_t done, refused, last_at;
    weft_error last; /* The last line logged, whatever its status. */
} record;

/* One reload has three waits of a timeout each, so one that takes much longer is stuck in a plugin. */
static bool take_turn(void) {
    int64_t deadline = deadline_after(4 * weaver_timeout());
    pthread_mutex_lock(&lock);
    while (record.under_way && deadline_wait(&turn_ended, &lock, deadline))
        continue;
    bool taken = !record.under_way;
    record.under_way = true;
    pthread_mutex_unlock(&lock);
    return taken;
}

static void end_turn(void) {
    pthread_mutex_lock(&lock);
    record.under_way = false;
    pthread_cond_broadcast(&turn_ended);
    pthread_mutex_unlock(&lock);
}

static void list_mistakes(host_settings *wanted, weft_buf *out) {
    note *notes;
    size_t count = document_take_notes(wanted->document, &notes, &wanted->arena);
    for (size_t i = 0, listed = 0; i < count; i++)
        if (!notes[i].doubt)
            weft_buf_printf(out, "%s%s", listed++ ? "; " : "", notes[i].text);
}

static uint64_t present_generation(void) {
    generation *held = generation_acquire();
    uint64_t number = generation_number(held);
    generation_release(held);
    return number;
}

static weft_status commit(draft *next, weft_buf *changes, weft_error *error) {
    weft_status status = ports_bind(draft_generation(next), error);
    if (status == WEFT_OK)
        status = weaver_commit(next, changes, error);
    else
        weaver_discard(next);
    if (status != WEFT_OK)
        listener_release_ports();
    return status;
}

/* Appends what changed, or why nothing has. `warnings` may be NULL. */
static bool apply(draft *next, host_settings *wanted, weft_buf *out, weft_buf *warnings) {
    draft_check(next);
    if (!document_mistakes(wanted->document)) /* A mistaken setting reads as its default. */
        host_settings_compare(host.started, wanted);
    if (document_mistakes(wanted->document)) {
        weaver_discard(next);
        list_mistakes(wanted, out);
        return false;
    }
    host_settings_log_notes(wanted, warnings);
    weft_error error;
    weft_status status = storage_try_login(wanted->storage, &error);
    if (status != WEFT_OK)
        weaver_discard(next);
    if (status != WEFT_OK || commit(next, out, &error) != WEFT_OK) {
        weft_buf_add_str(out, error.message);
        return false;
    }
    listener_update(wanted->listener);
    storage_announce(wanted->storage, wanted->listener->tls.certificate);
    weft_buf_printf(out, "%s (generation %" PRIu64 ")", out->len ? "" : "no plugin changed",
                    present_generation());
    if (selection_await_hosts(&error) != WEFT_OK)
        weft_buf_printf(out, "; other hosts may still pass on what is now selected: %s", error.message);
    weft_buf delay = {0};
    if (weaver_describe_delay(&delay))
        weft_buf_printf(out, "; %s", weft_buf_str(&delay));
    weft_buf_free(&delay);
    return true;
}

/* Records and logs the outcome, frees `words`, and leaves the line in `outcome` whatever it is. */
static weft_status conclude(bool done, uint64_t hash, weft_buf *words, weft_error *outcome) {
    const char *heading = done ? "reloaded" : "reload refused";
    weft_buf escaped = {0}; /* A file's name, or a plugin's words, need not be UTF-8. */
    logger_escape(weft_buf_bytes(words), &escaped);
    weft_error_set(outcome, done ? WEFT_OK : WEFT_INVALID, "%s: %s", heading, weft_buf_str(&escaped));
    weft_buf_free(&escaped);
    pthread_mutex_lock(&lock);
    record.running_hash = done ? hash : record.running_hash;
    *(done ? &record.done : &record.refused) += 1;
    record.last = *outcome;
    record.last_at = clock_microseconds() / 1000;
    pthread_mutex_unlock(&lock);
    say(done ? WEFT_INFO : WEFT_ERROR, "%s: %s", heading, weft_buf_str(words));
    weft_buf_free(words);
    return outcome->status;
}

static weft_status reload(weft_buf *warnings, weft_error *outcome) {
    weft_buf words = {0};
    if (host.throwaway)
        return weft_fail(outcome, WEFT_INVALID, "a throwaway host does not reload");
    if (!take_turn()) {
        weft_buf_add_str(&words, "the one before has not ended: ");
        if (!watchdog_describe_hang(NULL, &words))
            weft_buf_add_str(&words, "try again");
        return conclude(false, 0, &words, outcome);
    }
    (void)sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%" PRId64, deadline_after(0) * 1000 + 999);
    host_settings wanted;
    bool done = apply(host_settings_read(host.path, &wanted), &wanted, &words, warnings);
    if (done)
        logger_configure(wanted.log_level, wanted.log_json);
    bool is_short = done && weaver_describe_failure(&words);
    weft_status status = conclude(done, document_hash(wanted.document), &words, outcome);
    if (is_short)
        status = outcome->status = WEFT_INVALID;
    host_settings_free(&wanted);
    (void)sd_notifyf(0, "READY=1\nSTATUS=%s", done ? "serving" : "serving; the last reload was refused");
    end_turn();
    return status;
}

static int64_t reload_if_signalled(void *unused) {
    weft_error outcome;
    if (atomic_exchange(&host.signalled, false))
        (void)reload(NULL, &outcome);
    return INT32_MAX;
}

void reload_on_signal(void) {
    host.signalled = true;
    periodic_wake(&host.reloader);
}

void reload_close(void) {
    periodic_stop(&host.reloader);
}

static weft_status run_reload(void *self, weft_call *call, weft_output *output, weft_error *error) {
    if (call->argument_count)
        return weft_fail(error, WEFT_USAGE, "reload takes no arguments");
    request_leave_generation(call->request);
    weft_buf warnings = {0};
    weft_status status = reload(&warnings, error);
    if (status == WEFT_OK) {
        output_api.text(output, error->message);
        output_api.text(output, warnings.len ? weft_buf_str(&warnings) : NULL);
    }
    weft_buf_free(&warnings);
    return status;
}

static const weft_heading reload_headings[] = {{"result", WEFT_TEXT}, {"warnings", WEFT_TEXT}};

static const host_command reload_call = {{sizeof(weft_command), "reload", "",
                                          "Read the YAML and the plugins again", reload_headings,
                                          WEFT_COUNT(reload_headings), run_reload},
                                         ACCESS_ADMIN};

static void put_problem(weft_output *output, const struct record *seen) {
    weft_buf problem = {0};
    if (!weaver_describe_delay(&problem) && !watchdog_describe_hang(NULL, &problem) &&
        seen->last.status != WEFT_OK)
        weft_buf_add_str(&problem, "the last reload was refused: mend the cause, and reload again");
    output_api.text(output, problem.len ? weft_buf_str(&problem) : NULL);
    weft_buf_free(&problem);
}

static weft_status fill_host(void *self, weft_output *output, weft_error *error) {
    pthread_mutex_lock(&lock);
    struct record seen = record;
    pthread_mutex_unlock(&lock);
    document *on_disk = document_load(host.path);
    bool differs = document_mistakes(on_disk) || document_hash(on_disk) != seen.running_hash;
    document_release(on_disk);
    weft_buf path = {0};
    logger_escape(weft_bytes_str(host.path), &path);

    output_api.text(output, listener_identify()->address);
    output_api.text(output, WEFT_RELEASE);
    output_api.integer(output, host.started_at);
    output_api.text(output, weft_buf_str(&path));
    output_api.integer(output, differs);
    output_api.integer(output, (int64_t)present_generation());
    output_api.integer(output, seen.done);
    output_api.integer(output, seen.refused);
    output_api.text(output, seen.last_at ? seen.last.message : NULL);
    if (seen.last_at)
        output_api.integer(output, seen.last_at);
    else
        output_api.value(output, WEFT_NULL);
    put_problem(output, &seen);
    weft_buf_free(&path);
    return WEFT_OK;
}

static const weft_heading host_headings[] = {
    {"address", WEFT_TEXT},           {"version", WEFT_TEXT},
    {"started_at", WEFT_TIMESTAMP},   {"config", WEFT_TEXT},
    {"config_differs", WEFT_BOOLEAN}, {"generation", WEFT_BIGINT},
    {"reloads", WEFT_BIGINT},         {"reloads_refused", WEFT_BIGINT},
    {"last_reload", WEFT_TEXT},       {"last_reload_at", WEFT_TIMESTAMP},
    {"problem", WEFT_TEXT},
};

static const weft_status_table host_table = {sizeof host_table,         "host", host_headings,
                                             WEFT_COUNT(host_headings), 1,      fill_host};

void reload_open(const char *path, const host_settings *started, bool throwaway) {
    host.path = path;
    host.started = started;
    host.started_at = clock_microseconds() / 1000;
    host.throwaway = throwaway;
    record.running_hash = document_hash(started->document);
    host_command_add(&reload_call);
    system_add_status_table(&host_table, NULL);
    periodic_start(&host.reloader, "weft-reload", reload_if_signalled, NULL);
}
