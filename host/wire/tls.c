/* TLS through OpenSSL's memory BIOs. */
#include "host/wire/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>

enum { RECORD_SIZE = 16384, HANDSHAKE_RECORD = 0x16 };

static weft_status openssl_failure(const char *what, weft_error *error) {
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    return weft_fail(error, WEFT_FAILED, "%s (%s)", what, reason ? reason : "no reason given");
}

static BIO *reading(weft_bytes bytes) {
    return weft_allocated(BIO_new_mem_buf(bytes.data, (int)bytes.len));
}

static bool use_chain(SSL_CTX *context, weft_bytes pem) {
    BIO *source = reading(pem);
    X509 *certificate = PEM_read_bio_X509(source, NULL, NULL, "");
    bool used = certificate && SSL_CTX_use_certificate(context, certificate);
    X509_free(certificate);
    while (used && (certificate = PEM_read_bio_X509(source, NULL, NULL, ""))) {
        used = SSL_CTX_add1_chain_cert(context, certificate);
        X509_free(certificate);
    }
    BIO_free(source);
    if (!used || ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
        return false;
    ERR_clear_error();
    return true;
}

static weft_status use_key(SSL_CTX *context, weft_bytes pem, weft_error *error) {
    BIO *source = reading(pem);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(source, NULL, NULL, ""); /* "" keeps it from prompting. */
    BIO_free(source);
    if (!key)
        return openssl_failure("the key is not a private key in PEM without a passphrase", error);
    bool fits = SSL_CTX_use_PrivateKey(context, key) && SSL_CTX_check_private_key(context);
    EVP_PKEY_free(key);
    return fits ? WEFT_OK : openssl_failure("the key does not belong to the certificate", error);
}

weft_status tls_context_new(tls_settings settings, SSL_CTX **made, weft_error *error) {
    ERR_clear_error();
    SSL_CTX *context = weft_allocated(SSL_CTX_new(TLS_server_method()));
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    weft_status status = use_chain(context, settings.certificate)
                             ? use_key(context, settings.key, error)
                             : openssl_failure("the certificate is not a usable one in PEM", error);
    if (status == WEFT_OK)
        *made = context;
    else
        SSL_CTX_free(context);
    return status;
}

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
        return openssl_failure("TLS failed", error);
    int len;
    do {
        len = SSL_read(session, weft_buf_extend(plain, RECORD_SIZE), RECORD_SIZE);
        plain->len -= (size_t)(len > 0 ? RECORD_SIZE - len : RECORD_SIZE);
    } while (len > 0);
    int reason = SSL_get_error(session, len);
    if (reason == SSL_ERROR_WANT_READ || reason == SSL_ERROR_ZERO_RETURN)
        return WEFT_OK;
    return openssl_failure("TLS failed", error);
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
