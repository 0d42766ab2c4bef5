/* Nothing in a node is ignored. Each operator gets a node that loads, and then the same node with
 * an attribute or an input that nobody knows. */
#include "formats/onnx/node.h"
#include "onnx/writer.h"

/* What the nodes below may read. */
static const char *const operands[][2] = {
    {"x", "f32[1,2,2,2] 1"},  {"t", "f32[1,2,2] 1"},     {"m", "f32[2,2] 1"},
    {"v", "f32[2] 1"},        {"s", "f32[] 1"},          {"b", "bool[] 1"},
    {"bv", "bool[2] 1"},      {"i", "i64[] 1"},          {"iv", "i64[2] 1"},
    {"i1", "i64[1] 0"},       {"im", "i64[2,2] 0"},      {"ix", "i64[1,2,2,2] 0"},
    {"n", "i32[1] 1"},        {"nm", "i32[1,2] 0"},      {"q", "u8[1,2,2,2] 1"},
    {"qm", "u8[2,2] 1"},      {"z", "u8[] 0"},           {"w", "f32[2,2,1,1] 1"},
    {"qw", "u8[2,2,1,1] 1"},  {"two", "i64[2] 2"},       {"pads", "i64[4] 0"},
    {"box", "f32[1,1,4] 1"},  {"roi", "f32[1,4] 1"},     {"roi5", "f32[1,5] 0"},
    {"one", "f32[1,1,1] 1"},  {"g3", "f32[1,3,1] 1"},    {"g4", "f32[1,4,1] 1"},
    {"taps", "f32[2,1,2] 1"}, {"half", "f32[2,1] 1"},    {"qkv", "f32[2,6] 1"},
    {"qqkv", "u8[2,6] 1"},    {"v6", "f32[6] 1"},        {"qt", "u8[1,2,2] 1"},
    {"qg", "u8[1,1,4] 1"},    {"s1", "f32[1] 1"},        {"z1", "u8[1] 0"},
    {"size", "i64[4] 2"},     {"theta", "f32[2,2,3] 1"}, {"cols", "f32[1,1,4] 1"},
    {"qb", "u8[2,1,8] 1"},    {"e", "f32[2,2,2] 1"},     {"qe", "u8[2,2,2] 1"},
    {"i3", "i64[3,1,2] 0"},   {"block", "u8[18] 0"},
};

/* The operators that need more than "x" for each required input. "seq" is a sequence. */
static const char *const nodes[] = {
    "RegexFullMatch words",
    "StringConcat words words",
    "StringNormalizer words",
    "StringSplit words",
    "com.microsoft:Tokenizer words",
    "ai.onnx.ml:ArrayFeatureExtractor m iv",
    "ai.onnx.ml:CategoryMapper iv cats_strings=a, cats_int64s=1,",
    "ai.onnx.ml:FeatureVectorizer m inputdimensions=2,",
    "ai.onnx.ml:Imputer m imputed_value_floats=1.0,",
    "ai.onnx.ml:LabelEncoder iv keys_int64s=1, values_floats=1.0,",
    "ai.onnx.ml:LinearClassifier half coefficients=1.0,2.0 classlabels_ints=0,1",
    "ai.onnx.ml:LinearRegressor half coefficients=1.0,",
    "ai.onnx.ml:OneHotEncoder iv cats_int64s=1,",
    "ai.onnx.ml:SVMClassifier half coefficients=1.0,2.0 rho=0.0, classlabels_ints=0,1",
    "ai.onnx.ml:SVMRegressor half coefficients=1.0, rho=0.0,",
    "ai.onnx.ml:TreeEnsemble m n_targets=1",
    "ai.onnx.ml:TreeEnsembleClassifier m classlabels_int64s=0,1",
    "ai.onnx.ml:TreeEnsembleRegressor m n_targets=1",
    "ai.onnx.ml:ZipMap m classlabels_int64s=0,1",
    "ai.onnx.ml:CastMap map",
    "ai.onnx.ml:DictVectorizer map int64_vocabulary=1,",
    "AffineGrid theta size",
    "And b b",
    "AveragePool x kernel_shape=1,1",
    "BatchNormalization x v v v v",
    "BitCast x to=6",
    "BitShift q q direction=LEFT",
    "BitwiseAnd i i",
    "BitwiseNot i",
    "BitwiseOr i i",
    "BitwiseXor i i",
    "BlackmanWindow i",
    "Cast x to=6",
    "CausalConvWithState t taps",
    "CenterCropPad m iv",
    "Col2Im cols two iv",
    "Compress v bv",
    "ConcatFromSequence seq axis=0",
    "Constant value_int=1",
    "ConstantOfShape iv",
    "Conv x w",
    "ConvInteger q qw",
    "ConvTranspose x w",
    "CumProd x i",
    "CumSum x i",
    "DeformConv x w x",
    "DepthToSpace x blocksize=1",
    "DequantizeLinear q s",
    "DequantizePacked block format=gguf:q4_0 shape=32,",
    "DynamicSlice x i1 i1",
    "Einsum m equation=ij",
    "Expand x iv",
    "GRU one g3 g3",
    "Gather x i",
    "GatherElements m im",
    "GatherND m im",
    "Gemm m m",
    "GroupNormalization x v v num_groups=1",
    "GroupedMatMul m e im",
    "HammingWindow i",
    "HannWindow i",
    "If b",
    "InstanceNormalization x v v",
    "LRN x size=1",
    "LSTM one g4 g4",
    "LinearAttention t t t q_num_heads=1 kv_num_heads=1 update_rule=linear",
    "Loop i b",
    "LpPool x kernel_shape=1,1",
    "MatMulInteger qm qm",
    "MaxPool x kernel_shape=1,1",
    "MaxRoiPool x roi5 pooled_shape=1,1",
    "MaxUnpool x ix kernel_shape=1,1",
    "MelWeightMatrix i i i s s",
    "Multinomial m",
    "NegativeLogLikelihoodLoss m iv",
    "NonMaxSuppression box one",
    "Not b",
    "OneHot iv i v",
    "Optional x",
    "Or b b",
    "Pack qm bits=2",
    "Pad m pads",
    "QLinearConv q s z qw s z s z",
    "QLinearMatMul qm s z qm s z s z",
    "QuantizeLinear x s",
    "RNN one one one",
    "RandomNormal shape=1,",
    "RandomUniform shape=1,",
    "Range s s s",
    "Reshape m two",
    "Resize m _ v",
    "ReverseSequence m iv",
    "RoiAlign x roi i1",
    "RotaryEmbedding x half half nm",
    "STFT g4 i",
    "Scan v num_scan_inputs=1",
    "Scatter m im m",
    "ScatterElements m im m",
    "ScatterND m im v",
    "SequenceAt seq i",
    "SequenceErase seq",
    "SequenceInsert seq x",
    "SequenceLength seq",
    "SequenceMap seq",
    "Slice x i1 i1",
    "SoftmaxCrossEntropyLoss m iv",
    "SpaceToDepth x blocksize=1",
    ("TfIdfVectorizer iv min_gram_length=1 max_gram_length=1 ngram_counts=0, ngram_indexes=0, "
     "pool_int64s=1,"),
    "Tile m iv",
    "TopK x i",
    "Unpack qm i bits=8",
    "Unsqueeze x i1",
    "Upsample m v",
    "Where b x x",
    "Xor b b",
    "com.microsoft:Attention t qkv num_heads=1",
    "com.microsoft:CDist m m",
    "com.microsoft:CausalConvWithState t taps",
    "com.microsoft:DequantizeLinear q s",
    "com.microsoft:DynamicQuantizeLSTM one qg qg _ _ _ _ _ s1 z1 s1 z1",
    "com.microsoft:DynamicQuantizeMatMul m qm s",
    "com.microsoft:EmbedLayerNormalization nm _ m m _ v v",
    "com.microsoft:ExpandDims x i",
    "com.microsoft:FusedConv x w",
    "com.microsoft:GatedRMSNorm x v x",
    "com.microsoft:GatherBlockQuantized qm i1 half",
    "com.microsoft:GatherND m im",
    "com.microsoft:GroupQueryAttention t t t _ _ n n num_heads=1 kv_num_heads=1",
    "com.microsoft:GroupNorm x v v groups=1",
    "com.microsoft:SkipGroupNorm x v v x groups=1",
    "com.microsoft:LinearAttention t t t q_num_heads=1 kv_num_heads=1 update_rule=linear",
    "com.microsoft:MRotaryEmbedding x i3 half half mrope_section=1,0,0",
    "com.microsoft:MatMulBnb4 m qm s K=2 N=2 block_size=16",
    "com.microsoft:MatMulIntegerToFloat qm qm s s",
    "com.microsoft:MatMulNBits m qb v K=2 N=2 block_size=16",
    "com.microsoft:MoE m m e _ e",
    "com.microsoft:MultiHeadAttention t t t num_heads=1",
    "com.microsoft:NhwcMaxPool q kernel_shape=1,1",
    "com.microsoft:Pad m pads",
    "com.microsoft:QAttention qt qqkv v6 s s num_heads=1",
    "com.microsoft:QEmbedLayerNormalization nm _ qm qm _ z1 z1 _ s s _ s s",
    "com.microsoft:QGemm qm s z qm s z",
    "com.microsoft:QLinearAdd q s z q s z s z",
    "com.microsoft:QLinearAveragePool q s z s z kernel_shape=1,1",
    "com.microsoft:QLinearConcat s z q s z axis=0",
    "com.microsoft:QLinearConv q s z qw s z s z channels_last=1",
    "com.microsoft:QLinearGlobalAveragePool q s z s z",
    "com.microsoft:QLinearLeakyRelu q s z s z",
    "com.microsoft:QLinearMul q s z q s z s z",
    "com.microsoft:QLinearSigmoid q s z s z",
    "com.microsoft:QLinearSoftmax q s z s z",
    "com.microsoft:QLinearWhere b q s z q s z s z",
    "com.microsoft:QMoE m m qe m _ qe m expert_weight_bits=8",
    "com.microsoft:QuantizeLinear x s",
    "com.microsoft:Range s s s",
    "com.microsoft:RotaryEmbedding x nm half half",
};

static const char *node_for(const char *type, const tn_onnx_operator *row) {
    const char *start = test_format("%s ", type);
    for (size_t i = 0; i < TN_LENGTH(nodes); i++)
        if (strncmp(nodes[i], start, strlen(start)) == 0)
            return nodes[i];
    return test_format("%s%.*s", type, 2 * row->required_inputs, " x x x x x x x x");
}

static fields subgraphs_for(const char *type) {
    if (strcmp(type, "If") == 0)
        return JOIN(graph_attribute("then_branch", outputs("x")),
                    graph_attribute("else_branch", outputs("x")));
    if (strcmp(type, "Loop") == 0)
        return graph_attribute(
            "body", JOIN(input("trip", "i64[]"), input("go", "bool[]"), outputs("go x")));
    if (strcmp(type, "Scan") == 0 || strcmp(type, "SequenceMap") == 0)
        return graph_attribute("body", JOIN(input("item", "f32[]"), outputs("item")));
    return NO_FIELDS;
}

static void check_operator(fields constants, const char *type, const tn_onnx_operator *row) {
    const char *text = node_for(type, row);
    if (strstr(text, " map")) {
        const fields values = child_field(TYPE_TENSOR, number_field(TYPE_ELEMENT, 1));
        const fields map = child_field(TYPE_MAP, child_field(MAP_VALUE, values));
        constants =
            JOIN(constants, child_field(GRAPH_INPUT, JOIN(text_field(VALUE_INFO_NAME, "map"),
                                                          child_field(VALUE_INFO_TYPE, map))));
    }
    const char *const additions[] = {"", "surprise=1",
                                     "_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ x"};
    const char *const errors[] = {NULL, "attribute surprise is not supported", "input"};
    /* To a Loop, more inputs are more values to carry. */
    const size_t count = TN_LENGTH(additions) - (strcmp(type, "Loop") == 0);
    for (size_t i = 0; i < count; i++) {
        const fields last =
            node_with(test_format("y = %s %s", text, additions[i]), subgraphs_for(type));
        tn_model *model = NULL;
        const tn_status status =
            try_load(model_file(TN_ONNX_NEWEST_OPSET, JOIN(constants, last, outputs("y"))), &model);
        ck_assert_msg(
            errors[i] ? status != TN_OK && strstr(test_error.message, errors[i]) : status == TN_OK,
            "%s %s: %s", text, additions[i], status == TN_OK ? "it loads" : test_error.message);
    }
}

START_TEST(every_operator_refuses_what_it_does_not_read) {
    fields constants =
        JOIN(node("seq = SequenceConstruct x x"), node("words = Constant value_strings=a,b"));
    for (size_t i = 0; i < TN_LENGTH(operands); i++)
        constants = JOIN(constants, initializer(operands[i][0], tensor_proto(operands[i][1])));
    for (const tn_onnx_operator *const *family = tn_onnx_domains[_i].families; *family; family++)
        for (const tn_onnx_operator *row = *family; row->name; row++)
            check_operator(
                constants,
                test_format("%s%s%s", tn_onnx_domains[_i].name, _i ? ":" : "", row->name), row);
}
END_TEST

START_TEST(a_function_takes_only_the_attributes_that_it_declares) {
    const fields same = function("Same", "x", "y",
                                 JOIN(text_field(FUNCTION_ATTRIBUTE, "unused"),
                                      child_field(FUNCTION_NODE, node_proto("y = Identity x"))));
    const fields ends = JOIN(input("x", "f32[1]"), outputs("y"));
    tn_model *model = NULL;
    ASSERT_OK(try_load(JOIN(model_file(13, JOIN(ends, node("y = local:Same x unused=1"))), same),
                       &model));
    ASSERT_FAILS(
        try_load(JOIN(model_file(13, JOIN(ends, node("y = local:Same x other=1"))), same), &model),
        TN_ERROR_UNSUPPORTED, "attribute other is not supported");
}
END_TEST

static fields opset(const char *domain, int version) {
    return child_field(
        MODEL_OPSET, JOIN(text_field(OPSET_DOMAIN, domain), number_field(OPSET_VERSION, version)));
}

START_TEST(the_highest_of_two_opsets_counts) {
    const fields graph =
        JOIN(initializer("x", tensor_proto("f32[1,2,2] 0")), node("y = Softmax x"), outputs("y"));
    const fields file = _i ? JOIN(model_file(11, graph), opset("ai.onnx", 13))
                           : JOIN(model_file(13, graph), opset("", 11));
    test_assert_tensor(test_run(compile_file(file, "cpu")), "f32[1,2,2] 0.5");
}
END_TEST

START_TEST(a_newer_opset_of_another_domain_is_refused_where_it_is_used) {
    const fields ends = JOIN(input("x", "f32[1]"), outputs("y"));
    const fields newer = opset("com.microsoft", 2);
    tn_model *model = NULL;
    ASSERT_OK(try_load(JOIN(model_file(20, JOIN(ends, node("y = Gelu x"))), newer), &model));
    ASSERT_FAILS(
        try_load(JOIN(model_file(20, JOIN(ends, node("y = com.microsoft:Gelu x"))), newer), &model),
        TN_ERROR_UNSUPPORTED, "opset 2 of its domain");
}
END_TEST

TEST_SUITE(accounting) {
    tcase_add_loop_test(tests, every_operator_refuses_what_it_does_not_read, 0, TN_ONNX_DOMAINS);
    tcase_add_test(tests, a_function_takes_only_the_attributes_that_it_declares);
    tcase_add_loop_test(tests, the_highest_of_two_opsets_counts, 0, 2);
    tcase_add_test(tests, a_newer_opset_of_another_domain_is_refused_where_it_is_used);
}
