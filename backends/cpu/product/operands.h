/* The types of a product's operands, and which tiles can multiply them. */
#ifndef TENON_CPU_PRODUCT_OPERANDS_H
#define TENON_CPU_PRODUCT_OPERANDS_H

#include "cpu/engine/operator.h"
#include "cpu/kernels/staging.h"
#include "cpu/kernels/tile.h"

typedef struct tn_cpu_operands {
    const tn_cpu_target *target;
    tn_dtype input, weights;  /* as they are stored */
    int32_t zero_point;       /* the input's, unless that comes with the run */
    bool has_wide_sums;       /* 16-bit inputs, whose sums need 64 bits */
    bool has_zero_points;     /* some weights' zero points may not be 0, or 128 if they are u8 */
    tn_cpu_coding coding;     /* how the quantized weights of a float product can stay small */
    tn_quantization quant;    /* the weights'; it repeats if there are more columns */
    const tn_value *constant; /* the weights, if they and their zero points are known */
} tn_cpu_operands;

/* Whether inputs 2 and 3 of the node are zero points, and not a bias. */
static inline bool tn_cpu_takes_zero_points(const tn_node *node) {
    return node->op == TN_OP_MAT_MUL_INTEGER || node->op == TN_OP_CONV_INTEGER;
}

/* Whether the types of a MatMul, a convolution or one of their integer forms can be multiplied. */
bool tn_cpu_operands_are_supported(const tn_node *node);

tn_cpu_operands tn_cpu_operands_of(const tn_cpu_target *target, const tn_node *node);

/* For an input of that type with no zero point, by weights whose columns lie along that axis. */
tn_cpu_operands tn_cpu_operands_for(const tn_cpu_target *target, tn_dtype input,
                                    const tn_value *weights, int32_t column_axis);

static inline bool tn_cpu_is_integer(const tn_cpu_operands *operands) {
    return !tn_dtype_is_float(operands->input);
}

/* A weight's zero point, once u8 weights have been made signed. */
static inline int32_t tn_cpu_weight_zero_point(const tn_cpu_operands *operands, size_t column) {
    const tn_quantization *quant = &operands->quant;
    return (quant->zero_points ? tn_zero_point(quant, column % quant->count) : 0) -
           (operands->weights == TN_U8 ? 128 : 0);
}

bool tn_cpu_tile_takes(const tn_cpu_tile *tile, const tn_cpu_operands *operands);

/* How stored inputs become what a tile reads. */
typedef struct tn_cpu_staging {
    size_t stored_size, size; /* of an element, before and after */
    tn_cpu_runs_fn *convert;
    uint32_t flip;
    bool converts; /* it does more than copy */
    bool has_wide_sums;
    uint32_t zero_point;              /* after */
    uint32_t padding, stored_padding; /* the zero point, repeated to fill a word */
} tn_cpu_staging;

/* `zero_point` is the stored byte of one that comes with the run, or NULL. */
tn_cpu_staging tn_cpu_staging_of(const tn_cpu_operands *operands, const tn_cpu_tile *tile,
                                 const uint8_t *zero_point);

#endif
