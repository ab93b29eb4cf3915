/* A YAML file as a tree of nodes, and the notes that its readers make about it. Nodes are read
 * through config_api, which <weft/config.h> describes. Everything here is thread-safe. */
#ifndef CONFIG_DOCUMENT_H
#define CONFIG_DOCUMENT_H

#include <weft/config.h>

enum {
    DOCUMENT_MOST_BYTES = 1024 * 1024,         /* Of the file, and of each ${file:PATH}. */
    DOCUMENT_MOST_EXPANDED = 16 * 1024 * 1024, /* Of all text, once aliases and ${...} are replaced. */
    DOCUMENT_MOST_NODES = 100000,              /* Likewise. */
    DOCUMENT_MOST_DEPTH = 64,
    DOCUMENT_MOST_ANCHORS = 1000,
    DOCUMENT_MOST_REFERENCES = 1000, /* ${NAME} and ${file:PATH} */
    DOCUMENT_MOST_NOTES = 200,
};

extern const struct weft_config_api config_api;

typedef struct document document;

/* Neither fails: a file that cannot be read or parsed gives a document with a mistake and no root. */
document *document_load(const char *path);
document *document_parse(const char *path, weft_bytes text);

/* A document is counted, since the instances that it configured outlive the next reload. */
document *document_retain(document *doc);
void document_release(document *doc);

/* A mapping, which is empty for an empty file; or NULL. */
const weft_node *document_root(const document *doc);

/* The root's node_hash as it was parsed. */
uint64_t document_hash(const document *doc);

/* The absolute name of the file's folder. */
const char *document_folder(const document *doc);

/* `path` as seen from that folder. It lives as long as both the document and `path`. */
const char *document_path(document *doc, const char *path);

typedef struct note {
    bool doubt; /* Otherwise it is a mistake. */
    size_t line, column;
    const char *text; /* FILE:LINE:COLUMN: what is wrong */
} note;

/* How many times a mistake has been reported since the notes were last taken. */
size_t document_mistakes(document *doc);

/* Moves the notes into `arena`, in the file's order and without repeats, and returns how many. */
size_t document_take_notes(document *doc, note **notes, weft_arena *arena);

/* Names the node at which this thread's mistakes about an absent node are reported, and returns the
 * one named before. */
const weft_node *node_stand_in(const weft_node *node);

/* As config_api.get, and from then on only this function sees the key. */
const weft_node *node_take(const weft_node *mapping, const char *key);

/* Has each path that this thread reads from a node appended to `paths`, with a NUL, until that is set to
 * NULL. Returns the one set before. */
weft_buf *node_collect_paths(weft_buf *paths);

/* Reports the keys under `node` that nobody asked for. With `only_opened`, it passes over mappings
 * that nobody looked into. Later calls pass over the node. */
void node_report_unasked(const weft_node *node, bool only_opened);

/* Makes node_report_unasked pass over the node. */
void node_accept(const weft_node *node);

/* A hash of what the node says, whatever its place, quoting and comments. */
uint64_t node_hash(const weft_node *node, uint64_t seed);

#endif
