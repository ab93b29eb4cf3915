/* Connects a client's socket, and shakes hands over TLS, before a deadline. */
#include "host/protocol/client_link.h"

#include "hooks/thread.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <unistd.h>

static bool await_socket(int socket, short events, int64_t deadline) {
    struct pollfd watched = {socket, events, 0};
    for (int64_t left = 0; (left = deadline - deadline_after(0)) > 0;)
        if (poll(&watched, 1, (int)left) > 0)
            return true;
    return false;
}

/* Returns 0, or why it failed as an errno. */
static int dial_one(client_link *self, const struct addrinfo *place, int64_t deadline) {
    self->socket = socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (self->socket < 0)
        return errno;
    int failure = connect(self->socket, place->ai_addr, place->ai_addrlen) ? errno : 0;
    if (failure == EINPROGRESS) {
        socklen_t size = sizeof failure;
        if (!await_socket(self->socket, POLLOUT, deadline))
            failure = ETIMEDOUT;
        else if (getsockopt(self->socket, SOL_SOCKET, SO_ERROR, &failure, &size))
            failure = errno;
    }
    if (failure) {
        link_close(self);
        return failure;
    }
    (void)setsockopt(self->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    (void)setsockopt(self->socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    return 0;
}

static weft_status dial(client_link *self, const char *address, const char *host, const char *port,
                        int64_t deadline, weft_error *error) {
    struct addrinfo *places = NULL;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int failure = getaddrinfo(host, port, &hints, &places);
    if (failure)
        return weft_fail(error, WEFT_UNAVAILABLE, "cannot connect to %s: %s", address, gai_strerror(failure));
    for (const struct addrinfo *place = places; place && self->socket < 0; place = place->ai_next)
        failure = dial_one(self, place, deadline);
    freeaddrinfo(places);
    if (self->socket < 0)
        return weft_fail(error, WEFT_UNAVAILABLE, "cannot connect to %s: %s", address, strerror(failure));
    return WEFT_OK;
}

static bool presents(const SSL *tls, weft_bytes pinned) {
    uint8_t digest[EVP_MAX_MD_SIZE];
    unsigned len = 0;
    const X509 *certificate = SSL_get0_peer_certificate(tls);
    return certificate && X509_digest(certificate, EVP_sha256(), digest, &len) &&
           weft_bytes_equal(pinned, weft_bytes_of(digest, len));
}

static weft_status shake_hands(client_link *self, const client_options *options, const char *host,
                               int64_t deadline, weft_error *error) {
    SSL *tls = self->tls = weft_allocated(SSL_new(options->tls));
    (void)SSL_set_fd(tls, self->socket);
    SSL_set_verify(tls, options->pinned.data ? SSL_VERIFY_NONE : SSL_VERIFY_PEER, NULL);
    if (!X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host) &&
        !(SSL_set1_host(tls, host) && SSL_set_tlsext_host_name(tls, host)))
        return weft_fail(error, WEFT_INVALID, "TLS with %s failed: %s", options->address, tls_reason());

    ERR_clear_error();
    for (int outcome = 0; (outcome = SSL_connect(tls)) != 1;) {
        int need = SSL_get_error(tls, outcome);
        long verdict = options->pinned.data ? X509_V_OK : SSL_get_verify_result(tls);
        if (need != SSL_ERROR_WANT_READ && need != SSL_ERROR_WANT_WRITE)
            return weft_fail(error, WEFT_UNAVAILABLE, "TLS with %s failed: %s", options->address,
                             verdict == X509_V_OK ? tls_reason() : X509_verify_cert_error_string(verdict));
        if (!await_socket(self->socket, need == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, deadline))
            return weft_fail(error, WEFT_UNAVAILABLE, "TLS with %s failed: no answer; does it use TLS?",
                             options->address);
    }
    if (options->pinned.data && !presents(tls, options->pinned))
        return weft_fail(error, WEFT_UNAVAILABLE, "%s does not have the certificate that it announced",
                         options->address);
    return WEFT_OK;
}

static bool is_port(const char *text) {
    char *end = NULL;
    long port = strtol(text, &end, 10);
    return !*end && port > 0 && port <= UINT16_MAX;
}

/* The caller frees both parts, whatever the outcome. */
static weft_status split_address(const char *address, char **host, char **port, weft_error *error) {
    if (!BIO_parse_hostserv(address, host, port, BIO_PARSE_PRIO_HOST) || !*host || (*port && !is_port(*port)))
        return weft_fail(error, WEFT_INVALID, "\"%s\" is not an address: write HOST:PORT or [IPV6]:PORT",
                         address);
    return WEFT_OK;
}

weft_status client_check_address(const char *address, weft_error *error) {
    char *host = NULL, *port = NULL;
    weft_status status = split_address(address, &host, &port, error);
    OPENSSL_free(host);
    OPENSSL_free(port);
    return status;
}

weft_status link_open(client_link *self, const client_options *options, int64_t deadline, weft_error *error) {
    *self = (client_link){.socket = -1};
    char *host = NULL, *port = NULL;
    weft_status status = split_address(options->address, &host, &port, error);
    if (status == WEFT_OK)
        status = dial(self, options->address, host, port ? port : "9042", deadline, error);
    if (status == WEFT_OK && options->tls)
        status = shake_hands(self, options, host, deadline, error);
    if (status != WEFT_OK)
        link_close(self);
    OPENSSL_free(host);
    OPENSSL_free(port);
    return status;
}

void link_close(client_link *self) {
    SSL_free(self->tls);
    if (self->socket >= 0)
        (void)close(self->socket);
    *self = (client_link){.socket = -1};
}

static ptrdiff_t tls_stalled(const client_link *self) {
    int need = SSL_get_error(self->tls, 0);
    ERR_clear_error();
    return need == SSL_ERROR_WANT_READ || need == SSL_ERROR_WANT_WRITE ? 0 : -1;
}

static ptrdiff_t socket_moved(ssize_t count) {
    if (count > 0)
        return count;
    return count < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : -1;
}

ptrdiff_t link_read(client_link *self, void *into, size_t len) {
    if (!self->tls)
        return socket_moved(recv(self->socket, into, len, 0));
    return SSL_read_ex(self->tls, into, len, &len) ? (ptrdiff_t)len : tls_stalled(self);
}

ptrdiff_t link_write(client_link *self, weft_bytes bytes) {
    if (!self->tls)
        return socket_moved(send(self->socket, bytes.data, bytes.len, MSG_NOSIGNAL));
    size_t len = 0;
    return SSL_write_ex(self->tls, bytes.data, bytes.len, &len) ? (ptrdiff_t)len : tls_stalled(self);
}
