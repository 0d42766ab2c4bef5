/* ClipGradient. */
#include "cpu/engine/plan.h"
#include "cpu/kernels/portable/vector.h"

enum {
    BLOCK = 1024 /* elements in one item of work */
};

typedef struct mask_arguments {
    tn_clip_attrs range;
    const float *y, *dy;
    float *dx;
    size_t count;
} mask_arguments;

static void mask_blocks(const void *arguments, size_t begin, size_t end, void *scratch) {
    const mask_arguments *a = arguments;
    const vf32 low = vf32_splat(a->range.min), high = vf32_splat(a->range.max);
    const size_t stop = tn_cpu_min(end * BLOCK, a->count);
    (void)scratch;
    for (size_t i = begin * BLOCK; i < stop; i += TN_LANES) {
        const vf32 y = vf32_load_upto(a->y + i, stop - i), dy = vf32_load_upto(a->dy + i, stop - i);
        vf32_store_upto(a->dx + i, (vf32)((vi32)dy & (y > low) & (y < high)), stop - i);
    }
}

static bool accepts(const tn_node *node) {
    return !tn_node_is_quantized(node);
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const size_t count = tn_value_count(tn_cpu_input(plan, node, 0));
    const tn_cpu_step step = {"clip_gradient", mask_blocks, tn_cpu_divide_up(count, BLOCK),
                              count / 3};
    tn_cpu_in_place(plan, node->outputs[0], node->inputs[1]);
    mask_arguments *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    a->range = *(const tn_clip_attrs *)node->attrs;
    a->count = count;
    tn_cpu_bind(plan, &a->y, node->inputs[0]);
    tn_cpu_bind(plan, &a->dy, node->inputs[1]);
    tn_cpu_bind(plan, &a->dx, node->outputs[0]);
    return TN_OK;
}

const tn_cpu_operator TN_ISA(tn_cpu_clip_gradient_operator) = {
    .op = TN_OP_CLIP_GRADIENT,
    .accepts = accepts,
    .reshape = reshape,
};
