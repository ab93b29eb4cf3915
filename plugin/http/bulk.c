/* Each row is a document, and so are each partition's static values, which would otherwise have to
 * be rewritten in all of its rows. A document names the trigger and the change that wrote it, so
 * that the end of a copy can delete those of the trigger's that the copy did not write. */
#include "bulk.h"

#include <ctype.h>
#include <jansson.h>

enum { LONGEST_ID = 512, BAD_REQUEST = 400, NOT_FOUND = 404, TOO_LARGE = 413 };

enum roles {
    OF_ROW = 1U << WEFT_PARTITION_KEY | 1U << WEFT_CLUSTERING | 1U << WEFT_REGULAR,
    OF_PARTITION = 1U << WEFT_PARTITION_KEY | 1U << WEFT_STATIC,
};

/* Posts to an endpoint of the index: the one in the URL, or else the one named after the table. */
static weft_status post(client *service, const weft_shape *of, const char *endpoint, const char *content_type,
                        weft_bytes body, weft_error *error) {
    static const char suffix[] = "/_bulk";
    size_t len = strlen(service->path), suffix_len = strlen(suffix);
    while (len && service->path[len - 1] == '/')
        len--;
    if (len >= suffix_len && strncmp(service->path + len - suffix_len, suffix, suffix_len) == 0)
        len -= suffix_len;

    weft_buf path = {0};
    weft_buf_printf(&path, "%.*s%s", (int)len, service->path, len ? "" : "/");
    for (const char *c = of->table; !len && *c; c++)
        weft_buf_add_int(&path, tolower((unsigned char)*c), 1);
    weft_buf_printf(&path, "/%s", endpoint);
    weft_status status = client_post(service, weft_buf_str(&path), content_type, body, error);
    weft_buf_free(&path);
    return status;
}

/* A key of one column is its text. Any other is a JSON array of the first `count` values, and so is
 * a text that is empty or could be taken for such an array. */
static void make_id(const weft_event *event, size_t count, weft_buf *id) {
    const weft_shape *of = event->shape;
    id->len = 0;
    if (of->key_count == 1)
        weft->value->text(of->types[0], event->key[0], id);
    if (id->len && id->data[0] != '[')
        return;
    id->len = 0;
    for (size_t i = 0; i < count; i++) {
        weft_buf_add_str(id, i ? "," : "[");
        weft->value->json(of->types[i], event->key[i], id);
    }
    weft_buf_add_str(id, "]");
}

/* Stands for the trigger's name, which a cluster would split into words and put in lower case. */
static uint64_t trigger_mark(const client *service) {
    return weft_bytes_hash(weft_bytes_str(service->link->trigger), 0);
}

typedef struct request {
    uint64_t trigger_mark;
    weft_buf body, id;
    size_t actions;
} request;

static weft_status add_action(request *self, const weft_event *event, unsigned roles, weft_error *error) {
    const weft_shape *of = event->shape;
    make_id(event, roles == OF_ROW ? of->key_count : of->partition_key_count, &self->id);
    if (self->id.len > LONGEST_ID) /* No such document can be there to delete. */
        return event->after ? weft_fail(error, WEFT_INVALID,
                                        "a document's id, which is the row's key, can have at most %d bytes",
                                        LONGEST_ID)
                            : WEFT_OK;
    self->actions++;
    weft_buf_printf(&self->body, "{\"%s\":{\"_id\":", event->after ? "index" : "delete");
    weft->value->json(weft->type->scalar(WEFT_TEXT), weft_buf_bytes(&self->id), &self->body);
    weft_buf_add_str(&self->body, event->after ? "}}\n{" : "}}\n");
    if (event->after) {
        weft_shape_json_members(of, event->after, of->column_count, roles, &self->body);
        weft_buf_printf(&self->body,
                        ",\"weft_trigger\":\"t%016" PRIx64 "\",\"weft_stream\":\"s%016" PRIx64
                        "\",\"weft_position\":%" PRIu64 "}\n",
                        self->trigger_mark, event->position.stream, event->position.number);
    }
    return WEFT_OK;
}

static bool has_static_values(const weft_event *event) {
    for (size_t i = 0; event->after && i < event->shape->column_count; i++)
        if (event->shape->roles[i] == WEFT_STATIC && event->after[i].data)
            return true;
    return false;
}

/* A copy brings a partition's static values only with its rows, if it has any. */
static weft_status add_actions(request *self, const weft_delivery *delivery, weft_error *error) {
    for (size_t i = 0; i < delivery->count; i++) {
        const weft_event *event = delivery->events[i];
        if (event->is_static || (event->copied && has_static_values(event)))
            WEFT_TRY(add_action(self, event, OF_PARTITION, error));
        if (!event->is_static)
            WEFT_TRY(add_action(self, event, OF_ROW, error));
    }
    return WEFT_OK;
}

static const char *text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

/* An item's 400 is about its document, unless it is about the index. Deleting what is not there is
 * no failure. */
static weft_status judge_item(client *service, json_t *item, weft_error *error) {
    const json_t *result = json_object_iter_value(json_object_iter(item)),
                 *cause = json_object_get(result, "error");
    long code = (long)json_integer_value(json_object_get(result, "status"));
    if (code / 100 == 2 || (code == NOT_FOUND && json_object_get(item, "delete")))
        return WEFT_OK;
    const char *type = text_at(cause, "type");
    bool of_index = strcmp(type, "invalid_index_name_exception") == 0 ||
                    strcmp(type, "index_closed_exception") == 0 || strcmp(type, "validation_exception") == 0;
    weft_buf said = {0};
    weft_buf_printf(&said, "%s: %s", type, text_at(cause, "reason"));
    weft_status status =
        client_fail(service, code == BAD_REQUEST && !of_index ? WEFT_INVALID : WEFT_UNAVAILABLE, code,
                    weft_buf_str(&said), error);
    weft_buf_free(&said);
    return status;
}

static json_t *parse_answer(client *service) {
    return json_loadb(weft_buf_str(&service->answer), service->answer.len, JSON_ALLOW_NUL, NULL);
}

/* After any failure the batch, or each half of it, is sent again in order, which does no harm to
 * the items that succeeded. */
static weft_status judge_items(client *service, size_t actions, weft_error *error) {
    if (!client_succeeded(service))
        return client_fail(service, service->code == TOO_LARGE ? WEFT_INVALID : WEFT_UNAVAILABLE,
                           service->code, NULL, error);
    json_t *answer = parse_answer(service);
    const json_t *items = json_object_get(answer, "items");
    weft_status status = WEFT_OK;
    if (!json_is_false(json_object_get(answer, "errors")) && json_array_size(items) != actions)
        status = client_fail(service, WEFT_FAILED, service->code, "the answer is not that of a bulk request",
                             error);
    for (size_t i = 0; status == WEFT_OK && i < json_array_size(items); i++)
        status = judge_item(service, json_array_get(items, i), error);
    json_decref(answer);
    return status;
}

static weft_status write_rows(client *service, const weft_delivery *delivery, weft_error *error) {
    request made = {trigger_mark(service)};
    weft_status status = add_actions(&made, delivery, error);
    if (status == WEFT_OK && made.actions)
        status = post(service, delivery->events[0]->shape, "_bulk", "application/x-ndjson",
                      weft_buf_bytes(&made.body), error);
    if (status == WEFT_OK && made.actions)
        status = judge_items(service, made.actions, error);
    weft_buf_free(&made.body);
    weft_buf_free(&made.id);
    return status;
}

/* Deletes the documents that the trigger wrote, but for those of this stream after position `after`. A
 * query sees only what has been refreshed. An index that is not there has none. */
static weft_status delete_older(client *service, const weft_event *event, uint64_t after, weft_error *error) {
    WEFT_TRY(post(service, event->shape, "_refresh", "application/json", weft_bytes_str(""), error));
    if (service->code == NOT_FOUND)
        return WEFT_OK;
    if (!client_succeeded(service))
        return client_fail(service, WEFT_UNAVAILABLE, service->code, NULL, error);

    weft_buf query = {0};
    weft_buf_printf(&query,
                    "{\"query\":{\"bool\":{\"filter\":[{\"term\":{\"weft_trigger\":\"t%016" PRIx64 "\"}}],"
                    "\"must_not\":[{\"bool\":{\"filter\":[{\"term\":{\"weft_stream\":\"s%016" PRIx64 "\"}},"
                    "{\"range\":{\"weft_position\":{\"gt\":%" PRIu64 "}}}]}}]}}}",
                    trigger_mark(service), event->position.stream, after);
    weft_status status =
        post(service, event->shape, "_delete_by_query", "application/json", weft_buf_bytes(&query), error);
    weft_buf_free(&query);
    WEFT_TRY(status);

    json_t *answer = parse_answer(service);
    bool complete = !json_is_true(json_object_get(answer, "timed_out")) &&
                    !json_array_size(json_object_get(answer, "failures"));
    json_decref(answer);
    return client_succeeded(service) && complete
               ? WEFT_OK
               : client_fail(service, WEFT_UNAVAILABLE, service->code, NULL, error);
}

weft_status bulk_apply(client *service, const weft_delivery *delivery, weft_error *error) {
    const weft_event *first = delivery->events[0];
    if (first->key)
        return write_rows(service, delivery, error);
    if (first->kind == WEFT_EVENT_TRUNCATE)
        return delete_older(service, first, first->position.number, error);
    return first->kind == WEFT_EVENT_COPY_END ? delete_older(service, first, first->copy_after, error)
                                              : WEFT_OK;
}
