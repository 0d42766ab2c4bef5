/* Quantized operators of two operands. Those that networks are full of have vector forms. */
#include "common/quant/binary.h"
#include "common/loops.h"
#include "cpu/engine/plan.h"
#include "cpu/int8/sum.h"

enum {
    BLOCK = 512 /* elements of a row in one item */
};

typedef enum formula {
    FORMULA_ANY, /* one element at a time */
    FORMULA_FIXED_SUM,
    FORMULA_FIXED_PRODUCT,
    FORMULA_FIXED_PRELU,
    FORMULA_REAL_SUM,
    FORMULA_REAL_PRODUCT,
} formula;

typedef struct binary_arguments {
    const uint8_t *inputs[2];
    uint8_t *output;
    tn_binary binary;
    formula formula;
    tn_cpu_fixed_sum sum;
    tn_loops loops; /* over the output, then the inputs */
    size_t row_blocks;
} binary_arguments;

typedef struct operand {
    const uint8_t *data;
    size_t stride;
    tn_cpu_widening widening;
    float scale;  /* with its sign */
    vi8 repeated; /* if the stride is 0 */
} operand;

TN_INLINE vi32 combine(formula f, const tn_binary *binary, const operand *a, const operand *b,
                       vi32 x, vi32 y) {
    const tn_multiplier m = binary->output_multiplier;
    if (f == FORMULA_FIXED_PRODUCT)
        return vi32_rescale_by(x * y, m);
    if (f == FORMULA_FIXED_PRELU)
        return (vi32)vf32_select(x < 0, (vf32)vi32_rescale_by(x * y, m),
                                 (vf32)vi32_rescale_by(x, binary->a_multiplier));
    const vf32 left = vf32_from_i32(x) * a->scale, right = vf32_from_i32(y) * b->scale;
    return vi32_nearest((f == FORMULA_REAL_SUM ? left + right : left * right) /
                        binary->output.scale);
}

TN_INLINE void combine_row(formula f, const tn_binary *shared, const operand operands[2],
                           uint8_t *to, size_t count) {
    const tn_binary binary = *shared;
    const operand a = operands[0], b = operands[1];
    const tn_cpu_narrowing narrowing =
        tn_cpu_narrowing_of(binary.node->outputs[0]->dtype, &binary.output);
    for (size_t i = 0; i < count; i += TN_VECTOR_BYTES) {
        vi32 x[4], y[4];
        vi32_load_steps(a.data + i * a.stride, count - i, a.widening, x);
        vi32_load_steps(b.data + i * b.stride, count - i, b.widening, y);
        TN_UNROLL
        for (size_t v = 0; v < 4; v++)
            x[v] = combine(f, &binary, &a, &b, x[v], y[v]);
        vi8_store_upto(to + i, vi8_from_steps(x, &narrowing), count - i);
    }
}

static void combine_vectors(const binary_arguments *a, const ptrdiff_t at[3], size_t count) {
    const tn_binary *binary = &a->binary;
    operand operands[2];
    for (size_t i = 0; i < 2; i++) {
        const tn_affine *affine = i ? &binary->b : &binary->a;
        const int32_t sign = i && binary->node->op == TN_OP_SUB ? -1 : 1;
        operand *o = &operands[i];
        *o = (operand){
            .data = a->inputs[i] + at[1 + i],
            .stride = (size_t)tn_loops_row(&a->loops)->strides[1 + i],
            .widening = tn_cpu_widening_of(binary->node->inputs[i]->dtype, affine->zero_point),
            .scale = (float)sign * affine->scale,
        };
        if (o->stride == 0) {
            o->repeated = vi8_splat(*o->data);
            o->data = (const uint8_t *)&o->repeated;
        }
    }
    if (a->formula == FORMULA_FIXED_SUM)
        tn_cpu_fixed_sum_run(&a->sum, (const uint8_t *[]){operands[0].data, operands[1].data},
                             (size_t[]){operands[0].stride, operands[1].stride}, a->output + at[0],
                             count);
    TN_UNROLL
    for (int f = FORMULA_FIXED_PRODUCT; f <= FORMULA_REAL_PRODUCT; f++)
        if (a->formula == (formula)f)
            combine_row(f, binary, operands, a->output + at[0], count);
}

static void combine_numbers(const binary_arguments *a, const ptrdiff_t at[3], size_t count) {
    const tn_node *node = a->binary.node;
    const ptrdiff_t *strides = tn_loops_row(&a->loops)->strides;
    for (size_t i = 0; i < count; i++) {
        const int32_t x =
            tn_stored_get(node->inputs[0]->dtype, a->inputs[0], at[1] + i * strides[1]);
        const int32_t y =
            tn_stored_get(node->inputs[1]->dtype, a->inputs[1], at[2] + i * strides[2]);
        tn_stored_set(node->outputs[0]->dtype, a->output, at[0] + i,
                      a->binary.apply(&a->binary, x, y));
    }
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const binary_arguments *a = arguments;
    const tn_loop *row = tn_loops_row(&a->loops);
    (void)scratch;
    tn_cursor cursor;
    tn_cursor_start(&cursor, &a->loops, begin / a->row_blocks);
    for (size_t block = begin % a->row_blocks; begin < end; block = 0) {
        const size_t blocks = tn_cpu_min(a->row_blocks - block, end - begin), first = block * BLOCK;
        const size_t count = tn_cpu_min(blocks * BLOCK, (size_t)row->count - first);
        ptrdiff_t at[3];
        for (size_t i = 0; i < 3; i++)
            at[i] = cursor.offsets[i] + (ptrdiff_t)first * row->strides[i];
        (a->formula == FORMULA_ANY ? combine_numbers : combine_vectors)(a, at, count);
        tn_cursor_next(&cursor, &a->loops);
        begin += blocks;
    }
}

static formula formula_of(const tn_binary *binary, tn_cpu_fixed_sum *sum) {
    const tn_node *node = binary->node;
    const bool is_real = node->rounding == TN_ROUNDING_HALF_EVEN;
    if (!tn_cpu_is_8_bits(node->inputs[0]) || !tn_cpu_is_8_bits(node->inputs[1]) ||
        !tn_cpu_is_8_bits(node->outputs[0]))
        return FORMULA_ANY;
    switch (node->op) {
    case TN_OP_ADD:
    case TN_OP_SUB:
        if (is_real)
            return FORMULA_REAL_SUM;
        return tn_cpu_fixed_sum_init(sum, binary) ? FORMULA_FIXED_SUM : FORMULA_ANY;
    case TN_OP_MUL:
        return is_real ? FORMULA_REAL_PRODUCT : FORMULA_FIXED_PRODUCT;
    case TN_OP_PRELU:
        return is_real ? FORMULA_ANY : FORMULA_FIXED_PRELU;
    default:
        return FORMULA_ANY;
    }
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *x = tn_cpu_input(plan, node, 0), *y = tn_cpu_input(plan, node, 1);
    const tn_value *output = tn_cpu_resolved(plan, node->outputs[0]);
    const size_t count = tn_value_count(output);
    binary_arguments a = {.binary = tn_binary_of(node)};
    a.formula = formula_of(&a.binary, &a.sum);
    tn_loops_broadcast(&a.loops, &output->shape,
                       (const tn_shape *[]){&output->shape, &x->shape, &y->shape}, 3);
    a.row_blocks = tn_cpu_divide_up((size_t)tn_loops_row(&a.loops)->count, BLOCK);
    const tn_cpu_step step = {"int8_binary", run, tn_loops_row_count(&a.loops) * a.row_blocks,
                              tn_cpu_product(count, a.formula == FORMULA_ANY ? 30 : 1)};
    if (!(tn_value_count(x) == count && tn_cpu_in_place(plan, output, x)) &&
        tn_value_count(y) == count)
        tn_cpu_in_place(plan, output, y);
    binary_arguments *arguments = tn_cpu_add_step(plan, &step, sizeof a);
    if (!arguments)
        return TN_ERROR_MEMORY;
    *arguments = a;
    tn_cpu_bind(plan, &arguments->inputs[0], x);
    tn_cpu_bind(plan, &arguments->inputs[1], y);
    tn_cpu_bind(plan, &arguments->output, output);
    return TN_OK;
}

const tn_cpu_operator TN_ISA(tn_cpu_int8_binary_operator) = {
    .accepts = tn_binary_accepts,
    .reshape = reshape,
};
