/* The fused float operators of the com.microsoft domain that optimized exports use. */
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
    tn_value *scaled = BY_NUMBER(n->e, MUL, n->in[0], tn_onnx_float(n, "alpha", 1.702F));
    n->out[0] = BINARY(n->e, MUL, n->in[0], UNARY(n->e, SIGMOID, scaled));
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

static void lower_embed_norm(tn_onnx_node *n) {
    enum {
        TOKENS,
        SEGMENTS,
        WORDS,
        PLACES,
        SEGMENT_TABLE,
        GAMMA,
        BETA,
        MASK,
        POSITIONS,
        INPUT_COUNT
    };
    tn_emitter *e = n->e;
    tn_value *tokens = tn_onnx_inputs(n, INPUT_COUNT)[TOKENS];
    tn_onnx_dismiss(n, "mask_index_type"); /* a hint for inferring shapes */
    tn_value *positions =
        n->in[POSITIONS] ? n->in[POSITIONS] : count_to(e, length_of(e, tokens, 1));
    tn_value *sum = BINARY(e, ADD, gather(e, tn_onnx_required(n, WORDS), tokens, 0),
                           gather(e, tn_onnx_required(n, PLACES), positions, 0));
    if (n->in[SEGMENTS])
        sum =
            BINARY(e, ADD, sum, gather(e, tn_onnx_required(n, SEGMENT_TABLE), n->in[SEGMENTS], 0));
    n->out[0] = normalize(n, TN_OP_LAYER_NORM, sum, n->in[GAMMA], n->in[BETA]);
    n->out[1] = reduce(e, TN_REDUCE_SUM, n->in[MASK] ? n->in[MASK] : BY_NUMBER(e, MUL, tokens, 0),
                       TN_EMIT_INTS(e, 1), false);
    n->out[2] = sum;
}

const tn_onnx_operator tn_onnx_microsoft_operators[] = {
    {"BiasGelu", lower_gelu, 2, BY_ERF},
    {"EmbedLayerNormalization", lower_embed_norm, 1},
    {"FastGelu", lower_gelu, 1, BY_TANH},
    {"FusedMatMul", lower_fused_mat_mul, 2},
    {"Gelu", lower_gelu, 1, BY_ERF},
    {"QuickGelu", lower_quick_gelu, 1},
    {"SkipLayerNormalization", lower_skip_norm, 3, TN_OP_LAYER_NORM},
    {"SkipSimplifiedLayerNormalization", lower_skip_norm, 3, TN_OP_RMS_NORM},
    {0},
};
