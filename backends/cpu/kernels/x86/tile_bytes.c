/* The tile for bytes on x86 without VNNI. Its instruction adds two products in 16 bits, which
 * cannot saturate as long as the two inputs sum to LIMIT at most. So the rows are first clipped: a
 * floor is taken off them, which makes typical inputs small, and what is still too large, or has
 * become negative, goes to lists of corrections. In trained networks those rarely hold more than a
 * few inputs in a hundred. */
#include "cpu/kernels/x86/byte_products.h"

#define TILE_SPARE(vectors) ((vectors) + 3)
#define TILE_WEIGHT_BYTES TN_VECTOR_BYTES

typedef vu8 tile_input;
typedef vi8 tile_weights;

#define load_input splat_word

TN_INLINE vi8 load_weights(const char *b, size_t vector, size_t vectors) {
    (void)vectors;
    return vi8_load_once(b + vector * TN_VECTOR_BYTES);
}

TN_INLINE vu32 add_products(vu32 sums, vu8 input, vi8 weights) {
    return vu32_add_pair_products(sums, vi16_byte_products(input, weights), vi16_splat(1));
}

#include "cpu/kernels/portable/tile.h"

enum {
    LIMIT = 256,
    BLOCK_WORDS = 64,            /* a bit of a mask for each */
    SAMPLE_STEP = 11 * TN_LANES, /* in words; it should not keep to the same few channels */
    BLOCK_STEPS = 8,             /* of a lone row: 8 * 2 * 15 * 128 is under 2^15 */
};

typedef struct correction {
    uint32_t word;  /* whose pairs are within the limit */
    uint32_t place; /* step * 256 + row */
} correction;

/* Each input is the floor, plus its byte in `words`, plus any excesses, less any deficit. */
typedef struct clipped_rows {
    uint32_t *words;
    size_t count, steps;
    correction *excesses, *deficits;
    size_t excess_count, deficit_count;
    uint32_t flip, floor;
    bool doubles; /* the limit also holds for each pair with the like pair of the next word */
} clipped_rows;

/* ---- Clipping ---- */

/* Most inputs are near the zero point. One that is too low is corrected alone, and one too high
 * only as part of a sum; these shares of the limit make the two equally rare. */
static uint32_t floor_for(uint32_t zero_point, bool doubles) {
    return (uint32_t)tn_saturate((int64_t)zero_point - LIMIT * (doubles ? 17 : 29) / 100, 0, 128);
}

/* Returns a bit for each word that needs a correction. */
TN_INLINE uint32_t lower_vector(bool doubles, const clipped_rows *c, vi8 stored, vu8 *above) {
    const vu8 bytes = (vu8)((vu32)stored ^ c->flip), floor = vu8_splat_quad(c->floor * 0x01010101U);
    *above = vu8_excess(bytes, floor);
    vi16 sums = vi16_byte_products(*above, vi8_splat(1));
    if (doubles)
        sums += (vi16)((vu64)sums << 32);
    const vu32 faults = (vu32)(sums > LIMIT) | (vu32)vu8_excess(floor, bytes);
    return vi32_lane_bits(faults == 0) ^ ((1U << TN_LANES) - 1);
}

TN_INLINE size_t sample_corrections(bool doubles, clipped_rows c, const tn_cpu_strip *s) {
    c.floor = floor_for(s->zero_point, doubles);
    size_t count = 0;
    vu8 above;
    for (size_t i = 0; i + TN_LANES <= c.count; i += SAMPLE_STEP)
        count += (size_t)__builtin_popcount(
            lower_vector(doubles, &c, (vi8)vu32_load(s->a + 4 * i), &above));
    return count;
}

/* In cycles, doubling saves about 1/6 for each word and vector. A correction costs 15 to find, and
 * 1.5 for each vector. The choice affects only the time taken. */
static bool pays_to_double(const clipped_rows *c, const tn_cpu_strip *s, size_t vectors) {
    if (c->steps % 2 != 0)
        return false;
    const size_t sampled = tn_cpu_divide_up(c->count, SAMPLE_STEP) * TN_LANES;
    const size_t affordable = sampled * vectors / (90 + 9 * vectors);
    const size_t needed = sample_corrections(true, *c, s);
    return needed <= affordable || needed <= affordable + sample_corrections(false, *c, s);
}

/* Both pairs' sums, in 16 bits each. */
static uint32_t pair_sums(uint32_t word) {
    return (word & 0x00ff00ffU) + (word >> 8 & 0x00ff00ffU);
}

/* All ones or all zeros. */
static uint32_t exceed(uint32_t sums) {
    return -(uint32_t)(((sums + (INT16_MAX - LIMIT) * 0x10001U) & 0x80008000U) != 0);
}

TN_INLINE void add_correction(correction *list, size_t *count, uint32_t word, uint32_t place) {
    list[*count] = (correction){word, place};
    *count += word != 0;
}

/* A word with a pair too high gives up half of itself, and one too high beside its partner gives up
 * all. No byte carries into the next. */
TN_INLINE void clip_word(bool doubles, clipped_rows *c, uint32_t index, uint32_t input) {
    const uint32_t steps = (uint32_t)c->steps, place = index % steps * 256 + index / steps;
    uint32_t word = c->words[index];
    add_correction(c->deficits, &c->deficit_count, word + c->floor * 0x01010101U - input, place);
    const uint32_t half = word >> 1 & 0x7f7f7f7fU & exceed(pair_sums(word));
    add_correction(c->excesses, &c->excess_count, half, place);
    word -= half;
    if (doubles) {
        const uint32_t partner = c->words[index & ~1U] & -(index & 1);
        const uint32_t apart = word & exceed(pair_sums(word) + pair_sums(partner));
        add_correction(c->excesses, &c->excess_count, apart, place);
        word -= apart;
    }
    c->words[index] = word;
}

TN_INLINE clipped_rows clip_rows(bool doubles, clipped_rows c, const tn_cpu_strip *s) {
    const char *from = s->a;
    c.floor = floor_for(s->zero_point, doubles);
    c.doubles = doubles;
    for (size_t first = 0; first < c.count; first += BLOCK_WORDS) {
        const size_t left = c.count - first;
        uint64_t faults = 0;
        TN_UNROLL
        for (size_t i = 0; i < BLOCK_WORDS; i += TN_LANES) {
            if (i >= left) /* with a second way out, not every compiler would unroll the loop */
                continue;
            vu8 above;
            const vi8 stored = vi8_load_upto(from + 4 * (first + i), 4 * (left - i));
            faults |= (uint64_t)lower_vector(doubles, &c, stored, &above) << i;
            vu32_store(c.words + first + i, (vu32)above);
        }
        if (left < BLOCK_WORDS)
            faults &= ((uint64_t)1 << left) - 1;
        for (; faults; faults &= faults - 1) {
            const size_t index = first + (size_t)__builtin_ctzll(faults);
            uint32_t stored;
            memcpy(&stored, from + 4 * index, sizeof stored);
            clip_word(doubles, &c, (uint32_t)index, stored ^ c.flip);
        }
    }
    return c;
}

/* A lone row could not pay for corrections. Its words are followed by their low nibbles and by
 * their high ones, which serve in any block of steps that is not within the limit. */
static void split_row(const clipped_rows *c, const char *from) {
    const size_t pitch = c->count + TN_LANES;
    for (size_t i = 0; i < c->count; i += TN_LANES) {
        const vi8 stored = vi8_load_upto(from + 4 * i, 4 * (c->count - i));
        vu8 words;
        const uint32_t faults = lower_vector(true, c, stored, &words);
        vu32_store(c->words + i, (vu32)words);
        vu32_store(c->words + pitch + i, (vu32)words & 0x0f0f0f0fU);
        vu32_store(c->words + 2 * pitch + i, (vu32)words >> 4 & 0x0f0f0f0fU);
        for (size_t j = 0; j < TN_LANES; j += BLOCK_STEPS)
            c->words[3 * pitch + (i + j) / BLOCK_STEPS] =
                (faults >> j & 0xff) || i + j + BLOCK_STEPS > c->count;
    }
}

static void prepare(tn_cpu_strip *s, uint32_t flip, size_t columns, void *scratch) {
    clipped_rows *c = scratch;
    *c = (clipped_rows){.words = (uint32_t *)scratch + 32,
                        .count = s->rows * s->segment_steps,
                        .steps = s->segment_steps,
                        .flip = flip};
    c->excesses = (correction *)(c->words + c->count + TN_LANES);
    c->deficits = c->excesses + c->count + c->count / 2 + 2;
    if (s->rows == 1)
        split_row(c, s->a);
    else if (pays_to_double(c, s, tn_cpu_divide_up(columns, TN_LANES)))
        *c = clip_rows(true, *c, s);
    else
        *c = clip_rows(false, *c, s);
    s->a = (const char *)c->words;
    s->zero_point -= c->floor;
    s->prepared = c;
}

/* ---- Multiplying ---- */

TN_INLINE void multiply_split(const tn_cpu_strip *s, const tile_work *w, size_t first,
                              size_t vectors) {
    const size_t steps = s->segment_steps, pitch = steps + TN_LANES;
    const size_t width = tn_cpu_min(vectors, TILE_VECTORS), step_bytes = width * TN_VECTOR_BYTES;
    const uint32_t *words = (const uint32_t *)s->a;
    const char *b[4];
    vu32 sums[4];
    TN_UNROLL
    for (size_t v = 0; v < vectors; v++) {
        sums[v] = w->start[first + v];
        b[v] = s->b + (first + v) / width * s->panel_bytes + v % width * TN_VECTOR_BYTES;
    }
    for (size_t k = 0; k < steps;) {
        const size_t end = tn_cpu_min(k + BLOCK_STEPS, steps);
        if (!words[3 * pitch + k / BLOCK_STEPS]) {
            TN_UNROLL
            for (size_t i = 0; i < BLOCK_STEPS; i += 2, k += 2) {
                TN_UNROLL
                for (size_t v = 0; v < vectors; v++) {
                    const char *at = b[v] + k * step_bytes;
                    const vi16 products =
                        vi16_byte_products(vu8_splat_quad(words[k]), (vi8)vu32_load(at)) +
                        vi16_byte_products(vu8_splat_quad(words[k + 1]),
                                           (vi8)vu32_load(at + step_bytes));
                    sums[v] = vu32_add_pair_products(sums[v], products, vi16_splat(1));
                }
            }
            continue;
        }
        vi16 low[4] = {0}, high[4] = {0};
        for (; k < end; k++) {
            TN_UNROLL
            for (size_t v = 0; v < vectors; v++) {
                const vi8 weights = vi8_load_once(b[v] + k * step_bytes);
                low[v] = vi16_add_byte_products(low[v], vu8_splat_quad(words[pitch + k]), weights);
                high[v] =
                    vi16_add_byte_products(high[v], vu8_splat_quad(words[2 * pitch + k]), weights);
            }
        }
        TN_UNROLL
        for (size_t v = 0; v < vectors; v++)
            sums[v] = vu32_add_pair_products(vu32_add_pair_products(sums[v], low[v], vi16_splat(1)),
                                             high[v], vi16_splat(16));
    }
    store_tile(sums, s->c + first * TN_VECTOR_BYTES, 0, 1, vectors, TN_LANES);
}

TN_INLINE void correct(const tn_cpu_strip *s, size_t vectors, const correction *list, size_t count,
                       int32_t sign) {
    const char *b = s->b;
    char *c = s->c;
    const size_t stride = s->c_stride;
    for (size_t i = 0; i < count; i++) {
        const vu8 input = vu8_splat_quad(list[i].word);
        const char *from = b + list[i].place / 256 * vectors * TN_VECTOR_BYTES;
        uint32_t *to = (uint32_t *)(c + list[i].place % 256 * stride);
        TN_UNROLL
        for (size_t v = 0; v < vectors; v++, to += TN_LANES)
            vu32_store(to, vu32_add_pair_products(
                               vu32_load(to), vi16_byte_products(input, load_weights(from, v, 0)),
                               vi16_splat(sign)));
    }
}

static void multiply_row(const tn_cpu_strip *s) {
    tile_work w;
    const size_t vectors = start_strip(&w, s);
    for (size_t first = 0; vectors >= 4 && first < vectors; first += 4)
        multiply_split(s, &w, first, 4);
    TN_UNROLL
    for (size_t known = 1; known <= tn_cpu_min(TILE_VECTORS, 3); known++)
        if (vectors == known)
            multiply_split(s, &w, 0, known);
}

/* Rows that were not prepared are within the limit as they are. */
static void multiply_prepared(const tn_cpu_strip *s) {
    const clipped_rows *c = s->prepared;
    if (c && s->rows == 1) {
        multiply_row(s);
        return;
    }
    (c && c->doubles ? TN_ISA(tn_cpu_multiply_two_words) : multiply)(s);
    TN_UNROLL
    for (size_t vectors = 1; vectors <= TILE_VECTORS; vectors++) {
        if (c && tn_cpu_divide_up(s->columns, TN_LANES) == vectors) {
            correct(s, vectors, c->excesses, c->excess_count, 1);
            correct(s, vectors, c->deficits, c->deficit_count, -1);
        }
    }
}

const tn_cpu_tile TN_ISA(tn_cpu_bytes_tile) = {
    .input = TN_U8,
    .weights = TN_I8,
    .step = 4,
    TILE_SHAPE,
    .rows = TN_VECTOR_REGISTERS < 32 ? 15 : 12,
    .cost = TN_VECTOR_BYTES == 64 ? 24 : 16,
    .multiply = multiply_prepared,
    .prepare = prepare,
    .prepared_bytes = 4 + 3 * sizeof(correction),
};
