/* Requests to the JSON API of an OpenSearch or Elasticsearch cluster. */
#ifndef HTTP_CLUSTER_H
#define HTTP_CLUSTER_H

#include "client.h"
#include "document.h"

enum { HTTP_BAD_REQUEST = 400, HTTP_NOT_FOUND = 404, HTTP_CONFLICT = 409, HTTP_TOO_LARGE = 413 };

/* Appends the name of the index or alias in the URL; if there is none, the table's in lower case. */
void cluster_index_name(const client *service, const char *table, weft_buf *out);

/* Appends the path at which the URL has the cluster's root. */
void cluster_root(const client *service, weft_buf *out);

/* Sends `body`, which may be null, to an `endpoint` of an index, such as "/_bulk", or with NULL for
 * `index` of the cluster. It fails, as an outage, unless the answer is 2xx. */
weft_status cluster_send(client *service, const char *method, const char *index, const char *endpoint,
                         const char *content_type, weft_bytes body, weft_error *error);

/* The same in JSON. It takes over `body`, and unless `answer` is NULL the caller owns that. It also fails
 * if only some shards answered, or only some nodes in time. */
weft_status cluster_call(client *service, const char *method, const char *index, const char *endpoint,
                         json_t *body, json_t **answer, weft_error *error);

/* The last answer, or NULL if it is not JSON. */
json_t *cluster_answer(client *service);

/* Fails in the words of `cause`, an error as the cluster writes one. */
weft_status cluster_fail(client *service, weft_status status, long code, const json_t *cause,
                         weft_error *error);

/* What is at a path of keys, or NULL. */
#define JSON_AT(object, ...) json_at(object, (const char *[]){__VA_ARGS__, NULL})

static inline json_t *json_at(const json_t *object, const char *const *keys) {
    while (*keys)
        object = json_object_get(object, *keys++);
    return (json_t *)object;
}

#endif
