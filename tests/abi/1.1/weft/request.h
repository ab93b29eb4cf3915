/* Since 1.1. A request: the one context that all advice for a statement or a batch shares. Each
 * mutation, change, schema change and query names its own, as in weft->change->request(change).
 *
 * The host makes requests too, with an empty user and address: for each round of expiry, each step of
 * a backfill, and each schema change that it finds was made around it. A write that a crash cut short
 * is finished in a new request, which has the first one's user, address and id, and empty slots. */
#ifndef WEFT_REQUEST_H
#define WEFT_REQUEST_H

#include <weft/api.h>

/* None of these can fail. One thread has a request at a time, though not always the same one. Do not
 * compare or keep the handle: keep what you need in the slot. */
struct weft_request_api {
    size_t size;

    /* The client's login, "" without one, and its address without the port. */
    const char *(*user)(const weft_request *request);
    const char *(*address)(const weft_request *request);

    /* A timeuuid that no other request has. All changes of one batch share it. */
    weft_bytes (*id)(weft_request *request);

    /* A pointer of the instance's own, which is NULL at first. If it is not NULL when the request
     * ends, the instance's request.end advice runs (advice.h). */
    void **(*slot)(weft_request *request, weft_plugin *plugin);

    /* Memory of the instance's own, which the host frees after request.end. */
    weft_arena *(*arena)(weft_request *request, weft_plugin *plugin);

    /* Adds a warning to the reply, which drivers log and cqlsh prints. The text is copied, up to 1,000
     * bytes. A repeat is dropped, and so is any past the 16th, from request.end advice, or to a client
     * whose protocol has no warnings. */
    void (*warn)(weft_request *request, const char *text);
};

#endif
