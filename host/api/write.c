/* <weft/write.h>: claims, added mutations, and what batch.judge advice sees. */
#include "host/api/api.h"
#include "host/store/additions.h"
#include "host/store/claims.h"
#include "host/store/judge.h"
#include "host/store/pending.h"

static weft_view *view_of(weft_write *write) {
    return pending_view(write->request, write, NULL, &write->request->arena);
}

ACCESSOR(weft_request *, request_of, const weft_write, self->request)

const struct weft_write_api write_api = {
    .size = sizeof write_api,
    .claim = claim_add,
    .add = addition_make,
    .each_change = judge_each_change,
    .view = view_of,
    .request = request_of,
};
