/* A depthwise layer, with the layer before it or the pointwise one after it or both, run in bands
 * of lines. The wide values between them never exist in full: the few lines that are needed stay in
 * the thread's scratch, and in cache. A thread computes again the lines that its windows share with
 * its neighbour's. */
#include "cpu/linear/layer.h"

enum {
    BAND_PIXELS = 4 * TN_CPU_GEMM_ROWS, /* at least, for the products to be efficient */
    BAND_BYTES = 12 * 1024,             /* and as many as this holds, for fewer calls */
    MOST_CACHED_BYTES = 400 * 1024,
};

typedef struct chain {
    const tn_cpu_layer *expand, *depthwise, *project; /* the first or the last may be NULL */
    size_t band_lines;
    size_t ring_lines;
    size_t band_offset, rest_offset; /* in the scratch, after the ring; in bytes */
} chain;

/* Brings the ring up to the last input line that output line `last` reads. `next` is the first
 * input line that it lacks. Lines are counted through the whole batch. */
static size_t fill_ring(const chain *c, size_t next, size_t first, size_t last, char *scratch) {
    const tn_cpu_form *f = &c->depthwise->form;
    const size_t image = first / f->y.output, line_size = f->x.input * f->groups;
    const ptrdiff_t top = tn_cpu_axis_start(&f->y, first - image * f->y.output);
    const tn_cpu_range inside =
        tn_cpu_clip(top, 1, tn_cpu_axis_span(&f->y, last - first + 1), f->y.input);
    if (inside.begin == inside.end)
        return next;
    const size_t start = image * f->y.input + (size_t)top, end = start + inside.end;
    for (next = tn_cpu_max(next, start + inside.begin); next < end;) {
        const size_t slot = next % c->ring_lines;
        const size_t count = tn_cpu_min(end - next, c->ring_lines - slot);
        tn_cpu_direct_lines(c->expand, NULL, (float *)scratch + slot * line_size,
                            (tn_cpu_range){next, next + count}, scratch + c->rest_offset);
        next += count;
    }
    return next;
}

static void run(const void *arguments, size_t begin, size_t end, void *memory) {
    const chain *c = arguments;
    const size_t height = c->depthwise->form.y.output;
    char *scratch = memory;
    const tn_cpu_ring ring = {c->expand ? (float *)scratch : NULL, c->ring_lines};
    float *band = c->project ? (float *)(scratch + c->band_offset) : NULL;
    for (size_t next = 0; begin < end;) {
        const size_t rest = tn_cpu_min(end - begin, height - begin % height);
        /* The last two bands share their lines evenly. */
        const size_t count =
            rest <= c->band_lines ? rest : tn_cpu_min((rest + 1) / 2, c->band_lines);
        const tn_cpu_range lines = {begin, begin + count};
        if (c->expand)
            next = fill_ring(c, next, lines.begin, lines.end - 1, scratch);
        tn_cpu_depthwise_lines(c->depthwise, ring, band, lines, scratch + c->rest_offset);
        if (c->project)
            tn_cpu_direct_lines(c->project, band, NULL, lines, NULL);
        begin = lines.end;
    }
}

/* ---- Planning ---- */

static size_t band_lines(const tn_cpu_form *f) {
    const size_t fitting = BAND_BYTES / sizeof(float) / f->groups / f->x.output / f->y.stride;
    return tn_cpu_min(tn_cpu_max(tn_cpu_divide_up(BAND_PIXELS, f->x.output), fitting), f->y.output);
}

static size_t ring_lines(const tn_cpu_form *f) {
    const size_t lines = tn_cpu_axis_span(&f->y, band_lines(f));
    return tn_cpu_min(lines, f->y.input);
}

static size_t bytes_of(size_t lines, size_t pixels, size_t channels) {
    const size_t bytes = tn_cpu_product(tn_cpu_product(lines, pixels), channels * sizeof(float));
    return tn_cpu_round_up(bytes, TN_ALIGNMENT);
}

static size_t weight_bytes(const tn_cpu_stage *stage) {
    const tn_cpu_form *f = &stage->layer->form;
    return f->groups * f->outputs * f->taps * f->inputs * sizeof(float);
}

static bool joins_before(const tn_cpu_stage *expand, const tn_cpu_form *f, size_t threads) {
    const size_t lines = f->batch * f->y.input, span = tn_cpu_axis_span(&f->y, 1);
    const size_t repeated = span > f->y.stride ? (threads - 1) * (span - f->y.stride) : 0;
    return expand->by_lines && expand->layer->form.x.output == f->x.input &&
           repeated * 7 <= lines &&
           weight_bytes(expand) + bytes_of(ring_lines(f), f->x.input, f->groups) <=
               MOST_CACHED_BYTES;
}

static bool joins_after(const tn_cpu_stage *project, const tn_cpu_form *f) {
    return project->by_lines && project->pointwise &&
           project->layer->form.x.output == f->x.output &&
           weight_bytes(project) + bytes_of(band_lines(f), f->x.output, f->groups) <=
               MOST_CACHED_BYTES;
}

tn_cpu_range tn_cpu_find_chain(const tn_cpu_stage *stages, size_t count, size_t threads) {
    for (size_t i = 0; i < count; i++) {
        const tn_cpu_form *f = &stages[i].layer->form;
        if (!stages[i].depthwise || !stages[i].by_lines)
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
    const size_t middle = !stages[0].depthwise;
    c->expand = middle ? stages[0].layer : NULL;
    c->depthwise = stages[middle].layer;
    c->project = middle + 1 < count ? stages[middle + 1].layer : NULL;
    const tn_cpu_form *f = &c->depthwise->form;
    c->band_lines = band_lines(f);
    c->ring_lines = ring_lines(f);
    c->band_offset = c->expand ? bytes_of(c->ring_lines, f->x.input, f->groups) : 0;
    c->rest_offset =
        c->band_offset + (c->project ? bytes_of(c->band_lines, f->x.output, f->groups) : 0);
    *step = (tn_cpu_step){"depthwise_chain", run, tn_cpu_line_count(f), .arguments = c};
    step->costly_start = c->expand != NULL;
    for (size_t i = 0; i < count; i++) {
        step->cycles += stages[i].step.cycles;
        step->scratch = tn_cpu_max(step->scratch, c->rest_offset + stages[i].step.scratch);
    }
    return TN_OK;
}
