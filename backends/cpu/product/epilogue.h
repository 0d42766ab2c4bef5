/* What follows the sums of every product. A tn_cpu_epilogue (kernels/activation.h) describes it. */
#ifndef TENON_CPU_PRODUCT_EPILOGUE_H
#define TENON_CPU_PRODUCT_EPILOGUE_H

#include "cpu/kernels/requantize.h"
#include "cpu/product/operands.h"

/* An epilogue of floats, divided between a kernel's registers and a pass that follows. */
typedef struct tn_cpu_divided_epilogue {
    tn_cpu_inline_epilogue first;
    tn_cpu_epilogue rest;
    bool has_rest;
} tn_cpu_divided_epilogue;

/* `adds` says whether the kernel can take an addend. */
void tn_cpu_divide_epilogue(const tn_cpu_epilogue *epilogue, bool adds,
                            tn_cpu_divided_epilogue *parts);

/* Applies all but the bias to f32 results that are in their place. */
void tn_cpu_finish_results(const tn_cpu_target *target, const tn_cpu_epilogue *epilogue,
                           const tn_cpu_output *results, size_t rows, size_t columns);

/* Takes sums from a buffer to their place, through the epilogue. They already hold the bias, or a
 * requantization's `start`. */
void tn_cpu_store_sums(const tn_cpu_target *target, const tn_cpu_epilogue *epilogue,
                       const tn_cpu_sums *sums, const tn_cpu_output *to);

/* The part of `whole` that starts at a row and a column. */
static inline tn_cpu_output tn_cpu_output_at(const tn_cpu_output *whole, size_t size, size_t row,
                                             size_t column) {
    const size_t skipped = whole->pixels ? 0 : row;
    return (tn_cpu_output){.data = whole->data + (skipped * whole->stride + column) * size,
                           .stride = whole->stride,
                           .row = whole->row + skipped,
                           .column = whole->column + column,
                           .pixels = whole->pixels ? whole->pixels + row : NULL};
}

size_t tn_cpu_requantization_bytes(size_t columns);

/* Lays out the lists in that many bytes of zeros. */
tn_cpu_requantization *tn_cpu_requantization_start(size_t columns, void *memory);

/* Describes how a node rounds its integer sums of `depth` products, in that many bytes of zeros. */
tn_cpu_requantization *tn_cpu_requantization_of(const tn_node *node,
                                                const tn_cpu_operands *operands, size_t columns,
                                                size_t depth, void *memory);

#endif
