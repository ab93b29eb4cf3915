/* Keeping an OpenSearch or Elasticsearch index equal to a table.
 *
 * - The index's mapping says, in `_meta.weft`, whose it is.
 * - Each document names its trigger and has the version of the request that wrote it, so the end of a
 *   copy can delete those that the copy did not write, and a late request loses to those after it.
 * - A cluster soon forgets the version of a deleted document. So writes go through a fence: a hidden
 *   alias that each connection replaces. A request that was given up finds its alias gone, and so does
 *   one to an index that was deleted, which would otherwise be made again with a guessed mapping.
 * - A tally on Weft's side shows when the index has changed in any other way. */
#ifndef HTTP_INDEX_H
#define HTTP_INDEX_H

#include "cluster.h"
#include "tally.h"

#define FENCE_INFIX "-weft-fence-"

/* Aggregations work in doubles, which are exact below this. No clock gives such a version before 2255. */
#define VERSION_LIMIT (INT64_C(1) << 53)

typedef struct search_index {
    client *service;
    weft_plugin *plugin;
    tally tally;

    /* From `index_prepare` on. The strings are in `arena`. */
    const char *name;     /* As the settings have it, perhaps an alias. */
    const char *concrete; /* The index that writes to `name` go to. */
    const char *fence;
    bool has_siblings;   /* `name` is an alias of other indexes too. */
    bool has_strangers;  /* It held documents that are not the trigger's, when last counted. */
    json_t *description; /* Its aliases, mappings and flat settings. */
    json_t *marks;       /* The values of FIELD_TRIGGER that are the trigger's, first its own name's. */
    int64_t next_census; /* In milliseconds of CLOCK_MONOTONIC. */
    weft_arena arena;

    bool verifying;
    int64_t known_surprises; /* Those from before a verification began. */
    weft_buf noted;          /* The hashes of the ids that a verification has met. */
} search_index;

/* index.c */
weft_status index_connect(search_index *self, weft_error *error);
weft_status index_prepare(search_index *self, const weft_shape *shape, weft_error *error);
weft_status index_probe(search_index *self, weft_error *error);
void index_disconnect(search_index *self);

/* Fetches an object with the description of each index that `name` stands for; NULL if there is none. */
weft_status index_describe(search_index *self, const char *name, json_t **found, weft_error *error);

/* Fails unless an index with this description is unmarked, or the trigger may have it. */
weft_status index_claim(search_index *self, const json_t *description, weft_error *error);

/* Gives `fence` a name that no alias has had. */
void index_name_fence(search_index *self);

/* A query for the trigger's documents. */
json_t *index_own_documents(const search_index *self);

/* Holds the index against its tally, and tells the trigger if it has been edited. */
weft_status index_recount(search_index *self, weft_error *error);

/* Forgets the edits that were found, since a copy or a repair sees to them. */
void index_made_right(search_index *self);

weft_status index_save_tally(search_index *self, bool durable, weft_error *error);

static inline const json_t *index_properties(const search_index *self) {
    return JSON_AT(self->description, "mappings", "properties");
}

/* rebuild.c: makes the index again with the mapping that `description` has been given. The trigger's
 * documents lose the fields in `retyped`, until a copy brings them. */
weft_status rebuild_index(search_index *self, json_t *retyped, weft_error *error);

/* Finishes a rebuild that was interrupted, or else undoes it. */
weft_status rebuild_recover(search_index *self, weft_error *error);

/* bulk.c */
weft_status bulk_apply(search_index *self, const weft_delivery *delivery, weft_error *error);

/* Deletes the documents with the ids in a JSON array. */
weft_status bulk_delete(search_index *self, const json_t *ids, int64_t version, weft_error *error);

/* Asks for documents, with `query` as that of the URL. The answer is left in the client. */
weft_status bulk_fetch(search_index *self, const document *documents, size_t count, const char *query,
                       weft_error *error);

/* sweep.c: deletes the trigger's documents from before `version`, but those that `event` spares. */
weft_status sweep_index(search_index *self, const weft_event *event, int64_t version, weft_error *error);

/* verify.c */
weft_status verify_index(search_index *self, const weft_verification *step, weft_error *error);
void verify_note(search_index *self, const document *documents, size_t count);

#endif
