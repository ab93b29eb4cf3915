/* Reading a plugin's settings. A getter that meets the wrong thing reports the mistake, with its
 * place in the file, and returns a harmless value. So read straight on: one run then shows every
 * mistake, and the host refuses the file if there was any.
 *
 * Every function takes NULL for an absent node, and YAML's null counts as absent. ${NAME} and
 * ${file:PATH} are already replaced. Nodes and their strings are the host's, and live until
 * `destroy`. Read settings in `configure`: a key that is first asked for later is unknown by then. */
#ifndef WEFT_CONFIG_H
#define WEFT_CONFIG_H

#include <weft/api.h>

typedef enum weft_node_kind { WEFT_ABSENT, WEFT_SCALAR, WEFT_SEQUENCE, WEFT_MAPPING } weft_node_kind;

struct weft_config_api {
    size_t size;

    weft_node_kind (*kind)(const weft_node *node);

    /* The value under `key`, or NULL. After `configure`, the host reports each key that nobody asked
     * for, and suggests the nearest one that was. `need` also reports a key that is missing. */
    const weft_node *(*get)(const weft_node *mapping, const char *key);
    const weft_node *(*need)(const weft_node *mapping, const char *key);

    /* The number of items in a node that must be of `kind`, a sequence or a mapping; the item at
     * `index`; and for a mapping its key, as a scalar. Both are NULL past the last. */
    size_t (*count)(const weft_node *node, weft_node_kind kind);
    const weft_node *(*item)(const weft_node *node, size_t index);
    const weft_node *(*key)(const weft_node *mapping, size_t index);

    /* Scalars. Each returns `fallback` for an absent or mistaken node. */
    const char *(*text)(const weft_node *node, const char *fallback);
    bool (*boolean)(const weft_node *node, bool fallback);
    int64_t (*integer)(const weft_node *node, int64_t least, int64_t most, int64_t fallback);
    int64_t (*milliseconds)(const weft_node *node, int64_t fallback); /* 250ms, 5s, 2m, 1h; 5 is 5s */
    int64_t (*bytes)(const weft_node *node, int64_t fallback);        /* 4096, 64KB, 16MB, 1GB */
    const char *(*path)(const weft_node *node, const char *fallback); /* from the file's folder */

    /* The position of the node's text among `choices`, which end with NULL. */
    int (*choice)(const weft_node *node, const char *const *choices, int fallback);

    /* Reports a mistake at `node`, in `configure` or `check`. */
    WEFT_PRINTF(2, 3) void (*mistake)(const weft_node *node, const char *format, ...);

    /* Reports what may yet come right, such as a table that does not exist. It is a mistake to
     * `weft check --server`, a line in the log of a host, and nothing to plain `weft check`. */
    WEFT_PRINTF(2, 3) void (*doubt)(const weft_node *node, const char *format, ...);
};

#endif
