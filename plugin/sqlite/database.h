/* One trigger's SQLite file, and the parts of the sink that have files of their own. */
#ifndef SQLITE_DATABASE_H
#define SQLITE_DATABASE_H

#include <sqlite3.h>
#include <sys/stat.h>
#include <weft/plugin.h>
#include <weft/sink_sql.h>

/* Every checkpoint, whoever makes it, changes this before it writes the file. */
typedef struct checkpoint_mark {
    uint32_t salts[2], frames_moved;
    bool has_frames; /* The WAL of these salts is not empty. */
    bool at_rest;    /* No checkpoint is under way. If one may be, the rest says nothing. */
    bool is_whole;   /* Nor has a reader cut one short, so the file can be read without its WAL. */
} checkpoint_mark;

typedef struct database {
    weft_plugin *plugin;
    const char *path;
    bool distrusted; /* The file may be a mixture of two. It outlasts a connection. */

    sqlite3 *connection;
    weft_task *task;
    weft_buf text;              /* Of the value being bound. */
    struct stat file;           /* As last seen. */
    struct stat wal, wal_index; /* Those that the connection has open. */
    checkpoint_mark mark;       /* From just before `file` was seen. */
    int64_t file_time;          /* Of the latest change that was in the file itself, without its WAL. */
    struct stat unreadable;     /* The file when that could not be read. */
} database;

/* file.c. The first three serve the sink. */

weft_status file_open(void *context, weft_link *link, weft_error *error);
weft_status file_probe(void *context, weft_error *error);
void file_close(void *context);

/* Fails if the file or its WAL has been removed, replaced or overwritten. */
weft_status file_check(database *self, weft_error *error);

/* Fills in `error` with the connection's. */
weft_status database_failure(database *self, weft_error *error);
weft_status database_execute(database *self, const char *statements, weft_error *error);

/* Runs a query for one number, which is left as it is if there is no row. Returns SQLite's result. */
int database_select(sqlite3 *connection, const char *query, int64_t *number);

/* triggers.c. All but the last are the dialect's. */

weft_status search_add(void *context, const char *table, const char *const *columns,
                       const weft_type *const *types, size_t count, weft_error *error);
weft_status search_drop(void *context, const char *table, weft_error *error);
weft_status search_refresh(void *context, const char *table, weft_error *error);
weft_status search_find(void *context, const char *table, bool *whole, weft_error *error);
weft_status search_count(void *context, const char *table, bool *whole, weft_error *error);

weft_status guard_add(void *context, const char *table, const char *mirror, const char *const *columns,
                      size_t count, weft_error *error);
weft_status guard_find(void *context, const char *table, weft_sql_guard *found, weft_error *error);

/* An authorizer under which guards note nothing. */
int guard_authorize(void *context, int action, const char *table, const char *column, const char *schema,
                    const char *trigger);

#endif
