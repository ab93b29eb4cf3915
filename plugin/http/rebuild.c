/* Changing the type of a field, which a cluster can do only in a new index. The index keeps its name,
 * settings, aliases and documents, and can be searched but for a moment:
 *
 *  1. A spare index is made with the new mapping. Its mark names the old index and its aliases.
 *  2. The old index is closed to writes, and its documents are copied to the spare.
 *  3. The spare is closed to writes, which says that it is whole.
 *  4. The old index is deleted, the spare is cloned under its name, and the spare is deleted.
 *
 * After an interruption, a spare that is whole goes on to step 4, and any other is undone. */
#include "index.h"

#include "mapping.h"

#define WRITE_BLOCK "index.blocks.write"

enum { FIRST_POLL_MS = 50, LONGEST_POLL_MS = 2000 };

static const char *spare_name(search_index *self) {
    return weft_arena_printf(&self->arena, "%s-weft-rebuild", self->name);
}

static bool is_blocked(const json_t *description) {
    return text_is(JSON_AT(description, "settings"), WRITE_BLOCK, "true");
}

static weft_status set_block(search_index *self, const char *name, bool blocked, weft_error *error) {
    return cluster_call(self->service, "PUT", name, "/_settings",
                        json_pack("{so}", WRITE_BLOCK, blocked ? json_true() : json_null()), NULL, error);
}

/* The settings that a person chose, without those that the cluster notes. */
static json_t *chosen_settings(json_t *settings) {
    static const char *const noted[] = {
        "index.uuid",
        "index.creation_date",
        "index.version.",
        "index.provided_name",
        "index.history.",
        "index.resize.",
        "index.shrink.",
        "index.blocks.",
        "index.verified_",
        "index.remote_store.",
        "index.routing.allocation.initial_recovery.",
    };
    json_t *chosen = json_object(), *value;
    const char *key;
    json_object_foreach(settings, key, value) {
        bool is_noted = false;
        for (size_t i = 0; i < WEFT_COUNT(noted); i++)
            is_noted |= weft_bytes_has_prefix(weft_bytes_str(key), weft_bytes_str(noted[i]));
        if (!is_noted)
            json_object_set(chosen, key, value);
    }
    return chosen;
}

static weft_status make_spare(search_index *self, weft_error *error) {
    json_t *mapping = JSON_AT(self->description, "mappings"), *old = JSON_AT(self->description, "settings");
    json_t *settings = chosen_settings(old), *aliases = json_object(), *alias;
    json_object_update_new(settings, mapping_room(mapping, old));
    const char *name;
    json_object_foreach(JSON_AT(self->description, "aliases"), name, alias) {
        if (!strstr(name, FENCE_INFIX))
            json_object_set(aliases, name, alias);
    }
    json_object_set_new(JSON_AT(mapping, "_meta", "weft"), "rebuilds",
                        json_pack("{ss ss so}", "index", self->concrete, "uuid", text_at(old, "index.uuid"),
                                  "aliases", aliases));
    index_name_fence(self); /* A reindex that is given up runs on, and must not find a later spare. */
    return cluster_call(self->service, "PUT", spare_name(self), "",
                        json_pack("{so sO s{s{sb}}}", "settings", settings, "mappings", mapping, "aliases",
                                  self->fence, "is_hidden", true),
                        NULL, error);
}

/* Copies the documents that match `query` to the spare, without the `excluded` fields if there are any.
 * `outcome` is the finished task. It can take longer than any one request may. */
static weft_status reindex(search_index *self, json_t *query, json_t *excluded, json_t **outcome,
                           weft_error *error) {
    json_t *body =
        json_pack("{ss s{ss so so*} s{ss ss}}", "conflicts", "proceed", "source", "index", self->concrete,
                  "query", query, "_source", excluded ? json_pack("{sO}", "excludes", excluded) : NULL,
                  "dest", "index", self->fence, "version_type", "external");
    WEFT_TRY(cluster_call(self->service, "POST", NULL,
                          "/_reindex?wait_for_completion=false&require_alias=true", body, outcome, error));
    const char *task = weft_arena_printf(&self->arena, "/_tasks/%s", text_at(*outcome, "task"));
    for (uint32_t pause = FIRST_POLL_MS; !json_is_true(JSON_AT(*outcome, "completed"));) {
        if (!weft->task->sleep(self->service->link->task, pause))
            return weft_fail(error, WEFT_UNAVAILABLE, "the trigger is stopping");
        pause = pause < LONGEST_POLL_MS ? pause + pause / 2 : pause;
        WEFT_TRY(cluster_call(self->service, "GET", NULL, task, NULL, outcome, error));
    }
    return WEFT_OK;
}

/* Copies the documents that are not the trigger's, which must all arrive, and says if there were any. */
static weft_status copy_strangers(search_index *self, bool *any, weft_error *error) {
    json_auto_t *outcome = NULL;
    WEFT_TRY(cluster_call(self->service, "POST", self->concrete, "/_refresh", NULL, NULL, error));
    WEFT_TRY(reindex(self, json_pack("{s{so}}", "bool", "must_not", index_own_documents(self)), NULL,
                     &outcome, error));
    const json_t *failure = json_array_get(JSON_AT(outcome, "response", "failures"), 0);
    if (failure || JSON_AT(outcome, "error") || JSON_AT(outcome, "response", "canceled") ||
        json_is_true(JSON_AT(outcome, "response", "timed_out"))) {
        (void)cluster_fail(self->service, WEFT_UNAVAILABLE, HTTP_BAD_REQUEST,
                           failure ? JSON_AT(failure, "cause") : JSON_AT(outcome, "error"), error);
        return weft_fail(
            error, WEFT_UNAVAILABLE,
            "a document that is not the trigger's, '%.80s', cannot be carried over; move it, or name "
            "another index in url: %s",
            text_at(failure, "id"), error->message);
    }
    *any = json_integer_value(JSON_AT(outcome, "response", "total"));
    return WEFT_OK;
}

static weft_status clone_spare(search_index *self, const json_t *spare, const json_t *old,
                               weft_error *error) {
    const json_t *settings = JSON_AT(spare, "settings"); /* A clone inherits all but its replicas. */
    json_t *body =
        json_pack("{s{sn sO* sO*} sO}", "settings", WRITE_BLOCK, "index.number_of_replicas",
                  JSON_AT(settings, "index.number_of_replicas"), "index.auto_expand_replicas",
                  JSON_AT(settings, "index.auto_expand_replicas"), "aliases", JSON_AT(old, "aliases"));
    char *name = weft_allocated(curl_easy_escape(NULL, text_at(old, "index"), 0));
    const char *endpoint = weft_arena_printf(&self->arena, "/_clone/%s", name);
    curl_free(name);
    return cluster_call(self->service, "PUT", spare_name(self), endpoint, body, NULL, error);
}

weft_status rebuild_recover(search_index *self, weft_error *error) {
    client *service = self->service;
    json_auto_t *spares = NULL;
    json_auto_t *found = NULL;
    WEFT_TRY(index_describe(self, spare_name(self), &spares, error));
    const json_t *spare = json_object_get(spares, spare_name(self)),
                 *old = JSON_AT(spare, "mappings", "_meta", "weft", "rebuilds");
    if (!old)
        return WEFT_OK;
    WEFT_TRY(index_claim(self, spare, error));
    const char *name = text_at(old, "index");
    WEFT_TRY(index_describe(self, name, &found, error));
    const json_t *now = json_object_get(found, name);
    bool is_old = now && text_is(JSON_AT(now, "settings"), "index.uuid", text_at(old, "uuid"));

    /* An old index that is open to writes again may have more than the spare. */
    if (!is_blocked(spare) || (is_old && !is_blocked(now))) {
        if (is_old)
            WEFT_TRY(set_block(self, name, false, error));
        return cluster_call(service, "DELETE", spare_name(self), "", NULL, NULL, error);
    }
    if (is_old)
        WEFT_TRY(cluster_call(service, "DELETE", name, "", NULL, NULL, error));
    if (is_old || !found)
        WEFT_TRY(clone_spare(self, spare, old, error));
    else if (!json_equal(JSON_AT(now, "mappings", "_meta", "weft", "rebuilds"), old))
        return weft_fail(
            error, WEFT_UNAVAILABLE,
            "the index was replaced while it was being rebuilt; delete either it, or the one whose "
            "name ends in -weft-rebuild, which has its former documents");
    /* The clone needs the spare until all of its shards answer. */
    WEFT_TRY(cluster_call(service, "GET", name, "/_search?size=0&allow_partial_search_results=false", NULL,
                          NULL, error));
    return cluster_call(service, "DELETE", spare_name(self), "", NULL, NULL, error);
}

/* Others' documents are tried first, so that one which does not fit keeps nobody from writing. Any of the
 * trigger's own that do not arrive, the copy will bring. */
static weft_status fill_spare(search_index *self, json_t *retyped, weft_error *error) {
    json_auto_t *outcome = NULL;
    bool any = false;
    if (is_blocked(self->description))
        return weft_fail(error, WEFT_UNAVAILABLE, "it has the setting " WRITE_BLOCK "; remove that");
    WEFT_TRY(make_spare(self, error));
    WEFT_TRY(copy_strangers(self, &any, error));
    if (any) {
        WEFT_TRY(cluster_call(self->service, "DELETE", spare_name(self), "", NULL, NULL, error));
        WEFT_TRY(make_spare(self, error));
    }
    WEFT_TRY(set_block(self, self->concrete, true, error));
    WEFT_TRY(copy_strangers(self, &any, error));
    WEFT_TRY(reindex(self, index_own_documents(self), retyped, &outcome, error));
    return set_block(self, spare_name(self), true, error);
}

weft_status rebuild_index(search_index *self, json_t *retyped, weft_error *error) {
    if (fill_spare(self, retyped, error) == WEFT_OK)
        return rebuild_recover(self, error);
    weft_error ignored; /* The next attempt begins with the same. */
    (void)rebuild_recover(self, &ignored);
    return weft_fail(error, WEFT_UNAVAILABLE,
                     "the index must be rebuilt to change the type of field %s, but %s",
                     json_string_value(json_array_get(retyped, 0)), error->message);
}
