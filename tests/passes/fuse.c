/* The passes by which layers absorb their neighbours. */
#include "script.h"

#define IMAGE "x = input f32[?,6,6,4]; w = const f32[6,3,3,4] random;"
#define CHANNELS "k = const f32[6] random 0.5 2; b = const f32[1,6] random;"
#define NORMALIZE "y = Sub(y, b); y = Div(y, k); y = Mul(k, y); y = Add(y, b);"
#define DENSE "x = input f32[3,4]; w = const f32[4,6] random;" CHANNELS

static const script_row affine[] = {
    {IMAGE CHANNELS "y = Conv(x, w);" NORMALIZE, "Conv"},
    {IMAGE CHANNELS
     "f = const f32[3,3,2,6] random; y = Conv(x, f, k) groups=2 filter_layout=hwio; y = Mul(y, k);",
     "Conv"},
    {IMAGE CHANNELS "f = const f32[4,3,2,2] random; y = ConvTranspose(x, f) groups=2 "
                    "filter_layout=iohw; y = Mul(y, k);",
     "ConvTranspose"},
    {DENSE "y = MatMul(x, w);" NORMALIZE "y = Sub(0.5, y) activation=relu;", "MatMul"},
    {DENSE "f = const f32[6,4] random; y = MatMul(x, f) transpose_b=1; y = Mul(y, k);", "MatMul"},
    {DENSE "y = MatMul(x, w); y = Reshape(y, [3,1,6]); y = Add(y, k);", "MatMul Reshape"},
    {CHANNELS "x = input f32[3,6]; y = Mul(x, k); y = Add(y, b); y = Mul(y, b); y = Add(y, k);",
     "Mul Add"},
    {IMAGE "y = Conv(x, w); y = Neg(y);", "Conv"},
    {DENSE "z = input f32[3,6]; y = MatMul(x, w); y = Add(z, y); y = Add(y, k) activation=relu;",
     "MatMul Add"},
    {DENSE "y = MatMul(x, w) activation=relu; y = Add(y, k);"},
    {DENSE "p = MatMul(x, w); y = Add(p, k); return p y;"},
    {DENSE "r = const f32[3,1] random; y = MatMul(x, w); y = Mul(y, r);"},
    {DENSE "r = const f32[3] random; y = MatMul(x, w); y = Reshape(y, [6,3]); y = Mul(y, r);"},
    {DENSE "y = MatMul(x, w); y = Div(k, y);"},
    /* Adding 1.5 * 2^23 and taking it off again rounds to a whole number. */
    {DENSE "y = MatMul(x, w); y = Add(y, 12582912); y = Sub(y, 12582912);"},
    {DENSE "y = Mul(x, 9); y = Add(y, 12582912); y = Add(y, -12582912);"},
    {DENSE "y = MatMul(x, w); y = Mul(y, 1e-30);"},
    {DENSE "i = const f32[] inf; y = MatMul(x, w); y = Mul(y, i);"},
};

static const script_row epilogues[] = {
    {IMAGE "y = Conv(x, w); y = Relu(y);", "Conv"},
    {IMAGE "y = Conv(x, w); y = Max(y, 0); y = Min(y, 6);", "Conv"},
    {DENSE "y = MatMul(x, w); y = Reshape(y, [18]); y = Clip(y) min=-1 max=1;", "MatMul Reshape"},
    {"a = input f32[9]; b = input f32[9]; y = Add(a, b); y = Relu(y);", "Add"},
    {DENSE
     "z = input f32[9,2]; y = MatMul(x, w); y = Reshape(y, [9,2]); y = Add(z, y); y = Tanh(y);",
     "MatMul Reshape Add Reshape Tanh"},
    {DENSE "y = MatMul(x, w); y = Reshape(y, [9,2]); y = Tanh(y);", "MatMul Tanh Reshape"},
    {IMAGE "y = Conv(x, w); y = Clip(y) min=0 max=2;"},
    {IMAGE "c = Conv(x, w); y = Relu(c); return c y;"},
    {"a = input i8[9] {0.5@0}; y = Add(a, a) => i8[] {1@0}; y = Relu(y) => i8[] {0.5@-128};"},
};

#define PADS "p = const i32[4,2] 0 0 1 0 1 2 0 0;"
#define BYTES "x = input i8[1,6,6,4] {0.02@5}; w = const i8[6,3,3,4] {0.01@0} random;"
#define SPREAD                                                                                     \
    "p = const i32[2,2] 2 2 2 4; c = const i32[2,2] 0 0 0 2; y = SpaceToBatch(x, [2,2], p);"

static const script_row windows[] = {
    {IMAGE PADS "y = Pad(x, p); y = Conv(y, w) strides=[2,2] pads=[1,1,0,0];", "Conv"},
    {BYTES PADS "y = Pad(x, p); y = Conv(y, w) => i8[] {0.1@0};", "Conv"},
    {IMAGE PADS "y = Relu(x); y = Pad(y, p); y = Pool(y) kernel=[3,3] strides=[2,2];", "Relu Pool"},
    {IMAGE SPREAD "y = Conv(y, w); y = BatchToSpace(y, [2,2], c);", "Conv"},
    {BYTES SPREAD "y = Conv(y, w) => i8[] {0.1@0}; y = BatchToSpace(y, [2,2], c);", "Conv"},
    {"x = input f32[?,4,?,5]; w = const f32[6,3,3,4] random; p = const i32[4,2] 0 0 0 0 1 0 2 1;"
     "y = Pad(x, p); y = Transpose(y, [0,2,3,1]); y = Conv(y, w);",
     "Transpose Conv"},
    {"x = input f32[?,1,9]; w = const f32[2,1,4,1] random; p = const i32[3,2] 0 0 0 0 3 2;"
     "y = Pad(x, p); y = Reshape(y, [-1,1,14,1]); y = Conv(y, w);",
     "Reshape Conv"},
    {"x = input f32[1,10]; w = const f32[2,2,3,1] random; p = const i32[2,2] 0 0 1 1;"
     "y = Pad(x, p); y = Reshape(y, [1,3,4,1]); y = Conv(y, w);"},
    {IMAGE PADS "y = Pad(x, p, 1); y = Conv(y, w);"},
    {IMAGE PADS "y = Pad(x, p) mode=reflect; y = Conv(y, w);"},
    {IMAGE PADS "y = Pad(x, p); y = Pool(y) kernel=[3,3];"},
    {BYTES PADS "z = const i8[] 0; y = Pad(x, p, z); y = Conv(y, w) => i8[] {0.1@0};"},
    {IMAGE SPREAD "y = Conv(y, w) padding=same; y = BatchToSpace(y, [2,2], c);"},
};

static const script_row hybrid[] = {
    {"x = input f32[2,4]; w = const i8[4,3] {axis=1 0.01 0.02 0.03} random; w = Dequantize(w);"
     "y = MatMul(x, w); y = Mul(y, 3);",
     "MatMul Mul"},
    {"x = input f32[1,4,4,2]; w = const u8[3,2,2,2] {0.01@128} random; w = Dequantize(w);"
     "y = Conv(x, w); y = Mul(y, 3);",
     "Conv Mul"},
};

#define REAL "q = input u8[1,6,6,4] {0.02@120}; x = Dequantize(q);"
#define FILTER                                                                                     \
    "w = const i8[2,3,3,4] {axis=0 0.01 0.02} random; w = Dequantize(w);"                          \
    "b = const i32[2] {axis=0 0.0002 0.0004} 900 -700; b = Dequantize(b);"
/* Results are compared as real numbers, so that the tolerance can allow one step. */
#define AGAIN "y = Quantize(y) -> u8[] {0.125@100}; y = Dequantize(y);"
#define ONE_STEP 0.125
#define WORDS "q = input u16[1,6,6,4] {1e-4@32768}; x = Dequantize(q);"
#define WORDS_AGAIN "y = Quantize(y) -> u16[] {1e-3@32768}; y = Dequantize(y);"

static const script_row quantized[] = {
    {REAL FILTER "y = Conv(x, w, b);" AGAIN, "Conv Dequantize", ONE_STEP},
    {REAL FILTER "y = Transpose(x, [0,2,1,3]); y = Conv(y, w, b); y = Relu(y);" AGAIN,
     "Transpose Conv Dequantize", ONE_STEP},
    {REAL "w = const u8[4,3] {0.01@130} random; w = Dequantize(w); b = const f32[3] random;"
          "y = MatMul(x, w); y = Add(y, b);" AGAIN,
     "MatMul Dequantize", ONE_STEP},
    {REAL "k = const u8[4] {0.01@7} random; k = Dequantize(k); y = Add(x, k);" AGAIN,
     "Add Dequantize", ONE_STEP},
    {REAL "p = input u8[4] {0.01@7}; k = Dequantize(p); y = Mul(x, k);" AGAIN, "Mul Dequantize",
     ONE_STEP},
    {REAL "y = Concat(x, x) axis=3;" AGAIN, "Concat Dequantize", ONE_STEP},
    {REAL "y = Pool(x) kernel=[2,2] kind=average;" AGAIN, "Pool Dequantize", ONE_STEP},
    {REAL "y = Reduce(x, [1,2]) kind=mean;" AGAIN, "Reduce Dequantize", ONE_STEP},
    {REAL "w = const i8[2,1,1,4] {axis=0 0.01 1e-7} 5 6 7 8 1 0 -1 1; w = Dequantize(w);"
          "b = const f32[2] 0.5 4; y = Conv(x, w, b);" AGAIN,
     "Conv Dequantize", ONE_STEP},
    {REAL "w = const i8[1,1,1,4] {1e-7@0} 1; w = Dequantize(w); b = const f32[1] 5; y = Conv(x, w, "
          "b);" AGAIN},
    /* The bias is finer than the product of the scales, whose steps are many of the output's. */
    {"q = input u8[6,4] {1@128}; x = Dequantize(q); w = const i8[4,3] {0.8@0} 0; w = Dequantize(w);"
     "b = const f32[3] 0.3 -0.38 1.1; y = MatMul(x, w, b);" AGAIN},
    {WORDS FILTER "y = Conv(x, w, b); y = Relu(y);" WORDS_AGAIN, "Conv Dequantize", 1.5e-3},
    {WORDS "y = Add(x, x); y = Clip(y) min=-33 max=33;" WORDS_AGAIN, "Add Dequantize", 1.5e-3},
    {WORDS "y = MatMul(x, x) transpose_b=1;" WORDS_AGAIN},
    {REAL "y = Reduce(x, [1,2]) kind=mean keep_dims=1; y = Reshape(y, [1,4]);" AGAIN,
     "Reduce Reshape Dequantize", ONE_STEP},
    {REAL "y = Softmax(x);" AGAIN, "Softmax Dequantize", ONE_STEP},
    {WORDS "y = Softmax(x);" WORDS_AGAIN},
    {REAL "y = Tanh(x);" AGAIN, "Tanh Dequantize", ONE_STEP},
    {REAL "y = Pool(x) kernel=[2,2]; y = Reshape(y, [-1]); y = Quantize(y) -> u8[] {0.02@120};",
     "Pool Reshape"},
    {REAL "y = Clip(x) min=0 max=6; y = Quantize(y) -> u8[] {0.02@0};", "Quantize"},
    {REAL FILTER "y = Conv(x, w, b); y = Quantize(y) => u8[] {0.125@100};"},
    {REAL "z = input f32[4]; y = Add(x, z);" AGAIN},
    {REAL "w = const i8[4,2] {axis=0 0.01 0.02 0.03 0.04} random; w = Dequantize(w); y = MatMul(x, "
          "w);" AGAIN},
};

#define SMALL "x = input f32[?,3,4,4]; w = const f32[6,1,1,4] random; b = const f32[6] random;"

static const script_row upsampling[] = {
    {SMALL "y = Resize(x, [6,9]) axes=[1,2] mode=linear; y = Conv(y, w, b); y = Relu(y);",
     "Conv Resize Relu"},
    {SMALL "k = const f32[4] 1 2 2 1; y = Resize(x, _, k) mode=cubic; y = Conv(y, w, b);",
     "Conv Resize"},
    {SMALL "k = const f32[4] 1 2 2 1.2; y = Resize(x, _, k) mode=linear; y = Conv(y, w, b);"},
    {SMALL "b = const f32[6] inf; y = Resize(x, [6,9]) axes=[1,2] mode=cubic; y = Conv(y, w, b);"},
    {SMALL "y = Resize(x, [2,2]) axes=[1,2]; y = Conv(y, w, b);"},
    {SMALL "y = Resize(x, [6,8]) axes=[1,2]; y = Conv(y, w, b) pads=[1,0,0,0];"},
};

#define LAST "y = Transpose(x, [0,2,3,1]);"
#define FIRST "y = Transpose(y, [0,3,1,2]);"

static const script_row planes[] = {
    {"x = input f32[?,3,9,8];" LAST
     "y = Pool(y) kernel=[3,2] strides=[2,3] pads=[1,0,0,1] kind=average ceil_mode=1;" FIRST,
     "Unsqueeze Pool Squeeze"},
    {"x = input f32[2,9,130]; y = Transpose(x, [0,2,1]); y = Pool(y) kernel=[7] dilations=[2] "
     "padding=same; y = Transpose(y, [0,2,1]);",
     "Unsqueeze Pool Squeeze"},
    {"x = input f32[1,16,9,8];" LAST "y = Pool(y) kernel=[3,3];" FIRST},
    {"x = input f32[1,3,9,8];" LAST "y = Pool(y) kernel=[3,3]; y = Transpose(y, [0,3,2,1]);"},
};

SCRIPT_TEST(planes)
SCRIPT_TEST(upsampling)
SCRIPT_TEST(affine)
SCRIPT_TEST(epilogues)
SCRIPT_TEST(windows)
SCRIPT_TEST(hybrid)
SCRIPT_TEST(quantized)

TEST_SUITE(fuse) {
    SCRIPT_ADD(affine);
    SCRIPT_ADD(epilogues);
    SCRIPT_ADD(windows);
    SCRIPT_ADD(hybrid);
    SCRIPT_ADD(quantized);
    SCRIPT_ADD(upsampling);
    SCRIPT_ADD(planes);
}
