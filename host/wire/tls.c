/* TLS through OpenSSL's memory BIOs. */
#include "host/wire/tls.h"

#include <openssl/err.h>

enum { RECORD_SIZE = 16384, HANDSHAKE_RECORD = 0x16 };

SSL *tls_session_new(SSL_CTX *context) {
    SSL *session = weft_allocated(SSL_new(context));
    SSL_set_bio(session, weft_allocated(BIO_new(BIO_s_mem())), weft_allocated(BIO_new(BIO_s_mem())));
    SSL_set_accept_state(session);
    return session;
}

bool tls_is_greeting(uint8_t first) {
    return first == HANDSHAKE_RECORD;
}

weft_status tls_decrypt(SSL *session, weft_bytes received, weft_buf *plain, weft_error *error) {
    ERR_clear_error();
    if (BIO_write(SSL_get_rbio(session), received.data, (int)received.len) <= 0)
        return weft_fail(error, WEFT_FAILED, "TLS failed (%s)", tls_reason());
    int len;
    do {
        len = SSL_read(session, weft_buf_extend(plain, RECORD_SIZE), RECORD_SIZE);
        plain->len -= (size_t)(len > 0 ? RECORD_SIZE - len : RECORD_SIZE);
    } while (len > 0);
    int reason = SSL_get_error(session, len);
    if (reason == SSL_ERROR_WANT_READ || reason == SSL_ERROR_ZERO_RETURN)
        return WEFT_OK;
    return weft_fail(error, WEFT_FAILED, "TLS failed (%s)", tls_reason());
}

static void take_records(SSL *session, weft_buf *out) {
    size_t pending = BIO_ctrl_pending(SSL_get_wbio(session));
    if (pending)
        (void)BIO_read(SSL_get_wbio(session), weft_buf_extend(out, pending), (int)pending);
}

void tls_encrypt(SSL *session, weft_bytes plain, bool last, weft_buf *out) {
    /* A record at a time, so that the BIO stays small. Only a session that has failed refuses one. */
    for (weft_reader reader = {plain}; reader.rest.len;) {
        weft_bytes record = weft_read(&reader, reader.rest.len < RECORD_SIZE ? reader.rest.len : RECORD_SIZE);
        if (SSL_write(session, record.data, (int)record.len) <= 0)
            break;
        take_records(session, out);
    }
    if (last && SSL_is_init_finished(session))
        (void)SSL_shutdown(session);
    take_records(session, out);
}
