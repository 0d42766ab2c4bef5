#include "common/quant/average.h"
#include "common/quant/bilinear.h"
#include "common/quant/binary.h"
#include "common/quant/requantizer.h"
#include "common/quant/unary.h"
#include "interpreter/quantized/kernels.h"

static bool is_per_tensor(const tn_node *node) {
    return tn_is_per_tensor(node->inputs[0]) && tn_is_per_tensor(node->outputs[0]);
}

#define UNARY(OP) TN_KERNEL(OP, 0, tn_unary_accepts, tn_quantized_unary, NULL)
#define BINARY(OP) TN_KERNEL(OP, 0, tn_binary_accepts, tn_quantized_binary, NULL)

#define TN_KERNEL_IS_WANTED(flags) TN_BUILD_QUANTIZED

const tn_kernel tn_quantized_kernels[] = {
    TN_KERNEL(CONV, 0, tn_requantizer_accepts, tn_quantized_conv, NULL),
    TN_KERNEL(CONV_TRANSPOSE, 0, tn_requantizer_accepts, tn_quantized_conv, NULL),
    TN_KERNEL(CONV_INTEGER, 0, NULL, tn_quantized_conv, NULL),
    TN_KERNEL(MAT_MUL, 0, tn_requantizer_accepts, tn_quantized_mat_mul, NULL),
    TN_KERNEL(MAT_MUL_INTEGER, 0, NULL, tn_quantized_mat_mul_integer, NULL),
    TN_KERNEL(POOL, 0, tn_average_accepts, tn_quantized_pool, NULL),
    TN_KERNEL(REDUCE, 0, tn_average_accepts, tn_quantized_reduce, NULL),
    TN_KERNEL(RESIZE, 0, tn_bilinear_accepts, tn_quantized_bilinear, NULL),
    TN_KERNEL(SOFTMAX, 0, is_per_tensor, tn_quantized_softmax, NULL),
    TN_KERNEL(LOG_SOFTMAX, 0, is_per_tensor, tn_quantized_softmax, NULL),
    TN_KERNEL(L2_NORM, 0, is_per_tensor, tn_quantized_l2_norm, NULL),
    TN_KERNEL(ADD_N, 0, tn_quantized_add_n_accepts, tn_quantized_add_n, tn_quantized_add_n_scratch),
    TN_KERNEL(CONCAT, 0, tn_quantized_concat_accepts, tn_quantized_concat, NULL),
    BINARY(ADD),
    BINARY(SUB),
    BINARY(MUL),
    BINARY(DIV),
    BINARY(POW),
    BINARY(MAX),
    BINARY(MIN),
    BINARY(FLOOR_DIV),
    BINARY(MOD),
    BINARY(REM),
    BINARY(SQUARED_DIFFERENCE),
    BINARY(PRELU),
    BINARY(ATAN2),
    BINARY(EQUAL),
    BINARY(NOT_EQUAL),
    BINARY(LESS),
    BINARY(LESS_EQUAL),
    BINARY(GREATER),
    BINARY(GREATER_EQUAL),
    UNARY(ABS),
    UNARY(NEG),
    UNARY(SIGN),
    UNARY(FLOOR),
    UNARY(CEIL),
    UNARY(ROUND),
    UNARY(SQRT),
    UNARY(RSQRT),
    UNARY(RECIPROCAL),
    UNARY(SQUARE),
    UNARY(EXP),
    UNARY(LOG),
    UNARY(SIN),
    UNARY(COS),
    UNARY(TAN),
    UNARY(ASIN),
    UNARY(ACOS),
    UNARY(ATAN),
    UNARY(SINH),
    UNARY(COSH),
    UNARY(TANH),
    UNARY(ASINH),
    UNARY(ACOSH),
    UNARY(ATANH),
    UNARY(ERF),
    UNARY(RELU),
    UNARY(SIGMOID),
    UNARY(SOFTPLUS),
    UNARY(SILU),
    UNARY(HARD_SWISH),
    UNARY(CLIP),
    UNARY(LEAKY_RELU),
    UNARY(ELU),
    UNARY(HARD_SIGMOID),
    UNARY(GELU),
    UNARY(QUANTIZE),
    TN_KERNEL(QUANTIZE, 0, tn_quantized_quantize_accepts, tn_quantized_quantize, NULL),
    TN_KERNEL(DEQUANTIZE, TN_KERNEL_WIDENS, tn_quantized_dequantize_accepts,
              tn_quantized_dequantize, NULL),
    TN_KERNEL(GATHER, TN_KERNEL_WIDENS, tn_quantized_dequantize_accepts, tn_quantized_gather, NULL),
    TN_KERNEL(DYNAMIC_QUANTIZE, TN_KERNEL_WIDENS, NULL, tn_quantized_dynamic_quantize, NULL),
    {0},
};
