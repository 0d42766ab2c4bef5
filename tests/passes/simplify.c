/* The passes that fold, drop and merge. */
#include "script.h"

#define X "x = input f32[2,3,4];"
#define DYNAMIC "x = input f32[?,?,6]; s = Shape(x); b = Gather(s, [0]); n = Gather(s, [1]);"
#define FLAG "c = Reduce(x) kind=mean; c = Greater(c, 0);"
#define BRANCHES                                                                                   \
    "yes = graph; a = input f32[2,3,4]; k = input f32[]; k = Exp(k); r = Mul(a, k); return r; "    \
    "end;"                                                                                         \
    "no = graph; a = input f32[2,3,4]; k = input f32[]; r = Neg(a); return r; end;"

static const script_row dead_code[] = {
    {X "a = Exp(x); b = Neg(a); y = Abs(x);", "Abs"},
    {X BRANCHES FLAG "u = If(c, x, 2) then_branch=yes else_branch=no; y = Abs(x);", "Abs"},
    {X "v = variable f32[2,3,4]; y = ReadVariable() variable=v;"
       "a = Add(x, y); WriteVariable(a) variable=v; return y;"},
};

static const script_row constants[] = {
    {X "h = const f16[4] 1 2 3 0.5; w = Cast(h) to=f32; w = Sqrt(w); y = Pow(x, w);", "Pow"},
    {X "w = const f32[12] random; w = Reshape(w, [4,3]); w = Transpose(w); y = Max(x, w);", "Max"},
    {X "w = const i8[4] {0.5@1} random; w = Dequantize(w); y = Max(x, w);", "Max"},
    {"w = Expand(0.5, [300,300]); y = Reduce(w) kind=max; x = input f32[2]; y = Pow(x, y);", "Pow"},
};

static const script_row shapes[] = {
    {X "s = Shape(x); s = Slice(s, [1], [3]); t = Concat(s, [-1]); y = Reshape(x, t);", "Reshape"},
    {DYNAMIC "t = Concat(b, n, [2,3]); y = Reshape(x, t);", "Reshape"},
    {DYNAMIC "e = Exp(x); t = Concat(b, [-1,2,3]); y = Reshape(e, t);", "Exp Reshape"},
    {DYNAMIC "m = Mul(b, n); t = Concat(m, [6]); y = Reshape(x, t);", "Reshape"},
    {"x = input f32[?,6]; s = Shape(x); k = Gather(s, #-1); k = Cast(k) to=f32; y = Pow(x, k);",
     "Pow"},
    {"x = input f32[0,?,6]; s = Shape(x); n = Gather(s, [1]); t = Concat([0,2], n, [3]); y = "
     "Reshape(x, t) copy_zeros=1;",
     "Reshape"},
    {DYNAMIC "u = Unsqueeze(x, [1]); t = Concat(b, [2], n, [-1]); e = Equal(t, #-1); t = Select(e, "
             "#1, t); y = Expand(u, t);",
     "Unsqueeze Expand"},
    {DYNAMIC "t = Concat(n, b, [6]); y = Reshape(x, t);"},
    /* Nothing says that another value's length is what -1 would leave. */
    {"x = input f32[?,6]; z = input f32[?]; s = Shape(z); t = Concat(s, [2,3]); y = Reshape(x, "
     "t);"},
};

static const script_row control[] = {
    {X BRANCHES "c = const bool[] 1; y = If(c, x, 2) then_branch=yes else_branch=no;", "Mul"},
    {X BRANCHES "s = Shape(x); n = Gather(s, #0); c = Equal(n, #5);"
                "y = If(c, x, 2) then_branch=yes else_branch=no;",
     "Neg"},
    {X BRANCHES FLAG "y = If(c, x, 2) then_branch=yes else_branch=no;",
     "Reduce Greater If Mul Neg"},
    {X "test = graph; k = input f32[]; i = input i64[]; a = input f32[2,3,4]; u = input f32[2,3,4];"
       "t = Less(i, #3); return t; end;"
       "step = graph; k = input f32[]; i = input i64[]; a = input f32[2,3,4]; u = input f32[2,3,4];"
       "j = Add(i, #1); e = Exp(k); m = Mul(a, e); m = Sub(m, u); return k j m u; end;"
       "k,i,a,u = While(0.25, #0, x, x) condition=test body=step; z = Max(a, u); return k i z;",
     "While Less Add Mul Sub Max"},
};

static const script_row movement[] = {
    {X "a = Identity(x); a = Reshape(a, [2,3,4]); a = Transpose(a, [0,1,2]); a = Concat(a);"
       "a = Slice(a, [0], [9], [1]); p = const i32[3,2] 0; a = Pad(a, p); a = Tile(a, [1,1,1]);"
       "a = Expand(a, [3,1]); y = Exp(a);",
     "Exp"},
    {X "a = Reshape(x, [6,4]); a = Unsqueeze(a, [0]); y = Reshape(a, [4,6]);", "Reshape"},
    {"x = input f32[?,?,4]; a = Unsqueeze(x, [1]); a = Squeeze(a, [1]); y = Exp(a);", "Exp"},
    {X "a = Transpose(x, [1,2,0]); y = Transpose(a, [1,2,0]);", "Transpose"},
    {"x = input f32[?,1,1,4]; y = Transpose(x, [0,3,1,2]);", "Reshape"},
    {X "a = Bitcast(x) to=i32; a = Bitcast(a) to=f32; y = Exp(a);", "Exp"},
    {X "e = const f32[2,0,4]; a = Concat(e, x) axis=1; y = Exp(a);", "Exp"},
    {"x = input f32[3,1,4]; y = Reduce(x, [1]) kind=mean;", "Squeeze"},
    {"x = input f32[1,4]; y = Gather(x, #0);", "Reshape"},
    {X "a = Concat(x, x) axis=2; y = Concat(x, a, x) axis=-1;", "Concat"},
    {DYNAMIC "m = Reduce(x, [2]); m = Unsqueeze(m, [2]); t = Concat(b, n, [1]); y = Expand(m, t);",
     "Reduce Unsqueeze"},
    {"x = input f32[?,1,?]; y = Transpose(x, [0,2,1]);", "Squeeze Unsqueeze"},
    {DYNAMIC "m = Reduce(x, [0]) keep_dims=1; y = Expand(m, s);"},
    {X "a = Concat(x, x) axis=2; b = Concat(x, x) axis=2; y = Concat(a, b) axis=1;"},
    {"x = input f32[?,2]; a = Reshape(x, [-1,4]); y = Reshape(a, [-1]);"},
    {X "y = Slice(x, [-1], [-9], [1], [-1]);"},
    {"x = input f32[?,4]; y = Slice(x, [0], [1]);"},
    {"x = input f32[?,4]; y = Expand(x, [3,1,1]);"},
    {X "p = const i32[3,2] 0 0 1 -1 0 0; y = Pad(x, p);"},
    {"x = input i8[4] {0.5@0}; y = Concat(x) => i8[] {0.25@1};"},
};

static const script_row arithmetic[] = {
    {X "a = Mul(1, x); a = Div(a, 1); a = Sub(a, 0); a = Cast(a) to=f32; y = Exp(a);", "Exp"},
    {X "a = Pow(x, 2); a = Pow(a, 0.5); y = Div(1, a);", "Square Rsqrt"},
    {X "a = Max(x, -0.5); y = Min(a, 0.25);", "Clip"},
    {X "a = Cast(x) to=f64; a = Cast(a) to=f32; y = Exp(a);", "Exp"},
    {X "z = input f32[4]; e = Expand(z, [2,3,4]); y = Sub(x, e);", "Sub"},
    {X "z = input f32[4]; d = Sub(x, z); y = Mul(d, d);", "SquaredDifference"},
    {X "a = Cast(x) to=f16; y = Cast(a) to=f32;"},
    {X "a = Mul(x, x); a = Reduce(a, [2]) kind=mean; a = Add(a, 1e-5); y = Pow(a, -0.5);",
     "Square Reduce Add Rsqrt"},
    {X "y = Pow(x, -0.5);"},
    {X "a = Relu(x); y = Pow(a, 0.5);"},
    {X "y = Sub(0, x);"},
    {X "y = Mul(x, 0);"},
    {X "k = const f32[1,1,1,1] 1; y = Mul(x, k);"},
    {X "y = Mul(x, 1) activation=relu;"},
    {X "a = Max(x, 0.5); y = Min(a, 0.25);", "Clip Clip"},
    {"x = input i8[9] {0.5@0}; k = const i8[] {1@0} 1; y = Mul(x, k) => i8[] {0.5@0};"},
};

static const script_row common[] = {
    {X "a = Reduce(x, [1]); a = Exp(a); b = Reduce(x, [1]); b = Exp(b); y = Max(a, b);",
     "Reduce Exp Max"},
    {X "a = Reduce(x, [1]) keep_dims=1; b = Reduce(x, [2]) keep_dims=1; y = Max(a, b);"},
    {X "a = Reduce(x) kind=max; b = Reduce(x) kind=min; y = Sub(a, b);"},
    {X "a = Quantize(x) -> i8[] {0.1@0}; b = Quantize(x) -> i8[] {0.2@0}; return a b;"},
};

static const script_row state[] = {
    {X "u = variable f32[2,3,4]; v = variable f32[2,3,4];"
       "a = ReadVariable() variable=u; a = Add(a, x); WriteVariable(a) variable=u;"
       "b = ReadVariable() variable=v; y = Max(a, b); WriteVariable(y) variable=v; return y;",
     "ReadVariable ReadVariable Add Max WriteVariable WriteVariable"},
    {X "u = variable f32[2,3,4]; a = ReadVariable() variable=u; a = Add(a, x);"
       "WriteVariable(a) variable=u; b = ReadVariable() variable=u; y = Exp(b);"},
};

SCRIPT_TEST(dead_code)
SCRIPT_TEST(constants)
SCRIPT_TEST(shapes)
SCRIPT_TEST(control)
SCRIPT_TEST(movement)
SCRIPT_TEST(arithmetic)
SCRIPT_TEST(common)
SCRIPT_TEST(state)

TEST_SUITE(simplify) {
    SCRIPT_ADD(dead_code);
    SCRIPT_ADD(constants);
    SCRIPT_ADD(shapes);
    SCRIPT_ADD(control);
    SCRIPT_ADD(movement);
    SCRIPT_ADD(arithmetic);
    SCRIPT_ADD(common);
    SCRIPT_ADD(state);
}
