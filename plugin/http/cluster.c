/* Where an index's endpoints are, and what the cluster's answers mean. */
#include "cluster.h"

#include <ctype.h>

/* The URL's path is the root, the index, and perhaps "/_bulk". Returns the root's length. */
static size_t split_path(const char *path, weft_bytes *index) {
    static const char suffix[] = "/_bulk";
    size_t len = strlen(path), suffix_len = strlen(suffix);
    while (len && path[len - 1] == '/')
        len--;
    if (len >= suffix_len && strncmp(path + len - suffix_len, suffix, suffix_len) == 0)
        len -= suffix_len;
    const char *slash = memrchr(path, '/', len);
    *index = slash ? weft_bytes_of(slash + 1, len - (size_t)(slash + 1 - path)) : WEFT_NULL;
    return slash ? (size_t)(slash - path) : 0;
}

void cluster_root(const client *service, weft_buf *out) {
    weft_bytes index;
    weft_buf_add(out, weft_bytes_of(service->path, split_path(service->path, &index)));
}

void cluster_index_name(const client *service, const char *table, weft_buf *out) {
    weft_bytes index;
    (void)split_path(service->path, &index);
    for (const char *c = table; !index.len && *c; c++)
        weft_buf_add_int(out, tolower((unsigned char)*c), 1);
    if (!index.len)
        return;
    char *name = weft_allocated(curl_easy_unescape(NULL, (const char *)index.data, (int)index.len, NULL));
    weft_buf_add_str(out, name);
    curl_free(name);
}

json_t *cluster_answer(client *service) {
    return json_loadb(weft_buf_str(&service->answer), service->answer.len, JSON_ALLOW_NUL, NULL);
}

weft_status cluster_fail(client *service, weft_status status, long code, const json_t *cause,
                         weft_error *error) {
    if (!*text_at(cause, "type"))
        return client_fail(service, status, code, NULL, error);
    /* What follows this quotes the value, and would leave no room for the deeper cause. */
    const char *reason = text_at(cause, "reason"), *end = strstr(reason, " in document with id");
    weft_buf said = {0};
    weft_buf_printf(&said, "%s: %.*s", text_at(cause, "type"),
                    (int)(end ? (size_t)(end - reason) : strlen(reason)), reason);
    const char *deeper = text_at(json_object_get(cause, "caused_by"), "reason");
    if (*deeper && !strstr(reason, deeper))
        weft_buf_printf(&said, ": %s", deeper);
    (void)client_fail(service, status, code, weft_buf_str(&said), error);
    weft_buf_free(&said);
    return status;
}

weft_status cluster_send(client *service, const char *method, const char *index, const char *endpoint,
                         const char *content_type, weft_bytes body, weft_error *error) {
    weft_buf path = {0};
    cluster_root(service, &path);
    if (index) {
        char *escaped = weft_allocated(curl_easy_escape(NULL, index, 0));
        weft_buf_printf(&path, "/%s", escaped);
        curl_free(escaped);
    }
    weft_buf_add_str(&path, endpoint);
    weft_status status = client_send(service, method, weft_buf_str(&path), content_type, body, error);
    weft_buf_free(&path);
    if (status != WEFT_OK || client_succeeded(service))
        return status;
    json_auto_t *answer = cluster_answer(service);
    return cluster_fail(service, WEFT_UNAVAILABLE, service->code, json_object_get(answer, "error"), error);
}

weft_status cluster_call(client *service, const char *method, const char *index, const char *endpoint,
                         json_t *body, json_t **answer, weft_error *error) {
    char *text = body ? weft_allocated(json_dumps(body, JSON_COMPACT)) : NULL;
    json_decref(body);
    weft_status status =
        cluster_send(service, method, index, endpoint, "application/json", weft_bytes_str(text), error);
    free(text);
    WEFT_TRY(status);
    json_auto_t *parsed = cluster_answer(service);
    if (!json_is_object(parsed))
        return client_fail(service, WEFT_FAILED, service->code, "the answer is not that of a search cluster",
                           error);
    if (json_is_true(JSON_AT(parsed, "timed_out")) || json_is_false(JSON_AT(parsed, "acknowledged")) ||
        json_integer_value(JSON_AT(parsed, "_shards", "failed")))
        return client_fail(service, WEFT_UNAVAILABLE, service->code, NULL, error);
    if (answer) {
        json_decref(*answer);
        *answer = json_incref(parsed);
    }
    return WEFT_OK;
}
