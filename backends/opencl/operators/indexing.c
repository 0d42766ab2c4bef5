/* Operators that pick or place elements by indices that only a run knows. */
#include "common/cache.h"
#include "common/weights.h"
#include "opencl/operators/operator.h"

static bool is_index(const tn_value *value) {
    return tn_cl_type_of(value) >= TN_CL_I32;
}

/* ---- Gather ---- */

static bool is_simple_gather(const tn_node *node) {
    return node->op == TN_OP_GATHER && ((const tn_gather_attrs *)node->attrs)->batch_dims == 0 &&
           is_index(node->inputs[1]);
}

static bool is_gather(const tn_node *node) {
    const tn_value *x = node->inputs[0];
    return is_simple_gather(node) && tn_cl_is_movable(x) && x->dtype == node->outputs[0]->dtype &&
           (!x->quant || x->quant->count == 1);
}

static bool is_gather_of_weights(const tn_node *node) {
    return is_simple_gather(node) && tn_cl_is_f32(node, 0) &&
           node->inputs[0]->known == TN_KNOWN_CONSTANT && tn_weights_readable(node->inputs[0]);
}

static int32_t gather_axis(const tn_cl_plan *plan) {
    return tn_axis_resolve(((const tn_gather_attrs *)plan->node->attrs)->axis, plan->x->shape.rank);
}

static tn_status plan_gather(const tn_cl_plan *plan) {
    const tn_shape *shape = &plan->x->shape;
    const tn_value *indices = tn_cl_input(plan, 1);
    const int32_t axis = gather_axis(plan);
    const tn_cl_gather p = {
        (int)tn_value_count(plan->y),       (int)shape->dims[axis],
        (int)tn_value_count(indices),       (int)tn_dims_product(shape, axis + 1, shape->rank),
        (int)tn_dtype_size(plan->y->dtype), tn_cl_type_of(indices)};
    const tn_cl_work work = {TN_CL_KERNEL_GATHER, tn_cl_groups_for(p.size), plan->y, plan->x,
                             indices};
    return tn_cl_launch(plan, work, &p, sizeof p);
}

static tn_status explain_gather(const tn_cl_plan *plan, int64_t index) {
    const int32_t axis = gather_axis(plan);
    return plan->call->host->fail(
        plan->err, TN_ERROR_ARGUMENT, "index %lld is out of range for axis %d, of length %lld",
        (long long)index, (int)axis, (long long)plan->x->shape.dims[axis]);
}

/* ---- Updates ---- */

static tn_status launch_update(const tn_cl_plan *plan, const tn_cl_update *p) {
    const bool keeps = p->kind == TN_CL_KEEP;
    const size_t groups = tn_cl_groups_for(p->size);
    /* With nothing to write, one work-group still checks the starts. */
    const tn_cl_work work = {TN_CL_KERNEL_UPDATE,  groups ? groups : 1,  plan->y, plan->x,
                             tn_cl_input(plan, 1), tn_cl_input(plan, 2), keeps};
    return tn_cl_launch(plan, work, p, sizeof *p);
}

static bool is_update_cache(const tn_node *node) {
    const tn_value *cache = node->inputs[0];
    return node->op == TN_OP_UPDATE_CACHE && !tn_node_is_quantized(node) &&
           tn_cl_is_movable(node->inputs[1]) &&
           (cache->dtype == node->inputs[1]->dtype || tn_cl_type_of(cache));
}

static tn_status plan_update_cache(const tn_cl_plan *plan) {
    const tn_cache_update u = tn_cache_update_of(plan->call, plan->node);
    int unit = sizeof(int64_t);
    while (u.step_bytes % unit != 0)
        unit /= 2;
    const size_t width = u.step_bytes / unit;
    tn_cl_update p = {
        .kind = TN_CL_KEEP,
        .size = (int)(u.lines * u.steps * width),
        .unit = unit,
        .type = tn_cl_type_of(plan->y),
        .index_type = TN_CL_I64,
        .steps = (int)u.steps,
        .width = (int)width,
        .kept = (int)(u.old_steps * width),
        .new_steps = (int)u.new_steps,
        .start_count = (int)(u.lines / u.lines_per_start),
        .lines_per_start = (int)u.lines_per_start,
    };
    TN_TRY(launch_update(plan, &p));
    if (u.narrow) {
        p.unit = 0;
        p.width = (int)(u.type == TN_Q8_0 ? u.width / TN_CACHE_BLOCK : u.width);
    }
    p.kind = TN_CL_APPEND;
    p.size = (int)u.lines * p.new_steps * p.width;
    return launch_update(plan, &p);
}

static tn_status explain_update_cache(const tn_cl_plan *plan, int64_t index) {
    tn_cache_update u = tn_cache_update_of(plan->call, plan->node);
    u.starts = &index;
    u.lines_per_start = u.lines;
    return tn_cache_update_check(&u, plan->call->host, plan->err);
}

static bool is_update_slice(const tn_node *node) {
    const tn_value *x = node->inputs[0];
    return node->op == TN_OP_UPDATE_SLICE && tn_cl_is_movable(x) && is_index(node->inputs[2]) &&
           (!x->quant || x->quant->count == 1);
}

static tn_status plan_update_slice(const tn_cl_plan *plan) {
    const tn_shape *shape = &plan->y->shape, *patch = &tn_cl_input(plan, 1)->shape;
    const int count = (int)tn_value_count(plan->y);
    tn_cl_update p = {
        .kind = TN_CL_KEEP,
        .size = count,
        .unit = (int)tn_dtype_size(plan->y->dtype),
        .index_type = tn_cl_type_of(tn_cl_input(plan, 2)),
        .steps = 1,
        .width = count,
        .kept = count,
        .start_count = shape->rank,
    };
    TN_TRY(launch_update(plan, &p));
    ptrdiff_t strides[TN_MAX_RANK];
    tn_loops loops;
    tn_dense_strides(shape, strides);
    tn_loops_init(&loops);
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        tn_loops_add(&loops, (tn_loop){patch->dims[axis], {strides[axis]}});
        p.room[axis] = (int)(shape->dims[axis] - patch->dims[axis]);
        p.strides[axis] = (int)strides[axis];
    }
    p.kind = TN_CL_PATCH;
    p.nest = tn_cl_nest_of(&loops);
    p.size = (int)tn_shape_count(patch);
    return launch_update(plan, &p);
}

const tn_cl_operator tn_cl_indexing_operators[] = {
    {is_gather, plan_gather, .explain_fault = explain_gather},
    {is_gather_of_weights, plan_gather, .widens_constants = true, .explain_fault = explain_gather},
    {is_update_cache, plan_update_cache, .explain_fault = explain_update_cache},
    {is_update_slice, plan_update_slice},
    {0},
};
