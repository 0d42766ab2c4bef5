/* Between f32 and 8 bits: Quantize, Dequantize and DynamicQuantize. */
#include "common/quant/dynamic.h"
#include "cpu/engine/plan.h"
#include "cpu/kernels/portable/integers.h"

enum {
    BLOCK = 256,
    RANGE_PARTS = 8, /* of the input, whose ranges are found apart */
};

typedef struct convert_arguments {
    float *reals;
    uint8_t *bytes;
    size_t count;
    tn_dtype dtype;
    tn_affine affine;
    tn_rounding rounding;
    /* For DynamicQuantize. */
    tn_bounds *ranges;
    float *scale;
    uint8_t *zero_point;
} convert_arguments;

TN_INLINE void quantize_range(tn_rounding rounding, const convert_arguments *a, tn_affine affine,
                              size_t first, size_t stop) {
    const tn_cpu_narrowing narrowing = tn_cpu_narrowing_of(a->dtype, &affine);
    const float *reals = a->reals;
    uint8_t *bytes = a->bytes;
    for (size_t i = first; i < stop; i += TN_VECTOR_BYTES) {
        float few[TN_VECTOR_BYTES];
        const float *from = reals + i;
        if (stop - i < TN_VECTOR_BYTES)
            from = memcpy(memset(few, 0, sizeof few), from, (stop - i) * sizeof *few);
        vi32 steps[4];
        TN_UNROLL
        for (size_t v = 0; v < 4; v++)
            steps[v] = vi32_round(vf32_load(from + v * TN_LANES) / affine.scale, rounding);
        vi8_store_upto(bytes + i, vi8_from_steps(steps, &narrowing), stop - i);
    }
}

/* Each part of the step works the quantization out for itself, and the first one reports it. */
static tn_affine dynamic_affine(const convert_arguments *a, bool reports) {
    tn_bounds all = {0, 0};
    for (size_t i = 0; i < RANGE_PARTS; i++) {
        all.min = a->ranges[i].min < all.min ? a->ranges[i].min : all.min;
        all.max = a->ranges[i].max > all.max ? a->ranges[i].max : all.max;
    }
    const tn_affine affine = tn_affine_spanning(all.min, all.max);
    if (reports) {
        *a->scale = affine.scale;
        *a->zero_point = (uint8_t)affine.zero_point;
    }
    return affine;
}

static void quantize(const void *arguments, size_t begin, size_t end, void *scratch) {
    const convert_arguments *a = arguments;
    const tn_affine affine = a->ranges ? dynamic_affine(a, begin == 0) : a->affine;
    const size_t stop = tn_cpu_min(end * BLOCK, a->count);
    (void)scratch;
    if (a->rounding == TN_ROUNDING_HALF_EVEN)
        quantize_range(TN_ROUNDING_HALF_EVEN, a, affine, begin * BLOCK, stop);
    else
        quantize_range(TN_ROUNDING_FIXED_POINT, a, affine, begin * BLOCK, stop);
}

static void dequantize(const void *arguments, size_t begin, size_t end, void *scratch) {
    const convert_arguments a = *(const convert_arguments *)arguments;
    const tn_cpu_widening widening = tn_cpu_widening_of(a.dtype, a.affine.zero_point);
    const size_t stop = tn_cpu_min(end * BLOCK, a.count);
    (void)scratch;
    for (size_t i = begin * BLOCK; i < stop; i += TN_VECTOR_BYTES) {
        vi32 steps[4];
        vi32_load_steps(a.bytes + i, stop - i, widening, steps);
        TN_UNROLL
        for (size_t v = 0; v < 4; v++)
            if (i + v * TN_LANES < stop)
                vf32_store_upto(a.reals + i + v * TN_LANES,
                                vf32_from_i32(steps[v]) * a.affine.scale, stop - i - v * TN_LANES);
    }
}

/* Leaves NaN out, and takes 0 in. */
static void find_ranges(const void *arguments, size_t begin, size_t end, void *scratch) {
    const convert_arguments *a = arguments;
    const size_t part = tn_cpu_round_up(tn_cpu_divide_up(a->count, RANGE_PARTS), 2 * TN_LANES);
    (void)scratch;
    for (; begin < end; begin++) {
        const size_t stop = tn_cpu_min((begin + 1) * part, a->count);
        vf32 min = vf32_zero(), max = vf32_zero();
        for (size_t i = begin * part; i < stop; i += TN_LANES) {
            const vf32 x = vf32_load_upto(a->reals + i, stop - i);
            min = vf32_at_most(min, x);
            max = vf32_at_least(max, x);
        }
        tn_bounds range = {0, 0};
        for (size_t i = 0; i < TN_LANES; i++) {
            range.min = min[i] < range.min ? min[i] : range.min;
            range.max = max[i] > range.max ? max[i] : range.max;
        }
        a->ranges[begin] = range;
    }
}

static bool accepts(const tn_node *node) {
    switch (node->op) {
    case TN_OP_QUANTIZE:
        return tn_cpu_is_f32(node->inputs[0]) && tn_cpu_is_quantized_8_bits(node->outputs[0]);
    case TN_OP_DEQUANTIZE:
        return tn_cpu_is_quantized_8_bits(node->inputs[0]) && tn_cpu_is_f32(node->outputs[0]);
    default:
        return node->op == TN_OP_DYNAMIC_QUANTIZE && tn_cpu_is_f32(node->inputs[0]);
    }
}

static convert_arguments *add_step(tn_cpu_plan *plan, const tn_cpu_step *step, convert_arguments a,
                                   const tn_value *reals) {
    convert_arguments *arguments = tn_cpu_add_step(plan, step, sizeof a);
    if (arguments) {
        *arguments = a;
        tn_cpu_bind(plan, &arguments->reals, reals);
    }
    return arguments;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const bool widens = node->op == TN_OP_DEQUANTIZE;
    const tn_value *reals = widens ? node->outputs[0] : node->inputs[0];
    const tn_value *bytes = widens ? node->inputs[0] : node->outputs[0];
    convert_arguments a = {
        .count = tn_value_count(tn_cpu_resolved(plan, reals)),
        .dtype = bytes->dtype,
        .affine = tn_affine_of(bytes),
        .rounding = node->rounding,
    };
    if (node->op == TN_OP_DYNAMIC_QUANTIZE) {
        const tn_cpu_step step = {"int8_range", find_ranges, RANGE_PARTS, a.count / 4};
        a.rounding = TN_ROUNDING_HALF_EVEN;
        a.ranges = tn_cpu_plan_allocate(plan, RANGE_PARTS, sizeof *a.ranges);
        if (!a.ranges || !add_step(plan, &step, a, reals))
            return TN_ERROR_MEMORY;
    }
    const tn_cpu_step step = {widens ? "int8_dequantize" : "int8_quantize",
                              widens ? dequantize : quantize,
                              tn_cpu_max(tn_cpu_divide_up(a.count, BLOCK), 1), a.count / 2};
    convert_arguments *arguments = add_step(plan, &step, a, reals);
    if (!arguments)
        return TN_ERROR_MEMORY;
    tn_cpu_bind(plan, &arguments->bytes, bytes);
    tn_cpu_bind(plan, &arguments->scale, a.ranges ? node->outputs[1] : NULL);
    tn_cpu_bind(plan, &arguments->zero_point, a.ranges ? node->outputs[2] : NULL);
    return TN_OK;
}

const tn_cpu_operator TN_ISA(tn_cpu_int8_convert_operator) = {
    .accepts = accepts,
    .reshape = reshape,
};
