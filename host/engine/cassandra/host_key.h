/* How one host proves itself to another. Each process makes a key pair and publishes the public half, so
 * nothing that is stored in the cluster lets its reader act as a host. */
#ifndef HOST_ENGINE_CASSANDRA_HOST_KEY_H
#define HOST_ENGINE_CASSANDRA_HOST_KEY_H

#include <weft/bytes.h>

enum { PUBLIC_KEY_SIZE = 32, PROOF_SIZE = 64 };

void host_key_open(uint8_t public_key[PUBLIC_KEY_SIZE]);
void host_key_close(void);

/* A proof is good only with the one process that has the id `receiver`. */
void host_key_prove(weft_bytes receiver, uint8_t proof[PROOF_SIZE]);
bool host_key_accepts(const uint8_t public_key[PUBLIC_KEY_SIZE], weft_bytes receiver, weft_bytes proof);

#endif
