/* The instruction that multiplies bytes by bytes adds its products in 16 bits, where they could
 * saturate. Cutting makes rows of inputs safe for it: it takes a floor off them, so that typical
 * inputs are small, and moves what is still too large, or has become negative, to lists of rests.
 * In trained networks those rarely hold more than a few inputs in a hundred. */
#ifndef TENON_CPU_INT8_CUT_H
#define TENON_CPU_INT8_CUT_H

#include "cpu/kernels/portable/integers.h"

#define tn_cpu_cut_rows TN_ISA(tn_cpu_cut_rows)

/* Four neighbouring inputs' worth, whose pairs are within the limit. */
typedef struct tn_cpu_rest {
    uint32_t bytes;
    uint32_t place; /* quad * 256 + row */
} tn_cpu_rest;

/* Each unsigned input is the floor, plus its byte in `quads`, plus any excesses, less any deficit.
 */
typedef struct tn_cpu_cut {
    /* The caller sets these. */
    size_t rows, row_quads;           /* at most 256 rows */
    size_t panels;                    /* that will read the rows, which is what can pay for rests */
    int32_t limit;                    /* on a sum of inputs that share 16 bits; at least 256 */
    uint32_t *quads;                  /* with room for a vector more */
    tn_cpu_rest *excesses, *deficits; /* each with room for tn_cpu_rest_capacity */

    size_t excess_count, deficit_count;
    int32_t floor;
    /* The limit always holds for each pair. It may also hold for each pair together with the like
     * pair of the next quad, and then the two quads' products can be added before they are widened.
     */
    bool joins_quads;
} tn_cpu_cut;

static inline size_t tn_cpu_rest_capacity(size_t quads) {
    return quads + quads / 2 + 2;
}

/* The sums that the limit applies to. If quads join, each odd one gains the even one before it. */
TN_INLINE vi16 vi16_shared_sums(vu8 inputs, bool joins) {
    const vi16 pairs = vi16_byte_products(inputs, vi8_splat(1));
    return joins ? pairs + (vi16)((vu64)pairs << 32) : pairs;
}

void tn_cpu_cut_rows(tn_cpu_cut *cut, const uint8_t *from, tn_cpu_widening widening);

#endif
