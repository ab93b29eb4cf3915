/* A mutation: what one statement does to one row, or the rows that it deletes. Edits stay as CQL
 * states them, so that one engine can merge them and another can send them on. */
#ifndef HOST_MODEL_MUTATION_H
#define HOST_MODEL_MUTATION_H

#include "host/model/row.h"

typedef enum edit_op {
    EDIT_SET,      /* c = value, which may be null */
    EDIT_DELETE,   /* DELETE c */
    EDIT_ADD,      /* c = c + value, of a list, set, map or counter */
    EDIT_PREPEND,  /* c = value + c, of a list */
    EDIT_SUBTRACT, /* c = c - value: a list's values, a set's elements, or a set of a map's keys */
    EDIT_ELEMENT,  /* c[element] = value, or c.field = value; null deletes. `element` is a map's key,
                      a set's element, a list's 32-bit index or a field's 16-bit position. */
    EDIT_CELL,     /* One cell as it is, with `element` as its path. */
} edit_op;

typedef struct edit {
    const weft_column *column;
    edit_op op;
    weft_bytes element, value; /* Normalized. */
    int64_t timestamp;
    int32_t ttl;
} edit;

struct weft_mutation {
    const weft_table *table;
    weft_mutation_kind kind;

    /* The primary key's values. Only the partition's for a range, a partition or `statics_only`. */
    const weft_bytes *key;
    bool statics_only;     /* An insert or update that names no row. */
    weft_bound start, end; /* Of WEFT_DELETE_RANGE, in the table's order. */

    int64_t timestamp;   /* Of the marker or the tombstone. */
    int32_t ttl;         /* Of the marker, with the table's default applied. 0 for none. */
    bool deletes_marker; /* An update that does what CQL cannot. Only for an engine that `keeps_cells`. */

    edit *edits;
    size_t edit_count;

    /* The store's, from here on. */
    weft_request *request;
    weft_write *write;
    size_t order;                  /* In its batch. */
    bool added;                    /* By a plugin... */
    unsigned depth;                /* ...for a mutation that is one less deep. A client's has 0. */
    weft_mutation *const *history; /* The batch's mutations of this partition, up to and with this one. */
    size_t history_count;
    bool observed;          /* Some row.change advice runs for it. */
    bool stored_known;      /* The row has been read under the lock... */
    const weft_row *stored; /* ...and this is it, with its tombstones; NULL if nothing is stored. */
};

/* Adds an edit with the mutation's timestamp and TTL. Copies no bytes. */
void mutation_edit(weft_mutation *mutation, const weft_column *column, edit_op op, weft_bytes element,
                   weft_bytes value, weft_arena *arena);

static inline bool mutation_deletes_rows(const weft_mutation *mutation) {
    return mutation->kind >= WEFT_DELETE_ROW;
}

/* One that an engine makes only to have a row looked at for expired cells. */
static inline bool mutation_is_touch(const weft_mutation *mutation) {
    return mutation->kind == WEFT_UPDATE && !mutation->edit_count && mutation->timestamp == NO_TIMESTAMP;
}

/* Whether `key` is a whole primary key. */
static inline bool mutation_names_row(const weft_mutation *mutation) {
    if (mutation->kind == WEFT_DELETE_RANGE || mutation->kind == WEFT_DELETE_PARTITION)
        return !table_has_clustering(mutation->table);
    return !mutation->statics_only;
}

bool mutation_touches(const weft_mutation *mutation, const weft_column *column);

#endif
