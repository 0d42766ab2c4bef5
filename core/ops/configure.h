/* For the files that hold each operator's configure function: its checks and its shape inference.
 *
 * One function serves twice: when a node is added, with whatever is known, and before it runs, with
 * full shapes. So it must:
 *   - set every output's element type, always, and as much of its shape as follows;
 *   - check all that is known, even while other things are not, since backends pack constants
 * early;
 *   - accept unknown ranks and dimensions, and shape inputs with no contents;
 *   - read the contents of no other input;
 *   - let nothing through, at full shapes, that would take a kernel out of bounds or overflow it.
 *
 * Already checked: the number of operands, that required inputs are there, that they are tensors
 * (but for host operators), and the range of enum attributes. Afterwards each output's size and
 * quantization are checked. Outputs arrive with an unknown rank, and with an element type only if
 * it was declared or inferred before. */
#ifndef TENON_OPS_CONFIGURE_H
#define TENON_OPS_CONFIGURE_H

#include "base/checked.h"
#include "base/error.h"
#include "graph/value.h"
#include "tenon/geometry.h"

typedef struct tn_configure {
    const tn_model *model;
    const tn_node *node;
    tn_value *const *values; /* the running values, or NULL */
    tn_error *err;
} tn_configure;

/* A family's table ends with a row of zeros. */
typedef struct tn_configure_row {
    tn_op op;
    tn_status (*configure)(const tn_configure *c);
} tn_configure_row;

#define TN_CONFIGURE(OP, function)                                                                 \
    { TN_OP_##OP, TN_BUILD_OP_##OP ? function : NULL }

extern const tn_configure_row tn_elementwise_rows[], tn_reshape_rows[], tn_movement_rows[],
    tn_index_rows[], tn_reduce_rows[], tn_window_rows[], tn_matrix_rows[], tn_norm_rows[],
    tn_resize_rows[], tn_recurrent_rows[], tn_sampling_rows[], tn_mobile_rows[], tn_control_rows[],
    tn_sequence_rows[], tn_tabular_rows[];

/* Whether the node's operands may be strings. */
bool tn_node_handles_strings(const tn_node *node);

/* NULL for an operand that is absent. */
const tn_value *tn_in(const tn_configure *c, size_t index);
tn_value *tn_out(const tn_configure *c, size_t index);

static inline bool tn_has_rank(const tn_value *value) {
    return value->shape.rank >= 0;
}

/* Whether a shape input's contents can be read. */
static inline bool tn_has_contents(const tn_value *value) {
    return value->data || tn_shape_count(&value->shape) == 0;
}

/* A dimension, counting from the end if negative; TN_UNKNOWN if the rank is. */
static inline int64_t tn_dim(const tn_value *value, int32_t axis) {
    return tn_has_rank(value) ? value->shape.dims[tn_axis_resolve(axis, value->shape.rank)]
                              : TN_UNKNOWN;
}

/* Whether two dimensions could be equal. */
static inline bool tn_dims_agree(int64_t a, int64_t b) {
    return a == b || a == TN_UNKNOWN || b == TN_UNKNOWN;
}

/* Fails with TN_ERROR_MODEL. The caller adds which node it was. */
tn_status tn_invalid(const tn_configure *c, const char *format, ...) TN_PRINTF(2);

/* Sets an output, if the node has it. A NULL shape has unknown rank. Fails if the output declares
 * another element type. */
tn_status tn_set_output(const tn_configure *c, size_t index, tn_dtype dtype, const tn_shape *shape);

/* In these checks `what` names the operand, as in "filter". An absent one passes, and so does an
 * unknown rank. */
tn_status tn_check_dtype(const tn_configure *c, const char *what, const tn_value *value,
                         tn_dtype dtype);
tn_status tn_check_integer(const tn_configure *c, const char *what, const tn_value *value);
tn_status tn_check_rank(const tn_configure *c, const char *what, const tn_value *value,
                        int32_t least, int32_t most);
tn_status tn_check_count(const tn_configure *c, const char *what, const tn_value *value,
                         int64_t count);

/* Resolves an axis that may be negative against a known rank. */
tn_status tn_check_axis(const tn_configure *c, int64_t axis, int32_t rank, int32_t *resolved);

/* Broadcasts `shape` against `other`, in place. */
tn_status tn_broadcast(const tn_configure *c, tn_shape *shape, const tn_shape *other);

#endif
