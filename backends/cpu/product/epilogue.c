#include "cpu/product/epilogue.h"

#include "common/quant/requantizer.h"

#include <math.h>

void tn_cpu_divide_epilogue(const tn_cpu_epilogue *epilogue, bool adds,
                            tn_cpu_divided_epilogue *parts) {
    tn_cpu_inline_epilogue *first = &parts->first;
    tn_cpu_epilogue *rest = &parts->rest;
    *first = (tn_cpu_inline_epilogue){.bias = epilogue->bias, .low = -INFINITY, .high = INFINITY};
    *rest = *epilogue;
    if (adds && !rest->before.function) {
        first->addend = (const char *)rest->residual;
        first->addend_stride = rest->residual_stride * sizeof(float);
        first->addend_columns = rest->residual_columns ? rest->residual_columns : SIZE_MAX;
        rest->residual = NULL;
    }
    tn_cpu_activation *next = rest->residual ? &rest->before : &rest->after;
    if (next->function == TN_CPU_CLAMP) {
        next->function = TN_CPU_IDENTITY;
        first->low = next->alpha;
        first->high = next->beta;
        first->clamps_low = first->low != -INFINITY;
        first->clamps_high = first->high != INFINITY;
    }
    parts->has_rest = rest->residual || rest->after.function;
}

void tn_cpu_finish_results(const tn_cpu_target *target, const tn_cpu_epilogue *epilogue,
                           const tn_cpu_output *results, size_t rows, size_t columns) {
    const size_t together = results->pixels ? 1 : rows;
    for (size_t i = 0; i < rows && (epilogue->residual || epilogue->after.function);
         i += together) {
        const size_t row = results->pixels ? results->pixels[i] : 0;
        target->isa->kernels->activation->finish(
            epilogue, &(tn_cpu_patch){.data = (float *)results->data + row * results->stride,
                                      .stride = results->stride,
                                      .row = results->row + row,
                                      .column = results->column,
                                      .rows = together,
                                      .columns = columns});
    }
}

void tn_cpu_store_sums(const tn_cpu_target *target, const tn_cpu_epilogue *epilogue,
                       const tn_cpu_sums *sums, const tn_cpu_output *to) {
    if (epilogue->requantization)
        target->isa->kernels->requantize->run(epilogue, sums, to);
    else
        for (size_t row = 0; row < sums->rows; row++)
            memcpy((float *)to->data + (to->pixels ? to->pixels[row] : row) * to->stride,
                   (const float *)sums->data + row * sums->stride, sums->columns * sizeof(float));
    tn_cpu_finish_results(target, epilogue, to, sums->rows, sums->columns);
}

/* ---- Requantization ---- */

enum {
    LISTS = 5,
    HEADER_BYTES = 2 * TN_ALIGNMENT,
};
_Static_assert(sizeof(tn_cpu_requantization) <= HEADER_BYTES, "the lists follow the header");

static size_t list_length(size_t columns) {
    return tn_cpu_round_up(columns + TN_CPU_SPARE_COLUMNS, TN_CPU_MOST_LANES);
}

size_t tn_cpu_requantization_bytes(size_t columns) {
    return HEADER_BYTES + tn_cpu_product(list_length(columns), LISTS * sizeof(uint32_t));
}

static tn_cpu_rescaling method_of(const tn_requantizer *r, tn_dtype dtype) {
    if (r->rule == TN_SUM_AS_IS)
        return TN_CPU_RESCALE_NONE;
    if (r->rule == TN_SUM_FLOAT)
        return r->wide_sums ? TN_CPU_RESCALE_WIDE_FLOAT : TN_CPU_RESCALE_FLOAT;
    if (r->wide_sums || tn_dtype_size(dtype) != 1)
        return r->wide_sums ? TN_CPU_RESCALE_WIDE_FIXED : TN_CPU_RESCALE_FIXED;
    return r->output.min >= r->output.zero_point ? TN_CPU_RESCALE_RECTIFIED : TN_CPU_RESCALE_FAST;
}

/* False if the method is a fast one, and the column does not allow that. */
static bool set_column(tn_cpu_requantization *q, size_t at, const tn_channel_scale *scale,
                       int64_t bias, int64_t reach) {
    const tn_multiplier m = scale->multiplier;
    if (q->method > TN_CPU_RESCALE_REAL)
        q->wide_bias[at] = (uint64_t)bias;
    else
        q->start[at] = (uint32_t)bias;
    q->multiplier[at] = (uint32_t)m.value;
    q->shift[at] = m.shift;
    if (q->method == TN_CPU_RESCALE_FLOAT || q->method == TN_CPU_RESCALE_WIDE_FLOAT)
        memcpy(&q->multiplier[at], &scale->scale, sizeof scale->scale);
    if (q->method == TN_CPU_RESCALE_WIDE_FIXED) {
        q->multiplier[at] = (uint32_t)tn_multiplier_narrow(m);
        q->shift[at] = m.shift < 14 ? 15 - m.shift : 1;
    }
    tn_cpu_fast_rescale fast;
    if (q->method > TN_CPU_RESCALE_RECTIFIED)
        return true;
    if (!tn_cpu_fast_rescale_of(m, (int32_t)q->start[at], reach, &fast))
        return false;
    q->start[at] += fast.raise;
    q->multiplier[at] = fast.multiplier;
    q->addend[at] = fast.addend;
    q->shift[at] = fast.shift;
    q->negative_below[at] = fast.negative_below;
    return true;
}

static bool set_columns(tn_cpu_requantization *q, const tn_requantizer *r, const tn_value *bias,
                        int64_t reach) {
    for (size_t column = 0; column < q->columns; column++) {
        const tn_channel_scale scale = tn_requantizer_channel(r, column);
        for (size_t at = column; at < q->columns + TN_CPU_SPARE_COLUMNS; at += q->columns)
            if (!set_column(q, at, &scale, bias ? tn_value_integer(bias, column) : 0, reach))
                return false;
    }
    return true;
}

tn_cpu_requantization *tn_cpu_requantization_start(size_t columns, void *memory) {
    tn_cpu_requantization *q = memory;
    uint32_t *lists = (uint32_t *)((char *)memory + HEADER_BYTES);
    const size_t length = list_length(columns);
    *q = (tn_cpu_requantization){
        .method = TN_CPU_RESCALE_NONE,
        .columns = columns,
        .start = lists,
        .multiplier = lists + length,
        .shift = (int32_t *)lists + 2 * length,
        .addend = lists + 3 * length,
        .negative_below = (int32_t *)lists + 4 * length,
        .wide_bias = (uint64_t *)(lists + 3 * length),
    };
    return q;
}

tn_cpu_requantization *tn_cpu_requantization_of(const tn_node *node,
                                                const tn_cpu_operands *operands, size_t columns,
                                                size_t depth, void *memory) {
    tn_cpu_requantization *q = tn_cpu_requantization_start(columns, memory);
    q->dtype = node->outputs[0]->dtype;
    if (tn_cpu_takes_zero_points(node))
        return q;
    tn_requantizer r = tn_requantizer_of(node);
    r.wide_sums = operands->has_wide_sums;
    const int64_t reach = (int64_t)tn_cpu_min(depth, 1 << 20) * 255 * (r.input.max - r.input.min);
    q->output = r.output;
    q->method = method_of(&r, q->dtype);
    if (!set_columns(q, &r, tn_node_input(node, 2), reach)) {
        q->method = TN_CPU_RESCALE_FIXED;
        set_columns(q, &r, tn_node_input(node, 2), reach);
    }
    return q;
}
