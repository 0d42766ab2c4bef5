/* Operators that fold many elements into one: Pool, Reduce, the softmaxes and the norms. */
#include "common/quant/average.h"
#include "common/quant/softmax.h"
#include "opencl/operators/operator.h"

/* How many work-items share a fold. Each reads all the others' results, hence the square. */
static int lanes_for(int terms) {
    int lanes = 1;
    while (lanes < TN_CL_GROUP && 4 * lanes * lanes <= terms)
        lanes *= 2;
    return lanes;
}

static tn_cl_average average_of(const tn_node *node) {
    return (tn_cl_average){tn_cl_input_format(node), tn_cl_output_format(node),
                           node->inputs[0]->quant && tn_average_of(node).keeps_scale};
}

/* ---- Pool ---- */

static bool is_pool(const tn_node *node) {
    return node->op == TN_OP_POOL && node->output_count == 1 && tn_cl_window_is_modest(node);
}

static bool is_real_pool(const tn_node *node) {
    return is_pool(node) && tn_cl_is_f32(node, 1);
}

static bool is_quantized_pool(const tn_node *node) {
    return is_pool(node) && tn_cl_is_8_bit(node, 1);
}

static tn_status plan_pool(const tn_cl_plan *plan) {
    const tn_pool_attrs *attrs = plan->node->attrs;
    tn_cl_pool pool = {
        .size = (int)tn_value_count(plan->y),
        .channels = (int)plan->y->shape.dims[plan->y->shape.rank - 1],
        .takes_max = attrs->kind == TN_POOL_MAX,
        .count_pads = attrs->count_pads,
        .average = average_of(plan->node),
    };
    TN_TRY(tn_cl_window_of(plan, NULL, pool.window));
    const tn_cl_work work = {tn_cl_kernel_for(plan, TN_CL_KERNEL_POOL), tn_cl_groups_for(pool.size),
                             plan->y, plan->x};
    return tn_cl_launch(plan, work, &pool, sizeof pool);
}

/* ---- Reduce ---- */

static bool is_real_reduce(const tn_node *node) {
    return node->op == TN_OP_REDUCE && tn_cl_is_f32(node, 1);
}

/* A quantized product rounds after each factor, so it cannot be shared among work-items. */
static bool is_quantized_reduce(const tn_node *node) {
    return node->op == TN_OP_REDUCE && tn_cl_is_8_bit(node, 1) &&
           ((const tn_reduce_attrs *)node->attrs)->kind != TN_REDUCE_PRODUCT;
}

static tn_status plan_reduce(const tn_cl_plan *plan) {
    static const int folds[] = {
        [TN_REDUCE_SUM] = TN_CL_FOLD_SUM,         [TN_REDUCE_MEAN] = TN_CL_FOLD_SUM,
        [TN_REDUCE_PRODUCT] = TN_CL_FOLD_PRODUCT, [TN_REDUCE_MAX] = TN_CL_FOLD_MAX,
        [TN_REDUCE_MIN] = TN_CL_FOLD_MIN,
    };
    const int32_t kind = ((const tn_reduce_attrs *)plan->node->attrs)->kind;
    const tn_shape *shape = &plan->x->shape;
    const tn_value *axes = tn_cl_input(plan, 1);
    unsigned reduced = axes ? 0 : ~0U;
    for (size_t i = 0; axes && i < tn_value_count(axes); i++)
        reduced |= 1U << tn_axis_resolve(tn_value_integer(axes, i), shape->rank);
    ptrdiff_t strides[TN_MAX_RANK];
    tn_loops kept, folded;
    tn_dense_strides(shape, strides);
    tn_loops_init(&kept);
    tn_loops_init(&folded);
    for (int32_t i = 0; i < shape->rank; i++)
        tn_loops_add(reduced >> i & 1 ? &folded : &kept, (tn_loop){shape->dims[i], {strides[i]}});

    tn_cl_reduce r = {tn_cl_nest_of(&kept), tn_cl_nest_of(&folded), .fold = folds[kind],
                      .average = average_of(plan->node)};
    r.lanes = lanes_for(r.folded.size);
    r.divisor = kind == TN_REDUCE_MEAN ? r.folded.size : 1;
    if (plan->x->quant) {
        const tn_average average = tn_average_of(plan->node);
        const tn_multiplier multiplier = tn_average_multiplier(&average, r.divisor);
        r.multiplier = multiplier.value;
        r.shift = multiplier.shift;
    }
    const tn_cl_work work = {tn_cl_kernel_for(plan, TN_CL_KERNEL_REDUCE),
                             tn_cl_pieces(r.kept.size, TN_CL_GROUP / r.lanes), plan->y, plan->x};
    return tn_cl_launch(plan, work, &r, sizeof r);
}

/* ---- The softmaxes and the norms ---- */

static bool is_real_normalization(const tn_node *node) {
    const tn_op op = node->op;
    return (op == TN_OP_SOFTMAX || op == TN_OP_LOG_SOFTMAX || op == TN_OP_LAYER_NORM ||
            op == TN_OP_RMS_NORM || op == TN_OP_L2_NORM || op == TN_OP_GROUP_NORM) &&
           tn_cl_is_f32(node, 3);
}

static bool is_quantized_softmax(const tn_node *node) {
    tn_softmax softmax;
    return node->op == TN_OP_SOFTMAX && tn_cl_is_8_bit(node, 1) &&
           tn_softmax_prepare(node, &softmax);
}

static size_t tabulate_softmax(const tn_node *node, void *table) {
    tn_softmax softmax;
    int32_t *weights = table;
    tn_softmax_prepare(node, &softmax);
    for (int32_t distance = 0; weights && distance <= UINT8_MAX; distance++)
        weights[distance] = tn_softmax_weight(&softmax, distance);
    return (UINT8_MAX + 1) * sizeof *weights;
}

/* Sets that span the axes from `axis` up to, but not including, `end`; or that axis alone if 0. */
static tn_cl_normalize spanning(int kind, const tn_shape *shape, int64_t axis, int32_t end) {
    const int32_t first = tn_axis_resolve(axis, shape->rank);
    end = end ? end : first + 1;
    return (tn_cl_normalize){
        .length = (int)tn_dims_product(shape, first, end),
        .groups = (int)tn_dims_product(shape, end, shape->rank),
        .width = 1,
        .kind = kind,
        .beta = 1,
    };
}

static tn_cl_normalize sets_of(const tn_node *node, const tn_shape *shape) {
    tn_cl_normalize sets;
    if (node->op == TN_OP_SOFTMAX || node->op == TN_OP_LOG_SOFTMAX) {
        const tn_softmax_attrs *attrs = node->attrs;
        sets = spanning(node->op == TN_OP_SOFTMAX ? TN_CL_SOFTMAX : TN_CL_LOG_SOFTMAX, shape,
                        attrs->axis, 0);
        sets.beta = attrs->beta;
    } else if (node->op == TN_OP_GROUP_NORM) {
        const tn_group_norm_attrs *attrs = node->attrs;
        sets = spanning(TN_CL_STANDARDIZE, shape, 1, shape->rank - 1);
        sets.width = attrs->groups > 0 ? sets.groups / (int)attrs->groups : 1;
        sets.groups /= sets.width;
        sets.epsilon = attrs->epsilon;
    } else {
        const tn_norm_attrs *attrs = node->attrs;
        const int kind = node->op == TN_OP_LAYER_NORM ? TN_CL_STANDARDIZE : TN_CL_RMS_NORM;
        sets = node->op == TN_OP_L2_NORM ? spanning(TN_CL_L2_NORM, shape, attrs->axis, 0)
                                         : spanning(kind, shape, attrs->axis, shape->rank);
        sets.epsilon = attrs->epsilon;
    }
    return sets;
}

static tn_status plan_normalization(const tn_cl_plan *plan) {
    tn_cl_normalize n = sets_of(plan->node, &plan->x->shape);
    n.sets = (int)tn_value_count(plan->y) / (n.length * n.width);
    n.lanes = lanes_for(n.length * n.width);
    n.input = tn_cl_input_format(plan->node);
    n.output = tn_cl_output_format(plan->node);
    const tn_cl_work work = {tn_cl_kernel_for(plan, TN_CL_KERNEL_NORMALIZE),
                             tn_cl_pieces(n.sets, TN_CL_GROUP / n.lanes), plan->y, plan->x};
    TN_TRY(tn_cl_launch(plan, work, &n, sizeof n));

    /* The scale, then the bias. GroupNorm takes them as vectors, whatever their shapes. */
    for (size_t i = 1; i <= 2; i++) {
        const tn_value *operand = tn_cl_input(plan, i);
        if (!operand)
            continue;
        const tn_shape vector = {1, {tn_shape_count(&operand->shape)}};
        TN_TRY(
            tn_cl_launch_formula(plan, i == 1 ? TN_CL_MUL : TN_CL_ADD, plan->y, operand,
                                 plan->node->op == TN_OP_GROUP_NORM ? &vector : &operand->shape));
    }
    return TN_OK;
}

const tn_cl_operator tn_cl_statistics_operators[] = {
    {is_real_pool, plan_pool},
    {is_quantized_pool, plan_pool},
    {is_real_reduce, plan_reduce},
    {is_quantized_reduce, plan_reduce},
    {is_real_normalization, plan_normalization},
    {is_quantized_softmax, plan_normalization, tabulate_softmax},
    {0},
};
