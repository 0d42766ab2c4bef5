/* Float products with coded bytes, for VNNI. Four rows of codes share a word, and are unsigned. A
 * row of floats becomes 24-bit integers, as precise as its largest number is, and each of their
 * three signed digits is multiplied as bytes are. */
#include "cpu/kernels/portable/integers.h"
#include "cpu/kernels/portable/lanes.h"
#include "cpu/kernels/tile.h"

#define MOST_VECTORS (TN_VECTOR_REGISTERS < 32 ? 3 : 4)
#define EACH_VECTOR(v)                                                                             \
    TN_UNROLL                                                                                      \
    for (size_t v = 0; v < vectors; v++)

/* A row of bytes follows for each digit. */
typedef struct split_row {
    float scale;
    int32_t digit_sums[3];
} split_row;

static bool split(const float *row, size_t depth, void *to) {
    typedef int8_t narrow __attribute__((vector_size(TN_LANES)));
    vf32 most = vf32_zero();
    for (size_t k = 0; k < depth; k += TN_LANES)
        most = vf32_max(most, vf32_abs(vf32_load_upto(row + k, depth - k)));
    const float peak = vf32_peak(most);
    if (vi32_any(vf32_is_nan(most)) || peak > 0x1p80F || (peak < 0x1p-80F && peak > 0))
        return false;
    /* A power of two, which brings the peak to between 2^22 and 2^23, less room to round. */
    const int32_t exponent = ((vi32)vf32_splat(peak * 1.01F + 0x1p-80F))[0] & 0x7f800000;
    const vf32 factor = (vf32)vi32_splat((int32_t)(((127U + 22 + 127) << 23) - (uint32_t)exponent));
    const size_t pitch = tn_cpu_round_up(depth, TN_LANES);
    vi32 sums[3] = {0};
    for (size_t k = 0; k < depth; k += TN_LANES) {
        const vf32 scaled = vf32_load_upto(row + k, depth - k) * factor;
        const vu32 number =
            (vu32) __builtin_convertvector(scaled + vf32_copy_sign(vf32_splat(0.5F), scaled), vi32);
        const vu32 balanced = (number + 0x808080) ^ 0x808080;
        TN_UNROLL
        for (size_t digit = 0; digit < 3; digit++) {
            const vi32 digits = (vi32)(balanced << (24 - 8 * digit)) >> 24;
            const narrow bytes = __builtin_convertvector(digits, narrow);
            memcpy((char *)to + sizeof(split_row) + digit * pitch + k, &bytes, sizeof bytes);
            sums[digit] += digits;
        }
    }
    split_row *header = to;
    header->scale = ((vf32)vi32_splat(exponent - (22 << 23)))[0];
    for (size_t digit = 0; digit < 3; digit++) /* exactly, since they are under 2^24 */
        header->digit_sums[digit] = (int32_t)vf32_sum(vf32_from_i32(sums[digit]));
    return true;
}

TN_INLINE void multiply(size_t vectors, const tn_cpu_coded_panel *panel, size_t depth,
                        const split_row *row, float *to) {
    const size_t pitch = tn_cpu_round_up(depth, TN_LANES);
    const char *digits = (const char *)(row + 1), *codes = panel->codes;
    vu32 sums[3][MOST_VECTORS] = {0};
    for (size_t k = 0; k < depth; k += 4, codes += vectors * TN_VECTOR_BYTES) {
        vi8 words[3];
        TN_UNROLL
        for (size_t digit = 0; digit < 3; digit++) {
            uint32_t word;
            memcpy(&word, digits + digit * pitch + k, sizeof word);
            words[digit] = (vi8)vu8_splat_quad(word);
        }
        EACH_VECTOR(v) {
            const vu8 weights = (vu8)vi8_load_once(codes + v * TN_VECTOR_BYTES);
            TN_UNROLL
            for (size_t digit = 0; digit < 3; digit++)
                sums[digit][v] = vu32_add_quad_products(sums[digit][v], weights, words[digit]);
        }
    }
    EACH_VECTOR(v) {
        const vi32 zero = vi32_load_i8(panel->zero_points + v * TN_LANES) + 128;
        vf32 total = vf32_zero();
        TN_UNROLL
        for (size_t digit = 3; digit > 0; digit--)
            total = vf32_fma(
                total, vf32_splat(256),
                vf32_from_i32((vi32)sums[digit - 1][v] - zero * row->digit_sums[digit - 1]));
        vf32_store(to + v * TN_LANES,
                   total * row->scale * vf32_load(panel->scales + v * TN_VECTOR_BYTES));
    }
}

static void decode(const tn_cpu_coded_panel *panel, tn_cpu_range depth, const float *row,
                   float *to) {
    const size_t width = panel->width;
    TN_UNROLL
    for (size_t vectors = 1; vectors <= MOST_VECTORS; vectors++)
        if (row && width == vectors * TN_LANES)
            multiply(vectors, panel, depth.end, (const split_row *)row, to);
    for (size_t column = 0; !row && column < width; column += TN_LANES) {
        const vi32 zero = vi32_load_i8(panel->zero_points + column) + 128;
        const vf32 scale = vf32_load(panel->scales + 4 * column);
        for (size_t k = depth.begin; k < depth.end; k += 4) {
            const vu32 word = vu32_load(panel->codes + k * width + 4 * column);
            TN_UNROLL
            for (size_t i = 0; i < 4; i++)
                vf32_store(to + (k - depth.begin + i) * width + column,
                           vf32_from_i32((vi32)(word >> 8 * i & 255) - zero) * scale);
        }
    }
}

const tn_cpu_word_decoder TN_ISA(tn_cpu_word_decoder) = {
    .lanes = TN_LANES, .split = split, .decode = decode};
