/* The server's side of TLS, over bytes in memory: the connection does the reading and writing. */
#ifndef HOST_WIRE_TLS_H
#define HOST_WIRE_TLS_H

#include "host/protocol/tls_context.h"

/* Free it with SSL_free. */
SSL *tls_session_new(SSL_CTX *context);

/* Whether the first byte from a client is that of a TLS handshake. */
bool tls_is_greeting(uint8_t first);

/* Takes what came from the network, and appends to `plain` what can now be read. */
weft_status tls_decrypt(SSL *session, weft_bytes received, weft_buf *plain, weft_error *error);

/* Appends all that is to go to the network: the handshake's own messages, and `plain`. With `last`
 * it ends the session. */
void tls_encrypt(SSL *session, weft_bytes plain, bool last, weft_buf *out);

#endif
