/* Around advice: one C function that wraps any join point, whatever its signature. At the engine's
 * join points it wraps the host's own call; at the others, each plugin's typed advice in turn. */
#ifndef WEFT_AROUND_H
#define WEFT_AROUND_H

#include <weft/api.h>

typedef enum weft_ctype {
    WEFT_C_VOID,
    WEFT_C_STATUS,  /* weft_status */
    WEFT_C_SIZE,    /* size_t */
    WEFT_C_UINT64,  /* uint64_t */
    WEFT_C_POINTER, /* A pointer to what `type_name` says. */
    WEFT_C_ERROR,   /* weft_error *, filled in when the result is not WEFT_OK. */
} weft_ctype;

typedef struct weft_parameter {
    const char *name;
    const char *type_name; /* As C writes it: "const weft_table *". */
    weft_ctype type;
} weft_parameter;

/* A join point and its signature. It lives as long as the host. May grow. */
typedef struct weft_join_point {
    const char *name;
    weft_ctype result;
    const weft_parameter *parameters;
    size_t parameter_count;
    bool idempotent; /* Whether `proceed` may be called more than once. */
} weft_join_point;

struct weft_around_api {
    size_t size;

    /* In `configure`: wraps each join point whose name matches a shell pattern of the node `globs`,
     * which is a list or one alone; or, if that is absent or NULL, matches `fallback`. A pattern that
     * matches none is reported as a mistake. The YAML's earlier entries are the outer ones. */
    void (*advise)(weft_plugin *plugin, const weft_node *globs, const char *fallback,
                   void (*advice)(void *self, weft_around *call));

    const weft_join_point *(*join_point)(const weft_around *call);

    /* The name of the instance whose advice is wrapped, or "host". */
    const char *(*target)(const weft_around *call);

    /* Where an argument and the result are held, to be read or written as their types. `argument`
     * returns NULL past the last. What a `void *` argument points to is not yours to read. */
    void *(*argument)(weft_around *call, size_t index);
    void *(*result)(weft_around *call);

    /* Goes on to the inner advice and the target, which sets the result. Returns false, and does
     * nothing, when called again at a join point that is not idempotent. Advice that does not
     * proceed sets the result itself, and the error with it. */
    bool (*proceed)(weft_around *call);
};

#endif
