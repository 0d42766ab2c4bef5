/* Quantized softmaxes. First the fixed-point Softmax and LogSoftmax of 8-bit numbers, in three
 * steps: a weight for each element from its distance below the row's largest, the weights' total,
 * then each result. */
#ifndef TENON_COMMON_QUANT_SOFTMAX_H
#define TENON_COMMON_QUANT_SOFTMAX_H

#include "common/quant/affine.h"
#include "common/quant/curve.h"

typedef struct tn_softmax {
    tn_affine output;
    tn_multiplier multiplier; /* from a distance in steps to Q5 */
    int32_t reach;            /* elements farther below the largest than this count for nothing */
    int32_t output_bits;
} tn_softmax;

/* False if the node's types, scales or rounding call for another formula. */
bool tn_softmax_prepare(const tn_node *node, tn_softmax *softmax);

/* In Q0. */
int32_t tn_softmax_weight(const tn_softmax *softmax, int32_t distance);

#define TN_SOFTMAX_TERM_SHIFT 12

/* What a weight adds to the total, which is in Q12. */
static inline int32_t tn_softmax_term(int32_t weight) {
    return tn_shift_rounding(weight, TN_SOFTMAX_TERM_SHIFT);
}

/* Takes a weight to steps of the output. */
tn_multiplier tn_softmax_normalizer(const tn_softmax *softmax, int64_t total);

/* `log_total` is tn_fixed_log of the total. */
int32_t tn_log_softmax_result(const tn_softmax *softmax, int32_t log_total, int32_t distance);

/* ---- Softmax of 8 bits with any other quantization or rounding ----
 * It has the same three steps. The weights are whole numbers, so that their total does not depend
 * on its order, and a result is tn_affine_round of a weight times the factor, in f32. */

bool tn_real_softmax_accepts(const tn_node *node);

/* In steps of 2^-24. */
int32_t tn_real_softmax_weight(const tn_node *node, int32_t distance);

static inline float tn_real_softmax_factor(const tn_affine *output, int64_t total) {
    return 1 / ((float)total * output->scale);
}

/* ---- The fixed-point Softmax of 16 bits ---- */

typedef struct tn_wide_softmax {
    tn_multiplier to_curve;
    const int32_t *weight_knots, *inverse_knots; /* optional */
} tn_wide_softmax;

/* False if the node's types, scales or rounding call for another formula. */
bool tn_wide_softmax_prepare(const tn_node *node, tn_wide_softmax *softmax);

/* Optional: makes it quicker, with memory that must last as long as it does. */
void tn_wide_softmax_tabulate(tn_wide_softmax *softmax, int32_t knots[2][TN_CURVE_KNOTS]);

/* One line, whose elements lie `stride` apart. `to` may be `from`. */
void tn_wide_softmax_line(const tn_wide_softmax *softmax, int16_t *to, const int16_t *from,
                          size_t count, size_t stride);

#endif
