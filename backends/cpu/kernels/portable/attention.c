#include "cpu/kernels/attention.h"

#include "cpu/kernels/portable/lanes.h"
#include "cpu/kernels/portable/scores.h"

#include <math.h>

enum {
    SHORT_TILE = 4, /* rows */
    TALL_TILE = TN_CPU_ATTENTION_ROWS,
    CHAINS = TN_CPU_WEIGHTS_AT_ONCE, /* of operations, side by side */
};

#define EACH(i, count)                                                                             \
    TN_UNROLL                                                                                      \
    for (size_t i = 0; i < (count); i++)

TN_INLINE float *place(const tn_cpu_query_panel *panel, size_t row, size_t vector) {
    return panel->data + (row * panel->vectors + vector) * TN_LANES;
}

TN_INLINE vf32 masked(vf32 scores, vf32 mask, tn_masking masking) {
    return masking == TN_MASKING_SELECTED ? vf32_select(mask <= TN_HIDING_MASK, mask, scores + mask)
                                          : scores + mask;
}

/* ---- Panels ---- */

static void pack(const tn_cpu_query_panel *panel, const float *from, size_t stride, float factor) {
    const tn_cpu_query_panel p = *panel;
    for (size_t v = 0; v < p.vectors; v++) {
        for (size_t row = 0; row < p.rows; row += TN_LANES) {
            vf32 block[TN_LANES];
            vf32_load_transposed(block, from + v * TN_LANES * stride + row, stride,
                                 p.queries - v * TN_LANES, p.rows - row);
            for (size_t r = 0; r < tn_cpu_min(p.rows - row, TN_LANES); r++)
                vf32_store(place(&p, row + r, v), block[r] * factor);
        }
    }
}

static void unpack(const tn_cpu_query_panel *panel, float *to, size_t stride,
                   const float *factors) {
    const tn_cpu_query_panel p = *panel;
    for (size_t v = 0; v < p.vectors; v++) {
        const vf32 factor = vf32_load(factors + v * TN_LANES);
        for (size_t row = 0; row < p.rows; row += TN_LANES) {
            vf32 block[TN_LANES];
            EACH(r, TN_LANES)
            block[r] = vf32_load(place(&p, tn_cpu_min(row + r, p.rows - 1), v)) * factor;
            vf32_store_transposed(to + v * TN_LANES * stride + row, stride, block,
                                  p.queries - v * TN_LANES, p.rows - row);
        }
    }
}

/* `rest` rows of a are left. The tile's rows beyond them repeat the last. */
TN_INLINE void multiply_tile(size_t rows, size_t vectors, float *c, const float *a,
                             const tn_cpu_attention_operand *layout, size_t rest, const float *b,
                             size_t depth, const float *decays) {
    const size_t step = layout->column_stride;
    const float *lines[TALL_TILE];
    vf32 sums[TALL_TILE][TN_CPU_QUERY_VECTORS];
    EACH(r, rows) {
        lines[r] = a;
        a += r + 1 < rest ? layout->row_stride : 0;
    }
    EACH(r, rows) EACH(v, vectors) sums[r][v] = vf32_zero();
    size_t k = 0;
    for (const float *end = b + depth * vectors * TN_LANES; b != end; b += vectors * TN_LANES) {
        vf32 columns[TN_CPU_QUERY_VECTORS];
        EACH(v, vectors) columns[v] = vf32_load(b + v * TN_LANES);
        EACH(r, rows) {
            const vf32 number = vf32_splat(lines[r][k]);
            EACH(v, vectors) sums[r][v] = vf32_fma(number, columns[v], sums[r][v]);
        }
        k += step;
    }
    if (decays) {
        EACH(v, vectors) {
            const vf32 decay = vf32_load(decays + v * TN_LANES);
            EACH(r, rows)
            sums[r][v] = vf32_fma(vf32_load(c + (r * vectors + v) * TN_LANES), decay, sums[r][v]);
        }
    }
    EACH(r, rows) EACH(v, vectors) vf32_store(c + (r * vectors + v) * TN_LANES, sums[r][v]);
}

TN_INLINE void multiply_panel(size_t vectors, const tn_cpu_query_panel *c,
                              const tn_cpu_attention_operand *a, const tn_cpu_query_panel *b,
                              const float *decays) {
    const bool tall_tiles_fit = (TALL_TILE + 1) * vectors < TN_VECTOR_REGISTERS;
    size_t row = 0;
    for (; tall_tiles_fit && row + SHORT_TILE < c->rows; row += TALL_TILE)
        multiply_tile(TALL_TILE, vectors, c->data + row * vectors * TN_LANES,
                      a->data + row * a->row_stride, a, c->rows - row, b->data, b->rows, decays);
    for (; row < c->rows; row += SHORT_TILE)
        multiply_tile(SHORT_TILE, vectors, c->data + row * vectors * TN_LANES,
                      a->data + row * a->row_stride, a, c->rows - row, b->data, b->rows, decays);
}

static void multiply(const tn_cpu_query_panel *c, const tn_cpu_attention_operand *a,
                     const tn_cpu_query_panel *b, const float *decays) {
    if (c->vectors == 3)
        multiply_panel(3, c, a, b, decays);
    else if (c->vectors == 2)
        multiply_panel(2, c, a, b, decays);
    else
        multiply_panel(1, c, a, b, decays);
}

/* Most of a usual mask is zeros, which are not worth transposing. */
static bool is_all_zeros(const float *from, size_t stride, size_t rows, size_t columns) {
    vi32 bits = {0};
    for (size_t r = 0; r < tn_cpu_min(rows, TN_LANES); r++)
        bits |= (vi32)vf32_load_upto(from + r * stride, columns);
    return !vi32_any((vf32)bits != 0);
}

static void mask_each_query(const tn_cpu_query_panel *scores, const tn_cpu_attention_operand *mask,
                            tn_masking masking) {
    const tn_cpu_query_panel s = *scores;
    const size_t stride = mask->row_stride, step = mask->column_stride;
    for (size_t v = 0; v < s.vectors; v++) {
        for (size_t key = 0; key < s.rows; key += TN_LANES) {
            const float *from = mask->data + v * TN_LANES * stride + key * step;
            const size_t queries = s.queries - v * TN_LANES, columns = step ? s.rows - key : 1;
            if (is_all_zeros(from, stride, queries, columns))
                continue;
            vf32 block[TN_LANES];
            vf32_load_transposed(block, from, stride, queries, columns);
            for (size_t r = 0; r < tn_cpu_min(s.rows - key, TN_LANES); r++) {
                float *at = place(&s, key + r, v);
                vf32_store(at, masked(vf32_load(at), block[r * step], masking));
            }
        }
    }
}

static void mask_panel(const tn_cpu_query_panel *scores, const tn_cpu_attention_operand *mask,
                       tn_masking masking) {
    if (mask->row_stride) {
        mask_each_query(scores, mask, masking);
        return;
    }
    const tn_cpu_query_panel s = *scores;
    const size_t step = mask->column_stride;
    for (size_t first = 0; first < s.rows; first += TN_LANES) {
        if (is_all_zeros(mask->data + first * step, 0, 1, step ? s.rows - first : 1))
            continue;
        const size_t keys = tn_cpu_min(s.rows - first, TN_LANES), width = s.vectors * TN_LANES;
        for (size_t v = 0; v < s.vectors; v++) {
            const float *number = mask->data + first * step;
            float *at = place(&s, first, v);
            if (keys == TN_LANES && step == 1 && masking != TN_MASKING_SELECTED) {
                EACH(key, TN_LANES) {
                    vf32_store(at, vf32_load(at) + number[key]);
                    at += width;
                }
                continue;
            }
            for (size_t key = 0; key < keys; key++, at += width, number += step)
                vf32_store(at, masked(vf32_load(at), vf32_splat(*number), masking));
        }
    }
}

static void mask_outside(const tn_cpu_query_panel *scores, const int32_t *starts,
                         const int32_t *ends, const tn_cpu_attention_operand *mask,
                         tn_masking masking) {
    const tn_cpu_query_panel s = *scores;
    const tn_cpu_attention_operand m = *mask;
    for (size_t v = 0; v < s.vectors; v++) {
        const vi32 start = (vi32)vf32_load(starts + v * TN_LANES);
        const vi32 end = (vi32)vf32_load(ends + v * TN_LANES);
        vi32 key = {0};
        for (size_t row = 0; row < s.rows; row++, key += 1) {
            float *at = place(&s, row, v);
            const vi32 is_seen = ((key - end) & ~(key - start)) >> 31;
            const vf32 score = vf32_load(at), number = vf32_splat(m.data[row * m.column_stride]);
            vf32_store(at, vf32_select(is_seen, score, masked(score, number, masking)));
        }
    }
}

static bool is_within(const tn_cpu_attention_operand *matrix, size_t rows, size_t columns,
                      float least, float most) {
    for (size_t row = 0; row < rows; row++) {
        const float *from = matrix->data + row * matrix->row_stride;
        vi32 strays = {0};
        size_t i = 0;
        for (; i + TN_LANES <= columns; i += TN_LANES)
            strays |= ~((vf32_load(from + i) >= least) & (vf32_load(from + i) <= most));
        for (; i < columns; i++)
            if (!(from[i] >= least && from[i] <= most))
                return false;
        if (vi32_any(strays))
            return false;
    }
    return true;
}

/* Leaves NaN out. */
TN_INLINE vf32 peak_down(vf32 peak, const float *scores, size_t keys, size_t width) {
    vf32 peaks[CHAINS];
    EACH(c, CHAINS) peaks[c] = peak;
    for (; keys >= CHAINS; keys -= CHAINS, scores += CHAINS * width)
        EACH(c, CHAINS) peaks[c] = vf32_at_least(peaks[c], vf32_load(scores + c * width));
    for (; keys > 0; keys--, scores += width)
        peaks[0] = vf32_at_least(peaks[0], vf32_load(scores));
    return vf32_at_least(vf32_at_least(peaks[0], peaks[1]), vf32_at_least(peaks[2], peaks[3]));
}

static void weigh(const tn_cpu_query_panel *panel, tn_cpu_running_softmax *softmax) {
    const size_t width = panel->vectors * TN_LANES;
    for (size_t lane = 0; lane < width; lane += TN_LANES) {
        float *scores = panel->data + lane;
        const vf32 last_peak = vf32_load(softmax->peaks + lane);
        const vf32 peak = peak_down(last_peak, scores, panel->rows, width);
        /* While every key is masked out, the weights are zeros. */
        const vf32 shift = vf32_select(peak == -INFINITY, vf32_zero(), peak);
        vf32 sum = vf32_zero();
        size_t rest = panel->rows;
        for (; rest >= CHAINS; rest -= CHAINS, scores += CHAINS * width) {
            vf32 weights[CHAINS];
            EACH(c, CHAINS) weights[c] = vf32_load(scores + c * width) - shift;
            vf32_weights(weights, CHAINS);
            EACH(c, CHAINS) vf32_store(scores + c * width, weights[c]);
            sum += (weights[0] + weights[1]) + (weights[2] + weights[3]);
        }
        for (; rest > 0; rest--, scores += width) {
            const vf32 weight = vf32_weight(vf32_load(scores) - shift);
            vf32_store(scores, weight);
            sum += weight;
        }
        const vf32 decay = vf32_weight(last_peak - shift);
        vf32_store(softmax->decays + lane, decay);
        vf32_store(softmax->sums + lane, vf32_fma(vf32_load(softmax->sums + lane), decay, sum));
        vf32_store(softmax->peaks + lane, peak);
    }
}

/* ---- Rows of scores ---- */

static void mask_query(float *scores, const tn_cpu_attention_operand *mask, size_t count,
                       tn_masking masking) {
    for (size_t i = 0; i < count; i += TN_LANES) {
        const vf32 numbers = mask->column_stride ? vf32_load_upto(mask->data + i, count - i)
                                                 : vf32_splat(*mask->data);
        vf32_store_upto(scores + i, masked(vf32_load_upto(scores + i, count - i), numbers, masking),
                        count - i);
    }
}

static void cap(float *scores, size_t count, float limit) {
    for (size_t i = 0; i < count; i += TN_LANES)
        vf32_store_upto(scores + i,
                        vf32_tanh(vf32_load_upto(scores + i, count - i) / limit) * limit,
                        count - i);
}

const tn_cpu_attention_kernels TN_ISA(tn_cpu_attention) = {
    .pack = pack,
    .unpack = unpack,
    .multiply = multiply,
    .mask = mask_panel,
    .mask_outside = mask_outside,
    .is_within = is_within,
    .weigh = weigh,
    .mask_query = mask_query,
    .cap = cap,
};
