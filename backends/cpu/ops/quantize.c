/* Between f32 and 8 or 16 bits: Quantize, Dequantize and DynamicQuantize. */
#include "common/quant/dynamic.h"
#include "cpu/engine/plan.h"
#include "cpu/kernels/quantized_map.h"

enum {
    BLOCK = 256 /* elements in an item */
};

typedef struct conversion {
    const tn_cpu_quantized_map_kernels *kernels;
    float *reals;
    char *stored;
    size_t count;
    tn_cpu_storage storage;
    tn_rounding rounding;
    /* For DynamicQuantize. */
    tn_bounds *ranges; /* of each part of the input */
    size_t parts;
    float *scale;
    uint8_t *zero_point;
} conversion;

static void find_ranges(const void *arguments, size_t begin, size_t end, void *scratch) {
    const conversion *c = arguments;
    const size_t length = tn_cpu_round_up(tn_cpu_divide_up(c->count, c->parts), BLOCK);
    (void)scratch;
    for (size_t part = begin; part < end; part++)
        if (part * length < c->count)
            c->ranges[part] = c->kernels->range(c->reals + part * length,
                                                tn_cpu_min(length, c->count - part * length));
}

/* Each thread works the quantization out for itself, and the first one reports it. */
static tn_affine dynamic_affine(const conversion *c, bool reports) {
    tn_bounds all = {.min = 0, .max = 0};
    for (size_t i = 0; i < c->parts; i++) {
        all.min = c->ranges[i].min < all.min ? c->ranges[i].min : all.min;
        all.max = c->ranges[i].max > all.max ? c->ranges[i].max : all.max;
    }
    const tn_affine affine = tn_affine_spanning(all.min, all.max);
    if (reports) {
        *c->scale = affine.scale;
        *c->zero_point = (uint8_t)affine.zero_point;
    }
    return affine;
}

static void quantize(const void *arguments, size_t begin, size_t end, void *scratch) {
    const conversion *c = arguments;
    const size_t first = begin * BLOCK, stop = tn_cpu_min(end * BLOCK, c->count);
    tn_cpu_storage storage = c->storage;
    (void)scratch;
    if (c->ranges)
        storage.affine = dynamic_affine(c, begin == 0);
    if (stop > 0)
        c->kernels->quantize(&storage, c->rounding, c->stored + first * storage.size,
                             c->reals + first, stop - first);
}

static void dequantize(const void *arguments, size_t begin, size_t end, void *scratch) {
    const conversion *c = arguments;
    const size_t first = begin * BLOCK, stop = tn_cpu_min(end * BLOCK, c->count);
    (void)scratch;
    c->kernels->dequantize(&c->storage, c->reals + first, c->stored + first * c->storage.size,
                           stop - first);
}

static bool accepts(const tn_node *node) {
    switch (node->op) {
    case TN_OP_QUANTIZE:
        return tn_cpu_is_f32(node->inputs[0]) && tn_is_per_tensor(node->outputs[0]);
    case TN_OP_DEQUANTIZE:
        return tn_is_per_tensor(node->inputs[0]) && tn_cpu_is_f32(node->outputs[0]);
    default:
        return node->op == TN_OP_DYNAMIC_QUANTIZE && tn_cpu_is_f32(node->inputs[0]);
    }
}

static conversion *add_step(tn_cpu_plan *plan, const tn_cpu_step *step, const conversion *c,
                            const tn_value *reals) {
    conversion *arguments = tn_cpu_add_step(plan, step, sizeof *c);
    if (arguments) {
        *arguments = *c;
        tn_cpu_bind(plan, &arguments->reals, reals);
    }
    return arguments;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const bool widens = node->op == TN_OP_DEQUANTIZE;
    const tn_value *reals = widens ? node->outputs[0] : node->inputs[0];
    const tn_value *stored = widens ? node->inputs[0] : node->outputs[0];
    conversion c = {
        .kernels = plan->kernels->quantized_map,
        .count = tn_value_count(tn_cpu_resolved(plan, reals)),
        .storage = tn_cpu_storage_of(stored),
        .rounding = node->rounding,
    };
    const size_t blocks = tn_cpu_max(tn_cpu_divide_up(c.count, BLOCK), 1);
    if (node->op == TN_OP_DYNAMIC_QUANTIZE) {
        c.rounding = TN_ROUNDING_HALF_EVEN;
        c.parts = tn_cpu_min(plan->threads, blocks);
        c.ranges = tn_cpu_plan_allocate(plan, c.parts, sizeof *c.ranges);
        const tn_cpu_step step = {
            .kernel = "int8_range", .task = find_ranges, .count = c.parts, .cycles = c.count / 6};
        if (!c.ranges || !add_step(plan, &step, &c, reals))
            return TN_ERROR_MEMORY;
    }
    const tn_cpu_step step = {
        .kernel = widens ? "int8_dequantize" : "int8_quantize",
        .task = widens ? dequantize : quantize,
        .count = blocks,
        .cycles = c.count / 2,
    };
    conversion *arguments = add_step(plan, &step, &c, reals);
    if (!arguments)
        return TN_ERROR_MEMORY;
    tn_cpu_bind(plan, &arguments->stored, stored);
    tn_cpu_bind(plan, &arguments->scale, c.ranges ? node->outputs[1] : NULL);
    tn_cpu_bind(plan, &arguments->zero_point, c.ranges ? node->outputs[2] : NULL);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_quantize_operator = {.accepts = accepts, .reshape = reshape};
