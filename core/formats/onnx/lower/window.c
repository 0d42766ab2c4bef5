/* Convolutions and pooling. Filters stay in ONNX's layout. */
#include "formats/onnx/formula.h"
#include "formats/onnx/lower/shared.h"
#include "tenon/geometry.h"

enum {
    PAD_NOT_SET,
    PAD_SAME_UPPER,
    PAD_SAME_LOWER,
    PAD_VALID
};

static int32_t auto_pad(const tn_onnx_node *n) {
    return tn_onnx_choice(n, "auto_pad", "NOTSET,SAME_UPPER,SAME_LOWER,VALID");
}

static tn_padding padding(const tn_onnx_node *n) {
    static const tn_padding kinds[] = {TN_PADDING_EXPLICIT, TN_PADDING_SAME, TN_PADDING_SAME_LOWER,
                                       TN_PADDING_EXPLICIT};
    return kinds[auto_pad(n)];
}

/* A list that has `count` entries if it has any, each small enough to do arithmetic on. */
static tn_ints sized_list(const tn_onnx_node *n, const char *name, size_t count) {
    const tn_ints list = tn_onnx_ints(n, name);
    bool fits = list.count == 0 || list.count == count;
    for (size_t i = 0; i < list.count; i++)
        fits &= list.items[i] >= INT32_MIN && list.items[i] <= INT32_MAX;
    if (fits)
        return list;
    tn_onnx_invalid(n, "%s must be %zu numbers of a usual size", name, count);
    return (tn_ints){0};
}

int64_t *tn_onnx_pad_pairs(const tn_onnx_node *n, size_t spatial) {
    tn_onnx_dismiss(n, "pads"); /* auto_pad overrides them */
    const tn_ints pads =
        auto_pad(n) == PAD_NOT_SET ? sized_list(n, "pads", 2 * spatial) : (tn_ints){0};
    int64_t *pairs = tn_onnx_scratch(n->reader, 2 * spatial, sizeof *pairs);
    for (size_t i = 0; pairs && i < 2 * spatial; i++)
        pairs[i] = tn_ints_at(pads, i / 2 + i % 2 * spatial, 0);
    return pairs;
}

static size_t spatial_axes(const tn_onnx_node *n, const tn_value *x, const tn_value *filter) {
    size_t spatial = tn_onnx_ints(n, "kernel_shape").count;
    if (filter && (filter->shape.rank >= 0 || spatial == 0)) {
        const int32_t rank = tn_onnx_rank(n, filter->shape.rank >= 0 ? filter : x);
        spatial = rank > 2 ? (size_t)rank - 2 : 0;
    }
    /* A subgraph may hold nodes that fit only the inputs with which it is taken. */
    if (spatial && x->shape.rank >= 0 && (size_t)x->shape.rank != spatial + 2 && !n->e->in_subgraph)
        tn_onnx_invalid(n, "the input is %pV, but the kernel has %zu spatial axes", (const void *)x,
                        spatial);
    if (spatial >= 1 && spatial <= TN_MAX_SPATIAL)
        return spatial;
    tn_onnx_unsupported(n, "it has %zu spatial axes, and only 1 to 3 are supported", spatial);
    return 1;
}

static tn_conv_attrs conv_attrs(const tn_onnx_node *n, const int64_t *pads, size_t spatial) {
    return (tn_conv_attrs){.strides = sized_list(n, "strides", spatial),
                           .dilations = sized_list(n, "dilations", spatial),
                           .pads = {pads, padding(n) == TN_PADDING_EXPLICIT ? 2 * spatial : 0},
                           .groups = tn_onnx_int(n, "group", 1),
                           .padding = padding(n),
                           .filter_layout = TN_FILTER_OIHW};
}

static tn_value *convolve(const tn_onnx_node *n, tn_op op, const tn_type *declared,
                          tn_value **inputs, size_t input_count) {
    const size_t spatial = spatial_axes(n, inputs[0], inputs[1]);
    const int32_t rank = (int32_t)spatial + 2;
    const tn_conv_attrs attrs = conv_attrs(n, tn_onnx_pad_pairs(n, spatial), spatial);
    inputs[0] = tn_onnx_channels_last(n->e, inputs[0], rank);
    return tn_onnx_channels_first(n->e, tn_emit(n->e, op, &attrs, declared, inputs, input_count),
                                  rank);
}

tn_value *tn_onnx_conv(const tn_onnx_node *n, tn_value *x, tn_value *filter, tn_value *bias,
                       const tn_type *declared) {
    return convolve(n, TN_OP_CONV, declared, TN_LIST(tn_value *, x, filter, bias));
}

tn_value *tn_onnx_integer_conv(const tn_onnx_node *n, tn_value *x, tn_value *x_zero,
                               tn_value *filter, tn_value *filter_zero) {
    tn_value *inputs[] = {x, filter, x_zero, filter_zero};
    for (size_t i = 0; i < TN_LENGTH(inputs); i++)
        inputs[i] = tn_onnx_plain(n->e, inputs[i]);
    return convolve(n, TN_OP_CONV_INTEGER, NULL, inputs, TN_LENGTH(inputs));
}

static void lower_conv(tn_onnx_node *n) {
    n->out[0] = tn_onnx_conv(n, n->in[0], n->in[1], tn_onnx_optional(n, 2), NULL);
}

/* Crops or extends the spatial axes of y to `sizes`, as ConvTranspose shares out its pads. */
static tn_value *fit_to_sizes(tn_emitter *e, tn_value *y, tn_value *sizes, bool odd_pad_after) {
    tn_value *excess = BINARY(e, SUB, dims_of(e, y, 1, -1), sizes);
    tn_value *before = BY_NUMBER(e, ADD, BY_NUMBER(e, MAX, excess, 0), !odd_pad_after);
    before = BY_NUMBER(e, DIV, before, -2);
    tn_value *after = UNARY(e, NEG, BINARY(e, ADD, excess, before));
    tn_value *none = reshape(e, TN_EMIT_INTS(e, 0, 0), TN_EMIT_INTS(e, 1, 2));
    tn_value *pairs = CONCAT(e, 1, unsqueeze(e, before, 1), unsqueeze(e, after, 1));
    return BINARY(e, PAD, y, CONCAT(e, 0, none, pairs, none));
}

static void lower_conv_transpose(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    const size_t spatial = spatial_axes(n, n->in[0], n->in[1]);
    const tn_ints extra = sized_list(n, "output_padding", spatial);
    const tn_ints shape = tn_onnx_ints(n, "output_shape");
    tn_value *bias = tn_onnx_optional(n, 2);
    if (shape.count && shape.count < spatial)
        tn_onnx_invalid(n, "output_shape must have a length for each spatial axis");
    int64_t *pads = tn_onnx_pad_pairs(n, spatial);
    if (!pads)
        return;
    tn_conv_attrs attrs = conv_attrs(n, pads, spatial);
    attrs.filter_layout = TN_FILTER_IOHW;
    tn_value *x = tn_onnx_channels_last(e, n->in[0], (int32_t)spatial + 2);
    tn_value *sizes = shape.count >= spatial
                          ? tn_emit_ints(e, shape.items + shape.count - spatial, spatial)
                          : NULL;
    const bool sized = sizes || attrs.padding != TN_PADDING_EXPLICIT;
    bool extended = false;
    for (size_t i = 0; i < spatial; i++) {
        pads[2 * i] = sized ? 0 : pads[2 * i];
        pads[2 * i + 1] = (sized ? 0 : pads[2 * i + 1]) - tn_ints_at(extra, i, 0);
        extended |= tn_ints_at(extra, i, 0) != 0;
    }
    const bool odd_pad_after = attrs.padding == TN_PADDING_SAME;
    const bool by_same_padding = sized && !extended;
    attrs.pads.count = by_same_padding ? 0 : 2 * spatial;
    attrs.padding = !by_same_padding ? TN_PADDING_EXPLICIT
                    : odd_pad_after  ? TN_PADDING_SAME
                                     : TN_PADDING_SAME_LOWER;
    tn_value *y;
    if (sized && extended) {
        /* The output padding counts towards the pads to share out, which "same" cannot say. */
        if (!sizes)
            sizes = BINARY(e, MUL, dims_of(e, x, 1, -1),
                           attrs.strides.count ? tn_emit_ints(e, attrs.strides.items, spatial)
                                               : integer(e, 1));
        y = fit_to_sizes(e, TN_EMIT(e, CONV_TRANSPOSE, &attrs, x, n->in[1]), sizes, odd_pad_after);
        y = add_optional(e, y, bias);
    } else {
        y = TN_EMIT(e, CONV_TRANSPOSE, &attrs, x, n->in[1], bias, sizes);
    }
    n->out[0] = tn_onnx_channels_first(e, y, (int32_t)spatial + 2);
}

static void lower_causal_conv(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *x = n->in[0];
    tn_value *filter = n->in[1];
    if (filter->shape.rank != 3 || filter->shape.dims[0] < 1) {
        tn_onnx_unsupported(n, "the weight must be [channels, 1, taps], with known channels");
        return;
    }
    const int64_t dilation = tn_onnx_has(n, "dilation") ? tn_onnx_size(n, "dilation") : 1;
    tn_value *past = tn_onnx_optional(n, 3);
    if (!past) {
        tn_value *history =
            BY_NUMBER(e, MUL, BY_NUMBER(e, SUB, dims_of(e, filter, 2, 3), 1), (double)dilation);
        past = BINARY(e, EXPAND, number_like(e, x, 0), CONCAT(e, 0, dims_of(e, x, 0, 2), history));
    }
    tn_value *joined = CONCAT(e, 2, past, x);
    const tn_conv_attrs attrs = {.dilations = {&dilation, dilation > 1},
                                 .groups = filter->shape.dims[0],
                                 .filter_layout = TN_FILTER_OIHW};
    tn_value *y = TN_EMIT(e, CONV, &attrs, tn_onnx_channels_last(e, joined, 3), filter,
                          tn_onnx_optional(n, 2));
    if (tn_onnx_choice(n, "activation", "none,silu,swish"))
        y = UNARY(e, SILU, y);
    n->out[0] = tn_onnx_channels_first(e, y, 3);
    n->out[1] = TN_EMIT(e, SLICE, NULL, joined, dims_of(e, x, 2, 3), TN_EMIT_INTS(e, INT64_MAX),
                        TN_EMIT_INTS(e, 2));
}

/* ---- Pooling ---- */

static tn_pool_attrs pool_attrs(const tn_onnx_node *n, tn_pooling kind) {
    const size_t spatial = spatial_axes(n, n->in[0], NULL);
    const bool explicit_pads = padding(n) == TN_PADDING_EXPLICIT;
    return (tn_pool_attrs){.kernel = sized_list(n, "kernel_shape", spatial),
                           .strides = sized_list(n, "strides", spatial),
                           .dilations = sized_list(n, "dilations", spatial),
                           .pads = {tn_onnx_pad_pairs(n, spatial), explicit_pads ? 2 * spatial : 0},
                           .kind = kind,
                           .padding = padding(n),
                           .ceil_mode = tn_onnx_flag(n, "ceil_mode", false) && explicit_pads,
                           .count_pads = tn_onnx_flag(n, "count_include_pad", false)};
}

static void pool(tn_emitter *e, const tn_pool_attrs *attrs, tn_value *x, tn_value **outputs,
                 size_t count) {
    const int32_t rank = (int32_t)attrs->kernel.count + 2;
    x = tn_onnx_channels_last(e, x, rank);
    tn_emit_node(e, TN_OP_POOL, attrs, &x, 1, outputs, count, NULL);
    for (size_t i = 0; i < count; i++)
        outputs[i] = tn_onnx_channels_first(e, outputs[i], rank);
}

tn_value *tn_onnx_average_pool(const tn_onnx_node *n, tn_value *x) {
    const tn_pool_attrs attrs = pool_attrs(n, TN_POOL_AVERAGE);
    pool(n->e, &attrs, x, &x, 1);
    return x;
}

static void lower_average_pool(tn_onnx_node *n) {
    n->out[0] = tn_onnx_average_pool(n, n->in[0]);
}

/* From an index within one plane of x to one within all of it. */
static tn_value *whole_tensor_index(const tn_onnx_node *n, tn_value *x, tn_value *index) {
    tn_emitter *e = n->e;
    tn_value *plane = dims_of(e, x, 2, INT64_MAX);
    tn_value *plane_size = as_scalar(e, product_of(e, plane));
    if (tn_onnx_flag(n, "storage_order", false)) {
        tn_value *reversed = TN_EMIT(e, SLICE, NULL, plane, TN_EMIT_INTS(e, -1),
                                     TN_EMIT_INTS(e, INT64_MIN), NULL, TN_EMIT_INTS(e, -1));
        tn_value *by_columns = UNARY(e, TRANSPOSE, reshape(e, count_to(e, plane_size), reversed));
        index = gather(e, flatten(e, by_columns), index, 0);
    }
    tn_value *batches = tn_onnx_along_axis(e, count_to(e, length_of(e, x, 0)), x, 0);
    tn_value *channels = tn_onnx_along_axis(e, count_to(e, length_of(e, x, 1)), x, 1);
    tn_value *planes = BINARY(e, ADD, BINARY(e, MUL, batches, length_of(e, x, 1)), channels);
    return BINARY(e, ADD, index, BINARY(e, MUL, planes, plane_size));
}

static void lower_max_pool(tn_onnx_node *n) {
    const tn_pool_attrs attrs = pool_attrs(n, TN_POOL_MAX);
    const bool indexed = tn_onnx_wants(n, 1);
    tn_onnx_dismiss(n, "storage_order"); /* unless the indices are wanted */
    pool(n->e, &attrs, indexed ? tn_onnx_plain(n->e, n->in[0]) : n->in[0], n->out, 1 + indexed);
    if (indexed)
        n->out[1] = whole_tensor_index(n, n->in[0], n->out[1]);
}

static double norm_power(const tn_onnx_node *n) {
    return n->opset < 2 ? tn_onnx_float(n, "p", 2) : (double)tn_onnx_int(n, "p", 2);
}

static tn_value *powers(const tn_onnx_node *n) {
    return BY_NUMBER(n->e, POW, UNARY(n->e, ABS, widen(n->e, n->in[0])), norm_power(n));
}

static tn_value *root(const tn_onnx_node *n, tn_value *sum) {
    return cast(n->e, BY_NUMBER(n->e, POW, sum, 1 / norm_power(n)), n->in[0]->dtype);
}

static void lower_lp_pool(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_pool_attrs attrs = pool_attrs(n, TN_POOL_AVERAGE);
    attrs.count_pads = true;
    tn_value *x = powers(n);
    tn_value *mean;
    pool(e, &attrs, x, &mean, 1);
    int64_t *pads = attrs.ceil_mode ? tn_onnx_pad_pairs(n, attrs.kernel.count) : NULL;
    if (pads) {
        /* A partial window has another divisor, so pad until all are whole. */
        for (size_t i = 0; i < attrs.kernel.count; i++)
            pads[2 * i + 1] += tn_ints_at(attrs.strides, i, 1) - 1;
        attrs.pads.items = pads;
        attrs.ceil_mode = false;
        tn_value *shape = shape_of(e, mean);
        pool(e, &attrs, x, &mean, 1);
        mean = TN_EMIT(e, SLICE, NULL, mean, BY_NUMBER(e, MUL, shape, 0), shape);
    }
    double taps = 1;
    for (size_t i = 0; i < attrs.kernel.count; i++)
        taps *= (double)attrs.kernel.items[i];
    n->out[0] = root(n, BY_NUMBER(e, MUL, mean, taps));
}

static void lower_global_pool(tn_onnx_node *n) {
    n->out[0] = reduce(n->e, (tn_reduction)n->variant, n->in[0],
                       tn_onnx_axes_from(n->e, n->in[0], 2), true);
}

static void lower_global_lp_pool(tn_onnx_node *n) {
    tn_value *axes = tn_onnx_axes_from(n->e, n->in[0], 2);
    n->out[0] = root(n, reduce(n->e, TN_REDUCE_SUM, powers(n), axes, true));
}

/* The smallest shape that the node's window pools to that of its input. */
static tn_value *unpooled_shape(const tn_onnx_node *n) {
    tn_emitter *e = n->e;
    const size_t spatial = tn_onnx_ints(n, "kernel_shape").count;
    if (spatial == 0 || spatial > TN_MAX_RANK - 2)
        return tn_onnx_invalid(n, "kernel_shape has %zu axes", spatial);
    const tn_ints kernel = sized_list(n, "kernel_shape", spatial);
    const tn_ints strides = sized_list(n, "strides", spatial);
    const tn_ints pads = sized_list(n, "pads", 2 * spatial);
    int64_t factors[TN_MAX_RANK] = {1, 1};
    int64_t terms[TN_MAX_RANK] = {0};
    for (size_t i = 0; i < kernel.count; i++) {
        factors[2 + i] = tn_ints_at(strides, i, 1);
        terms[2 + i] = kernel.items[i] - factors[2 + i] - tn_ints_at(pads, i, 0) -
                       tn_ints_at(pads, spatial + i, 0);
    }
    tn_value *shape = BINARY(e, MUL, shape_of(e, n->in[0]), tn_emit_ints(e, factors, spatial + 2));
    return BINARY(e, ADD, shape, tn_emit_ints(e, terms, spatial + 2));
}

/* The indices are those that MaxPool gave, so they count elements of the whole output. */
static void lower_max_unpool(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *x = n->in[0];
    tn_value *shape = tn_onnx_optional(n, 2);
    if (shape)
        tn_onnx_dismiss(n, "kernel_shape,strides,pads");
    else
        shape = unpooled_shape(n);
    tn_value *zeros = BINARY(e, EXPAND, number_like(e, x, 0), product_of(e, shape));
    tn_value *y = TN_EMIT(e, SCATTER_ELEMENTS, NULL, zeros, flatten(e, n->in[1]), flatten(e, x));
    n->out[0] = reshape(e, y, shape);
}

const tn_onnx_operator tn_onnx_window_operators[] = {
    {"AveragePool", lower_average_pool, 1},
    {"CausalConvWithState", lower_causal_conv, 2},
    {"Conv", lower_conv, 2},
    {"ConvTranspose", lower_conv_transpose, 2},
    {"GlobalAveragePool", lower_global_pool, 1, TN_REDUCE_MEAN},
    {"GlobalLpPool", lower_global_lp_pool, 1},
    {"GlobalMaxPool", lower_global_pool, 1, TN_REDUCE_MAX},
    {"LpPool", lower_lp_pool, 1},
    {"MaxPool", lower_max_pool, 1, 0, TN_ONNX_MOVES},
    {"MaxUnpool", lower_max_unpool, 2},
    {0},
};
