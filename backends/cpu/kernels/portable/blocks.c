/* The kernels for block weights. kernels/blocks.h describes them, and the layout. */
#include "cpu/kernels/portable/block_products.h"

enum {
    TILE_ROWS = TN_CPU_BLOCK_TILE_ROWS,
    RUN_WORDS = TN_CPU_RUN_WORDS,
    RUN_VECTORS = TN_RUN_LENGTH / TN_LANES, /* of f32 */
    STRIP_VECTORS = TN_CPU_BLOCK_STRIP_COLUMNS / TN_LANES,
    LEVELS = 9, /* in the place of a number of bits: 4, which stand for a byte */
};

/* Sums of products start from the bits of this number, whose last place is 1. They stay within
 * 2^22 of it, so they need no conversion. */
static const float anchor = 0x1.8p23F;

/* The baseline is kept small, by expanding nothing. */
#ifdef TN_CPU_BASELINE
#define EXPANDS false
#define TN_EACH(i, count) for (size_t i = 0; i < (count); i++)
#else
#define EXPANDS true
#define TN_EACH(i, count)                                                                          \
    TN_UNROLL                                                                                      \
    for (size_t i = 0; i < (count); i++)
#endif

static unsigned coding_of(const tn_cpu_block_layout *layout) {
    return layout->format.has_levels ? LEVELS : layout->format.bits;
}

/* The bits of a code once it is unpacked. */
TN_INLINE unsigned bits_of(unsigned coding) {
    return coding == LEVELS ? 8 : coding;
}

/* ---- Rounding the input ---- */

typedef struct rounded_batch {
    int8_t steps[TN_LANES][TN_RUN_LENGTH];
    vf32 scales, sums[2];
} rounded_batch;

/* Takes a run for each lane, and repeats the last if there are fewer. Magnitudes are compared as
 * integers, so a NaN or an infinity becomes the scale, and reaches every result. */
static void round_batch(const float *from, size_t count, rounded_batch *batch) {
    vf32 peaks[TN_LANES], halves[2][TN_LANES];
    for (size_t i = 0; i < TN_LANES; i++) {
        const float *run = from + tn_cpu_min(i, count - 1) * TN_RUN_LENGTH;
        vi32 peak = (vi32)vf32_abs(vf32_load(run));
        TN_EACH (v, RUN_VECTORS - 1)
            peak = vi32_max(peak, (vi32)vf32_abs(vf32_load(run + (v + 1) * TN_LANES)));
        peaks[i] = (vf32)peak;
    }
    vf32_transpose(peaks);
    vi32 peak = (vi32)peaks[0];
    TN_EACH (i, TN_LANES - 1)
        peak = vi32_max(peak, (vi32)peaks[i + 1]);
    /* A run too small to be inverted counts as zeros. */
    const vi32 counts = peak > (vi32)vf32_splat(0x1p-119F);
    const vf32 divisor = (vf32)vi32_max(peak, (vi32)vf32_splat(0x1p-119F));
    const vf32 inverses = (vf32)((vi32)(127 / divisor) & counts);
    batch->scales = (vf32)((vi32)(divisor * (1.0F / 127)) & counts);

    enum {
        RUNS = RUN_VECTORS < 4 ? 2 : 1, /* that fill whole vectors of bytes */
        HALF = RUN_VECTORS / 2
    };
    for (size_t first = 0; first < TN_LANES; first += RUNS) {
        vi32 steps[RUNS * RUN_VECTORS];
        TN_EACH (v, RUNS * RUN_VECTORS) {
            const size_t i = first + v / RUN_VECTORS;
            const float *run = from + tn_cpu_min(i, count - 1) * TN_RUN_LENGTH;
            steps[v] = vi32_nearest(vf32_load(run + v % RUN_VECTORS * TN_LANES) * inverses[i]);
        }
        TN_EACH (v, RUNS * RUN_VECTORS / 4) {
            const vi8 bytes = vi8_narrow(steps + 4 * v, vi16_splat(0));
            memcpy((char *)batch->steps + first * TN_RUN_LENGTH + v * sizeof bytes, &bytes,
                   sizeof bytes);
        }
        TN_EACH (half, RUNS * 2) {
            vu32 sum = {0};
            TN_EACH (v, HALF)
                sum += (vu32)steps[half * HALF + v];
            halves[half % 2][first + half / 2] = vf32_from_i32((vi32)sum);
        }
    }
    for (size_t half = 0; half < 2; half++)
        batch->sums[half] = vf32_sum_each(halves[half]);
}

static void round_rows(const tn_cpu_block_layout *layout, const float *from, size_t rows,
                       size_t together, tn_cpu_rounded_run *to) {
    const size_t runs = layout->runs, total = rows * runs;
    const uint32_t zero = bits_of(coding_of(layout)) == 8 ? BYTE_ZERO : layout->format.zero;
    for (size_t first = 0, row = 0, run = 0; first < total; first += TN_LANES) {
        const size_t count = tn_cpu_min(total - first, TN_LANES);
        rounded_batch batch;
        vu32 starts[2];
        round_batch(from + first * TN_RUN_LENGTH, count, &batch);
        if (!layout->format.has_halves)
            batch.sums[0] += batch.sums[1];
        TN_EACH (half, 2) {
            starts[half] = tn_f32_to_bits(anchor) - zero * (vu32)vi32_nearest(batch.sums[half]);
            batch.sums[half] *= batch.scales;
        }
        for (size_t i = 0; i < count; i++) {
            tn_cpu_rounded_run *rounded = &to[run * together + row];
            memcpy(rounded->steps, batch.steps[i], TN_RUN_LENGTH);
            rounded->scale = batch.scales[i];
            TN_EACH (half, 2) {
                rounded->starts[half] = starts[half][i];
                rounded->sums[half] = batch.sums[half][i];
            }
            if (++run < runs)
                continue;
            run = 0;
            if (++row == together) {
                row = 0;
                to += runs * together;
            }
        }
    }
}

/* ---- Reading a panel ---- */

/* Only to fetch ahead, which may overshoot the weights. */
TN_INLINE const void *pointer_to(uintptr_t address) {
    return (const void *)address; // NOLINT(performance-no-int-to-ptr)
}

typedef struct reader {
    const char *at;
    size_t runs_left; /* in the span */
    vf32 factor, offset_factor;
    vi8 levels;
} reader;

TN_INLINE reader reader_at(const char *span, unsigned coding) {
    reader r = {span};
    for (size_t i = 0; coding == LEVELS && i < TN_VECTOR_BYTES; i++)
        r.levels[i] = (int8_t)(tn_block_levels[i % 16] ^ BYTE_ZERO);
    return r;
}

TN_INLINE void read_factors(reader *r, const tn_cpu_block_layout *layout) {
    r->factor = layout->has_f32_factors ? vf32_load(r->at) : vf32_load_f16(r->at);
    if (layout->format.has_offsets)
        r->offset_factor =
            layout->has_offset_factors ? vf32_load_f16(r->at + 2 * TN_LANES) : -r->factor;
    r->at += layout->factor_bytes;
    r->runs_left = layout->span_runs;
}

/* A word's bits in a plane, moved to bit `place` of each byte. */
TN_INLINE vu32 plane_word(const char *plane, unsigned bits, size_t word, unsigned place) {
    const vu32 bytes = vu32_load(plane + (word & (bits - 1)) * TN_VECTOR_BYTES);
    const unsigned shift = (unsigned)word & -bits;
    const uint32_t mask = 0x01010101U * (((1U << bits) - 1) << place);
    return (shift > place ? bytes >> (shift - place) : bytes << (place - shift)) & mask;
}

TN_INLINE void read_codes(reader *r, const tn_cpu_block_layout *layout, unsigned coding,
                          vu32 words[RUN_WORDS]) {
    const unsigned bits = coding == LEVELS ? 4 : coding, low = tn_cpu_low_bits(bits);
    if (r->runs_left == 0)
        read_factors(r, layout);
    r->runs_left--;
    TN_EACH (w, RUN_WORDS) {
        words[w] = plane_word(r->at, low, w, 0);
        if (bits > low)
            words[w] |= plane_word(r->at + low * TN_VECTOR_BYTES, bits - low, w, low);
        if (coding == LEVELS)
            words[w] = look_up_levels(r->levels, words[w]);
    }
    r->at += bits * TN_VECTOR_BYTES;
}

/* A group's scale, or then its offset. */
TN_INLINE vf32 read_multiple(reader *r, vf32 factor, bool has_multiplier) {
    if (!has_multiplier)
        return factor;
    r->at += TN_LANES;
    return factor * vf32_from_i32(vi32_load_i8(r->at - TN_LANES));
}

typedef struct group_scaling {
    vf32 scale, offset;
} group_scaling;

TN_INLINE group_scaling read_scaling(reader *r, const tn_cpu_block_layout *layout,
                                     unsigned coding) {
    group_scaling group = {0};
    if (coding == 2 && layout->has_nibble_multipliers) {
        const vi32 both = vi32_load_u8(r->at);
        r->at += TN_LANES;
        group.scale = r->factor * vf32_from_i32(both & 15);
        group.offset = r->offset_factor * vf32_from_i32(-(both >> 4));
        return group;
    }
    group.scale = read_multiple(r, r->factor, layout->format.has_multipliers);
    if (layout->format.has_offsets)
        group.offset = read_multiple(r, r->offset_factor, layout->has_offset_multipliers);
    return group;
}

/* Calls a template with a constant for the layout's coding. */
#define FOR_CODING(layout, function, ...)                                                          \
    do {                                                                                           \
        static const unsigned codings[] = {4, 8, 5, 6, LEVELS, 3, 2};                              \
        const unsigned actual = coding_of(layout);                                                 \
        if (!EXPANDS)                                                                              \
            function(actual, __VA_ARGS__);                                                         \
        TN_EACH (i, TN_LENGTH(codings))                                                            \
            if (EXPANDS && actual == codings[i])                                                   \
                function(codings[i], __VA_ARGS__);                                                 \
    } while (0)

/* ---- A lone row ---- */

enum {
    PAGE = 4096,
    STREAMS = 8,
    WINDOW = STREAMS * PAGE,
    PIECE = 256,
};

/* A core reads memory quickest from several pages at once. So while one window of the weights is
 * read in order, the next is fetched across its pages. Fetches piece number `at / PIECE`. */
TN_INLINE void fetch_piece(const tn_cpu_block_call *call, size_t size, size_t at) {
    const size_t piece = at % WINDOW / PIECE;
    const size_t place = at / WINDOW * WINDOW + piece % STREAMS * PAGE + piece / STREAMS * PIECE;
    const uintptr_t address =
        place < size ? (uintptr_t)call->b + place : (uintptr_t)call->next_b + (place - size);
    TN_EACH (line, PIECE / 64)
        __builtin_prefetch(pointer_to(address + 64 * line));
}

TN_INLINE vf32 add_group(vf32 total, vu32 sums, group_scaling b, const tn_cpu_block_layout *layout,
                         const tn_cpu_rounded_run *a, size_t group) {
    vf32 term = ((vf32)sums - anchor) * (b.scale * a->scale);
    if (layout->format.has_offsets)
        term = vf32_fma(b.offset, vf32_splat(a->sums[group]), term);
    return total + term;
}

TN_INLINE void multiply_panels(unsigned coding, const tn_cpu_block_call *call) {
    const tn_cpu_block_layout layout = *call->layout;
    const unsigned bits = bits_class(bits_of(coding));
    const size_t size = tn_cpu_divide_up(call->columns, TN_LANES) * layout.panel_bytes;
    size_t fetched = 0;
    reader r = reader_at(call->b, coding);
    for (size_t column = 0; column < call->columns; column += TN_LANES) {
        const size_t left = call->columns - column;
        vf32 total = call->addend ? vf32_load_upto(call->addend + column, left) : vf32_zero();
        for (const tn_cpu_rounded_run *a = call->a, *end = a + layout.runs; a < end; a++) {
            vu32 words[RUN_WORDS];
            for (; fetched <= (size_t)(r.at - call->b); fetched += PIECE)
                fetch_piece(call, size, fetched + WINDOW);
            read_codes(&r, &layout, coding, words);
            vu32 sums = add_half_run((vu32){0} + a->starts[0], words, a->steps, bits);
            /* Only some widths have halves. */
            const bool halves = (coding < 4 || coding == 6) && layout.format.has_halves;
            if (halves) {
                total = add_group(total, sums, read_scaling(&r, &layout, coding), &layout, a, 0);
                sums = (vu32){0} + a->starts[1];
            }
            sums = add_half_run(sums, words + 4, a->steps + TN_HALF_RUN, bits);
            total = add_group(total, sums, read_scaling(&r, &layout, coding), &layout, a, halves);
        }
        vf32_store_upto(call->c + column, total, left);
    }
}

static void multiply_row(const tn_cpu_block_call *call) {
    FOR_CODING(call->layout, multiply_panels, call);
}

/* ---- Tiles ---- */

typedef struct unpacked_run {
    vu32 words[RUN_WORDS][STRIP_VECTORS];
    vf32 scales[2][STRIP_VECTORS], offsets[2][STRIP_VECTORS];
} unpacked_run;
_Static_assert(sizeof(unpacked_run) == TN_CPU_UNPACKED_RUN_BYTES, "as the driver expects");

TN_INLINE void unpack_panel(unsigned coding, const tn_cpu_block_layout *layout, const char *panel,
                            tn_cpu_range runs, size_t vector, unpacked_run *to) {
    const size_t skipped = runs.begin % layout->span_runs;
    reader r = reader_at(panel + runs.begin / layout->span_runs * layout->span_bytes, coding);
    read_factors(&r, layout);
    r.at += skipped * layout->run_bytes;
    r.runs_left -= skipped;
    for (size_t run = runs.begin; run < runs.end; run++, to++) {
        vu32 words[RUN_WORDS];
        const uintptr_t next_strip = (uintptr_t)r.at + STRIP_VECTORS * layout->panel_bytes;
        for (size_t at = 0; at <= layout->run_bytes; at += 64)
            __builtin_prefetch(pointer_to(next_strip + at), 0, 2);
        read_codes(&r, layout, coding, words);
        TN_EACH (w, RUN_WORDS)
            to->words[w][vector] = words[w];
        for (size_t group = 0; group <= layout->format.has_halves; group++) {
            const group_scaling scaling = read_scaling(&r, layout, coding);
            /* Without its last two bits, a scale times the anchor is exact. */
            to->scales[group][vector] = (vf32)((vu32)scaling.scale & ~3U);
            if (layout->format.has_offsets)
                to->offsets[group][vector] = scaling.offset;
        }
    }
}

static void unpack(const tn_cpu_block_layout *shared, const char *panels, size_t columns,
                   tn_cpu_range runs, char *to) {
    const tn_cpu_block_layout layout = *shared;
    const size_t count = tn_cpu_divide_up(columns, TN_LANES);
    /* A tile's vector beyond the columns repeats the last panel. */
    for (size_t v = 0; v < tn_cpu_round_up(count, TILE_VECTORS); v++) {
        const char *panel = panels + tn_cpu_min(v, count - 1) * layout.panel_bytes;
        FOR_CODING(&layout, unpack_panel, &layout, panel, runs, v, (unpacked_run *)to);
    }
}

typedef vf32 tile_totals[TILE_ROWS][TILE_VECTORS];

#define TN_EACH_SUM(r, v)                                                                          \
    TN_EACH (r, TILE_ROWS)                                                                         \
        TN_EACH (v, TILE_VECTORS)

/* Adds the products of one group, of `words` words, from vector `first` of the strip on. */
TN_INLINE void add_group_products(unsigned bits, size_t words, const tn_cpu_rounded_run *a,
                                  const unpacked_run *b, size_t group, size_t first,
                                  tile_totals totals) {
    vu32 sums[TILE_ROWS][TILE_VECTORS];
    TN_EACH_SUM (r, v)
        sums[r][v] = (vu32){0} + a[r].starts[group];
    const size_t step = step_words(bits), parts = words / step;
    TN_EACH (part, parts) {
        const size_t word = group * words + part * step;
        vu32 codes[TILE_VECTORS][4];
        TN_EACH (v, TILE_VECTORS)
            TN_EACH (w, step)
                codes[v][w] = b->words[word + w][first + v];
        TN_EACH_SUM (r, v)
            sums[r][v] = add_words(sums[r][v], codes[v], a[r].steps + 4 * word, bits);
    }
    TN_EACH_SUM (r, v) {
        const vf32 scale = b->scales[group][first + v], anchored = (vf32)sums[r][v];
        const vf32 real =
            TN_FUSES_FMA ? vf32_fma(anchored, scale, scale * -anchor) : (anchored - anchor) * scale;
        totals[r][v] = vf32_fma(real, vf32_splat(a[r].scale), totals[r][v]);
    }
}

TN_INLINE void sum_products(unsigned bits, size_t groups, const tn_cpu_block_call *call,
                            size_t first, tile_totals totals) {
    const unpacked_run *b = (const unpacked_run *)call->b;
    const tn_cpu_rounded_run *a = call->a;
    tile_totals sums;
    TN_EACH_SUM (r, v)
        sums[r][v] = vf32_zero();
    for (const unpacked_run *end = b + call->runs; b < end; b++, a += TILE_ROWS) {
        TN_EACH (group, groups)
            add_group_products(bits, RUN_WORDS / groups, a, b, group, first, sums);
    }
    TN_EACH_SUM (r, v)
        totals[r][v] = sums[r][v];
}

static void add_offsets(const tn_cpu_block_call *call, size_t first, tile_totals totals) {
    const unpacked_run *b = (const unpacked_run *)call->b;
    const tn_cpu_rounded_run *a = call->a;
    tile_totals sums;
    TN_EACH_SUM (r, v)
        sums[r][v] = totals[r][v];
    for (const unpacked_run *end = b + call->runs; b < end; b++, a += TILE_ROWS)
        for (size_t group = 0; group <= call->layout->format.has_halves; group++)
            TN_EACH_SUM (r, v)
                sums[r][v] = vf32_fma(b->offsets[group][first + v], vf32_splat(a[r].sums[group]),
                                      sums[r][v]);
    TN_EACH_SUM (r, v)
        totals[r][v] = sums[r][v];
}

static void multiply_tile(const tn_cpu_block_call *call) {
    const unsigned bits = bits_class(bits_of(coding_of(call->layout)));
    for (size_t first = 0; first * TN_LANES < call->columns; first += TILE_VECTORS) {
        tile_totals totals;
        for (size_t r = 0; r < call->rows; r++)
            TN_EACH (line, (TILE_VECTORS * TN_VECTOR_BYTES + 63) / 64)
                __builtin_prefetch(call->c + r * call->c_stride + first * TN_LANES + line * 16, 1);
        /* Codes with halves have at most 6 bits, and the others never have 6. */
        if (call->layout->format.has_halves)
            sum_products(bits_class(6), 2, call, first, totals);
        else if (bits == 8)
            sum_products(8, 1, call, first, totals);
        else
            sum_products(5, 1, call, first, totals);
        if (call->layout->format.has_offsets)
            add_offsets(call, first, totals);
        for (size_t v = 0, column = first * TN_LANES; v < TILE_VECTORS && column < call->columns;
             v++, column += TN_LANES) {
            const size_t left = call->columns - column;
            for (size_t r = 0; r < call->rows; r++) {
                vf32 total = totals[r][v];
                if (call->addend)
                    total += vf32_load_upto(call->addend + r * call->addend_stride + column, left);
                vf32_store_upto(call->c + r * call->c_stride + column, total, left);
            }
        }
    }
}

const tn_cpu_block_kernels TN_ISA(tn_cpu_blocks) = {
    .lanes = TN_LANES,
    .byte_zero = BYTE_ZERO,
    .round = round_rows,
    .multiply_row = multiply_row,
    .unpack = unpack,
    .multiply_tile = multiply_tile,
};
