/* An 8-bit Pool, and a Reduce to a sum or mean, which is a pool over one window. */
#include "common/loops.h"
#include "common/quant/average.h"
#include "common/taps.h"
#include "cpu/engine/plan.h"
#include "cpu/kernels/portable/integers.h"

enum {
    MOST_TAPS = 1 << 15,    /* up to here, a division in f32 truncates to the true quotient */
    MOST_REDUCED = 1 << 23, /* and up to here a sum fits in 32 bits */
};

/* An item is one vector of channels of one output pixel. */
typedef struct pool_arguments {
    const uint8_t *input;
    uint8_t *output;
    size_t output_stride;
    const tn_node *node;
    tn_window window;
    size_t channels, vectors;
    tn_average average;
    tn_multiplier multiplier; /* of a Reduce */
    int64_t divisor;          /* of a Reduce */
} pool_arguments;

/* The window's rows of taps, for one vector of channels. */
typedef struct window_rows {
    const uint8_t *first;
    size_t counts[TN_MAX_SPATIAL], strides[TN_MAX_SPATIAL];
    size_t channels; /* that are left, which may be more than a vector holds */
} window_rows;

TN_INLINE const uint8_t *row_at(const window_rows *w, size_t z, size_t y) {
    return w->first + z * w->strides[0] + y * w->strides[1];
}

TN_INLINE vi8 largest_of(const window_rows *w, const tn_cpu_narrowing *narrowing, vi8 input_flip) {
    vi8 largest = narrowing->min;
    for (size_t z = 0; z < w->counts[0]; z++)
        for (size_t y = 0; y < w->counts[1]; y++)
            for (size_t x = 0; x < w->counts[2]; x++) {
                const vi8 bytes = vi8_load_upto(row_at(w, z, y) + x * w->strides[2], w->channels);
                largest = vi8_max(largest, bytes ^ input_flip);
            }
    return vi8_min(largest, narrowing->max) ^ narrowing->flip;
}

TN_INLINE void sum_window(const window_rows *w, tn_cpu_widening widening, vi32 sums[4]) {
    const size_t taps = w->counts[0] * w->counts[1] * w->counts[2];
    TN_UNROLL
    for (size_t v = 0; v < 4; v++)
        sums[v] = vi32_splat(-widening.zero_point * (int32_t)taps);
    widening.zero_point = 0;
    for (size_t z = 0; z < w->counts[0]; z++)
        for (size_t y = 0; y < w->counts[1]; y++)
            for (size_t x = 0; x < w->counts[2]; x++) {
                vi32 bytes[4];
                vi32_load_steps(row_at(w, z, y) + x * w->strides[2], w->channels, widening, bytes);
                TN_UNROLL
                for (size_t v = 0; v < 4; v++)
                    sums[v] += bytes[v];
            }
}

/* tn_average_pool or tn_average_reduce, but for the zero point and the clamp. */
TN_INLINE vi32 divide(const pool_arguments *a, vi32 sum, int32_t count) {
    const tn_average *average = &a->average;
    if (average->rounding == TN_ROUNDING_HALF_EVEN)
        return vi32_nearest(vf32_from_i32(sum) * average->input.scale / (float)count /
                            average->output.scale);
    if (a->node->op == TN_OP_REDUCE)
        return vi32_rescale_by(sum, a->multiplier);
    const vf32 stored = vf32_from_i32(sum + count * average->input.zero_point);
    const int32_t half = count / 2;
    const vf32 mean = (stored + vf32_copy_sign(vf32_splat((float)half), stored)) / (float)count;
    return __builtin_convertvector(mean, vi32) - average->input.zero_point;
}

static void pool_vectors(const void *arguments, size_t begin, size_t end, void *scratch) {
    const pool_arguments *a = arguments;
    const tn_pool_attrs *attrs = a->node->op == TN_OP_POOL ? a->node->attrs : NULL;
    const tn_dtype dtype = a->node->inputs[0]->dtype;
    const tn_cpu_widening widening = tn_cpu_widening_of(dtype, a->average.input.zero_point);
    const tn_cpu_narrowing narrowing =
        tn_cpu_narrowing_of(a->node->outputs[0]->dtype, &a->average.output);
    (void)scratch;
    for (size_t pixel = begin / a->vectors, vector = begin % a->vectors; begin < end;
         pixel++, vector = 0) {
        tn_taps taps[TN_MAX_SPATIAL];
        const size_t image = tn_taps_of_pixel(&a->window, pixel, taps);
        window_rows w;
        size_t first = 0, stride = a->channels;
        for (size_t i = TN_MAX_SPATIAL; i-- > 0; stride *= (size_t)a->window.axes[i].input) {
            w.counts[i] = (size_t)taps[i].count;
            w.strides[i] = stride * (size_t)a->window.axes[i].dilation;
            first += (size_t)taps[i].first * stride;
        }
        const bool is_empty = tn_taps_divisor(taps, false) == 0;
        const int64_t count = attrs ? tn_taps_divisor(taps, attrs->count_pads) : a->divisor;
        for (; vector < a->vectors && begin < end; vector++, begin++) {
            const size_t channel = vector * TN_VECTOR_BYTES;
            w.first = is_empty ? NULL : a->input + image * stride + first + channel;
            w.channels = a->channels - channel;
            vi8 result;
            if (attrs && attrs->kind == TN_POOL_MAX) {
                result = largest_of(&w, &narrowing, vi8_splat(widening.flip - 128));
            } else {
                vi32 sums[4];
                sum_window(&w, widening, sums);
                TN_UNROLL
                for (size_t v = 0; v < 4; v++)
                    sums[v] = divide(a, sums[v], count > 0 ? (int32_t)count : 1);
                result = vi8_from_steps(sums, &narrowing);
            }
            vi8_store_upto(a->output + pixel * a->output_stride + channel, result, w.channels);
        }
    }
}

/* For a Reduce with too few channels to fill a vector. An item is one output. */
static void reduce_numbers(const void *arguments, size_t begin, size_t end, void *scratch) {
    const pool_arguments *a = arguments;
    const size_t length = (size_t)a->window.axes[2].input, channels = a->channels;
    const tn_cpu_widening widening =
        tn_cpu_widening_of(a->node->inputs[0]->dtype, a->average.input.zero_point);
    (void)scratch;
    for (size_t to = begin; to < end; to++) {
        const size_t first = to / channels * length * channels + to % channels;
        int64_t sum = -(int64_t)length * widening.zero_point;
        for (size_t i = 0; i < length; i++)
            sum += a->input[first + i * channels] ^ widening.flip;
        a->output[to] = (uint8_t)tn_average_reduce(&a->average, a->multiplier, sum, a->divisor);
    }
}

static bool has_8_bits(const tn_node *node) {
    return tn_average_accepts(node) && tn_cpu_is_8_bits(node->inputs[0]) &&
           tn_cpu_is_8_bits(node->outputs[0]);
}

static bool accepts_pool(const tn_node *node) {
    const tn_pool_attrs *attrs = node->attrs;
    if (!has_8_bits(node) || node->inputs[0]->dtype != node->outputs[0]->dtype)
        return false;
    double taps = 1;
    for (size_t i = 0; i < attrs->kernel.count; i++)
        taps *= (double)attrs->kernel.items[i];
    if (attrs->kind == TN_POOL_MAX)
        return tn_average_of(node).keeps_scale;
    return taps <= MOST_TAPS &&
           (tn_average_of(node).keeps_scale || node->rounding == TN_ROUNDING_HALF_EVEN);
}

static pool_arguments *add_step(tn_cpu_plan *plan, const tn_cpu_step *step, pool_arguments a) {
    pool_arguments *arguments = tn_cpu_add_step(plan, step, sizeof a);
    if (arguments) {
        *arguments = a;
        tn_cpu_bind(plan, &arguments->input, a.node->inputs[0]);
    }
    return arguments;
}

static tn_status reshape_pool(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_shape *shape = &tn_cpu_input(plan, node, 0)->shape;
    const tn_value *output = tn_cpu_resolved(plan, node->outputs[0]);
    pool_arguments a = {
        .node = node,
        .window = tn_window_resolve(node, shape, NULL, &output->shape),
        .channels = (size_t)shape->dims[shape->rank - 1],
        .average = tn_average_of(node),
    };
    a.vectors = tn_cpu_divide_up(a.channels, TN_VECTOR_BYTES);
    const tn_window_axis *axes = a.window.axes;
    const size_t items = tn_value_count(output) / a.channels * a.vectors;
    const size_t taps = (size_t)(axes[0].kernel * axes[1].kernel * axes[2].kernel);
    const tn_cpu_step step = {"int8_pool", pool_vectors, items,
                              tn_cpu_product(items, 3 * taps + 20)};
    pool_arguments *arguments = add_step(plan, &step, a);
    if (!arguments)
        return TN_ERROR_MEMORY;
    tn_cpu_bind_rows(plan, &arguments->output, &arguments->output_stride, output);
    return TN_OK;
}

/* Bit i is set if axis i is reduced. */
static uint32_t reduced_axes(const tn_value *axes, int32_t rank) {
    uint32_t mask = axes ? 0 : (1U << rank) - 1;
    for (size_t i = 0; axes && i < tn_value_count(axes); i++)
        mask |= 1U << tn_axis_resolve(tn_value_integer(axes, i), rank);
    return mask;
}

/* The axes must be neighbours. */
static bool accepts_reduce(const tn_node *node) {
    const tn_value *axes = tn_node_input(node, 1);
    const int32_t rank = node->inputs[0]->shape.rank;
    if (!has_8_bits(node) || ((const tn_reduce_attrs *)node->attrs)->kind > TN_REDUCE_MEAN ||
        rank < 0 || (axes && !tn_cpu_is_constant(axes)))
        return false;
    const uint32_t mask = reduced_axes(axes, rank);
    return mask != 0 && ((mask + (mask & -mask)) & mask) == 0;
}

static tn_status reshape_reduce(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_shape *shape = &tn_cpu_input(plan, node, 0)->shape;
    const uint32_t mask = reduced_axes(tn_node_input(node, 1), shape->rank);
    const int32_t first = __builtin_ctz(mask), end = first + __builtin_popcount(mask);
    const size_t outer = tn_dims_product(shape, 0, first);
    const int64_t length = (int64_t)tn_dims_product(shape, first, end);
    const tn_window_axis unit = {1, 1, 1, 1, 1, 0, 0};
    pool_arguments a = {
        .node = node,
        .window = {{unit, unit, {length, 1, length, 1, 1, 0, 0}}},
        .channels = tn_dims_product(shape, end, shape->rank),
        .average = tn_average_of(node),
        .divisor = ((const tn_reduce_attrs *)node->attrs)->kind == TN_REDUCE_MEAN ? length : 1,
    };
    a.output_stride = a.channels;
    a.vectors = tn_cpu_divide_up(a.channels, TN_VECTOR_BYTES);
    a.multiplier = tn_average_multiplier(&a.average, a.divisor);
    tn_cpu_step step = {"int8_reduce", pool_vectors, outer * a.vectors};
    step.cycles = step.count * (size_t)length * 4;
    if (a.channels < TN_PANEL || length > MOST_REDUCED)
        step = (tn_cpu_step){step.kernel, reduce_numbers, outer * a.channels,
                             outer * a.channels * ((size_t)length + 30)};
    pool_arguments *arguments = add_step(plan, &step, a);
    if (!arguments)
        return TN_ERROR_MEMORY;
    tn_cpu_bind(plan, &arguments->output, node->outputs[0]);
    return TN_OK;
}

const tn_cpu_operator TN_ISA(tn_cpu_int8_pool_operator) = {
    .op = TN_OP_POOL,
    .accepts = accepts_pool,
    .reshape = reshape_pool,
};

const tn_cpu_operator TN_ISA(tn_cpu_int8_reduce_operator) = {
    .op = TN_OP_REDUCE,
    .accepts = accepts_reduce,
    .reshape = reshape_reduce,
};
