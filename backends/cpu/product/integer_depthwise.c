/* The method for integer convolutions whose groups have one input channel each. A panel of channels
 * at a time, a band of input lines is interleaved into lines of words (kernels/depthwise.h),
 * summed, and requantized. */
#include "cpu/kernels/depthwise.h"
#include "cpu/product/layer.h"

enum {
    MOST_TAPS = 4096,     /* since a run cannot be stopped within a band */
    MOST_WIDE_TAPS = 128, /* whose products with 16-bit inputs can be summed in 32 bits */
};

/* How the rows of the filter fall on lines of words. Where two neighbouring output lines can use
 * the same ones, there are two phases, whose weights lie a row apart within the words. */
typedef struct word_layout {
    tn_cpu_axis y, x;
    size_t phases, taps;
    size_t advance;   /* input lines from one line of words to the next */
    size_t line_step; /* lines of words from one output line to the next of its phase */
    size_t word_step; /* and from one word of a window to the next */
    size_t words;     /* down a window */
    size_t channels, padded_channels;
} word_layout;

typedef struct depthwise {
    tn_cpu_layer layer;
    word_layout layout;
    size_t panel, pitch; /* channels at a time; words from pixel to pixel */
    size_t band_lines, piece_pixels, line_words;
    size_t *tap_offsets;
    size_t sums_at, totals_at, lines_at, padding_at, copies_at; /* in scratch, after the words */
} depthwise;

/* Variant 1 stands a lone line on end, where its taps can share words. */
static word_layout layout_of(const tn_cpu_form *f) {
    const size_t step = f->tile->step;
    word_layout w = {.y = f->variant ? f->sizes.x : f->sizes.y,
                     .x = f->variant ? f->sizes.y : f->sizes.x,
                     .channels = f->sizes.groups * f->sizes.outputs};
    w.padded_channels = tn_cpu_round_up(w.channels, f->tile->lanes);
    w.words = tn_cpu_divide_up(w.y.kernel, step);
    w.taps = w.words * w.x.kernel;
    w.phases = w.y.stride == 1 && w.y.dilation == 1 && w.y.kernel % step != 0 ? 2 : 1;
    w.advance = w.phases * w.y.stride;
    if (w.words > 1 && step * w.y.dilation % w.advance != 0)
        w.advance = 1;
    w.line_step = w.phases * w.y.stride / w.advance;
    w.word_step = step * w.y.dilation / w.advance;
    return w;
}

static size_t word_lines(const word_layout *w, size_t lines) {
    return tn_cpu_product((lines - 1) >> (w->phases - 1), w->line_step) +
           tn_cpu_product(w->words - 1, w->word_step) + 1;
}

/* ---- Running ---- */

/* Some lines of one image, and some pixels of those. */
typedef struct band {
    tn_cpu_staging staging;
    size_t lines, pixels;
    tn_cpu_range inside; /* of the band's columns */
    size_t first_column; /* the input pixel that the first of those is */
    tn_cpu_interleaving interleaving;
    char *scratch;
} band;

static void find_lines(const depthwise *d, tn_cpu_ring from, size_t line, band *b) {
    const word_layout *w = &d->layout;
    const size_t step = d->layer.form.tile->step, image = line / w->y.output;
    const size_t bytes = w->x.input * w->channels * b->staging.stored_size;
    const size_t top = (size_t)tn_cpu_axis_start(&w->y, line - image * w->y.output);
    const size_t last = tn_cpu_axis_span(&w->y, b->lines) - 1;
    const char **lines = (const char **)(b->scratch + d->lines_at), *padding = NULL;
    b->interleaving.lines = lines;
    b->interleaving.count = word_lines(w, b->lines);
    for (size_t i = 0; i < b->interleaving.count; i++) {
        for (size_t j = 0; j < step; j++) {
            /* A line past the last has no weight, so any will do. */
            const size_t y = top + tn_cpu_min(i * w->advance + j * w->y.dilation, last);
            const size_t index = image * w->y.input + y;
            *lines++ = y >= w->y.input ? padding = b->scratch + d->padding_at
                       : from.data     ? from.data + (uint32_t)index % (uint32_t)from.lines * bytes
                                       : d->layer.input + index * bytes;
        }
    }
    if (padding)
        d->layer.form.operands.target->isa->kernels->staging->fill(
            b->scratch + d->padding_at, b->staging.stored_padding, bytes);
}

/* With one panel, a line is one run of channels, whose last vector overlaps the one before. */
static void interleave_whole_lines(const depthwise *d, const band *b, tn_cpu_interleaving work) {
    const tn_cpu_tile *tile = d->layer.form.tile;
    const size_t count = (b->inside.end - b->inside.begin) * d->pitch, size = work.element_size;
    const size_t lines = work.count * tile->step, bytes = d->panel * size;
    work.run_stride = bytes;
    work.runs = count / d->panel;
    if (work.runs == 0) { /* which would read past its end */
        const char **copies = (const char **)(b->scratch + d->copies_at + lines * bytes);
        for (size_t i = 0; i < lines; i++)
            copies[i] = memcpy(b->scratch + d->copies_at + i * bytes, work.lines[i] + work.offset,
                               count * size);
        work.lines = copies;
        work.offset = 0;
        work.runs = 1;
    }
    tile->integer_depthwise->interleave(&work);
    if (count > d->panel && count % d->panel != 0) {
        work.offset += (count - d->panel) * size;
        work.words += count - d->panel;
        work.runs = 1;
        tile->integer_depthwise->interleave(&work);
    }
}

/* Returns where the channel is within a pixel's words: a last panel is moved back to be whole. */
static size_t interleave(const depthwise *d, const band *b, size_t channel) {
    const size_t channels = d->layout.channels, size = b->staging.stored_size;
    const size_t first = channels > d->panel ? tn_cpu_min(channel, channels - d->panel) : 0;
    tn_cpu_interleaving work = b->interleaving;
    work.offset = (b->first_column * channels + first) * size;
    work.words += b->inside.begin * d->pitch;
    work.runs = b->inside.end - b->inside.begin;
    work.run_stride = channels * size;
    if (channels > d->panel)
        d->layer.form.tile->integer_depthwise->interleave(&work);
    else if (work.runs > 0)
        interleave_whole_lines(d, b, work);
    const size_t gap = d->line_words - work.runs * d->pitch, lead = b->inside.begin * d->pitch;
    for (size_t i = 0; channel == 0 && gap > 0 && i <= work.count; i++) {
        const size_t start = i ? i * d->line_words + lead - gap : 0;
        d->layer.form.operands.target->isa->kernels->staging->fill(
            b->interleaving.words + start, b->staging.padding, 4 * (i ? gap : lead));
    }
    return channel - first;
}

/* Returns the words from one pixel's sums to the next. */
static size_t sum_panel(const depthwise *d, const band *b, size_t channel, size_t count,
                        size_t offset) {
    const word_layout *w = &d->layout;
    const size_t lanes = d->layer.form.tile->lanes;
    /* Pixels with few channels share a vector. */
    const bool shares = count == w->channels && count < lanes && lanes % count == 0 &&
                        w->x.stride == 1 && b->pixels * count % lanes == 0;
    const size_t width = (count + lanes - 1) & -lanes, stride = shares ? count : width;
    const uint32_t *weights = (const uint32_t *)d->layer.weights;
    const tn_cpu_word_sums work = {
        .vectors = width >> __builtin_ctzll(lanes),
        .pixels = shares ? b->pixels * count / lanes : b->pixels,
        .taps = w->taps,
        .words = b->interleaving.words + offset,
        .tap_offsets = d->tap_offsets,
        .line_stride = w->line_step * d->line_words,
        .pixel_stride = shares ? lanes : w->x.stride * d->pitch,
        .bias = d->layer.epilogue.requantization->start + channel,
        .weight_sums = weights + w->phases * w->taps * w->padded_channels + channel,
        .zero_point = b->staging.zero_point,
        .lines = (b->lines + w->phases - 1) >> (w->phases - 1),
        .phases = w->phases,
        .weights = weights + channel * w->taps * w->phases,
        .sums = (uint32_t *)(b->scratch + d->sums_at),
        .sum_line_stride = b->pixels * stride,
        .sum_pixel_stride = width,
    };
    d->layer.form.tile->integer_depthwise->sum(&work);
    return stride;
}

static void run_panel(const depthwise *d, const band *b, size_t channel, const tn_cpu_output *to) {
    const tn_cpu_form *f = &d->layer.form;
    const size_t count = tn_cpu_min(d->layout.channels - channel, d->panel);
    const size_t stride = sum_panel(d, b, channel, count, interleave(d, b, channel));
    const size_t together = b->pixels == d->layout.x.output ? b->lines : 1;
    char *sums = b->scratch + d->sums_at;
    size_t size = sizeof(uint32_t);
    if (f->operands.has_wide_sums) {
        const size_t bytes = b->lines * b->pixels * stride * size;
        f->operands.target->isa->kernels->staging->add_i32_to_i64(
            &(tn_cpu_runs){.to = memset(b->scratch + d->totals_at, 0, 2 * bytes),
                           .from = sums,
                           .rows = 1,
                           .bytes = bytes});
        sums = b->scratch + d->totals_at;
        size *= 2;
    }
    for (size_t line = 0; line < b->lines; line += together) {
        const tn_cpu_output results =
            tn_cpu_output_at(to, f->output_size, line * d->layout.x.output, channel);
        tn_cpu_store_sums(f->operands.target, &d->layer.epilogue,
                          &(tn_cpu_sums){sums + line * b->pixels * stride * size, stride,
                                         together * b->pixels, count},
                          &results);
    }
}

static void run_lines(const tn_cpu_layer *layer, tn_cpu_ring from, const tn_cpu_output *to,
                      tn_cpu_range lines, void *scratch) {
    const depthwise *d = (const depthwise *)layer;
    const word_layout *w = &d->layout;
    band b = {.staging = tn_cpu_layer_staging(layer), .scratch = scratch};
    b.interleaving = (tn_cpu_interleaving){.element_size = b.staging.stored_size,
                                           .flip = b.staging.flip,
                                           .words = scratch,
                                           .line_stride = d->line_words};
    for (size_t line = lines.begin; line < lines.end; line += b.lines) {
        b.lines = tn_cpu_min(d->band_lines,
                             tn_cpu_min(lines.end - line, w->y.output - line % w->y.output));
        find_lines(d, from, line, &b);
        for (size_t x = 0; x < w->x.output; x += b.pixels) {
            const ptrdiff_t left = tn_cpu_axis_start(&w->x, x);
            b.pixels = tn_cpu_min(d->piece_pixels, w->x.output - x);
            b.inside = tn_cpu_clip(left, 1, tn_cpu_axis_span(&w->x, b.pixels), w->x.input);
            b.first_column = (size_t)left + b.inside.begin;
            const tn_cpu_output results = tn_cpu_output_at(
                to, layer->form.output_size, (line - lines.begin) * w->x.output + x, 0);
            for (size_t channel = 0; channel < w->channels; channel += d->panel)
                run_panel(d, &b, channel, &results);
        }
    }
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const depthwise *d = arguments;
    const tn_cpu_output to = tn_cpu_output_at(&d->layer.output, d->layer.form.output_size,
                                              begin * d->layout.x.output, 0);
    run_lines(&d->layer, (tn_cpu_ring){0}, &to, (tn_cpu_range){begin, end}, scratch);
}

/* ---- Planning ---- */

static size_t cycles(tn_cpu_form *f) {
    const tn_cpu_geometry *g = &f->sizes;
    const tn_cpu_tile *tile = f->tile;
    if (!tile->integer_depthwise || !tn_cpu_is_depthwise(g) || !tn_cpu_axis_is_unit(&g->z) ||
        g->taps == 0 || g->taps > (f->operands.has_wide_sums ? MOST_WIDE_TAPS : MOST_TAPS) ||
        (tile->step == 4 && f->operands.has_zero_points))
        return SIZE_MAX;
    f->variant = tn_cpu_axis_is_unit(&g->y);
    const word_layout w = layout_of(f);
    return tn_cpu_product(tn_cpu_expected_pixels(g),
                          w.padded_channels / tile->lanes * (w.taps * tile->cost + 96)) /
           32;
}

/* The words, as [vector][tap][phase][lane], and then each channel's sum. */
static size_t packed_bytes(const tn_cpu_form *f) {
    const word_layout w = layout_of(f);
    return tn_cpu_product(w.phases * w.taps + 1, w.padded_channels * sizeof(uint32_t));
}

static void pack(const tn_cpu_form *f, const void *filter, char *packed) {
    const tn_cpu_geometry *g = &f->sizes;
    const word_layout w = layout_of(f);
    const size_t lanes = f->tile->lanes, step = f->tile->step, bits = 32 / step;
    uint32_t *words = memset(packed, 0, packed_bytes(f));
    uint32_t *sums = words + w.phases * w.taps * w.padded_channels;
    for (size_t place = 0; place < w.padded_channels; place++) {
        const size_t channel = place % w.channels;
        const int32_t zero_point = tn_cpu_weight_zero_point(&f->operands, channel) +
                                   (f->operands.weights == TN_U8 ? 128 : 0);
        size_t at =
            channel / g->outputs * g->group_stride + channel % g->outputs * g->output_stride;
        uint32_t *first = words + place / lanes * lanes * w.taps * w.phases + place % lanes;
        for (size_t y = 0; y < w.y.kernel; y++) {
            for (size_t x = 0; x < w.x.kernel; x++, at += g->tap_stride) {
                const uint32_t weight =
                    (uint32_t)(tn_stored_get(f->operands.weights, filter, at) - zero_point);
                sums[place] += weight;
                for (size_t phase = 0, row = y; phase < w.phases; phase++, row++)
                    first[(((row >> step / 2) * w.x.kernel + x) * w.phases + phase) * lanes] |=
                        (weight & ((1U << bits) - 1)) << (row & (step - 1)) * bits;
            }
        }
    }
}

static size_t lay_out_scratch(depthwise *d) {
    const word_layout *w = &d->layout;
    const size_t lines = word_lines(w, d->band_lines),
                 size = tn_dtype_size(d->layer.form.operands.input);
    const size_t pointers = tn_cpu_product(lines, d->layer.form.tile->step * sizeof(char *));
    const size_t sums = (d->band_lines * d->piece_pixels + TN_CPU_SPARE_ROWS + 1) * 4 *
                        tn_cpu_min(d->panel, w->padded_channels);
    d->sums_at =
        tn_cpu_round_up(tn_cpu_product(lines + 1, 4 * d->line_words) + 8 * d->panel, TN_ALIGNMENT);
    d->totals_at = d->sums_at + sums;
    d->lines_at = d->totals_at + (d->layer.form.operands.has_wide_sums ? 2 * sums : 0);
    d->padding_at = tn_cpu_round_up(d->lines_at + pointers, TN_ALIGNMENT);
    d->copies_at = tn_cpu_round_up(d->padding_at + w->x.input * w->channels * size, TN_ALIGNMENT);
    return d->copies_at + tn_cpu_product(pointers, 1 + d->panel * size / sizeof(char *));
}

static tn_status plan_layer(tn_cpu_plan *plan, tn_cpu_stage *stage) {
    depthwise *d = (depthwise *)stage->layer;
    tn_cpu_form f = d->layer.form;
    const word_layout *w = &d->layout;
    d->layout = layout_of(&f);
    d->panel = f.tile->lanes * f.tile->step;
    d->pitch = tn_cpu_min(w->channels, d->panel);
    d->piece_pixels = tn_cpu_divide_up(
        w->x.output,
        tn_cpu_divide_up(
            w->x.output,
            tn_cpu_max(plan->target->l1 / 2 / (4 * d->pitch * (word_lines(w, 2) * w->x.stride + 2)),
                       8)));
    d->line_words = tn_cpu_product(tn_cpu_axis_span(&w->x, d->piece_pixels), d->pitch);
    /* A band's words and sums should stay in the first-level cache. */
    const size_t line_bytes =
        4 * (tn_cpu_product(d->line_words, w->line_step) / w->phases + d->piece_pixels * d->pitch);
    const size_t fitting = tn_cpu_max(plan->target->l1 / 2 / line_bytes, 2);
    const size_t bands = tn_cpu_divide_up(w->y.output, tn_cpu_min(fitting, 64));
    d->band_lines = tn_cpu_round_up(tn_cpu_divide_up(w->y.output, bands), w->phases);
    if (!(d->tap_offsets = tn_cpu_plan_allocate(plan, w->taps, sizeof *d->tap_offsets)))
        return TN_ERROR_MEMORY;
    for (size_t tap = 0; tap < w->taps; tap++)
        d->tap_offsets[tap] = tap / w->x.kernel * w->word_step * d->line_words +
                              tap % w->x.kernel * w->x.dilation * d->pitch;
    stage->is_depthwise = true;
    stage->lines = f.variant ? NULL : run_lines;
    stage->step = (tn_cpu_step){.kernel = "depthwise",
                                .task = run,
                                .count = f.sizes.batch * w->y.output,
                                .cycles = 2 * cycles(&f),
                                .scratch = lay_out_scratch(d)};
    return tn_cpu_plan_repetition(plan, stage);
}

const tn_cpu_method tn_cpu_integer_depthwise_method = {.cycles = cycles,
                                                       .packed_bytes = packed_bytes,
                                                       .pack = pack,
                                                       .plan = plan_layer,
                                                       .size = sizeof(depthwise)};
