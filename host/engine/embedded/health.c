#include "host/engine/embedded/health.h"

#include "hooks/logger.h"
#include "hooks/thread.h"

/* Longer than RocksDB waits before it tries a failed compaction again. */
enum { LAPSE_SHOWN_MS = 8000 };

weft_status health_note_damage(storage_health *self, const char *what, weft_error *error) {
    weft_error_set(error, WEFT_FAILED, "the data is damaged: %s; stop the host, and " DAMAGE_ADVICE, what);
    pthread_mutex_lock(&self->lock);
    if (!atomic_exchange(&self->damaged, true)) {
        self->damage = *error;
        say(WEFT_ERROR, "%s", error->message);
    }
    pthread_mutex_unlock(&self->lock);
    return WEFT_FAILED;
}

static bool tells_of_damage(const weft_error *error) {
    return strstr(error->message, "Corruption: ") || strstr(error->message, ".sst: No such file");
}

weft_status health_note(storage_health *self, weft_error *error) {
    if (tells_of_damage(error))
        return health_note_damage(self, error->message, error);
    pthread_mutex_lock(&self->lock);
    if (self->lapse_shown_until < deadline_after(0))
        say(WEFT_ERROR, "%s", error->message);
    self->lapse = *error;
    self->lapse_shown_until = deadline_after(LAPSE_SHOWN_MS);
    pthread_mutex_unlock(&self->lock);
    return error->status;
}

weft_status health_stop(storage_health *self, weft_error *error) {
    pthread_mutex_lock(&self->lock);
    if (!atomic_exchange(&self->stopped, true))
        say(WEFT_ERROR, "writes have stopped: %s", error->message);
    self->stop = *error;
    pthread_mutex_unlock(&self->lock);
    return tells_of_damage(error) ? health_note_damage(self, error->message, error) : error->status;
}

void health_resume(storage_health *self) {
    pthread_mutex_lock(&self->lock);
    atomic_store(&self->stopped, false);
    self->lapse_shown_until = 0;
    pthread_mutex_unlock(&self->lock);
    say(WEFT_INFO, "writes go on");
}

weft_status health_admit_write(storage_health *self, weft_error *error) {
    if (!atomic_load(&self->stopped))
        return WEFT_OK;
    pthread_mutex_lock(&self->lock);
    *error = self->stop;
    pthread_mutex_unlock(&self->lock);
    return error->status;
}

weft_status health_report(storage_health *self, bool with_lapses, weft_error *error) {
    weft_status status = WEFT_OK;
    pthread_mutex_lock(&self->lock);
    if (self->damaged)
        status = weft_fail(error, WEFT_FAILED, "%s%s", self->stopped ? "writes are refused, and " : "",
                           self->damage.message);
    else if (self->stopped)
        status = weft_fail(error, WEFT_FAILED,
                           "writes are refused: %s; they go on by themselves once that is mended",
                           self->stop.message);
    else if (with_lapses && deadline_after(0) < self->lapse_shown_until)
        status =
            weft_fail(error, WEFT_FAILED, "a moment ago: %s; check the disk, and the limit on open files",
                      self->lapse.message);
    pthread_mutex_unlock(&self->lock);
    return status;
}
