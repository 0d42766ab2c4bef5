/* com.microsoft's mixtures of experts. Rows are sorted by expert and cut into a part for each, so
 * every expert is an ordinary layer with constant weights, and works only on its own rows. */
#include "formats/onnx/formula.h"
#include "formats/onnx/lower/shared.h"

#include <math.h>

enum {
    FLOAT_WEIGHTS,
    QUANTIZED_WEIGHTS
};
enum {
    FIRST_LAYER,
    LAST_LAYER,
    GATED_LAYER /* beside the first, whose activation multiplies it */
};
enum {
    INPUT,
    LOGITS,
    FIRST_WEIGHTS,
    FIRST_ZERO_POINTS = 11,
    MIXING_WEIGHTS = 14
};

static tn_value *weights_of(const tn_onnx_node *n, size_t layer) {
    return tn_onnx_optional(n, FIRST_WEIGHTS + layer * (n->variant == FLOAT_WEIGHTS ? 2 : 3));
}

static tn_value *quantized_layer(const tn_onnx_node *n, size_t layer, int64_t expert, tn_value *x) {
    static const char *const own_bits[] = {"fc1_expert_weight_bits", "fc2_expert_weight_bits",
                                           "fc3_expert_weight_bits"};
    tn_emitter *e = n->e;
    const size_t first = FIRST_WEIGHTS + 3 * layer;
    tn_onnx_blocks w = {
        tn_onnx_entry(e, tn_onnx_required(n, first), expert),
        tn_onnx_entry(e, tn_onnx_required(n, first + 1), expert),
        tn_onnx_entry(e, tn_onnx_optional(n, FIRST_ZERO_POINTS + layer), expert),
        .bits = tn_onnx_int(n, own_bits[layer], tn_onnx_int(n, "expert_weight_bits", 4))};
    const tn_shape *shape = &w.codes->shape;
    if (shape->rank != 2 || tn_shape_count(shape) <= 0 || shape->dims[1] > INT32_MAX / 8 ||
        w.bits < 1 || w.bits > 8)
        return tn_onnx_invalid(n, "its weights must be [experts, rows, bytes], of up to 8 bits");
    w.rows = shape->dims[0];
    w.depth = shape->dims[1] * 8 / w.bits;
    w.block_size = tn_onnx_int(n, "block_size", 0) > 0 ? tn_onnx_size(n, "block_size") : w.depth;
    return tn_onnx_block_product(n, x, &w,
                                 tn_onnx_entry(e, tn_onnx_optional(n, first + 2), expert));
}

static tn_value *apply_layer(const tn_onnx_node *n, size_t layer, int64_t expert, tn_value *x) {
    if (n->variant == QUANTIZED_WEIGHTS)
        return quantized_layer(n, layer, expert, x);
    const size_t first = FIRST_WEIGHTS + 2 * layer;
    return TN_EMIT(n->e, MAT_MUL, &(tn_mat_mul_attrs){.transpose_b = true}, x,
                   tn_onnx_entry(n->e, tn_onnx_required(n, first), expert),
                   tn_onnx_entry(n->e, tn_onnx_optional(n, first + 1), expert));
}

/* Part i of the rows goes through expert i. */
static tn_value *apply_experts(const tn_onnx_node *n, size_t layer, tn_value *rows, tn_value *sizes,
                               size_t count) {
    tn_value **parts = tn_onnx_scratch(n->reader, count, sizeof *parts);
    if (!parts)
        return &n->e->placeholder;
    tn_emit_node(n->e, TN_OP_SPLIT, NULL, TN_LIST(tn_value *, rows, sizes), parts, count, NULL);
    for (size_t i = 0; i < count && tn_onnx_ok(n->reader); i++)
        parts[i] = apply_layer(n, layer, (int64_t)i, parts[i]);
    return tn_emit(n->e, TN_OP_CONCAT, NULL, NULL, parts, count);
}

static tn_value *gated_swish(const tn_onnx_node *n, tn_value *gate, tn_value *linear) {
    enum {
        INTERLEAVED = 1
    };
    tn_emitter *e = n->e;
    const int64_t fusion = tn_onnx_int(n, "swiglu_fusion", 0);
    if (!linear) {
        const int64_t axis = fusion <= INTERLEAVED ? 2 : 1;
        tn_value *pairs =
            regroup(e, gate, axis == 2 ? TN_EMIT_INTS(e, 0, -1, 2) : TN_EMIT_INTS(e, 0, 2, -1));
        gate = gather(e, pairs, integer(e, 0), axis);
        linear = gather(e, pairs, integer(e, 1), axis);
    }
    const float limit = tn_onnx_float(n, "swiglu_limit", INFINITY);
    gate = TN_EMIT(e, CLIP, (&(tn_clip_attrs){-INFINITY, limit}), gate);
    linear = TN_EMIT(e, CLIP, (&(tn_clip_attrs){-limit, limit}), linear);
    return BINARY(e, MUL, tn_onnx_swish(e, gate, tn_onnx_float(n, "activation_alpha", 1)),
                  BY_NUMBER(e, ADD, linear, tn_onnx_float(n, "activation_beta", 0)));
}

/* `linear` is NULL without a gated layer. */
static tn_value *activate(const tn_onnx_node *n, tn_value *x, tn_value *linear) {
    static const tn_op functions[] = {TN_OP_RELU, TN_OP_SILU, TN_OP_IDENTITY, TN_OP_GELU};
    const size_t kind =
        (size_t)tn_onnx_choice(n, "activation_type", "relu,silu,identity,gelu,swiglu");
    if (kind == TN_LENGTH(functions))
        return gated_swish(n, x, linear);
    tn_onnx_dismiss(n,
                    "swiglu_fusion,swiglu_limit,activation_alpha,activation_beta"); /* swiglu's */
    const tn_gelu_attrs by_tanh = {.approximate = true};
    x = tn_emit(n->e, functions[kind], functions[kind] == TN_OP_GELU ? &by_tanh : NULL, NULL, &x,
                1);
    return linear ? BINARY(n->e, MUL, x, linear) : x;
}

/* The experts that each row goes to, and the weights of their results: both [rows, k]. */
static tn_value *route(const tn_onnx_node *n, tn_value **shares) {
    tn_emitter *e = n->e;
    tn_value *logits = widen(e, n->in[LOGITS]);
    tn_value *k = integer(e, tn_onnx_has(n, "k") ? tn_onnx_size(n, "k") : 1);
    tn_value *best[2];
    tn_emit_node(e, TN_OP_TOP_K, NULL, TN_LIST(tn_value *, logits, k), best, 2, NULL);
    tn_value *given = n->variant == QUANTIZED_WEIGHTS ? tn_onnx_optional(n, MIXING_WEIGHTS) : NULL;
    *shares = TN_EMIT(e, GATHER_ELEMENTS, &(tn_axis_attrs){1},
                      given ? widen(e, given) : UNARY(e, SOFTMAX, logits), best[1]);
    if (tn_onnx_flag(n, "normalize_routing_weights", false))
        *shares =
            BINARY(e, DIV, *shares, reduce(e, TN_REDUCE_SUM, *shares, TN_EMIT_INTS(e, 1), true));
    return best[1];
}

static void lower_mixture(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_onnx_allow_default(n, "use_sparse_mixer", 0);
    tn_onnx_allow_default(n, "swiglu_limit_after_activation", 0);
    if (n->variant == QUANTIZED_WEIGHTS) {
        tn_onnx_choice(n, "quant_type", "int");
        tn_onnx_dismiss(n,
                        "accuracy_level,fc3_expert_weight_bits"); /* a hint; unless there is one */
        if (tn_onnx_int(n, "weights_prepacked", -1) > 0)
            tn_onnx_allow_default(n, "weights_prepacked", -1);
    }
    const tn_value *weights = weights_of(n, FIRST_LAYER);
    if (weights->shape.rank != 3 || weights->shape.dims[0] < 1 ||
        weights->shape.dims[0] > UINT16_MAX) {
        tn_onnx_unsupported(n, "its weights must have three axes, and a known number of experts");
        return;
    }
    const size_t count = (size_t)weights->shape.dims[0];
    tn_value *shares = NULL;
    tn_value *choices = route(n, &shares);
    tn_value *experts = flatten(e, choices);
    const tn_scatter_elements_attrs adding = {0, TN_SCATTER_ADD};
    tn_value *sizes = TN_EMIT(e, SCATTER_ELEMENTS, &adding,
                              BINARY(e, EXPAND, integer(e, 0), TN_EMIT_INTS(e, (int64_t)count)),
                              experts, BINARY(e, EXPAND, integer(e, 1), shape_of(e, experts)));
    tn_value *sorted[2];
    tn_emit_node(e, TN_OP_TOP_K, &(tn_top_k_attrs){0, TN_I64, .smallest = true},
                 TN_LIST(tn_value *, experts, length_of(e, experts, 0)), sorted, 2, NULL);
    tn_value *origins = BINARY(e, DIV, sorted[1], length_of(e, choices, 1));
    tn_value *x = tn_onnx_to_matrix(e, n->in[INPUT], -1);
    tn_value *rows = gather(e, x, origins, 0);
    tn_value *linear =
        weights_of(n, GATED_LAYER) ? apply_experts(n, GATED_LAYER, rows, sizes, count) : NULL;
    rows = activate(n, apply_experts(n, FIRST_LAYER, rows, sizes, count), linear);
    rows = widen(e, apply_experts(n, LAST_LAYER, rows, sizes, count));
    rows = BINARY(e, MUL, rows, unsqueeze(e, gather(e, flatten(e, shares), sorted[1], 0), 1));
    tn_value *sums = TN_EMIT(e, SCATTER_ND, &(tn_scatter_nd_attrs){TN_SCATTER_ADD},
                             BINARY(e, EXPAND, number_like(e, rows, 0), shape_of(e, x)),
                             unsqueeze(e, origins, 1), rows);
    n->out[0] = reshape(e, cast(e, sums, x->dtype), shape_of(e, n->in[INPUT]));
}

const tn_onnx_operator tn_onnx_expert_operators[] = {
    {"MoE", lower_mixture, 3, FLOAT_WEIGHTS},
    {"QMoE", lower_mixture, 3, QUANTIZED_WEIGHTS},
    {0},
};
