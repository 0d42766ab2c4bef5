/* When Winograd's method pays, which variant of it, and its weights. */
#include "cpu/product/winograd.h"

#include "common/weights.h"

#include <math.h>

enum {
    MOST_WEIGHT_BYTES = 24 << 20,
    MOST_GROWTH = 6,     /* of the weights */
    SUM_LIMIT = 1 << 25, /* of integers */
};

tn_cpu_winograd_layout tn_cpu_winograd_layout_of(const tn_cpu_form *f) {
    const tn_cpu_geometry *g = &f->sizes;
    const tn_cpu_winograd_variant *v = &f->tile->winograd->variants[f->variant];
    tn_cpu_winograd_layout layout = {
        .variant = v,
        .points = tn_cpu_winograd_side(v->y) * tn_cpu_winograd_side(v->x),
        .taps = v->y.kernel * v->x.kernel,
        .pieces_y = tn_cpu_comb_count(g->y.kernel, v->y.kernel, g->y.stride),
        .pieces_x = tn_cpu_comb_count(g->x.kernel, v->x.kernel, g->x.stride),
    };
    const size_t depth = layout.pieces_y * layout.pieces_x * g->inputs;
    layout.matrix = tn_cpu_matrix_of(&f->operands, f->tile, 1, depth, g->outputs);
    layout.weight_pitch = tn_cpu_product(tn_cpu_round_up(g->outputs, f->tile->lanes),
                                         layout.matrix.is_integer ? depth : depth * sizeof(float));
    return layout;
}

size_t tn_cpu_winograd_tap(const tn_cpu_geometry *g, const tn_cpu_winograd_layout *layout,
                           size_t piece, size_t tap) {
    const size_t across = layout->variant->x.kernel;
    const size_t y =
        tn_cpu_winograd_piece_y(layout, g, piece / layout->pieces_x) + tap / across * g->y.stride;
    const size_t x =
        tn_cpu_winograd_piece_x(layout, g, piece % layout->pieces_x) + tap % across * g->x.stride;
    return y < g->y.kernel && x < g->x.kernel ? y * g->x.kernel + x : SIZE_MAX;
}

size_t tn_cpu_winograd_packed_bytes(const tn_cpu_form *f) {
    const tn_cpu_winograd_layout layout = tn_cpu_winograd_layout_of(f);
    return tn_cpu_product(layout.weight_pitch,
                          layout.matrix.is_integer ? layout.taps : layout.points);
}

/* ---- Choosing ---- */

size_t tn_cpu_winograd_variant_cycles(const tn_cpu_form *f) {
    const tn_cpu_geometry *g = &f->sizes;
    const tn_cpu_winograd_layout layout = tn_cpu_winograd_layout_of(f);
    const size_t tiles = tn_cpu_product(
        tn_cpu_max(g->batch, 1) * tn_cpu_comb_count(tn_cpu_expected_length(&g->y, 16),
                                                    layout.variant->y.outputs, g->y.dilation),
        tn_cpu_comb_count(tn_cpu_expected_length(&g->x, 64), layout.variant->x.outputs,
                          g->x.dilation));
    const size_t pieces = layout.pieces_y * layout.pieces_x;
    const size_t outputs = tn_cpu_divide_up(g->outputs, f->tile->winograd->output_lanes);
    const size_t vectors =
        pieces * tn_cpu_divide_up(g->inputs, f->tile->winograd->input_lanes) + outputs;
    const size_t transforms = layout.points * (3 * vectors + 2 * pieces) + 20 * pieces + 60;
    size_t products =
        tn_cpu_product(tn_cpu_matrix_cycles(&layout.matrix, tiles, false), layout.points);
    if (layout.matrix.is_integer)
        products += tn_cpu_product(outputs * layout.matrix.segment_depth, 32 + tiles);
    return tn_cpu_with_weights(f->operands.target, products, tn_cpu_winograd_packed_bytes(f)) +
           tn_cpu_product(tiles, transforms);
}

static bool sums_fit(const tn_cpu_form *f) {
    return f->sizes.taps * f->sizes.inputs <= SUM_LIMIT / (128 * 255) ||
           tn_cpu_largest_column(f) <= SUM_LIMIT / 255;
}

static float weight_at(const tn_cpu_form *f, size_t output, size_t tap, size_t input) {
    const tn_cpu_geometry *g = &f->sizes;
    const size_t index = output * g->output_stride + tap * g->tap_stride + input * g->input_stride;
    float weight;
    tn_weights_read(f->operands.constant, (int64_t)index, 1, 1, &weight);
    return weight;
}

/* Whole numbers, or the halves, eighths and so on of a binomial blur or a Laplacian. */
static bool has_round_weights(const tn_cpu_form *f) {
    const float parts = 256;
    const tn_cpu_geometry *g = &f->sizes;
    for (size_t output = 0; output < g->outputs; output++) {
        for (size_t i = 0; i < g->taps * g->inputs; i++) {
            const float weight = parts * weight_at(f, output, i / g->inputs, i % g->inputs);
            if (weight != truncf(weight))
                return false;
        }
    }
    return true;
}

/* Nothing cancels, so the sum is zero just where the inputs under the other weights are. */
static bool has_zeros_and_one_sign(const tn_cpu_form *f, size_t output) {
    const tn_cpu_geometry *g = &f->sizes;
    bool zero = false, positive = false, negative = false;
    for (size_t i = 0; i < g->taps * g->inputs && !(positive && negative); i++) {
        const float weight = weight_at(f, output, i / g->inputs, i % g->inputs);
        zero |= weight == 0;
        positive |= weight > 0;
        negative |= weight < 0;
    }
    return zero && positive != negative;
}

/* As in a causal filter, whose results must not depend at all on the pixels that it hides. */
static bool is_masked(const tn_cpu_form *f, size_t tap) {
    const tn_cpu_geometry *g = &f->sizes;
    for (size_t i = 0; i < g->outputs * g->inputs; i++)
        if (weight_at(f, i / g->inputs, tap, i % g->inputs) != 0)
            return false;
    return true;
}

/* A filter that was made by hand, to count, to select or to hide pixels, must not spread rounding:
 * its sums are compared with zero or with whole numbers. A trained one fails each of these tests
 * within a few weights. One that comes with the run cannot be judged, unless it is being trained.
 */
static bool may_be_hand_made(const tn_cpu_form *f) {
    if (!f->operands.constant)
        return !f->operands.target->trains;
    for (size_t output = 0; output < f->sizes.outputs; output++)
        if (has_zeros_and_one_sign(f, output))
            return true;
    for (size_t tap = 0; tap < f->sizes.taps; tap++)
        if (is_masked(f, tap))
            return true;
    return has_round_weights(f);
}

/* The guard's two anchors along an axis must serve all of a tile's outputs. */
static bool can_be_guarded(const tn_cpu_axis *axis, tn_cpu_winograd_axis variant) {
    return variant.outputs <= 2 || axis->kernel > axis->stride;
}

size_t tn_cpu_winograd_cycles(tn_cpu_form *f) {
    const tn_cpu_geometry *g = &f->sizes;
    const tn_cpu_operands *o = &f->operands;
    const bool is_integer = tn_cpu_is_integer(o);
    if (!f->tile->winograd || g->is_transposed || g->groups != 1 || g->taps < 3 ||
        g->inputs < f->tile->winograd->input_lanes || g->inputs % f->tile->step ||
        !tn_cpu_axis_is_unit(&g->z) ||
        (is_integer && (tn_dtype_size(o->input) != 1 || o->has_zero_points)))
        return SIZE_MAX;
    /* Quantized weights are there to be small. */
    const size_t most_bytes =
        !is_integer && o->weights != TN_F32 ? o->target->l2 : MOST_WEIGHT_BYTES;
    size_t least = SIZE_MAX, best = 0;
    for (f->variant = 0; f->tile->winograd->variants[f->variant].name; f->variant++) {
        const tn_cpu_winograd_layout layout = tn_cpu_winograd_layout_of(f);
        if (layout.points * layout.matrix.segment_depth > MOST_GROWTH * g->taps * g->inputs ||
            tn_cpu_winograd_packed_bytes(f) > most_bytes ||
            !can_be_guarded(&g->y, layout.variant->y) || !can_be_guarded(&g->x, layout.variant->x))
            continue;
        const size_t cycles = tn_cpu_winograd_variant_cycles(f);
        if (cycles < least) {
            least = cycles;
            best = f->variant;
        }
    }
    f->variant = best;
    if (least > SIZE_MAX / 2 || (is_integer ? !sums_fit(f) : may_be_hand_made(f)))
        return SIZE_MAX;
    return least + least / 7;
}

/* ---- Packing ---- */

static double finite_point(size_t side, size_t index) {
    if (index == 0)
        return 0;
    const double p = tn_cpu_winograd_pairs[side / 2 - 1][(index - 1) / 2];
    return index % 2 ? p : -p;
}

static tn_cpu_winograd_map evaluation(tn_cpu_winograd_axis axis) {
    tn_cpu_winograd_map map = {.from = axis.kernel, .to = tn_cpu_winograd_side(axis)};
    for (size_t point = 0; point + 1 < map.to; point++) {
        double entry = 1;
        for (size_t other = 0; other + 1 < map.to; other++)
            if (other != point)
                entry /= finite_point(map.to, point) - finite_point(map.to, other);
        for (size_t tap = 0; tap < axis.kernel; tap++) {
            map.entries[point][tap] = (float)entry;
            entry *= finite_point(map.to, point);
        }
    }
    map.entries[map.to - 1][axis.kernel - 1] = 1;
    return map;
}

/* A tap is the first output's response to an impulse at that input. */
tn_cpu_winograd_map tn_cpu_winograd_recovery(tn_cpu_winograd_axis axis) {
    tn_cpu_winograd_map map = {
        .from = tn_cpu_winograd_side(axis), .to = axis.kernel, .entries = {{1}}};
    for (size_t point = 0; point + 1 < map.from; point++) {
        double product[TN_CPU_WINOGRAD_SIDE] = {1};
        for (size_t other = 0; other + 1 < map.from; other++)
            for (size_t i = TN_CPU_WINOGRAD_SIDE; other != point && i-- > 0;)
                product[i] = (i ? product[i - 1] : 0) - product[i] * finite_point(map.from, other);
        for (size_t tap = 0; tap < axis.kernel; tap++)
            map.entries[tap][point] = (float)product[tap];
    }
    return map;
}

/* Puts tap i of every piece where point i will be, and turns f32's into points where they lie. */
void tn_cpu_winograd_pack(const tn_cpu_form *f, const void *filter, char *packed) {
    const tn_cpu_geometry *g = &f->sizes;
    const tn_cpu_winograd_layout layout = tn_cpu_winograd_layout_of(f);
    const tn_cpu_winograd_map y = evaluation(layout.variant->y), x = evaluation(layout.variant->x);
    const size_t pieces = layout.pieces_y * layout.pieces_x;
    tn_cpu_tile tile = *f->tile;
    tile.weights = layout.matrix.is_integer ? TN_I8 : TN_F32;
    const tn_cpu_matrix m = tn_cpu_matrix_of(&f->operands, &tile, 1, g->inputs, g->outputs);
    tn_cpu_source source = tn_cpu_source_of(g, filter, 0);
    for (size_t column = 0, width; column < g->outputs; column += width) {
        width = tn_cpu_panel_width(&m, column);
        char *panel = packed + column * pieces * m.column_bytes;
        for (size_t i = 0; i < layout.taps * pieces; i++) {
            const size_t tap = tn_cpu_winograd_tap(g, &layout, i % pieces, i / pieces);
            char *to =
                panel + i / pieces * layout.weight_pitch + i % pieces * width * m.column_bytes;
            source.first = tap * g->tap_stride;
            if (tap == SIZE_MAX)
                memset(to, 0, width * m.column_bytes);
            else
                tn_cpu_pack_panel(&m, f->operands.weights, &source, column, to);
        }
        if (!m.is_integer)
            tile.winograd->transform_filter(
                &(tn_cpu_winograd_filter){.from = panel,
                                          .to = panel,
                                          .from_pitch = layout.weight_pitch,
                                          .to_pitch = layout.weight_pitch,
                                          .count = width * pieces * g->inputs,
                                          .y = &y,
                                          .x = &x});
    }
}
