/* A client's requests as frames, and frames as its replies. */
#ifndef HOST_PROTOCOL_CLIENT_CODEC_H
#define HOST_PROTOCOL_CLIENT_CODEC_H

#include "host/protocol/client.h"

void client_encode(const client_request *asked, int16_t stream, weft_buf *out);

/* `reply` points into `frame` and `arena`. */
weft_status client_decode(weft_bytes frame, client_reply *reply, weft_arena *arena, weft_error *error);

/* The same for a request with `keeps_frame`. */
weft_status client_keep_frame(weft_bytes frame, client_reply *reply, weft_arena *arena, weft_error *error);

/* What follows a reply's header, trace id, warnings and payload. */
weft_bytes client_reply_body(weft_bytes frame);

#endif
