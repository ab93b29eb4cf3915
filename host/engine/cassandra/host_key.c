/* A proof is an Ed25519 signature. */
#include "host/engine/cassandra/host_key.h"

#include <openssl/err.h>
#include <openssl/evp.h>

static EVP_PKEY *own;

void host_key_open(uint8_t public_key[PUBLIC_KEY_SIZE]) {
    own = weft_allocated(EVP_PKEY_Q_keygen(NULL, NULL, "ED25519"));
    (void)EVP_PKEY_get_raw_public_key(own, public_key, &(size_t){PUBLIC_KEY_SIZE});
}

void host_key_close(void) {
    EVP_PKEY_free(own);
    own = NULL;
}

void host_key_prove(weft_bytes receiver, uint8_t proof[PROOF_SIZE]) {
    EVP_MD_CTX *signing = weft_allocated(EVP_MD_CTX_new());
    if (EVP_DigestSignInit(signing, NULL, NULL, NULL, own) != 1 ||
        EVP_DigestSign(signing, proof, &(size_t){PROOF_SIZE}, receiver.data, receiver.len) != 1)
        memset(proof, 0, PROOF_SIZE);
    EVP_MD_CTX_free(signing);
}

bool host_key_accepts(const uint8_t public_key[PUBLIC_KEY_SIZE], weft_bytes receiver, weft_bytes proof) {
    static const uint8_t none[PUBLIC_KEY_SIZE];
    if (proof.len != PROOF_SIZE || memcmp(public_key, none, sizeof none) == 0)
        return false;
    EVP_PKEY *key = EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, public_key, PUBLIC_KEY_SIZE);
    EVP_MD_CTX *checking = weft_allocated(EVP_MD_CTX_new());
    bool holds = key && EVP_DigestVerifyInit(checking, NULL, NULL, NULL, key) == 1 &&
                 EVP_DigestVerify(checking, proof.data, proof.len, receiver.data, receiver.len) == 1;
    EVP_MD_CTX_free(checking);
    EVP_PKEY_free(key);
    ERR_clear_error();
    return holds;
}
