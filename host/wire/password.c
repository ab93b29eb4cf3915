/* Making and checking password hashes with OpenSSL's scrypt. */
#include "host/wire/password.h"

#include "host/model/value_text.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <pthread.h>

enum {
    USUAL_COST = 15, /* scrypt's N is 2 to this power, and takes as many kilobytes. */
    LEAST_COST = 10,
    MOST_COST = 18,
    BLOCK_SIZE = 8,
    SALT_SIZE = 16,
    KEY_SIZE = 32,
    REMEMBERED = 256,
};

typedef struct recipe {
    int cost;
    uint8_t salt_and_key[SALT_SIZE + KEY_SIZE];
} recipe;

/* Quick digests of the pairs that matched, so that a pool of connections pays for one hash. */
static struct {
    pthread_mutex_t lock;
    uint8_t digests[REMEMBERED][KEY_SIZE];
    size_t count;
} matched = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool parse(const char *hash, recipe *out) {
    enum { COST_AT = sizeof "scrypt:" - 1, SALT_AT = COST_AT + 3, KEY_AT = SALT_AT + 2 * SALT_SIZE + 1 };
    if (strlen(hash) != KEY_AT + 2 * KEY_SIZE || strncmp(hash, "scrypt:", COST_AT) != 0 ||
        hash[SALT_AT - 1] != ':' || hash[KEY_AT - 1] != ':')
        return false;
    long cost = strtol(hash + COST_AT, NULL, 10);
    weft_buf bytes = {0};
    bool valid = cost >= LEAST_COST && cost <= MOST_COST &&
                 hex_decode(weft_bytes_of(hash + SALT_AT, 2 * SALT_SIZE), &bytes) &&
                 hex_decode(weft_bytes_of(hash + KEY_AT, 2 * KEY_SIZE), &bytes);
    if (valid) {
        out->cost = (int)cost;
        memcpy(out->salt_and_key, bytes.data, sizeof out->salt_and_key);
    }
    weft_buf_free(&bytes);
    return valid;
}

static bool derive(weft_bytes password, const recipe *how, uint8_t key[KEY_SIZE]) {
    return EVP_PBE_scrypt((const char *)password.data, password.len, how->salt_and_key, SALT_SIZE,
                          UINT64_C(1) << how->cost, BLOCK_SIZE, 1, UINT64_C(2048) << MOST_COST, key,
                          KEY_SIZE);
}

weft_status password_hash(weft_bytes password, weft_buf *out, weft_error *error) {
    recipe how = {USUAL_COST};
    uint8_t key[KEY_SIZE];
    if (RAND_bytes(how.salt_and_key, SALT_SIZE) != 1 || !derive(password, &how, key))
        return weft_fail(error, WEFT_FAILED, "OpenSSL could not make an scrypt hash");
    weft_buf_printf(out, "scrypt:%d:", how.cost);
    hex_encode(weft_bytes_of(how.salt_and_key, SALT_SIZE), out);
    weft_buf_add_str(out, ":");
    hex_encode(weft_bytes_of(key, KEY_SIZE), out);
    return WEFT_OK;
}

bool password_hash_is_valid(const char *hash) {
    recipe how;
    return parse(hash, &how);
}

static bool has_matched(const uint8_t digest[KEY_SIZE]) {
    bool found = false;
    pthread_mutex_lock(&matched.lock);
    for (size_t i = 0; i < matched.count && i < REMEMBERED; i++)
        found |= CRYPTO_memcmp(matched.digests[i], digest, KEY_SIZE) == 0;
    pthread_mutex_unlock(&matched.lock);
    return found;
}

static void remember(const uint8_t digest[KEY_SIZE]) {
    pthread_mutex_lock(&matched.lock);
    memcpy(matched.digests[matched.count++ % REMEMBERED], digest, KEY_SIZE);
    pthread_mutex_unlock(&matched.lock);
}

bool password_matches(weft_bytes password, const char *hash) {
    recipe how = {USUAL_COST};
    bool known = parse(hash, &how);
    uint8_t digest[KEY_SIZE], key[KEY_SIZE];
    if (!HMAC(EVP_sha256(), how.salt_and_key, sizeof how.salt_and_key, password.data, password.len, digest,
              NULL))
        return false;
    if (known && has_matched(digest))
        return true;
    if (!derive(password, &how, key) || !known || CRYPTO_memcmp(key, how.salt_and_key + SALT_SIZE, KEY_SIZE))
        return false;
    remember(digest);
    return true;
}
