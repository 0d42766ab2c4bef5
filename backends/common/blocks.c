#include "common/blocks.h"

#include "tenon/half.h"

const int8_t tn_block_levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                    1,    13,   25,  38,  53,  69,  89,  113};

/* Eight codes at a time, each in a byte of a word. */
static const uint64_t each_byte = 0x0101010101010101U;

static uint64_t word_at(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static void add_to_codes(uint8_t *codes, uint64_t bits) {
    bits |= word_at(codes);
    memcpy(codes, &bits, sizeof bits);
}

/* Moves `bits` bits of each of `count` bytes from bit `from` to bit `to` of a code. */
static inline void take_bits(uint8_t *codes, const uint8_t *bytes, size_t count, size_t from,
                             unsigned bits, unsigned to) {
    for (size_t i = 0; i < count; i += 8)
        add_to_codes(codes + i, (word_at(bytes + i) >> from & each_byte * ((1U << bits) - 1))
                                    << to);
}

static uint16_t half_at(const uint8_t *bytes) {
    return (uint16_t)(bytes[0] | bytes[1] << 8);
}

/* A factor, perhaps an offset, perhaps a fifth bit for each code, and then nibbles. */
static void read_small(const tn_block_format *format, const uint8_t *block, tn_coded_run *run) {
    run->factor = half_at(block);
    block += 2;
    if (format->has_offsets) {
        run->offset_factor = half_at(block);
        block += 2;
    }
    for (size_t i = 0; format->bits == 5 && i < TN_RUN_LENGTH; i += 8) {
        /* Byte j keeps bit j, which then carries into its top bit. */
        const uint64_t own = *block++ * each_byte & 0x8040201008040201U;
        add_to_codes(run->codes + i, (own + 0x7f * each_byte) >> 3 & 0x10 * each_byte);
    }
    take_bits(run->codes, block, TN_HALF_RUN, 0, 4, 0);
    take_bits(run->codes + TN_HALF_RUN, block, TN_HALF_RUN, 4, 4, 0);
}

static void read_bytes(const uint8_t *codes, tn_coded_run *run) {
    for (size_t i = 0; i < TN_RUN_LENGTH; i += 8)
        add_to_codes(run->codes + i, word_at(codes + i) ^ 0x80 * each_byte);
}

/* 16 pairs of multipliers, 64 bytes of codes, and the two factors. */
static void read_q2_k(const uint8_t *block, size_t part, tn_coded_run *run) {
    take_bits(run->codes, block + 16 + part / 4 * 32, TN_RUN_LENGTH, part % 4 * 2, 2, 0);
    for (size_t half = 0; half < 2; half++) {
        run->multipliers[half] = (int8_t)(block[2 * part + half] & 15);
        run->offset_multipliers[half] = (int8_t) - (block[2 * part + half] >> 4);
    }
    run->factor = half_at(block + 80);
    run->offset_factor = half_at(block + 82);
}

/* 32 bytes of third bits, 64 of low bits, 16 multipliers in 12 bytes, and the factor. */
static void read_q3_k(const uint8_t *block, size_t part, tn_coded_run *run) {
    take_bits(run->codes, block, TN_RUN_LENGTH, part, 1, 2);
    take_bits(run->codes, block + 32 + part / 4 * 32, TN_RUN_LENGTH, part % 4 * 2, 2, 0);
    for (size_t half = 0, i = 2 * part; half < 2; half++, i++) {
        const int low = block[96 + i % 8] >> (i / 8 * 4) & 15;
        const int high = block[104 + i % 4] >> (i / 4 * 2) & 3;
        run->multipliers[half] = (int8_t)((low | high << 4) - 32);
    }
    run->factor = half_at(block + 108);
}

/* The two factors, 8 pairs of multipliers in 12 bytes, perhaps 32 bytes of fifth bits, and 128 of
 * nibbles. */
static void read_q4_k(bool has_fifth, const uint8_t *block, size_t part, tn_coded_run *run) {
    const uint8_t *six = block + 4 + part % 4;
    const int multiplier = part < 4 ? six[0] & 63 : (six[8] & 15) | six[0] >> 6 << 4;
    const int minimum = part < 4 ? six[4] & 63 : six[8] >> 4 | six[4] >> 6 << 4;
    run->multipliers[0] = (int8_t)multiplier;
    run->offset_multipliers[0] = (int8_t)-minimum;
    run->factor = half_at(block);
    run->offset_factor = half_at(block + 2);
    if (has_fifth)
        take_bits(run->codes, block + 16, TN_RUN_LENGTH, part, 1, 4);
    take_bits(run->codes, block + (has_fifth ? 48 : 16) + part / 2 * 32, TN_RUN_LENGTH,
              part % 2 * 4, 4, 0);
}

/* 128 bytes of nibbles, 64 of high bits, 16 multipliers, and the factor. */
static void read_q6_k(const uint8_t *block, size_t part, tn_coded_run *run) {
    take_bits(run->codes, block + part / 4 * 64 + part % 2 * 32, TN_RUN_LENGTH, part % 4 / 2 * 4, 4,
              0);
    take_bits(run->codes, block + 128 + part / 4 * 32, TN_RUN_LENGTH, part % 4 * 2, 2, 4);
    memcpy(run->multipliers, block + 192 + 2 * part, 2);
    run->factor = half_at(block + 208);
}

const tn_block_format *tn_block_format_of(tn_dtype block_type) {
    /* By tn_dtype. */
    static const tn_block_format formats[] = {
        {4, 8},
        {4, 0, .has_offsets = true},
        {5, 16},
        {5, 0, .has_offsets = true},
        {8, 128},
        {8, 128},
        {2, 0, .has_offsets = true, .has_multipliers = true, .has_halves = true},
        {3, 4, .has_multipliers = true, .has_halves = true},
        {4, 0, .has_offsets = true, .has_multipliers = true},
        {5, 0, .has_offsets = true, .has_multipliers = true},
        {6, 32, .has_multipliers = true, .has_halves = true},
        {4, 0, .has_levels = true},
    };
    return &formats[block_type - TN_Q4_0];
}

void tn_coded_run_read(tn_dtype block_type, const void *data, size_t index, tn_coded_run *run) {
    const tn_dtype_info *type = tn_dtype_describe(block_type);
    const size_t part = index % 8; /* of a block of 256 */
    const uint8_t *block =
        (const uint8_t *)data +
        (type->block_elements == TN_RUN_LENGTH ? index : index / 8) * type->block_bytes;
    *run = (tn_coded_run){.multipliers = {1, 1}, .offset_multipliers = {1, 1}};
    switch (block_type) {
    case TN_Q8_0:
    case TN_Q8_1: /* which also has the sum of its elements */
        run->factor = half_at(block);
        read_bytes(block + type->block_bytes - TN_RUN_LENGTH, run);
        break;
    case TN_Q2_K:
        read_q2_k(block, part, run);
        break;
    case TN_Q3_K:
        read_q3_k(block, part, run);
        break;
    case TN_Q4_K:
    case TN_Q5_K:
        read_q4_k(block_type == TN_Q5_K, block, part, run);
        break;
    case TN_Q6_K:
        read_q6_k(block, part, run);
        break;
    default:
        read_small(tn_block_format_of(block_type), block, run);
    }
}

void tn_coded_run_decode(const tn_block_format *format, const tn_coded_run *run,
                         float reals[TN_RUN_LENGTH]) {
    for (size_t half = 0; half < 2; half++) {
        const size_t own = format->has_halves ? half : 0;
        const float scale = tn_f16_to_f32(run->factor) * (float)run->multipliers[own];
        const float offset =
            tn_f16_to_f32(run->offset_factor) * (float)run->offset_multipliers[own];
        for (size_t i = half * TN_HALF_RUN; i < (half + 1) * TN_HALF_RUN; i++) {
            const int code = run->codes[i];
            const int steps = format->has_levels ? tn_block_levels[code] : code - format->zero;
            reals[i] = scale * (float)steps + offset;
        }
    }
}
