/* The inside of a document, shared by the files of this folder alone. */
#ifndef CONFIG_NODE_H
#define CONFIG_NODE_H

#include "config/document.h"

#include <pthread.h>
#include <stdatomic.h>

/* It comes with text that is copied from a web page, and looks like a space. */
#define NO_BREAK_SPACE "\xc2\xa0"

/* What a ${...} stood for. It may be a password, so messages show the reference instead. */
typedef struct secret {
    const char *reference;
    const char *value;
} secret;

struct document {
    atomic_size_t holders;
    const char *path, *folder;
    weft_node *root;
    uint64_t hash;
    secret *secrets;
    size_t secret_count;

    pthread_mutex_t lock; /* Once the tree is built: over what follows, and each node's `asked`. */
    weft_arena arena;
    note *notes;
    size_t note_count, mistake_count;
    bool overflowed;
};

struct weft_node {
    document *document;
    weft_node_kind kind;
    size_t line, column; /* From 1. */
    weft_node *key;      /* In a mapping. */
    const weft_node *parent;

    const char *text;    /* Of a scalar, with references replaced... */
    const char *written; /* ...and as the file has it. */
    const char *problem; /* Why a reference could not be replaced. It counts once the node is read. */

    weft_node **items; /* Of a sequence, or a mapping's values. Taken keys follow the others. */
    size_t count, taken;

    const char **asked; /* The keys that readers of a mapping wanted, present or not. */
    size_t asked_count;
    atomic_bool wanted;   /* Somebody asked for this value of a mapping. */
    atomic_bool opened;   /* Somebody looked into this mapping. */
    atomic_bool reported; /* There is no more to report about its keys. */
};

/* A line of 0 speaks of the whole file. */
WEFT_PRINTF(5, 0)
void document_note(document *doc, bool doubt, size_t line, size_t column, const char *format, va_list args);

WEFT_PRINTF(4, 5) void document_mistake(document *doc, size_t line, size_t column, const char *format, ...);

/* Builds the tree, or reports why not and returns NULL. */
weft_node *tree_parse(document *doc, weft_bytes text);

/* Sets a scalar's `text` from what is `written`, or else its `problem`. Stops adding once the text
 * is longer than DOCUMENT_MOST_EXPANDED. */
void references_replace(weft_node *scalar);

/* Appends `message` with each secret turned back into its reference. */
void references_conceal(const document *doc, const char *message, weft_buf *out);

#endif
