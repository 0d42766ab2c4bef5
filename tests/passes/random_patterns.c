/* The forms that passes and fusions look for, as scripts with choices. In them,
 *
 *     %0 to %3       are the dimensions of x
 *     %S %T %W       are lengths drawn for this use; W may fill a vector and leave a tail
 *     %P %+          are a wide padding, and S + P
 *     $(a|b)         is any of its parts
 *     ~(a|b)         is usually the first, and the others are near misses
 *
 * A rule that is added to a pass or to a backend should get its form here. */
#include "random.h"

#include <stdio.h>

#define CLAMP                                                                                      \
    "$(||y = Relu(y);|y = Clip(y) min=~(0|-1|1) max=~(6|1|0.5);|y = Max(y, 0); y = Min(y, 6);)"
#define BY_CHANNEL(channels)                                                                       \
    "k = const f32[$(" channels "|" channels "|1," channels "|)] random 0.5 2;"                    \
    "y = $(Add(y, k)|Sub(y, k)|Sub(k, y)|Mul(k, y)|Div(y, k)|Neg(y));"
#define EPILOGUE(channels)                                                                         \
    "$(|" BY_CHANNEL(channels) "|" BY_CHANNEL(channels)                                            \
        BY_CHANNEL(channels) ")" CLAMP "$(|||y = Tanh(y);|g = Sigmoid(y); y = Mul(y, g);|y = "     \
                             "HardSwish(y);|y = Gelu(y);)"
/* Weights that are f32, or dequantized from bytes. */
#define WEIGHTS(shape)                                                                             \
    "$(w = const f32[" shape "] random;|w = const f32[" shape "] random;"                          \
    "|w = const $(i8[" shape "] {0.01@0}|u8[" shape "] {0.01@120}) random; w = Dequantize(w);)"
#define MEAN(of) "Reduce(" of ", ~(a|[-1]|[0])) kind=~(mean|sum|max) keep_dims=1;"
#define AXES "a = const $(i64[1] 2|i64[1] -1|i64[2] 1 2|i64[1] 1|i64[2] 0 2);"
#define EPSILON "v = Add(v, ~(1e-3|0|-1e-3|1));"
#define LOWEST "$(-3.4028235e38|-3.4028235e38|-inf|-1e30|-1e9|-1e4)"
#define MASK_SHAPE "$(%S,%T|%T|%S,1|%0,1,1,%T|%0,1,%S,%T|1,%1,%S,%T)"
#define CONDITION "c = $(input bool[" MASK_SHAPE "]|const bool[" MASK_SHAPE "] random);"
#define SCORING                                                                                    \
    "$(|s = $(Mul|Div)(s, ~(0.5|3|-2));"                                                           \
    "|" CONDITION "s = $(Select(c, s, " LOWEST ")|Select(c, " LOWEST ", s));"                      \
    "|" CONDITION "s = Select(c, s, " LOWEST ");"                                                  \
    "|" CONDITION "m = Select(c, 0, " LOWEST "); s = Add(s, m);"                                   \
    "|m = input f32[" MASK_SHAPE "]; s = Add(m, s);)"
/* Through a quantized type, as ONNX writes it. */
#define STEPS(of, type) of " = Quantize(" of ") -> " type "; " of " = Dequantize(" of ");"
#define BYTE "u8[] {$(0.01|0.02|0.004|0.5)@$(0|128|120|255)}"
#define SIGNED_BYTE "i8[] {$(0.01|0.03|1)@$(0|-128|5)}"
#define WORD "u16[] {$(1e-4|3e-5|0.01)@$(0|32768)}"
#define SMALL_WEIGHTS(shape)                                                                       \
    "w = const i8[" shape                                                                          \
    "] {$(0.01|0.8|1e-7)@~(0|3)} random $(-127 127|-1 1); w = Dequantize(w);"                      \
    "b = const f32[%W] random;"
#define QUANTIZED_GROUP(type)                                                                      \
    "y = Identity(x);" STEPS("y", type) "z = input f32[%0,%1,%2,%3];" STEPS(                       \
        "z",                                                                                       \
        type) "$(" SMALL_WEIGHTS("%3,%W") "y = MatMul(y, w$(|, b));"                               \
                                          "|" SMALL_WEIGHTS(                                       \
                                              "%W,$(1,1|3,3),%3") "y = Conv(y, w$(|, b)) "         \
                                                                  "padding=same;"                  \
                                                                  "|y = MatMul(y, z) "             \
                                                                  "transpose_b=1;|y = "            \
                                                                  "$(Add|Sub|Mul|Div|Max)(y, z);"  \
                                                                  "|y = Concat(y, z) "             \
                                                                  "axis=$(1|3);|y = Softmax(y) "   \
                                                                  "axis=$(-1|1);"                  \
                                                                  "|y = "                          \
                                                                  "$(Sigmoid|Tanh|Sqrt|Exp|"       \
                                                                  "HardSwish|Gelu|LeakyRelu)(y);"  \
                                                                  "|y = Pool(y) kernel=[2,2] "     \
                                                                  "padding=same "                  \
                                                                  "kind=$(max|average);"           \
                                                                  "|y = Reduce(y, [1,2]) "         \
                                                                  "kind=~(mean|sum) "              \
                                                                  "keep_dims=1;|y = Transpose(y, " \
                                                                  "[0,3,1,2]);"                    \
                                                                  "|p = const i32[4,2] 0 0 1 0 0 " \
                                                                  "1 0 0; y = Pad(y, p~(|, 0|, "   \
                                                                  "1));)"                          \
                                                                  "$(||y = Relu(y);|y = Clip(y) "  \
                                                                  "min=0 max=$(6|1);|y = "         \
                                                                  "Unsqueeze(y, [0]);)" STEPS(     \
                                                                      "y", type)

typedef struct form {
    int32_t rank; /* of x; 0 for any */
    const char *script;
} form;

/* clang-format off */
static const form forms[] = {
    /* Arithmetic */
    {0, "y = $(Identity(x)|Square(x)|Relu(x)|Neg(x)); $(|y = Add(y, $(0|-0.0|1e-3));)"
        "y = Pow(y, $(0.5|-0.5|0.5|-0.5|2|3|-1|1|0));"},
    {0, "y = $(Add|Sub|Mul|Div|Max|Min)(x, $(0|-0.0|1|-1|4|0.1)); y = $(Div(1, y)|Mul(y, y)|Sqrt(y));"
        "$(|y = Reciprocal(y);)" CLAMP CLAMP},
    {0, "y = Cast(x) to=$(f64|f16|i32|bool|i8); y = Cast(y) to=$(f64|i64|f32); y = Cast(y) to=f32;"},
    {2, "y = Mul(x, 3); y = Add(y, $(0.5|12582912));" BY_CHANNEL("%1") "$(|y = Add(y, -12582912);)"},
    {2, "z = input f32[%1]; e = Expand(z, [%0,%1]); y = $(Sub|Mul)(x, e); y = Square(y);"},
    /* Activations */
    {0, "g = $(Div(x, ~(1.4142135|1.4))|Mul(x, 0.70710678)); g = Erf(g); g = Add(g, ~(1|0.9));"
        "$(y = Mul(x, g); y = Mul(y, ~(0.5|1));|h = Mul(x, 0.5); y = Mul(h, g);)"},
    {0, "c = Pow(x, ~(3|2)); c = Mul(c, ~(0.044715|0.04)); c = Add(x, c); c = Mul(c, 0.7978846);"
        "g = Tanh(c); g = Add(g, 1); h = Mul(x, 0.5); y = Mul(h, g);"},
    {0, "g = ~(Identity(x)|Mul(x, 1.702)); g = $(Sigmoid(g)|HardSigmoid(g) alpha=~(0.16666667|0.2));"
        "y = Mul(g, x);"},
    {0, "h = Mul(x, 4); g = Add(h, ~(3|2)); g = Clip(g) min=~(0|-1) max=~(6|5); $(|g = Mul(h, g);)"
        "y = $(Div(g, 6)|Mul(g, 0.16666667));"},
    {0, "g = Mul(x, ~(0.1|1.5|-0.1|0)); y = Max(g, x);"},
    {2, "z = input f32[%0,%1]; a = Div(z, x); a = Atan(a); p = Add(a, ~(3.1415927|3.1));"
        "n = Sub(a, 3.1415927); c = ~(Greater|GreaterEqual|Less)(~(z|x), 0); l = Select(c, p, n);"
        "c = ~(Less|LessEqual|Greater)(x, ~(0|0.5)); y = Select(c, l, a);"},
    /* Norms and softmax */
    {3, AXES "m = " MEAN("x") "d = Sub(x, m); v = $(Pow(d, 2)|Mul(d, d)); v = " MEAN("v") EPSILON
        "$(v = $(Sqrt(v)|Pow(v, 0.5)); y = Div(d, v);|v = $(Rsqrt(v)|Pow(v, -0.5)); y = Mul(d, v);)"
        EPILOGUE("%2")},
    {3, AXES "m = " MEAN("x") "v = SquaredDifference(x, m); v = " MEAN("v") EPSILON
        "g = const f32[%2] random; i = Rsqrt(v); i = Mul(i, g); p = Mul(x, i); o = Mul(m, i);"
        "b = const f32[~(%2|%1,1)] random; o = ~(Sub|Add)(b, o); y = Add(p, o);"},
    {3, AXES "m = " MEAN("x") "s = Square(x); s = " MEAN("s") "q = Square(m); v = Sub(s, q);"
        "v = Max(v, 0);" EPSILON "i = Rsqrt(v); d = Sub(x, m); y = Mul(d, i);"},
    {3, AXES "v = Square(x); v = " MEAN("v") EPSILON "v = $(Rsqrt(v)|Pow(v, -0.5)); y = Mul(x, v);"
        EPILOGUE("%2")},
    {3, "c = Concat(x, x) axis=1; y = Reshape(c, [0,2,-1]) copy_zeros=1; y = Transpose(y, [0,2,1]);"
        "y = GroupNorm(y) epsilon=0.01; y = Transpose(y, [0,2,1]); s = Shape(c); y = Reshape(y, s);"
        "y = Reshape(y, [%0,-1,%2]);"},
    {3, AXES "m = Reduce(x, a) kind=~(max|min) keep_dims=1; e = Sub(x, m); e = Exp(e);"
        "s = Reduce(e, ~(a|[1])) keep_dims=1; y = Div(e, s);"},
    /* Attention */
    {4, "q = input f32[%0,%S,%1,%3]; q = Transpose(q, [0,2,1,3]); $(|q = Mul(q, 0.7);)"
        "k = input f32[%0,%T,%1,%3]; k = Transpose(k, [0,2,3,1]); s = MatMul(q, k);"
        SCORING SCORING "p = Softmax(s) axis=~(-1|2);"
        "~(|n = NotEqual(p, p); p = Select(n, 0, p);) v = input f32[%0,%T,%1,%W];"
        "v = Transpose(v, [0,2,1,3]); y = MatMul(p, v); y = Transpose(y, [0,2,1,3]);"},
    {4, "q = input f32[%0,%1,%S,%3]; k = input f32[%0,$(%1|1),%T,%3]; s = MatMul(q, k) transpose_b=1;"
        SCORING SCORING SCORING "p = Softmax(s); v = input f32[%0,$(%1|1),%T,%W]; y = MatMul(p, v);"},
    {4, "q = Concat(x, x) axis=1; k = input f32[%0,%1,1,%T,%3]; k = Expand(k, [2,1,1]);"
        "k = Reshape(k, [%0,-1,%T,%3]); m = const bool[%2,%T] random; m = Select(m, 0, " LOWEST ");"
        "y = Attention(q, k, k, m) scale=$(0|0.5) causal=$(0|1) masking=$(guarded|added|selected);"},
    {4, "q = input f32[%0,%1,%S,%3]; k = input f32[%0,%1,%T,%3]; s = MatMul(q, k) transpose_b=1;"
        "d = Shape(s); a = Gather(d, #2); b = Gather(d, #3); d = Slice(d, [2], [4]);"
        "$(f = const bool[] 1; c = Expand(f, d); c = Triangle(c, #$(0|1|-1)) upper=$(0|1);"
        "|c = const bool[4,4] 1 0 0 0 $(1|0) 1 0 ~(0|1) $(1 1|0 1) 1 0 ~(1 1|1 0) 1 1;"
        "a = Unsqueeze(a, [0]); b = Unsqueeze(b, [0]); c = Slice(c, [0], a, [0]);"
        "c = Slice(c, [0], ~(b|[1]), [1]);"
        "|i = Range(#0, a, #1); i = Unsqueeze(i, [1]); j = Range(#0, b, #1);"
        "c = $(LessEqual(j, i)|Greater(i, j)|Less(i, j)); i = Sub(i, #2); w = Greater(j, i);"
        "$(|c = And(c, w);)) $(||c = Not(c);)"
        "$(s = Select(c, s, " LOWEST ");|m = Select(c, 0, " LOWEST "); s = Add(s, m);)"
        SCORING "p = Softmax(s); $(|n = NotEqual(p, p); p = Select(n, 0, p);)"
        "v = input f32[%0,%1,%T,%W]; y = MatMul(p, v);"},
    /* The rotary embedding */
    {3, "x = Concat(x, x) axis=2; x = Softmax(x); c = input f32[$(%1,1|1,1|%0,1,1)]; s = Abs(c);"
        "$(|c = Mul(c, x); s = Tanh(c);) $(a,b = Split(x) axis=2; n = Neg(~(b|a)); h = Concat(n, a) axis=2;"
        "|a = Slice(x, [0], [999], [2], [2]); b = Slice(x, [~(1|0)], [999], [2], [2]); n = Neg(b);"
        "n = Unsqueeze(n, [3]); a = Unsqueeze(a, [3]); h = Concat(n, a) axis=~(3|2);"
        "h = Reshape(h, [%0,%1,-1]);) h = Mul(h, s); y = Mul(c, x); y = Add(h, y);"},
    {3, "z = input f32[%0,%1,%2,2]; c = input f32[$(%1,%2|%2|%1,1)]; s = Abs(c);"
        "$(a = Gather(z, #0) axis=3; b = Gather(z, #~(1|0)) axis=3;"
        "|a,b = Split(z) axis=3; a = Squeeze(a, [3]); b = Squeeze(b, [3]);)"
        "p = Mul(a, c); q = Mul(s, b); l = Sub(p, q); p = Mul(a, ~(s|c)); q = Mul(b, c); r = Add(p, q);"
        "l = Unsqueeze(l, [3]); r = Unsqueeze(r, [3]); y = Concat(l, r) axis=~(3|2);"},
    /* Layers and what they absorb */
    {2, WEIGHTS("$(|1,|1,1,)%1,%W") "y = MatMul(x, w);" EPILOGUE("%W")},
    {3, WEIGHTS("%W,%2") "w = Transpose(w); f = Reshape(x, [-1,%2]); y = MatMul(f, w);"
        "y = Reshape(y, [%0,$(%1|-1),%W]);" EPILOGUE("%W")},
    {2, WEIGHTS("%1,%W") "z = input f32[$(%0,%W|%W|%0,1)]; y = MatMul(x, w); y = $(Add|Mul)(y, z);"
        EPILOGUE("%W")},
    {2, "$(x = Slice(x, [0], [1]); z = input f32[1,%+];|z = input f32[%0,%+];)"
        "z = Slice(z, [0], [%S], [1]); p = const i32[2,2] 0 0 ~(0 %P|%P 0); z = Pad(z, p~(|, 0|, 1));"
        WEIGHTS("%1,%+") "y = MatMul(x, w); y = Add(y, z);" CLAMP},
    {4, "z = input f32[%0,%1,%2,%S]; p = const i32[4,2] 0 0 0 0 0 0 0 %P; z = Pad(z, p);"
        WEIGHTS("%+,$(1,1|3,3),%3") "y = Conv(x, w) padding=same; y = Add(z, y);" CLAMP},
    {4, "p = const i32[4,2] 0 0 $(1 1|2 0|0 3) $(1 1|0 2) 0 0; y = Pad(x, p~(|, 0|, 1)) mode=~(constant|edge);"
        WEIGHTS("%W,3,3,%3") "y = Conv(y, w) $(|strides=[2,2]|padding=same|pads=[1,0,0,1]);" EPILOGUE("%W")},
    {4, "d = const f32[%3,3,3,1] random; y = Conv(x, d) groups=%3 padding=same;" CLAMP
        WEIGHTS("%W,1,1,%3") "y = Conv(y, w);" EPILOGUE("%W")},
    {4, "w = const f32[%3,%W,2,2] random; y = ConvTranspose(x, w) filter_layout=iohw strides=[$(1,1|2,2)];"
        EPILOGUE("%W")},
    {4, "y = ~(Relu|Neg)(x); p = const i32[4,2] 0 0 1 ~(1|2) 0 1 0 0; y = Pad(y, p);"
        "y = Pool(y) kernel=[2,2] kind=~(max|average) strides=[$(1,1|2,2)] ceil_mode=~(0|1);" CLAMP},
    {4, "y = Concat(x, x) axis=1; y = Concat(y, y) axis=2; p = const i32[2,2] 2 2 2 2;"
        "y = SpaceToBatch(y, [2,2], p);" WEIGHTS("%S,3,3,%3") "y = Conv(y, w) ~(|padding=same);"
        "c = const i32[2,2] 0 ~(0|1) 0 0; y = BatchToSpace(y, [2,2], c);"},
    {4, "k = const f32[4] 1 2 $(1|2|1.5) 1; y = Resize(x, _, k) mode=$(nearest|linear|cubic);"
        WEIGHTS("%S,1,1,%3") "b = const f32[%S] random; y = Conv(y, w, b) ~(|pads=[1,0,0,0]);" CLAMP},
    {4, "y = Cast(x) to=f16; w = const f16[%3,%W] random; y = MatMul(y, w); y = $(Tanh|Softmax)(y);"
        "y = Cast(y) to=f32;"},
    {4, "y = Transpose(x, ~([0,2,3,1]|[0,3,2,1])); g = const f32[$(%1|1)] random;"
        "y = $(GroupNorm(y$(|, g|, g, g)) groups=$(0|1) epsilon=0.01"
        "|Pool(y) kernel=[2,$(1|2)] $(padding=same|pads=[1,0,0,1]) kind=$(max|average) count_pads=$(0|1));"
        "y = Transpose(y, ~([0,3,1,2]|[0,3,2,1]));"},
    /* Look-ups */
    {0, "i = input i32[7,1]; r = const i32[] 5; i = Rem(i, r);"
        "$(h = OneHot(i, #3, ~(1|2), ~(0|0.5));|n = const i32[3] ~(0 1 2|0 2 1); h = Equal(i, n); h = Cast(h) to=f32;)"
        "w = const f32[3,%W] random; b = const f32[~(%W|%W,1)] random; y = MatMul(h, w$(|, b));"
        EPILOGUE("%W")},
    /* Shapes */
    {3, "z = input f32[%0,%1,%2]; s = Shape(z); b = Gather(s, [0]); n = Gather(s, [1]); c = Gather(s, [2]);"
        "t = Shape(x); a = Gather(t, [0]); m = Mul($(a|b), n);"
        "t = $(Identity(s)|Concat(a, n, [%2])|Concat(m, [%2])|Concat(a, [%1], c)|Concat(b, [-1]));"
        "y = Reshape(x, t) copy_zeros=$(0|1); y = $(Tanh|Identity)(y); y = Reshape(y, [%0,%1,%2]);"},
    {3, "s = Shape(x); a = Gather(s, [0]); b = Gather(s, [1]); c = Gather(s, [2]); m = Mul(b, c);"
        "t = Concat(a, m); y = Reshape(x, t); y = Unsqueeze(y, [1]); y = Reshape(y, s);"
        "m = Reduce(y, [1]) keep_dims=1; m = Expand(m, s); y = Add(y, m); y = Add(y, x);"
        "y = Reshape(y, [%0,%1,%2]);"},
    {3, "y = Reshape(x, [$(-1,%2|%0,-1|-1|-1,%1,1,%2)]); y = Reshape(y, [$(-1|-1,%1|1,-1)]);"},
    /* Quantized groups */
    {4, QUANTIZED_GROUP(BYTE)},
    {4, QUANTIZED_GROUP(SIGNED_BYTE)},
    {4, QUANTIZED_GROUP(WORD)},
    {4, "t = Transpose(x, [0,3,1,2]); q,s,z = DynamicQuantize(t); q = Transpose(q, [0,2,3,1]);"
        "$(w = const i8[$(|1,)%3,%W] random; y = MatMulInteger(q, w, z);"
        "|w = const u8[%W,$(1,1|3,3),%3] random; o = const u8[$(|%W)] random;"
        "y = ConvInteger(q, w, z, o) padding=same;) y = Cast(y) to=f32;"
        "s = Mul(s, 0.01); y = Mul(y, s);" EPILOGUE("%W")},
    {4, "y = Quantize(x) => " SIGNED_BYTE "; p = const i32[4,2] 0 0 1 1 1 1 0 0; y = Pad(y, p);"
        "w = const i8[%W,3,3,%3] {0.002@0} random; y = Conv(y, w) => " SIGNED_BYTE ";"
        "$(|y = Transpose(y, [0,3,1,2]);) g = $(Tanh|Relu|HardSwish)(y) => " SIGNED_BYTE ";"
        "y = $(Add|Mul)(y, g) => " SIGNED_BYTE "; y = Dequantize(y);"},
};
/* clang-format on */

/* Where the part of a choice that starts here ends: at a '|' or ')' that is not nested. */
static const char *end_of_part(const char *at) {
    for (int depth = 0; *at && (depth > 0 || (*at != '|' && *at != ')')); at++)
        depth += (*at == '(') - (*at == ')');
    return at;
}

typedef struct writer {
    char text[2000];
    size_t length;
    int64_t lengths[128]; /* by the character after the '%' */
} writer;

static void write_out(writer *w, const char *at, const char *end) {
    for (; at < end; at++) {
        if (w->length + 24 > sizeof w->text)
            ck_abort_msg("too long: %s", w->text);
        if (*at == '%') {
            w->length += (size_t)sprintf(w->text + w->length, "%d", (int)w->lengths[(int)*++at]);
        } else if (*at == '$' || *at == '~') {
            const char *parts[16] = {at + 1};
            int32_t count = 0;
            for (; *parts[count] != ')'; count++)
                parts[count + 1] = end_of_part(parts[count] + 1);
            const int32_t chosen = *at == '~' && random_below(5) ? 0 : random_below(count);
            write_out(w, parts[chosen] + 1, parts[chosen + 1]);
            at = parts[count];
        } else {
            w->text[w->length++] = *at;
        }
    }
}

/* Merges the leading axes, or adds some of length 1. */
static const tn_value *with_rank(tn_builder *builder, const tn_value *x, int32_t rank) {
    const tn_type type = {.dtype = TN_I64, .shape = {1, {rank}}};
    int64_t dims[TN_MAX_RANK] = {-1};
    if (rank == 0 || rank == x->shape.rank)
        return x;
    for (int32_t i = 1; i < rank; i++)
        dims[rank - i] = i <= x->shape.rank ? x->shape.dims[x->shape.rank - i] : 1;
    return TEST_NODE(builder, RESHAPE, NULL, x,
                     tn_builder_constant(builder, NULL, &type, dims, (size_t)rank * sizeof *dims));
}

const tn_value *random_pattern(tn_builder *builder, const tn_value *x) {
    static const int64_t widths[] = {1, 2, 3, 4, 8, 9, 17, 33};
    const form *chosen = &forms[random_below(TN_LENGTH(forms))];
    writer w = {.length = 0};
    x = with_rank(builder, x, chosen->rank);
    for (int32_t axis = 0; axis < x->shape.rank; axis++)
        w.lengths['0' + axis] = x->shape.dims[axis];
    w.lengths['S'] = 1 + random_below(4);
    w.lengths['T'] = 1 + random_below(4);
    w.lengths['W'] = widths[random_below(TN_LENGTH(widths))];
    w.lengths['P'] = 16 + w.lengths['W'];
    w.lengths['+'] = w.lengths['S'] + w.lengths['P'];
    write_out(&w, chosen->script, chosen->script + strlen(chosen->script));
    return script_apply(builder, x, w.text);
}
