/* The handles that a plugin meets, and the table through which it calls the host. A call reads
 * `weft->object->verb(...)`; the header named beside each object describes its verbs. */
#ifndef WEFT_API_H
#define WEFT_API_H

#include <weft/arena.h>
#include <weft/bytes.h>
#include <weft/error.h>

/* A host loads a plugin of its own major version whose minor version is not above its own. */
#define WEFT_ABI_MAJOR 1
#define WEFT_ABI_MINOR 1

typedef struct weft_plugin weft_plugin;     /* One instance of a plugin. It lives until `destroy`. */
typedef struct weft_node weft_node;         /* A node of the YAML file. */
typedef struct weft_type weft_type;         /* A CQL type. */
typedef struct weft_column weft_column;     /* A column of one version of a table. */
typedef struct weft_table weft_table;       /* One version of a table's definition. */
typedef struct weft_row weft_row;           /* A row's live values at one moment. */
typedef struct weft_mutation weft_mutation; /* What a client asks to write. */
typedef struct weft_change weft_change;     /* What really happened to a row. */
typedef struct weft_ddl weft_ddl;           /* A CREATE, ALTER, DROP or TRUNCATE. */
typedef struct weft_expr weft_expr;         /* A column, or functions of columns. */
typedef struct weft_query weft_query;       /* A SELECT that is looking for a cursor. */
typedef struct weft_view weft_view;         /* The committed data, for reading. */
typedef struct weft_batch weft_batch;       /* A plugin's writes that land together. */
typedef struct weft_log weft_log;           /* A durable queue; for messages see plugin->say. */
typedef struct weft_watch weft_watch;       /* A claim to have seen every change of a table. */
typedef struct weft_task weft_task;         /* Background work. */
typedef struct weft_call weft_call;         /* One step of a command. */
typedef struct weft_output weft_output;     /* The rows of a command or of a status table. */
typedef struct weft_reading weft_reading;   /* A client's look at one table. */
typedef struct weft_session weft_session;   /* A client of a plugin's listener. */
typedef struct weft_around weft_around;     /* A call that around advice has wrapped. */
typedef struct weft_request weft_request;   /* A statement or a batch, from start to end. */
typedef struct weft_write weft_write;       /* A client's batch, with all that plugins have made of it. */

typedef struct weft_api {
    size_t size;
    const struct weft_plugin_api *plugin;     /* instance.h */
    const struct weft_service_api *service;   /* instance.h */
    const struct weft_task_api *task;         /* instance.h */
    const struct weft_config_api *config;     /* config.h */
    const struct weft_type_api *type;         /* value.h */
    const struct weft_value_api *value;       /* value.h */
    const struct weft_table_api *table;       /* table.h */
    const struct weft_column_api *column;     /* table.h */
    const struct weft_row_api *row;           /* table.h */
    const struct weft_view_api *view;         /* table.h */
    const struct weft_advise_api *advise;     /* advice.h */
    const struct weft_mutation_api *mutation; /* advice.h */
    const struct weft_change_api *change;     /* advice.h */
    const struct weft_ddl_api *ddl;           /* advice.h */
    const struct weft_around_api *around;     /* around.h */
    const struct weft_function_api *function; /* function.h */
    const struct weft_expr_api *expr;         /* function.h */
    const struct weft_query_api *query;       /* query.h */
    const struct weft_batch_api *batch;       /* storage.h */
    const struct weft_derived_api *derived;   /* storage.h */
    const struct weft_state_api *state;       /* storage.h */
    const struct weft_log_api *log;           /* storage.h */
    const struct weft_watch_api *watch;       /* watch.h */
    const struct weft_backfill_api *backfill; /* watch.h */
    const struct weft_command_api *command;   /* command.h */
    const struct weft_output_api *output;     /* command.h */

    /* Since 1.1. */
    const struct weft_request_api *request;   /* request.h */
    const struct weft_write_api *write;       /* write.h */
    const struct weft_reading_api *reading;   /* reading.h */
    const struct weft_listener_api *listener; /* session.h */
    const struct weft_session_api *session;   /* session.h */
    const struct weft_cells_api *cells;       /* cells.h */
} weft_api;

/* Private to each .so, and set by the host before it calls anything there. Weak, so that all of a
 * plugin's source files share one. */
__attribute__((weak, visibility("hidden"))) const weft_api *weft;

#endif
