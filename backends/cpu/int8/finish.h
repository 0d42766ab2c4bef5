/* Turns a panel of sums of products into a layer's results. Kernels leave their sums in a small
 * buffer, TN_PANEL to a row, so none of them needs to know how a layer rounds. */
#ifndef TENON_CPU_INT8_FINISH_H
#define TENON_CPU_INT8_FINISH_H

#include "common/quant/requantizer.h"
#include "cpu/kernels/portable/integers.h"

#define tn_cpu_finisher_init TN_ISA(tn_cpu_finisher_init)
#define tn_cpu_finish_sums TN_ISA(tn_cpu_finish_sums)
#define tn_cpu_finish_row TN_ISA(tn_cpu_finish_row)
#define tn_cpu_finish_wide_sums TN_ISA(tn_cpu_finish_wide_sums)

typedef enum tn_cpu_finish_method {
    TN_CPU_FINISH_FOLDED,
    TN_CPU_FINISH_RECTIFIED, /* the same, but what is negative is clamped, so may round wrongly */
    TN_CPU_FINISH_RESCALE,
    TN_CPU_FINISH_FLOAT,
    TN_CPU_FINISH_AS_IS,
    TN_CPU_FINISH_REAL, /* to f32: times `real_scales`, plus `real_bias` */
    TN_CPU_FINISH_WIDE, /* an input or output has 16 bits: use tn_cpu_finish_wide_sums */
} tn_cpu_finish_method;

typedef struct tn_cpu_panel_scales {
    uint32_t start[TN_PANEL]; /* what each sum must start from: the bias, and a fold's `raise` */
    union {
        tn_cpu_fast_rescales folds[2];
        struct {
            int32_t multiplier[TN_PANEL], shift[TN_PANEL];
            float scale[TN_PANEL];
        };
    };
} tn_cpu_panel_scales;

typedef struct tn_cpu_finisher {
    tn_cpu_finish_method method;
    tn_dtype dtype; /* of the output */
    tn_requantizer requantizer;
    tn_cpu_panel_scales *panels;
    int64_t *wide_bias;                   /* by column of a panel; for TN_CPU_FINISH_WIDE */
    const float *real_scales, *real_bias; /* by column; the bias may be NULL */
    bool one_real_scale;
} tn_cpu_finisher;

static inline bool tn_cpu_needs_wide_sums(const tn_node *node) {
    return tn_dtype_size(node->inputs[0]->dtype) == 2 ||
           tn_dtype_size(node->outputs[0]->dtype) == 2;
}

/* For `groups` of `columns` output channels, each group starting a new panel. */
static inline size_t tn_cpu_finisher_bytes(const tn_node *node, size_t groups, size_t columns) {
    const size_t wide = tn_cpu_needs_wide_sums(node) ? TN_PANEL * sizeof(int64_t) : 0;
    return tn_cpu_product(groups * tn_cpu_divide_up(columns, TN_PANEL),
                          sizeof(tn_cpu_panel_scales) + wide);
}

/* `memory` is that many zeros, `depth` counts the products in a sum, and any bias is constant. */
void tn_cpu_finisher_init(tn_cpu_finisher *finisher, const tn_node *node, size_t groups,
                          size_t columns, size_t depth, void *memory);

/* Where a block of sums goes. */
typedef struct tn_cpu_results {
    void *data;    /* the output's start */
    size_t first;  /* the index there of the block's first element */
    size_t stride; /* elements from row to row */
    size_t rows, columns;
} tn_cpu_results;

/* May read, and ignore, this many rows of sums beyond the last. */
#define TN_CPU_SPARE_ROWS 4

void tn_cpu_finish_sums(const tn_cpu_finisher *finisher, size_t panel, const uint32_t *sums,
                        const tn_cpu_results *results);

/* For a single row, whose sums go on from `panel` into the next panels. */
void tn_cpu_finish_row(const tn_cpu_finisher *finisher, size_t panel, const uint32_t *sums,
                       const tn_cpu_results *results);

/* These sums do not include the bias. */
void tn_cpu_finish_wide_sums(const tn_cpu_finisher *finisher, size_t panel, const int64_t *sums,
                             const tn_cpu_results *results);

#endif
