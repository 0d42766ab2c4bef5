/* Quantized operators of two operands. Kernels take long runs of adjacent elements, so an operand
 * that broadcasts is first spelled out in scratch, a block at a time. */
#include "common/loops.h"
#include "common/quant/binary.h"
#include "cpu/engine/plan.h"
#include "cpu/kernels/quantized_map.h"

#include <math.h>

enum {
    BLOCK = 2048,   /* the most elements in an item */
    LEAST_ITEMS = 8 /* so that threads can share a small step */
};

/* An item is a block: a piece of one row, or some whole rows. */
typedef struct binary {
    const char *inputs[2];
    char *output;
    tn_binary definition;
    tn_cpu_pair_function function;
    /* NULL if only the definition will do. */
    void (*kernel)(const tn_cpu_pair_function *function, void *to, const void *const from[2],
                   size_t count);
    const tn_cpu_kernels *kernels;
    tn_cpu_sum_estimate estimate; /* not used if its `doubt` is 0 */
    tn_loops planes; /* over the output, then the inputs; its row is a column of `columns` */
    tn_loop columns;
    size_t block_rows, block_columns, row_blocks, column_blocks;
} binary;

/* The exact kernel takes what is in doubt, and more each time where ties are common. */
static void sum_by_estimates(const binary *b, uint8_t *to, const void *const from[2],
                             size_t count) {
    const size_t vector = 4 * b->kernels->lanes;
    for (size_t done = 0, exact = 0;; done += exact) {
        const void *rest[] = {(const char *)from[0] + done, (const char *)from[1] + done};
        const size_t sure =
            b->kernels->quantized_map->estimate_sums(&b->estimate, to + done, rest, count - done);
        done += sure;
        if (done == count)
            return;
        exact = tn_cpu_min(sure > 0 ? vector : 2 * exact + vector, count - done);
        for (size_t i = 0; i < 2; i++)
            rest[i] = (const char *)from[i] + done;
        b->kernel(&b->function, to + done, rest, exact);
    }
}

static void combine(const binary *b, char *to, const void *const from[2], size_t count) {
    const tn_cpu_pair_function *f = &b->function;
    if (b->estimate.doubt) {
        sum_by_estimates(b, (uint8_t *)to, from, count);
        return;
    }
    if (b->kernel) {
        b->kernel(f, to, from, count);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        const int32_t x = tn_stored_get(f->inputs[0].dtype, from[0], i);
        const int32_t y = tn_stored_get(f->inputs[1].dtype, from[1], i);
        tn_stored_set(f->output.dtype, to, i, b->definition.apply(&b->definition, x, y));
    }
}

/* An operand's block in scratch, which often serves the next block too. */
typedef struct expansion {
    char *data;
    const char *source;
    size_t count;
} expansion;

static void repeat(char *to, const char *element, size_t size, size_t count) {
    if (size == 1) {
        memset(to, *element, count);
        return;
    }
    for (size_t i = 0; i < count; i++)
        ((uint16_t *)to)[i] = *(const uint16_t *)element;
}

static const void *adjacent_block(const binary *b, size_t input, const char *from, size_t rows,
                                  size_t columns, expansion *e) {
    const size_t size = b->function.inputs[input].size;
    const size_t stride = (size_t)tn_loops_row(&b->planes)->strides[1 + input];
    const bool varies = b->columns.strides[1 + input] != 0;
    if (varies && (rows == 1 || stride == columns))
        return from;
    if (e->source == from && e->count >= rows * columns)
        return e->data;
    for (size_t r = 0; r < rows; r++) {
        if (varies)
            memcpy(e->data + r * columns * size, from + r * stride * size, columns * size);
        else
            repeat(e->data + r * columns * size, from + r * stride * size, size, columns);
    }
    e->source = from;
    e->count = rows * columns;
    return e->data;
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const binary *b = arguments;
    const tn_loop *down = tn_loops_row(&b->planes);
    const size_t plane_blocks = b->row_blocks * b->column_blocks;
    const bool is_dense = b->columns.strides[1] && b->columns.strides[2];
    expansion expansions[2] = {{.data = scratch}, {.data = (char *)scratch + 2 * (size_t)BLOCK}};
    tn_cursor plane;
    tn_cursor_start(&plane, &b->planes, begin / plane_blocks);
    for (size_t index = begin % plane_blocks; begin < end;) {
        const size_t row = index / b->column_blocks * b->block_rows;
        const size_t place = index % b->column_blocks, column = place * b->block_columns;
        const size_t blocks = is_dense ? tn_cpu_min(b->column_blocks - place, end - begin) : 1;
        const size_t rows = tn_cpu_min((size_t)down->count - row, b->block_rows);
        const size_t columns =
            tn_cpu_min((size_t)b->columns.count - column, blocks * b->block_columns);
        size_t at[3];
        for (size_t i = 0; i < 3; i++)
            at[i] = (size_t)plane.offsets[i] + row * (size_t)down->strides[i] +
                    column * (size_t)b->columns.strides[i];
        const void *from[2];
        for (size_t i = 0; i < 2; i++)
            from[i] = adjacent_block(b, i, b->inputs[i] + at[1 + i] * b->function.inputs[i].size,
                                     rows, columns, &expansions[i]);
        combine(b, b->output + at[0] * b->function.output.size, from, rows * columns);
        begin += blocks;
        index += blocks;
        if (index == plane_blocks) {
            index = 0;
            tn_cursor_next(&plane, &b->planes);
        }
    }
}

static double real_of(tn_multiplier m) {
    return ldexp(m.value, m.shift - 31);
}

/* The steps of the result that one step of an operand makes. */
static double slope_of(const tn_cpu_pair_function *f, size_t input) {
    const double sign = input == 1 && f->op == TN_OP_SUB ? -1 : 1;
    if (f->rounding == TN_ROUNDING_HALF_EVEN)
        return sign * f->inputs[input].affine.scale / f->output.affine.scale;
    return sign * ldexp(real_of(f->input_multipliers[input]), f->headroom) *
           real_of(f->output_multiplier);
}

/* Leaves it alone unless all three have 8 bits and ordinary scales.
 *
 * In 2^-16ths of a step, the estimate itself is wrong by under 3. The formula in f32 strays from
 * the straight line by under 2 plus the slopes' sum, where it does not saturate, and that in fixed
 * point by less. */
static void prepare_estimate(const tn_cpu_pair_function *f, tn_cpu_sum_estimate *estimate) {
    enum {
        STEEPEST = 64 /* keeps the sums within 32 bits */
    };
    const double slopes[] = {slope_of(f, 0), slope_of(f, 1)};
    const double steepness = fabs(slopes[0]) + fabs(slopes[1]), scale = f->output.affine.scale;
    if (f->inputs[0].size + f->inputs[1].size + f->output.size > 3 || !(steepness < STEEPEST) ||
        !(scale > 0x1p-60 && scale < 0x1p60))
        return;
    const int32_t error = 6 + (int32_t)steepness;
    double offset = 0.5;
    for (size_t i = 0; i < 2; i++) {
        const double high = round(slopes[i] * 256);
        estimate->high[i] = (int16_t)high;
        estimate->low[i] = (int16_t)round((slopes[i] * 256 - high) * 32768);
        estimate->flips[i] = f->inputs[i].dtype == TN_U8 ? 128 : 0;
        offset -= slopes[i] * (f->inputs[i].affine.zero_point - estimate->flips[i]);
    }
    estimate->offset = (int32_t)round(offset * 65536) + error;
    estimate->doubt = 2 * error + 1;
    estimate->output = f->output;
}

static int64_t most_steps(const tn_affine *affine) {
    const int32_t above = affine->max - affine->zero_point,
                  below = affine->zero_point - affine->min;
    return above > below ? above : below;
}

/* TN_CPU_PAIR_FORMULAS if no kernel has it. */
static tn_cpu_pair_formula choose_formula(tn_cpu_pair_function *f) {
    const bool is_real = f->rounding == TN_ROUNDING_HALF_EVEN;
    const bool has_8_bits = f->inputs[0].size == 1 && f->inputs[1].size == 1;
    switch (f->op) {
    case TN_OP_ADD:
    case TN_OP_SUB:
        return is_real ? TN_CPU_PAIR_REAL : TN_CPU_PAIR_FIXED_SUM;
    case TN_OP_SQUARED_DIFFERENCE:
        return is_real || !has_8_bits ? TN_CPU_PAIR_REAL : TN_CPU_PAIR_FIXED_SUM;
    case TN_OP_MUL:
    case TN_OP_PRELU:
        if (is_real)
            return TN_CPU_PAIR_REAL;
        if (f->op == TN_OP_MUL && has_8_bits && f->output.size == 1 &&
            tn_cpu_fast_rescale_of(f->output_multiplier, 0, 1 << 16, &f->byte_product))
            return TN_CPU_PAIR_BYTE_PRODUCT;
        return most_steps(&f->inputs[0].affine) * most_steps(&f->inputs[1].affine) <= INT32_MAX
                   ? TN_CPU_PAIR_FIXED_PRODUCT
                   : TN_CPU_PAIR_FORMULAS;
    case TN_OP_DIV:
        return is_real || !has_8_bits ? TN_CPU_PAIR_REAL : TN_CPU_PAIR_FORMULAS;
    case TN_OP_MAX:
    case TN_OP_MIN:
        return TN_CPU_PAIR_REAL;
    default:
        return TN_CPU_PAIR_FORMULAS;
    }
}

static tn_status compile(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    binary *b = operation->data;
    const tn_binary *definition = &b->definition;
    b->definition = tn_binary_of(node);
    b->function = (tn_cpu_pair_function){
        .op = node->op,
        .rounding = node->rounding,
        .inputs = {tn_cpu_storage_of(node->inputs[0]), tn_cpu_storage_of(node->inputs[1])},
        .output = tn_cpu_storage_with(node->outputs[0], definition->output),
        .headroom = definition->headroom,
        .input_multipliers = {definition->a_multiplier, definition->b_multiplier},
        .output_multiplier = definition->output_multiplier,
    };
    const tn_cpu_pair_formula formula = choose_formula(&b->function);
    b->kernels = compiler->target->isa->kernels;
    if (formula != TN_CPU_PAIR_FORMULAS)
        b->kernel = b->kernels->quantized_map->pairs[formula];
    if (node->op == TN_OP_ADD || node->op == TN_OP_SUB)
        prepare_estimate(&b->function, &b->estimate);
    return TN_OK;
}

static void divide_into_blocks(binary *b, size_t count) {
    b->columns = *tn_loops_row(&b->planes);
    if (--b->planes.depth == 0)
        tn_loops_init(&b->planes);
    const size_t columns = (size_t)b->columns.count;
    const size_t size = count >= (size_t)LEAST_ITEMS * BLOCK ? BLOCK : BLOCK / 4;
    b->block_columns = tn_cpu_min(columns, size);
    b->block_rows = size / b->block_columns;
    b->column_blocks = tn_cpu_divide_up(columns, b->block_columns);
    b->row_blocks = tn_cpu_divide_up((size_t)tn_loops_row(&b->planes)->count, b->block_rows);
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *x = tn_cpu_input(plan, node, 0), *y = tn_cpu_input(plan, node, 1);
    const tn_value *output = tn_cpu_resolved(plan, node->outputs[0]);
    const size_t count = tn_value_count(output);
    binary b = *(const binary *)operation->data;
    tn_loops_broadcast(&b.planes, &output->shape,
                       (const tn_shape *[]){&output->shape, &x->shape, &y->shape}, 3);
    divide_into_blocks(&b, count);
    const tn_cpu_step step = {
        .kernel = "int8_binary",
        .task = run,
        .count = tn_loops_row_count(&b.planes) * b.row_blocks * b.column_blocks,
        .cycles = b.estimate.doubt ? count / 4 : tn_cpu_product(count, b.kernel ? 1 : 30),
        .scratch = 2 * sizeof(uint16_t) * BLOCK,
    };
    if (!(tn_value_count(x) == count && tn_cpu_in_place(plan, output, x)) &&
        tn_value_count(y) == count)
        tn_cpu_in_place(plan, output, y);
    binary *arguments = tn_cpu_add_step(plan, &step, sizeof b);
    if (!arguments)
        return TN_ERROR_MEMORY;
    *arguments = b;
    tn_cpu_bind(plan, &arguments->inputs[0], x);
    tn_cpu_bind(plan, &arguments->inputs[1], y);
    tn_cpu_bind(plan, &arguments->output, output);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_quantized_binary_operator = {
    .accepts = tn_binary_accepts,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(binary),
};
