/* The passes that turn spelled-out forms into one operator. */
#include "script.h"

#define WIDE "x = input f32[?,16]; x = Tan(x); x = Mul(x, 4);"
#define CUBIC                                                                                      \
    "c = Pow(x, 3); c = Mul(c, 0.044715); c = Add(x, c); c = Mul(c, 0.7978846); g = Tanh(c);"

#define ANGLE(pi, above)                                                                           \
    "x = input f32[16]; z = input f32[16]; a = Div(z, x); a = Atan(a); p = Add(a, " pi ");"        \
    "n = Sub(a, " pi "); c = " above "; l = Select(c, p, n); c = Less(x, 0); y = Select(c, l, a);"

static const script_row activations[] = {
    {ANGLE("3.1415927", "Greater(z, 0)"), "Atan2"},
    {ANGLE("3.1415927", "LessEqual(0, z)"), "Atan2"},
    {ANGLE("3.14", "Greater(z, 0)")},
    {ANGLE("3.1415927", "Less(z, 0)")},
    {ANGLE("3.1415927", "Greater(x, 0)")},
    {WIDE "g = Add(x, 1e8); g = Sub(g, 1e8); g = Sigmoid(g); y = Mul(g, x);"},
    {WIDE "g = Div(x, 1.4142135); g = Erf(g); g = Add(g, 1); y = Mul(x, g); y = Mul(y, 0.5);",
     "Tan Mul Gelu"},
    {WIDE "g = Mul(x, 0.70710678); g = Erf(g); g = Add(1, g); h = Mul(0.5, x); y = Mul(h, g);",
     "Tan Mul Gelu"},
    {WIDE "g = Neg(x); g = Mul(g, 0.70710678); g = Erf(g); g = Sub(1, g); g = Mul(g, 0.5); y = "
          "Mul(g, x);",
     "Tan Mul Gelu"},
    {WIDE CUBIC "g = Add(g, 1); h = Mul(x, 0.5); y = Mul(h, g);", "Tan Mul Gelu"},
    {WIDE "g = Sigmoid(x); y = Mul(g, x);", "Tan Mul Silu"},
    {WIDE "g = Add(x, 3) activation=relu6; y = Mul(x, g); y = Mul(y, 0.16666667);",
     "Tan Mul HardSwish"},
    {WIDE "g = Add(x, 3); g = Clip(g) min=0 max=6; g = Div(g, 6); y = Mul(x, g);",
     "Tan Mul HardSwish"},
    {WIDE "g = HardSigmoid(x) alpha=0.16666667; y = Mul(x, g);", "Tan Mul HardSwish"},
    {WIDE "g = Add(x, 3) activation=relu6; y = Div(g, 6);", "Tan Mul HardSigmoid"},
    {WIDE "g = Mul(x, 0.1); y = Max(g, x);", "Tan Mul LeakyRelu"},
    {WIDE "g = Mul(x, 1.5); y = Max(g, x);"},
    {WIDE "g = Mul(x, 0.7); g = Erf(g); g = Add(g, 1); y = Mul(x, g); y = Mul(y, 0.5);"},
    {WIDE CUBIC "g = Add(g, 1); y = Mul(x, g);"},
    {WIDE "g = Mul(x, 1.702); g = Sigmoid(g); y = Mul(g, x);"},
    {WIDE "z = input f32[16]; g = Sigmoid(z); y = Mul(g, x);"},
    {WIDE "g = HardSigmoid(x); y = Mul(x, g);"},
};

#define TOKENS "x = input f32[?,?,8]; g = const f32[8] random; b = const f32[8] random;"
#define MEAN(of, axes) "Reduce(" of ", " axes ") kind=mean keep_dims=1;"
#define TORCH(first, second)                                                                       \
    "m = " MEAN("x", first) "d = Sub(x, m); v = Pow(d, 2); v = " MEAN(                             \
        "v", second) "v = Add(v, 1e-5); v = Sqrt(v); y = Div(d, v);"
#define KERAS(axes)                                                                                \
    "m = " MEAN("x", axes) "v = SquaredDifference(x, m); v = " MEAN(                               \
        "v", axes) "v = Add(v, 1e-3); i = Rsqrt(v); i = Mul(i, g); p = Mul(x, i);"

static const script_row norms[] = {
    {TOKENS TORCH("[-1]", "[2]") "y = Mul(y, g); y = Add(y, b);", "LayerNorm"},
    {TOKENS TORCH("[1,2]", "[1,2]"), "LayerNorm"},
    {TOKENS KERAS("[2]") "o = Mul(m, i); o = Sub(b, o); y = Add(p, o);", "LayerNorm"},
    {TOKENS KERAS("[2]") "o = Neg(m); o = Mul(o, i); o = Add(o, b); y = Add(p, o) activation=relu;",
     "LayerNorm Relu"},
    {TOKENS KERAS("[1]") "o = Mul(m, i); o = Sub(b, o); y = Add(p, o);", "GroupNorm", 1e-4},
    {TOKENS
     "m = Reduce(x, [2]); m = Div(m, 8); s = Mul(x, x); s = Reduce(s, [2]); s = Mul(s, 0.125);"
     "q = Mul(m, m); v = Sub(s, q); v = Max(0, v); m = Unsqueeze(m, [2]); v = Unsqueeze(v, [2]);"
     "d = Sub(x, m); v = Add(v, 1e-6); i = Rsqrt(v); i = Mul(i, g); y = Mul(d, i); y = Add(y, b);",
     "LayerNorm"},
    {TOKENS "v = Pow(x, 2); v = " MEAN("v", "[-1]") "v = Add(v, 1e-6); v = Sqrt(v); v = Div(1, v);"
                                                    "y = Mul(x, v); y = Mul(g, y);",
     "RmsNorm"},
    {"x = input f32[2,3,3,2,4];" TORCH("[1,2,4]", "[1,2,4]"), "Reshape GroupNorm Reshape"},
    {"z = input f32[2,3,5,4]; x = Transpose(z, [0,3,1,2]);" TORCH(
         "[1]", "[1]") "y = Transpose(y, [0,2,3,1]);",
     "LayerNorm"},
    {"z = input f32[?,?,?,4]; x = Transpose(z, [0,3,1,2]); y = Reshape(x, [0,2,-1]) copy_zeros=1;"
     "y = Transpose(y, [0,2,1]); y = GroupNorm(y); y = Transpose(y, [0,2,1]); s = Shape(x);"
     "y = Reshape(y, s); g = const f32[4,1,1] random; y = Mul(y, g); y = Transpose(y, [0,2,3,1]);",
     "GroupNorm"},
    {"x = input f32[1,5,8]; m = Reduce(x, [0,2]) kind=mean; n = Reshape(m, [1,5,1]); v = "
     "SquaredDifference(x, n);"
     "v = Reduce(v, [0,2]) kind=mean; v = Add(v, 1e-5); i = Rsqrt(v); o = Mul(i, m); o = Sub(0, o);"
     "i = Reshape(i, [1,5,1]); o = Reshape(o, [1,5,1]); p = Mul(x, i); y = Add(p, o);",
     "LayerNorm"},
    {"x = input f32[2,3,2,4]; g = const f32[2,4] random; b = const f32[2,1] random;" TORCH(
         "[1,3]", "[1,3]") "y = Mul(y, g); y = Add(y, b);",
     "Reshape GroupNorm Reshape Add"},
    {TOKENS TORCH("[0,2]", "[0,2]")},
    {TOKENS "g = const f32[8] inf;" KERAS("[2]") "o = Mul(m, i); o = Sub(b, o); y = Add(p, o);"},
    {TOKENS KERAS("[2]") "o = Mul(m, i); o = Add(b, o); y = Add(p, o);"},
    {"x = input f32[4,4]; v = Square(x); v = Reduce(v, [1]) kind=mean; v = Add(v, 1e-6); v = "
     "Rsqrt(v); y = Mul(x, v);"},
    {TOKENS "v = Square(x); v = Reduce(v, [2]) keep_dims=1; v = Div(v, 7); v = Add(v, 1e-6); v = "
            "Rsqrt(v); y = Mul(x, v);"},
};

#define EXPONENTIALS                                                                               \
    "x = input f32[?,4,4]; m = Reduce(x, [1]) kind=max keep_dims=1; d = Sub(x, m); e = Exp(d);"

static const script_row softmax[] = {
    {EXPONENTIALS "s = Reduce(e, [1]); s = Reshape(s, [-1,1,4]); y = Div(e, s);", "Softmax"},
    {EXPONENTIALS "s = Reduce(e, [2]) keep_dims=1; y = Div(e, s);"},
    {EXPONENTIALS "s = Reduce(e, [1]) keep_dims=1; s = Log(s); y = Sub(d, s);", "LogSoftmax"},
    {EXPONENTIALS "s = Reduce(e, [1]) keep_dims=1; s = Log(s); y = Sub(x, s);"},
};

#define HEADS                                                                                      \
    "q = input f32[?,?,2,4]; k = input f32[?,?,2,4]; v = input f32[?,?,2,5];"                      \
    "q = Transpose(q, [0,2,1,3]); k = Transpose(k, [0,2,3,1]); v = Transpose(v, [0,2,1,3]);"
#define WEIGH "p = Softmax(s); y = MatMul(p, v); y = Transpose(y, [0,2,1,3]);"

static const script_row attention[] = {
    {HEADS "m = input f32[?,1,1,3]; s = MatMul(q, k); s = Div(s, 3); s = Add(s, m);" WEIGH,
     "Attention"},
    {HEADS "q = Mul(q, 0.7); k = Mul(k, 0.7); s = MatMul(q, k);" WEIGH, "Attention"},
    {HEADS "m = input f32[3]; s = MatMul(q, k); s = Add(m, s); s = Mul(s, 0.3);" WEIGH,
     "Mul Attention"},
    {HEADS
     "c = const bool[3,3] 1 0 0 1 1 0 1 1 1; s = MatMul(q, k); s = Select(c, s, -3e38);" WEIGH,
     "BandedAttention"},
    {HEADS
     "c = const bool[3,3] 1 0 1 1 1 0 1 1 1; s = MatMul(q, k); s = Select(c, s, -3e38);" WEIGH,
     "Attention"},
    /* An added mask hides no NaN, and may cancel a Select. */
    {"q = input f32[1,2,1]; k = const f32[1,1,2] 1 nan; v = input f32[1,2,2];"
     "c = const bool[2] 1 1; m = const f32[2] 0 -3e38; s = MatMul(q, k); s = Select(c, s, -3e38);"
     "s = Add(s, m); p = Softmax(s); y = MatMul(p, v);",
     "BandedAttention"},
    {HEADS "c = const bool[3] 1 0 0; m = const f32[3] 0 3e38 0; s = MatMul(q, k);"
           "s = Select(c, s, -3e38); s = Add(s, m);" WEIGH,
     "BandedAttention"},
    /* Two terms that cancel have swallowed the scores, and only a moderate one joins another. */
    {HEADS "a = const f32[3] 1e30; b = const f32[3] -1e30; s = MatMul(q, k); s = Add(s, a);"
           "s = Add(s, b);" WEIGH,
     "BandedAttention"},
    {HEADS "a = const f32[3] 1 2 3; b = const f32[3] 0 0 -1e30; s = MatMul(q, k); s = Add(s, a);"
           "s = Add(s, b);" WEIGH,
     "Attention"},
    /* Masks that become bands: a triangle, a part of a table, and a sliding window. */
    {HEADS "d = Shape(q); d = Gather(d, [2,2]); m = Expand(-inf, d); m = Triangle(m, #1) upper=1;"
           "s = MatMul(q, k); s = Add(s, m);" WEIGH,
     "Shape Gather Gather Gather Range Add Unsqueeze Gather Expand Shape GreaterEqual Select Add "
     "BandedAttention"},
    {HEADS
     "d = Shape(q); d = Gather(d, [2]); c = const f32[1,1,4,4] 1 0 0 0 1 1 0 0 1 1 1 0 1 1 1 1;"
     "c = Slice(c, [0], d, [2]); c = Slice(c, [0], d, [3]); c = Equal(c, 0);"
     "s = MatMul(q, k); s = Select(c, -inf, s);" WEIGH,
     "Shape Gather Gather Slice Slice Slice Shape GreaterEqual Select GreaterEqual Select Add "
     "BandedAttention"},
    {HEADS "d = Shape(q); d = Gather(d, #2); j = Range(#0, d, #1); i = Unsqueeze(j, [1]);"
           "c = LessEqual(j, i); i = Sub(i, #2); w = Greater(j, i); c = And(c, w); c = Not(c);"
           "s = MatMul(q, k); s = Select(c, -3e38, s);" WEIGH,
     "Shape Gather Gather Range Unsqueeze Sub Min Add Shape Expand Min Add Shape GreaterEqual "
     "Select GreaterEqual Select Add BandedAttention"},
    /* A value outside the band is still multiplied by 0. */
    {"q = input f32[1,2,4]; v = const f32[1,2,2] 1 2 inf 4; m = const f32[2,2] 0 -inf 0 0;"
     "s = MatMul(q, q) transpose_b=1; s = Add(s, m); p = Softmax(s); y = MatMul(p, v);",
     "BandedAttention"},
    /* PyTorch's way to transpose the keys, after it has repeated heads whose length is a sum. */
    {"q = input f32[?,4,3,2]; o = input f32[?,2,?,2]; k = Concat(o, o) axis=2; d = Shape(o);"
     "b = Gather(d, [0]); t = Gather(d, [2]); t = Add(t, t); e = Concat(b, [2,2], t, [2]);"
     "k = Unsqueeze(k, [2]); k = Expand(k, e); e = Concat(b, [4], t, [2]); v = Reshape(k, e);"
     "d = Shape(v); t = Slice(d, [2], [3]); e = Concat([-1], t, [2]); k = Reshape(v, e);"
     "k = Transpose(k, [0,2,1]); b = Slice(d, [0], [2]); e = Concat(b, [2], t); k = Reshape(k, e);"
     "s = MatMul(q, k); p = Softmax(s); y = MatMul(p, v);",
     "Shape Gather Gather Add Concat Concat Div Div Concat Unsqueeze Expand Reshape Attention"},
    /* A score that two masks hide stays finite, and one that is NaN is hidden too. */
    {HEADS "c = const bool[3,3] 1 0 0 1 1 0 1 1 1; d = const bool[3] 0 0 1; s = MatMul(q, k);"
           "s = Select(c, s, -3.4e38); s = Select(d, s, -3.4e38);" WEIGH,
     "Attention"},
    {"q = input f32[1,3,1]; k = const f32[1,1,3] 1 nan inf; v = input f32[1,3,2];"
     "c = const bool[3] 0 1 1; s = MatMul(q, k); s = Select(c, -inf, s); p = Softmax(s);"
     "y = MatMul(p, v);",
     "Attention"},
    /* A row that is wholly masked has equal weights, or NaN. */
    {HEADS "m = const f32[3,1] -1e9 -inf 0; s = MatMul(q, k); s = Add(s, m);" WEIGH, "Attention"},
    {"q = input f32[2,3,4]; k = input f32[1,5,4]; v = input f32[1,5,2]; s = MatMul(q, k) "
     "transpose_b=1;"
     "p = Softmax(s); y = MatMul(p, v);",
     "Attention"},
    {"q = input f32[3,6,4]; k = input f32[5,6,4]; v = input f32[5,6,2]; m = input f32[2,1,1,5];"
     "q = Mul(q, 0.5); q = Transpose(q, [1,0,2]); k = Transpose(k, [1,2,0]); v = Transpose(v, "
     "[1,0,2]);"
     "s = MatMul(q, k); s = Reshape(s, [2,3,3,5]); s = Add(s, m); p = Softmax(s); p = Reshape(p, "
     "[6,3,5]);"
     "y = MatMul(p, v); y = Transpose(y, [1,0,2]);",
     "Expand Reshape Attention"},
    {HEADS "m = const f32[3,1] 0 -inf 0; s = MatMul(q, k); s = Add(s, m); p = Softmax(s); n = "
           "NotEqual(p, p);"
           "p = Select(n, 0, p); v = Log(v); y = MatMul(p, v); y = Transpose(y, [0,2,1,3]);",
     "Log BandedAttention"},
    {"q = input f32[?,6,3,4]; k = input f32[?,2,1,?,4]; v = input f32[?,2,1,?,5];"
     "k = Expand(k, [3,1,1]); k = Reshape(k, [0,6,-1,4]) copy_zeros=1; v = Expand(v, [3,1,1]);"
     "v = Reshape(v, [0,6,-1,5]) copy_zeros=1; s = MatMul(q, k) transpose_b=1; p = Softmax(s); y = "
     "MatMul(p, v);",
     "Squeeze Squeeze Attention"},
    {"q = input f32[2,3,4]; k = input f32[2,4,5]; v = input f32[2,5,2]; m = input f32[3,5];"
     "s = MatMul(q, k); s = Mul(s, 3); s = Div(s, 1.5); s = Tanh(s); s = Mul(s, 1.5);"
     "s = Add(s, m); p = Softmax(s); y = MatMul(p, v);",
     "Transpose BandedAttention"},
    {HEADS "m = input f32[3,1]; s = MatMul(q, k); s = Add(s, m); s = Tanh(s);" WEIGH},
    {HEADS "s = MatMul(q, k); p = Softmax(s) axis=2; y = MatMul(p, v);"},
    {HEADS "s = MatMul(q, k);" WEIGH "return y p;"},
    {HEADS "c = const bool[3] 1 0 1; s = MatMul(q, k); s = Select(c, s, -2);" WEIGH},
    {"q = input f32[1,3,4]; k = input f32[1,4,5]; v = input f32[1,5,2]; m = input f32[2,1,5];"
     "s = MatMul(q, k); s = Add(s, m); p = Softmax(s); y = MatMul(p, v);"},
};

#define HALVES "x = input f32[?,3,8]; a = Slice(x, [0], [4], [2]); b = Slice(x, [4], [99], [-1]);"
#define ANGLES(rows, second)                                                                       \
    "t = input f32[" rows ",4]; u = Abs(t); t = Concat(t, " second                                 \
    ") axis=-1; c = Cos(t); s = Sin(t);"
#define TURN(first, second)                                                                        \
    "n = Neg(" first "); h = Concat(n, " second                                                    \
    ") axis=2; h = Mul(s, h); y = Mul(x, c); y = Add(y, h);"
#define EVERY_OTHER(first, second)                                                                 \
    "a = Slice(x, [" first "], [8], [2], [2]); b = Slice(x, [" second "], [8], [2], [2]);"
#define PARTS                                                                                      \
    "c = input f32[3,4]; s = input f32[3,4]; p = Mul(a, c); q = Mul(b, s); l = Sub(p, q);"         \
    "p = Mul(a, s); q = Mul(c, b); r = Add(p, q);"
#define STACK(first, second)                                                                       \
    "f = Unsqueeze(" first ", [3]); g = Unsqueeze(" second ", [3]); y = Concat(f, g) axis=3;"

static const script_row rotary[] = {
    {HALVES ANGLES("3", "t") TURN("b", "a"), "Concat Cos Sin Rotary"},
    {HALVES ANGLES("?,1", "t") TURN("b", "a"), "Shape Slice Concat Concat Cos Sin Expand Rotary"},
    {HALVES "c = const f32[8] 1 2 3 4 1 2 3 4; s = const f32[8] 5 6 7 8 5 6 7 8;" TURN("b", "a"),
     "Rotary"},
    {"x = input f32[2,3,8]; c = input f32[3,4]; s = input f32[3,4]; a,b = Split(x) axis=2;"
     "p = Mul(a, c); q = Mul(b, s); l = Sub(p, q); p = Mul(a, s); q = Mul(c, b); r = Add(p, q);"
     "y = Concat(l, r) axis=-1;",
     "Rotary"},
    {HALVES ANGLES("3", "u") TURN("b", "a"), "Abs Concat Cos Sin Rotary"},
    {"x = input f32[?,3,8]; c = input f32[3,8]; s = input f32[3,8];" EVERY_OTHER(
         "0", "1") "n = Neg(b);" STACK("n",
                                       "a") "h = Reshape(y, [0,3,8]) copy_zeros=1; h = Mul(h, s);"
                                            "y = Mul(x, c); y = Add(y, h);",
     "Rotary"},
    {"x = input f32[?,3,8];" EVERY_OTHER("0", "1") PARTS STACK("l", "r"), "Rotary Reshape"},
    {"x = input f32[?,3,4,2]; a = Gather(x, #0) axis=3; b = Gather(x, #1) axis=3;" PARTS STACK("l",
                                                                                               "r"),
     "Reshape Rotary Reshape"},
    {"x = input f32[?,3,8];" EVERY_OTHER("1", "0") PARTS STACK("l", "r")},
    {"x = input f32[?,3,8];" EVERY_OTHER("0", "1") PARTS "y = Concat(l, r) axis=-1;"},
    {HALVES ANGLES("3", "t") TURN("a", "b")},
};

#define CODES "i = input i32[?,40,1]; i = Rem(i, r);"
#define TABLE "r = const i32[] 6; w = const f32[4,3] random; b = const f32[3] random;"
#define MATCH(numbers) "n = const i32[4] " numbers "; h = Equal(i, n); h = Cast(h) to=f32;"

static const script_row lookups[] = {
    {TABLE CODES MATCH("0 1 2 3") "y = MatMul(h, w); y = Add(y, b); y = Tanh(y);",
     "Rem Min Max Squeeze Gather"},
    {TABLE CODES "h = OneHot(i, #4, 1, 0); y = MatMul(h, w, b) activation=relu;",
     "Rem Min Max Gather"},
    {TABLE CODES MATCH("0 1 3 2") "y = MatMul(h, w);"},
    {TABLE CODES "h = OneHot(i, #4, 1, 0.5); y = MatMul(h, w);"},
    {TABLE CODES MATCH("0 1 2 3") "w = const f32[4,1] 1 inf 2 3; y = MatMul(h, w);"},
    {TABLE "i = input i32[2]; r = const i32[] 4; i = Rem(i, r); y = Gather(w, i); y = Tanh(y);"},
};

SCRIPT_TEST(lookups)
SCRIPT_TEST(activations)
SCRIPT_TEST(norms)
SCRIPT_TEST(softmax)
SCRIPT_TEST(attention)
SCRIPT_TEST(rotary)

START_TEST(a_spelled_atan2_is_right_on_the_axes) {
    const tn_model *model = script_model(ANGLE("3.1415927", "Greater(z, 0)"));
    const tn_shape *shapes[] = {&(tn_shape){1, {5}}, &(tn_shape){1, {5}}};
    const tn_compile_options options = {.input_shapes = shapes, .input_shape_count = 2};
    tn_executable *executable = test_compile(model, test_backends[_i], &options);
    test_set_input(executable, 0, "f32[5] 0 -1 -1 -0.0 1");
    test_set_input(executable, 1, "f32[5] 0 0 -0.0 1 0");
    test_assert_tensor(test_run(executable), "f32[5] 0 3.1415927 -3.1415927 1.5707964 0");
}
END_TEST

/* q, k, v and the mask. Three queries and more take another kernel on cpu. */
static const char *const broadcasts[][4] = {
    {"1,2,3,4", "3,2,5,4", "3,2,5,2", "1,1,1,5"},  {"3,2,3,4", "1,2,5,4", "3,2,5,2", "3,1,3,5"},
    {"3,2,1,4", "3,2,5,4", "1,1,5,2", "1,2,1,1"},  {"1,2,3,4", "1,2,5,4", "1,2,5,2", "3,1,1,5"},
    {"2,1,2,4", "2,3,5,4", "2,1,5,2", "1,1,1,5"},  {"2,1,3,4", "2,1,5,4", "2,1,5,2", "1,3,1,5"},
    {"2,2,1,4", "2,2,5,4", "2,2,5,2", "1,1,70,5"}, {"2,2,2,4", "2,2,1,4", "2,2,9,2", "1,1,1,9"},
    {"2,2,70,4", "2,2,1,4", "2,2,9,2", "1,1,1,9"}, {"1,2,3,4", "0,2,5,4", "1,2,5,2", "1,1,1,5"},
};

START_TEST(unknown_dimensions_of_attention_may_broadcast) {
    const tn_model *model = script_model(
        "q = input f32[?,?,?,4]; k = input f32[?,?,?,4]; v = input f32[?,?,?,2];"
        "m = input f32[?,?,?,?]; s = MatMul(q, k) transpose_b=1; s = Add(s, m); p = Softmax(s);"
        "y = MatMul(p, v);");
    tn_executable *raised = test_compile(model, test_backends[_i], NULL);
    tn_executable *original = script_compile(model, "all");
    ck_assert_str_eq(script_operators(raised), "Attention");
    for (size_t row = 0; row < TN_LENGTH(broadcasts); row++) {
        for (size_t i = 0; i < 4; i++) {
            const tn_tensor *operand =
                test_tensor(test_format("f32[%s] random", broadcasts[row][i]));
            ASSERT_OK(tn_tensor_copy(tn_executable_input(raised, i), operand, &test_error));
            ASSERT_OK(tn_tensor_copy(tn_executable_input(original, i), operand, &test_error));
        }
        test_assert_same(test_run(raised), test_run(original), 1e-5);
    }
}
END_TEST

TEST_SUITE(raise) {
    SCRIPT_ADD(activations);
    test_add_for_each_backend(tests, a_spelled_atan2_is_right_on_the_axes);
    SCRIPT_ADD(norms);
    SCRIPT_ADD(softmax);
    SCRIPT_ADD(attention);
    test_add_for_each_backend(tests, unknown_dimensions_of_attention_may_broadcast);
    SCRIPT_ADD(rotary);
    SCRIPT_ADD(lookups);
}
