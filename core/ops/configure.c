#include "ops/configure.h"

const tn_value *tn_in(const tn_configure *c, size_t index) {
    const tn_value *input = tn_node_input(c->node, index);
    return input && c->values ? c->values[input->id] : input;
}

tn_value *tn_out(const tn_configure *c, size_t index) {
    if (index >= c->node->output_count)
        return NULL;
    return c->values ? c->values[c->node->outputs[index]->id] : c->node->outputs[index];
}

tn_status tn_invalid(const tn_configure *c, const char *format, ...) {
    va_list args;
    va_start(args, format);
    tn_vfail(c->err, TN_ERROR_MODEL, format, args);
    va_end(args);
    return TN_ERROR_MODEL;
}

tn_status tn_set_output(const tn_configure *c, size_t index, tn_dtype dtype,
                        const tn_shape *shape) {
    tn_value *output = tn_out(c, index);
    if (!output)
        return TN_OK;
    if (output->dtype != TN_DTYPE_NONE && output->dtype != dtype)
        return tn_invalid(c, "output %zu is declared %s, but the inputs make it %s", index,
                          tn_dtype_name(output->dtype), tn_dtype_name(dtype));
    output->dtype = dtype;
    output->shape = shape ? *shape : tn_shape_unknown(TN_UNKNOWN);
    return TN_OK;
}

tn_status tn_check_dtype(const tn_configure *c, const char *what, const tn_value *value,
                         tn_dtype dtype) {
    if (value && value->dtype != dtype)
        return tn_invalid(c, "%s is %pV, and must be %s", what, value, tn_dtype_name(dtype));
    return TN_OK;
}

tn_status tn_check_integer(const tn_configure *c, const char *what, const tn_value *value) {
    if (value && !tn_dtype_is_integer(value->dtype))
        return tn_invalid(c, "%s is %pV, and must be of an integer type", what, value);
    return TN_OK;
}

tn_status tn_check_rank(const tn_configure *c, const char *what, const tn_value *value,
                        int32_t least, int32_t most) {
    if (!value || !tn_has_rank(value) || (value->shape.rank >= least && value->shape.rank <= most))
        return TN_OK;
    if (least == most)
        return tn_invalid(c, "%s is %pV, and must have rank %d", what, value, (int)least);
    return tn_invalid(c, "%s is %pV, and must have rank %d to %d", what, value, (int)least,
                      (int)most);
}

tn_status tn_check_count(const tn_configure *c, const char *what, const tn_value *value,
                         int64_t count) {
    if (value && !tn_dims_agree(tn_shape_count(&value->shape), count))
        return tn_invalid(c, "%s is %pV, and must have %lld element%s", what, value,
                          (long long)count, count == 1 ? "" : "s");
    return TN_OK;
}

tn_status tn_check_axis(const tn_configure *c, int64_t axis, int32_t rank, int32_t *resolved) {
    if (axis < -rank || axis >= rank)
        return tn_invalid(c, "axis %lld is out of range for rank %d", (long long)axis, (int)rank);
    *resolved = tn_axis_resolve(axis, rank);
    return TN_OK;
}

tn_status tn_broadcast(const tn_configure *c, tn_shape *shape, const tn_shape *other) {
    if (shape->rank == TN_UNKNOWN || other->rank == TN_UNKNOWN) {
        *shape = tn_shape_unknown(TN_UNKNOWN);
        return TN_OK;
    }
    tn_shape result = {shape->rank > other->rank ? shape->rank : other->rank};
    for (int32_t back = 1; back <= result.rank; back++) {
        const int64_t a = back <= shape->rank ? shape->dims[shape->rank - back] : 1;
        const int64_t b = back <= other->rank ? other->dims[other->rank - back] : 1;
        if (a != 1 && b != 1 && !tn_dims_agree(a, b))
            return tn_invalid(c, "shapes %pS and %pS do not broadcast", shape, other);
        result.dims[result.rank - back] = a == 1 || (a == TN_UNKNOWN && b != 1) ? b : a;
    }
    *shape = result;
    return TN_OK;
}
