/* Deleting the documents that a TRUNCATE or a copy has left behind. The query goes by version, so one
 * that is carried out late finds nothing newer. */
#include "index.h"

enum { MOST_A_REQUEST = 5000 }; /* So that each ends well within the timeout. */

static json_t *spared_ids(const weft_event *event) {
    const weft_shape *of = event->shape;
    bool has_statics = false;
    for (size_t i = 0; i < of->column_count; i++)
        has_statics |= of->roles[i] == WEFT_STATIC;
    json_t *ids = json_array();
    weft_arena arena = {0};
    for (size_t i = 0; i < event->spared_count; i++) {
        /* A copy brings static values with a row, so they may be why it was set aside. */
        const weft_bytes *key = event->spared[i];
        for (int is_static = !key[of->key_count - 1].data; is_static <= has_statics; is_static++) {
            weft_bytes id = document_id(of, key, is_static, &arena);
            json_array_append_new(ids, json_stringn((const char *)id.data, id.len));
        }
    }
    weft_arena_free(&arena);
    return ids;
}

/* A query sees only what has been refreshed. */
static weft_status delete_some(search_index *self, const char *name, json_t *query, int64_t *deleted,
                               bool *more, weft_error *error) {
    json_auto_t *answer = NULL;
    WEFT_TRY(cluster_call(self->service, "POST", name, "/_refresh", NULL, NULL, error));
    json_t *body =
        json_pack("{sO si ss}", "query", query, "max_docs", MOST_A_REQUEST, "conflicts", "proceed");
    WEFT_TRY(
        cluster_call(self->service, "POST", name, "/_delete_by_query?refresh=true", body, &answer, error));
    const json_t *failure = json_array_get(JSON_AT(answer, "failures"), 0);
    if (failure)
        return cluster_fail(self->service, WEFT_UNAVAILABLE, self->service->code, JSON_AT(failure, "cause"),
                            error);
    *deleted = json_integer_value(JSON_AT(answer, "deleted"));
    *more = *deleted >= MOST_A_REQUEST || json_integer_value(JSON_AT(answer, "version_conflicts"));
    return WEFT_OK;
}

weft_status sweep_index(search_index *self, const weft_event *event, int64_t version, weft_error *error) {
    json_auto_t *older =
        json_pack("{s{so s[{s{s{sI}}} {s{so}}]}}", "bool", "filter", index_own_documents(self), "must_not",
                  "range", FIELD_VERSION, "gte", (json_int_t)version, "ids", "values", spared_ids(event));
    tally *known = &self->tally;
    if (known->witness < version)
        known->witness = 0;
    int64_t deleted = 0;
    for (bool more = known->most > 0; more;) {
        tally_doubt(known, 0, MOST_A_REQUEST, 0);
        WEFT_TRY(index_save_tally(self, true, error));
        WEFT_TRY(delete_some(self, self->fence, older, &deleted, &more, error));
        known->least += MOST_A_REQUEST - deleted;
        known->most -= deleted;
    }

    /* Where an alias has moved on to another index, the former one has the rows as they were then. */
    json_auto_t *left_behind =
        json_pack("{s{s[O {s{so}}] s{s{ss}}}}", "bool", "filter", older, "term", FIELD_STREAM,
                  json_sprintf("s%016" PRIx64, self->service->link->stream), "must_not", "term", "_index",
                  self->concrete);
    for (bool more = self->has_siblings; more;)
        WEFT_TRY(delete_some(self, self->name, left_behind, &deleted, &more, error));
    return WEFT_OK;
}
