/* One node at a time, in forms that the backend cases leave out. tools/compare/onnx_operators.py
 * holds many more against ONNX Runtime. */
#include "cli/tool.h"
#include "onnx/rows.h"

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
    {13,
     "y = Slice a b c _ d",
     {"f32[3] 1 2 3", "const i64[1] -9", "const i64[1] -9", "const i64[1] -1"},
     "f32[1] 1"},
    {13,
     "y = MaxUnpool a b c kernel_shape=2, strides=2,",
     {"f32[1,2,1] 7 8", "i64[1,2,1] 1 4", "const i64[3] 1 2 3"},
     "f32[1,2,3] 0 7 0 0 8 0"},
    {23,
     "y = Attention a a a b softcap=9.0",
     {"f32[1,1,2,1] 2", "bool[2,2] 0 0 1 1"},
     "f32[1,1,2,1] 0 2"},
    /* The lowest float swallows a score, as in the specification's formula, but hides nothing. */
    {23,
     "y = Attention a a a b",
     {"f32[1,1,2,1] 2 4", "f32[2,2] -3.4028235e38 -3.4028235e38 -inf -inf"},
     "f32[1,1,2,1] 3 0"},
    {25,
     "y = Attention a b b left_window_size=1 right_window_size=0",
     {"f32[1,1,3,1] 0", "f32[1,1,3,1] 2 4 8"},
     "f32[1,1,3,1] 2 3 6"},

    {23, "y = RMSNormalization a b", {"f32[2] 100000 -100000", "const f16[2] 2"}, "f16[2] 2 -2"},

    /* What opsets 28 and 29 change. */
    {28,
     "y = SpaceToDepth a blocksize=2 mode=CRD",
     {"i32[1,2,2,2] 1 2 3 4 5 6 7 8"},
     "i32[1,8,1,1] 1 2 3 4 5 6 7 8"},
    {28, "y = Mod a b", {"f32[2] -1 1", "f32[2] 3 -3"}, "f32[2] 2 -2"},
    {29, "y = HammingWindow a", {"const i64[] 2"}, "f32[2] 0.08 1"},
    {29, "y = MeanVarianceNormalization a axes=0, epsilon=1.0", {"f32[2] 1 3"}, "f32[2] -0.5 0.5"},
    {29,
     "y = CausalConvWithState a b dilation=2",
     {"f32[1,1,3] 1 2 3", "const f32[1,1,2] 10 1"},
     "f32[1,1,3] 1 2 13"},
    {29,
     "y = ScatterElements a b c reduction=mean",
     {"i32[2] -4 5", "i64[2] 0", "i32[2] 1 2"},
     "i32[2] -1 5"},
    {29, "y = Gemm a b transA=1", {"f32[2] 1 2", "f32[2,1] 10 1"}, "f32[1] 12"},
    {29,
     "y = LinearAttention a a b q_num_heads=1 kv_num_heads=1 v_num_heads=2 update_rule=linear",
     {"f32[1,2,1] 1", "f32[1,2,2] 1 10 2 20"},
     "f32[1,2,2] 1 10 3 30"},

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
    {8,
     "y = MeanVarianceNormalization a across_channels=1 normalize_variance=0",
     {"f32[1,2,1,1] 1 5"},
     "f32[1,2,1,1] -2 2"},
    {10,
     "y = Resize a b",
     {"f32[2,4] 1 2 3 4 5 6 7 8", "const f32[2] 1.5 0.6"},
     "f32[3,2] 1 3 1 3 5 7"},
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

    /* New in opsets 28 and 29. */
    {28, "y = SwiGLU a b alpha=0.0", {"f32[2] 2 4", "f32[2] 3"}, "f32[2] 3 6"},
    {29, "y = GeGLU a b", {"f32[2] 0 1", "f32[2] 2"}, "f32[2] 0 1.6826895"},
    {29, "y = Log1p a", {"f32[4] 1e-8 -1 inf 1"}, "f32[4] 1e-8 -inf inf 0.6931472"},
    {29, "y = Expm1 a", {"f32[4] 1e-8 -inf inf 0.5"}, "f32[4] 1e-8 -1 inf 0.6487213"},
    {29,
     "y = LogCumSumExp a axis=1",
     {"f32[1,4] -inf -999 999 999"},
     "f32[1,4] -inf -999 999 999.69315"},
    {29,
     "y = GroupedMatMul a b c",
     {"f32[1,2] 1 2", "f32[2,2,1] 1 1 10 100", "i64[1,2] 1 0"},
     "f32[1,2,1] 210 3"},
    {29, "y = Pack a bits=5", {"u8[3] 1 2 3"}, "u8[2] 65 12"},
    {29, "y = Unpack a b radix=3 group_size=5", {"u8[2] 102 7", "i64[] 7"}, "u8[7] 0 1 2 0 1 1 2"},

    {23,
     "y = ai.onnx.preview:FlexAttention a b b",
     {"f32[1,2,1,1] 0", "f32[1,1,2,1] 2 4"},
     "f32[1,2,1,1] 3"},

    /* Narrow floats come out as their codes. */
    {25,
     "y = Cast a to=17",
     {"f32[6] 1 -1.0625 0.002 1000 -inf nan"},
     "u8[6] 56 184 1 126 254 127"},
    {25, "y = Cast a to=18 saturate=0", {"f32[4] 1 -1e-9 -1000 240"}, "u8[4] 64 0 128 127"},
    {25, "y = Cast a to=19 saturate=0", {"f32[3] 57344 -1e5 1.375"}, "u8[3] 123 252 62"},
    {25, "y = Cast a to=24", {"f32[4] 1 1.01 0 inf"}, "u8[4] 127 128 0 254"},
    {25,
     "y = QuantizeLinear a b output_dtype=23",
     {"f32[3] 5 -99 0.4", "const f32[] 2"},
     "u4[3] 4 15 0"},
    {25,
     "y = QuantizeLinear a b output_dtype=26",
     {"f32[3] -9 -2 9", "const f32[] 2"},
     "i4[3] -2 -1 1"},
    {28, "y = Cast a to=27", {"f32[4] 1 -0.125 1.0625 99"}, "u8[4] 8 33 8 31"},
    {28, "y = Cast a to=28", {"f32[3] 1 0.0625 -99"}, "u8[3] 12 1 63"},
    {26, "y = BitCast a to=17", {"i8[1] -1"}, "u8[1] 255"},
    {25, "y = EyeLike a dtype=17", {"f32[1,1] 0"}, "!float8e4m3fn is not supported"},

    /* One step of each optimizer, whose first output is the new weights. */
    {13,
     "y = ai.onnx.preview.training:Adagrad a b c d e decay_factor=1.0",
     {"f32[] 2", "i64[] 3", "f32[1] 1", "f32[1] 3", "f32[1] 16"},
     "f32[1] 0.7"},
    {13,
     "y = ai.onnx.preview.training:Adam a b c d e e alpha=0.5 beta=0.75",
     {"f32[] 0.25", "i64[] 1", "f32[2] 1", "f32[2] 3 -8", "f32[2] 0"},
     "f32[2] 0.75 1.25"},
    {13,
     "y = ai.onnx.preview.training:Momentum a b c d e alpha=0.5 beta=2.0 mode=nesterov",
     {"f32[] 1", "i64[] 1", "f32[1] 10", "f32[1] 1", "f32[1] 4"},
     "f32[1] 7"},

    /* What other runtimes accept. */
    {13, "y = Einsum a b equation=ij,jk", {"f32[2,1] 1 2", "f32[3,1] 1 2 3"}, "f32[2,1] 6 12"},
    {28, "y = Celu a alpha=2.0", {"bf16[1] -0.5"}, "bf16[1] -0.443359375"},
    /* skl2onnx repeats a leaf's number for each class. */
    {13,
     "y = ai.onnx.ml:TreeEnsembleRegressor a n_targets=1 nodes_treeids=0, nodes_nodeids=0, "
     "nodes_featureids=0, nodes_values=0.0, nodes_modes=LEAF, nodes_truenodeids=0, "
     "nodes_falsenodeids=0, target_treeids=0,0 target_nodeids=0,0 target_ids=0,0 "
     "target_weights=4.0,4.0",
     {"f32[1,1] 0"},
     "f32[1,1] 4"},
    {8, "y = Affine a alpha=2.0 beta=1.0", {"f32[1] 3"}, "f32[1] 7"},
    {8, "y = ImageScaler a scale=2.0 bias=1.0,2.0", {"f32[1,2,1,1] 3"}, "f32[1,2,1,1] 7 8"},
    {8, "y = Crop a border=1,0,0,1", {"i32[1,1,2,3] 1 2 3 4 5 6"}, "i32[1,1,1,2] 2 3"},
    {8, "y = Crop a border=0,1,0,0 scale=1,2", {"i32[1,1,2,3] 1 2 3 4 5 6"}, "i32[1,1,1,2] 4 5"},
    {13, "y = Concat a b a axis=1", {"f32[3,0]", "f32[1,2] 1 2"}, "f32[1,2] 1 2"},
    {13, "y = Concat a b axis=1", {"const f32[0]", "f32[1,2] 1 2"}, "f32[1,2] 1 2"},
    {13, "y = Einsum a b equation=ij,ij->", {"f32[1,2] 1 2", "f32[2,1] 10 100"}, "f32[] 330"},
    {14,
     "y = RNN a b b _ c direction=reverse activations=LeakyRelu, activation_alpha=0.5,",
     {"f32[3,1,1] 1 -4 9", "const f32[1,1,1] 1", "i32[1] 2"},
     "f32[3,1,1,1] -0.5 -2 0"},
    {14,
     "_ y = GRU a b b activations=HardSigmoid,Affine activation_alpha=0.0,2.0 "
     "activation_beta=0.25,1.0",
     {"f32[1,1,1] 1", "const f32[1,3,1] 1"},
     "f32[1,1,1] 2.25"},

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

    /* Nodes that are wrong, or beyond Tenon. */
    {13, "y = Add a", {"f32[1] 0"}, "!node 0 (Add): input 1 is missing"},
    {13, "y = Add a nothing", {"f32[1] 0"}, "!reads \"nothing\", which nothing makes"},
    {13, "y = Add a y", {"f32[1] 0"}, "!depends on a cycle"},
    {30, "y = Relu a", {"f32[1] 0"}, "!opset 30 is not supported"},
    {13, "y = Softmax a axis=0 axis=0", {"f32[1] 0"}, "!attribute axis is given twice"},
    {13, "y = LeakyRelu a alpha=1", {"f32[1] 0"}, "!attribute alpha has the wrong type"},
    {13, "z y = Relu a", {"f32[1] 0"}, "!output \"y\" of Relu is not supported"},
    {13, "z = Relu a", {"f32[1] 0"}, "!nothing makes output \"y\""},
    {13, "y = Flatten a axis=3", {"f32[1] 0"}, "!axis 3 is out of range"},
    {13, "y = Softmax a axis=4000000000", {"f32[1] 0"}, "!axis 4000000000 is out of range"},
    {13, "y = Pad a b mode=mirror", {"f32[1] 0", "const i64[2] 0"}, "!\"mirror\" is not one of"},
    {13, "y = Conv a a pads=1,", {"f32[1,1,1] 0"}, "!pads must be 2 numbers"},
    {13, "y = Conv a b", {"f32[1,1,1,1] 0", "f32[1,1,1] 0"}, "!(Conv): the input is f32[1,1,1,1]"},
    {13, "y = MaxPool a", {"f32[1,1,1] 0"}, "!0 spatial axes"},
    {13, "y = Einsum a equation=ij->k", {"f32[1,1] 0"}, "!does not fit its inputs"},
    {13, "y = If a", {"bool[] 1"}, "!then_branch is missing"},
    {13, "y = Cast a to=99", {"f32[1] 0"}, "!element type 99 is unknown"},
    {13, "y = com.microsoft.nchwc:ReorderInput a", {"f32[1,8,1,1] 0"}, "!ORT_ENABLE_EXTENDED"},
    {14, "y = RNN a a a activations=Mish,", {"f32[1,1,1] 0"}, "!activation \"Mish\""},
};

START_TEST(nodes_give_their_results) {
    check_row(&rows[_i]);
}
END_TEST

/* With two classes, the probabilities are Platt's chance and the rest. */
START_TEST(lists_of_floats_survive_the_json_form) {
    const fields graph = JOIN(
        input("x", "f32[1,1]"), outputs("y"),
        node("label y = ai.onnx.ml:SVMClassifier x classlabels_ints=0,1 vectors_per_class=1,1 "
             "support_vectors=1.0,0.0 coefficients=1.0,0.0 rho=0.0, prob_a=-0.5, prob_b=0.25,"));
    const char *path = write_bytes("svm.json", "", 0);
    tn_model *model = NULL;
    ASSERT_OK(try_load(model_file(13, graph), &model));
    ASSERT_OK(tn_model_save(model, path, &test_error));
    assert_contains(read_text(path), "\"slopes\": [-0.5]");
    ASSERT_OK(tn_model_load(test_runtime, path, &model, &test_error));
    tn_executable *executable = test_compile(TEST_KEEP(model, model), "cpu", NULL);
    test_set_input(executable, 0, "f32[1,1] 2.5");
    ck_assert_float_eq_tol(*(const float *)tn_tensor_data(test_run(executable)), 0.731F, 0.005F);
}
END_TEST

TEST_SUITE(operators) {
    tcase_add_test(tests, lists_of_floats_survive_the_json_form);
    tcase_add_loop_test(tests, nodes_give_their_results, 0, TN_LENGTH(rows));
}
