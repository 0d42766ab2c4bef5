/* One node at a time, in forms that the backend cases leave out. tools/compare/onnx_operators.py
 * holds many more against ONNX Runtime. */
#include "onnx/writer.h"

typedef struct row {
    int opset;
    const char *node;      /* its inputs are a, b, c... and its output is y */
    const char *inputs[9]; /* "const ..." makes an initializer */
    const char *output;    /* or, after a '!', part of the error */
} row;

static const row rows[] = {
    /* What other runtimes have got wrong. */
    {10, "y = MatMulInteger a b", {"u8[1,64] 255", "const i8[64,1] 127"}, "i32[1,1] 2072640"},
    {13, "y = ReduceSum a", {"f32[0]"}, "f32[1] 0"},
    {13, "y = ReduceSum a", {"f32[] 3"}, "f32[] 3"},
    {13,
     "y = Mul a b",
     {"f32[2,1,2,1,1] 1 2 3 4", "f32[1,2,1,1,1] 1 10"},
     "f32[2,2,2,1,1] 1 2 10 20 3 4 30 40"},
    {13,
     "y = MaxPool a kernel_shape=3,3,3 strides=3,3,3 pads=1,1,1,1,1,1 ceil_mode=1",
     {"f32[1,2,3,6,5] 7"},
     "f32[1,2,2,3,2] 7"},
    {13, "y = Sqrt a", {"f32[1] inf"}, "f32[1] inf"},
    {13, "y = Exp a", {"f32[1] nan"}, "f32[1] nan"},
    {13, "y = Reciprocal a", {"f32[1] 0"}, "f32[1] inf"},
    {13, "y = AveragePool a kernel_shape=2,", {"f32[1,1,3] nan 1 3"}, "f32[1,1,2] nan 2"},
    {13, "y = ReduceMax a", {"f32[3] 1 nan 2"}, "f32[1] nan"},
    {13,
     "y = ReduceLogSumExp a axes=1,",
     {"f32[2,2] 1000 1000 -inf -inf"},
     "f32[2,1] 1000.6931 -inf"},
    {99, "y = Relu a", {"f32[2] -1 2"}, "f32[2] 0 2"},

    /* Older forms. */
    {1, "y = Reshape a shape=0,-1", {"f32[2,1,2] 1 2 3 4"}, "f32[2,2] 1 2 3 4"},
    {1, "y = Cast a to=INT32", {"f32[2] 1.5 -2.5"}, "i32[2] 1 -2"},
    {1, "y = Concat a a", {"f32[1,1] 4"}, "f32[1,2] 4 4"},
    {1, "y = Tile a b c", {"f32[1,2] 1 2", "i64[] 2", "i64[] 1"}, "f32[1,4] 1 2 1 2"},
    {1, "y = Pad a paddings=1,0 value=5.0", {"f32[1] 1"}, "f32[2] 5 1"},
    {1,
     "y = Upsample a height_scale=1.0 width_scale=2.0",
     {"f32[1,1,1,2] 1 2"},
     "f32[1,1,1,4] 1 1 2 2"},
    {1, "y = GlobalLpPool a p=2.0", {"f32[1,1,2] 3 -4"}, "f32[1,1,1] 5"},
    {6, "y = Sub a b broadcast=1 axis=0", {"f32[2,2] 5", "f32[2] 1 2"}, "f32[2,2] 4 4 3 3"},
    {9, "y = TopK a k=1", {"f32[3] 1 3 2"}, "f32[1] 3"},
    {11, "y = Softmax a", {"f32[1,2,2] 0"}, "f32[1,2,2] 0.25"},
    {18,
     "y = GroupNormalization a b c num_groups=2 epsilon=0.0",
     {"f32[1,4,1] 0 2 4 0", "f32[2] 1 3", "f32[2] 0 1"},
     "f32[1,4,1] -1 1 4 -2"},

    {13, "y = Flatten a", {"f32[0,2,3]"}, "f32[0,6]"},
    {13,
     "y = Einsum a b equation=ii,j->ji",
     {"i32[2,2] 1 2 3 4", "i32[2] 1 10"},
     "i32[2,2] 1 4 10 40"},
    {13,
     "y = ConvTranspose a b strides=2, output_shape=4, output_padding=1,",
     {"f32[1,1,2] 1 10", "const f32[1,1,3] 1 2 3"},
     "f32[1,1,4] 2 13 20 30"},
    {18,
     "y = LpPool a kernel_shape=2, strides=2, ceil_mode=1",
     {"f32[1,1,3] 3 4 -2"},
     "f32[1,1,2] 5 2"},
    {13,
     "y = MaxRoiPool a b pooled_shape=1,2",
     {"f32[1,1,1,4] 1 2 4 3", "f32[1,5] 0 0 0 3 0"},
     "f32[1,1,1,2] 2 4"},
    {14,
     "_ y = LSTM a b c input_forget=1 activations=Sigmoid,Relu,Relu",
     {"f32[2,1,1] 1", "const f32[1,4,1] 0 0 100 2", "const f32[1,4,1] 0"},
     "f32[1,1,1] 0.75"},
    {13, "y = Multinomial a sample_size=3", {"f32[1,3] -inf -inf 0"}, "i32[1,3] 2"},
    {15, "y = Bernoulli a", {"f32[2] 0 1"}, "f32[2] 0 1"},
    {13, "y = RandomNormalLike a scale=0.0 mean=2.0", {"f16[3] 0"}, "f16[3] 2"},

    /* Quantization with constant parameters. */
    {21,
     "y = QuantizeLinear a b c",
     {"f32[4] 1 3 -999 999", "const f32[] 2", "const i8[] 1"},
     "i8[4] 1 3 -128 127"},
    {21,
     "y = DequantizeLinear a b c axis=0",
     {"u8[2,1] 5 5", "const f32[2] 1 2", "const u8[2] 1 6"},
     "f32[2,1] 4 -2"},
    {21,
     "y = DequantizeLinear a b block_size=2",
     {"const i4[1,3] -8 7 1", "const f16[1,2] 1 4"},
     "f16[1,3] -8 7 4"},
    {21,
     "y = QLinearMatMul a b c d e _ b c",
     {"u8[1,1] 1", "const f32[] 1", "const u8[] 0", "const u8[1,1] 1", "const f32[] 1"},
     "!input 5 is missing"},
    {21,
     "y = QLinearMatMul a b c d e f b c",
     {"u8[1,2] 11 13", "const f32[] 0.5", "const u8[] 10", "const i8[2,2] 2 1 1 2",
      "const f32[2] 0.5 1", "const i8[2] 0"},
     "u8[1,2] 12 17"},
    {10,
     "y = QLinearConv a b c d b c b c e",
     {"u8[1,1,2] 3 5", "const f32[] 0.5", "const u8[] 1", "const u8[1,1,1] 4", "const i32[1] 2"},
     "u8[1,1,2] 5 8"},

    /* com.microsoft. */
    {13,
     "y = com.microsoft:MatMulNBits a b c K=16 N=2 block_size=16",
     {"f32[1,16] 1", "const u8[2,1,8] 185", "const f32[2] 1 0.5"},
     "f32[1,2] 32 16"},
    {13,
     "y = com.microsoft:MatMulNBits a b c d K=3 N=2 block_size=16",
     {"f32[1,3] 1", "const u8[2,1,8] 185", "const f32[2] 1", "const u8[2] 249 250"},
     "f32[1,2] 2 -1"},
    {13,
     "y = com.microsoft:MatMulNBits a b c K=32 N=2 block_size=16",
     {"f32[1,32] 1", "const u8[2,1,8] 0", "const f32[2] 1"},
     "!do not fit K, N"},
    {13,
     "y = com.microsoft:QLinearAdd a b c a b c d c",
     {"u8[2] 3 200", "const f32[] 1", "const u8[] 1", "const f32[] 0.5"},
     "u8[2] 9 255"},
    {13,
     "y = com.microsoft:QGemm a b c d b c e",
     {"u8[1,1] 3", "const f32[] 0.5", "const u8[] 1", "const u8[1,1] 5", "const i32[1] 4"},
     "f32[1,1] 3"},
    {13,
     "y = com.microsoft:DynamicQuantizeMatMul a b c",
     {"f32[1,2] 0 255", "const i8[2,1] 1 -2", "const f32[] 0.5"},
     "f32[1,1] -255"},
    {13, "y = com.microsoft:BiasGelu a b", {"f32[2] 0 -1", "const f32[2] 1"}, "f32[2] 0.8413447 0"},
    {13,
     "y = com.microsoft:SkipLayerNormalization a a b b",
     {"f32[1,1,2] 1 5", "const f32[2] 2 3"},
     "f32[1,1,2] 0 6"},
    {13,
     "y = com.microsoft:EmbedLayerNormalization a _ b c _ d d",
     {"i32[1,1] 1", "const f32[2,2] 0 0 1 2", "const f32[1,2] 5 0", "const f32[2] 1"},
     "f32[1,1,2] 2 0"},
    {13,
     "y = com.microsoft:Attention a b _ c num_heads=1",
     {"f32[1,3,1] 2 4 9", "const f32[1,3] 0 0 1", "i32[1] 2"},
     "f32[1,3,1] 3"},
    {13,
     "y = com.microsoft:MultiHeadAttention a a b num_heads=1 unidirectional=1",
     {"f32[1,2,1] 0", "f32[1,2,1] 2 4"},
     "f32[1,2,1] 2 3"},
    {13,
     "y = com.microsoft:RotaryEmbedding a b c d",
     {"f32[1,1,2] 1 2", "i64[1] 1", "const f32[2,1] 1 0", "const f32[2,1] 0 1"},
     "f32[1,1,2] -2 1"},
    {13,
     "y = com.microsoft:GroupQueryAttention a b b c c d e num_heads=2 kv_num_heads=1",
     {"f32[1,1,2] 0", "f32[1,1,1] 4", "f32[1,1,3,1] 2 9 9", "i32[1] 1", "i32[] 2"},
     "f32[1,1,2] 3"},

    {13,
     "y = com.microsoft:GatherBlockQuantized a b c block_size=2",
     {"const u8[2,2] 0 0 185 7", "i64[1] 1", "const f32[2,2] 9 9 2 0.5"},
     "f32[1,4] 2 6 -0.5 -4"},
    {13,
     "_ y = com.microsoft:DynamicQuantizeLSTM a b b _ _ _ _ _ c d c d activations=Relu,Relu,Relu",
     {"f32[1,1,1] 1", "const i8[1,1,4] 3 5 1 7", "const f32[1] 0.5", "const i8[1] 1"},
     "f32[1,1,1] 6"},

    /* Nodes that are wrong, or beyond Tenon. */
    {13, "y = Add a", {"f32[1] 0"}, "!node 0 (Add): input 1 is missing"},
    {13, "y = Add a nothing", {"f32[1] 0"}, "!no earlier node makes its input \"nothing\""},
    {13, "y z = Relu a", {"f32[1] 0"}, "!cannot give output 1"},
    {13, "z = Relu a", {"f32[1] 0"}, "!nothing makes output \"y\""},
    {13, "y = Flatten a axis=3", {"f32[1] 0"}, "!axis 3 is out of range"},
    {13, "y = Softmax a axis=4000000000", {"f32[1] 0"}, "!axis 4000000000 is out of range"},
    {13, "y = Pad a b mode=mirror", {"f32[1] 0", "const i64[2] 0"}, "!\"mirror\" is not one of"},
    {13, "y = Conv a a pads=1,", {"f32[1,1,1] 0"}, "!pads must be 2 numbers"},
    {13, "y = Conv a b", {"f32[1,1,1,1] 0", "f32[1,1,1] 0"}, "!(Conv): the input is f32[1,1,1,1]"},
    {13, "y = MaxPool a", {"f32[1,1,1] 0"}, "!0 spatial axes"},
    {13, "y = Einsum a equation=ij->k", {"f32[1,1] 0"}, "!does not fit its inputs"},
    {13, "y = If a", {"bool[] 1"}, "!then_branch is missing"},
    {13, "y = Cast a to=17", {"f32[1] 0"}, "!unsupported types: float8e4m3fn"},
    {14, "y = RNN a a a activations=Softsign,", {"f32[1,1,1] 0"}, "!activation Softsign"},
};

static bool is_initializer(const char *tensor) {
    return strncmp(tensor, "const ", 6) == 0;
}

START_TEST(nodes_give_their_results) {
    const row *r = &rows[_i];
    fields graph = JOIN(node(r->node), outputs("y"));
    for (size_t i = 0; r->inputs[i]; i++) {
        const char name[] = {(char)('a' + i), 0};
        graph = JOIN(graph, is_initializer(r->inputs[i])
                                ? initializer(name, tensor_proto(r->inputs[i] + 6))
                                : input(name, r->inputs[i]));
    }
    const fields file = model_file(r->opset, graph);
    if (r->output[0] == '!') {
        tn_model *model = NULL;
        ck_assert_int_ne(try_load(file, &model), TN_OK);
        ck_assert_msg(strstr(test_error.message, r->output + 1), "%s", test_error.message);
        return;
    }
    for (size_t backend = 0; backend < TN_LENGTH(test_backends); backend++) {
        tn_executable *executable = compile_file(file, test_backends[backend]);
        for (size_t i = 0, index = 0; r->inputs[i]; i++)
            if (!is_initializer(r->inputs[i]))
                test_set_input(executable, index++, r->inputs[i]);
        test_assert_tensor(test_run(executable), r->output);
    }
}
END_TEST

TEST_SUITE(operators) {
    tcase_add_loop_test(tests, nodes_give_their_results, 0, TN_LENGTH(rows));
}
