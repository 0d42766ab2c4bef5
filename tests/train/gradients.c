/* Every gradient against finite differences, over seeded random shapes, on both backends. */
#include "train/gradient/rule.h"
#include "train/trainer.h"
#include "train/training.h"

#include <math.h>
#include <stdio.h>

enum {
    ROUNDS = 4,
    VARIED_ROUNDS = 24,
    MOST_INPUTS = 11,
    MOST_PROBES = 24
};

/* A node. In its inputs, each capital letter stands for a number: A to D are drawn from 1 to 4, and
 * `vary` may set others, and the attributes. Inputs of f32 train unless they are "const", and are
 * random unless they have contents. */
typedef struct gradient_case {
    tn_op op;
    const void *attrs;
    const char *inputs[MOST_INPUTS];
    void (*vary)(struct gradient_case *row);
    size_t output_count;
} gradient_case;

static int64_t letters[26];
#define LETTER(name) letters[(name) - 'A']

static const char *spell(const char *text) {
    char spelled[200];
    size_t length = 0;
    for (; *text; text++)
        length += (size_t)(*text >= 'A' && *text <= 'Z'
                               ? sprintf(spelled + length, "%d", (int)LETTER(*text))
                               : sprintf(spelled + length, "%c", *text));
    return test_format("%s%s", spelled, spelled[length - 1] == ']' ? " random" : "");
}

/* ---- Random attributes ---- */

static int32_t below(int32_t limit) {
    return (int32_t)test_random_in(0, limit - 1);
}

static const char *dims_text(const int64_t *dims, size_t count) {
    const char *text = "";
    for (size_t i = 0; i < count; i++)
        text = test_format("%s%s%d", text, i ? "," : "", (int)dims[i]);
    return text;
}

typedef struct window {
    size_t spatial;
    int64_t kernel[3], strides[3], dilations[3], pads[6], lengths[3];
} window;

static const window *random_window(void) {
    static window w;
    w.spatial = (size_t)test_random_in(1, 3);
    const bool strided = below(2);
    for (size_t i = 0; i < w.spatial; i++) {
        w.kernel[i] = test_random_in(1, w.spatial == 3 ? 2 : 3);
        w.strides[i] = strided ? test_random_in(1, 3) : 1;
        w.dilations[i] = test_random_in(1, 2);
        w.pads[2 * i] = below(2);
        w.pads[2 * i + 1] = below(2);
        w.lengths[i] = (w.kernel[i] - 1) * w.dilations[i] + test_random_in(3, 4);
    }
    return &w;
}

static void vary_conv(gradient_case *row) {
    static tn_conv_attrs attrs;
    const window *w = random_window();
    attrs = (tn_conv_attrs){{w->strides, w->spatial},
                            {w->dilations, w->spatial},
                            {w->pads, 2 * w->spatial},
                            .groups = 1 + below(3)};
    attrs.padding = below(3);
    attrs.filter_layout = below(5);
    attrs.activation = below(2) ? below(4) : 0;
    const bool depthwise = below(4) == 0, inputs_grouped = attrs.filter_layout == TN_FILTER_IOHW;
    const int64_t inputs = depthwise ? 1 : LETTER('B'), outputs = depthwise ? 1 : LETTER('C');
    LETTER('X') = inputs * attrs.groups;
    LETTER('Y') = outputs * attrs.groups;
    LETTER('I') = inputs_grouped ? LETTER('X') : inputs;
    LETTER('O') = inputs_grouped ? outputs : LETTER('Y');
    static const char *const around[][2] = {
        {"O,", ",I"}, {"", ",I,O"}, {"O,I,", ""}, {"I,O,", ""}, {"", ",O,I"}};
    const char *const *layout = around[attrs.filter_layout];
    row->attrs = &attrs;
    row->inputs[0] = test_format("f32[2,%s,X]", dims_text(w->lengths, w->spatial));
    row->inputs[1] =
        test_format("f32[%s%s%s]", layout[0], dims_text(w->kernel, w->spatial), layout[1]);
    row->inputs[2] = "f32[Y]";
}

static void vary_pool(gradient_case *row) {
    static tn_pool_attrs attrs;
    static int64_t pads[6];
    const window *w = random_window();
    for (size_t i = 0; i < 2 * w->spatial; i++)
        pads[i] = w->kernel[i / 2] > 1 ? w->pads[i] : 0;
    attrs = (tn_pool_attrs){{w->kernel, w->spatial},
                            {w->strides, w->spatial},
                            {w->dilations, w->spatial},
                            {pads, 2 * w->spatial}};
    attrs.kind = below(2);
    attrs.padding = below(3);
    attrs.activation = below(2);
    attrs.ceil_mode = below(2);
    attrs.count_pads = below(2);
    LETTER('X') = test_random_in(1, 10);
    row->attrs = &attrs;
    row->inputs[0] = test_format("f32[2,%s,X]", dims_text(w->lengths, w->spatial));
}

static void vary_mat_mul(gradient_case *row) {
    static const char *const batches[] = {"", "", "D,", "1,", "2,D,"};
    static tn_mat_mul_attrs attrs;
    attrs.activation = below(2);
    attrs.transpose_a = below(2);
    attrs.transpose_b = below(2);
    row->attrs = &attrs;
    row->inputs[0] = test_format("f32[%s%s]", batches[below(5)], attrs.transpose_a ? "B,A" : "A,B");
    row->inputs[1] = test_format("f32[%s%s]", batches[below(5)], attrs.transpose_b ? "C,B" : "B,C");
    row->inputs[2] = "f32[C]";
}

static void vary_resize(gradient_case *row) {
    static const int64_t axes[] = {2, 1};
    static tn_resize_attrs attrs;
    attrs = (tn_resize_attrs){{axes, 2}, .cubic_a = -0.75F, .outside = 2};
    attrs.mode = below(3);
    attrs.coordinates = below(7);
    attrs.nearest = below(4);
    attrs.antialias = attrs.mode != TN_RESIZE_NEAREST && below(2);
    LETTER('X') = test_random_in(1, 9);
    LETTER('Y') = test_random_in(1, 9);
    const bool by_scales = below(2);
    row->attrs = &attrs;
    row->inputs[0] = "f32[A,4,5,B]";
    row->inputs[1] = by_scales ? "" : "i64[2] X Y";
    row->inputs[2] = by_scales ? "const f32[2] 1.7 0.6" : "";
    row->inputs[3] = attrs.coordinates == TN_COORDINATES_CROP ? "const f32[4] .1 -.2 .8 1.1" : "";
}

static void vary_attention(gradient_case *row) {
    static tn_attention_attrs attrs;
    attrs.scale = 0.7F * (float)below(2);
    attrs.causal = below(2);
    attrs.heads_inside = below(2);
    LETTER('G') = 1 + below(2);
    LETTER('H') = LETTER('G') * (1 + below(2));
    row->attrs = &attrs;
    row->inputs[0] = attrs.heads_inside ? "f32[2,A,H,C]" : "f32[2,H,A,C]";
    row->inputs[1] = attrs.heads_inside ? "f32[2,B,G,C]" : "f32[2,G,B,C]";
    row->inputs[2] = attrs.heads_inside ? "f32[2,B,G,D]" : "f32[2,G,B,D]";
    row->inputs[3] = below(2) ? "f32[H,1,B]" : "";
}

static const char *maybe(const char *input) {
    return below(2) ? input : "";
}

/* H units, and G rows for all the gates. */
static void vary_sequence(gradient_case *row, int64_t gates, bool *batch_major, bool *reverse) {
    *batch_major = below(2);
    *reverse = below(2);
    LETTER('H') = test_random_in(3, 4);
    LETTER('G') = gates * LETTER('H');
    row->inputs[0] = *batch_major ? "f32[2,A,B]" : "f32[A,2,B]";
    row->inputs[1] = "f32[G,B]";
    row->inputs[2] = "f32[G,H]";
    row->inputs[3] = maybe("f32[G]");
}

static void vary_lstm(gradient_case *row) {
    static tn_lstm_attrs attrs;
    vary_sequence(row, 4, &attrs.batch_major, &attrs.reverse);
    attrs.gate = below(2) ? TN_GATE_USUAL : TN_GATE_HARD_SIGMOID;
    attrs.cell = below(2) ? TN_GATE_USUAL : below(8);
    attrs.clip = 1.5F * (float)below(2);
    attrs.cell_clip = attrs.projection_clip = 0.8F * (float)below(2);
    attrs.coupled = below(2);
    const bool projects = below(2);
    LETTER('P') = projects ? LETTER('C') : LETTER('H');
    LETTER('T') = 3 * LETTER('H');
    row->attrs = &attrs;
    row->inputs[2] = "f32[G,P]";
    row->inputs[4] = "f32[2,P]";
    row->inputs[5] = maybe("f32[2,H]");
    row->inputs[6] = maybe("i32[2] 1 A");
    row->inputs[7] = maybe("f32[T]");
    row->inputs[8] = maybe("f32[G]");
    row->inputs[9] = projects ? "f32[P,H]" : "";
    row->inputs[10] = projects ? "f32[P]" : "";
}

static void vary_gru(gradient_case *row) {
    static tn_gru_attrs attrs;
    vary_sequence(row, 3, &attrs.batch_major, &attrs.reverse);
    attrs.reset_after = below(2);
    attrs.clip = 1.5F * (float)below(2);
    row->attrs = &attrs;
    row->inputs[4] = maybe("f32[G]");
    row->inputs[5] = maybe("f32[2,H]");
    row->inputs[6] = maybe("i32[2] A 1");
}

static void vary_rnn(gradient_case *row) {
    static tn_rnn_attrs attrs;
    vary_sequence(row, 1, &attrs.batch_major, &attrs.reverse);
    attrs.cell = below(8);
    row->attrs = &attrs;
    row->inputs[4] = maybe("f32[2,H]");
    row->inputs[5] = maybe("i64[2] A 0");
}

/* ---- The cases ---- */

#define WIDE "f32[A,B,3] random -4 4"
#define POSITIVE "f32[A,B,3] random 0.5 3"
#define SMALL "f32[A,B,3] random -0.8 0.8"
#define UNARY(OP, input)                                                                           \
    {                                                                                              \
        TN_OP_##OP, NULL, {                                                                        \
            input                                                                                  \
        }                                                                                          \
    }
#define BINARY(OP)                                                                                 \
    {                                                                                              \
        TN_OP_##OP, NULL, {                                                                        \
            "f32[A,1,C] random -3 3", "f32[B,C] random 0.5 2"                                      \
        }                                                                                          \
    }
#define REDUCE(kind, keep)                                                                         \
    {                                                                                              \
        TN_OP_REDUCE, &(tn_reduce_attrs){TN_REDUCE_##kind, keep}, {                                \
            "f32[A,B,2]", "i32[2] -1 0"                                                            \
        }                                                                                          \
    }
#define PAD(mode)                                                                                  \
    {                                                                                              \
        TN_OP_PAD, &(tn_pad_attrs){TN_PAD_##mode}, {                                               \
            "f32[A,5]", "i32[2,2] 0 0 B C"                                                         \
        }                                                                                          \
    }

/* clang-format off */
static const gradient_case cases[] = {
    UNARY(ABS, WIDE), UNARY(NEG, WIDE), UNARY(SQUARE, WIDE), UNARY(EXP, SMALL), UNARY(SIN, WIDE),
    UNARY(COS, WIDE), UNARY(TAN, SMALL), UNARY(ASIN, SMALL), UNARY(ACOS, SMALL), UNARY(ATAN, WIDE),
    UNARY(SINH, SMALL), UNARY(COSH, SMALL), UNARY(TANH, WIDE), UNARY(ASINH, WIDE),
    UNARY(ACOSH, "f32[A,B] random 1.5 4"), UNARY(ATANH, SMALL), UNARY(ERF, SMALL),
    UNARY(SQRT, POSITIVE), UNARY(RSQRT, POSITIVE), UNARY(RECIPROCAL, POSITIVE),
    UNARY(LOG, POSITIVE), UNARY(RELU, WIDE), UNARY(SIGMOID, WIDE), UNARY(SOFTPLUS, WIDE),
    UNARY(SILU, WIDE), UNARY(HARD_SWISH, WIDE), UNARY(LEAKY_RELU, WIDE), UNARY(HARD_SIGMOID, WIDE),
    UNARY(GELU, WIDE), UNARY(CAST, WIDE), UNARY(IDENTITY, WIDE), UNARY(TRANSPOSE, WIDE),
    {TN_OP_GELU, &(tn_gelu_attrs){true}, {WIDE}},
    {TN_OP_ELU, &(tn_elu_attrs){0.7F}, {WIDE}},
    {TN_OP_CLIP, &(tn_clip_attrs){-1, 2}, {WIDE}},
    BINARY(ADD), BINARY(SUB), BINARY(MUL), BINARY(DIV), BINARY(MAX), BINARY(MIN), BINARY(MOD),
    BINARY(REM), BINARY(SQUARED_DIFFERENCE), BINARY(PRELU), BINARY(ATAN2),
    {TN_OP_DIV, &(tn_arithmetic_attrs){TN_ACTIVATION_RELU1}, {WIDE, "f32[] random 1 2"}},
    {TN_OP_POW, NULL, {POSITIVE, "f32[3]"}},
    {TN_OP_POW, NULL, {SMALL, "i32[] 3"}},
    {TN_OP_ADD_N, NULL, {"f32[A,B]", "f32[B]", "f32[A,B]"}},
    {TN_OP_SELECT, NULL, {"bool[2] 1 0", "f32[A,1]", "f32[B,A,2]"}},

    {TN_OP_RESHAPE, NULL, {WIDE, "i64[2] -1 A"}},
    {TN_OP_SQUEEZE, NULL, {"f32[A,1,B]", "i64[1] 1"}},
    {TN_OP_UNSQUEEZE, NULL, {WIDE, "i64[1] -2"}},
    {TN_OP_EXPAND, NULL, {"f32[A,1]", "i64[3] B A C"}},
    {TN_OP_TRANSPOSE, NULL, {"f32[A,B,C,D]", "i32[4] 2 0 3 1"}},
    {TN_OP_CONCAT, &(tn_axis_attrs){-2}, {"f32[A,B,2]", "f32[A,C,2]", "f32[A,D,2]"}},
    {TN_OP_SPLIT, &(tn_axis_attrs){1}, {"f32[A,9]", "i64[3] B -1 C"}, .output_count = 3},
    {TN_OP_SLICE, NULL, {"f32[A,6,5]", "i64[2] B 0", "i64[2] -1 C", "i64[2] 1 2"}},
    {TN_OP_SLICE, NULL, {"f32[7,A,9]", "i64[2] -1 1", "i64[2] 0 9", "i64[2] 0 2", "i64[2] -B C"}},
    {TN_OP_UPDATE_SLICE, NULL, {"f32[5,6]", "f32[A,B]", "i32[2] C 1"}},
    {TN_OP_PAD, NULL, {"f32[A,5]", "i32[2,2] B 0 -1 C", "f32[]"}},
    PAD(REFLECT), PAD(SYMMETRIC), PAD(EDGE), PAD(WRAP),
    {TN_OP_TILE, NULL, {"f32[A,B]", "i64[2] C D"}},
    {TN_OP_GATHER, NULL, {"f32[5,A,B]", "i32[2,3] C D -1 0 C 4"}},
    {TN_OP_GATHER, &(tn_gather_attrs){2, 1}, {"f32[2,A,5,B]", "i64[2,3] random -5 4"}},
    {TN_OP_GATHER_ELEMENTS, &(tn_axis_attrs){1}, {"f32[A,3]", "i32[A,B] random -3 2"}},
    {TN_OP_GATHER_ND, NULL, {"f32[3,3,A]", "i32[B,C,2] random 0 2"}},
    {TN_OP_SCATTER_ELEMENTS, &(tn_scatter_elements_attrs){1}, {"f32[A,3]", "i32[A,B] random 0 2", "f32[A,B]"}},
    {TN_OP_SCATTER_ELEMENTS, &(tn_scatter_elements_attrs){1, TN_SCATTER_ADD}, {"f32[A,3]", "i32[A,B] random 0 2", "f32[A,B]"}},
    {TN_OP_SCATTER_ND, NULL, {"f32[4,A]", "i32[B,1] random 0 3", "f32[B,A]"}},
    {TN_OP_SCATTER_ND, &(tn_scatter_nd_attrs){TN_SCATTER_ADD}, {"f32[4,A]", "i32[B,1] random 0 3", "f32[B,A]"}},
    {TN_OP_TOP_K, NULL, {"f32[A,6] random -9 9", "i64[1] B"}, .output_count = 2},
    {TN_OP_REVERSE_SEQUENCE, NULL, {"f32[2,4,A]", "i64[2] B C"}},
    {TN_OP_TRIANGLE, NULL, {"f32[A,B,C]", "i64[] 1"}},
    {TN_OP_DEPTH_TO_SPACE, &(tn_depth_attrs){2, true}, {"f32[1,A,B,8]"}},
    {TN_OP_SPACE_TO_DEPTH, NULL, {"f32[A,2,4,B]"}},
    {TN_OP_SPACE_TO_BATCH, NULL, {"f32[A,3,5,B]", "i32[2] 2 3", "i32[2,2] 1 0 0 1"}},
    {TN_OP_BATCH_TO_SPACE, NULL, {"f32[6,A,2,B]", "i32[2] 2 3", "i32[2,2] 1 0 0 1"}},

    REDUCE(SUM, false), REDUCE(MEAN, true), REDUCE(PRODUCT, false), REDUCE(MAX, true),
    REDUCE(MIN, false), UNARY(REDUCE, SMALL),
    {TN_OP_REDUCE, &(tn_reduce_attrs){TN_REDUCE_PRODUCT}, {"f32[3,3] 1 0 2 0 0 3 .5 2 1", "i32[1] 1"}},
    {TN_OP_CUMULATE, &(tn_cumulate_attrs){.exclusive = true}, {"f32[A,4,B]", "i32[] 1"}},
    {TN_OP_SOFTMAX, &(tn_softmax_attrs){1, 1.5F}, {"f32[A,4,B]"}},
    {TN_OP_LOG_SOFTMAX, &(tn_softmax_attrs){-1, 0.5F}, {WIDE}},

    {TN_OP_LAYER_NORM, &(tn_norm_attrs){1, 0.01F}, {WIDE, "f32[B,3]", "f32[3]"}},
    {TN_OP_RMS_NORM, NULL, {WIDE, "f32[3]"}},
    {TN_OP_L2_NORM, &(tn_norm_attrs){1, 1e-6F}, {"f32[A,4,B]"}},
    {TN_OP_GROUP_NORM, &(tn_group_norm_attrs){2, 0.01F}, {"f32[A,B,3,4]", "f32[4]", "f32[4]"}},
    {TN_OP_GROUP_NORM, NULL, {"f32[A,5,B]", "f32[1]"}},
    {TN_OP_LRN, &(tn_lrn_attrs){4, 1.5F, 0.4F, 0.75F}, {"f32[A,1,B,6]"}},
    {TN_OP_MAT_MUL, NULL, {"f32[B]", "f32[A,B,C]"}},
    {TN_OP_MAT_MUL, NULL, {"f32[A,C,B]", "f32[B]"}},
    {TN_OP_MAT_MUL, NULL, {"f32[B]", "f32[B]"}},
    {TN_OP_MAT_MUL, NULL, {"f32[A,B]", "i8[B,C] {0.01} random"}},
    {TN_OP_CONV, &(tn_conv_attrs){.pads = TEST_INTS(3, 2), .groups = 1}, {"f32[1,A,B]", "f32[C,2,B]"}},
    {TN_OP_CONV, &(tn_conv_attrs){.groups = 1, .padding = TN_PADDING_SAME}, {"f32[2,9,8,16]", "f32[24,3,3,16] random -.1 .1"}},
    {TN_OP_CONV_TRANSPOSE, &(tn_conv_attrs){TEST_INTS(2), .pads = TEST_INTS(-1, 0), .groups = 1}, {"f32[1,3,B]", "f32[C,3,B]", "", "i32[1] 9"}},
    {TN_OP_RESIZE, NULL, {"f32[1,A,B,2]", "", "const f32[4] 1 2 3 1"}},
    {TN_OP_CONV, .vary = vary_conv}, {TN_OP_CONV_TRANSPOSE, .vary = vary_conv},
    {TN_OP_POOL, .vary = vary_pool}, {TN_OP_MAT_MUL, .vary = vary_mat_mul},
    {TN_OP_RESIZE, .vary = vary_resize}, {TN_OP_ATTENTION, .vary = vary_attention},
    {TN_OP_BANDED_ATTENTION, NULL,
     {"f32[2,3,C]", "f32[2,4,C]", "f32[2,4,D]", "", "const i64[3,1] 2 0 1", "const i64[3,1] 2 3 9"}},
    {TN_OP_BANDED_ATTENTION, NULL,
     {"f32[2,3,C]", "f32[1,4,C]", "f32[1,4,D]", "", "", "", "f32[2,1,1]", "const f32[] 0.5"}},
    {TN_OP_BANDED_ATTENTION, &(tn_attention_attrs){.masking = TN_MASKING_ADDED, .clears_nan = true},
     {"f32[2,3,C]", "f32[2,4,C]", "f32[2,4,D]", "f32[4]", "", "const i64[3,1] 2 3 9", "", "", "f32[3,4]"}},
    {TN_OP_ROTARY, &(tn_rotary_attrs){.per_feature = true}, {"f32[A,B,7]", "f32[B,6]", "f32[B,6]"}},
    {TN_OP_ROTARY, NULL, {"f32[A,B,7]", "f32[B,3]", "f32[B,3]"}},
    {TN_OP_ROTARY, &(tn_rotary_attrs){true}, {"f32[A,B,4]", "f32[A,1,2]", "f32[A,1,2]"}},
    {TN_OP_UPDATE_CACHE, NULL, {"f32[2,6,C]", "f32[2,A,C]", "const i64[2] 2 0"}},
    {TN_OP_LSTM, .vary = vary_lstm, .output_count = 3},
    {TN_OP_GRU, .vary = vary_gru, .output_count = 2},
    {TN_OP_RNN, .vary = vary_rnn, .output_count = 2},
};
/* clang-format on */

/* ---- Checking one ---- */

/* The node's results as one row, times the model's input. */
static tn_model *build(const gradient_case *row, int64_t *width) {
    tn_builder *b = test_builder();
    const tn_value *inputs[MOST_INPUTS] = {NULL}, *rows[3];
    size_t count = 0, row_count = 0;
    for (; count < MOST_INPUTS && row->inputs[count]; count++) {
        const char *text = row->inputs[count];
        const bool fixed = strncmp(text, "const ", 6) == 0;
        if (*text)
            inputs[count] = named_constant(b, test_format("%s%zu", fixed ? "c" : "w", count),
                                           spell(text + (fixed ? 6 : 0)));
    }
    const size_t output_count = row->output_count ? row->output_count : 1;
    tn_value *const *outputs =
        test_add_node_with(b, row->op, row->attrs, output_count, inputs, count);
    for (size_t i = 0; i < output_count; i++)
        if (outputs[i]->dtype == TN_F32)
            rows[row_count++] =
                TEST_NODE(b, RESHAPE, NULL, outputs[i], test_constant(b, "i64[2] 1 -1"));
    const tn_value *all =
        test_add_node(b, TN_OP_CONCAT, &(tn_axis_attrs){1}, NULL, rows, row_count);
    *width = all->shape.dims[1];
    return test_finish(
        b, TEST_NODE(b, MUL, NULL, all, test_input(b, test_format("f32[1,%d]", (int)*width))));
}

/* The mean squared error with one weight moved, in double so that differences keep their digits. */
static double loss_with(tn_trainer *t, const tn_examples *examples, float *weight, float moved) {
    const float before = *weight;
    *weight = moved;
    t->weights_version++;
    ASSERT_OK(tn_trainer_evaluate(t, examples, NULL, &test_error));
    *weight = before;
    const tn_tensor *output =
        tn_executable_output(t->without_gradients.executable, TN_OBJECTIVE_PREDICTION);
    const float *got = tn_tensor_data(output), *wanted = tn_tensor_data(examples->targets);
    const size_t count = tn_tensor_bytes(output) / sizeof *got;
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += ((double)got[i] - wanted[i]) * ((double)got[i] - wanted[i]);
    return sum / (double)count;
}

/* The gradient must lie between the slopes to its left and right. They are all but equal where the
 * function is smooth, and differ only if a corner falls within the step. */
static void check_weight(tn_trainer *t, const tn_examples *examples, const tn_trained *weight,
                         double tolerance, const char *what) {
    const float step = 1.0F / 1024;
    for (size_t probe = 0; probe < weight->count && probe < MOST_PROBES; probe++) {
        const size_t i = weight->count > MOST_PROBES ? test_random() % weight->count : probe;
        float *value = t->values + weight->offset + i;
        const float low = *value - step, high = *value + step;
        const double here = loss_with(t, examples, value, *value);
        const double left = (here - loss_with(t, examples, value, low)) / (*value - low);
        const double right = (loss_with(t, examples, value, high) - here) / (high - *value);
        const double got = weight->shown.gradient[i];
        ck_assert_msg(got >= fmin(left, right) - tolerance && got <= fmax(left, right) + tolerance,
                      "%s: %s[%zu] has gradient %g, and slopes %g and %g", what, weight->shown.name,
                      i, got, left, right);
    }
}

static void check_case(gradient_case row, int round) {
    for (int letter = 'A'; letter <= 'D'; letter++)
        LETTER(letter) = test_random_in(1, 4);
    if (row.vary)
        row.vary(&row);
    int64_t width;
    const tn_model *model = build(&row, &width);
    const char *one_row = test_format("f32[1,%d] random", (int)width);
    const tn_examples *examples = examples_of(one_row, one_row);
    const tn_train_options options = {.loss = TN_LOSS_MSE,
                                      .batch_size = 1,
                                      .weights = (const char *const[]){"w*"},
                                      .weight_count = 1};
    tn_trainer *reference = make_trainer(model, "interpreter", options),
               *tuned = make_trainer(model, "cpu", options);
    ASSERT_OK(tn_trainer_differentiate(reference, examples, NULL, &test_error));
    ASSERT_OK(tn_trainer_differentiate(tuned, examples, NULL, &test_error));
    test_assert_same(gradients_of(tuned), gradients_of(reference), 2e-5);

    double largest = 0;
    for (size_t i = 0; i < reference->length; i++)
        largest = fmax(largest, fabsf(reference->gradients[i]));
    const char *what = test_format("%s, round %d", tn_op_describe(row.op)->name, round);
    for (size_t i = 0; i < reference->weight_count; i++)
        check_weight(reference, examples, &reference->weights[i], 2e-3 * largest + 2e-5, what);
}

START_TEST(gradients_match_finite_differences) {
    test_seed((uint64_t)_i + 1);
    for (int round = 0; round < (cases[_i].vary ? VARIED_ROUNDS : ROUNDS); round++)
        check_case(cases[_i], round);
}
END_TEST

static bool has_case(tn_op op) {
    for (size_t i = 0; i < TN_LENGTH(cases); i++)
        if (cases[i].op == op)
            return true;
    return false;
}

START_TEST(every_gradient_has_a_case) {
    for (const tn_gradient_row *const *family = tn_gradient_families; *family; family++)
        for (const tn_gradient_row *row = *family; row->op != TN_OP_NONE; row++)
            ck_assert_msg(has_case(row->op) || (!row->gradient && !row->spell_out),
                          "%s has no case", tn_op_describe(row->op)->name);
}
END_TEST

START_TEST(a_step_function_passes_no_gradient) {
    tn_builder *b = test_builder();
    const tn_value *w = named_constant(b, "w", "f32[2] 1.25 -2.5");
    const tn_value *sum = TEST_NODE(b, ADD, NULL, TEST_NODE(b, FLOOR, NULL, w), w);
    const tn_model *model = test_finish(b, TEST_NODE(b, MUL, NULL, test_input(b, "f32[?,2]"), sum));
    tn_trainer *trainer = make_trainer(
        model, "cpu", (tn_train_options){.weights = (const char *const[]){"w"}, .weight_count = 1});
    ASSERT_OK(tn_trainer_differentiate(trainer, examples_of("f32[1,2] 1", "f32[1,2] 0"), NULL,
                                       &test_error));
    test_assert_tensor(gradients_of(trainer), "f32[2] 2.25 -5.5");
}
END_TEST

TEST_SUITE(gradients) {
    tcase_add_loop_test(tests, gradients_match_finite_differences, 0, TN_LENGTH(cases));
    tcase_add_test(tests, every_gradient_has_a_case);
    tcase_add_test(tests, a_step_function_passes_no_gradient);
}
