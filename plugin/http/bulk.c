/* Writing and deleting documents through the bulk API, and telling a bad one from an outage. */
#include "index.h"

#include "unmapped.h"

/* Versions from Weft are microseconds since 1970. A cluster's own count from 1. */
#define LEAST_OWN_VERSION INT64_C(1000000000000000)

typedef struct action {
    weft_bytes id;
    const document *written; /* NULL to delete. */
    int64_t version;
    bool is_uncounted; /* A document with this id is there, but has lost the trigger's mark. */
} action;

static int64_t hash_of(weft_bytes id) {
    return (int64_t)weft_bytes_hash(id, 0);
}

static weft_status add_action(const search_index *self, const action *one, weft_buf *body,
                              weft_error *error) {
    weft_buf_printf(body, "{\"%s\":{\"_id\":", one->written ? "index" : "delete");
    add_json_text(one->id, body);
    weft_buf_printf(body, ",\"version\":%" PRId64 ",\"version_type\":\"external_gte\"}}\n", one->version);
    if (!one->written)
        return WEFT_OK;
    weft_position at = one->written->event->position;
    weft_buf_add_str(body, "{");
    WEFT_TRY(document_members(one->written, index_properties(self), body, error));
    weft_buf_printf(body,
                    ",\"" FIELD_TRIGGER "\":\"%s\",\"" FIELD_STREAM "\":\"s%016" PRIx64 "\",\"" FIELD_POSITION
                    "\":%" PRIu64 ",\"" FIELD_VERSION "\":%" PRId64 "}\n",
                    json_string_value(json_array_get(self->marks, 0)), self->service->link->stream, at.number,
                    one->version);
    return WEFT_OK;
}

/* A cluster looks at `require_alias` only if a request writes something. Deletes alone would make an
 * index in the place of a fence that is gone, so they go with this, whose condition never holds. */
static const char void_write[] = "{\"index\":{\"_id\":\"[#\",\"if_seq_no\":9223372036854775807,\"if_primary_"
                                 "term\":9223372036854775807}}\n{}\n";

/* An item's 400 may as well be about the index, its alias or its pipeline, so only known words count. */
static bool is_about_document(const json_t *cause) {
    static const char *const words[] = {"immense term", "cannot be changed from type", "nested documents"};
    const char *type = text_at(cause, "type"), *reason = text_at(cause, "reason");
    if (strstr(reason, "Limit of") || strstr(text_at(JSON_AT(cause, "caused_by"), "reason"), "Limit of"))
        return false;
    bool known = strstr(type, "parsing_exception") || strstr(type, "dynamic_mapping_exception") ||
                 JSON_AT(cause, "header", "processor_type");
    for (size_t i = 0; i < WEFT_COUNT(words); i++)
        known |= strstr(reason, words[i]) != NULL;
    return known;
}

static weft_status judge_item(client *service, const action *one, const json_t *result, weft_error *error) {
    const json_t *cause = JSON_AT(result, "error");
    long code = (long)json_integer_value(JSON_AT(result, "status"));
    if (!cause && (code / 100 == 2 || (code == HTTP_NOT_FOUND && !one->written)))
        return WEFT_OK;
    if (text_is(cause, "type", "index_not_found_exception"))
        return weft_fail(error, WEFT_UNAVAILABLE, "the index was deleted, replaced or taken over");

    /* Requests that were given up are never judged, so this version is from a clock that was ahead. */
    static const char current[] = "current version [";
    const char *version = strstr(text_at(cause, "reason"), current);
    int64_t floor = code == HTTP_CONFLICT && version ? strtoll(version + strlen(current), NULL, 10) : 0;
    if (floor > service->link->version_floor && floor < VERSION_LIMIT)
        service->link->version_floor = floor;
    bool refused = code == HTTP_BAD_REQUEST && one->written && is_about_document(cause);
    return cluster_fail(service, refused ? WEFT_INVALID : WEFT_UNAVAILABLE, code, cause, error);
}

/* Takes back the doubt about one action, unless the cluster does not know what became of it either. */
static void count_item(tally *self, const action *one, const json_t *result) {
    json_int_t code = json_integer_value(JSON_AT(result, "status"));
    if (!one->written && hash_of(one->id) == self->witness_id)
        self->witness = 0;
    if (code / 100 != 2 && code / 100 != 4)
        return;
    bool updated = text_is(result, "result", "updated");
    bool created = text_is(result, "result", "created") || (updated && one->is_uncounted);
    bool deleted = text_is(result, "result", "deleted") && !one->is_uncounted;
    self->least += one->written ? created : !deleted;
    self->most -= one->written ? !created : deleted;
    if (created || updated) {
        self->witness = one->version;
        self->witness_id = hash_of(one->id);
    }
}

/* After any failure the batch, or each half of it, is sent again in order, which does no harm to the
 * items that succeeded. An outage outranks a refusal. */
static weft_status judge_items(search_index *self, const action *actions, size_t count, weft_error *error) {
    json_auto_t *answer = cluster_answer(self->service);
    const json_t *items = JSON_AT(answer, "items");
    if (json_array_size(items) < count)
        return client_fail(self->service, WEFT_FAILED, self->service->code,
                           "the answer is not that of a bulk request", error);
    weft_status status = WEFT_OK;
    for (size_t i = 0; i < count; i++) {
        const json_t *result = json_object_iter_value(json_object_iter(json_array_get(items, i)));
        count_item(&self->tally, &actions[i], result);
        weft_error fault;
        weft_status found = judge_item(self->service, &actions[i], result, &fault);
        if (found != WEFT_OK && (status == WEFT_OK || (status == WEFT_INVALID && found != WEFT_INVALID))) {
            status = found;
            *error = fault;
        }
    }
    return status;
}

static weft_status post_actions(search_index *self, const action *actions, size_t count, weft_buf *body,
                                weft_error *error) {
    int64_t writes = 0;
    for (size_t i = 0; i < count; i++) {
        writes += actions[i].written != NULL;
        if (!actions[i].written && hash_of(actions[i].id) == self->tally.witness_id)
            self->tally.witness = 0;
    }
    tally before = self->tally;
    tally_doubt(&self->tally, writes, (int64_t)count - writes, actions[count - 1].version);
    WEFT_TRY(index_save_tally(self, true, error));

    weft_buf_add_str(body, writes ? "" : void_write);
    weft_status status = cluster_send(self->service, "POST", self->fence, "/_bulk?require_alias=true",
                                      "application/x-ndjson", weft_buf_bytes(body), error);
    if (status == WEFT_OK)
        status = judge_items(self, actions, count, error);
    else if (self->service->code / 100 == 4) /* None of it was done. */
        self->tally = before;
    if (self->service->code == HTTP_TOO_LARGE)
        status = error->status = WEFT_INVALID;
    weft_error ignored; /* The tally that is stored allows for every outcome. */
    if (status != WEFT_OK)
        (void)index_save_tally(self, false, &ignored);
    return status;
}

static weft_status perform(search_index *self, const action *actions, size_t count, weft_error *error) {
    weft_buf body = {0};
    weft_status status = WEFT_OK;
    for (size_t i = 0; status == WEFT_OK && i < count; i++)
        status = add_action(self, &actions[i], &body, error);
    if (status == WEFT_OK && count)
        status = post_actions(self, actions, count, &body, error);
    weft_buf_free(&body);
    return status;
}

weft_status bulk_fetch(search_index *self, const document *documents, size_t count, const char *query,
                       weft_error *error) {
    weft_buf body = {0}, endpoint = {0};
    for (size_t i = 0; i < count; i++) {
        weft_buf_add_str(&body, i ? "," : "{\"ids\":[");
        add_json_text(documents[i].id, &body);
    }
    weft_buf_add_str(&body, "]}");
    weft_buf_printf(&endpoint, "/_mget%s", query);
    weft_status status = cluster_send(self->service, "POST", self->fence, weft_buf_str(&endpoint),
                                      "application/json", weft_buf_bytes(&body), error);
    weft_buf_free(&body);
    weft_buf_free(&endpoint);
    return status;
}

static bool is_own_mark(const search_index *self, const json_t *mark) {
    for (size_t i = 0; i < json_array_size(self->marks); i++)
        if (json_equal(mark, json_array_get(self->marks, i)))
            return true;
    return false;
}

/* Someone else's document is neither deleted nor overwritten. One of the trigger's that somebody has
 * overwritten has lost its mark, but is known by its version. */
static weft_status leave_strangers(search_index *self, const document *documents, action *actions,
                                   size_t *count, weft_error *error) {
    WEFT_TRY(bulk_fetch(self, documents, *count, "?_source_includes=" FIELD_TRIGGER, error));
    json_auto_t *answer = cluster_answer(self->service);
    json_auto_t *met = json_object();
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        const json_t *fetched = json_array_get(JSON_AT(answer, "docs"), i),
                     *found = JSON_AT(fetched, "found"), *mark = JSON_AT(fetched, "_source", FIELD_TRIGGER);
        if (!found)
            return cluster_fail(self->service, WEFT_UNAVAILABLE, self->service->code,
                                JSON_AT(fetched, "error"), error);
        bool is_other = json_is_true(found) && !is_own_mark(self, mark);
        if (is_other && (mark || json_integer_value(JSON_AT(fetched, "_version")) < LEAST_OWN_VERSION)) {
            if (actions[i].written)
                return weft_fail(
                    error, WEFT_INVALID,
                    "the index has a document with this row's id that the trigger did not write; "
                    "delete that, and replay");
            continue;
        }
        const char *id = (const char *)actions[i].id.data;
        actions[i].is_uncounted =
            is_other && JSON_AT(fetched, "_source") && !json_object_getn(met, id, actions[i].id.len);
        json_object_setn_new(met, id, actions[i].id.len, json_true());
        actions[kept++] = actions[i];
    }
    *count = kept;
    return WEFT_OK;
}

static weft_status read_mapping(search_index *self, weft_error *error) {
    json_auto_t *found = NULL;
    WEFT_TRY(cluster_call(self->service, "GET", self->fence, "/_mapping", NULL, &found, error));
    json_object_set(self->description, "mappings", JSON_AT(found, self->concrete, "mappings"));
    return WEFT_OK;
}

/* Somebody else may have mapped a field meanwhile, so the mapping is read before it is added to. */
static weft_status map_new_fields(search_index *self, const document *documents, size_t count,
                                  weft_error *error) {
    json_auto_t *lacking = unmapped_add(JSON_AT(self->description, "mappings"), documents, count);
    if (!json_object_size(lacking))
        return WEFT_OK;
    WEFT_TRY(read_mapping(self, error));
    json_t *grown = unmapped_add(JSON_AT(self->description, "mappings"), documents, count);
    weft_status status = cluster_call(self->service, "PUT", self->fence, "/_mapping",
                                      json_pack("{so}", "properties", grown), NULL, error);
    if (status != WEFT_OK) {
        json_auto_t *answer = cluster_answer(self->service);
        if (self->service->code != HTTP_BAD_REQUEST || !is_about_document(JSON_AT(answer, "error")))
            return status;
        status = error->status = WEFT_INVALID;
    }
    WEFT_TRY(read_mapping(self, error));
    return status;
}

static weft_status write_rows(search_index *self, const weft_delivery *delivery, weft_arena *arena,
                              weft_error *error) {
    document *documents;
    size_t count = documents_of(delivery->events, delivery->count, &documents, arena);
    verify_note(self, documents, count);
    WEFT_TRY(map_new_fields(self, documents, count, error));
    action *actions = WEFT_ARENA_NEW(arena, action, count);
    for (size_t i = 0, place = 0; i < count; i++) {
        while (delivery->events[place] != documents[i].event)
            place++;
        actions[i] = (action){documents[i].id, documents[i].event->after ? &documents[i] : NULL,
                              delivery->version + (int64_t)place};
    }
    if (self->has_strangers)
        WEFT_TRY(leave_strangers(self, documents, actions, &count, error));
    return perform(self, actions, count, error);
}

weft_status bulk_delete(search_index *self, const json_t *ids, int64_t version, weft_error *error) {
    size_t count = json_array_size(ids);
    action *actions = WEFT_NEW(action, count);
    for (size_t i = 0; i < count; i++) {
        const json_t *id = json_array_get(ids, i);
        actions[i] = (action){weft_bytes_of(json_string_value(id), json_string_length(id)), NULL, version};
    }
    weft_status status = perform(self, actions, count, error);
    free(actions);
    return status;
}

static weft_status follow_table(search_index *self, const weft_event *event, int64_t version,
                                weft_error *error) {
    tally *known = &self->tally;
    int64_t copy_after = (int64_t)event->copy_after;
    if (event->kind == WEFT_EVENT_TRUNCATE)
        return sweep_index(self, event, version, error);
    if (event->kind == WEFT_EVENT_COPY_BEGIN) {
        WEFT_TRY(index_recount(self, error));
        index_made_right(self);
        known->copy_after = copy_after;
        known->copy_version = version;
    }
    if (event->kind != WEFT_EVENT_COPY_END)
        return WEFT_OK;
    if (known->copy_version && known->copy_after == copy_after)
        return sweep_index(self, event, known->copy_version, error);
    return self->service->link->want_copy(self->service->link, error); /* It began with another sink. */
}

weft_status bulk_apply(search_index *self, const weft_delivery *delivery, weft_error *error) {
    weft_arena arena = {0};
    weft_status status = !delivery->count ? WEFT_OK
                         : delivery->events[0]->key
                             ? write_rows(self, delivery, &arena, error)
                             : follow_table(self, delivery->events[0], delivery->version, error);
    weft_arena_free(&arena);
    WEFT_TRY(status);
    self->tally.position = (int64_t)delivery->through.number;
    self->tally.time = delivery->through.time;
    return index_save_tally(self, false, error);
}
