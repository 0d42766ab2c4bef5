/* ONNX's floats of 8, 6 and 4 bits, and its integers of 2. Tenon's graphs have no such types. A
 * float is held as its code, in an unsigned integer, and a 2-bit integer is widened to 4 bits. The
 * importer remembers which names have a narrow type, and spells the conversions. */
#ifndef TENON_ONNX_NARROW_H
#define TENON_ONNX_NARROW_H

#include "ops/emit.h"

typedef enum tn_onnx_encoding {
    TN_ONNX_TWO_BITS,
    TN_ONNX_FINITE,      /* every code is a number */
    TN_ONNX_WITH_NAN,    /* the last code is NaN */
    TN_ONNX_ONE_ZERO,    /* -0 is NaN */
    TN_ONNX_WITH_INF,    /* as IEEE 754 */
    TN_ONNX_POWER_OF_TWO /* no sign, no zero, and the last code is NaN */
} tn_onnx_encoding;

typedef struct tn_onnx_narrow {
    int number; /* in ONNX */
    const char *name;
    int bits; /* in a file */
    tn_dtype storage;
    tn_onnx_encoding encoding;
    int mantissa_bits, bias;
    int largest; /* the code of the largest finite number */
} tn_onnx_narrow;

/* NULL for any other element type. */
const tn_onnx_narrow *tn_onnx_narrow_type(int64_t number);

static inline bool tn_onnx_fills_storage(const tn_onnx_narrow *type) {
    return type->bits == tn_dtype_describe(type->storage)->bits;
}

/* The numbers that x stands for: f32, or integers as they are. */
tn_value *tn_onnx_decode(tn_emitter *e, tn_value *x, const tn_onnx_narrow *type);

typedef struct tn_onnx_rounding {
    bool saturates;      /* or else what is too large becomes infinity or NaN */
    bool infinity_stays; /* even so, where the type has only NaN for it */
    int32_t direction;   /* to a power of two: up, down, or to the nearest */
} tn_onnx_rounding;

/* For a float type. */
tn_value *tn_onnx_encode(tn_emitter *e, tn_value *x, const tn_onnx_narrow *type,
                         tn_onnx_rounding how);

#endif
