/* A whole backend, called "example". It runs three operators on f32 and leaves the rest to other
 * backends. It lets the host give every value its memory, and so keeps no state of its own: in each
 * function the first argument is just the host. */
#include <tenon/plugin.h>

#include <math.h>

/* ---- Add, of equal shapes ---- */

static const char *check_add(const tn_node *node) {
    const tn_shape *a = &node->inputs[0]->shape, *b = &node->inputs[1]->shape;
    const tn_arithmetic_attrs *attrs = node->attrs;
    if (attrs->activation != TN_ACTIVATION_NONE && attrs->activation != TN_ACTIVATION_RELU)
        return "has no activation but relu";
    /* Two unknown dimensions may turn out to differ, so they are no promise of equal shapes. */
    return tn_shape_count(a) >= 0 && tn_shape_equal(a, b) ? NULL : "cannot broadcast";
}

static void run_add(const tn_call *call, const tn_node *node) {
    const tn_arithmetic_attrs *attrs = node->attrs;
    const float *a = tn_call_input(call, node, 0)->data, *b = tn_call_input(call, node, 1)->data;
    const tn_value *output = tn_call_output(call, node, 0);
    float *y = output->data;
    for (size_t i = 0, count = tn_value_count(output); i < count; i++) {
        const float sum = a[i] + b[i];
        y[i] = attrs->activation == TN_ACTIVATION_RELU && sum < 0 ? 0 : sum;
    }
}

/* ---- Softmax, along the last axis ---- */

static const char *check_softmax(const tn_node *node) {
    const tn_softmax_attrs *attrs = node->attrs;
    const int32_t rank = node->inputs[0]->shape.rank;
    if (attrs->beta != 1)
        return "has no beta";
    return attrs->axis == -1 || attrs->axis == rank - 1 ? NULL : "works along the last axis only";
}

static void run_softmax(const tn_call *call, const tn_node *node) {
    const tn_value *input = tn_call_input(call, node, 0);
    const size_t width = (size_t)input->shape.dims[input->shape.rank - 1];
    for (size_t start = 0; start < tn_value_count(input); start += width) {
        const float *x = (const float *)input->data + start;
        float *y = (float *)tn_call_output(call, node, 0)->data + start;
        float largest = -INFINITY, sum = 0;
        for (size_t i = 0; i < width; i++)
            largest = fmaxf(largest, x[i]);
        for (size_t i = 0; i < width; i++)
            sum += y[i] = expf(x[i] - largest);
        for (size_t i = 0; i < width; i++)
            y[i] /= sum;
    }
}

/* ---- MatMul, as a dense layer, with a task for each row ---- */

static const char *check_dense(const tn_node *node) {
    const tn_mat_mul_attrs *attrs = node->attrs;
    if (attrs->transpose_a || !attrs->transpose_b || attrs->activation != TN_ACTIVATION_NONE)
        return "needs transpose_b, and no other attribute";
    return node->inputs[0]->shape.rank >= 2 && node->inputs[1]->shape.rank == 2
               ? NULL
               : "needs rows, and a matrix";
}

typedef struct dense {
    const float *x, *weights, *bias;
    float *y;
    size_t columns, depth;
} dense;

static void dense_row(void *context, size_t row, size_t thread) {
    const dense *d = context;
    (void)thread;
    for (size_t column = 0; column < d->columns; column++) {
        float sum = d->bias ? d->bias[column] : 0;
        for (size_t k = 0; k < d->depth; k++)
            sum += d->x[row * d->depth + k] * d->weights[column * d->depth + k];
        d->y[row * d->columns + column] = sum;
    }
}

static void run_dense(const tn_call *call, const tn_node *node) {
    const tn_value *weights = tn_call_input(call, node, 1), *bias = tn_call_input(call, node, 2);
    const tn_value *output = tn_call_output(call, node, 0);
    dense d = {tn_call_input(call, node, 0)->data, weights->data,
               bias ? bias->data : NULL,           output->data,
               (size_t)weights->shape.dims[0],     (size_t)weights->shape.dims[1]};
    if (d.columns)
        call->host->parallel_for(call, tn_value_count(output) / d.columns, dense_row, &d);
}

/* ---- The backend ---- */

typedef struct kernel {
    tn_op op;
    const char *name;
    const char *(*check)(const tn_node *node); /* why it cannot run the node; NULL if it can */
    void (*run)(const tn_call *call, const tn_node *node);
} kernel;

static const kernel *find_kernel(tn_op op) {
    static const kernel kernels[] = {
        {TN_OP_ADD, "add", check_add, run_add},
        {TN_OP_SOFTMAX, "softmax", check_softmax, run_softmax},
        {TN_OP_MAT_MUL, "dense", check_dense, run_dense},
    };
    for (size_t i = 0; i < sizeof kernels / sizeof kernels[0]; i++)
        if (kernels[i].op == op)
            return &kernels[i];
    return NULL;
}

static tn_status supports(void *backend, const tn_node *node, tn_error *reason) {
    const tn_host *host = backend;
    const kernel *found = find_kernel(node->op);
    const char *problem = found ? found->check(node) : "has no such kernel";
    for (size_t i = 0; !problem && i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->dtype != TN_F32)
            problem = "has only f32";
    return problem ? host->fail(reason, TN_ERROR_UNSUPPORTED, "%s", problem) : TN_OK;
}

static tn_status run(void *instance, const tn_call *call, tn_error *err) {
    tn_status status = TN_OK;
    (void)instance;
    for (size_t i = 0; status == TN_OK && i < call->region->node_count; i++) {
        const tn_node *const *node = &call->region->nodes[i];
        const kernel *found = find_kernel((*node)->op);
        found->run(call, *node);
        status = call->host->step_done(call, &(tn_step){found->name, node, 1}, err);
    }
    return status;
}

TN_API tn_plugin_entry tn_register_example_backend;

tn_status tn_register_example_backend(const tn_host *host, tn_error *err) {
    static const tn_backend_api api = {
        TN_BACKEND_API_HEADER, .name = "example",
        .version = "1.0",      .description = "Add, Softmax and dense layers",
        .supports = supports,  .run = run};
    return tn_plugin_register(host, &api, err);
}
