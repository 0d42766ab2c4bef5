#include "cpu/int8/layer.h"

#include "cpu/int8/dot.h"

enum {
    LARGEST_STEP = 4096 /* a band spells out the gaps that strides, dilations and pads leave */
};

bool tn_cpu_int8_layer_accepts(const tn_node *node) {
    const tn_value *input = node->inputs[0], *bias = tn_node_input(node, 2);
    return tn_requantizer_accepts(node) && (!bias || tn_cpu_is_constant(bias)) &&
           tn_dtype_describe(node->inputs[1]->dtype)->bits <= 8 &&
           (tn_cpu_is_8_bits(input) ||
            (input->dtype == TN_I16 && tn_affine_of(input).zero_point == 0)) &&
           (node->outputs[0]->dtype != TN_I32 || tn_node_activation(node) == TN_ACTIVATION_NONE);
}

static bool are_ordinary(tn_ints list) {
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i] > LARGEST_STEP || list.items[i] < -LARGEST_STEP)
            return false;
    return true;
}

bool tn_cpu_int8_window_accepts(const tn_node *node) {
    const tn_conv_attrs *attrs = node->attrs;
    const tn_value *filter = node->inputs[1];
    return tn_cpu_int8_layer_accepts(node) && tn_cpu_is_constant(filter) &&
           filter->shape.rank <= 4 && tn_shape_count(&filter->shape) > 0 &&
           are_ordinary(attrs->strides) && are_ordinary(attrs->dilations) &&
           are_ordinary(attrs->pads);
}

tn_cpu_weight_source tn_cpu_int8_layer_source(const tn_node *node, tn_filter filter) {
    const tn_value *weights = node->inputs[1];
    tn_cpu_weight_source source = {weights->dtype, weights->data, .filter = filter, .run_taps = 1};
    if (weights->quant)
        source.zero_points = *weights->quant;
    return source;
}

static tn_status survey_quads(tn_cpu_compiler *compiler, tn_cpu_int8_layer *layer) {
    const tn_cpu_int8_weights *weights = &layer->weights;
    uint32_t *sums = tn_cpu_allocate_raw(compiler, weights->group_panels, TN_PANEL * sizeof *sums);
    if (!sums)
        return TN_ERROR_MEMORY;
    vi8 least = {0}, most = {0};
    for (size_t i = 0; i < 2 * weights->group_panels; i++) {
        const int8_t *from = weights->data + i / 2 * weights->panel_bytes + i % 2 * TN_VECTOR_BYTES;
        vu32 sum = {0};
        for (size_t quad = 0; quad < weights->pairs / 2; quad++) {
            const vi8 bytes = (vi8)vu32_load(from + quad * 4 * TN_PANEL);
            sum = vu32_add_pair_products(sum, vi16_byte_products((vu8)vi8_splat(1), bytes),
                                         vi16_splat(1));
            least = vi8_min(least, bytes);
            most = vi8_max(most, bytes);
        }
        vu32_store(sums + i * TN_LANES, sum);
    }
    layer->weight_sums = sums;
    layer->input_limit = 4 * UINT8_MAX;
    for (size_t i = 0; i < TN_VECTOR_BYTES; i++) {
        if (most[i] * layer->input_limit > INT16_MAX)
            layer->input_limit = INT16_MAX / most[i];
        if (least[i] * layer->input_limit < INT16_MIN)
            layer->input_limit = INT16_MIN / least[i];
    }
    if (TN_CPU_DOTS)
        tn_cpu_dot_arrange(compiler, layer);
    return TN_OK;
}

tn_status tn_cpu_int8_layer_compile(tn_cpu_compiler *compiler, const tn_node *node,
                                    const tn_cpu_weight_source *source, tn_cpu_int8_layer *layer) {
    const tn_cpu_int8_weights *weights = &layer->weights;
    TN_TRY(tn_cpu_weights_pack_constant(compiler, &layer->weights, source));
    void *memory = tn_cpu_allocate(compiler, 1,
                                   tn_cpu_finisher_bytes(node, weights->groups, weights->columns));
    if (!memory)
        return TN_ERROR_MEMORY;
    tn_cpu_finisher_init(&layer->finisher, node, weights->groups, weights->columns,
                         2 * weights->pairs, memory);
    tn_cpu_int8_layer_packed(compiler, node);
    return weights->form == TN_CPU_WEIGHTS_QUADS ? survey_quads(compiler, layer) : TN_OK;
}

void tn_cpu_int8_layer_packed(tn_cpu_compiler *compiler, const tn_node *node) {
    tn_cpu_packed(compiler, node->inputs[1]);
    if (node->op != TN_OP_MAT_MUL_INTEGER && tn_node_input(node, 2))
        tn_cpu_packed(compiler, node->inputs[2]);
}

size_t tn_cpu_split_plan(tn_cpu_split *split, size_t threads, bool prefers_panels) {
    const size_t items = split->images * tn_cpu_divide_up(split->rows, split->item_rows);
    const bool by_panels = threads > 1 && split->panels > 1 &&
                           (items < threads || (prefers_panels && split->panels >= 2 * threads));
    split->panel_parts = by_panels ? tn_cpu_min(threads, split->panels) : 0;
    return by_panels ? split->panel_parts : items;
}

void tn_cpu_split_run(const tn_cpu_split *split, tn_cpu_span items, tn_cpu_band_kernel *kernel,
                      const void *arguments, void *scratch) {
    const size_t per_image = tn_cpu_divide_up(split->rows, split->item_rows);
    tn_cpu_span panels = {0, split->panels};
    if (split->panel_parts) {
        panels.begin = split->panels * items.begin / split->panel_parts;
        panels.end = split->panels * items.end / split->panel_parts;
        items = (tn_cpu_span){0, split->images * per_image};
    }
    for (size_t image = items.begin / per_image; image * per_image < items.end; image++) {
        const size_t first = image * per_image;
        const size_t end = tn_cpu_min((items.end - first) * split->item_rows, split->rows);
        size_t row = (tn_cpu_max(items.begin, first) - first) * split->item_rows;
        for (; row < end; row += split->band_rows)
            kernel(arguments, image, (tn_cpu_span){row, tn_cpu_min(row + split->band_rows, end)},
                   panels, scratch);
    }
}

uint32_t *tn_cpu_plan_offsets(tn_cpu_plan *plan, size_t count, size_t band_bytes) {
    if (band_bytes <= INT32_MAX)
        return tn_cpu_plan_allocate(plan, count, sizeof(uint32_t));
    plan->host->fail(plan->err, TN_ERROR_MEMORY, "out of memory: a row of windows is over 2 GB");
    return NULL;
}
