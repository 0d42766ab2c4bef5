#include "cpu/product/rounding.h"

#include <float.h>
#include <math.h>

enum {
    MOST_DEPTH = 1 << 16,  /* whose products of bytes can be summed in 32 bits */
    LEAST_PIECE = 1 << 13, /* elements that are worth a thread */
    BATCH = 8, /* samples whose ranges are found together, so that their waits overlap */
};

static bool allows_rounding(const tn_node *node, const tn_cpu_form *form) {
    const tn_cpu_operands *o = &form->operands;
    const int64_t bits = node->op == TN_OP_CONV ? ((const tn_conv_attrs *)node->attrs)->a_bits
                         : node->op == TN_OP_MAT_MUL
                             ? ((const tn_mat_mul_attrs *)node->attrs)->a_bits
                             : 0;
    const size_t depth = form->sizes.taps * form->sizes.inputs;
    return bits == 8 && o->input == TN_F32 && o->constant && !o->has_zero_points &&
           (o->weights == TN_I8 || o->weights == TN_I4) && !o->quant.block_size &&
           form->sizes.input_step == 1 && depth > 0 && depth <= MOST_DEPTH &&
           tn_cpu_operands_of(o->target, node).coding != TN_CPU_UNCODED;
}

static size_t rounding_cycles(size_t lanes, size_t samples, size_t elements) {
    return 55 * samples + 4 * elements / lanes;
}

void tn_cpu_consider_rounding(const tn_node *node, tn_cpu_form *form) {
    if (!allows_rounding(node, form))
        return;
    const tn_cpu_geometry *g = &form->sizes;
    tn_cpu_form rounded = *form;
    rounded.operands.input = TN_U8;
    rounded.operands.coding = TN_CPU_UNCODED;
    rounded.rounds_input = true;
    tn_cpu_choose_method(&rounded);
    const size_t lanes = form->operands.target->isa->kernels->lanes;
    const size_t pixels = tn_cpu_expected_pixels(g), channels = g->groups * g->inputs;
    const size_t strides = g->z.stride * g->y.stride * g->x.stride;
    const size_t before = rounding_cycles(lanes, node->op == TN_OP_MAT_MUL ? pixels : 1,
                                          tn_cpu_product(pixels, channels * strides));
    const size_t after =
        tn_cpu_product(pixels, 2 * g->groups * tn_cpu_divide_up(g->outputs, lanes));
    if (rounded.cycles < form->cycles && before + after < form->cycles - rounded.cycles)
        *form = rounded;
}

tn_cpu_requantization *tn_cpu_rounded_requantization(const tn_cpu_form *form, void *memory) {
    const tn_quantization *quant = &form->operands.quant;
    tn_cpu_requantization *q =
        tn_cpu_requantization_start(form->sizes.groups * form->sizes.outputs, memory);
    q->method = TN_CPU_RESCALE_REAL;
    q->dtype = TN_F32;
    for (size_t column = 0; column < q->columns; column++)
        memcpy(&q->multiplier[column], &quant->scales[column % quant->count], sizeof(float));
    return q;
}

/* ---- Running ---- */

/* An item is a piece of a sample. If there are several to each, their ranges are a step's work. */
typedef struct rounding {
    const tn_cpu_staging_kernels *kernels;
    const float *reals;
    uint8_t *bytes;
    size_t length, pieces, piece_length;
    tn_bounds *ranges;
    tn_cpu_sample *samples;
} rounding;

/* A range of NaN gives a scale of NaN, and so results of NaN. */
static tn_cpu_sample sample_of(tn_bounds range) {
    const float scale = range.max * (1.0F / 255) - range.min * (1.0F / 255);
    if (isnan(scale))
        return (tn_cpu_sample){.scale = scale};
    const float usable = scale > FLT_MIN ? scale : FLT_MIN;
    return (tn_cpu_sample){usable, (uint8_t)(0.5F - range.min / usable)};
}

static tn_cpu_range elements_of(const rounding *r, size_t item) {
    const size_t first = item / r->pieces * r->length, start = item % r->pieces * r->piece_length;
    return (tn_cpu_range){first + tn_cpu_min(start, r->length),
                          first + tn_cpu_min(start + r->piece_length, r->length)};
}

static void find_ranges(const void *arguments, size_t begin, size_t end, void *scratch) {
    const rounding *r = arguments;
    (void)scratch;
    for (size_t item = begin; item < end; item++) {
        const tn_cpu_range part = elements_of(r, item);
        r->ranges[item] = r->kernels->finite_range(r->reals + part.begin, part.end - part.begin);
    }
}

static void round_pieces(const void *arguments, size_t begin, size_t end, void *scratch) {
    const rounding *r = arguments;
    (void)scratch;
    for (size_t item = begin; item < end; item++) {
        const tn_bounds *ranges = r->ranges + item / r->pieces * r->pieces;
        tn_bounds all = {0};
        for (size_t i = 0; i < r->pieces && !isnan(all.max); i++) {
            all.min = all.min < ranges[i].min ? all.min : ranges[i].min;
            all.max = all.max > ranges[i].max ? all.max : ranges[i].max;
        }
        const tn_cpu_sample sample = sample_of(all);
        const tn_cpu_range part = elements_of(r, item);
        if (item % r->pieces == 0)
            r->samples[item / r->pieces] = sample;
        r->kernels->round(r->bytes + part.begin, r->reals + part.begin, part.end - part.begin,
                          sample);
    }
}

static void round_samples(const void *arguments, size_t begin, size_t end, void *scratch) {
    const rounding r = *(const rounding *)arguments;
    (void)scratch;
    for (const size_t batch = r.length < LEAST_PIECE / BATCH ? BATCH : 1; begin < end;
         begin += batch) {
        const size_t last = tn_cpu_min(begin + batch, end);
        for (size_t i = begin; i < last; i++)
            r.samples[i] = sample_of(r.kernels->finite_range(r.reals + i * r.length, r.length));
        for (size_t i = begin; i < last; i++)
            r.kernels->round(r.bytes + i * r.length, r.reals + i * r.length, r.length,
                             r.samples[i]);
    }
}

tn_status tn_cpu_add_rounding(tn_cpu_plan *plan, tn_cpu_stage *stage, uint32_t node,
                              const tn_cpu_requantization **requantization) {
    const tn_cpu_geometry *g = &stage->layer->form.sizes;
    const size_t count = tn_value_count(stage->input);
    const size_t pixels = tn_cpu_line_count(g) * g->x.output;
    const size_t samples =
        stage->layer->form.operands.constant->shape.rank == 2 ? pixels : g->batch;
    rounding r = {.kernels = plan->kernels->staging, .length = count / samples};
    r.pieces =
        samples < plan->threads && r.length >= plan->threads * LEAST_PIECE ? plan->threads : 1;
    r.piece_length = tn_cpu_round_up(tn_cpu_divide_up(r.length, r.pieces), TN_ALIGNMENT);
    tn_cpu_requantization *q = tn_cpu_plan_allocate(plan, 1, sizeof *q);
    const tn_value *bytes = tn_cpu_temporary(plan, count);
    if (!q || !bytes || !(r.samples = tn_cpu_plan_reserve(plan, samples, sizeof *r.samples)) ||
        (r.pieces > 1 &&
         !(r.ranges = tn_cpu_plan_allocate(plan, samples * r.pieces, sizeof *r.ranges))))
        return TN_ERROR_MEMORY;
    *q = **requantization;
    q->samples = r.samples;
    q->sample_rows = pixels / samples;
    *requantization = q;

    tn_cpu_step step = {.count = samples * r.pieces,
                        .cycles = rounding_cycles(plan->kernels->lanes, samples, count),
                        .first_node = node,
                        .node_count = 1};
    for (bool ranges = r.pieces > 1;; ranges = false) {
        step.kernel = ranges ? "int8_range" : "int8_round";
        step.task = ranges ? find_ranges : r.pieces > 1 ? round_pieces : round_samples;
        rounding *arguments = tn_cpu_add_step(plan, &step, sizeof r);
        if (!arguments)
            return TN_ERROR_MEMORY;
        *arguments = r;
        tn_cpu_bind(plan, &arguments->reals, stage->input);
        if (!ranges) {
            tn_cpu_bind(plan, &arguments->bytes, bytes);
            stage->input = bytes;
            return TN_OK;
        }
    }
}
