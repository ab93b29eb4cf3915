/* A client's requests as frames, and frames as its replies. */
#ifndef HOST_WIRE_CLIENT_CODEC_H
#define HOST_WIRE_CLIENT_CODEC_H

#include "host/wire/client.h"

void client_encode(const client_request *asked, int16_t stream, weft_buf *out);

/* `reply` points into `frame` and `arena`. With `raw` a result is left as it came. */
weft_status client_decode(weft_bytes frame, bool raw, client_reply *reply, weft_arena *arena,
                          weft_error *error);

#endif
