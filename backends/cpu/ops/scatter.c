/* ScatterND and ScatterElements. The updates are applied in order, so a step has one item. */
#include "cpu/ops/formulas.h"
#include "cpu/ops/indices.h"
#include "tenon/half.h"

#include <math.h>

enum {
    LEAST_MAPPED = 8 /* elements in a unit, for a vector loop to pay */
};

/* Combines each unit of `length` updates with the unit of `data` that its place names. */
typedef void combiner(void *data, const void *updates, const size_t *places, size_t count,
                      size_t length);

#define COMBINER(name, type, working, load, store, expression)                                     \
    static void name(void *data, const void *updates, const size_t *places, size_t count,          \
                     size_t length) {                                                              \
        for (size_t j = 0; j < length; j++) {                                                      \
            for (size_t i = 0; i < count; i++) {                                                   \
                type *place = (type *)data + places[i] * length + j;                               \
                const working a = load(*place), b = load(((const type *)updates)[i * length + j]); \
                *place = store(expression);                                                        \
            }                                                                                      \
        }                                                                                          \
    }
#define FLOATS(suffix, ...)                                                                        \
    COMBINER(add_##suffix, __VA_ARGS__, a + b)                                                     \
    COMBINER(multiply_##suffix, __VA_ARGS__, (a * b))                                              \
    COMBINER(maximum_##suffix, __VA_ARGS__, isnan(b) ? b : b > a ? b : a)                          \
    COMBINER(minimum_##suffix, __VA_ARGS__, isnan(b) ? b : b < a ? b : a)
/* What may overflow is done unsigned, which gives the same bits. */
#define INTEGERS(suffix, type)                                                                     \
    COMBINER(add_##suffix, type, uint64_t, (uint64_t), (type), a + b)                              \
    COMBINER(multiply_##suffix, type, uint64_t, (uint64_t), (type), (a * b))                       \
    COMBINER(maximum_##suffix, type, type, (type), (type), a > b ? a : b)                          \
    COMBINER(minimum_##suffix, type, type, (type), (type), a < b ? a : b)

/* clang-format off */
FLOATS(f32, float, float, (float), (float))
FLOATS(f64, double, double, (double), (double))
FLOATS(f16, uint16_t, float, tn_f16_to_f32, tn_f32_to_f16)
INTEGERS(i32, int32_t)
INTEGERS(i64, int64_t)
INTEGERS(u8, uint8_t)
/* clang-format on */

static int32_t mode_of(const tn_node *node) {
    return node->op == TN_OP_SCATTER_ND ? ((const tn_scatter_nd_attrs *)node->attrs)->mode
                                        : ((const tn_scatter_elements_attrs *)node->attrs)->mode;
}

static combiner *combiner_of(const tn_node *node) {
#define BY_MODE(suffix)                                                                            \
    { NULL, add_##suffix, multiply_##suffix, maximum_##suffix, minimum_##suffix }
    static combiner *const combiners[][TN_SCATTER_MIN + 1] = {
        [TN_F32] = BY_MODE(f32),
        [TN_F64] = BY_MODE(f64),
        [TN_F16] = BY_MODE(f16),
        [TN_I32] = BY_MODE(i32),
        [TN_I64] = BY_MODE(i64),
        [TN_U8] = BY_MODE(u8),
        [TN_BOOL] = {NULL, maximum_u8, minimum_u8, maximum_u8, minimum_u8},
    };
    const tn_value *output = node->outputs[0];
    return !output->quant && output->dtype < TN_LENGTH(combiners)
               ? combiners[output->dtype][mode_of(node)]
               : NULL;
}

typedef struct scatter_arguments {
    tn_cpu_indices indices;
    char *output;
    const char *updates;
    combiner *combine; /* NULL to replace */
    tn_cpu_map *map;   /* instead, for long units */
    size_t length;     /* of a unit, in elements */
} scatter_arguments;

static void scatter(const void *arguments, size_t begin, size_t end, void *scratch) {
    const scatter_arguments *a = arguments;
    const size_t unit = a->indices.unit, tuples = a->indices.tuples;
    size_t places[TN_CPU_PLACES];
    (void)begin, (void)end, (void)scratch;
    for (size_t first = 0; first < tuples; first += TN_CPU_PLACES) {
        const size_t count = tn_cpu_min(tuples - first, TN_CPU_PLACES);
        const char *updates = a->updates + first * unit;
        tn_cpu_list_places(&a->indices, first, count, places);
        if (a->map) {
            for (size_t i = 0; i < count; i++) {
                char *to = a->output + places[i] * unit;
                a->map(to, to, updates + i * unit, NULL, a->length);
            }
        } else if (a->combine) {
            a->combine(a->output, updates, places, count, a->length);
        } else {
            a->indices.kernels->copy->scatter(a->output, updates, places, count, unit);
        }
    }
}

static bool accepts(const tn_node *node) {
    return (node->op == TN_OP_SCATTER_ND || node->op == TN_OP_SCATTER_ELEMENTS) &&
           tn_cpu_has_usual_indices(node) && tn_cpu_only_moves(node) &&
           tn_cpu_same_encoding(node->inputs[2], node->outputs[0]) &&
           (mode_of(node) == TN_SCATTER_REPLACE || combiner_of(node));
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    static const tn_op functions[] = {[TN_SCATTER_ADD] = TN_OP_ADD,
                                      [TN_SCATTER_MUL] = TN_OP_MUL,
                                      [TN_SCATTER_MAX] = TN_OP_MAX,
                                      [TN_SCATTER_MIN] = TN_OP_MIN};
    const tn_node *node = operation->nodes[0];
    const tn_value *output = node->outputs[0];
    TN_TRY(tn_cpu_start_from_input(plan, node));
    const tn_cpu_step step = {
        .kernel = "scatter", .task = scatter, .count = 1, .check = tn_cpu_check_indices};
    scatter_arguments *a = tn_cpu_add_step(plan, &step, sizeof *a);
    if (!a)
        return TN_ERROR_MEMORY;
    tn_cpu_describe_indices(plan, node, tn_dtype_size(output->dtype), &a->indices);
    a->length = a->indices.unit / tn_dtype_size(output->dtype);
    a->combine = combiner_of(node);
    if (a->combine && a->length >= LEAST_MAPPED) {
        const tn_cpu_map_row *row =
            tn_cpu_find_map(plan->kernels, functions[mode_of(node)], output->dtype, TN_DTYPE_NONE);
        a->map = row ? row->map : NULL;
    }
    tn_cpu_bind(plan, &a->output, output);
    tn_cpu_bind(plan, &a->updates, node->inputs[2]);
    tn_cpu_bind(plan, &a->indices.data, node->inputs[1]);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_scatter_operator = {.accepts = accepts, .reshape = reshape};
