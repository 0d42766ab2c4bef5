/* JavaScript has these already, as exact as a C library's, whose own would add a fortieth to the
 * download. Those that quantized activations and softmax rest on, such as expf, logf and tanhf,
 * stay in the module, so that they are the same in every browser. */
#include "base/platform/wasm.h"

#include <math.h>

#define FOR_DOUBLES(name)                                                                          \
    TN_IMPORT(Math, name) double tn_js_##name(double x);                                           \
    double name(double x) {                                                                        \
        return tn_js_##name(x);                                                                    \
    }
#define FOR_BOTH(name)                                                                             \
    FOR_DOUBLES(name)                                                                              \
    float name##f(float x) {                                                                       \
        return (float)tn_js_##name(x);                                                             \
    }

FOR_BOTH(sin)
FOR_BOTH(cos)
FOR_BOTH(tan)
FOR_BOTH(asin)
FOR_BOTH(acos)
FOR_BOTH(atan)
FOR_BOTH(sinh)
FOR_BOTH(cosh)
FOR_BOTH(asinh)
FOR_BOTH(acosh)
FOR_BOTH(atanh)
FOR_DOUBLES(log)
FOR_DOUBLES(log2)
