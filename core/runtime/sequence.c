/* Runs the operators on sequences and optionals. Items are shared, never copied, once they have
 * storage of their own. */
#include "runtime/frame.h"

#include "base/checked.h"
#include "base/error.h"
#include "base/number.h"
#include "graph/value.h"

typedef struct operands {
    const tn_call *call;
    const tn_node *node;
    tn_blob_pool *blobs;
    const tn_value *first; /* input 0, if there is one */
    tn_value *output;
    tn_error *err;
} operands;

static const tn_value *input(const operands *o, size_t index) {
    return tn_call_input(o->call, o->node, index);
}

/* Reads a position below `limit`, counting from the end if negative; without one, the last. */
static tn_status read_position(const operands *o, size_t index, size_t limit, size_t *position) {
    const int64_t count = (int64_t)tn_slot_item_count(o->first);
    int64_t given = limit ? (int64_t)limit - 1 : 0;
    if (input(o, index))
        TN_TRY(tn_read_single(input(o, index), "the position", &given, o->err));
    if (given < -count || given >= (int64_t)limit)
        return tn_fail(o->err, TN_ERROR_ARGUMENT, "position %lld is outside a sequence of %lld",
                       (long long)given, (long long)count);
    *position = (size_t)(given < 0 ? given + count : given);
    return TN_OK;
}

static tn_status run_make(const operands *o) {
    TN_TRY(tn_slot_make_sequence(o->blobs, o->output, o->node->input_count, o->err));
    for (size_t i = 0; i < o->node->input_count; i++)
        TN_TRY(tn_slot_hold(o->blobs, &tn_slot_items(o->output)[i], input(o, i), o->err));
    return TN_OK;
}

static tn_status run_insert(const operands *o) {
    const size_t count = tn_slot_item_count(o->first);
    size_t position;
    TN_TRY(read_position(o, 2, count + 1, &position));
    /* Blobs come in powers of two, so a loop that appends copies the array only when it doubles. */
    if (position < count || !tn_slot_extend_sequence(o->output, o->first)) {
        TN_TRY(tn_slot_make_sequence(o->blobs, o->output, count + 1, o->err));
        for (size_t i = 0; i < count; i++)
            tn_slot_borrow(&tn_slot_items(o->output)[i + (i >= position)],
                           &tn_slot_items(o->first)[i]);
    }
    return tn_slot_hold(o->blobs, &tn_slot_items(o->output)[position], input(o, 1), o->err);
}

static tn_status run_erase(const operands *o) {
    const size_t count = tn_slot_item_count(o->first);
    size_t position;
    TN_TRY(read_position(o, 1, count, &position));
    TN_TRY(tn_slot_make_sequence(o->blobs, o->output, count - 1, o->err));
    for (size_t i = 0; i + 1 < count; i++)
        tn_slot_borrow(&tn_slot_items(o->output)[i], &tn_slot_items(o->first)[i + (i >= position)]);
    return TN_OK;
}

static tn_status run_at(const operands *o) {
    size_t position = 0;
    TN_TRY(read_position(o, 1, tn_slot_item_count(o->first), &position));
    tn_slot_borrow(o->output, &tn_slot_items(o->first)[position]);
    return TN_OK;
}

static tn_status give_scalar(const operands *o, int64_t number) {
    o->output->shape.rank = 0;
    TN_TRY(tn_slot_provide(o->blobs, o->output, o->err));
    tn_store_integer(o->output->dtype, o->output->data, 0, number);
    return TN_OK;
}

static tn_status run_length(const operands *o) {
    return give_scalar(o, (int64_t)tn_slot_item_count(o->first));
}

static tn_status resolve_axis(const operands *o, int32_t rank, int32_t *axis) {
    const int64_t given = ((const tn_sequence_axis_attrs *)o->node->attrs)->axis;
    if (given < -rank || given >= rank || rank > TN_MAX_RANK)
        return tn_fail(o->err, TN_ERROR_ARGUMENT, "axis %lld is out of range for rank %d",
                       (long long)given, (int)rank);
    *axis = tn_axis_resolve(given, rank);
    return TN_OK;
}

/* Copies between a whole and the consecutive parts that it has along an axis. */
static void copy_parts(const tn_value *whole, int32_t axis, const tn_value *parts, size_t count,
                       bool into_whole) {
    size_t rows = 1, offset = 0;
    if (tn_value_bytes(whole) == 0)
        return;
    for (int32_t i = 0; i < axis; i++)
        rows *= (size_t)whole->shape.dims[i];
    for (size_t p = 0; p < count; p++) {
        const size_t width = tn_value_bytes(&parts[p]) / rows;
        for (size_t row = 0; width && row < rows; row++) {
            char *in_whole = (char *)whole->data + row * (tn_value_bytes(whole) / rows) + offset;
            char *in_part = (char *)parts[p].data + row * width;
            memcpy(into_whole ? in_whole : in_part, into_whole ? in_part : in_whole, width);
        }
        offset += width;
    }
}

static tn_status run_concat(const operands *o) {
    const bool stacked = ((const tn_sequence_axis_attrs *)o->node->attrs)->stacked;
    const tn_value *items = tn_slot_items(o->first);
    const size_t count = tn_slot_item_count(o->first);
    if (count == 0)
        return tn_fail(o->err, TN_ERROR_ARGUMENT, "the sequence is empty");
    tn_shape shape = items[0].shape, common = shape;
    int32_t axis = 0;
    int64_t length = 0;
    TN_TRY(resolve_axis(o, shape.rank + stacked, &axis));
    if (!stacked)
        common.dims[axis] = TN_UNKNOWN;
    for (size_t i = 0; i < count; i++)
        if (tn_slot_is_empty(&items[i]) || !tn_shape_fits(&items[i].shape, &common) ||
            !tn_checked_add(length, stacked ? 1 : items[i].shape.dims[axis], &length))
            return tn_fail(o->err, TN_ERROR_ARGUMENT, "%pV cannot be joined to %pV", &items[i],
                           &items[0]);
    for (int32_t i = axis; stacked && i < common.rank; i++)
        shape.dims[i + 1] = common.dims[i];
    shape.rank += stacked;
    shape.dims[axis] = length;
    TN_TRY(tn_shape_check(&shape, o->output->dtype, TN_ERROR_MEMORY, o->err));
    o->output->shape = shape;
    TN_TRY(tn_slot_provide(o->blobs, o->output, o->err));
    copy_parts(o->output, axis, items, count, true);
    return TN_OK;
}

/* `sizes` is a list of lengths, or one length for all parts but the last, or NULL for 1. */
static tn_status count_parts(const operands *o, const tn_value *sizes, int64_t length,
                             int64_t *count) {
    bool fits = !sizes || sizes->shape.rank == 0 || sizes->shape.rank == 1;
    if (fits && sizes && sizes->shape.rank == 1) {
        *count = sizes->shape.dims[0];
        int64_t left = length;
        for (int64_t i = 0; fits && i < *count; i++) {
            const int64_t size = tn_value_integer(sizes, (size_t)i);
            fits = size >= 0 && size <= left;
            left -= fits ? size : 0;
        }
        fits = fits && left == 0;
    } else if (fits) {
        const int64_t size = sizes ? tn_value_integer(sizes, 0) : 1;
        fits = size > 0;
        *count = fits && length ? (length - 1) / size + 1 : 0;
    }
    if (!fits || *count > INT32_MAX)
        return tn_fail(o->err, TN_ERROR_ARGUMENT, "the sizes do not cut an axis of length %lld",
                       (long long)length);
    return TN_OK;
}

static tn_status run_split(const operands *o) {
    const tn_value *whole = o->first, *sizes = input(o, 1);
    const bool drops_axis = !sizes && ((const tn_sequence_axis_attrs *)o->node->attrs)->stacked;
    int32_t axis = 0;
    int64_t count = 0;
    TN_TRY(resolve_axis(o, whole->shape.rank, &axis));
    int64_t left = whole->shape.dims[axis];
    TN_TRY(count_parts(o, sizes, left, &count));
    TN_TRY(tn_slot_make_sequence(o->blobs, o->output, (size_t)count, o->err));
    for (size_t p = 0; p < (size_t)count; p++) {
        tn_value *part = &tn_slot_items(o->output)[p];
        const int64_t size = sizes ? tn_value_integer(sizes, sizes->shape.rank ? p : 0) : 1;
        part->shape = whole->shape;
        part->shape.dims[axis] = size < left ? size : left;
        left -= part->shape.dims[axis];
        part->shape.rank -= drops_axis;
        for (int32_t i = axis; drops_axis && i < part->shape.rank; i++)
            part->shape.dims[i] = whole->shape.dims[i + 1];
        TN_TRY(tn_slot_provide(o->blobs, part, o->err));
    }
    copy_parts(whole, axis, tn_slot_items(o->output), (size_t)count, false);
    return TN_OK;
}

static tn_status run_has(const operands *o) {
    return give_scalar(o, o->first && !tn_slot_is_empty(o->first));
}

static tn_status run_forward(const operands *o) {
    if (o->node->op == TN_OP_OPTIONAL_GET && tn_slot_is_empty(o->first))
        return tn_fail(o->err, TN_ERROR_ARGUMENT, "the optional value is absent");
    return o->first ? tn_slot_hold(o->blobs, o->output, o->first, o->err) : TN_OK;
}

#define ROW(OP, run)                                                                               \
    { TN_OP_##OP, TN_BUILD_OP_##OP ? run : NULL }

tn_status tn_sequence_node_run(tn_unit_instance *instance, tn_error *err) {
    static const struct {
        tn_op op;
        tn_status (*run)(const operands *o);
    } rows[] = {
        ROW(SEQUENCE_MAKE, run_make),     ROW(SEQUENCE_INSERT, run_insert),
        ROW(SEQUENCE_ERASE, run_erase),   ROW(SEQUENCE_AT, run_at),
        ROW(SEQUENCE_LENGTH, run_length), ROW(SEQUENCE_CONCAT, run_concat),
        ROW(SEQUENCE_SPLIT, run_split),   ROW(OPTIONAL_MAKE, run_forward),
        ROW(OPTIONAL_HAS, run_has),       ROW(OPTIONAL_GET, run_forward),
        ROW(FORWARD, run_forward),
    };
    const tn_call *call = &instance->call;
    const tn_node *node = call->region->nodes[0];
    const operands o = {
        call, node, instance->blobs, tn_call_input(call, node, 0), tn_call_output(call, node, 0),
        err};
    for (size_t i = 0; i < TN_LENGTH(rows); i++)
        if (rows[i].op == node->op)
            return rows[i].run(&o);
    return tn_fail(err, TN_ERROR_UNSUPPORTED, "the host cannot run it");
}
