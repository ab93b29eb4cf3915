/* Finding, claiming and mapping the index, and noticing when it is not as it was left. */
#include "index.h"

#include "mapping.h"

#include <math.h>
#include <time.h>

enum { MARK_FORMAT = 1, CENSUS_REST = 10 /* Times as long as the last one took. */ };

weft_status index_connect(search_index *self, weft_error *error) {
    weft_link *link = self->service->link;
    WEFT_TRY(tally_load(self->plugin, link->stream, &self->tally, error));
    link->cannot_narrow = link->cannot_retype = link->keeps_position = true;
    if (self->tally.position)
        link->position = (weft_position){link->stream, (uint64_t)self->tally.position, self->tally.time};
    return WEFT_OK;
}

void index_disconnect(search_index *self) {
    json_decref(self->description);
    json_decref(self->marks);
    weft_arena_free(&self->arena);
    weft_buf_free(&self->noted);
    *self = (search_index){self->service, self->plugin};
}

weft_status index_save_tally(search_index *self, bool durable, weft_error *error) {
    return tally_save(self->plugin, self->service->link->stream, &self->tally, durable, error);
}

/* One word in lower case, which a text field leaves as it is. */
static json_t *mark_of(const char *trigger) {
    return json_sprintf("t%016" PRIx64, weft_bytes_hash(weft_bytes_str(trigger), 0));
}

json_t *index_own_documents(const search_index *self) {
    return json_pack("{s{sO}}", "terms", FIELD_TRIGGER, self->marks);
}

weft_status index_describe(search_index *self, const char *name, json_t **found, weft_error *error) {
    json_decrefp(found);
    weft_status status = cluster_call(self->service, "GET", name, "?flat_settings=true", NULL, found, error);
    return self->service->code == HTTP_NOT_FOUND ? WEFT_OK : status;
}

/* The name of the one among `found` that takes the writes, or NULL. */
static const char *write_index(const search_index *self, json_t *found) {
    const char *name;
    json_t *description;
    json_object_foreach(found, name, description) {
        const json_t *writes = JSON_AT(description, "aliases", self->name, "is_write_index");
        if (writes ? json_is_true(writes) : json_object_size(found) == 1)
            return name;
    }
    return NULL;
}

/* An index is made empty, so that the cluster's templates have their say first. */
static weft_status find_or_make(search_index *self, weft_error *error) {
    json_auto_t *found = NULL;
    WEFT_TRY(index_describe(self, self->name, &found, error));
    if (!found) {
        WEFT_TRY(cluster_call(self->service, "PUT", self->name, "", json_object(), NULL, error));
        WEFT_TRY(index_describe(self, self->name, &found, error));
    }
    const char *concrete = write_index(self, found);
    json_t *description = concrete ? json_object_get(found, concrete) : NULL;
    if (!description && json_object_size(found))
        return weft_fail(error, WEFT_UNAVAILABLE,
                         "the alias has no write index; set is_write_index on one of its indexes");
    if (!json_is_object(JSON_AT(description, "mappings")))
        return weft_fail(error, WEFT_UNAVAILABLE, "the cluster does not describe the index");
    if (JSON_AT(description, "data_stream"))
        return weft_fail(error, WEFT_UNAVAILABLE, "a data stream cannot be updated; name an index in url");
    self->concrete = weft_arena_str(&self->arena, concrete);
    self->has_siblings = json_object_size(found) > 1;
    json_decref(self->description);
    self->description = json_incref(description);
    return WEFT_OK;
}

static json_t *mark_in(const json_t *description) {
    return JSON_AT(description, "mappings", "_meta", "weft");
}

static uint64_t stream_in(const json_t *description) {
    return strtoull(text_at(mark_in(description), "stream"), NULL, 16);
}

weft_status index_claim(search_index *self, const json_t *description, weft_error *error) {
    if (json_integer_value(JSON_AT(mark_in(description), "format")) > MARK_FORMAT)
        return weft_fail(error, WEFT_FAILED, "the index was written by a newer Weft");
    return self->service->link->claim(self->service->link, stream_in(description), error);
}

/* An index that release 0.1.0 wrote has no mark, but its documents name their stream. Sets `stream` to
 * the trigger's if any has that, else to that of any document under the trigger's name, else to 0. */
static weft_status find_stream(search_index *self, uint64_t *stream, weft_error *error) {
    json_auto_t *answer = NULL;
    WEFT_TRY(cluster_call(self->service, "POST", self->concrete, "/_refresh", NULL, NULL, error));
    json_t *search = json_pack("{si s[s] s{s{so s{s{so}}}}}", "size", 1, "_source", FIELD_STREAM, "query",
                               "bool", "filter", index_own_documents(self), "should", "term", FIELD_STREAM,
                               json_sprintf("s%016" PRIx64, self->service->link->stream));
    WEFT_TRY(cluster_call(self->service, "POST", self->concrete, "/_search", search, &answer, error));
    const char *text =
        text_at(JSON_AT(json_array_get(JSON_AT(answer, "hits", "hits"), 0), "_source"), FIELD_STREAM);
    *stream = *text ? strtoull(text + 1, NULL, 16) : 0;
    return WEFT_OK;
}

static void add_once(json_t *array, json_t *item) {
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_equal(json_array_get(array, i), item))
            return;
    json_array_append(array, item);
}

/* Claims the index, and puts the trigger's mark into its description. The documents of the triggers
 * that had it before become this one's. */
static weft_status mark_as_own(search_index *self, weft_error *error) {
    weft_link *link = self->service->link;
    json_t *mapping = JSON_AT(self->description, "mappings"), *old = mark_in(self->description);
    json_auto_t *authors = json_object();
    json_decref(self->marks);
    self->marks = json_pack("[o]", mark_of(link->trigger));
    if (old) {
        WEFT_TRY(index_claim(self, self->description, error));
        json_object_update(authors, JSON_AT(old, "fields"));
        for (size_t i = 0; i < json_array_size(JSON_AT(old, "marks")); i++)
            add_once(self->marks, json_array_get(JSON_AT(old, "marks"), i));
    } else {
        const json_t *field = JSON_AT(mapping, "properties", FIELD_TRIGGER);
        uint64_t stream = 0;
        if (field)
            WEFT_TRY(find_stream(self, &stream, error));
        WEFT_TRY(link->claim(link, stream, error));
        if (stream || text_is(field, "type", "text"))
            mapping_note_guesses(mapping, authors);
    }
    if (!json_is_object(JSON_AT(mapping, "_meta")))
        json_object_set_new(mapping, "_meta", json_object());
    json_object_set_new(JSON_AT(mapping, "_meta"), "weft",
                        json_pack("{si ss so sO sO}", "format", MARK_FORMAT, "trigger", link->trigger,
                                  "stream", json_sprintf("%016" PRIx64, link->stream), "marks", self->marks,
                                  "fields", authors));
    return WEFT_OK;
}

static weft_status check_own_fields(const search_index *self, weft_error *error) {
    static const char *const needed[] = {FIELD_TRIGGER, FIELD_VERSION};
    for (size_t i = 0; i < WEFT_COUNT(needed); i++) {
        const json_t *field = json_object_get(index_properties(self), needed[i]);
        if (json_is_false(JSON_AT(field, "index")) || json_is_false(JSON_AT(field, "enabled")))
            return weft_fail(error, WEFT_UNAVAILABLE, "the index's mapping must leave %s searchable",
                             needed[i]);
    }
    return WEFT_OK;
}

/* Sends the fields that differ from those of the mapping `before`, and the mark. */
static weft_status update_mapping(search_index *self, const json_t *before, weft_error *error) {
    json_t *mapping = JSON_AT(self->description, "mappings"), *field;
    if (json_equal(mapping, before))
        return WEFT_OK;
    json_auto_t *room = mapping_room(mapping, JSON_AT(self->description, "settings"));
    if (json_object_size(room))
        WEFT_TRY(
            cluster_call(self->service, "PUT", self->concrete, "/_settings", json_incref(room), NULL, error));
    json_t *changed = json_object();
    const char *name;
    json_object_foreach(JSON_AT(mapping, "properties"), name, field) {
        if (!json_equal(field, JSON_AT(before, "properties", name)))
            json_object_set(changed, name, field);
    }
    return cluster_call(self->service, "PUT", self->concrete, "/_mapping",
                        json_pack("{so sO}", "properties", changed, "_meta", JSON_AT(mapping, "_meta")), NULL,
                        error);
}

void index_name_fence(search_index *self) {
    uint64_t nonce;
    arc4random_buf(&nonce, sizeof nonce);
    self->fence = weft_arena_printf(&self->arena, "%s" FENCE_INFIX "%016" PRIx64, self->concrete, nonce);
}

static weft_status replace_fence(search_index *self, weft_error *error) {
    json_t *aliases = JSON_AT(self->description, "aliases"), *actions = json_array(), *alias;
    const char *name;
    json_object_foreach(aliases, name, alias) {
        if (strstr(name, FENCE_INFIX))
            json_array_append_new(actions,
                                  json_pack("{s{ss ss}}", "remove", "index", self->concrete, "alias", name));
    }
    index_name_fence(self);
    json_array_append_new(actions, json_pack("{s{ss ss sb sO*}}", "add", "index", self->concrete, "alias",
                                             self->fence, "is_hidden", true, "index_routing",
                                             JSON_AT(aliases, self->name, "index_routing")));
    return cluster_call(self->service, "POST", NULL, "/_aliases", json_pack("{so}", "actions", actions), NULL,
                        error);
}

/* A restore over a closed index keeps its uuid, but begins a new history. */
static int64_t identity_of(const json_t *description) {
    const json_t *settings = JSON_AT(description, "settings");
    uint64_t hash = weft_bytes_hash(weft_bytes_str(text_at(settings, "index.uuid")), 0);
    return (int64_t)weft_bytes_hash(weft_bytes_str(text_at(settings, "index.history.uuid")), hash);
}

static int64_t milliseconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int64_t version_in(const json_t *aggregate) {
    return (int64_t)fmin(fmax(json_number_value(aggregate), 0), (double)VERSION_LIMIT);
}

static weft_status take_census(search_index *self, census *found, weft_error *error) {
    /* Replicas that are sent whole segments lag behind a refresh. */
    bool replicas_lag = text_is(JSON_AT(self->description, "settings"), "index.replication.type", "SEGMENT");
    json_auto_t *answer = NULL;
    WEFT_TRY(cluster_call(self->service, "POST", self->fence, "/_refresh", NULL, NULL, error));
    json_t *search =
        json_pack("{si sb s{s{so s{s{s{ss}}}}}}", "size", 0, "track_total_hits", true, "aggs", "own",
                  "filter", index_own_documents(self), "aggs", "versions", "stats", "field", FIELD_VERSION);
    WEFT_TRY(cluster_call(self->service, "POST", self->fence,
                          replicas_lag ? "/_search?allow_partial_search_results=false&preference=_primary"
                                       : "/_search?allow_partial_search_results=false",
                          search, &answer, error));
    const json_t *own = JSON_AT(answer, "aggregations", "own");
    *found =
        (census){identity_of(self->description), json_integer_value(JSON_AT(own, "doc_count")),
                 version_in(JSON_AT(own, "versions", "min")), version_in(JSON_AT(own, "versions", "max"))};
    self->has_strangers = json_integer_value(JSON_AT(answer, "hits", "total", "value")) > found->count;
    self->next_census = milliseconds_now() + CENSUS_REST * json_integer_value(JSON_AT(answer, "took"));
    return WEFT_OK;
}

weft_status index_recount(search_index *self, weft_error *error) {
    weft_link *link = self->service->link;
    census found;
    WEFT_TRY(take_census(self, &found, error));
    tally before = self->tally;
    tally_reconcile(&self->tally, &found);
    link->edited = self->tally.surprises;
    if (link->version_floor < self->tally.sent)
        link->version_floor = self->tally.sent;
    return memcmp(&before, &self->tally, sizeof before) != 0 ? index_save_tally(self, false, error) : WEFT_OK;
}

void index_made_right(search_index *self) {
    self->tally.surprises = 0;
    self->service->link->edited = false;
}

/* What happened to the index while there was no connection is not waited out. */
static weft_status copy_if_changed(search_index *self, weft_error *error) {
    WEFT_TRY(index_recount(self, error));
    if (!self->tally.surprises)
        return WEFT_OK;
    WEFT_TRY(self->service->link->want_copy(self->service->link, error));
    index_made_right(self);
    return index_save_tally(self, false, error);
}

static weft_status use_name(search_index *self, const char *table, weft_error *error) {
    weft_buf text = {0};
    cluster_index_name(self->service, table, &text);
    self->name = (const char *)weft_arena_take(&self->arena, &text).data;
    json_auto_t *as_json = json_string(self->name);
    if (!as_json || strchr("_-", self->name[strspn(self->name, ".")]) || strpbrk(self->name, "*,/"))
        return weft_fail(error, WEFT_UNAVAILABLE,
                         "url must end in the name of one index or alias, which does not begin with _ or -");
    return WEFT_OK;
}

weft_status index_prepare(search_index *self, const weft_shape *shape, weft_error *error) {
    weft_arena_free(&self->arena);
    WEFT_TRY(use_name(self, shape->table, error));
    WEFT_TRY(rebuild_recover(self, error));
    WEFT_TRY(find_or_make(self, error));
    json_t *mapping = JSON_AT(self->description, "mappings");
    json_auto_t *before = json_deep_copy(mapping);
    json_auto_t *retyped = json_array();
    WEFT_TRY(mark_as_own(self, error));
    mapping_fit(mapping, JSON_AT(mark_in(self->description), "fields"), shape, retyped);
    WEFT_TRY(check_own_fields(self, error));
    if (json_array_size(retyped)) {
        WEFT_TRY(rebuild_index(self, retyped, error));
        WEFT_TRY(find_or_make(self, error));
    } else {
        WEFT_TRY(update_mapping(self, before, error));
    }
    WEFT_TRY(replace_fence(self, error));
    return copy_if_changed(self, error);
}

weft_status index_probe(search_index *self, weft_error *error) {
    json_auto_t *found = NULL;
    WEFT_TRY(index_describe(self, self->name, &found, error));
    const char *concrete = write_index(self, found);
    const json_t *now = concrete ? json_object_get(found, concrete) : NULL;
    if (!now || identity_of(now) != identity_of(self->description))
        return weft_fail(error, WEFT_UNAVAILABLE, "the index was deleted, replaced or restored");
    if (stream_in(now) != self->service->link->stream || !JSON_AT(now, "aliases", self->fence))
        return weft_fail(error, WEFT_UNAVAILABLE, "the index has lost the trigger's mark or alias");
    /* A user may have added a pipeline or changed a field since. */
    json_object_set(self->description, "settings", JSON_AT(now, "settings"));
    json_object_set(self->description, "mappings", JSON_AT(now, "mappings"));
    return milliseconds_now() < self->next_census ? WEFT_OK : index_recount(self, error);
}
