/* Softmax and LogSoftmax of 8-bit numbers, with each distance's weight in a table. An item is a
 * line. One whose elements lie apart goes through scratch. */
#include "common/quant/softmax.h"
#include "cpu/kernels/quantized_window.h"
#include "cpu/ops/lines.h"

typedef struct softmax_formula {
    const tn_node *node;
    bool is_fixed_point;
    tn_softmax fixed_point;
    tn_cpu_storage output;
    tn_cpu_softmax_table table;
} softmax_formula;

typedef struct softmax {
    const tn_cpu_quantized_window_kernels *kernels;
    const softmax_formula *formula;
    const uint8_t *input;
    uint8_t *output;
    tn_cpu_lines lines;
} softmax;

static void write_logarithms(const softmax_formula *f, uint8_t *to, const uint8_t *from,
                             size_t count, int64_t total) {
    const int32_t flip = tn_cpu_widening_of(f->table.dtype, 0).flip;
    const int32_t log_total = tn_fixed_log(tn_saturate(total, 0, INT32_MAX));
    int32_t largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = (from[i] ^ flip) > largest ? from[i] ^ flip : largest;
    for (size_t i = 0; i < count; i++)
        to[i] =
            (uint8_t)tn_log_softmax_result(&f->fixed_point, log_total, largest - (from[i] ^ flip));
}

static void normalize(const softmax *s, void *to, const uint8_t *from, int32_t *weights) {
    const softmax_formula *f = s->formula;
    const size_t count = s->lines.length;
    const int64_t total = s->kernels->weigh(&f->table, weights, from, count);
    if (!f->is_fixed_point) {
        s->kernels->scale_weights(&f->output, to, weights, count,
                                  tn_real_softmax_factor(&f->output.affine, total),
                                  f->node->rounding);
    } else if (f->node->op == TN_OP_LOG_SOFTMAX) {
        write_logarithms(f, to, from, count, total);
    } else {
        const tn_multiplier m = tn_softmax_normalizer(&f->fixed_point, total);
        const bool vanishes = m.shift < -31; /* every share rounds to nothing */
        s->kernels->rescale_weights(&f->output, to, weights, count,
                                    vanishes ? (tn_multiplier){0} : m);
    }
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const softmax *s = arguments;
    const size_t length = s->lines.length, stride = s->lines.inner, size = s->formula->output.size;
    int32_t *weights = scratch;
    uint16_t *results = (uint16_t *)(weights + length + TN_CPU_SPARE_WORDS);
    uint8_t *line = (uint8_t *)(results + length);
    for (size_t index = begin; index < end; index++) {
        if (stride == 1) {
            normalize(s, s->output + index * length * size, s->input + index * length, weights);
            continue;
        }
        const size_t first = index / stride * length * stride + index % stride;
        const uint8_t *from = s->input + first;
        uint8_t *to = s->output + first * size;
        for (size_t i = 0; i < length; i++)
            line[i] = from[i * stride];
        normalize(s, results, line, weights);
        for (size_t i = 0; size == 1 && i < length; i++)
            to[i * stride] = ((const uint8_t *)results)[i];
        for (size_t i = 0; size == 2 && i < length; i++)
            ((uint16_t *)to)[i * stride] = results[i];
    }
}

static bool accepts(const tn_node *node) {
    tn_softmax formula;
    return (node->op == TN_OP_SOFTMAX || node->op == TN_OP_LOG_SOFTMAX) &&
           tn_cpu_is_quantized_8_bits(node->inputs[0]) && tn_is_per_tensor(node->outputs[0]) &&
           (tn_softmax_prepare(node, &formula) || tn_real_softmax_accepts(node));
}

static tn_status compile(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    softmax_formula *f = operation->data;
    const tn_node *node = f->node = operation->nodes[0];
    (void)compiler;
    f->is_fixed_point = tn_softmax_prepare(node, &f->fixed_point);
    f->output = tn_cpu_storage_of(node->outputs[0]);
    f->table.dtype = node->inputs[0]->dtype;
    f->table.term_shift = f->is_fixed_point ? TN_SOFTMAX_TERM_SHIFT : 0;
    for (int32_t distance = 0; distance < 256; distance++) {
        int32_t *weight = f->table.weights + (uint8_t)-distance;
        weight[0] = weight[256] = f->is_fixed_point ? tn_softmax_weight(&f->fixed_point, distance)
                                                    : tn_real_softmax_weight(node, distance);
    }
    return TN_OK;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *input = tn_cpu_input(plan, node, 0);
    const tn_softmax_attrs *attrs = node->attrs;
    const int32_t axis = tn_axis_resolve(attrs->axis, input->shape.rank);
    const tn_cpu_lines lines = tn_cpu_lines_of(&input->shape, axis, axis + 1);
    const tn_cpu_step step = {
        .kernel = "int8_softmax",
        .task = run,
        .count = lines.outer * lines.inner,
        .cycles = tn_cpu_product(lines.outer * lines.inner, 2 * lines.length + 100),
        .scratch = tn_cpu_product(lines.length + TN_CPU_SPARE_WORDS, 2 * sizeof(int32_t)),
    };
    tn_cpu_in_place(plan, node->outputs[0], input);
    softmax *s = tn_cpu_add_step(plan, &step, sizeof *s);
    if (!s)
        return TN_ERROR_MEMORY;
    *s = (softmax){
        .kernels = plan->kernels->quantized_window, .formula = operation->data, .lines = lines};
    tn_cpu_bind(plan, &s->input, input);
    tn_cpu_bind(plan, &s->output, node->outputs[0]);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_quantized_softmax_operator = {
    .accepts = accepts,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(softmax_formula),
};
