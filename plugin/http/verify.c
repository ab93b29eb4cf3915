/* Comparing the index with its table: each row with its document, and then the ids that no row had. */
#include "index.h"

#include <ctype.h>

enum { SCROLL_PAGE = 2000 };

static uint64_t hash_of(const void *id, size_t len) {
    return weft_bytes_hash(weft_bytes_of(id, len), 0);
}

void verify_note(search_index *self, const document *documents, size_t count) {
    for (size_t i = 0; self->verifying && i < count; i++) {
        uint64_t hash = hash_of(documents[i].id.data, documents[i].id.len);
        weft_buf_add(&self->noted, weft_bytes_of(&hash, sizeof hash));
    }
}

/* Parses JSON so that unequal texts stay unequal. Jansson rounds numbers and refuses a NUL in a key, so
 * each number becomes a string, and the escape for a NUL, like that for a 1, is spelt out behind a 1. */
static json_t *parse_exactly(const char *text) {
    weft_buf out = {0};
    for (bool in_string = false; *text;) {
        size_t len = in_string && *text == '\\' && text[1] ? 2 : 1;
        if (!in_string && (*text == '-' || isdigit((unsigned char)*text))) {
            len = strspn(text, "0123456789+-.eE");
            weft_buf_printf(&out, "\"\\u0001#%.*s\"", (int)len, text);
        } else if (in_string && (strncmp(text, "\\u0000", 6) == 0 || strncmp(text, "\\u0001", 6) == 0)) {
            len = 5;
            weft_buf_add_str(&out, "\\u0001");
        } else {
            in_string ^= *text == '"';
            weft_buf_add(&out, weft_bytes_of(text, len));
        }
        text += len;
    }
    json_t *parsed = json_loads(weft_buf_str(&out), 0, NULL);
    weft_buf_free(&out);
    return parsed;
}

/* A document from before a column was added lacks it, which is as good as null. */
static void drop_nulls(json_t *object) {
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(object, next, key, value) {
        if (json_is_null(value))
            json_object_del(object, key);
    }
}

static bool has_pipeline(const search_index *self, const char *setting) {
    const char *name = text_at(JSON_AT(self->description, "settings"), setting);
    return *name && strcmp(name, "_none") != 0;
}

/* A user's pipeline or mapping can make the cluster store something other than it was sent. */
static bool stores_what_is_sent(const search_index *self) {
    return !has_pipeline(self, "index.default_pipeline") && !has_pipeline(self, "index.final_pipeline") &&
           !JSON_AT(self->description, "mappings", "_source");
}

/* Anyone else's write moves a document's version on from the one that it names. */
static bool is_untouched(const json_t *fetched) {
    const json_t *named = JSON_AT(fetched, "_source", FIELD_VERSION);
    return !named || json_equal(named, JSON_AT(fetched, "_version"));
}

static bool has_values(json_t *source, const char *text) {
    static const char *const own[] = {FIELD_TRIGGER, FIELD_STREAM, FIELD_POSITION, FIELD_VERSION};
    json_auto_t *wanted = parse_exactly(text);
    bool is_marked = JSON_AT(source, FIELD_TRIGGER);
    for (size_t i = 0; i < WEFT_COUNT(own); i++)
        json_object_del(source, own[i]);
    drop_nulls(wanted);
    drop_nulls(source);
    return is_marked && json_equal(wanted, source);
}

/* A value that its field changes is wrong in every search, though `_source` has it whole. */
static bool is_right(const search_index *self, const document *row, const json_t *fetched) {
    weft_buf text = {0};
    weft_buf_add_str(&text, "{");
    bool fits = document_members(row, index_properties(self), &text, &(weft_error){0}) == WEFT_OK;
    weft_buf_add_str(&text, "}");
    bool is_same = stores_what_is_sent(self) ? has_values(JSON_AT(fetched, "_source"), weft_buf_str(&text))
                                             : is_untouched(fetched);
    weft_buf_free(&text);
    return fits && is_same;
}

static weft_status compare_rows(search_index *self, const weft_verification *step, weft_arena *arena,
                                weft_error *error) {
    document *documents;
    size_t count = documents_of(step->rows, step->count, &documents, arena);
    if (!count)
        return WEFT_OK;
    verify_note(self, documents, count);
    WEFT_TRY(bulk_fetch(self, documents, count, "", error));
    json_auto_t *answer = parse_exactly(weft_buf_str(&self->service->answer));
    const weft_event *reported = NULL;
    for (size_t i = 0; i < count; i++) {
        const json_t *fetched = json_array_get(JSON_AT(answer, "docs"), i),
                     *found = JSON_AT(fetched, "found");
        if (!found)
            return cluster_fail(self->service, WEFT_UNAVAILABLE, self->service->code,
                                JSON_AT(fetched, "error"), error);
        if (documents[i].event == reported || (json_is_true(found) && is_right(self, &documents[i], fetched)))
            continue;
        reported = documents[i].event;
        step->report(step, json_is_true(found) ? WEFT_ROW_DIFFERS : WEFT_ROW_MISSING, reported, NULL);
    }
    return WEFT_OK;
}

static int by_hash(const void *a, const void *b) {
    return memcmp(a, b, sizeof(uint64_t));
}

static weft_status report_strays(search_index *self, const weft_verification *step, const json_t *hits,
                                 weft_error *error) {
    json_auto_t *strays = json_array();
    for (size_t i = 0; i < json_array_size(hits); i++) {
        json_t *id = JSON_AT(json_array_get(hits, i), "_id");
        uint64_t hash = hash_of(json_string_value(id), json_string_length(id));
        if (bsearch(&hash, weft_buf_bytes(&self->noted).data, self->noted.len / sizeof hash, sizeof hash,
                    by_hash))
            continue;
        step->report(step, WEFT_ROW_STRAY, NULL, json_string_value(id));
        json_array_append(strays, id);
    }
    return step->repair ? bulk_delete(self, strays, step->version, error) : WEFT_OK;
}

static weft_status find_strays(search_index *self, const weft_verification *step, weft_error *error) {
    client *service = self->service;
    json_auto_t *page = NULL;
    if (self->noted.len)
        qsort(self->noted.data, self->noted.len / sizeof(uint64_t), sizeof(uint64_t), by_hash);
    WEFT_TRY(cluster_call(service, "POST", self->fence, "/_refresh", NULL, NULL, error));
    json_t *search = json_pack("{si sb ss so}", "size", SCROLL_PAGE, "_source", false, "sort", "_doc",
                               "query", index_own_documents(self));
    WEFT_TRY(cluster_call(service, "POST", self->fence, "/_search?scroll=2m", search, &page, error));
    while (json_array_size(JSON_AT(page, "hits", "hits"))) {
        WEFT_TRY(report_strays(self, step, JSON_AT(page, "hits", "hits"), error));
        json_t *next = json_pack("{ss ss}", "scroll", "2m", "scroll_id", text_at(page, "_scroll_id"));
        WEFT_TRY(cluster_call(service, "POST", NULL, "/_search/scroll", next, &page, error));
    }
    weft_error ignored; /* A scroll also ends by itself. */
    (void)cluster_call(service, "DELETE", NULL, "/_search/scroll",
                       json_pack("{ss}", "scroll_id", text_at(page, "_scroll_id")), NULL, &ignored);
    return WEFT_OK;
}

static weft_status begin(search_index *self, weft_error *error) {
    weft_buf_free(&self->noted);
    WEFT_TRY(index_recount(self, error));
    self->verifying = true;
    self->known_surprises = self->tally.surprises;
    return WEFT_OK;
}

/* A repair has seen to the edits from before it began. A later one may be of a row that it had passed. */
static weft_status end(search_index *self, const weft_verification *step, weft_error *error) {
    WEFT_TRY(find_strays(self, step, error));
    self->verifying = false;
    weft_buf_free(&self->noted);
    WEFT_TRY(index_recount(self, error));
    if (step->repair && stores_what_is_sent(self) && self->tally.surprises == self->known_surprises)
        index_made_right(self);
    return index_save_tally(self, false, error);
}

weft_status verify_index(search_index *self, const weft_verification *step, weft_error *error) {
    if (step->in_background && step->stage != WEFT_VERIFY_ROWS) { /* The census notices strays. */
        self->verifying = false;
        weft_buf_free(&self->noted);
        return WEFT_OK;
    }
    if (step->stage == WEFT_VERIFY_BEGIN)
        return begin(self, error);
    if (step->stage == WEFT_VERIFY_END)
        return end(self, step, error);
    weft_arena arena = {0};
    weft_status status = step->stage == WEFT_VERIFY_ROWS ? compare_rows(self, step, &arena, error) : WEFT_OK;
    weft_arena_free(&arena);
    return status;
}
