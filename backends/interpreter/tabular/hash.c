/* MurmurHash3 in its 32-bit form, with which scikit-learn hashes features. */
#include "interpreter/tabular/tabular.h"

static uint32_t rotated(uint32_t word, int bits) {
    return word << bits | word >> (32 - bits);
}

static uint32_t hash_of(tn_string key, uint32_t hash) {
    for (size_t start = 0; start < key.size; start += sizeof hash) {
        const bool is_whole = key.size - start >= sizeof hash;
        uint32_t word = 0;
        memcpy(&word, key.data + start, is_whole ? sizeof word : key.size - start);
        hash ^= rotated(word * 0xcc9e2d51U, 15) * 0x1b873593U;
        if (is_whole)
            hash = rotated(hash, 13) * 5 + 0xe6546b64U;
    }
    hash ^= (uint32_t)key.size;
    hash = (hash ^ hash >> 16) * 0x85ebca6bU;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35U;
    return hash ^ hash >> 16;
}

tn_status tn_run_murmur_hash(const tn_kernel_call *k) {
    const tn_value *x = k->inputs[0];
    const uint32_t seed = (uint32_t)((const tn_hash_attrs *)k->attrs)->seed;
    const size_t size = tn_dtype_size(x->dtype);
    int64_t work = 0;
    for (size_t i = 0, count = tn_value_count(x); i < count; i++) {
        const tn_string key = x->dtype == TN_STRING
                                  ? tn_string_at(x, i)
                                  : (tn_string){(const char *)x->data + i * size, size};
        ((uint32_t *)k->outputs[0]->data)[i] = hash_of(key, seed);
        TN_TRY(tn_pace(k, &work, (int64_t)key.size));
    }
    return TN_OK;
}
