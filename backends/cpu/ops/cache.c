/* UpdateCache and Rotary, which a key passes through on its way to attention. */
#include "cpu/kernels/cache.h"

#include "common/cache.h"
#include "common/loops.h"
#include "cpu/engine/plan.h"

/* ---- UpdateCache ---- */

static tn_status check_update(const void *arguments, const tn_host *host, tn_error *err) {
    return tn_cache_update_check(arguments, host, err);
}

static void update_lines(const void *arguments, size_t begin, size_t end, void *scratch) {
    (void)scratch;
    for (size_t line = begin; line < end; line++)
        tn_cache_update_line(arguments, line);
}

static tn_status reshape_update(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_cache_update sizes = tn_cache_update_of(plan->call, node);
    if (node->inputs[1] != node->inputs[0])
        tn_cpu_in_place(plan, node->outputs[0], node->inputs[0]);
    const tn_cpu_step step = {.kernel = "update_cache",
                              .task = update_lines,
                              .count = sizes.lines,
                              .cycles = tn_value_count(tn_cpu_input(plan, node, 1)) / 4,
                              .check = check_update};
    tn_cache_update *u = tn_cpu_add_step(plan, &step, sizeof *u);
    if (!u)
        return TN_ERROR_MEMORY;
    *u = sizes;
    u->narrow = u->narrow ? plan->kernels->cache->narrow : NULL;
    tn_cpu_bind(plan, &u->output, node->outputs[0]);
    tn_cpu_bind(plan, &u->cache, node->inputs[0]);
    tn_cpu_bind(plan, &u->update, node->inputs[1]);
    tn_cpu_bind(plan, &u->starts, node->inputs[2]);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_update_cache_operator = {
    .op = TN_OP_UPDATE_CACHE,
    .accepts = tn_can_update_cache,
    .reshape = reshape_update,
};

/* ---- Rotary ---- */

typedef struct rotary_arguments {
    const tn_cpu_cache_kernels *kernels;
    tn_cpu_rotation whole;
    tn_loops loops; /* over the rows of x, with the tables' strides */
} rotary_arguments;

/* An item is a row of x. */
static void rotate_rows(const void *arguments, size_t begin, size_t end, void *scratch) {
    const rotary_arguments *a = arguments;
    const size_t length = (size_t)tn_loops_row(&a->loops)->count;
    tn_cpu_rotation part = a->whole;
    tn_cursor at;
    (void)scratch;
    tn_cursor_start(&at, &a->loops, begin / length);
    for (; begin < end; begin += part.rows, tn_cursor_next(&at, &a->loops)) {
        const size_t skipped = begin % length;
        part.rows = tn_cpu_min(length - skipped, end - begin);
        part.x = a->whole.x + begin * part.depth;
        part.y = a->whole.y + begin * part.depth;
        if (part.pairs > 0) {
            part.cosines = a->whole.cosines + at.offsets[0] + skipped * part.table_stride;
            part.sines = a->whole.sines + at.offsets[0] + skipped * part.table_stride;
        }
        a->kernels->rotate(&part);
    }
}

static bool accepts_rotary(const tn_node *node) {
    return tn_cpu_is_f32(node->inputs[0]);
}

static tn_status reshape_rotary(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_rotary_attrs *attrs = node->attrs;
    const tn_value *x = tn_cpu_input(plan, node, 0);
    const tn_shape *table = &tn_cpu_input(plan, node, 1)->shape;
    const size_t depth = (size_t)x->shape.dims[x->shape.rank - 1];
    tn_cpu_in_place(plan, node->outputs[0], x);
    const tn_cpu_step step = {.kernel = "rotary",
                              .task = rotate_rows,
                              .count = tn_value_count(x) / depth,
                              .cycles = tn_value_count(x) / 4};
    rotary_arguments *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    ptrdiff_t strides[TN_MAX_RANK];
    tn_dense_strides(table, strides);
    tn_loops_init(&a->loops);
    for (int32_t axis = 0; axis + 1 < x->shape.rank; axis++) {
        const int32_t own = axis + table->rank - x->shape.rank;
        const ptrdiff_t stride = own >= 0 && table->dims[own] != 1 ? strides[own] : 0;
        tn_loops_add(&a->loops, (tn_loop){(ptrdiff_t)x->shape.dims[axis], {stride}});
    }
    a->kernels = plan->kernels->cache;
    a->whole = (tn_cpu_rotation){
        .depth = depth,
        .pairs = (size_t)table->dims[table->rank - 1] / (attrs->per_feature ? 2 : 1),
        .table_stride = (size_t)tn_loops_row(&a->loops)->strides[0],
        .interleaved = attrs->interleaved,
        .per_feature = attrs->per_feature,
    };
    tn_cpu_bind(plan, &a->whole.y, node->outputs[0]);
    tn_cpu_bind(plan, &a->whole.x, x);
    tn_cpu_bind(plan, &a->whole.cosines, node->inputs[1]);
    tn_cpu_bind(plan, &a->whole.sines, node->inputs[2]);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_rotary_operator = {
    .op = TN_OP_ROTARY,
    .accepts = accepts_rotary,
    .reshape = reshape_rotary,
};
