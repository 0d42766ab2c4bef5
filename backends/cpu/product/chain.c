/* A depthwise layer, with the layer before it or the pointwise one after it or both, run in bands
 * of lines. The wide values between them never exist in full: the few lines that are needed stay in
 * the thread's scratch, and in cache. A thread computes again the lines that its windows share with
 * its neighbour's. */
#include "cpu/product/layer.h"

enum {
    BAND_PIXELS = 48 /* at least, for the products to be efficient */
};

typedef struct chain {
    tn_cpu_stage expand, depthwise, project; /* the first or the last may have no layer */
    size_t band_lines, ring_lines;
    size_t band_at, rest_at; /* in the scratch, after the ring */
} chain;

/* Brings the ring up to the last input line that those output lines read. `next` is the first input
 * line that it lacks. Lines are counted through the whole batch. */
static size_t fill_ring(const chain *c, size_t next, tn_cpu_range lines, char *scratch) {
    const tn_cpu_geometry *g = &c->depthwise.layer->form.sizes;
    const size_t image = lines.begin / g->y.output;
    const size_t line_bytes = g->x.input * g->groups * c->expand.layer->form.output_size;
    const ptrdiff_t top = tn_cpu_axis_start(&g->y, lines.begin - image * g->y.output);
    const tn_cpu_range inside =
        tn_cpu_clip(top, 1, tn_cpu_axis_span(&g->y, lines.end - lines.begin), g->y.input);
    if (inside.begin == inside.end)
        return next;
    const size_t start = image * g->y.input + (size_t)top, end = start + inside.end;
    for (next = tn_cpu_max(next, start + inside.begin); next < end;) {
        const size_t slot = next % c->ring_lines;
        const size_t count = tn_cpu_min(end - next, c->ring_lines - slot);
        const tn_cpu_output to = {
            .data = scratch + slot * line_bytes, .stride = g->groups, .row = next * g->x.input};
        c->expand.lines(c->expand.layer, (tn_cpu_ring){0}, &to, (tn_cpu_range){next, next + count},
                        scratch + c->rest_at);
        next += count;
    }
    return next;
}

static void run(const void *arguments, size_t begin, size_t end, void *memory) {
    const chain *c = arguments;
    const tn_cpu_layer *last = c->project.layer ? c->project.layer : c->depthwise.layer;
    const tn_cpu_geometry *g = &c->depthwise.layer->form.sizes;
    char *scratch = memory;
    const tn_cpu_ring ring = {c->expand.layer ? scratch : NULL, c->ring_lines};
    for (size_t next = 0; begin < end;) {
        const size_t rest = tn_cpu_min(end - begin, g->y.output - begin % g->y.output);
        /* The last two bands share their lines evenly. */
        const size_t count =
            rest <= c->band_lines ? rest : tn_cpu_min((rest + 3) / 4 * 2, c->band_lines);
        const tn_cpu_range lines = {begin, begin + count};
        const tn_cpu_output to =
            tn_cpu_output_at(&last->output, last->form.output_size, begin * g->x.output, 0);
        const tn_cpu_output band = {
            .data = scratch + c->band_at, .stride = g->groups, .row = to.row};
        if (c->expand.layer)
            next = fill_ring(c, next, lines, scratch);
        c->depthwise.lines(c->depthwise.layer, ring, c->project.layer ? &band : &to, lines,
                           scratch + c->rest_at);
        if (c->project.layer)
            c->project.lines(last, (tn_cpu_ring){.data = band.data}, &to, lines,
                             scratch + c->rest_at);
        begin = lines.end;
    }
}

/* ---- Planning. `f` is the depthwise layer's. ---- */

/* As many as fit the cache, for fewer calls. Integers go best in twos. */
static size_t band_lines(const tn_cpu_form *f) {
    const tn_cpu_geometry *g = &f->sizes;
    const size_t fitting =
        f->operands.target->l1 / 8 * 3 / f->output_size / g->groups / g->x.output / g->y.stride;
    const size_t lines = tn_cpu_max(tn_cpu_divide_up(BAND_PIXELS, g->x.output), fitting);
    return tn_cpu_min(tn_cpu_round_up(lines, tn_cpu_is_integer(&f->operands) ? 2 : 1), g->y.output);
}

static size_t ring_lines(const tn_cpu_form *f) {
    return tn_cpu_min(tn_cpu_axis_span(&f->sizes.y, band_lines(f)), f->sizes.y.input);
}

static size_t ring_bytes(const tn_cpu_form *f) {
    const size_t line = f->sizes.x.input * f->sizes.groups * tn_dtype_size(f->operands.input);
    return tn_cpu_round_up(tn_cpu_product(ring_lines(f), line), TN_ALIGNMENT);
}

static size_t band_bytes(const tn_cpu_form *f) {
    const size_t line = f->sizes.x.output * f->sizes.groups * f->output_size;
    return tn_cpu_round_up(tn_cpu_product(band_lines(f), line), TN_ALIGNMENT);
}

/* Whether a neighbour's weights stay in cache beside that many bytes. */
static bool fits(const tn_cpu_stage *neighbour, size_t bytes) {
    const tn_cpu_form *f = &neighbour->layer->form;
    return neighbour->lines &&
           f->method->packed_bytes(f) + bytes <= f->operands.target->l2 / 32 * 25;
}

static bool joins_before(const tn_cpu_stage *expand, const tn_cpu_form *f, size_t threads) {
    const tn_cpu_geometry *g = &f->sizes;
    const size_t lines = g->batch * g->y.input, span = tn_cpu_axis_span(&g->y, 1);
    const size_t repeated = span > g->y.stride ? (threads - 1) * (span - g->y.stride) : 0;
    return expand->layer->form.sizes.x.output == g->x.input && repeated * 7 <= lines &&
           lines <= UINT32_MAX && fits(expand, ring_bytes(f));
}

static bool joins_after(const tn_cpu_stage *project, const tn_cpu_form *f) {
    return project->is_pointwise && project->layer->form.sizes.x.output == f->sizes.x.output &&
           fits(project, band_bytes(f));
}

tn_cpu_range tn_cpu_find_chain(const tn_cpu_stage *stages, size_t count, size_t threads) {
    for (size_t i = 0; i < count; i++) {
        const tn_cpu_form *f = &stages[i].layer->form;
        if (!stages[i].is_depthwise || !stages[i].lines || !tn_cpu_axis_is_unit(&f->sizes.z) ||
            f->sizes.x.input == 0 || f->sizes.y.input == 0)
            continue;
        const bool before = i > 0 && joins_before(&stages[i - 1], f, threads);
        const bool after = i + 1 < count && joins_after(&stages[i + 1], f);
        if (before || after)
            return (tn_cpu_range){i - before, i + 1 + after};
    }
    return (tn_cpu_range){count, count};
}

tn_status tn_cpu_plan_chain(tn_cpu_plan *plan, const tn_cpu_stage *stages, size_t count,
                            tn_cpu_step *step) {
    chain *c = tn_cpu_plan_allocate(plan, 1, sizeof *c);
    if (!c)
        return TN_ERROR_MEMORY;
    const size_t middle = !stages[0].is_depthwise;
    const tn_cpu_form *f = &stages[middle].layer->form;
    *c = (chain){
        .depthwise = stages[middle], .band_lines = band_lines(f), .ring_lines = ring_lines(f)};
    if (middle > 0) {
        c->expand = stages[0];
        c->rest_at = c->band_at = ring_bytes(f);
    }
    if (middle + 1 < count) {
        c->project = stages[middle + 1];
        c->rest_at += band_bytes(f);
    }
    *step = (tn_cpu_step){.kernel = "depthwise_chain",
                          .task = run,
                          .count = tn_cpu_line_count(&f->sizes),
                          .costly_start = middle > 0,
                          .arguments = c};
    for (size_t i = 0; i < count; i++) {
        step->cycles += stages[i].step.cycles;
        step->scratch = tn_cpu_max(step->scratch, c->rest_at + stages[i].step.scratch);
    }
    return TN_OK;
}
