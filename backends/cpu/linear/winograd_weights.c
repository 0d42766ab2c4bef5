/* When Winograd's method pays, which variant of it, and its weights. */
#include "cpu/linear/winograd.h"

enum {
    MOST_WEIGHT_BYTES = 24 << 20,
    MOST_GROWTH = 6, /* of the weights */
};

/* Of the multiplications, or of bringing in the weights, whichever takes longer. */
static size_t product_cycles(size_t rows, size_t columns, size_t depth, size_t matrices) {
    const size_t bytes =
        tn_cpu_product(tn_cpu_gemm_packed_count(depth, columns), matrices * sizeof(float));
    const size_t bytes_per_cycle = bytes <= (4 << 20) ? 12 : 4;
    const size_t multiplying = tn_cpu_product(tn_cpu_gemm_cycles(rows, columns, depth), matrices);
    return tn_cpu_max(multiplying, bytes / bytes_per_cycle) + bytes / 16;
}

/* A length that is not known yet is taken to be a modest one. */
static size_t expected_tiles(const tn_cpu_form *f, size_t height, size_t width) {
    const size_t rows = f->y.output ? f->y.output : tn_cpu_product(16, f->y.dilation);
    const size_t pixels = f->x.output ? f->x.output : tn_cpu_product(64, f->x.dilation);
    return tn_cpu_product(tn_cpu_max(f->batch, 1) * tn_cpu_comb_count(rows, height, f->y.dilation),
                          tn_cpu_comb_count(pixels, width, f->x.dilation));
}

size_t tn_cpu_winograd_cycles(const tn_cpu_form *f, const tn_cpu_winograd *layout) {
    const size_t tiles = expected_tiles(f, layout->variant->y.outputs, layout->variant->x.outputs);
    const size_t pieces = layout->pieces_y * layout->pieces_x;
    const size_t vectors =
        pieces * tn_cpu_divide_up(f->inputs, TN_LANES) + tn_cpu_divide_up(f->outputs, TN_LANES);
    const size_t transforms = layout->points * (3 * vectors + 2 * pieces) + 20 * pieces + 60;
    return product_cycles(tiles, f->outputs, layout->depth, layout->points) +
           tn_cpu_product(tiles, transforms);
}

unsigned tn_cpu_winograd_choose(const tn_cpu_form *f) {
    if (f->groups != 1 || f->inputs < TN_LANES || f->taps < 3 || !tn_cpu_axis_is_unit(&f->z))
        return 0;
    size_t least =
        product_cycles(expected_tiles(f, 1, 1), f->outputs, f->taps * f->inputs, 1) / 8 * 7;
    unsigned best = 0;
    for (unsigned variant = 1; tn_cpu_winograd_variants[variant - 1].name; variant++) {
        const tn_cpu_winograd layout = tn_cpu_winograd_layout(f, variant);
        if (layout.points * layout.depth > MOST_GROWTH * f->taps * f->inputs ||
            layout.point_weights > MOST_WEIGHT_BYTES / sizeof(float) / layout.points)
            continue;
        const size_t cycles = tn_cpu_winograd_cycles(f, &layout);
        if (cycles < least) {
            least = cycles;
            best = variant;
        }
    }
    return best;
}

size_t tn_cpu_winograd_packed_count(const tn_cpu_form *f) {
    const tn_cpu_winograd layout = tn_cpu_winograd_layout(f, f->variant);
    return layout.point_weights * layout.points;
}

/* to[point * stride] = the sum over taps of matrix[point][tap] * from[tap * stride]. */
static void transform_taps(vf32 *to, const vf32 *from, size_t stride, tn_cpu_winograd_axis axis,
                           tn_cpu_winograd_matrix matrix) {
    for (size_t point = 0; point < tn_cpu_winograd_side(axis); point++) {
        vf32 sum = from[0] * matrix[point][0];
        for (size_t tap = 1; tap < axis.kernel; tap++)
            sum = vf32_fma(from[tap * stride], vf32_splat(matrix[point][tap]), sum);
        to[point * stride] = sum;
    }
}

/* Puts tap i of every piece where point i will be, for one panel. */
static void place_taps(const tn_cpu_form *f, const tn_cpu_winograd *layout, const char *filter,
                       size_t columns, float *panel) {
    const size_t size = tn_cpu_gemm_packed_count(f->inputs, columns);
    for (size_t piece = 0; piece < layout->pieces_y * layout->pieces_x; piece++) {
        for (size_t i = 0; i < layout->variant->y.kernel * layout->variant->x.kernel; i++) {
            const size_t tap = tn_cpu_winograd_tap(f, layout, piece, i);
            float *to = panel + i * layout->point_weights + piece * size;
            if (tap == SIZE_MAX)
                memset(to, 0, size * sizeof *to);
            else
                tn_cpu_gemm_pack(to, filter + tap * f->tap_stride * sizeof(float), f->inputs,
                                 columns, f->input_stride, f->output_stride);
        }
    }
}

/* Turns the taps into points, where they lie. */
static void transform_panel(const tn_cpu_winograd *layout, float *panel, size_t count) {
    const tn_cpu_winograd_variant *v = layout->variant;
    const size_t width = tn_cpu_winograd_side(v->x);
    tn_cpu_winograd_matrix along_y, along_x;
    tn_cpu_winograd_filter_matrix(v->y, along_y);
    tn_cpu_winograd_filter_matrix(v->x, along_x);
    for (size_t i = 0; i < count; i += TN_LANES) {
        vf32 taps[TN_CPU_WINOGRAD_POINTS], halfway[TN_CPU_WINOGRAD_POINTS];
        for (size_t tap = 0; tap < v->y.kernel * v->x.kernel; tap++)
            taps[tap] = vf32_load(panel + tap * layout->point_weights + i);
        for (size_t x = 0; x < v->x.kernel; x++)
            transform_taps(halfway + x, taps + x, v->x.kernel, v->y, along_y);
        for (size_t y = 0; y < tn_cpu_winograd_side(v->y); y++) {
            transform_taps(taps, halfway + y * v->x.kernel, 1, v->x, along_x);
            for (size_t x = 0; x < width; x++)
                vf32_store(panel + (y * width + x) * layout->point_weights + i, taps[x]);
        }
    }
}

void tn_cpu_winograd_pack(const tn_cpu_form *f, const void *filter, float *packed) {
    const tn_cpu_winograd layout = tn_cpu_winograd_layout(f, f->variant);
    for (size_t column = 0, width; column < f->outputs; column += width) {
        width = tn_cpu_gemm_panel_width(f->outputs - column);
        float *panel = packed + column * layout.depth;
        place_taps(f, &layout, (const char *)filter + column * f->output_stride * sizeof(float),
                   tn_cpu_min(width, f->outputs - column), panel);
        transform_panel(&layout, panel, width * layout.depth);
    }
}
