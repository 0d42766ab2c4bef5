/* The linear Resize of 8-bit images. An item is one row of the output. */
#include "common/quant/bilinear.h"
#include "cpu/engine/plan.h"
#include "cpu/kernels/portable/integers.h"

typedef struct bilinear_arguments {
    const uint8_t *input;
    uint8_t *output;
    tn_dtype dtype;
    size_t input_height, input_width, input_size, height, width, channels;
    const tn_bilinear_place *rows, *columns;
} bilinear_arguments;

/* tn_bilinear_blend. */
TN_INLINE vi32 blend(tn_dtype dtype, const tn_bilinear_place *row, const tn_bilinear_place *column,
                     const vi32 corners[4]) {
    if (dtype == TN_U8) {
        const float down = row->real_weight, right = column->real_weight;
        const vf32 sum = vf32_from_i32(corners[0]) * (1 - down) * (1 - right) +
                         vf32_from_i32(corners[2]) * down * (1 - right) +
                         vf32_from_i32(corners[1]) * (1 - down) * right +
                         vf32_from_i32(corners[3]) * down * right;
        return __builtin_convertvector(sum + 0.5F, vi32);
    }
    const vi32 top = corners[0] * 1024 + (corners[1] - corners[0]) * column->weight;
    const vi32 bottom = corners[2] * 1024 + (corners[3] - corners[2]) * column->weight;
    const vi32 sum = top * 1024 + (bottom - top) * row->weight;
    return (sum + (1 << 19) + (sum >> 31)) >> 20;
}

TN_INLINE void resize_row(tn_dtype dtype, const bilinear_arguments *a, size_t line) {
    const tn_affine range = {1, 0, dtype == TN_U8 ? 0 : INT8_MIN,
                             dtype == TN_U8 ? UINT8_MAX : INT8_MAX};
    const tn_cpu_narrowing narrowing = tn_cpu_narrowing_of(dtype, &range);
    const tn_bilinear_place row = a->rows[line % a->height];
    const size_t channels = a->channels, first_row = line / a->height * a->input_height;
    const size_t row_size = a->width * channels;
    uint8_t *to = a->output + line * row_size;
    for (size_t x = 0; x < a->width; x++) {
        const tn_bilinear_place column = a->columns[x];
        /* A vector may run on into the next pixel, which is then written over. */
        for (size_t c = 0; c < channels; c += TN_VECTOR_BYTES) {
            vi32 corners[4][4], steps[4];
            TN_UNROLL
            for (size_t i = 0; i < 4; i++) {
                const size_t pixel = (first_row + (i / 2 ? row.high : row.low)) * a->input_width +
                                     (i % 2 ? column.high : column.low);
                const size_t at = pixel * channels + c;
                vi32_load_steps(a->input + at, a->input_size - at, tn_cpu_widening_of(dtype, 0),
                                corners[i]);
            }
            TN_UNROLL
            for (size_t v = 0; v < 4; v++)
                steps[v] =
                    blend(dtype, &row, &column,
                          (vi32[]){corners[0][v], corners[1][v], corners[2][v], corners[3][v]});
            vi8_store_upto(to + x * channels + c, vi8_from_steps(steps, &narrowing),
                           row_size - x * channels - c);
        }
    }
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const bilinear_arguments a = *(const bilinear_arguments *)arguments;
    (void)scratch;
    for (size_t line = begin; line < end; line++)
        if (a.dtype == TN_U8)
            resize_row(TN_U8, &a, line);
        else
            resize_row(TN_I8, &a, line);
}

static bool accepts(const tn_node *node) {
    return tn_bilinear_accepts(node) && tn_cpu_is_8_bits(node->inputs[0]) &&
           node->inputs[0]->shape.rank == 4;
}

static const tn_bilinear_place *locate_all(tn_cpu_plan *plan, const tn_node *node, int64_t from,
                                           int64_t to) {
    tn_bilinear_place *places = tn_cpu_plan_allocate(plan, (size_t)to, sizeof *places);
    for (int64_t i = 0; places && i < to; i++)
        places[i] = tn_bilinear_locate(node, from, to, i);
    return places;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *input = tn_cpu_input(plan, node, 0);
    const tn_value *output = tn_cpu_resolved(plan, node->outputs[0]);
    const int64_t *from = input->shape.dims, *to = output->shape.dims;
    const bilinear_arguments a = {
        .dtype = input->dtype,
        .input_height = (size_t)from[1],
        .input_width = (size_t)from[2],
        .input_size = tn_value_count(input),
        .height = (size_t)to[1],
        .width = (size_t)to[2],
        .channels = (size_t)to[3],
        .rows = locate_all(plan, node, from[1], to[1]),
        .columns = locate_all(plan, node, from[2], to[2]),
    };
    const tn_cpu_step step = {"int8_bilinear", run, (size_t)(to[0] * to[1]),
                              tn_cpu_product(tn_value_count(output), 2)};
    bilinear_arguments *arguments =
        a.rows && a.columns ? tn_cpu_add_step(plan, &step, sizeof a) : NULL;
    if (!arguments)
        return TN_ERROR_MEMORY;
    *arguments = a;
    tn_cpu_bind(plan, &arguments->input, input);
    tn_cpu_bind(plan, &arguments->output, output);
    return TN_OK;
}

const tn_cpu_operator TN_ISA(tn_cpu_int8_bilinear_operator) = {
    .op = TN_OP_RESIZE,
    .accepts = accepts,
    .reshape = reshape,
};
