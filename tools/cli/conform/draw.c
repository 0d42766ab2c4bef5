#include "draw.h"

#include <math.h>
#include <stdlib.h>

const conform_flavor conform_flavors[CONFORM_FLAVORS] = {
    {"f32", TN_F32, .weights = TN_F32},
    {"f16", TN_F16, .weights = TN_F16},
    {"f64", TN_F64, .weights = TN_F64},
    {"i32", TN_I32, .weights = TN_I32},
    {"i64", TN_I64, .weights = TN_I64},
    {"bool", TN_BOOL, .weights = TN_BOOL},
    {"int8", TN_I8, true, TN_ROUNDING_FIXED_POINT, TN_I8},
    {"uint8", TN_U8, true, TN_ROUNDING_FIXED_POINT, TN_U8},
    {"int16", TN_I16, true, TN_ROUNDING_FIXED_POINT, TN_I8},
    {"onnx8", TN_U8, true, TN_ROUNDING_HALF_EVEN, TN_I8},
    {"hybrid8", TN_F32, .weights = TN_I8},
    {"hybrid4", TN_F32, .weights = TN_I4},
};

static int64_t between(uint64_t *seed, int64_t low, int64_t high) {
    return low + (int64_t)(cli_random(seed) % (uint64_t)(high - low + 1));
}

static double real_between(uint64_t *seed, double low, double high) {
    return low + (high - low) * (double)between(seed, 0, 1 << 20) / (1 << 20);
}

int64_t draw_between(conform_draw *d, int64_t low, int64_t high) {
    return between(&d->fixed, low, high);
}

bool draw_chance(conform_draw *d, int one_in) {
    return draw_between(d, 1, one_in) == 1;
}

int64_t draw_channels(conform_draw *d) {
    static const int64_t counts[] = {1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 24, 31, 32, 33, 65};
    return counts[draw_between(d, 0, LENGTH(counts) - 1)];
}

int64_t draw_free_length(conform_draw *d, int64_t least, int64_t spread) {
    const int64_t length = between(&d->varying, least, least + spread);
    if (d->empty && least == 1 && length % 2)
        return 0;
    return d->grown ? least + spread + 1 + length % 2 : length;
}

tn_shape draw_shape(conform_draw *d, int32_t least_rank, int32_t most_rank) {
    tn_shape shape = {
        (int32_t)draw_between(d, d->reshapes && least_rank < 2 ? 2 : least_rank, most_rank)};
    for (int32_t axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axis + 1 < shape.rank ? draw_free_length(d, 1, 4) : draw_channels(d);
    return shape;
}

/* A type with room for its quantization. */
typedef struct drawn_type {
    tn_type type;
    tn_quantization quant;
    float scales[CONFORM_MOST_SCALES];
    int32_t zero_point;
} drawn_type;

static void make_type(conform_draw *d, drawn_type *made, tn_dtype dtype, const tn_shape *shape,
                      bool quantized, double spread) {
    double least, greatest;
    made->type = (tn_type){dtype, TN_KIND_TENSOR, *shape};
    if (!quantized)
        return;
    cli_integer_range(dtype, &least, &greatest);
    made->scales[0] = (float)(spread * real_between(&d->fixed, 1.5, 3) / (greatest - least));
    const int64_t middle = (int64_t)ceil((least + greatest) / 2);
    made->zero_point = (int32_t)(tn_dtype_size(dtype) == 1 ? middle + draw_between(d, -30, 30) : 0);
    made->quant = (tn_quantization){made->scales, &made->zero_point, 1, TN_I32};
    made->type.quant = &made->quant;
}

static void fill(const cli_array *array, uint64_t seed, conform_range range) {
    const tn_dtype dtype = array->type.dtype;
    const bool whole_range = array->type.quant && range.low < 0;
    for (size_t i = 0, count = cli_number_count(array); i < count; i++) {
        if (whole_range || dtype == TN_BOOL)
            cli_set_integer(array, i, between(&seed, 0, dtype == TN_BOOL ? 1 : UINT16_MAX));
        else
            cli_set_real(array, i, real_between(&seed, range.low, range.high));
    }
}

/* NULL if the type is not a valid one, which the builder will then refuse too. */
static tn_tensor *make_tensor(conform_draw *d, const tn_type *type, uint64_t *seed,
                              conform_range range) {
    const uint64_t contents_seed = cli_random(seed);
    tn_tensor *tensor;
    if (tn_tensor_create(d->runtime, type, &tensor, NULL) != TN_OK)
        return NULL;
    const cli_array array = cli_tensor_array(tensor);
    fill(&array, contents_seed, range);
    return tensor;
}

static const tn_value *add_input(conform_draw *d, const tn_type *type, conform_range range) {
    tn_type declared = *type;
    if (d->declared)
        declared.shape = d->declared[d->input_count];
    d->inputs[d->input_count++] = make_tensor(d, type, &d->varying, range);
    return tn_builder_input(d->builder, NULL, &declared);
}

static const tn_value *add_constant(conform_draw *d, const tn_type *type, conform_range range) {
    tn_tensor *tensor = make_tensor(d, type, &d->fixed, range);
    const tn_value *value =
        tn_builder_constant(d->builder, NULL, type, tensor ? tn_tensor_data(tensor) : NULL,
                            tensor ? tn_tensor_bytes(tensor) : 0);
    tn_tensor_release(tensor);
    return value;
}

static double spread_of(conform_range range) {
    return fmax(fabs(range.low), fabs(range.high));
}

const tn_value *draw_input(conform_draw *d, const tn_shape *shape, conform_range range) {
    drawn_type made;
    make_type(d, &made, d->flavor->dtype, shape, d->flavor->quantized, spread_of(range));
    return add_input(d, &made.type, range);
}

const tn_value *draw_constant(conform_draw *d, const tn_shape *shape, conform_range range) {
    drawn_type made;
    make_type(d, &made, d->flavor->dtype, shape, d->flavor->quantized, spread_of(range));
    return add_constant(d, &made.type, range);
}

const tn_value *draw_input_like(conform_draw *d, const tn_value *model, const tn_shape *shape) {
    return add_input(d, &(tn_type){model->dtype, TN_KIND_TENSOR, *shape, model->quant}, ANY_NUMBER);
}

const tn_value *draw_plain_input(conform_draw *d, tn_dtype dtype, const tn_shape *shape,
                                 conform_range range) {
    return add_input(d, &(tn_type){dtype, TN_KIND_TENSOR, *shape}, range);
}

const tn_value *draw_weights(conform_draw *d, const tn_shape *shape, int32_t output_axis) {
    const conform_flavor *flavor = d->flavor;
    const bool quantized = flavor->quantized || flavor->weights != flavor->dtype;
    drawn_type made;
    make_type(d, &made, flavor->weights, shape, quantized, 1);
    if (quantized && flavor->weights != TN_U8) { /* only the old uint8 form has a zero point */
        made.quant.zero_points = NULL;
        made.quant.axis = output_axis;
        made.quant.count = draw_chance(d, 3) ? 1 : (size_t)shape->dims[output_axis];
        for (size_t i = 1; i < made.quant.count; i++)
            made.scales[i] = made.scales[0] * (float)real_between(&d->fixed, 0.5, 1.5);
    }
    return add_constant(d, &made.type, (conform_range){-1, 1});
}

const tn_value *draw_bias(conform_draw *d, const tn_value *x, const tn_value *weights,
                          int64_t count) {
    const tn_shape shape = {1, {count}};
    if (draw_chance(d, 4))
        return NULL;
    if (!x->quant || !weights->quant)
        return draw_constant(d, &shape, ANY_NUMBER);
    drawn_type made = {{x->dtype == TN_I16 ? TN_I64 : TN_I32, TN_KIND_TENSOR, shape, &made.quant},
                       {made.scales, NULL, weights->quant->count}};
    for (size_t i = 0; i < made.quant.count; i++)
        made.scales[i] = x->quant->scales[0] * weights->quant->scales[i];
    return add_constant(d, &made.type, (conform_range){0, 2});
}

const tn_value *draw_ints(conform_draw *d, const tn_shape *shape, const int64_t *numbers) {
    return tn_builder_constant(d->builder, NULL, &(tn_type){TN_I64, TN_KIND_TENSOR, *shape},
                               numbers, (size_t)tn_shape_bytes(shape, TN_I64));
}

const tn_value *draw_node_as(conform_draw *d, tn_op op, const void *attrs, const tn_type *first,
                             size_t output_count, const tn_value *const *inputs,
                             size_t input_count) {
    const tn_type types[CONFORM_MOST_INPUTS] = {first ? *first : (tn_type){0}};
    const tn_node_spec spec = {
        sizeof spec, op,          d->flavor->rounding, NULL, attrs, tn_op_describe(op)->attrs_size,
        inputs,      input_count, output_count,        types};
    return tn_builder_node(d->builder, &spec);
}

/* TensorFlow Lite's kernels need these outputs' ranges: the width, and where 0 lies within it. */
static const struct {
    tn_op op;
    float width, zero;
} set_ranges[] = {{TN_OP_SIGMOID, 1, 0},
                  {TN_OP_SOFTMAX, 1, 0},
                  {TN_OP_TANH, 2, 0.5F},
                  {TN_OP_L2_NORM, 2, 0.5F},
                  {TN_OP_LOG_SOFTMAX, 16, 255.0F / 256}};

const tn_value *draw_node(conform_draw *d, tn_op op, const void *attrs, double spread,
                          const tn_value *const *inputs, size_t input_count) {
    const tn_dtype dtype = d->flavor->dtype;
    const bool declares = d->flavor->quantized && spread != 0;
    drawn_type made;
    make_type(d, &made, dtype, &(tn_shape){0}, declares, spread);
    for (size_t i = 0; declares && i < LENGTH(set_ranges); i++) {
        if (set_ranges[i].op != op)
            continue;
        made.scales[0] = dtype == TN_I16 ? 1.0F / 32768 : set_ranges[i].width / 256;
        made.zero_point =
            dtype == TN_I16 ? 0 : (int32_t)(256 * set_ranges[i].zero) - (dtype == TN_I8 ? 128 : 0);
    }
    return draw_node_as(d, op, attrs, declares ? &made.type : NULL, 0, inputs, input_count);
}
