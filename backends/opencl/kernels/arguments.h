/* What the host tells each kernel. This is read both as C and as OpenCL C, so the structs hold only
 * `int` and `float`, which the two lay out alike. Counts and strides are in elements. */
#ifndef TENON_OPENCL_KERNELS_ARGUMENTS_H
#define TENON_OPENCL_KERNELS_ARGUMENTS_H

#define TN_CL_GROUP 64 /* work-items in every work-group */
#define TN_CL_RUN 4    /* outputs of one work-item, in the kernels that have no tiles */
#define TN_CL_TILE 32  /* rows, and columns, of the tile of a product that a work-group makes */
#define TN_CL_RANK 8
#define TN_CL_SPATIAL 3
#define TN_CL_HIDING_MASK (-1e30F) /* as TN_HIDING_MASK */

/* As tn_loops, but with the innermost loop first. */
typedef struct tn_cl_nest {
    int size, depth;
    int counts[2 * TN_CL_RANK];
    int strides[2 * TN_CL_RANK][4];
} tn_cl_nest;

/* As tn_affine. For f32 values only the bounds count. */
typedef struct tn_cl_format {
    float scale;
    int zero_point, min, max;
    int sign_bit; /* 128 for i8, and 0 for u8 */
    int half_even;
    float real_min, real_max;
} tn_cl_format;

typedef struct tn_cl_window_axis {
    int input, output, taps, stride, dilation, before, after;
} tn_cl_window_axis;

/* The f32 element-wise operators, of operands a and b and attributes alpha and beta. The second
 * list makes a kernel of its own, since it takes much longer to build. */
#define TN_CL_ARITHMETIC(X)                                                                        \
    X(ABS, fabs(a))                                                                                \
    X(NEG, -a)                                                                                     \
    X(SIGN, a > 0 ? 1 : a < 0 ? -1 : a)                                                            \
    X(FLOOR, floor(a))                                                                             \
    X(CEIL, ceil(a))                                                                               \
    X(ROUND, rint(a))                                                                              \
    X(SQRT, sqrt(a))                                                                               \
    X(RSQRT, 1 / sqrt(a))                                                                          \
    X(RECIPROCAL, divide(1, a))                                                                    \
    X(SQUARE, (a * a))                                                                             \
    X(RELU, bounded(a, 0, INFINITY))                                                               \
    X(CLIP, bounded(a, alpha, beta))                                                               \
    X(LEAKY_RELU, a < 0 ? alpha * a : a)                                                           \
    X(HARD_SWISH, (a * bounded((a + 3) / 6, 0, 1)))                                                \
    X(HARD_SIGMOID, bounded((alpha * a) + beta, 0, 1))                                             \
    X(ADD, a + b)                                                                                  \
    X(SUB, a - b)                                                                                  \
    X(MUL, (a * b))                                                                                \
    X(DIV, divide(a, b))                                                                           \
    X(MAX, larger(a, b))                                                                           \
    X(MIN, -larger(-a, -b))                                                                        \
    X(SQUARED_DIFFERENCE, (a - b) * (a - b))                                                       \
    X(PRELU, a < 0 ? a * b : a)

#define TN_CL_FUNCTIONS(X)                                                                         \
    X(EXP, exp(a))                                                                                 \
    X(LOG, log(a))                                                                                 \
    X(SIN, sin(a))                                                                                 \
    X(COS, cos(a))                                                                                 \
    X(TANH, tanh(a))                                                                               \
    X(ERF, erf(a))                                                                                 \
    X(SIGMOID, sigmoid(a))                                                                         \
    X(SILU, (a * sigmoid(a)))                                                                      \
    X(SOFTPLUS, larger(a, 0) + log1p(exp(-fabs(a))))                                               \
    X(ELU, a < 0 ? alpha * expm1(a) : a)                                                           \
    X(GELU, (a * gelu_gate(a, alpha != 0)))                                                        \
    X(POW, b == 2 ? a * a : pow(a, b))

#define TN_CL_FORMULA_NAME(NAME, expression) TN_CL_##NAME,
enum {
    TN_CL_NO_FORMULA,
    TN_CL_ARITHMETIC(TN_CL_FORMULA_NAME) TN_CL_FIRST_FUNCTION,
    TN_CL_FUNCTIONS(TN_CL_FORMULA_NAME)
};

/* The nest's operands are y, a and b. */
typedef struct tn_cl_formula {
    tn_cl_nest nest;
    int formula;
    float alpha, beta;
    tn_cl_format output;
} tn_cl_formula;

/* The table has `entry_size` bytes for each byte a, or for each pair as a + 256 * b. */
typedef struct tn_cl_lookup {
    tn_cl_nest nest;
    int output_start, table_start, entry_size, has_b;
} tn_cl_lookup;

typedef struct tn_cl_quantize {
    int size;
    tn_cl_format output;
} tn_cl_quantize;

typedef struct tn_cl_move {
    tn_cl_nest nest;
    int output_start, input_start, element_size;
} tn_cl_move;

/* Along an axis, each output index has an entry of `entry_length` ints from `first_entry` on,
 * counted from the end of the arguments. */
typedef struct tn_cl_mapped_axis {
    int length, input_stride, first_entry, entry_length;
} tn_cl_mapped_axis;

/* For remap, an entry is an input index, or -1 for the filler: operand b, or else `zero_point`.
 * For interpolate it is the first input index, a count, and that many weights. */
typedef struct tn_cl_map {
    int size, rank, element_size;
    int has_filler, zero_point;
    float outside;
    tn_cl_mapped_axis axes[TN_CL_RANK];
} tn_cl_map;

/* As tn_bilinear_place. */
typedef struct tn_cl_place {
    int low, high, weight;
    float real_weight;
} tn_cl_place;

/* A place for each output row follows, and then one for each column. */
typedef struct tn_cl_bilinear {
    int size, channels, sign_bit;
    int input_rows, input_columns, rows, columns;
} tn_cl_bilinear;

/* As tn_channel_scale. */
typedef struct tn_cl_channel {
    int multiplier, shift, weight_zero_point;
    float scale;
} tn_cl_channel;

/* Products of a [rows, taps * inputs] matrix, gathered through the window, by a matrix of weights.
 * A MatMul has a window of one tap. The nest goes over groups or batches; its operands are y, a, b
 * and the output channel. */
typedef struct tn_cl_product {
    tn_cl_nest parts;
    tn_cl_window_axis window[TN_CL_SPATIAL];
    int transposed;
    int rows, columns, inputs, taps;
    int y_row_stride, a_pixel_stride, a_input_stride;
    int b_column_stride, b_input_stride, b_tap_stride;
    int has_bias, scale_count, weight_sign_bit;
    tn_cl_format input, output;
} tn_cl_product;

/* As tn_average. */
typedef struct tn_cl_average {
    tn_cl_format input, output;
    int keeps_scale;
} tn_cl_average;

typedef struct tn_cl_pool {
    tn_cl_window_axis window[TN_CL_SPATIAL];
    int size, channels, takes_max, count_pads;
    tn_cl_average average;
} tn_cl_pool;

enum {
    TN_CL_FOLD_SUM,
    TN_CL_FOLD_PRODUCT,
    TN_CL_FOLD_MAX,
    TN_CL_FOLD_MIN
};

/* `lanes` neighbouring work-items share each result. */
typedef struct tn_cl_reduce {
    tn_cl_nest kept, folded;
    int lanes, fold, divisor, multiplier, shift;
    tn_cl_average average;
} tn_cl_reduce;

enum {
    TN_CL_SOFTMAX,
    TN_CL_LOG_SOFTMAX,
    TN_CL_STANDARDIZE,
    TN_CL_RMS_NORM,
    TN_CL_L2_NORM
};

/* The tensor is [outer, length, groups, width]. The elements with one outer index and one group are
 * a set, which `lanes` neighbouring work-items share. */
typedef struct tn_cl_normalize {
    int sets, length, groups, width, lanes, kind;
    float beta, epsilon;
    tn_cl_format input, output;
} tn_cl_normalize;

/* ---- Kernels whose operands may have any of these types ---- */

enum {
    TN_CL_NO_TYPE, /* also for an absent operand */
    TN_CL_F32,
    TN_CL_F16,
    TN_CL_BF16,
    TN_CL_Q8_0,
    TN_CL_BOOL,
    TN_CL_I8,
    TN_CL_I32,
    TN_CL_I64
};

enum {
    TN_CL_PLAIN_CAST,
    TN_CL_PLAIN_SELECT,
    TN_CL_PLAIN_ADD, /* this and the rest are on integers */
    TN_CL_PLAIN_SUB,
    TN_CL_PLAIN_MUL,
    TN_CL_PLAIN_MAX,
    TN_CL_PLAIN_MIN
};

/* The nest's operands are y, a, b and c. */
typedef struct tn_cl_plain {
    tn_cl_nest nest;
    int formula, input_type, output_type, element_size;
} tn_cl_plain;

/* The nest goes over the rows of x, and its one operand is the tables. */
typedef struct tn_cl_rotary {
    tn_cl_nest rows;
    int size, depth, pairs, interleaved, per_feature;
} tn_cl_rotary;

/* The first index of a run that was out of range. */
typedef struct tn_cl_fault {
    int launch; /* counted from 1; 0 for none */
    int index_low, index_high;
} tn_cl_fault;

/* x is [outer, length, inner], and y [outer, picks, inner]. */
typedef struct tn_cl_gather {
    int size, length, picks, inner, element_size, index_type;
} tn_cl_gather;

enum {
    TN_CL_KEEP,   /* y = a, where each line is `kept` long in a, and is filled up with zeros */
    TN_CL_APPEND, /* each line of b goes into y's, at the step that c gives */
    TN_CL_PATCH   /* b goes into y, at the place that c gives on each axis */
};

/* y is [lines, steps, width]. Counts are in units, which are `unit` bytes; if that is 0, they are
 * the elements or the blocks of `type`, to which b's floats are rounded. A patch's nest has
 * the one operand y, and `room` is its latest start on each axis. */
typedef struct tn_cl_update {
    int kind, size, unit, type, index_type;
    int steps, width, kept, new_steps, start_count, lines_per_start;
    tn_cl_nest nest;
    int room[TN_CL_RANK], strides[TN_CL_RANK];
} tn_cl_update;

/* Strides along [..., H, S, T]. `sharers` heads in a row have the same part of it. */
typedef struct tn_cl_attention_operand {
    int type, sharers;
    int strides[TN_CL_RANK];
} tn_cl_attention_operand;

typedef struct tn_cl_attention {
    int rank, lengths[TN_CL_RANK]; /* of the scores */
    int key_depth, value_depth;
    int causal, guards, selects, masks_outside, clears_nan;
    float scale;
    tn_cl_attention_operand y, q, k, v, mask, starts, ends, sinks, cap, bias;
} tn_cl_attention;

#endif
