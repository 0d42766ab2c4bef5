/* Small pieces that many lowerings are spelled with. */
#include "formats/tflite/lowering.h"

enum {
    RECENT_VALUES = 24
};

tn_value *tn_tfl_ints(tn_emitter *e, const int64_t *items, size_t count) {
    const tn_shape shape = {1, {(int64_t)count}};
    const uint32_t made = e->status == TN_OK && count > 0 ? e->graph->value_count : 0;
    for (uint32_t back = 1; back <= made && back <= RECENT_VALUES; back++) {
        tn_value *value = e->graph->values[made - back];
        if (tn_is_constant(value) && value->dtype == TN_I64 && !value->quant &&
            tn_shape_equal(&value->shape, &shape) &&
            memcmp(value->data, items, count * sizeof *items) == 0)
            return value;
    }
    return tn_emit_ints(e, items, count);
}

tn_value *tn_tfl_relabel(tn_emitter *e, tn_value *x, const tn_quantization *quant) {
    if (tn_quantization_equal(x->quant, quant))
        return x;
    const tn_type type = {x->dtype, .quant = quant};
    return TN_EMIT_AS(e, BITCAST, &(tn_cast_attrs){x->dtype}, &type, x);
}

tn_value *tn_tfl_cast(tn_emitter *e, tn_value *x, tn_dtype dtype) {
    return x->dtype == dtype ? x : TN_EMIT(e, CAST, &(tn_cast_attrs){dtype}, x);
}

tn_value *tn_tfl_real(tn_emitter *e, tn_value *x) {
    return x->quant ? TN_EMIT(e, DEQUANTIZE, NULL, x) : tn_tfl_cast(e, x, TN_F32);
}

tn_value *tn_tfl_element(tn_emitter *e, tn_value *list, int64_t index) {
    if (e->status == TN_OK && tn_is_constant(list) && index >= 0 &&
        index < tn_shape_count(&list->shape))
        return tn_emit_scalar(e, TN_I64, (double)tn_value_integer(list, (size_t)index));
    return tn_tfl_cast(e, TN_EMIT(e, GATHER, NULL, list, tn_emit_scalar(e, TN_I64, (double)index)),
                       TN_I64);
}

tn_value *tn_tfl_length(tn_emitter *e, tn_value *x, int64_t axis) {
    return tn_tfl_element(e, TN_EMIT(e, SHAPE, NULL, x), axis);
}

tn_value *tn_tfl_slice(tn_emitter *e, tn_value *x, int64_t axis, int64_t start, int64_t end) {
    tn_value *starts = TFL_INTS(e, start);
    tn_value *ends = TFL_INTS(e, end);
    return TN_EMIT(e, SLICE, NULL, x, starts, ends, TFL_INTS(e, axis));
}

tn_value *tn_tfl_unsqueeze(tn_emitter *e, tn_value *x, int64_t axis) {
    return TN_EMIT(e, UNSQUEEZE, NULL, x, TFL_INTS(e, axis));
}

tn_value *tn_tfl_append_axes(tn_emitter *e, tn_value *x, int32_t count) {
    static const int64_t last_axes[TN_MAX_RANK] = {-1, -2, -3, -4, -5, -6, -7, -8};
    if (count <= 0)
        return x;
    return TN_EMIT(e, UNSQUEEZE, NULL, x, tn_tfl_ints(e, last_axes, (size_t)count));
}

tn_value *tn_tfl_count_to(tn_emitter *e, tn_value *limit) {
    tn_value *zero = tn_emit_scalar(e, TN_I64, 0);
    return TN_EMIT(e, RANGE, NULL, zero, limit, tn_emit_scalar(e, TN_I64, 1));
}

tn_value *tn_tfl_diagonal(tn_emitter *e, tn_value *rows, tn_value *columns) {
    tn_value *row_indices = tn_tfl_unsqueeze(e, tn_tfl_count_to(e, rows), 1);
    return TN_EMIT(e, EQUAL, NULL, row_indices, tn_tfl_count_to(e, columns));
}

tn_value *tn_tfl_fill(tn_emitter *e, tn_dtype dtype, double number, tn_value *shape) {
    return TN_EMIT(e, EXPAND, NULL, tn_emit_scalar(e, dtype, number), shape);
}

tn_value *tn_tfl_by_number(tn_emitter *e, tn_op code, tn_value *x, double number) {
    return tn_emit(e, code, NULL, NULL,
                   TN_LIST(tn_value *, x, tn_emit_scalar(e, x->dtype, number)));
}

tn_value *tn_tfl_dilate(tn_emitter *e, tn_value *x, int32_t axis, tn_value *dilation,
                        tn_value *gap) {
    tn_value *last =
        TN_EMIT(e, MUL, NULL, TFL_BY_NUMBER(e, SUB, tn_tfl_length(e, x, axis), 1), dilation);
    tn_value *places = tn_tfl_count_to(e, TFL_BY_NUMBER(e, ADD, last, 1));
    tn_value *kept = TFL_BY_NUMBER(e, EQUAL, TN_EMIT(e, MOD, NULL, places, dilation), 0);
    x = TN_EMIT(e, GATHER, &(tn_gather_attrs){axis}, x, TN_EMIT(e, DIV, NULL, places, dilation));
    return TN_EMIT(e, SELECT, NULL, tn_tfl_append_axes(e, kept, -1 - axis), x, gap);
}

tn_value *tn_tfl_reduce_windows(tn_emitter *e, tn_value *x, int32_t axis, tn_reduction kind,
                                tn_value *const window[3]) {
    enum {
        SIZE,
        STRIDE,
        DILATION
    };
    tn_value *taps = TN_EMIT(e, MUL, NULL, tn_tfl_count_to(e, window[SIZE]), window[DILATION]);
    tn_value *reach = TN_EMIT(e, REDUCE, &(tn_reduce_attrs){TN_REDUCE_MAX}, taps);
    tn_value *limit = TN_EMIT(e, SUB, NULL, tn_tfl_length(e, x, axis), reach);
    tn_value *starts = TN_EMIT(e, RANGE, NULL, tn_emit_scalar(e, TN_I64, 0), limit, window[STRIDE]);
    tn_value *places = TN_EMIT(e, ADD, NULL, tn_tfl_unsqueeze(e, starts, 1), taps);
    x = TN_EMIT(e, GATHER, &(tn_gather_attrs){axis}, x, places);
    return TN_EMIT(e, REDUCE, &(tn_reduce_attrs){kind}, x, TFL_INTS(e, axis + 1));
}
