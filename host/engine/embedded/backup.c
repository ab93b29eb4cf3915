/* A backup: a data directory made from the open database, and read through before it is called good. */
#include "host/engine/embedded/database.h"

#include "host/engine/embedded/files/survey.h"
#include "host/engine/embedded/schema_copy.h"
#include "host/engine/embedded/wal.h"

static weft_status checkpoint(embedded *self, const char *path, weft_error *error) {
    weft_status status = database_enter(self, error);
    char *message = NULL;
    rocksdb_checkpoint_t *maker =
        status == WEFT_OK ? rocksdb_checkpoint_object_create(self->db, &message) : NULL;
    if (maker) {
        rocksdb_checkpoint_create(maker, path, 0, &message);
        rocksdb_checkpoint_object_destroy(maker);
    }
    database_leave(self);
    return status == WEFT_OK ? database_check(message, "copy the database", error) : status;
}

/* Its table files are links or copies, which nothing has read. A damaged one is kept, for `weft salvage`. */
static weft_status read_through(embedded *self, const char *folder, const data_directory *copy,
                                weft_error *error) {
    survey found, own = {.database = self->path};
    survey_take(&found, folder, copy, true);
    for (size_t i = 0; found.flaw_count && i < found.table_count; i++)
        survey_table(&own, found.tables[i]);
    weft_status status = found.flaw_count
                             ? weft_fail(error, WEFT_FAILED, "the copy is not whole: %s", found.flaws->text)
                             : WEFT_OK;
    for (size_t i = 0; i < own.flaw_count; i++)
        if (!own.flaws[i].open_failure)
            status = health_note_damage(&self->health, own.flaws[i].text, error);
    survey_free(&found);
    survey_free(&own);
    return status;
}

/* The label goes last, so that a backup which was cut short is refused and never taken for empty. */
static weft_status fill(embedded *self, const char *folder, const data_directory *copy, weft_arena *arena,
                        weft_error *error) {
    const char *path = weft_arena_printf(arena, "%s/db", folder);
    WEFT_TRY(checkpoint(self, path, error));
    (void)schema_copy_write(self, copy);
    WEFT_TRY(wal_note_copy(copy, path, error));
    WEFT_TRY(directory_label(copy, error));
    return read_through(self, folder, copy, error);
}

weft_status embedded_backup(engine *base, const char *folder, weft_error *error) {
    embedded *self = (embedded *)base;
    data_directory copy = {.partitioner = self->directory.partitioner, .restored = true, .has_synced = true};
    weft_arena arena = {0};
    weft_status status = health_admit_write(&self->health, error);
    status = status == WEFT_OK ? directory_make(folder, false, &copy, error) : status;
    if (status == WEFT_OK) {
        status = fill(self, folder, &copy, &arena, error);
        directory_close(&copy);
    }
    weft_arena_free(&arena);
    return status == WEFT_OK ? status : weft_fail(error, status, "backup to %s: %s", folder, error->message);
}
