#include "cpu/int8/dot.h"

void tn_cpu_dot_arrange(const tn_cpu_compiler *compiler, tn_cpu_int8_layer *layer) {
    const tn_cpu_int8_weights *weights = &layer->weights;
    layer->dot_tiles = compiler->dot_tiles;
    for (size_t panel = 0; panel < weights->group_panels; panel++)
        layer->dot_tiles->arrange((int8_t *)weights->data + panel * weights->panel_bytes,
                                  weights->pairs / 2);
}

static size_t sum_bytes(size_t rows) {
    return (rows + TN_CPU_SPARE_ROWS) * TN_PANEL * sizeof(uint32_t);
}

size_t tn_cpu_dot_scratch(size_t rows, size_t quads) {
    const size_t vectors = tn_cpu_divide_up(rows, 2) * tn_cpu_divide_up(quads, 2);
    return tn_cpu_round_up(sum_bytes(rows) + vectors * TN_VECTOR_BYTES, TN_ALIGNMENT);
}

TN_INLINE void couple_step(const uint8_t *first, const uint8_t *second, size_t count, vi8 flip,
                           int8_t *to) {
    uint64_t halves[2] = {0};
    memcpy(&halves[0], first, count);
    memcpy(&halves[1], second, count);
    vi8_store_upto(to, (vi8)(vu64){halves[0], halves[1]} ^ flip, TN_VECTOR_BYTES);
}

/* An odd row at the end is its own partner. */
static void couple_rows(const uint8_t *from, size_t rows, size_t depth, vi8 flip, int8_t *to) {
    for (size_t row = 0; row < rows; row += 2) {
        const uint8_t *first = from + row * depth, *second = row + 1 < rows ? first + depth : first;
        size_t i = 0;
        for (; i + 8 <= depth; i += 8, to += TN_VECTOR_BYTES)
            couple_step(first + i, second + i, 8, flip, to);
        if (i < depth) {
            couple_step(first + i, second + i, 4, flip, to);
            to += TN_VECTOR_BYTES;
        }
    }
}

void tn_cpu_dot_multiply(const tn_cpu_narrow *n, const uint8_t *rows, tn_cpu_span pixels,
                         tn_cpu_span panels, void *scratch) {
    const tn_cpu_int8_operands *o = &n->operands;
    const tn_cpu_int8_weights *weights = &o->layer.weights;
    const size_t count = pixels.end - pixels.begin;
    int8_t *inputs = (int8_t *)scratch + sum_bytes(count);
    /* A widening describes the unsigned form of the inputs. The signed one is 128 less. */
    const int32_t zero_point = tn_cpu_int8_input_zero_point(o, n->widening) - 128;
    couple_rows(rows, count, 4 * n->quads, vi8_splat(n->widening.flip - 128), inputs);
    tn_cpu_dot_work work = {
        .inputs = inputs,
        .rows = count,
        .quads = n->quads,
        .has_least_weight = o->layer.input_limit <= INT16_MIN / INT8_MIN,
        .sums = scratch,
    };
    for (size_t panel = panels.begin; panel < panels.end; panel++) {
        work.weights = weights->data + panel * weights->panel_bytes;
        for (size_t v = 0; v < 2; v++)
            vu32_store(work.start + v * TN_LANES,
                       tn_cpu_narrow_start(&o->layer, panel, v, (uint32_t)zero_point));
        o->layer.dot_tiles->multiply(&work);
        const tn_cpu_results results = {
            o->output, pixels.begin * o->output_stride + panel * TN_PANEL, o->output_stride, count,
            tn_cpu_min(weights->columns - panel * TN_PANEL, TN_PANEL)};
        tn_cpu_finish_sums(&o->layer.finisher, panel, scratch, &results);
    }
}
