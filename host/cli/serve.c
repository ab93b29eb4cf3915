/* `weft serve`: the host's life. Each stage opens one thing, runs the next stage, and closes it. */
#include "hooks/logger.h"
#include "hooks/program.h"
#include "hooks/status.h"
#include "hooks/thread.h"
#include "host/cells/cells.h"
#include "host/cli/check_schema.h"
#include "host/cli/serve_guard.h"
#include "host/cli/serve_reload.h"
#include "host/release.h"
#include "host/store/commands.h"
#include "host/store/store.h"
#include "host/system/system.h"
#include "host/wire/server.h"

#include <errno.h>
#include <ftw.h>
#include <netinet/in.h>
#include <signal.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

/* The one client of a throwaway host. */
typedef struct visitor {
    weft_status (*visit)(void *context, const char *address, weft_error *error);
    void *context;
    const storage_settings *storage;
    weft_status status;
    weft_error *error;
} visitor;

typedef struct life {
    const char *path;
    visitor *visitor; /* Or NULL. */
    host_settings settings;
    draft *first; /* Until it is committed. */
} life;

static void on_stopping(void *context) {
    life *self = context;
    if (!self->visitor) {
        (void)sd_notify(0, "STOPPING=1");
        say(WEFT_INFO, "stopping");
    }
    guard_arm();
}

static void close_weaver(life *self) {
    if (self->first)
        weaver_discard(self->first);
    weft_error error;
    if (weaver_close(&error) != WEFT_OK)
        guard_give_up(error.message);
    guard_close();
}

static void *run_visitor(void *context) {
    visitor *self = context;
    self->status = self->visit(self->context, server_identify()->address, self->error);
    server_stop();
    return NULL;
}

static weft_status serve_clients(life *self) {
    server_events events = {self, reload_on_signal, on_stopping};
    if (!self->visitor) {
        say(WEFT_INFO, "weft %s listening on %s", WEFT_RELEASE, server_identify()->address);
        (void)sd_notify(0, "READY=1\nSTATUS=serving");
        server_run(events);
        return WEFT_OK;
    }
    pthread_t thread;
    thread_start(&thread, "visitor", run_visitor, self->visitor);
    server_run(events);
    (void)pthread_join(thread, NULL);
    return self->visitor->status;
}

static void describe_host(life *self) {
    const server_identity *identity = server_identify();
    system_host local = {self->settings.server->address, .cluster_name = identity->cluster_name,
                         .data_center = identity->data_center};
    /* The port is at the same place in an IPv6 address. */
    ((struct sockaddr_in *)&local.address)->sin_port = htons(identity->port);
    memcpy(local.id, store_engine()->host_id, sizeof local.id);
    system_set_local(&local);
}

static weft_status serve_with_storage(life *self, weft_error *error) {
    describe_host(self);
    storage_announce(self->settings.storage, self->settings.server->tls.certificate);
    draft *first = self->first;
    self->first = NULL;
    draft_check(first);
    /* The schema may have moved on since the file was right. */
    host_settings_log_notes(&self->settings, NULL);
    weft_buf changes = {0};
    weft_status status = weaver_commit(first, &changes, error);
    if (changes.len && !self->visitor)
        say(WEFT_INFO, "woven: %s", weft_buf_str(&changes));
    weft_buf_free(&changes);
    WEFT_TRY(status);
    WEFT_TRY(store_start(error));
    status = serve_clients(self);
    store_stop();
    return status;
}

static void offer_status_and_commands(life *self) {
    system_open();
    weaver_on_swap(system_follow_generation);
    system_add_status_table(&plugins_table, NULL);
    system_add_status_table(&join_points_table, NULL);
    host_command_add(&schema_call);
    host_command_add(&store_backup_command);
    host_command_add(&store_compact_command);
    host_command_add(&list_cells_command);
    host_command_add(&load_cells_command);
    reload_open(self->path, &self->settings, self->visitor);
}

/* Until the server takes SIGHUP over, one that is meant as a reload would end the process. */
static void mask_hangups(int how) {
    sigset_t hangup;
    (void)sigemptyset(&hangup);
    (void)sigaddset(&hangup, SIGHUP);
    (void)pthread_sigmask(how, &hangup, NULL);
}

/* Nothing is touched until the file is known to be right and the port is bound. */
static weft_status serve_with_settings(life *self, bool *storage_is_open, weft_error *error) {
    host_settings *settings = &self->settings;
    if (document_mistakes(settings->document)) {
        draft_check(self->first);
        size_t count = host_settings_print_notes(settings, false);
        if (access(self->path, F_OK) != 0 && errno == ENOENT)
            return weft_fail(error, WEFT_CONFIG,
                             "not started: write %s (an empty file will do), or name another with -c",
                             self->path);
        return weft_fail(error, WEFT_CONFIG, "not started, for %zu mistake%s", count, count == 1 ? "" : "s");
    }
    logger_configure(settings->log_level, settings->log_json);
    if (self->visitor) {
        settings->server = server_settings_throwaway(settings->server, &settings->arena);
        settings->storage = self->visitor->storage;
    }
    WEFT_TRY(server_listen(settings->server, error));
    mask_hangups(SIG_UNBLOCK);
    guard_open();
    offer_status_and_commands(self);
    weft_status status = storage_open(settings->storage, error);
    *storage_is_open = status == WEFT_OK;
    return *storage_is_open ? serve_with_storage(self, error) : status;
}

static weft_status serve(const char *path, visitor *guest, weft_error *error) {
    life self = {path, guest};
    mask_hangups(SIG_BLOCK);
    host_weaver_open();
    self.first = host_settings_read(path, &self.settings);
    bool storage_is_open = false;
    weft_status status = serve_with_settings(&self, &storage_is_open, error);
    close_weaver(&self);
    if (storage_is_open)
        store_close();
    server_close();
    host_settings_free(&self.settings);
    return status;
}

static int remove_one(const char *path, const struct stat *facts, int kind, struct FTW *walk) {
    return remove(path);
}

weft_status serve_throwaway(const char *config,
                            weft_status (*visit)(void *context, const char *address, weft_error *error),
                            void *context, weft_error *error) {
    enum { OPEN_FOLDERS = 8 };
    weft_arena arena = {0};
    char *folder = (char *)weft_arena_printf(&arena, "%s/weft-throwaway-XXXXXX", temporary_folder());
    weft_status status;
    if (mkdtemp(folder)) {
        document *scratch = document_parse(weft_arena_printf(&arena, "%s/weft.yaml", folder),
                                           weft_bytes_str("storage: {path: data, sync: periodic}"));
        visitor guest = {visit, context, storage_settings_read(document_root(scratch), &arena),
                         .error = error};
        status = serve(config, &guest, error);
        document_release(scratch);
        (void)nftw(folder, remove_one, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    } else {
        status = weft_fail(error, WEFT_FAILED, "cannot make a folder in %s: %s (set TMPDIR)",
                           temporary_folder(), strerror(errno));
    }
    weft_arena_free(&arena);
    return status;
}

static weft_status run(cli_call *call, weft_error *error) {
    return serve(host_settings_path(call), NULL, error);
}

static const cli_option options[] = {CONFIG_OPTION};

const cli_command serve_command = {
    .name = "serve",
    .usage = "[-c FILE]",
    .summary = "Run the host.",
    .details =
        "It logs to standard error, and says `listening on ADDRESS:PORT` when it is ready. SIGHUP reloads\n"
        "the file and its plugins. SIGTERM answers the requests under way, and exits.",
    .options = options,
    .option_count = WEFT_COUNT(options),
    .run = run,
};
