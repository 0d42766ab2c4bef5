/* The passes that move and absorb transposes. */
#include "script.h"

/* t is x, channels first; BACK makes y channels last again. */
#define FIRST "x = input f32[2,3,5,4]; t = Transpose(x, [0,3,1,2]);"
#define DYNAMIC "x = input f32[?,?,?,4]; t = Transpose(x, [0,3,1,2]);"
#define BACK "y = Transpose(y, [0,2,3,1]);"

static const script_row layout[] = {
    {FIRST "k = const f32[4,1,1] random; a = Max(t, k); a = Tanh(a); y = Sub(a, t);" BACK,
     "Max Tanh Sub"},
    {DYNAMIC "m = Reduce(t, [2,3]) kind=mean keep_dims=1; m = Tanh(m); y = Mul(t, m);" BACK,
     "Reduce Tanh Mul"},
    {DYNAMIC "y = Reduce(t, [-1,2]) kind=max;", "Reduce"},
    {FIRST "y = Reduce(t, [2]); y = Transpose(y, [0,2,1]);", "Reduce"},
    {FIRST "y = ArgReduce(t, #1);", "ArgReduce"},
    {DYNAMIC "a,b = Split(t, [1,3]) axis=1; y = Concat(b, a) axis=-3;" BACK, "Split Concat"},
    {DYNAMIC "y = Slice(t, [0,1,1], [9,3,9]);" BACK, "Slice"},
    {FIRST "y = Slice(t, [-1], [0], [-1], [-2]);" BACK, "Slice"},
    {DYNAMIC "p = const i32[4,2] 0 0 1 0 2 1 0 2; y = Pad(t, p) mode=edge;" BACK, "Pad"},
    {"x = input f32[?,4,?,5]; g = const f32[4] random; b = const f32[1] random;"
     "y = Transpose(x, [0,2,3,1]); y = GroupNorm(y, g, b); y = Transpose(y, [0,3,1,2]);",
     "LayerNorm"},
    {"x = input f32[2,6,3,5]; g = const f32[6] random; y = Transpose(x, [0,2,3,1]);"
     "y = GroupNorm(y, g, g) groups=2; y = Transpose(y, [0,3,1,2]);",
     "Reshape LayerNorm Reshape"},
    {"x = input f32[2,6,3,5]; y = Transpose(x, [0,1,3,2]); y = GroupNorm(y);"
     "y = Transpose(y, [0,1,3,2]);"},
    {FIRST "y = Tile(t, [1,2,1,3]);" BACK, "Tile"},
    {FIRST "y = Softmax(t) axis=1;" BACK, "Softmax"},
    {DYNAMIC "k = const f32[4] 1 1 2 3; y = Resize(t, _, k) mode=linear;" BACK, "Resize"},
    {FIRST "y = Gather(t, [2,0]) axis=1;" BACK, "Gather"},
    {FIRST "y = Gather(t, #1) axis=2; y = Transpose(y, [0,2,1]);", "Gather"},
    {FIRST "q = Quantize(t) -> i8[] {0.01@3}; y = Dequantize(q);" BACK, "Quantize Dequantize"},
    {FIRST "y,s,z = DynamicQuantize(t);" BACK "return y s z;", "DynamicQuantize"},
    {DYNAMIC "y = Unsqueeze(t, [3]); y = Transpose(y, [0,2,3,4,1]);", "Unsqueeze"},
    {"x = input f32[?,1,?,4]; t = Transpose(x, [0,3,1,2]); y = Squeeze(t, [2]); y = Transpose(y, "
     "[0,2,1]);",
     "Squeeze"},
    {"x = input f32[?,3,5,4]; t = Transpose(x, [0,3,1,2]); y = Reshape(t, [-1,4,15]); y = "
     "Transpose(y, [0,2,1]);",
     "Reshape"},
    {FIRST
     "y = Reshape(t, [2,2,2,3,5]); y = Transpose(y, [0,2,1,3,4]); y = Reshape(y, [2,4,3,5]);" BACK,
     "Reshape Transpose Reshape"},
    {FIRST "z = input f32[2,4,3,5]; y = Add(t, z); y = Tanh(y);" BACK, "Transpose Add Tanh"},
    {"x = input f32[1,2,4,4]; w = const f32[2,1,1,2] random;"
     "c = Transpose(x, [0,2,3,1]); c = Conv(c, w); c = Transpose(c, [0,3,1,2]); x = Add(x, c);"
     "c = Transpose(x, [0,2,3,1]); c = Conv(c, w); c = Transpose(c, [0,3,1,2]); x = Add(x, c);",
     "Transpose Conv Add Conv Add Transpose"},
    {"x = input f32[?,4,4,3]; y = Transpose(x, [0,3,1,2]); y = Reshape(y, [-1,2,2,2]); y = "
     "Transpose(y, [0,2,1,3]);"
     "y = Reshape(y, [-1,3,4,4]); y = Transpose(y, [0,3,2,1]);",
     "Reshape Transpose Reshape"},
    {DYNAMIC "y = Shape(t);", "Shape Gather"},
    {FIRST "y = Reshape(t, [2,60]);"},
    {FIRST "y = Softmax(t);"},
    {FIRST "z = input f32[2,4,3,5]; y = Add(t, z);"},
    {FIRST "y = Quantize(t) -> i8[] {axis=1 0.1 0.2 0.3 0.4};"
           "y = Dequantize(y);"},
};

#define ROWS                                                                                       \
    "x = input f32[?,?,6]; w = const f32[6,4] random; s = Shape(x); f = Reshape(x, [-1,6]); p = "  \
    "MatMul(f, w);"

static const script_row operands[] = {
    {"a = input f32[2,4,3]; b = input f32[2,5,4]; a = Transpose(a, [0,2,1]); b = Transpose(b, "
     "[0,2,1]); y = MatMul(a, b);",
     "MatMul"},
    {ROWS "l = Slice(s, [0], [2]); t = Concat(l, [4]); y = Reshape(p, t);", "MatMul"},
    {"x = input f32[3,4]; w = const f32[1,1,4,2] random; y = MatMul(x, w);", "MatMul Unsqueeze"},
    {"x = input f32[4]; w = const i8[1,2,4] {axis=1 0.1 0.2} random; y = MatMul(x, w) "
     "transpose_b=1;",
     "MatMul Unsqueeze"},
    {"x = input f32[3,4]; w = const f32[2,4,2] random; y = MatMul(x, w);"},
    {ROWS "l = Gather(s, [1,0]); t = Concat(l, [4]); y = Reshape(p, t);"},
    {"a = input f32[4,2,3]; b = input f32[2,3,5]; a = Transpose(a, [1,0,2]); y = MatMul(a, b);"},
};

SCRIPT_TEST(layout)
SCRIPT_TEST(operands)

static void remember_weights(void *context, const tn_placement *placement) {
    *(const tn_value **)context = placement->node->inputs[1];
}

static const char *const transposed_weights[] = {
    "x = input f32[2,4]; w = const f32[3,4] random; w = Transpose(w); y = MatMul(x, w);",
    "x = input f32[2,5,3]; w = const f32[1,3,4] random; y = MatMul(x, w);",
    "x = input f32[1,5,5,4]; w = const f32[3,4,2,2] random; w = Transpose(w, [0,2,3,1]); y = "
    "Conv(x, w);",
};

START_TEST(weights_stay_as_they_lie) {
    const tn_model *model = script_model(transposed_weights[_i]);
    tn_executable *executable = script_compile(model, NULL);
    const tn_value *weights = NULL;
    tn_executable_list_placements(executable, remember_weights, &weights);
    ck_assert_int_eq(weights->shape.dims[0], 3);
    ck_assert_int_eq(weights->shape.dims[1], 4);
    test_assert_agree(script_compile(model, "all"), executable, 1e-5);
}
END_TEST

TEST_SUITE(layout) {
    SCRIPT_ADD(layout);
    SCRIPT_ADD(operands);
    tcase_add_loop_test(tests, weights_stay_as_they_lie, 0, TN_LENGTH(transposed_weights));
}
