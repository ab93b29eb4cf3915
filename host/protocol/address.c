#include "host/protocol/address.h"

#include <uv.h>

bool address_parse(const char *text, uint16_t usual_port, struct sockaddr_storage *address) {
    bool ipv6 = text[0] == '[';
    size_t len = strcspn(text + ipv6, ipv6 ? "]" : ":");
    char host[INET6_ADDRSTRLEN + UV_IF_NAMESIZE];
    const char *rest = text + ipv6 + len;
    if (len >= sizeof host || (ipv6 && *rest++ != ']'))
        return false;
    (void)snprintf(host, sizeof host, "%.*s", (int)len, text + ipv6);
    long port = usual_port;
    if (*rest) {
        size_t digits = strspn(rest + 1, "0123456789");
        if (*rest != ':' || !digits || rest[1 + digits] || (port = strtol(rest + 1, NULL, 10)) > UINT16_MAX)
            return false;
    }
    *address = (struct sockaddr_storage){0};
    if (ipv6)
        return uv_ip6_addr(host, (int)port, (struct sockaddr_in6 *)address) == 0;
    return uv_ip4_addr(strcmp(host, "localhost") ? host : "127.0.0.1", (int)port,
                       (struct sockaddr_in *)address) == 0;
}

const char *address_text(const struct sockaddr_storage *address, weft_arena *arena) {
    char name[INET6_ADDRSTRLEN] = "";
    (void)uv_ip_name((const struct sockaddr *)address, name, sizeof name);
    return weft_arena_printf(arena, address->ss_family == AF_INET ? "%s:%u" : "[%s]:%u", name,
                             address_port(address));
}

uint16_t address_port(const struct sockaddr_storage *address) {
    return ntohs(address->ss_family == AF_INET ? ((const struct sockaddr_in *)address)->sin_port
                                               : ((const struct sockaddr_in6 *)address)->sin6_port);
}

bool address_is_loopback(const struct sockaddr_storage *address) {
    if (address->ss_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}
