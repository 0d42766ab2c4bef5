/* NonZero: one pass counts, and once the output has its size, another lists the coordinates. */
#include "cpu/engine/plan.h"

typedef struct non_zero_arguments {
    const char *input;
    const tn_shape *shape;
    tn_value *output;
    size_t size;   /* of an element */
    uint64_t mask; /* of the bits that make it other than 0 */
} non_zero_arguments;

TN_TEMPLATE bool is_set(const non_zero_arguments *a, size_t size, size_t index) {
    uint64_t little_endian = 0;
    memcpy(&little_endian, a->input + index * size, size);
    return (little_endian & a->mask) != 0;
}

/* The columns of a row are listed first, with no branch to mispredict. */
TN_TEMPLATE tn_status list_as(const non_zero_arguments *a, size_t size, const tn_call *call,
                              size_t *columns, tn_error *err) {
    const size_t count = (size_t)tn_shape_count(a->shape), rank = (size_t)a->shape->rank;
    tn_shape listed = {.rank = 2, .dims = {0, a->shape->rank}};
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        found += is_set(a, size, i);
    listed.dims[0] = (int64_t)found;
    TN_TRY(call->host->resize_output(call, a->output, &listed, err));
    if (found == 0 || rank == 0)
        return TN_OK;
    const size_t width = (size_t)a->shape->dims[rank - 1];
    int64_t *to = a->output->data, row[TN_MAX_RANK] = {0};
    for (size_t first = 0; first < count; first += width) {
        found = 0;
        for (size_t i = 0; i < width; i++) {
            columns[found] = i;
            found += is_set(a, size, first + i);
        }
        for (size_t axis = 0; axis < rank; axis++)
            for (size_t i = 0; i < found; i++)
                to[i * rank + axis] = axis + 1 < rank ? row[axis] : (int64_t)columns[i];
        to += found * rank;
        for (size_t axis = rank - 1; axis-- > 0 && ++row[axis] == a->shape->dims[axis];)
            row[axis] = 0;
    }
    return TN_OK;
}

static tn_status list(const void *arguments, const tn_call *call, void *scratch, tn_error *err) {
    const non_zero_arguments a = *(const non_zero_arguments *)arguments;
    return a.size == 1   ? list_as(&a, 1, call, scratch, err)
           : a.size == 2 ? list_as(&a, 2, call, scratch, err)
           : a.size == 4 ? list_as(&a, 4, call, scratch, err)
                         : list_as(&a, 8, call, scratch, err);
}

static bool accepts(const tn_node *node) {
    const tn_value *input = node->inputs[0];
    return !input->quant && tn_dtype_size(input->dtype) > 0 &&
           tn_dtype_describe(input->dtype)->family != 'c';
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *input = tn_cpu_input(plan, node, 0);
    const size_t size = tn_dtype_size(input->dtype);
    const bool has_rows = input->shape.rank > 0 && tn_value_count(input) > 0;
    const size_t width = has_rows ? (size_t)input->shape.dims[input->shape.rank - 1] : 0;
    const tn_cpu_step step = {
        .kernel = "non_zero", .run = list, .scratch = tn_cpu_product(width, sizeof(size_t))};
    non_zero_arguments *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    *a = (non_zero_arguments){
        .shape = &input->shape,
        .output = tn_call_output(plan->call, node, 0),
        .size = size,
        .mask = UINT64_MAX >> (64 - 8 * size + tn_dtype_is_float(input->dtype)),
    };
    tn_cpu_bind(plan, &a->input, input);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_non_zero_operator = {
    .op = TN_OP_NON_ZERO,
    .accepts = accepts,
    .reshape = reshape,
    .reads_unaligned = true,
};
