/* The linear Resize of quantized images. An item is one row of the output. */
#include "cpu/engine/plan.h"
#include "cpu/kernels/quantized_window.h"

typedef struct resize {
    const tn_cpu_quantized_window_kernels *kernels;
    const uint8_t *input;
    uint8_t *output;
    tn_dtype dtype;
    size_t input_height, input_width, input_size, height, width, channels;
    size_t run_pixels; /* whose results stay in the first cache, at 32 bits */
    const tn_bilinear_place *rows, *columns;
} resize;

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const resize *r = arguments;
    const size_t input_row = r->input_width * r->channels;
    for (size_t line = begin; line < end; line++) {
        const tn_bilinear_place *row = &r->rows[line % r->height];
        const uint8_t *image = r->input + line / r->height * r->input_height * input_row;
        for (size_t x = 0; x < r->width; x += r->run_pixels) {
            const tn_cpu_bilinear_run pixels = {
                .dtype = r->dtype,
                .top = image + row->low * input_row,
                .bottom = image + row->high * input_row,
                .input_end = r->input + r->input_size,
                .output = r->output + (line * r->width + x) * r->channels,
                .row = row,
                .columns = r->columns + x,
                .pixels = tn_cpu_min(r->width - x, r->run_pixels),
                .channels = r->channels,
            };
            r->kernels->bilinear(&pixels, scratch);
        }
    }
}

static void run_wide(const void *arguments, size_t begin, size_t end, void *scratch) {
    const resize *r = arguments;
    const size_t channels = r->channels, input_row = r->input_width * channels;
    int16_t *to = (int16_t *)r->output + begin * r->width * channels;
    (void)scratch;
    for (size_t line = begin; line < end; line++) {
        const tn_bilinear_place *row = &r->rows[line % r->height];
        const int16_t *image =
            (const int16_t *)r->input + line / r->height * r->input_height * input_row;
        const int16_t *top = image + row->low * input_row, *bottom = image + row->high * input_row;
        for (const tn_bilinear_place *column = r->columns; column < r->columns + r->width;
             column++) {
            const size_t left = column->low * channels, right = column->high * channels;
            for (size_t c = 0; c < channels; c++) {
                const int32_t corners[] = {top[left + c], top[right + c], bottom[left + c],
                                           bottom[right + c]};
                *to++ = (int16_t)tn_bilinear_blend(TN_I16, row, column, corners);
            }
        }
    }
}

static bool accepts(const tn_node *node) {
    return tn_bilinear_accepts(node) && node->inputs[0]->dtype != TN_U16 &&
           node->inputs[0]->shape.rank == 4;
}

typedef struct axis_places {
    const tn_node *node;
    int64_t from, to;
    tn_bilinear_place *places;
} axis_places;

static void locate_all(const void *arguments) {
    const axis_places *a = arguments;
    for (int64_t i = 0; i < a->to; i++)
        a->places[i] = tn_bilinear_locate(a->node, a->from, a->to, i);
}

static const tn_bilinear_place *plan_places(tn_cpu_plan *plan, const tn_node *node, int64_t from,
                                            int64_t to) {
    tn_bilinear_place *places = tn_cpu_plan_reserve(plan, (size_t)to, sizeof *places);
    axis_places *a = places ? tn_cpu_add_setup(plan, locate_all, sizeof *a) : NULL;
    if (!a)
        return NULL;
    *a = (axis_places){node, from, to, places};
    return places;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *input = tn_cpu_input(plan, node, 0);
    const tn_value *output = tn_cpu_resolved(plan, node->outputs[0]);
    const int64_t *from = input->shape.dims, *to = output->shape.dims;
    const resize r = {
        .kernels = plan->kernels->quantized_window,
        .dtype = input->dtype,
        .input_height = (size_t)from[1],
        .input_width = (size_t)from[2],
        .input_size = tn_value_count(input),
        .height = (size_t)to[1],
        .width = (size_t)to[2],
        .channels = (size_t)to[3],
        .run_pixels = tn_cpu_divide_up(plan->target->l1 / 4 / sizeof(int32_t), (size_t)to[3]),
        .rows = plan_places(plan, node, from[1], to[1]),
        .columns = plan_places(plan, node, from[2], to[2]),
    };
    const tn_cpu_step step = {
        .kernel = "int8_bilinear",
        .task = r.dtype == TN_I16 ? run_wide : run,
        .count = (size_t)(to[0] * to[1]),
        .cycles = tn_cpu_product(tn_value_count(output), r.dtype == TN_I16 ? 10 : 2),
        .scratch =
            tn_cpu_product(r.run_pixels * r.channels + TN_CPU_SPARE_ELEMENTS, sizeof(int32_t)),
    };
    resize *arguments = r.rows && r.columns ? tn_cpu_add_step(plan, &step, sizeof r) : NULL;
    if (!arguments)
        return TN_ERROR_MEMORY;
    *arguments = r;
    tn_cpu_bind(plan, &arguments->input, input);
    tn_cpu_bind(plan, &arguments->output, output);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_quantized_resize_operator = {
    .op = TN_OP_RESIZE,
    .accepts = accepts,
    .reshape = reshape,
};
