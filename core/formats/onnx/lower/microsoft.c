/* The fused operators of the com.microsoft domain that optimized exports use. */
#include "formats/onnx/formula.h"
#include "formats/onnx/lower/shared.h"

enum {
    BY_ERF,
    BY_TANH
};

static void lower_gelu(tn_onnx_node *n) {
    const tn_gelu_attrs attrs = {.approximate = n->variant == BY_TANH};
    n->out[0] = TN_EMIT(n->e, GELU, &attrs, add_optional(n->e, n->in[0], tn_onnx_optional(n, 1)));
}

static void lower_quick_gelu(tn_onnx_node *n) {
    n->out[0] = tn_onnx_swish(n->e, n->in[0], tn_onnx_float(n, "alpha", 1.702F));
}

static void lower_scaled_silu(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *alpha = number_like(e, n->in[0], tn_onnx_float(n, "alpha", 1));
    tn_value *scale = cast(e, tn_onnx_optional(n, 1), n->in[0]->dtype);
    n->out[0] = UNARY(e, SILU, BINARY(e, MUL, n->in[0], scale ? as_scalar(e, scale) : alpha));
}

/* Applies the activation that the node names, if any. Its coefficients are in a list, or else each
 * in an attribute. */
static tn_value *activate(const tn_onnx_node *n, tn_value *x) {
    const tn_proto name = tn_proto_child(tn_onnx_attribute(n, "activation"), ATTRIBUTE_STRING);
    const tn_value *list = tn_onnx_float_vector(n, "activation_params");
    if (name.size == 0)
        return x;
    tn_onnx_activation f = tn_onnx_find_activation(n, name);
    tn_onnx_read_coefficients(n, "activation_", &f);
    for (size_t i = 0;
         tn_is_constant(list) && i < tn_value_count(list) && i < TN_LENGTH(f.coefficients); i++)
        f.coefficients[i] = ((const float *)list->data)[i];
    return tn_onnx_activate(n->e, &f, x);
}

static void lower_fused_conv(tn_onnx_node *n) {
    tn_value *y = tn_onnx_conv(n, n->in[0], n->in[1], tn_onnx_optional(n, 2), NULL);
    n->out[0] = activate(n, add_optional(n->e, y, tn_onnx_optional(n, 3)));
}

static void lower_fused_gemm(tn_onnx_node *n) {
    n->out[0] = activate(n, tn_onnx_gemm(n, n->in[0], n->in[1], tn_onnx_optional(n, 2)));
}

/* Moves the first axis behind the batch axes, if the node's flag says so. */
static tn_value *batch_first(const tn_onnx_node *n, tn_value *x, const char *flag) {
    if (!tn_onnx_flag(n, flag, false))
        return x;
    tn_emitter *e = n->e;
    tn_value *axes = count_to(e, rank_of(e, x));
    return BINARY(e, TRANSPOSE, x,
                  CONCAT(e, 0, tn_onnx_slice(e, axes, 0, 1, -1), TN_EMIT_INTS(e, 0),
                         tn_onnx_slice(e, axes, 0, -1, INT64_MAX)));
}

static void lower_fused_mat_mul(tn_onnx_node *n) {
    tn_value *a = batch_first(n, n->in[0], "transBatchA");
    n->out[0] = tn_onnx_gemm(n, a, batch_first(n, n->in[1], "transBatchB"), NULL);
}

static tn_value *normalize(const tn_onnx_node *n, tn_op op, tn_value *x, tn_value *scale,
                           tn_value *bias) {
    const tn_norm_attrs attrs = {-1, tn_onnx_float(n, "epsilon", 1e-12F)};
    return tn_emit(n->e, op, &attrs, NULL, TN_LIST(tn_value *, x, scale, bias));
}

static void lower_skip_norm(tn_onnx_node *n) {
    const bool has_beta = n->variant == TN_OP_LAYER_NORM;
    tn_onnx_inputs(n, 4 + has_beta);
    n->out[3] = BINARY(n->e, ADD, add_optional(n->e, n->in[0], n->in[3 + has_beta]), n->in[1]);
    n->out[0] = normalize(n, (tn_op)n->variant, n->out[3], n->in[2], has_beta ? n->in[3] : NULL);
}

enum {
    TOKENS,
    SEGMENTS,
    WORDS,
    PLACES,
    SEGMENT_TABLE,
    GAMMA,
    BETA,
    MASK,
    POSITIONS
};
enum {
    FLOAT_TABLES,
    QUANTIZED_TABLES
};

/* Those rows of a table, or all of it for NULL. Scales and zero points follow the mask, in the
 * order of the tables. */
static tn_value *look_up(const tn_onnx_node *n, size_t table, tn_value *rows) {
    const size_t scale = MASK + 1 + table - WORDS;
    tn_value *x =
        rows ? gather(n->e, tn_onnx_required(n, table), rows, 0) : tn_onnx_required(n, table);
    if (n->variant == FLOAT_TABLES)
        return x;
    const tn_onnx_scaling scaling = {tn_onnx_required(n, scale),
                                     tn_onnx_optional(n, scale + MASK - WORDS)};
    return tn_onnx_dequantize(n, x, scaling, TN_F32);
}

static void lower_embed_norm(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value **in = tn_onnx_inputs(n, MASK + 1);
    tn_onnx_dismiss(n, "mask_index_type"); /* a hint for inferring shapes */
    tn_value *positions = n->variant == FLOAT_TABLES ? tn_onnx_optional(n, POSITIONS) : NULL;
    if (!positions)
        positions = count_to(e, length_of(e, in[TOKENS], 1));
    tn_value *sum = BINARY(e, ADD, look_up(n, WORDS, in[TOKENS]), look_up(n, PLACES, positions));
    if (in[SEGMENTS])
        sum = BINARY(e, ADD, sum, look_up(n, SEGMENT_TABLE, in[SEGMENTS]));
    n->out[0] =
        normalize(n, TN_OP_LAYER_NORM, sum, look_up(n, GAMMA, NULL), look_up(n, BETA, NULL));
    n->out[1] = reduce(e, TN_REDUCE_SUM, in[MASK] ? in[MASK] : BY_NUMBER(e, MUL, in[TOKENS], 0),
                       TN_EMIT_INTS(e, 1), false);
    n->out[2] = sum;
}

static void lower_gated_add(tn_onnx_node *n) {
    n->out[0] = BINARY(n->e, ADD, n->in[0], BINARY(n->e, MUL, n->in[1], n->in[2]));
}

/* The last axis is normalized in pieces as long as the scale. */
static void lower_gated_rms_norm(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    const tn_norm_attrs attrs = {-1, tn_onnx_float(n, "epsilon", 1e-5F)};
    const tn_op function =
        tn_onnx_choice(n, "activation", "silu,swish,sigmoid") == 2 ? TN_OP_SIGMOID : TN_OP_SILU;
    tn_value *pieces =
        reshape(e, widen(e, n->in[0]), CONCAT(e, 0, TN_EMIT_INTS(e, -1), shape_of(e, n->in[1])));
    tn_value *y =
        reshape(e, TN_EMIT(e, RMS_NORM, &attrs, pieces, widen(e, n->in[1])), shape_of(e, n->in[0]));
    n->out[0] = cast(e, BINARY(e, MUL, y, tn_onnx_apply(e, function, widen(e, n->in[2]), NULL)),
                     n->in[0]->dtype);
}

static void lower_linear_attention_gate(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *rate = UNARY(e, SOFTPLUS, BINARY(e, ADD, widen(e, n->in[0]), n->in[1]));
    n->out[0] = cast(e, BINARY(e, MUL, rate, n->in[2]), n->in[0]->dtype);
    if (tn_onnx_optional(n, 3))
        n->out[1] = UNARY(e, SIGMOID, n->in[3]);
}

/* Between each row of one matrix and each row of another. */
static void lower_distances(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *squares = BINARY(e, SQUARED_DIFFERENCE, unsqueeze(e, n->in[0], 1), n->in[1]);
    n->out[0] = reduce(e, TN_REDUCE_SUM, squares, TN_EMIT_INTS(e, 2), false);
    if (tn_onnx_choice(n, "metric", "sqeuclidean,euclidean"))
        n->out[0] = UNARY(e, SQRT, n->out[0]);
}

/* ---- What the optimizer writes for diffusion models ---- */

static void lower_channels_last_conv(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    const int32_t rank = tn_onnx_rank(n, n->in[1]);
    tn_value *y =
        tn_onnx_conv(n, tn_onnx_channels_first(e, n->in[0], rank),
                     tn_onnx_channels_first(e, n->in[1], rank), tn_onnx_optional(n, 2), NULL);
    n->out[0] = tn_onnx_channels_last(e, y, rank);
}

/* Of a channels-last image. */
static tn_value *group_norm(const tn_onnx_node *n, tn_value *x) {
    tn_emitter *e = n->e;
    const tn_group_norm_attrs attrs = {tn_onnx_size(n, "groups"),
                                       tn_onnx_float(n, "epsilon", 1e-5F)};
    tn_value *y =
        TN_EMIT(e, GROUP_NORM, &attrs, x, cast(e, n->in[1], x->dtype), cast(e, n->in[2], x->dtype));
    return tn_onnx_flag(n, "activation", false) ? UNARY(e, SILU, y) : y;
}

static void lower_group_norm(tn_onnx_node *n) {
    n->out[0] = tn_onnx_flag(n, "channels_last", true)
                    ? group_norm(n, n->in[0])
                    : tn_onnx_channels_first(
                          n->e, group_norm(n, tn_onnx_channels_last(n->e, n->in[0], 4)), 4);
}

static void lower_skip_group_norm(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *skip = n->in[3];
    tn_onnx_allow_default(n, "channels_last", 1);
    if (tn_onnx_rank(n, skip) == 2) /* [batch, channels] */
        skip = BINARY(e, UNSQUEEZE, skip, TN_EMIT_INTS(e, 1, 2));
    n->out[1] = BINARY(e, ADD, add_optional(e, n->in[0], tn_onnx_optional(n, 4)), skip);
    n->out[0] = group_norm(n, n->out[1]);
}

static void lower_bias_add(tn_onnx_node *n) {
    n->out[0] = BINARY(n->e, ADD, BINARY(n->e, ADD, n->in[0], n->in[1]), n->in[2]);
}

static void lower_bias_split_gelu(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *x = BINARY(e, ADD, n->in[0], n->in[1]), *halves[2];
    tn_emit_node(e, TN_OP_SPLIT, &(tn_axis_attrs){-1}, &x, 1, halves, TN_LENGTH(halves), NULL);
    n->out[0] = BINARY(e, MUL, halves[0], UNARY(e, GELU, halves[1]));
}

/* ---- Operators that the default domain has adopted ---- */

static void lower_adopted(tn_onnx_node *n) {
    const char *name = tn_onnx_string(n->reader, tn_proto_child(n->proto, NODE_OP_TYPE));
    if (name[0])
        tn_onnx_lower_as(n, name);
}

static void lower_expand_dims(tn_onnx_node *n) {
    tn_onnx_lower_as(n, "Unsqueeze");
}

static void lower_linear_attention(tn_onnx_node *n) {
    tn_onnx_allow_default(n, "state_window", 0);
    tn_onnx_lower_as(n, "LinearAttention");
}

static void lower_causal_conv(tn_onnx_node *n) {
    static const struct {
        const char *name;
        int8_t usual;
    } extensions[] = {
        {"ndim", 1},           {"channels_last", 0},        {"state_window", 0},
        {"state_length", 0},   {"state_channels_last", -1}, {"state_update_capacity", 0},
        {"input_channels", 0}, {"input_channel_offset", 0}};
    for (size_t i = 0; i < TN_LENGTH(extensions); i++)
        tn_onnx_allow_default(n, extensions[i].name, extensions[i].usual);
    tn_onnx_lower_as(n, "CausalConvWithState");
}

const tn_onnx_operator tn_onnx_microsoft_operators[] = {
    {"BiasAdd", lower_bias_add, 3},
    {"BiasGelu", lower_gelu, 2, BY_ERF},
    {"BiasSplitGelu", lower_bias_split_gelu, 2},
    {"CDist", lower_distances, 2},
    {"CausalConvWithState", lower_causal_conv, 2},
    {"EmbedLayerNormalization", lower_embed_norm, 1, FLOAT_TABLES},
    {"ExpandDims", lower_expand_dims, 2},
    {"FastGelu", lower_gelu, 1, BY_TANH},
    {"FusedConv", lower_fused_conv, 2},
    {"FusedGemm", lower_fused_gemm, 2},
    {"FusedMatMul", lower_fused_mat_mul, 2},
    {"GatedAdd", lower_gated_add, 3},
    {"GatedRMSNorm", lower_gated_rms_norm, 3},
    {"GatherND", lower_adopted, 2},
    {"Gelu", lower_gelu, 1, BY_ERF},
    {"GridSample", lower_adopted, 2},
    {"GroupNorm", lower_group_norm, 3},
    {"LinearAttention", lower_linear_attention, 3},
    {"LinearAttentionGate", lower_linear_attention_gate, 3},
    {"NhwcConv", lower_channels_last_conv, 2},
    {"Pad", lower_adopted, 2},
    {"QEmbedLayerNormalization", lower_embed_norm, 1, QUANTIZED_TABLES},
    {"QuickGelu", lower_quick_gelu, 1},
    {"Range", lower_adopted, 2},
    {"ScaledSiLU", lower_scaled_silu, 1},
    {"SkipGroupNorm", lower_skip_group_norm, 4},
    {"SkipLayerNormalization", lower_skip_norm, 3, TN_OP_LAYER_NORM},
    {"SkipSimplifiedLayerNormalization", lower_skip_norm, 3, TN_OP_RMS_NORM},
    {"TransposeMatMul", lower_fused_mat_mul, 2},
    {"Trilu", lower_adopted, 1},
    {0},
};
