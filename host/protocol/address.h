/* The addresses on which a host listens. */
#ifndef HOST_PROTOCOL_ADDRESS_H
#define HOST_PROTOCOL_ADDRESS_H

#include <sys/socket.h>
#include <weft/arena.h>

/* Reads ADDRESS, ADDRESS:PORT, [IPV6] or [IPV6]:PORT. False if it is none of those. */
bool address_parse(const char *text, uint16_t usual_port, struct sockaddr_storage *address);

/* As ADDRESS:PORT or [IPV6]:PORT. */
const char *address_text(const struct sockaddr_storage *address, weft_arena *arena);

uint16_t address_port(const struct sockaddr_storage *address);
bool address_is_loopback(const struct sockaddr_storage *address);

#endif
