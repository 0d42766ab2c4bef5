/* The fixed-point Softmax of 8-bit rows, with each distance's weight in a table. */
#include "common/quant/softmax.h"
#include "cpu/engine/plan.h"
#include "cpu/kernels/portable/integers.h"

typedef struct softmax {
    tn_softmax formula;
    int32_t weights[256];
} softmax;

typedef struct softmax_arguments {
    const uint8_t *input;
    uint8_t *output;
    const softmax *softmax;
    const tn_node *node;
    size_t length;
} softmax_arguments;

/* Leaves each element's weight in `weights`, and returns their total. */
static int64_t weigh(const softmax_arguments *a, const uint8_t *from, int32_t *weights) {
    const int32_t flip = tn_cpu_widening_of(a->node->inputs[0]->dtype, 0).flip;
    const size_t length = a->length;
    int32_t largest = 0;
    for (size_t i = 0; i < length; i++)
        largest = (from[i] ^ flip) > largest ? from[i] ^ flip : largest;
    int64_t total = 0;
    for (size_t i = 0; i < length; i++) {
        weights[i] = a->softmax->weights[largest - (from[i] ^ flip)];
        total += tn_softmax_term(weights[i]);
    }
    return total;
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const softmax_arguments *a = arguments;
    const tn_softmax *formula = &a->softmax->formula;
    const tn_cpu_narrowing narrowing =
        tn_cpu_narrowing_of(a->node->outputs[0]->dtype, &formula->output);
    const size_t length = a->length;
    int32_t *weights = scratch;
    for (size_t row = begin; row < end; row++) {
        tn_multiplier m =
            tn_softmax_normalizer(formula, weigh(a, a->input + row * length, weights));
        if (m.shift < -31) /* every share rounds to nothing */
            m = (tn_multiplier){0, 0};
        for (size_t i = 0; i < length; i += TN_VECTOR_BYTES) {
            vi32 steps[4];
            TN_UNROLL
            for (size_t v = 0; v < 4; v++)
                steps[v] = vi32_rescale_by((vi32)vu32_load(weights + i + v * TN_LANES), m);
            vi8_store_upto(a->output + row * length + i, vi8_from_steps(steps, &narrowing),
                           length - i);
        }
    }
}

static bool accepts(const tn_node *node) {
    const int64_t axis = ((const tn_softmax_attrs *)node->attrs)->axis;
    const int32_t rank = node->inputs[0]->shape.rank;
    tn_softmax formula;
    return (axis == -1 || (rank > 0 && axis == rank - 1)) &&
           tn_cpu_is_quantized_8_bits(node->inputs[0]) &&
           tn_cpu_is_quantized_8_bits(node->outputs[0]) && tn_softmax_prepare(node, &formula);
}

static tn_status compile(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    softmax *s = operation->data;
    (void)compiler;
    tn_softmax_prepare(operation->nodes[0], &s->formula);
    for (int32_t distance = 0; distance < 256; distance++)
        s->weights[distance] = tn_softmax_weight(&s->formula, distance);
    return TN_OK;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *input = tn_cpu_input(plan, node, 0);
    const size_t length = (size_t)input->shape.dims[input->shape.rank - 1];
    const size_t rows = tn_value_count(input) / length;
    const tn_cpu_step step = {"int8_softmax", run, rows, tn_cpu_product(rows, 4 * length + 150),
                              tn_cpu_product(length + TN_VECTOR_BYTES, sizeof(int32_t))};
    softmax_arguments *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    *a = (softmax_arguments){.softmax = operation->data, .node = node, .length = length};
    tn_cpu_bind(plan, &a->input, input);
    tn_cpu_bind(plan, &a->output, node->outputs[0]);
    return TN_OK;
}

const tn_cpu_operator TN_ISA(tn_cpu_int8_softmax_operator) = {
    .op = TN_OP_SOFTMAX,
    .accepts = accepts,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(softmax),
};
