/* Locality-sensitive hashing over FarmHash's 64-bit fingerprint, whose constants and rotations are
 * fixed by its definition. */
#include "common/support.h"
#include "interpreter/mobile/mobile.h"

static const uint64_t prime0 = 0xc3a5c85c97cb3127U, prime1 = 0xb492b66fbe98f273U,
                      prime2 = 0x9ae16a3b2f90404fU;

typedef struct pair {
    uint64_t first, second;
} pair;

static uint64_t word(const uint8_t *bytes) {
    return (uint64_t)tn_load_integer(TN_U64, bytes, 0);
}

static uint64_t rotate(uint64_t x, unsigned bits) {
    return x >> bits | x << (64 - bits);
}

static uint64_t fold(uint64_t x) {
    return x ^ x >> 47;
}

static uint64_t mix(uint64_t u, uint64_t v, uint64_t factor) {
    return fold((v ^ fold((u ^ v) * factor)) * factor) * factor;
}

/* For 4 to 64 bytes. */
static uint64_t fingerprint_short(const uint8_t *key, size_t size) {
    const uint8_t *end = key + size;
    const uint64_t factor = prime2 + size * 2;
    if (size < 8)
        return mix(size + ((uint64_t)tn_load_integer(TN_U32, key, 0) << 3),
                   (uint64_t)tn_load_integer(TN_U32, end - 4, 0), factor);
    if (size <= 16) {
        const uint64_t a = word(key) + prime2, b = word(end - 8);
        return mix(rotate(b, 37) * factor + a, (rotate(a, 25) + b) * factor, factor);
    }
    const uint64_t a = word(key) * (size <= 32 ? prime1 : prime2), b = word(key + 8);
    const uint64_t c = word(end - 8) * factor;
    const uint64_t y = rotate(a + b, 43) + rotate(c, 30) + word(end - 16) * prime2;
    const uint64_t z = mix(y, a + rotate(b + prime2, 18) + c, factor);
    if (size <= 32)
        return z;
    const uint64_t e = word(key + 16) * factor, f = word(key + 24);
    const uint64_t g = (y + word(end - 32)) * factor, h = (z + word(end - 24)) * factor;
    return mix(rotate(e + f, 43) + rotate(g, 30) + h, e + rotate(f + a, 18) + g, factor);
}

/* Takes 32 bytes. */
static pair absorb_half(const uint8_t *bytes, uint64_t a, uint64_t b) {
    a += word(bytes);
    const uint64_t sum = a + word(bytes + 8) + word(bytes + 16);
    return (pair){sum + word(bytes + 24),
                  rotate(b + a + word(bytes + 24), 21) + rotate(sum, 44) + a};
}

typedef struct long_state {
    uint64_t x, y, z;
    pair v, w;
} long_state;

/* Takes 64 bytes. */
static void absorb(long_state *s, const uint8_t *bytes, uint64_t factor, uint64_t weight) {
    const uint64_t x =
        rotate(s->x + s->y + s->v.first + word(bytes + 8), 37) * factor ^ s->w.second * weight;
    s->y = rotate(s->y + s->v.second + word(bytes + 48), 42) * factor + s->v.first * weight +
           word(bytes + 40);
    const uint64_t z = rotate(s->z + s->w.first, 33) * factor;
    s->v = absorb_half(bytes, s->v.second * factor, x + s->w.first);
    s->w = absorb_half(bytes + 32, z + s->w.second, s->y + word(bytes + 16));
    s->x = z;
    s->z = x;
}

static uint64_t fingerprint(const uint8_t *key, size_t size) {
    if (size <= 64)
        return fingerprint_short(key, size);
    long_state s = {81 * prime2 + word(key), 81 * prime1 + 113};
    s.z = fold(s.y * prime2 + 113) * prime2;
    for (size_t done = 0; done + 64 < size; done += 64)
        absorb(&s, key + done, prime1, 1);
    const uint64_t factor = prime1 + ((s.z & 0xff) << 1);
    s.w.first += (size - 1) & 63;
    s.v.first += s.w.first;
    s.w.first += s.v.first;
    absorb(&s, key + size - 64, factor, 9);
    return mix(mix(s.v.first, s.w.first, factor) + fold(s.y) * prime0 + s.z,
               mix(s.v.second, s.w.second, factor) + s.x, factor);
}

static size_t row_bytes(const tn_value *x) {
    return x->shape.dims[0] ? tn_value_bytes(x) / (size_t)x->shape.dims[0] : 0;
}

size_t tn_hash_signs_scratch(const tn_kernel_call *k) {
    return sizeof(float) + row_bytes(k->inputs[1]);
}

tn_status tn_run_hash_signs(const tn_kernel_call *k) {
    const tn_value *x = k->inputs[1], *weights = tn_kernel_input(k, 2);
    const size_t size = row_bytes(x), rows = size ? (size_t)x->shape.dims[0] : 0;
    uint8_t *key = k->scratch;
    int64_t work = 0;
    for (size_t i = 0; i < tn_value_count(k->outputs[0]); i++) {
        memcpy(key, (const float *)k->inputs[0]->data + i, sizeof(float));
        double sum = 0;
        for (size_t row = 0; row < rows; row++) {
            memcpy(key + sizeof(float), (const uint8_t *)x->data + row * size, size);
            sum += (double)(int64_t)fingerprint(key, sizeof(float) + size) *
                   (weights ? ((const float *)weights->data)[row] : 1);
        }
        ((int32_t *)k->outputs[0]->data)[i] = sum > 0;
        TN_TRY(tn_pace(k, &work, (int64_t)tn_value_bytes(x)));
    }
    return TN_OK;
}
