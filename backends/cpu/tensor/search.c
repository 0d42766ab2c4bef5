/* ArgReduce on f32 and on 8-bit integers. Each lane follows one line or, where lines are long and
 * lie along the last axis, every TN_LANES-th element of one. */
#include "common/loops.h"
#include "cpu/engine/plan.h"
#include "cpu/kernels/portable/vector.h"
#include "tenon/geometry.h"

#include <math.h>

typedef struct search_arguments {
    void *output;
    const void *input;
    tn_dtype dtype;
    bool wide, last;
    float sign;           /* -1 to find the smallest */
    size_t length, inner; /* the input is [outer, length, inner] */
} search_arguments;

typedef struct leaders {
    vf32 number;
    vi32 index;
} leaders;

TN_INLINE float number_at(const search_arguments *a, bool real, size_t index) {
    if (real)
        return ((const float *)a->input)[index];
    return a->dtype == TN_I8 ? (float)((const int8_t *)a->input)[index]
                             : (float)((const uint8_t *)a->input)[index];
}

/* Lanes from `count` on repeat the first. */
TN_INLINE vf32 load_lanes(const search_arguments *a, bool real, size_t first, size_t step,
                          size_t count) {
    if (real && step == 1 && count == TN_LANES)
        return vf32_load((const float *)a->input + first) * a->sign;
    vf32 lanes = vf32_zero();
    TN_UNROLL
    for (size_t i = 0; i < TN_LANES; i++)
        lanes[i] = number_at(a, real, first + (i < count ? i * step : 0));
    return lanes * a->sign;
}

/* A NaN beats every number. */
TN_INLINE vi32 beats(vf32 a, vf32 b) {
    return ~(a <= b) & ~vf32_is_nan(b);
}

TN_INLINE leaders follow_as(const search_arguments *a, bool real, size_t first, size_t lane_step,
                            size_t lanes, size_t step, size_t length) {
    leaders best = {load_lanes(a, real, first, lane_step, lanes)};
    for (size_t i = 1; i < length; i++) {
        const vf32 next = load_lanes(a, real, first + i * step, lane_step, lanes);
        const vi32 wins = a->last ? ~beats(best.number, next) : beats(next, best.number);
        best.number = vf32_max(best.number, next);
        best.index = (wins & (int32_t)i) | (~wins & best.index);
    }
    return best;
}

static leaders follow(const search_arguments *a, size_t first, size_t lane_step, size_t lanes,
                      size_t step, size_t length) {
    return a->dtype == TN_F32 ? follow_as(a, true, first, lane_step, lanes, step, length)
                              : follow_as(a, false, first, lane_step, lanes, step, length);
}

static void store_index(const search_arguments *a, size_t line, size_t index) {
    if (a->wide)
        ((int64_t *)a->output)[line] = (int64_t)index;
    else
        ((int32_t *)a->output)[line] = (int32_t)index;
}

static void search_across(const void *arguments, size_t begin, size_t end, void *scratch) {
    const search_arguments *a = arguments;
    (void)scratch;
    for (size_t line = begin, lanes; line < end; line += lanes) {
        const size_t column = line % a->inner;
        lanes = tn_cpu_min(end - line,
                           a->inner == 1 ? TN_LANES : tn_cpu_min(a->inner - column, TN_LANES));
        const leaders best = follow(a, (line - column) * a->length + column,
                                    a->inner == 1 ? a->length : 1, lanes, a->inner, a->length);
        for (size_t i = 0; i < lanes; i++)
            store_index(a, line + i, (size_t)best.index[i]);
    }
}

static bool is_better(const search_arguments *a, size_t first, size_t index, size_t rival) {
    const bool real = a->dtype == TN_F32;
    const float own = number_at(a, real, first + index) * a->sign;
    const float other = number_at(a, real, first + rival) * a->sign;
    if (own == other || (isnan(own) && isnan(other)))
        return (index > rival) == a->last;
    return own > other || isnan(own);
}

static void search_along(const void *arguments, size_t begin, size_t end, void *scratch) {
    const search_arguments *a = arguments;
    const size_t vectors = a->length / TN_LANES;
    (void)scratch;
    for (size_t line = begin; line < end; line++) {
        const leaders lanes = follow(a, line * a->length, 1, TN_LANES, TN_LANES, vectors);
        size_t best = 0;
        for (size_t i = 0; i < TN_LANES + a->length % TN_LANES; i++) {
            const size_t index =
                (i < TN_LANES ? (size_t)lanes.index[i] : vectors - 1) * TN_LANES + i;
            best = is_better(a, line * a->length, index, best) ? index : best;
        }
        store_index(a, line, best);
    }
}

static bool accepts(const tn_node *node) {
    const tn_value *input = node->inputs[0];
    const tn_dtype to = node->outputs[0]->dtype;
    const bool ordered = !input->quant || (input->quant->count == 1 && input->quant->scales[0] > 0);
    return (input->dtype == TN_F32 || input->dtype == TN_I8 || input->dtype == TN_U8) && ordered &&
           (to == TN_I32 || to == TN_I64);
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_arg_reduce_attrs *attrs = node->attrs;
    const tn_value *input = tn_cpu_input(plan, node, 0),
                   *output = tn_cpu_resolved(plan, node->outputs[0]);
    const int32_t axis =
        tn_axis_resolve(tn_value_integer(tn_cpu_input(plan, node, 1), 0), input->shape.rank);
    const size_t length = (size_t)input->shape.dims[axis];
    const size_t inner = tn_dims_product(&input->shape, axis + 1, input->shape.rank);
    if (length > INT32_MAX)
        return plan->host->fail(plan->err, TN_ERROR_UNSUPPORTED, "the axis has over 2^31 elements");
    const tn_cpu_step step = {"search",
                              inner == 1 && length >= 8 * TN_LANES ? search_along : search_across,
                              tn_value_count(output), tn_value_count(input)};
    search_arguments *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    *a = (search_arguments){
        .dtype = input->dtype,
        .wide = output->dtype == TN_I64,
        .last = attrs->last,
        .sign = attrs->smallest ? -1.0F : 1.0F,
        .length = length,
        .inner = inner,
    };
    tn_cpu_bind(plan, &a->output, output);
    tn_cpu_bind(plan, &a->input, input);
    return TN_OK;
}

const tn_cpu_operator TN_ISA(tn_cpu_search_operator) = {
    .op = TN_OP_ARG_REDUCE,
    .accepts = accepts,
    .reshape = reshape,
};
