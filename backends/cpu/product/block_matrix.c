#include "cpu/product/block_matrix.h"

#include "cpu/product/block_quads.h"
#include "tenon/half.h"

/* The depth that shares a scale; 0 if the weights are for another driver. Bytes with a scale for
 * each column go to the integer tiles, which would keep nibbles at twice their size. */
static int64_t span_of(const tn_value *weights) {
    const tn_quantization *quant = weights->quant;
    if (quant->block_size)
        return quant->axis == 1 ? quant->block_size : 0;
    return weights->dtype == TN_I4 && (quant->count == 1 || quant->axis == 0)
               ? weights->shape.dims[1]
               : 0;
}

/* What signed weights gain as codes, which are unsigned. */
static int32_t lift_of(const tn_value *weights) {
    return weights->dtype == TN_I8 ? 128 : weights->dtype == TN_I4 ? 8 : 0;
}

bool tn_cpu_multiplies_blocks(const tn_node *node) {
    if (node->op != TN_OP_MAT_MUL)
        return false;
    const tn_mat_mul_attrs *attrs = node->attrs;
    const tn_value *b = node->inputs[1];
    if (!tn_cpu_is_f32(node->inputs[0]) || attrs->transpose_a || !attrs->transpose_b ||
        !tn_cpu_is_constant(b) || b->shape.rank != 2 || tn_value_count(b) == 0)
        return false;
    if (!b->quant)
        return tn_dtype_is_block(b->dtype);
    const int64_t span = span_of(b);
    return attrs->a_bits == 8 && tn_dtype_describe(b->dtype)->bits <= 8 && span > 0 &&
           span % TN_RUN_LENGTH == 0 && b->shape.dims[1] % span == 0;
}

/* ---- The layout ---- */

/* Most scales are, and a large model has tens of millions. */
static inline bool is_normal_half(float scale) {
    const uint32_t bits = tn_f32_to_bits(scale);
    return (bits & 0x1fff) == 0 && (bits >> 23 & 0xff) - 113 < 30;
}

static inline uint16_t as_half(float scale) {
    const uint32_t bits = tn_f32_to_bits(scale);
    return is_normal_half(scale)
               ? (uint16_t)((bits >> 16 & 0x8000) | (((bits & INT32_MAX) >> 13) - (112 << 10)))
               : tn_f32_to_f16(scale);
}

/* How many zero points need a look: just a byte's worth, if that repeats. */
static size_t telling_zero_points(const tn_quantization *quant) {
    const char *bytes = quant->zero_points;
    const size_t whole = quant->count * tn_dtype_describe(quant->zero_point_type)->bits / 8;
    const bool repeats =
        !bytes || (quant->count % 2 == 0 && memcmp(bytes, bytes + 1, whole - 1) == 0);
    return repeats ? tn_cpu_min(quant->count, 2) : quant->count;
}

/* The smallest layout that loses nothing of weights with scales and zero points. */
static tn_cpu_block_layout layout_of_quantized(const tn_value *weights) {
    const tn_quantization *quant = weights->quant;
    const int32_t lift = lift_of(weights);
    const uint8_t bits = weights->dtype == TN_U2 ? 2 : tn_dtype_describe(weights->dtype)->bits;
    const int32_t zero = bits == 8 ? 128 : tn_zero_point(quant, 0) + lift;
    tn_cpu_block_layout layout = {{bits, (uint8_t)zero},
                                  .span_runs = (size_t)span_of(weights) / TN_RUN_LENGTH};
    for (size_t i = telling_zero_points(quant); i-- > 0 && !layout.format.has_offsets;)
        layout.format.has_offsets = tn_zero_point(quant, i) + lift != zero;
    for (size_t i = 0; i < quant->count && !layout.has_f32_factors; i++)
        layout.has_f32_factors = !is_normal_half(quant->scales[i]) &&
                                 tn_f16_to_f32(tn_f32_to_f16(quant->scales[i])) != quant->scales[i];
    layout.has_offset_multipliers = layout.format.has_offsets;
    return layout;
}

static tn_cpu_block_layout layout_of_blocks(tn_dtype dtype) {
    const tn_block_format *format = tn_block_format_of(dtype);
    return (tn_cpu_block_layout){
        *format,
        .has_offset_factors = format->has_offsets,
        .has_offset_multipliers = format->has_offsets && format->has_multipliers,
        .has_nibble_multipliers = dtype == TN_Q2_K,
        .span_runs = tn_dtype_describe(dtype)->block_elements / (size_t)TN_RUN_LENGTH,
    };
}

static tn_cpu_block_layout layout_of(const tn_value *weights, size_t lanes) {
    tn_cpu_block_layout l =
        weights->quant ? layout_of_quantized(weights) : layout_of_blocks(weights->dtype);
    const size_t multipliers =
        (size_t)l.format.has_multipliers + l.has_offset_multipliers - l.has_nibble_multipliers;
    l.runs = (size_t)weights->shape.dims[1] / TN_RUN_LENGTH;
    l.factor_bytes = lanes * (l.has_f32_factors || l.has_offset_factors ? 4 : 2);
    l.run_bytes = lanes * ((size_t)4 * l.format.bits + (multipliers << l.format.has_halves));
    l.span_bytes = l.factor_bytes + l.span_runs * l.run_bytes;
    l.panel_bytes = l.runs / l.span_runs * l.span_bytes;
    return l;
}

/* ---- Moving a run into or out of its lane ---- */

static inline void move_bytes(void *packed, void *plain, size_t size, bool packs) {
    memcpy(packs ? packed : plain, packs ? plain : packed, size);
}

/* Bits `place` and on of the codes, in a plane of `bits` bits. */
static inline void pack_plane(char *to, size_t lanes, const uint32_t words[TN_CPU_RUN_WORDS],
                              unsigned bits, unsigned place) {
    const uint32_t mask = 0x01010101U * ((1U << bits) - 1);
    _Pragma("GCC unroll 8") for (unsigned vector = 0; vector < bits; vector++) {
        uint32_t word = 0;
        _Pragma("GCC unroll 8") for (unsigned shift = 0; shift < 8; shift += bits) word |=
            (words[vector + shift] >> place & mask) << shift;
        memcpy(to + vector * lanes * sizeof word, &word, sizeof word);
    }
}

/* Of 2 or 3 bits. */
static void pack_codes(const tn_cpu_block_matrix *m, const uint8_t *codes, char *to) {
    const size_t lanes = m->kernels->lanes;
    uint32_t words[TN_CPU_RUN_WORDS];
    memcpy(words, codes, sizeof words);
    pack_plane(to, lanes, words, 2, 0);
    if (m->layout.format.bits == 3)
        pack_plane(to + 2 * lanes * sizeof *words, lanes, words, 1, 2);
}

static void unpack_codes(const tn_cpu_block_matrix *m, const char *from, uint8_t *codes) {
    const size_t vector_bytes = m->kernels->lanes * sizeof(uint32_t);
    const unsigned all = m->layout.format.bits;
    uint32_t words[TN_CPU_RUN_WORDS] = {0};
    for (unsigned place = 0, bits = tn_cpu_low_bits(all); bits; place += bits, bits = all - place) {
        for (unsigned w = 0; w < TN_CPU_RUN_WORDS; w++) {
            uint32_t word;
            memcpy(&word, from + (place + (w & (bits - 1))) * vector_bytes, sizeof word);
            if (bits == 8)
                word ^= 0x01010101U * (128U - m->kernels->byte_zero);
            words[w] |= (word >> (w & ~(bits - 1)) & 0x01010101U * ((1U << bits) - 1)) << place;
        }
    }
    memcpy(codes, words, sizeof words);
}

static inline void move_multipliers(const tn_cpu_block_matrix *m, char *packed, size_t lane,
                                    tn_coded_run *run, bool packs) {
    const tn_cpu_block_layout *l = &m->layout;
    const size_t lanes = m->kernels->lanes;
    char *at = packed + (size_t)4 * l->format.bits * lanes + lane;
    for (size_t group = 0; group <= l->format.has_halves; group++) {
        if (l->has_nibble_multipliers) {
            if (packs)
                *at = (char)(run->multipliers[group] - 16 * run->offset_multipliers[group]);
            run->multipliers[group] = (int8_t)(*at & 15);
            run->offset_multipliers[group] = (int8_t) - ((uint8_t)*at >> 4);
            at += lanes;
            continue;
        }
        if (l->format.has_multipliers) {
            move_bytes(at, &run->multipliers[group], 1, packs);
            at += lanes;
        }
        if (l->has_offset_multipliers) {
            move_bytes(at, &run->offset_multipliers[group], 1, packs);
            at += lanes;
        }
    }
}

static inline void move_factors(const tn_cpu_block_matrix *m, char *span, size_t lane,
                                tn_coded_run *run, bool packs) {
    const size_t size = sizeof run->factor;
    move_bytes(span + lane * size, &run->factor, size, packs);
    if (m->layout.has_offset_factors)
        move_bytes(span + (m->kernels->lanes + lane) * size, &run->offset_factor, size, packs);
}

/* ---- Packing ---- */

static void read_two_bit_codes(const uint8_t *from, uint8_t *codes) {
    for (size_t i = 0; i < TN_RUN_LENGTH; i += 8) {
        uint64_t bytes = 0;
        memcpy(&bytes, from + i / 4, 2);
        bytes = (bytes | bytes << 24) & 0x000000ff000000ffU;
        bytes = (bytes | bytes << 12) & 0x000f000f000f000fU;
        bytes = (bytes | bytes << 6) & 0x0303030303030303U;
        memcpy(codes + i, &bytes, sizeof bytes);
    }
}

/* A column's codes of 2 or 3 bits, with the factors and multipliers that its blocks hold. */
static void pack_narrow_codes(const tn_cpu_block_matrix *m, size_t column, char *to, size_t lane) {
    const tn_cpu_block_layout *l = &m->layout;
    const tn_value *weights = m->constant;
    tn_coded_run run = {0};
    for (size_t i = 0, index = column * l->runs; i < l->runs; i++, index++, to += l->run_bytes) {
        if (weights->quant)
            read_two_bit_codes((const uint8_t *)weights->data + index * (TN_RUN_LENGTH / 4),
                               run.codes);
        else
            tn_coded_run_read(weights->dtype, weights->data, index, &run);
        if (i % l->span_runs == 0) {
            if (!weights->quant)
                move_factors(m, to, lane, &run, true);
            to += l->factor_bytes;
        }
        pack_codes(m, run.codes, to + lane * sizeof(uint32_t));
        move_multipliers(m, to, lane, &run, true);
    }
}

/* A column's scales and zero points. */
static void pack_quantization(const tn_cpu_block_matrix *m, size_t column, char *to, size_t lane) {
    const tn_cpu_block_layout l = m->layout;
    const tn_quantization quant = *m->constant->quant;
    const size_t spans = l.runs / l.span_runs;
    const size_t multiplier_at = l.factor_bytes + 4 * m->kernels->lanes * l.format.bits + lane;
    const int32_t shift = lift_of(m->constant) - l.format.zero;
    for (size_t span = 0; span < spans; span++, to += l.span_bytes) {
        const size_t own = quant.count > 1 ? column * spans + span : 0;
        if (l.has_f32_factors)
            memcpy(to + lane * sizeof(float), &quant.scales[own], sizeof(float));
        else
            memcpy(to + lane * sizeof(uint16_t), &(uint16_t){as_half(quant.scales[own])},
                   sizeof(uint16_t));
        for (size_t i = 0; l.format.has_offsets && i < l.span_runs; i++)
            to[multiplier_at + i * l.run_bytes] = (char)(tn_zero_point(&quant, own) + shift);
    }
}

/* Lanes beyond the columns repeat the last. */
static void pack(const tn_cpu_block_matrix *m) {
    const size_t lanes = m->kernels->lanes;
    const bool is_narrow = m->layout.format.bits < 4;
    if (!is_narrow)
        tn_cpu_pack_quads(m, (uint8_t)lift_of(m->constant));
    for (size_t place = 0; place < tn_cpu_round_up(m->columns, lanes); place++) {
        const size_t column = tn_cpu_min(place, m->columns - 1);
        char *panel = m->panels + place / lanes * m->layout.panel_bytes;
        if (is_narrow)
            pack_narrow_codes(m, column, panel, place % lanes);
        if (m->constant->quant)
            pack_quantization(m, column, panel, place % lanes);
    }
}

static const tn_cpu_block_matrix *pack_anew(tn_cpu_compiler *compiler, const tn_value *weights) {
    const tn_cpu_block_kernels *kernels = compiler->target->isa->blocks;
    tn_cpu_block_matrix *m = tn_cpu_allocate(compiler, 1, sizeof *m);
    if (!m)
        return NULL;
    *m = (tn_cpu_block_matrix){layout_of(weights, kernels->lanes), kernels,
                               (size_t)weights->shape.dims[0], .constant = weights};
    m->panels = tn_cpu_allocate_raw(compiler, tn_cpu_divide_up(m->columns, kernels->lanes),
                                    m->layout.panel_bytes);
    if (!m->panels)
        return NULL;
    pack(m);
    if ((m->previous = compiler->block_matrix))
        compiler->block_matrix->next = m;
    return compiler->block_matrix = m;
}

size_t tn_cpu_block_product_count(const tn_region *region, const tn_value *weights) {
    size_t count = 0;
    for (size_t i = 0; i < region->node_count; i++)
        count += tn_node_input(region->nodes[i], 1) == weights &&
                 tn_cpu_multiplies_blocks(region->nodes[i]);
    return count;
}

const tn_cpu_block_matrix *tn_cpu_block_matrix_of(tn_cpu_compiler *compiler,
                                                  const tn_value *weights) {
    const bool is_shared = weights->use_count > 1;
    const tn_cpu_block_matrix *m = is_shared ? compiler->block_matrix : NULL;
    while (m && m->constant != weights)
        m = m->previous;
    if (m || !(m = pack_anew(compiler, weights)))
        return m;
    /* All the products at once, so that a tied embedding's pages go before the layers are packed.
     */
    for (size_t uses = is_shared ? tn_cpu_block_product_count(compiler->region, weights) : 1;
         uses > 0; uses--)
        tn_cpu_packed(compiler, weights);
    return m;
}

void tn_cpu_block_column_read(const tn_cpu_block_matrix *matrix, size_t column, float *to) {
    const tn_cpu_block_layout *l = &matrix->layout;
    const size_t lane = column % matrix->kernels->lanes;
    char *at = matrix->panels + column / matrix->kernels->lanes * l->panel_bytes;
    tn_coded_run run = {.multipliers = {1, 1}, .offset_multipliers = {1, 1}};
    for (size_t i = 0; i < l->runs; i++, at += l->run_bytes, to += TN_RUN_LENGTH) {
        if (i % l->span_runs == 0) {
            move_factors(matrix, at, lane, &run, false);
            at += l->factor_bytes;
        }
        unpack_codes(matrix, at + lane * sizeof(uint32_t), run.codes);
        move_multipliers(matrix, at, lane, &run, false);
        tn_coded_run_decode(&l->format, &run, to);
    }
}
