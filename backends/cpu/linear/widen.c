#include "cpu/linear/widen.h"

#include "common/loops.h"
#include "common/weights.h"

enum {
    BLOCK_ELEMENTS = 4096
};

/* With `step` 0 the bytes share one scale. A `mask` of 255 makes them unsigned. */
static void widen_bytes(const int8_t *from, size_t count, int32_t mask, float zero_point,
                        const float *scales, size_t step, float *to) {
    size_t i = 0;
    for (; i + TN_LANES <= count; i += TN_LANES) {
        const vf32 scale = step ? vf32_load(scales + i) : vf32_splat(*scales);
        vf32_store(to + i, scale * (vf32_from_i32(vi32_load_bytes(from + i) & mask) - zero_point));
    }
    for (; i < count; i++)
        to[i] = scales[i * step] * ((float)(from[i] & mask) - zero_point);
}

void tn_cpu_widen(const tn_value *weights, const void *data, size_t first, size_t count,
                  float *to) {
    const tn_quantization *quant = weights->quant;
    const size_t inner =
        quant->count > 1 ? tn_dims_product(&weights->shape, quant->axis + 1, weights->shape.rank)
                         : SIZE_MAX;
    if (tn_dtype_size(weights->dtype) != 1 || quant->block_size > 0 ||
        (inner == 1 && quant->zero_points)) {
        tn_value placed = *weights;
        placed.data = (void *)data;
        tn_weights_read(&placed, (int64_t)first, 1, (int64_t)count, to);
        return;
    }
    for (size_t done = 0, length; done < count; done += length) {
        const size_t at = first + done, index = at / inner % quant->count;
        length = tn_cpu_min(inner == 1 ? quant->count - index : inner - at % inner, count - done);
        widen_bytes((const int8_t *)data + at, length, weights->dtype == TN_U8 ? 255 : -1,
                    (float)tn_zero_point(quant, index), quant->scales + index, inner == 1,
                    to + done);
    }
}

typedef struct widening {
    const tn_value *weights;
    const void *from;
    float *to;
} widening;

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const widening *w = arguments;
    const size_t first = begin * BLOCK_ELEMENTS;
    const size_t stop = tn_cpu_min(end * BLOCK_ELEMENTS, tn_value_count(w->weights));
    (void)scratch;
    tn_cpu_widen(w->weights, w->from, first, stop - first, w->to + first);
}

const tn_value *tn_cpu_plan_widening(tn_cpu_plan *plan, const tn_value *weights) {
    const size_t count = tn_value_count(weights);
    const tn_value *wide = tn_cpu_temporary(plan, tn_cpu_product(count, sizeof(float)));
    const tn_cpu_step step = {"widen", run, tn_cpu_divide_up(count, BLOCK_ELEMENTS), count / 16};
    widening *w = wide ? tn_cpu_add_step(plan, &step, sizeof *w) : NULL;
    if (!w)
        return NULL;
    w->weights = weights;
    tn_cpu_bind(plan, &w->from, weights);
    tn_cpu_bind(plan, &w->to, wide);
    return wide;
}
