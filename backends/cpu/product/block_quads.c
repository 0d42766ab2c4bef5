#include "cpu/product/block_quads.h"

#define INLINE static inline __attribute__((always_inline))
#define EACH(i, count) _Pragma("GCC unroll 8") for (unsigned i = 0; i < (count); i++)

#ifdef __clang__
#define SHUFFLE __builtin_shufflevector
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (quad){__VA_ARGS__})
#endif

/* A word of each of four columns. */
typedef uint32_t quad __attribute__((vector_size(16)));

static const uint32_t each_byte = 0x01010101U;

/* A span of four columns, as stored and as packed. */
typedef struct spans {
    const char *from[4];
    char *to;
    size_t lanes, lane; /* of the first */
} spans;

/* Sixteen bytes of each. */
INLINE void load_words(const spans *s, size_t offset, quad words[4]) {
    quad rows[4];
    EACH(i, 4)
    memcpy(&rows[i], s->from[i] + offset, sizeof *rows);
    const quad pairs[] = {
        SHUFFLE(rows[0], rows[1], 0, 4, 1, 5), SHUFFLE(rows[2], rows[3], 0, 4, 1, 5),
        SHUFFLE(rows[0], rows[1], 2, 6, 3, 7), SHUFFLE(rows[2], rows[3], 2, 6, 3, 7)};
    EACH(i, 2) {
        words[2 * i] = SHUFFLE(pairs[2 * i], pairs[2 * i + 1], 0, 1, 4, 5);
        words[2 * i + 1] = SHUFFLE(pairs[2 * i], pairs[2 * i + 1], 2, 3, 6, 7);
    }
}

INLINE void load_run(const spans *s, size_t offset, quad words[TN_CPU_RUN_WORDS]) {
    load_words(s, offset, words);
    load_words(s, offset + sizeof *words, words + 4);
}

INLINE void store_vector(const spans *s, char *run, size_t vector, quad word) {
    memcpy(run + (vector * s->lanes + s->lane) * sizeof(uint32_t), &word, sizeof word);
}

/* The `bits` bits at `place` of each byte, as a plane that starts at vector `first`. */
INLINE void store_plane(const spans *s, char *run, size_t first, const quad words[TN_CPU_RUN_WORDS],
                        unsigned bits, unsigned place) {
    const unsigned fields = 8 / bits;
    EACH(vector, bits) {
        quad word = {0};
        EACH(i, fields)
        word |= (words[vector + i * bits] >> place & each_byte * ((1U << bits) - 1)) << i * bits;
        store_vector(s, run, first + vector, word);
    }
}

/* An item of each, into a row of such items at `to`. */
INLINE void copy_items(const spans *s, size_t offset, size_t size, char *to) {
    EACH(i, 4)
    memcpy(to + (s->lane + i) * size, s->from[i] + offset, size);
}

/* Exchanges the bits of the mask with those that are `distance` above them. */
INLINE quad swap_bits(quad word, uint32_t mask, unsigned distance) {
    const quad swapped = (word ^ word >> distance) & mask;
    return word ^ swapped ^ swapped << distance;
}

/* Moves the even bits to the low half, and the odd ones to the high half. */
INLINE quad unzip_bits(quad word) {
    word = swap_bits(swap_bits(word, 0x22222222, 1), 0x0c0c0c0c, 2);
    return swap_bits(swap_bits(word, 0x00f000f0, 4), 0x0000ff00, 8);
}

INLINE void copy_codes(const spans *s, size_t offset, unsigned bits, uint32_t flip, char *run) {
    quad words[4];
    EACH(half, bits / 4) {
        load_words(s, offset + half * sizeof *words, words);
        EACH(w, 4)
        store_vector(s, run, 4 * half + w, words[w] ^ flip);
    }
}

/* A block of one run ends in its nibbles or bytes as a plane wants them. Before those come any
 * fifth bits, in the codes' order. */
INLINE void pack_plain(const spans *s, const tn_cpu_block_layout *l, size_t size, uint32_t flip) {
    char *run = s->to + l->factor_bytes;
    copy_items(s, 0, sizeof(uint16_t), s->to);
    if (l->has_offset_factors)
        copy_items(s, sizeof(uint16_t), sizeof(uint16_t), s->to + s->lanes * sizeof(uint16_t));
    if (l->format.bits == 8)
        copy_codes(s, size - 32, 8, flip, run);
    else
        copy_codes(s, size - 16, 4, 0, run);
    if (l->format.bits == 5) {
        quad words[4];
        load_words(s, size - 20, words);
        store_vector(s, run, 4, unzip_bits(unzip_bits(words[0])));
    }
}

/* common/blocks.c describes these two. */
INLINE void pack_q4_k(const spans *s, const tn_cpu_block_layout *l) {
    const size_t bits = l->format.bits;
    quad head[4], nibbles[TN_CPU_RUN_WORDS], fifths[TN_CPU_RUN_WORDS];
    copy_items(s, 0, sizeof(uint16_t), s->to);
    copy_items(s, sizeof(uint16_t), sizeof(uint16_t), s->to + s->lanes * sizeof(uint16_t));
    load_words(s, 0, head);
    load_run(s, 16, fifths);
    quad sixes[2][2]; /* multipliers and those of the offsets, for each four runs */
    EACH(kind, 2) {
        sixes[kind][0] = head[1 + kind] & 0x3f3f3f3f;
        sixes[kind][1] = (head[3] >> 4 * kind & 0x0f0f0f0f) | (head[1 + kind] >> 2 & 0x30303030);
    }
    EACH(half, 2)
    sixes[1][half] = (0x80808080 - sixes[1][half]) ^ 0x80808080; /* negated */
    for (unsigned pair = 0; pair < 4; pair++) {
        load_run(s, (bits == 5 ? 48 : 16) + 32 * pair, nibbles);
        EACH(odd, 2) {
            const unsigned part = 2 * pair + odd;
            char *run = s->to + l->factor_bytes + part * l->run_bytes;
            store_plane(s, run, 0, nibbles, 4, 4 * odd);
            if (bits == 5)
                store_plane(s, run, 4, fifths, 1, part);
            EACH(kind, 2)
            EACH(i, 4)
            run[(4 * bits + kind) * s->lanes + s->lane + i] =
                ((const char *)&sixes[kind][part / 4])[4 * i + part % 4];
        }
    }
}

INLINE void pack_q6_k(const spans *s, const tn_cpu_block_layout *l) {
    quad nibbles[TN_CPU_RUN_WORDS], tops[TN_CPU_RUN_WORDS] = {{0}};
    copy_items(s, 208, sizeof(uint16_t), s->to);
    for (unsigned pair = 0; pair < 4; pair++) {
        load_run(s, 32 * pair, nibbles);
        if (pair % 2 == 0)
            load_run(s, 128 + 16 * pair, tops);
        EACH(high, 2) {
            const unsigned part = pair / 2 * 4 + pair % 2 + 2 * high;
            char *run = s->to + l->factor_bytes + part * l->run_bytes;
            store_plane(s, run, 0, nibbles, 4, 4 * high);
            store_plane(s, run, 4, tops, 2, part % 4 * 2);
            EACH(half, 2)
            copy_items(s, 192 + 2 * part + half, 1, run + (4 * 6 + half) * s->lanes);
        }
    }
}

/* Nibbles are stored in order, where a plane has the run's second half in the high ones. */
INLINE void pack_integers(const spans *s, const tn_cpu_block_layout *l, uint32_t flip) {
    char *run = s->to + l->factor_bytes;
    for (size_t i = 0; i < l->span_runs; i++, run += l->run_bytes) {
        if (l->format.bits == 8) {
            copy_codes(s, 32 * i, 8, flip, run);
            continue;
        }
        quad words[4];
        load_words(s, 16 * i, words);
        EACH(w, 4) {
            const quad low = words[w / 2], high = words[w / 2 + 2];
            const quad both = w % 2 ? low >> 16 | (high & 0xffff0000) : (low & 0xffff) | high << 16;
            store_vector(s, run, w,
                         swap_bits(swap_bits(both, 0x0000ff00, 8), 0x00f000f0, 4) ^ flip);
        }
    }
}

/* Lanes beyond the columns repeat the last. */
void tn_cpu_pack_quads(const tn_cpu_block_matrix *m, uint8_t lift) {
    const tn_cpu_block_layout l = m->layout;
    const tn_dtype dtype = m->constant->dtype;
    const bool has_blocks = tn_dtype_is_block(dtype);
    const size_t lanes = m->kernels->lanes, count = l.runs / l.span_runs;
    const size_t total = tn_value_bytes(m->constant), row_bytes = total / m->columns;
    const size_t size = row_bytes / count;
    const uint32_t byte_flip = m->kernels->byte_zero ^ (has_blocks ? 0U : 128U ^ lift);
    const uint32_t flip = each_byte * (l.format.bits == 8 ? byte_flip : 0x11U * lift);
    const char *data = m->constant->data;
    for (size_t column = 0; column < tn_cpu_round_up(m->columns, lanes); column += 4) {
        spans s = {{0}, m->panels + column / lanes * l.panel_bytes, lanes, column % lanes};
        EACH(i, 4)
        s.from[i] = data + tn_cpu_min(column + i, m->columns - 1) * row_bytes;
        size_t fetched = (column + 4) * row_bytes, wanted = fetched;
        for (size_t span = 0; span < count; span++, s.to += l.span_bytes) {
            for (wanted = tn_cpu_min(wanted + 4 * size, total); fetched < wanted; fetched += 64)
                __builtin_prefetch(data + fetched, 0, 2);
            if (!has_blocks)
                pack_integers(&s, &l, flip);
            else if (l.span_runs == 1)
                pack_plain(&s, &l, size, flip);
            else if (dtype == TN_Q6_K)
                pack_q6_k(&s, &l);
            else
                pack_q4_k(&s, &l);
            EACH(i, 4)
            s.from[i] += size;
        }
    }
}
