/* Cassandra's three partitioners, and the form of a partition key that they hash. */
#include "host/model/token.h"

#include "host/model/number.h"

#include <endian.h>
#include <openssl/evp.h>

/* Murmur3: the first half of MurmurHash3 x64 128, with a seed of 0. It is written out because no
 * library has Cassandra's quirk, which reads the bytes of the last partial block as signed. */

static uint64_t rotate(uint64_t word, int bits) {
    return word << bits | word >> (64 - bits);
}

static uint64_t scramble(uint64_t word, size_t lane) {
    static const uint64_t factors[] = {0x87c37b91114253d5U, 0x4cf5ad432745937fU};
    return rotate(word * factors[lane], lane ? 33 : 31) * factors[!lane];
}

static uint64_t avalanche(uint64_t word) {
    word = (word ^ word >> 33) * 0xff51afd7ed558ccdU;
    word = (word ^ word >> 33) * 0xc4ceb9fe1a85ec53U;
    return word ^ word >> 33;
}

static int64_t murmur3(weft_bytes key) {
    if (!key.len)
        return INT64_MIN;
    uint64_t low = 0, high = 0, block[2];
    size_t at = 0;
    for (; key.len - at >= sizeof block; at += sizeof block) {
        memcpy(block, key.data + at, sizeof block);
        low = (rotate(low ^ scramble(le64toh(block[0]), 0), 27) + high) * 5 + 0x52dce729;
        high = (rotate(high ^ scramble(le64toh(block[1]), 1), 31) + low) * 5 + 0x38495ab5;
    }
    block[0] = block[1] = 0;
    for (size_t i = 0; at + i < key.len; i++)
        block[i / 8] ^= (uint64_t)(int64_t)(int8_t)key.data[at + i] << 8 * (i % 8);
    low ^= scramble(block[0], 0) ^ key.len;
    high ^= scramble(block[1], 1) ^ key.len;
    low += high;
    int64_t token = (int64_t)(avalanche(low) + avalanche(high + low));
    return token == INT64_MIN ? INT64_MAX : token; /* The least token belongs to no key. */
}

static weft_bytes murmur3_token(weft_bytes key, weft_arena *arena) {
    return weft_arena_int(arena, murmur3(key), 8);
}

static void murmur3_sortable(weft_bytes key, weft_buf *out) {
    weft_buf_add_int(out, murmur3(key) ^ INT64_MIN, 8);
}

static void murmur3_sortable_token(weft_bytes token, weft_buf *out) {
    weft_buf_add_int(out, weft_bytes_int(token) ^ INT64_MIN, 8);
}

/* Random: the magnitude of the MD5 digest read as a signed number, so from 0 to 2^127. The least
 * token is -1. What is stored is the token plus one. */

enum { MD5_WIDTH = 16 };

static void random_number(weft_bytes key, mpz_t token) {
    mpz_init_set_si(token, -1);
    if (!key.len)
        return;
    uint8_t digest[MD5_WIDTH];
    if (!EVP_Digest(key.data, key.len, digest, NULL, EVP_md5(), NULL)) {
        (void)fputs("weft: the random partitioner needs MD5, which this OpenSSL refuses\n", stderr);
        abort();
    }
    integer_read(token, weft_bytes_of(digest, sizeof digest));
    mpz_abs(token, token);
}

/* Clears `token`. */
static void add_random_sortable(mpz_t token, weft_buf *out) {
    mpz_add_ui(token, token, 1);
    size_t len = (mpz_sizeinbase(token, 2) + 7) / 8;
    bool is_positive = mpz_sgn(token) > 0, is_beyond = is_positive && len > MD5_WIDTH;
    uint8_t *bytes = memset(weft_buf_extend(out, MD5_WIDTH), is_beyond ? 0xff : 0, MD5_WIDTH);
    if (is_positive && !is_beyond)
        mpz_export(bytes + MD5_WIDTH - len, NULL, 1, 1, 0, 0, token);
    mpz_clear(token);
}

static weft_bytes random_token(weft_bytes key, weft_arena *arena) {
    mpz_t token;
    random_number(key, token);
    weft_buf value = {0};
    integer_write(token, &value);
    mpz_clear(token);
    return weft_arena_take(arena, &value);
}

static void random_sortable(weft_bytes key, weft_buf *out) {
    mpz_t token;
    random_number(key, token);
    add_random_sortable(token, out);
}

static void random_sortable_token(weft_bytes value, weft_buf *out) {
    mpz_t token;
    mpz_init(token);
    integer_read(token, value);
    add_random_sortable(token, out);
}

/* Byte ordered: the key is its own token. */

static weft_bytes ordered_token(weft_bytes key, weft_arena *arena) {
    return weft_arena_copy(arena, key);
}

static void add_nothing(weft_bytes key, weft_buf *out) {
}

static const partitioner partitioners[] = {
    {"murmur3", "org.apache.cassandra.dht.Murmur3Partitioner", WEFT_BIGINT, 8, murmur3_token,
     murmur3_sortable, murmur3_sortable_token},
    {"random", "org.apache.cassandra.dht.RandomPartitioner", WEFT_VARINT, MD5_WIDTH, random_token,
     random_sortable, random_sortable_token},
    {"byte_ordered", "org.apache.cassandra.dht.ByteOrderedPartitioner", WEFT_BLOB, 0, ordered_token,
     add_nothing, add_nothing},
};

const partitioner *partitioner_named(const char *name) {
    for (size_t i = 0; i < WEFT_COUNT(partitioners); i++)
        if (!strcmp(name, partitioners[i].name) || !strcmp(name, partitioners[i].class_name))
            return &partitioners[i];
    return NULL;
}

void composite_add(weft_bytes component, weft_buf *out) {
    weft_buf_add_int(out, (int64_t)component.len, 2);
    weft_buf_add(out, component);
    weft_buf_add_int(out, 0, 1);
}

weft_bytes composite_read(weft_reader *reader) {
    weft_bytes component = weft_read(reader, (uint16_t)weft_read_int(reader, 2));
    reader->failed |= weft_read_int(reader, 1) != 0;
    return component;
}

void partition_key_serialize(const weft_table *table, const weft_bytes *key, weft_buf *out) {
    if (table->partition_count == 1)
        weft_buf_add(out, key[0]);
    else
        for (size_t i = 0; i < table->partition_count; i++)
            composite_add(key[i], out);
}

bool partition_key_split(const weft_table *table, weft_bytes serialized, weft_bytes *key) {
    weft_reader reader = {serialized};
    for (size_t i = 0; i < table->partition_count; i++)
        key[i] = table->partition_count == 1 ? weft_read(&reader, serialized.len) : composite_read(&reader);
    return !reader.failed && !reader.rest.len;
}

weft_status key_check(const weft_table *table, const weft_bytes *key, size_t count, weft_error *error) {
    if (table->partition_count == 1 && !key[0].len)
        return weft_fail(error, WEFT_INVALID, "Key may not be empty: %s is the partition key of %s",
                         table->columns[0].name, table->full_name);
    size_t partition = 0, clustering = 0;
    for (size_t i = 0; i < table->partition_count; i++)
        partition += key[i].len + (table->partition_count > 1 ? 3 : 0); /* A length and an end mark. */
    for (size_t i = table->partition_count; i < count; i++)
        clustering += key[i].len;
    if (partition > KEY_BYTE_LIMIT || clustering > KEY_BYTE_LIMIT)
        return weft_fail(error, WEFT_INVALID, "Key length of %zu is longer than maximum of %d",
                         partition > clustering ? partition : clustering, KEY_BYTE_LIMIT);
    return WEFT_OK;
}
