/* Circle's MX types. Such a tensor is held as f32, and rounded to its type wherever it is written:
 * each 32 elements along an axis share a power of two, that of the largest among them. */
#include "formats/tflite/lowering.h"

#include <float.h>

enum {
    BLOCK = 32
};

/* The largest power of two that is not above x, which is not negative. */
static tn_value *power_below(tn_emitter *e, tn_value *x) {
    tn_value *bits = TN_EMIT(e, BITCAST, &(tn_cast_attrs){TN_I32}, x);
    return TN_EMIT(e, BITCAST, &(tn_cast_attrs){TN_F32}, TFL_BY_NUMBER(e, AND, bits, 0x7f800000));
}

/* Each row is a block. In units of its power, MXINT8 has 64ths. MXFP4 has one bit of mantissa, down
 * to eighths. Halves go away from zero, and what is too large saturates. */
static tn_value *round_rows(tn_emitter *e, tn_value *x, bool is_float) {
    tn_value *sizes = TN_EMIT(e, ABS, NULL, x);
    tn_value *peaks =
        TN_EMIT(e, REDUCE, (&(tn_reduce_attrs){TN_REDUCE_MAX, true}), sizes, TFL_INTS(e, 1));
    tn_value *unit = TFL_BY_NUMBER(e, MAX, power_below(e, peaks), FLT_MIN);
    sizes = TN_EMIT(e, DIV, NULL, sizes, unit);
    tn_value *step =
        is_float ? TFL_BY_NUMBER(e, MAX, TFL_BY_NUMBER(e, MUL, power_below(e, sizes), 0.5), 0.125)
                 : tn_emit_scalar(e, TN_F32, 1.0 / 64);
    tn_value *steps =
        TN_EMIT(e, FLOOR, NULL, TFL_BY_NUMBER(e, ADD, TN_EMIT(e, DIV, NULL, sizes, step), 0.5));
    sizes = TFL_BY_NUMBER(e, MIN, TN_EMIT(e, MUL, NULL, steps, step), is_float ? 1.5 : 127.0 / 64);
    return TN_EMIT(e, MUL, NULL, TN_EMIT(e, MUL, NULL, sizes, unit), TN_EMIT(e, SIGN, NULL, x));
}

/* ONE writes the axis among the details, and TICO as the quantized dimension. */
static int64_t axis_of(tn_flat_table quantization) {
    const tn_flat_table details = tn_flat_child(quantization, QUANTIZATION_DETAILS);
    return details.start ? tn_flat_integer(details, MX_AXIS, TN_I32, 0)
                         : tn_flat_integer(quantization, QUANTIZATION_AXIS, TN_I32, 0);
}

tn_value *tn_tfl_round_to_mx(tfl_reader *reader, tn_flat_table tensor, tn_value *x) {
    tn_emitter *e = &reader->e;
    const int32_t rank = tn_tfl_tensor_shape(reader, tensor, true).rank;
    const int64_t axis = axis_of(tn_flat_child(tensor, TENSOR_QUANTIZATION));
    if (axis < -rank || axis >= rank)
        return tn_emit_fail(e, TN_ERROR_MODEL, "tensor \"%s\" has no axis %lld for its MX blocks",
                            tn_flat_string(tensor, TENSOR_NAME), (long long)axis);
    int64_t order[TN_MAX_RANK], last_pad[2 * TN_MAX_RANK] = {0};
    for (int32_t i = 0; i < rank; i++)
        order[i] = i;
    order[rank - 1] = (axis + rank) % rank;
    order[(axis + rank) % rank] = rank - 1;
    last_pad[2 * rank - 1] = 1;
    tn_value *swap = tn_tfl_ints(e, order, (size_t)rank);
    x = TN_EMIT(e, TRANSPOSE, NULL, x, swap);
    tn_value *missing =
        TFL_BY_NUMBER(e, MOD, TN_EMIT(e, NEG, NULL, tn_tfl_length(e, x, rank - 1)), BLOCK);
    tn_value *pads = TN_EMIT(e, MUL, NULL, tn_tfl_ints(e, last_pad, 2 * (size_t)rank), missing);
    pads = TN_EMIT(e, RESHAPE, NULL, pads, TFL_INTS(e, rank, 2));
    x = TN_EMIT(e, PAD, NULL, x, pads);
    tn_value *y = round_rows(e, TN_EMIT(e, RESHAPE, NULL, x, TFL_INTS(e, -1, BLOCK)),
                             tn_flat_integer(tensor, TENSOR_TYPE, TN_I8, 0) == TYPE_MXFP4);
    y = TN_EMIT(e, RESHAPE, NULL, y, TN_EMIT(e, SHAPE, NULL, x));
    return TN_EMIT(e, TRANSPOSE, NULL, TN_EMIT(e, PAD, NULL, y, TN_EMIT(e, NEG, NULL, pads)), swap);
}
