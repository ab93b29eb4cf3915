/* Setting up TLS, for the server and for the client. Free a context with SSL_CTX_free; its sessions keep
 * it alive. */
#ifndef HOST_PROTOCOL_TLS_CONTEXT_H
#define HOST_PROTOCOL_TLS_CONTEXT_H

#include <openssl/ssl.h>
#include <weft/error.h>

enum { LONGEST_PEM = 1 << 20 };

/* The contents of PEM files. */
typedef struct tls_identity {
    weft_bytes certificate, key;
} tls_identity;

weft_status tls_server_new(tls_identity identity, SSL_CTX **made, weft_error *error);

/* Each path is of a PEM file, or NULL: no `ca` trusts the system's authorities. */
weft_status tls_client_new(const char *ca, const char *certificate, const char *key, SSL_CTX **made,
                           weft_error *error);

/* Takes OpenSSL's reason for this thread's last failure. */
const char *tls_reason(void);

#endif
