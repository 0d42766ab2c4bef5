#include "cpu/kernels/requantize.h"

#include "cpu/kernels/portable/integers.h"

/* Of columns whose scales stay in registers. */
#define MOST_VECTORS (TN_VECTOR_REGISTERS < 32 ? 2 : 4)

/* ---- To bytes, four vectors of sums at a time ---- */

TN_INLINE vi32 to_steps(tn_cpu_rescaling method, const uint32_t *sums, const uint32_t *again,
                        const tn_cpu_fast_rescales *scales) {
    if (method == TN_CPU_RESCALE_FLOAT)
        return vi32_nearest(vf32_from_i32((vi32)vu32_load(sums)) * (vf32)scales->multiplier);
    return vi32_finish_rescale(vu32_load_multiply_high(sums, again, scales->multiplier), scales,
                               method == TN_CPU_RESCALE_FAST);
}

/* As many rows as fill a vector of bytes, if each has that many vectors of sums. */
TN_INLINE vi8 next_bytes(tn_cpu_rescaling method, size_t vectors, const uint32_t **sums,
                         size_t stride, const tn_cpu_fast_rescales *scales,
                         const tn_cpu_narrowing *narrowing) {
    vi32 steps[4];
    TN_UNROLL
    for (size_t i = 0; i < 4; i += vectors, *sums += stride) {
        const uint32_t *again = *sums;
        TN_OPAQUE(again);
        TN_UNROLL
        for (size_t v = 0; v < vectors; v++)
            steps[i + v] = to_steps(method, *sums + v * TN_LANES, again + v * TN_LANES, &scales[v]);
    }
    const vi8 bytes = vi8_from_steps(steps, narrowing);
    return method == TN_CPU_RESCALE_FLOAT ? bytes : vi8_uncross(bytes);
}

TN_INLINE void store_row(size_t vectors, char *to, vi8 bytes, size_t row) {
    if (vectors == 4)
        memcpy(to, &bytes, sizeof bytes);
    else if (vectors == 2)
        vi8_store_half(to, bytes, row);
    else
        vi8_store_quarter(to, bytes, row);
}

/* Stores `count` bytes, from `first` on. */
TN_INLINE void vi8_store_some(char *to, vi8 bytes, size_t first, size_t count) {
    const vi8 kept = bytes;
    if (first == 0)
        vi8_store_part(to, bytes, count);
    else
        tn_cpu_copy_few(to, (const char *)&kept + first, count % TN_PANEL);
}

TN_INLINE void load_scales(tn_cpu_fast_rescales *scales, size_t vectors,
                           const tn_cpu_requantization *q, size_t at) {
    TN_UNROLL
    for (size_t v = 0; v < vectors; v++, at += TN_LANES)
        scales[v] = (tn_cpu_fast_rescales){
            .multiplier = vu32_load(q->multiplier + at),
            .addend = vu32_cross(vu32_load(q->addend + at)),
            .shift = (vi32)vu32_cross(vu32_load(q->shift + at)),
            .negative_below = (vi32)vu32_cross(vu32_load(q->negative_below + at)),
        };
}

TN_INLINE void row_to_bytes(tn_cpu_rescaling method, const tn_cpu_requantization *shared,
                            const tn_cpu_sums *row, const tn_cpu_output *output) {
    const tn_cpu_requantization q = *shared;
    const tn_cpu_narrowing narrowing = tn_cpu_narrowing_of(q.dtype, &q.output);
    const uint32_t *sums = row->data;
    char *to = output->data;
    for (size_t first = 0, columns = row->columns, at = output->column; first < columns;
         first += TN_VECTOR_BYTES) {
        tn_cpu_fast_rescales scales[4];
        load_scales(scales, 4, &q, at + first);
        vi8_store_upto(to + first,
                       next_bytes(method, 4, &sums, TN_VECTOR_BYTES, scales, &narrowing),
                       columns - first);
    }
}

/* Takes the columns from `first` on, of which there are enough for that many vectors. */
TN_INLINE void to_bytes(tn_cpu_rescaling method, size_t vectors, const tn_cpu_requantization *q,
                        const tn_cpu_sums *block, const tn_cpu_output *output, size_t first) {
    const size_t together = 4 / vectors, width = vectors * TN_LANES;
    const size_t rows = block->rows, columns = block->columns - first;
    const size_t sum_stride = block->stride, stride = output->stride, *pixels = output->pixels;
    const tn_cpu_narrowing narrowing = tn_cpu_narrowing_of(q->dtype, &q->output);
    tn_cpu_fast_rescales scales[MOST_VECTORS];
    load_scales(scales, vectors, q, output->column + first);
    const uint32_t *sums = (const uint32_t *)block->data + first;
    char *to = output->data + first;
    size_t row = 0;
    for (; columns >= width && row + together <= rows; row += together) {
        const vi8 bytes = next_bytes(method, vectors, &sums, sum_stride, scales, &narrowing);
        TN_UNROLL
        for (size_t i = 0; i < together; i++)
            store_row(vectors,
                      to + (__builtin_expect(!pixels, 1) ? row + i : pixels[row + i]) * stride,
                      bytes, i);
    }
    for (; row < rows; row += together) {
        const vi8 bytes = next_bytes(method, vectors, &sums, sum_stride, scales, &narrowing);
        TN_UNROLL
        for (size_t i = 0; i < together; i++) {
            if (row + i == rows)
                break;
            char *at = to + (pixels ? pixels[row + i] : row + i) * stride;
            if (columns >= width)
                store_row(vectors, at, bytes, i);
            else
                vi8_store_some(at, bytes, i * width, columns);
        }
    }
}

typedef void bytes_fn(const tn_cpu_requantization *q, const tn_cpu_sums *sums,
                      const tn_cpu_output *to, size_t first);

/* A width of 0 is for a lone row. */
/* clang-format off */
#define WIDTHS(X, method) X(method, 0) X(method, 1) X(method, 2) X(method, 4)
#define DEFINE(method, vectors) \
    static void bytes_##method##_##vectors(const tn_cpu_requantization *q, \
                                           const tn_cpu_sums *sums, const tn_cpu_output *to, \
                                           size_t first) { \
        if (vectors == 0) \
            row_to_bytes(TN_CPU_RESCALE_##method, q, sums, to); \
        else if (vectors <= MOST_VECTORS) \
            to_bytes(TN_CPU_RESCALE_##method, vectors + !vectors, q, sums, to, first); \
    }
#define LIST(method, vectors) [TN_CPU_RESCALE_##method][vectors] = bytes_##method##_##vectors,
WIDTHS(DEFINE, FAST) WIDTHS(DEFINE, RECTIFIED) WIDTHS(DEFINE, FLOAT)
static bytes_fn *const by_width[][5] = {
    WIDTHS(LIST, FAST) WIDTHS(LIST, RECTIFIED) WIDTHS(LIST, FLOAT)
};
/* clang-format on */

static void any_to_bytes(const tn_cpu_requantization *q, const tn_cpu_sums *sums,
                         const tn_cpu_output *to) {
    if (sums->rows == 1 && !to->pixels) {
        by_width[q->method][0](q, sums, to, 0);
        return;
    }
    for (size_t first = 0, vectors = MOST_VECTORS; first < sums->columns;
         first += vectors * TN_LANES) {
        while (sums->columns - first <= (vectors - 1) * TN_LANES)
            vectors /= 2;
        by_width[q->method][vectors](q, sums, to, first);
    }
}

/* ---- To anything, a vector at a time ---- */

typedef int64_t wide_sums __attribute__((vector_size(2 * TN_VECTOR_BYTES)));
typedef uint64_t wide_bits __attribute__((vector_size(2 * TN_VECTOR_BYTES)));

/* tn_requantize for 64-bit sums, up to the zero point. The shifts are tn_rescale_wide's. */
TN_INLINE vi32 wide_to_steps(tn_cpu_rescaling method, const char *from, const uint64_t *biases,
                             vu32 multiplier, vi32 shift) {
    wide_bits sums, bias;
    memcpy(&sums, from, sizeof sums);
    memcpy(&bias, biases, sizeof bias);
    sums += bias;
    if (method == TN_CPU_RESCALE_WIDE_FLOAT)
        return vi32_nearest(__builtin_convertvector((wide_sums)sums, vf32) * (vf32)multiplier);
    vi32 steps = {0};
    for (size_t i = 0; i < TN_LANES; i++) {
        const uint64_t product = sums[i] * multiplier[i] + ((uint64_t)1 << (shift[i] - 1));
        steps[i] = tn_saturate((int64_t)product >> shift[i], INT32_MIN, INT32_MAX);
    }
    return steps;
}

TN_INLINE void store_steps(const tn_affine *output, size_t size, char *to, vi32 steps,
                           size_t count) {
    typedef int16_t halves __attribute__((vector_size(TN_VECTOR_BYTES / 2)));
    const vi32 low = vi32_splat(output->min - output->zero_point);
    const vi32 high = vi32_splat(output->max - output->zero_point);
    steps = (vi32)vf32_select(steps < low, (vf32)low, (vf32)steps);
    steps = (vi32)vf32_select(steps > high, (vf32)high, (vf32)steps) + output->zero_point;
    const halves narrowed = __builtin_convertvector(steps, halves);
    if (size == 2 && count >= TN_LANES)
        memcpy(to, &narrowed, sizeof narrowed);
    else
        for (size_t i = 0; i < tn_cpu_min(count, TN_LANES); i++)
            if (size == 2)
                ((int16_t *)to)[i] = narrowed[i];
            else
                to[i] = (char)narrowed[i];
}

TN_INLINE void to_any(tn_cpu_rescaling method, const tn_cpu_epilogue *e, tn_cpu_sums sums,
                      tn_cpu_output to) {
    const tn_cpu_requantization q = *e->requantization;
    const size_t size = tn_dtype_size(q.dtype), sum_size = method > TN_CPU_RESCALE_REAL ? 8 : 4;
    for (size_t first = 0; first < sums.columns; first += TN_LANES) {
        const size_t column = to.column + first, count = sums.columns - first;
        vu32 multiplier =
            method == TN_CPU_RESCALE_REAL ? (vu32)vf32_splat(1) : vu32_load(q.multiplier + column);
        const vi32 shift = (vi32)vu32_load(q.shift + column);
        vf32 bias = vf32_splat(-0.0F); /* which changes no number */
        if (method == TN_CPU_RESCALE_REAL && e->scales)
            multiplier = (vu32)(q.has_one_scale ? vf32_splat(*e->scales)
                                                : vf32_load_upto(e->scales + column, count));
        if (method == TN_CPU_RESCALE_REAL && e->bias)
            bias = vf32_load_upto(e->bias + column, count);
        for (size_t row = 0; row < sums.rows; row++) {
            const char *from = (const char *)sums.data + (row * sums.stride + first) * sum_size;
            char *at = to.data + ((to.pixels ? to.pixels[row] : row) * to.stride + first) * size;
            const vi32 sum = (vi32)vu32_load(from);
            const vf32 real = vf32_from_i32(sum) * (vf32)multiplier;
            if (method == TN_CPU_RESCALE_NONE)
                vi8_store_upto(at, (vi8)sum, 4 * count);
            else if (method == TN_CPU_RESCALE_REAL)
                vf32_store_upto((float *)at, real + bias, count);
            else
                store_steps(
                    &q.output, size, at,
                    method == TN_CPU_RESCALE_FLOAT ? vi32_nearest(real)
                    : method == TN_CPU_RESCALE_FIXED
                        ? vi32_rescale(sum, (vi32)multiplier, shift)
                        : wide_to_steps(method, from, q.wide_bias + column, multiplier, shift),
                    count);
        }
    }
}

/* A row of sums, and its lists by column. */
typedef struct sample_row {
    const uint32_t *sums, *of_weights, *scales;
    const float *bias;
    float *to;
    uint32_t excess; /* of its zero point, over the one that the sums allow for */
    float scale;
} sample_row;

TN_INLINE void to_reals(const sample_row *r, bool has_excess, size_t i, size_t count) {
    vu32 sums = vu32_load(r->sums + i);
    if (has_excess)
        sums -= (vu32)vf32_load_upto(r->of_weights + i, count) * r->excess;
    vf32_store_upto(r->to + i,
                    vf32_fma(vf32_from_i32((vi32)sums) * vf32_load(r->scales + i),
                             vf32_splat(r->scale), vf32_load_upto(r->bias + i, count)),
                    count);
}

static void row_to_reals(const sample_row *r, size_t columns) {
    const sample_row own = *r;
    const size_t whole = columns / TN_LANES * TN_LANES;
    if (own.excess)
        for (size_t i = 0; i < whole; i += TN_LANES)
            to_reals(&own, true, i, TN_LANES);
    else
        for (size_t i = 0; i < whole; i += TN_LANES)
            to_reals(&own, false, i, TN_LANES);
    if (whole < columns)
        to_reals(&own, true, whole, columns - whole);
}

/* Several rows of one sample go a vector of columns at a time, whose lists stay in registers. */
static void rows_to_reals(const sample_row *r, const tn_cpu_sums *sums, const tn_cpu_output *to,
                          size_t rows) {
    const size_t sum_stride = sums->stride, stride = to->stride, *pixels = to->pixels;
    const vf32 scale = vf32_splat(r->scale);
    for (size_t i = 0; i < sums->columns; i += TN_LANES) {
        const size_t count = sums->columns - i;
        const vu32 excess = (vu32)vf32_load_upto(r->of_weights + i, count) * r->excess;
        const vf32 scales = vf32_load(r->scales + i), bias = vf32_load_upto(r->bias + i, count);
        const uint32_t *from = r->sums + i;
        float *first = r->to + i;
        for (size_t row = 0; row < rows; row++, from += sum_stride)
            vf32_store_upto(
                first + (pixels ? pixels[row] : row) * stride,
                vf32_fma(vf32_from_i32((vi32)(vu32_load(from) - excess)) * scales, scale, bias),
                count);
    }
}

/* Rows that lie apart are all of one sample. */
static void from_samples(const tn_cpu_epilogue *e, const tn_cpu_sums *sums,
                         const tn_cpu_output *to) {
    const tn_cpu_requantization *q = e->requantization;
    const tn_cpu_sample *sample = tn_cpu_sample_at(q, to, 0);
    const uint32_t allowed = sample->zero_point;
    size_t end =
        to->pixels ? sums->rows : (size_t)(sample + 1 - q->samples) * q->sample_rows - to->row;
    sample_row r = {.of_weights = sums->of_weights,
                    .scales = q->multiplier + to->column,
                    .bias = (e->bias ? e->bias : (const float *)q->start) + to->column};
    for (size_t row = 0; row < sums->rows; row = end, end += q->sample_rows, sample++) {
        r.sums = (const uint32_t *)sums->data + row * sums->stride;
        r.to = (float *)to->data + row * to->stride;
        r.excess = sample->zero_point - allowed;
        r.scale = sample->scale;
        if (q->sample_rows == 1 && !to->pixels)
            row_to_reals(&r, sums->columns);
        else
            rows_to_reals(&r, sums, to, tn_cpu_min(end, sums->rows) - row);
    }
}

static void run(const tn_cpu_epilogue *epilogue, const tn_cpu_sums *sums, const tn_cpu_output *to) {
    const tn_cpu_requantization *q = epilogue->requantization;
    if (q->samples) {
        from_samples(epilogue, sums, to);
        return;
    }
    if (q->method > TN_CPU_RESCALE_FLOAT || tn_dtype_size(q->dtype) != 1) {
        TN_UNROLL
        for (int known = TN_CPU_RESCALE_FLOAT; known <= TN_CPU_RESCALE_WIDE_FLOAT; known++)
            if (q->method == (tn_cpu_rescaling)known)
                to_any((tn_cpu_rescaling)known, epilogue, *sums, *to);
        return;
    }
    const size_t width = MOST_VECTORS * TN_LANES, columns = sums->columns;
    if (columns >= width || (columns & (columns - 1)) || columns != q->columns ||
        sums->stride != columns || to->stride != columns || to->pixels) {
        any_to_bytes(q, sums, to);
        return;
    }
    /* Short rows that lie end to end are taken as longer ones. */
    const size_t count = sums->rows * columns, whole = count / width * width;
    any_to_bytes(q, &(tn_cpu_sums){sums->data, width, whole / width, width},
                 &(tn_cpu_output){.data = to->data, .stride = width});
    any_to_bytes(q, &(tn_cpu_sums){(const uint32_t *)sums->data + whole, 0, 1, count - whole},
                 &(tn_cpu_output){.data = to->data + whole});
}

const tn_cpu_requantize_kernels TN_ISA(tn_cpu_requantize) = {.run = run};
