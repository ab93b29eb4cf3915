/* Passwords, kept as salted scrypt hashes: `scrypt:COST:SALT:HASH`, with the last two in hex. */
#ifndef HOST_WIRE_PASSWORD_H
#define HOST_WIRE_PASSWORD_H

#include <weft/error.h>

enum { PASSWORD_LONGEST = 1024, PASSWORD_HASH_SIZE = 128 /* Holds any hash and its NUL. */ };

/* Appends a new hash. */
weft_status password_hash(weft_bytes password, weft_buf *out, weft_error *error);

bool password_hash_is_valid(const char *hash);

/* Slow, unless this pair has matched lately. A `hash` that is not valid, as for an unknown user,
 * takes as long as a wrong password. Thread-safe. */
bool password_matches(weft_bytes password, const char *hash);

#endif
