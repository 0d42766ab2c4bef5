#include "cpu/kernels/norm.h"

#include "cpu/kernels/portable/elementary.h"
#include "cpu/kernels/portable/lanes.h"

enum {
    CHAINS = 4 /* of additions, side by side */
};

TN_INLINE vf32 add_term(vf32 sum, vf32 x, vf32 centre, bool squares) {
    return squares ? vf32_fma(x - centre, x - centre, sum) : sum + x;
}

/* The sum of a row, or of its squares about a centre, still spread over the lanes. */
TN_INLINE vf32 sum_along(const float *x, size_t count, float centre, bool squares) {
    const vf32 centres = vf32_splat(centre);
    vf32 sums[CHAINS] = {0};
    size_t i = 0;
    for (; i + CHAINS * TN_LANES <= count; i += CHAINS * TN_LANES) {
        TN_UNROLL
        for (size_t c = 0; c < CHAINS; c++)
            sums[c] = add_term(sums[c], vf32_load(x + i + c * TN_LANES), centres, squares);
    }
    for (; i + TN_LANES <= count; i += TN_LANES)
        sums[0] = add_term(sums[0], vf32_load(x + i), centres, squares);
    if (i < count)
        sums[1] = add_term(sums[1], vf32_load_filled(x + i, count - i, centre), centres, squares);
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* A lane for each of the first rows. */
TN_INLINE vf32 sum_rows(const float *x, size_t rows, const tn_cpu_norm_block *b, vf32 centres,
                        bool squares) {
    vf32 sums[TN_LANES];
    for (size_t r = 0; r < rows; r++)
        sums[r] = sum_along(x + r * b->stride, b->columns, centres[r], squares);
    for (size_t r = rows; r < TN_LANES; r++)
        sums[r] = sums[0];
    return vf32_sum_each(sums);
}

static void row_moments(const tn_cpu_norm_block *block, float *means, float *squares) {
    const tn_cpu_norm_block b = *block;
    for (size_t first = 0; first < b.rows; first += TN_LANES) {
        const size_t rows = tn_cpu_min(b.rows - first, TN_LANES);
        const float *x = b.x + first * b.stride;
        vf32 centres = vf32_zero();
        if (means) {
            centres = sum_rows(x, rows, &b, centres, false) / (float)b.columns;
            vf32_store_upto(means + first, centres, rows);
        }
        vf32_store_upto(squares + first, sum_rows(x, rows, &b, centres, true), rows);
    }
}

/* The same down a vector's worth of columns. */
TN_INLINE vf32 sum_down(const tn_cpu_norm_block *b, size_t column, vf32 centres, bool squares) {
    const float *x = b->x + column;
    const size_t rest = b->columns - column;
    vf32 sums[CHAINS] = {0};
    size_t r = 0;
    for (; r + CHAINS <= b->rows; r += CHAINS) {
        TN_UNROLL
        for (size_t c = 0; c < CHAINS; c++)
            sums[c] =
                add_term(sums[c], vf32_load_upto(x + (r + c) * b->stride, rest), centres, squares);
    }
    for (; r < b->rows; r++)
        sums[0] = add_term(sums[0], vf32_load_upto(x + r * b->stride, rest), centres, squares);
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

static void column_moments(const tn_cpu_norm_block *block, float *means, float *squares) {
    const tn_cpu_norm_block b = *block;
    for (size_t c = 0; c < b.columns; c += TN_LANES) {
        vf32 centres = vf32_zero();
        if (means) {
            centres = sum_down(&b, c, centres, false) / (float)b.rows;
            vf32_store_upto(means + c, centres, b.columns - c);
        }
        vf32_store_upto(squares + c, sum_down(&b, c, centres, true), b.columns - c);
    }
}

static void rescale_rows(const tn_cpu_norm_block *block, const float *centres, const float *factors,
                         tn_cpu_norm_parameter scale, tn_cpu_norm_parameter bias) {
    const tn_cpu_norm_block b = *block;
    /* The vector for column i is at index i & mask. */
    const vf32 one_scale = vf32_splat(*scale.data), one_bias = vf32_splat(*bias.data);
    const float *scales = scale.varies ? scale.data : (const float *)&one_scale;
    const float *biases = bias.varies ? bias.data : (const float *)&one_bias;
    const size_t scale_mask = scale.varies ? SIZE_MAX : 0, bias_mask = bias.varies ? SIZE_MAX : 0;
    for (size_t r = 0; r < b.rows; r++) {
        const float *x = b.x + r * b.stride, centre = centres[r], factor = factors[r];
        float *y = b.y + r * b.stride;
        size_t i = 0;
        for (; i + TN_LANES <= b.columns; i += TN_LANES)
            vf32_store(y + i, vf32_fma((vf32_load(x + i) - centre) * factor,
                                       vf32_load(scales + (i & scale_mask)),
                                       vf32_load(biases + (i & bias_mask))));
        const size_t rest = b.columns - i;
        if (rest > 0)
            vf32_store_part(y + i,
                            vf32_fma((vf32_load_part(x + i, rest) - centre) * factor,
                                     vf32_load_part(scales + (i & scale_mask), rest),
                                     vf32_load_part(biases + (i & bias_mask), rest)),
                            rest);
    }
}

static void rescale_columns(const tn_cpu_norm_block *block, const float *centres,
                            const float *factors, const float *shifts) {
    const tn_cpu_norm_block b = *block;
    for (size_t r = 0; r < b.rows; r++) {
        const float *x = b.x + r * b.stride;
        float *y = b.y + r * b.stride;
        size_t c = 0;
        for (; c + TN_LANES <= b.columns; c += TN_LANES)
            vf32_store(y + c, vf32_fma(vf32_load(x + c) - vf32_load(centres + c),
                                       vf32_load(factors + c), vf32_load(shifts + c)));
        const size_t rest = b.columns - c;
        if (rest > 0)
            vf32_store_part(
                y + c,
                vf32_fma(vf32_load_part(x + c, rest) - vf32_load_part(centres + c, rest),
                         vf32_load_part(factors + c, rest), vf32_load_part(shifts + c, rest)),
                rest);
    }
}

/* base^-beta. Nearly every network has one of the first two exponents. */
TN_INLINE vf32 inverse_power(vf32 base, float beta) {
    if (beta == 0.5F)
        return 1 / vf32_sqrt(base);
    if (beta == 0.75F)
        return 1 / (vf32_sqrt(base) * vf32_sqrt(vf32_sqrt(base)));
    return vf32_exp(vf32_log(base) * -beta);
}

static void local_response(const tn_cpu_norm_block *block, const tn_cpu_local_response *response,
                           float *squares) {
    const tn_cpu_norm_block b = *block;
    const tn_cpu_local_response l = *response;
    for (size_t r = 0; r < b.rows; r++) {
        const float *x = b.x + r * b.stride;
        for (size_t c = 0; c < b.columns; c += TN_LANES) {
            const vf32 element = vf32_load_upto(x + c, b.columns - c);
            vf32_store(squares + l.before + c, element * element);
        }
        for (size_t c = 0; c < b.columns; c += TN_LANES) {
            vf32 sum = vf32_zero();
            for (size_t i = 0; i < l.window; i++)
                sum += vf32_load(squares + c + i);
            const vf32 factor = inverse_power(sum * l.alpha + l.bias, l.beta);
            vf32_store_upto(b.y + r * b.stride + c, vf32_load_upto(x + c, b.columns - c) * factor,
                            b.columns - c);
        }
    }
}

const tn_cpu_norm_kernels TN_ISA(tn_cpu_norm) = {
    .row_moments = row_moments,
    .column_moments = column_moments,
    .rescale_rows = rescale_rows,
    .rescale_columns = rescale_columns,
    .local_response = local_response,
};
