/* Sequences and optionals. In a graph, such a value's shape is one that all its tensors fit. */
#include "ops/configure.h"

static tn_status check_kind(const tn_configure *c, size_t index, tn_kind kind) {
    if (tn_in(c, index) && (tn_in(c, index)->kind & TN_KIND_SEQUENCE) != kind)
        return tn_invalid(c, "input %zu must be a %s", index,
                          kind == TN_KIND_SEQUENCE ? "sequence" : "tensor");
    return TN_OK;
}

static tn_status check_position(const tn_configure *c, size_t index) {
    TN_TRY(check_kind(c, index, TN_KIND_TENSOR));
    TN_TRY(tn_check_integer(c, "the position", tn_in(c, index)));
    return tn_check_count(c, "the position", tn_in(c, index), 1);
}

static tn_status set_output(const tn_configure *c, unsigned kind, tn_dtype dtype,
                            const tn_shape *shape) {
    tn_out(c, 0)->kind = (tn_kind)kind;
    return tn_set_output(c, 0, dtype, shape);
}

static tn_status configure_make(const tn_configure *c) {
    const tn_value *first = tn_in(c, 0);
    if (!first)
        return set_output(c, TN_KIND_SEQUENCE, ((const tn_cast_attrs *)c->node->attrs)->to, NULL);
    tn_shape shape = first->shape;
    for (size_t i = 0; i < c->node->input_count; i++) {
        TN_TRY(check_kind(c, i, TN_KIND_TENSOR));
        TN_TRY(tn_check_dtype(c, "an item", tn_in(c, i), first->dtype));
        shape = tn_shape_common(&shape, &tn_in(c, i)->shape);
    }
    return set_output(c, TN_KIND_SEQUENCE, first->dtype, &shape);
}

static tn_status configure_insert(const tn_configure *c) {
    const tn_value *sequence = tn_in(c, 0), *item = tn_in(c, 1);
    TN_TRY(check_kind(c, 0, TN_KIND_SEQUENCE));
    TN_TRY(check_kind(c, 1, TN_KIND_TENSOR));
    TN_TRY(tn_check_dtype(c, "the item", item, sequence->dtype));
    TN_TRY(check_position(c, 2));
    const tn_shape shape = tn_shape_common(&sequence->shape, &item->shape);
    return set_output(c, TN_KIND_SEQUENCE, sequence->dtype, &shape);
}

static tn_status configure_erase_or_at(const tn_configure *c) {
    TN_TRY(check_kind(c, 0, TN_KIND_SEQUENCE));
    TN_TRY(check_position(c, 1));
    return set_output(c, c->node->op == TN_OP_SEQUENCE_AT ? TN_KIND_TENSOR : TN_KIND_SEQUENCE,
                      tn_in(c, 0)->dtype, &tn_in(c, 0)->shape);
}

static tn_status configure_length(const tn_configure *c) {
    TN_TRY(check_kind(c, 0, TN_KIND_SEQUENCE));
    return set_output(c, TN_KIND_TENSOR, TN_I64, &(tn_shape){0});
}

static tn_status check_whole_bytes(const tn_configure *c) {
    if (tn_dtype_size(tn_in(c, 0)->dtype) == 0)
        return tn_invalid(c, "4-bit elements cannot be cut or joined");
    return TN_OK;
}

static tn_status configure_concat(const tn_configure *c) {
    const tn_sequence_axis_attrs *attrs = c->node->attrs;
    const tn_value *sequence = tn_in(c, 0);
    TN_TRY(check_kind(c, 0, TN_KIND_SEQUENCE));
    TN_TRY(check_whole_bytes(c));
    tn_shape shape = sequence->shape;
    if (tn_has_rank(sequence)) {
        int32_t axis;
        TN_TRY(tn_check_rank(c, "an item", sequence, 0, TN_MAX_RANK - attrs->stacked));
        shape.rank += attrs->stacked;
        TN_TRY(tn_check_axis(c, attrs->axis, shape.rank, &axis));
        for (int32_t i = axis + 1; attrs->stacked && i < shape.rank; i++)
            shape.dims[i] = sequence->shape.dims[i - 1];
        shape.dims[axis] = TN_UNKNOWN;
    }
    return set_output(c, TN_KIND_TENSOR, sequence->dtype, &shape);
}

static tn_status configure_split(const tn_configure *c) {
    const tn_sequence_axis_attrs *attrs = c->node->attrs;
    const tn_value *whole = tn_in(c, 0), *sizes = tn_in(c, 1);
    TN_TRY(check_kind(c, 0, TN_KIND_TENSOR));
    TN_TRY(check_kind(c, 1, TN_KIND_TENSOR));
    TN_TRY(check_whole_bytes(c));
    TN_TRY(tn_check_integer(c, "the sizes", sizes));
    TN_TRY(tn_check_rank(c, "the sizes", sizes, 0, 1));
    tn_shape shape = whole->shape;
    if (tn_has_rank(whole)) {
        int32_t axis;
        TN_TRY(tn_check_axis(c, attrs->axis, shape.rank, &axis));
        shape.dims[axis] = sizes ? TN_UNKNOWN : 1;
        if (attrs->stacked && !sizes)
            for (shape.rank--; axis < shape.rank; axis++)
                shape.dims[axis] = shape.dims[axis + 1];
    }
    return set_output(c, TN_KIND_SEQUENCE, whole->dtype, &shape);
}

static tn_status configure_optional_make(const tn_configure *c) {
    const tn_optional_attrs *attrs = c->node->attrs;
    const tn_value *held = tn_in(c, 0);
    if (held)
        return set_output(c, held->kind | TN_KIND_OPTIONAL, held->dtype, &held->shape);
    return set_output(c, attrs->sequence ? TN_KIND_OPTIONAL_SEQUENCE : TN_KIND_OPTIONAL, attrs->to,
                      NULL);
}

static tn_status configure_optional_has(const tn_configure *c) {
    return set_output(c, TN_KIND_TENSOR, TN_BOOL, &(tn_shape){0});
}

static tn_status configure_forward(const tn_configure *c) {
    const tn_value *value = tn_in(c, 0);
    const bool unwraps = c->node->op == TN_OP_OPTIONAL_GET;
    return set_output(c, unwraps ? value->kind & TN_KIND_SEQUENCE : value->kind, value->dtype,
                      &value->shape);
}

const tn_configure_row tn_sequence_rows[] = {
    TN_CONFIGURE(SEQUENCE_MAKE, configure_make),
    TN_CONFIGURE(SEQUENCE_INSERT, configure_insert),
    TN_CONFIGURE(SEQUENCE_ERASE, configure_erase_or_at),
    TN_CONFIGURE(SEQUENCE_AT, configure_erase_or_at),
    TN_CONFIGURE(SEQUENCE_LENGTH, configure_length),
    TN_CONFIGURE(SEQUENCE_CONCAT, configure_concat),
    TN_CONFIGURE(SEQUENCE_SPLIT, configure_split),
    TN_CONFIGURE(OPTIONAL_MAKE, configure_optional_make),
    TN_CONFIGURE(OPTIONAL_HAS, configure_optional_has),
    TN_CONFIGURE(OPTIONAL_GET, configure_forward),
    TN_CONFIGURE(FORWARD, configure_forward),
    {0},
};
