/* LayerNorm, RmsNorm and L2Norm. */
#include "cpu/sequence/rows.h"

#include <math.h>

enum {
    ROWS_AT_ONCE = 4 /* each pass ends in a slow sum, which the next row's pass can hide */
};

typedef struct norm {
    const float *x, *scale, *bias;
    float *y;
    tn_cpu_lines lines;
    tn_op op;
    float epsilon;
    bool one_scale, one_bias; /* for the whole row */
} norm;

/* A scale or a bias, whose vector for column i is at data[i & mask]. */
typedef struct operand {
    const float *data;
    size_t mask;
} operand;

static operand operand_from(const float *data, bool single, float absent, float *spread) {
    if (data && !single)
        return (operand){data, SIZE_MAX};
    vf32_store(spread, vf32_splat(data ? *data : absent));
    return (operand){spread, 0};
}

static float factor_from(const norm *n, float squares) {
    if (n->op != TN_OP_L2_NORM)
        return 1 / sqrtf(squares / (float)n->lines.length + n->epsilon);
    const float length = sqrtf(squares);
    return 1 / (length < n->epsilon ? n->epsilon : length);
}

/* For elements so large or small that their squares do not fit an f32. */
static float careful_factor(const norm *n, const float *x, size_t stride, float centre) {
    double squares = 0;
    for (size_t i = 0; i < n->lines.length; i++)
        squares += ((double)x[i * stride] - centre) * ((double)x[i * stride] - centre);
    if (n->op != TN_OP_L2_NORM)
        return (float)(1 / sqrt(squares / (double)n->lines.length + n->epsilon));
    return (float)(1 / (sqrt(squares) < n->epsilon ? n->epsilon : sqrt(squares)));
}

static float factor_of(const norm *n, const float *x, size_t stride, float centre, float squares) {
    const bool fits = squares < INFINITY && (squares > 1e-30F || n->epsilon > 1e-15F);
    return fits ? factor_from(n, squares) : careful_factor(n, x, stride, centre);
}

TN_INLINE void write_row(float *y, const float *x, size_t length, float centre, float factor,
                         operand scale, operand bias) {
    size_t i = 0;
    for (; i + TN_LANES <= length; i += TN_LANES)
        vf32_store(y + i, vf32_fma((vf32_load(x + i) - centre) * factor,
                                   vf32_load(scale.data + (i & scale.mask)),
                                   vf32_load(bias.data + (i & bias.mask))));
    const size_t rest = length - i;
    if (rest > 0)
        vf32_store_part(y + i,
                        vf32_fma((vf32_load_part(x + i, rest) - centre) * factor,
                                 vf32_load_part(scale.data + (i & scale.mask), rest),
                                 vf32_load_part(bias.data + (i & bias.mask), rest)),
                        rest);
}

static void run_rows(const void *arguments, size_t begin, size_t end, void *scratch) {
    const norm *n = arguments;
    const size_t length = n->lines.length;
    float spread[2][TN_LANES], centres[ROWS_AT_ONCE] = {0}, factors[ROWS_AT_ONCE];
    const operand scale = operand_from(n->scale, n->one_scale, 1, spread[0]);
    const operand bias = operand_from(n->bias, n->one_bias, -0.0F, spread[1]);
    (void)scratch;
    for (size_t first = begin; first < end; first += ROWS_AT_ONCE) {
        const size_t rows = tn_cpu_min(end - first, ROWS_AT_ONCE);
        const float *x = n->x + first * length;
        for (size_t r = 0; r < rows && n->op == TN_OP_LAYER_NORM; r++)
            centres[r] = tn_cpu_row_sum(x + r * length, length) / (float)length;
        for (size_t r = 0; r < rows; r++)
            factors[r] = factor_of(n, x + r * length, 1, centres[r],
                                   tn_cpu_row_squares(x + r * length, length, centres[r]));
        for (size_t r = 0; r < rows; r++)
            write_row(n->y + (first + r) * length, x + r * length, length, centres[r], factors[r],
                      scale, bias);
    }
}

/* L2Norm along an axis that is not the last. */
static void run_bundles(const void *arguments, size_t begin, size_t end, void *scratch) {
    const norm *n = arguments;
    const tn_cpu_lines lines = n->lines;
    (void)scratch;
    for (size_t index = begin; index < end; index++) {
        const tn_cpu_bundle bundle = tn_cpu_bundle_at(&lines, index);
        const float *x = n->x + bundle.start;
        vf32 squares = vf32_zero(), factors = vf32_zero();
        for (size_t i = 0; i < lines.length; i++) {
            const vf32 element = vf32_load_upto(x + i * lines.inner, bundle.lanes);
            squares = vf32_fma(element, element, squares);
        }
        for (size_t lane = 0; lane < bundle.lanes; lane++)
            factors[lane] = factor_of(n, x + lane, lines.inner, 0, squares[lane]);
        for (size_t i = 0; i < lines.length; i++)
            vf32_store_upto(n->y + bundle.start + i * lines.inner,
                            vf32_load_upto(x + i * lines.inner, bundle.lanes) * factors,
                            bundle.lanes);
    }
}

/* Whether a scale or a bias is sure to be one number, or one for each element of a row. */
static bool fits_rows(const tn_node *node, const tn_value *value) {
    if (!value || tn_shape_count(&value->shape) == 1)
        return true;
    const tn_shape *x = &node->inputs[0]->shape, *shape = &value->shape;
    if (x->rank == TN_UNKNOWN || tn_shape_count(shape) < 0)
        return false;
    const int32_t first = tn_axis_resolve(((const tn_norm_attrs *)node->attrs)->axis, x->rank);
    for (int32_t axis = 0; axis < x->rank; axis++) {
        const int32_t own_axis = axis - (x->rank - shape->rank);
        const bool varies = own_axis >= 0 && shape->dims[own_axis] != 1;
        if (axis < first ? varies : !varies && x->dims[axis] != 1)
            return false;
    }
    return true;
}

static bool accepts(const tn_node *node) {
    if (node->op != TN_OP_LAYER_NORM && node->op != TN_OP_RMS_NORM && node->op != TN_OP_L2_NORM)
        return false;
    return tn_cpu_all_f32(node) && fits_rows(node, tn_node_input(node, 1)) &&
           fits_rows(node, tn_node_input(node, 2));
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_norm_attrs *attrs = node->attrs;
    const tn_value *x = tn_cpu_input(plan, node, 0);
    const tn_value *scale = tn_cpu_input(plan, node, 1), *bias = tn_cpu_input(plan, node, 2);
    const int32_t axis = tn_axis_resolve(attrs->axis, x->shape.rank);
    const tn_cpu_lines lines =
        tn_cpu_lines_of(&x->shape, axis, node->op == TN_OP_L2_NORM ? axis + 1 : x->shape.rank);
    const tn_cpu_step step = {"norm", lines.inner > 1 ? run_bundles : run_rows,
                              tn_cpu_bundle_count(&lines), tn_value_count(x) / 2};
    if (x != scale && x != bias)
        tn_cpu_in_place(plan, node->outputs[0], x);
    norm *n = tn_cpu_add_step(plan, &step, sizeof *n);
    if (!n)
        return TN_ERROR_MEMORY;
    *n = (norm){.lines = lines,
                .op = node->op,
                .epsilon = attrs->epsilon,
                .one_scale = scale && tn_value_count(scale) == 1,
                .one_bias = bias && tn_value_count(bias) == 1};
    tn_cpu_bind(plan, &n->x, x);
    tn_cpu_bind(plan, &n->scale, scale);
    tn_cpu_bind(plan, &n->bias, bias);
    tn_cpu_bind(plan, &n->y, node->outputs[0]);
    return TN_OK;
}

const tn_cpu_operator TN_ISA(tn_cpu_norm_operator) = {.accepts = accepts, .reshape = reshape};
