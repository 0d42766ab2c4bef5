/* An operator turns a node into kernel launches. */
#ifndef TENON_OPENCL_OPERATORS_OPERATOR_H
#define TENON_OPENCL_OPERATORS_OPERATOR_H

#include "common/loops.h"
#include "common/quant/affine.h"
#include "opencl/device.h"
#include "opencl/kernels/arguments.h"

/* Kernels index with `int`, and need some room above the last index. */
#define TN_CL_MOST_ELEMENTS (1 << 30)

typedef struct tn_cl_instance tn_cl_instance;

/* A node at full shapes, some output of which is not empty. */
typedef struct tn_cl_plan {
    const tn_call *call;
    const tn_node *node;
    const tn_value *x, *y; /* the running values of its first input and its first output */
    tn_error *err;
    tn_cl_instance *instance; /* the engine's own */
    size_t node_index;
} tn_cl_plan;

typedef struct tn_cl_operator {
    bool (*accepts)(const tn_node *node);
    tn_status (*plan)(const tn_cl_plan *plan);
    /* Optional. Returns the size of the node's constant table, and fills that unless it is NULL. */
    size_t (*tabulate)(const tn_node *node, void *table);
    bool widens_constants; /* those that are weights go to the device as f32 */
    /* For an operator whose kernel checks indices: fails with what was wrong with this one. */
    tn_status (*explain_fault)(const tn_cl_plan *plan, int64_t index);
} tn_cl_operator;

/* Each ends with a row of zeros. */
extern const tn_cl_operator tn_cl_attention_operators[], tn_cl_elementwise_operators[],
    tn_cl_indexing_operators[], tn_cl_movement_operators[], tn_cl_product_operators[],
    tn_cl_resize_operators[], tn_cl_statistics_operators[];

/* NULL if none takes the node. */
const tn_cl_operator *tn_cl_find_operator(const tn_node *node);

/* Fails if an operand is too large for the kernels or for one of the device's buffers: at the
 * call's shapes, or with no call as far as is known. */
tn_status tn_cl_check_sizes(const tn_cl_device *device, const tn_cl_operator *row,
                            const tn_node *node, const tn_call *call, tn_error *err);

/* ---- Launches ---- */

/* A wide kernel is also given the node's inputs after the third. */
typedef struct tn_cl_work {
    tn_cl_kernel kernel;
    size_t groups;
    const tn_value *y, *a, *b, *c; /* running values of the node's operands, or NULL */
    bool only_copies; /* from a to y, and so is left out of a run in which they lie together */
} tn_cl_work;

/* Adds a launch, with a copy of its arguments. One of no work-groups is left out. */
tn_status tn_cl_launch(const tn_cl_plan *plan, tn_cl_work work, const void *arguments, size_t size);

/* Zeroed room right after the last launch's arguments, to be filled before the next call; NULL if
 * there is no memory. */
void *tn_cl_append(const tn_cl_plan *plan, size_t size);

/* y = formula(a, b) with broadcasting, in f32. `a` may be `y`, and `b_shape` stands for b's. */
tn_status tn_cl_launch_formula(const tn_cl_plan *plan, int formula, const tn_value *a,
                               const tn_value *b, const tn_shape *b_shape);

static inline size_t tn_cl_pieces(size_t count, size_t piece) {
    return (count + piece - 1) / piece;
}

/* The work-groups of a kernel that uses FOR_EACH_OUTPUT. */
static inline size_t tn_cl_groups_for(size_t outputs) {
    return tn_cl_pieces(outputs, (size_t)TN_CL_GROUP * TN_CL_RUN);
}

/* That f32 kernel, or its 8-bit form if the node's first input is quantized. */
static inline tn_cl_kernel tn_cl_kernel_for(const tn_cl_plan *plan, tn_cl_kernel f32) {
    return plan->x->quant ? f32 + 1 : f32;
}

static inline const tn_value *tn_cl_input(const tn_cl_plan *plan, size_t index) {
    return tn_call_input(plan->call, plan->node, index);
}

/* ---- Types ---- */

/* Whether every operand is plain f32, of the first `inputs` inputs and all the outputs. */
bool tn_cl_is_f32(const tn_node *node, size_t inputs);
/* The same for 8 bits with one scale. */
bool tn_cl_is_8_bit(const tn_node *node, size_t inputs);
/* Whether kernels can copy this value's elements. */
bool tn_cl_is_movable(const tn_value *value);

/* TN_CL_NO_TYPE for an absent value, a quantized one, and a type that kernels cannot load. */
int tn_cl_type_of(const tn_value *value);

static inline int tn_cl_sign_bit(const tn_value *value) {
    return value->dtype == TN_I8 ? 128 : 0;
}

/* Fills the 256 results of a function of one stored number, in the order of its bytes. */
struct tn_unary;
void tn_cl_tabulate_unary(const struct tn_unary *unary, const tn_value *input, uint8_t *table);

/* ---- Arguments ---- */

tn_cl_nest tn_cl_nest_of(const tn_loops *loops);
/* Of the node's first input, and of its first output with its activation. */
tn_cl_format tn_cl_input_format(const tn_node *node);
tn_cl_format tn_cl_output_format(const tn_node *node);

/* Whether the attributes of a Conv, ConvTranspose or Pool are small enough for the kernels. */
bool tn_cl_window_is_modest(const tn_node *node);
/* `filter` is NULL for a Pool. */
tn_status tn_cl_window_of(const tn_cl_plan *plan, const tn_shape *filter, tn_cl_window_axis *axes);

/* The arguments of a remap from x to y, with entries of one int. */
tn_cl_map tn_cl_map_of(const tn_cl_plan *plan);

#endif
