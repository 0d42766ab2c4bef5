/* Local response normalization. An item is a pixel. */
#include "cpu/kernels/norm.h"
#include "cpu/ops/lines.h"

typedef struct lrn {
    const tn_cpu_norm_kernels *kernels;
    const float *x;
    float *y;
    size_t channels, scratch_size;
    tn_cpu_local_response response;
} lrn;

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const lrn *n = arguments;
    const tn_cpu_norm_block block = {.x = n->x + begin * n->channels,
                                     .y = n->y + begin * n->channels,
                                     .rows = end - begin,
                                     .columns = n->channels,
                                     .stride = n->channels};
    n->kernels->local_response(&block, &n->response, memset(scratch, 0, n->scratch_size));
}

/* The logarithm needs a base that is not negative, and a pixel must not take long. */
static bool accepts(const tn_node *node) {
    const tn_lrn_attrs *attrs = node->attrs;
    return tn_cpu_all_f32(node) && attrs->bias >= 0 && attrs->alpha >= 0 && attrs->beta != 0 &&
           attrs->size <= 1024;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_lrn_attrs *attrs = node->attrs;
    const tn_value *x = tn_cpu_input(plan, node, 0);
    const size_t channels = (size_t)x->shape.dims[x->shape.rank - 1], count = tn_value_count(x);
    const size_t window = tn_cpu_min((size_t)attrs->size, 2 * channels); /* the rest is padding */
    const tn_cpu_step step = {
        .kernel = "lrn",
        .task = run,
        .count = count / channels,
        .cycles = tn_cpu_product(count, 2 + window / plan->kernels->lanes),
        .scratch = (channels + window + plan->kernels->lanes) * sizeof(float),
    };
    tn_cpu_in_place(plan, node->outputs[0], x);
    lrn *n = tn_cpu_add_step(plan, &step, sizeof *n);
    if (!n)
        return TN_ERROR_MEMORY;
    *n = (lrn){
        .kernels = plan->kernels->norm,
        .channels = channels,
        .scratch_size = step.scratch,
        .response = {.before = (window - 1) / 2,
                     .window = window,
                     .bias = attrs->bias,
                     .alpha = attrs->alpha,
                     .beta = attrs->beta},
    };
    tn_cpu_bind(plan, &n->x, x);
    tn_cpu_bind(plan, &n->y, node->outputs[0]);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_lrn_operator = {
    .op = TN_OP_LRN,
    .accepts = accepts,
    .reshape = reshape,
};
