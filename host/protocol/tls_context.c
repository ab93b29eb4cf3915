#include "host/protocol/tls_context.h"

#include "config/file.h"

#include <openssl/err.h>
#include <openssl/pem.h>

const char *tls_reason(void) {
    unsigned long code = ERR_get_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    ERR_clear_error();
    return reason ? reason : "the connection was closed";
}

static weft_status failure(const char *what, weft_error *error) {
    return weft_fail(error, WEFT_FAILED, "%s (%s)", what, tls_reason());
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
        return failure("the key is not a private key in PEM without a passphrase", error);
    bool fits = SSL_CTX_use_PrivateKey(context, key) && SSL_CTX_check_private_key(context);
    EVP_PKEY_free(key);
    return fits ? WEFT_OK : failure("the key does not belong to the certificate", error);
}

static weft_status make_context(const SSL_METHOD *side, tls_identity identity, SSL_CTX **made,
                                weft_error *error) {
    ERR_clear_error();
    SSL_CTX *context = weft_allocated(SSL_CTX_new(side));
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    weft_status status = WEFT_OK;
    if (identity.certificate.data)
        status = use_chain(context, identity.certificate)
                     ? use_key(context, identity.key, error)
                     : failure("the certificate is not a usable one in PEM", error);
    if (status == WEFT_OK)
        *made = context;
    else
        SSL_CTX_free(context);
    return status;
}

weft_status tls_server_new(tls_identity identity, SSL_CTX **made, weft_error *error) {
    WEFT_TRY(make_context(TLS_server_method(), identity, made, error));
    SSL_CTX_set_options(*made, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_mode(*made, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(*made, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(*made, 0);
    return WEFT_OK;
}

weft_status tls_client_new(const char *ca, const char *certificate, const char *key, SSL_CTX **made,
                           weft_error *error) {
    weft_buf chain = {0}, secret = {0};
    SSL_CTX *context = NULL;
    bool failed =
        (certificate && (file_read(certificate, LONGEST_PEM, &chain, error) != WEFT_OK ||
                         file_read(key ? key : certificate, LONGEST_PEM, &secret, error) != WEFT_OK)) ||
        make_context(TLS_client_method(), (tls_identity){{chain.data, chain.len}, {secret.data, secret.len}},
                     &context, error) != WEFT_OK;
    weft_buf_free(&chain);
    weft_buf_free(&secret);
    if (failed)
        return weft_fail(error, WEFT_CONFIG, "cannot use %s for TLS: %s", certificate, error->message);
    if (!(ca ? SSL_CTX_load_verify_file(context, ca) : SSL_CTX_set_default_verify_paths(context))) {
        SSL_CTX_free(context);
        return weft_fail(error, WEFT_CONFIG, "cannot use %s for TLS: %s",
                         ca ? ca : "the system's authorities", tls_reason());
    }
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    *made = context;
    return WEFT_OK;
}
