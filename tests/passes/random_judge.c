/* A graph can magnify rounding without bound, so the error allowed in each element is measured: it
 * is how far that element moves when every node of the reference is a little off. */
#include "random.h"

#include "base/number.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum {
    NOISY_RUNS = 32,
    FINE_RUNS = 16, /* more, with errors of a bit or two, after which close numbers can be equal */
    MARGIN = 4      /* times the farthest that a noisy run has strayed */
};

#define NODE_ERROR 1e-5
#define HALF_ERROR 2e-3
#define HUGE_NUMBER 1e15

/* What a value holds. */
typedef struct contents {
    double largest; /* in magnitude, among the finite */
    bool has_zero, has_nonfinite;
} contents;

static contents contents_of(const tn_value *value) {
    contents c = {0};
    for (size_t i = 0; value && tn_dtype_is_float(value->dtype) && i < tn_value_count(value); i++) {
        const double number = tn_load_number(value->dtype, value->data, i);
        c.largest = isfinite(number) ? fmax(c.largest, fabs(number)) : c.largest;
        c.has_zero |= number == 0;
        c.has_nonfinite |= !isfinite(number);
    }
    return c;
}

static bool sums_terms(const tn_node *node) {
    return node->op >= TN_OP_REDUCE && node->op != TN_OP_SOFTMAX;
}

typedef struct noise {
    uint64_t round;
    bool may_differ; /* the run met one of the exceptions that docs/passes.md lists */
} noise;

static bool is_exception(const tn_observation *seen, const contents in[2], contents out) {
    const tn_op op = seen->node->op;
    const bool has_huge = fmax(in[0].largest, in[1].largest) > HUGE_NUMBER;
    if (op == TN_OP_ATAN)
        return in[0].has_zero || in[0].has_nonfinite;
    if (op == TN_OP_REDUCE && tn_value_count(seen->inputs[0]) == 0)
        return out.has_nonfinite; /* which a quantized mean cannot be */
    /* A kernel may skip padding and later keys, or multiply them by 0. */
    if ((op == TN_OP_CONV || op == TN_OP_CONV_TRANSPOSE) && in[1].has_nonfinite)
        return true;
    if (op == TN_OP_ATTENTION && ((const tn_attention_attrs *)seen->node->attrs)->causal &&
        contents_of(seen->inputs[2]).has_nonfinite)
        return true;
    if (seen->outputs[0]->dtype == TN_F16 && op != TN_OP_CAST)
        return out.has_nonfinite;
    /* What remains is overflow within a formula. */
    if (sums_terms(seen->node))
        return has_huge || out.largest > HUGE_NUMBER;
    return has_huge && out.has_nonfinite &&
           (op == TN_OP_MUL || op == TN_OP_DIV || op == TN_OP_POW || op == TN_OP_SQUARE ||
            op == TN_OP_SQUARED_DIFFERENCE);
}

static double between_minus_one_and_one(uint32_t bits) {
    return bits * (2.0 / UINT32_MAX) - 1;
}

static double node_error(uint64_t round) {
    return round > NOISY_RUNS ? FLT_EPSILON : NODE_ERROR;
}

/* Scores that a mask has swallowed are equal, and must stay so. They only shrink, and stay finite.
 */
static double shrink_alike(double number, uint64_t round) {
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    bits = ((bits >> 29) + round) * 0x9e3779b97f4a7c15U;
    return number *
           (1 - node_error(round) * fabs(between_minus_one_and_one((uint32_t)(bits >> 32))));
}

static void disturb_floats(const tn_value *y, double floor, uint64_t round) {
    const double error = y->dtype == TN_F16 ? HALF_ERROR : node_error(round);
    for (size_t i = 0; i < tn_value_count(y); i++) {
        double number = tn_load_number(y->dtype, y->data, i);
        if (fabs(number) > 1e6 && floor < fabs(number))
            number = shrink_alike(number, round);
        else if (isfinite(number))
            number += (error * fmax(fabs(number), floor) + FLT_MIN) *
                      between_minus_one_and_one(test_random());
        tn_store_number(y->dtype, y->data, i, number);
    }
}

/* A fused group may be off by one step. */
static void disturb_steps(const tn_value *y) {
    const tn_dtype_info *type = tn_dtype_describe(y->dtype);
    const int64_t count = INT64_C(1) << type->bits, low = type->family == 'i' ? -count / 2 : 0;
    for (size_t i = 0; i < tn_value_count(y); i++) {
        const int64_t stored = tn_value_integer(y, i) + test_random_in(-1, 1);
        if (stored >= low && stored < low + count)
            tn_store_integer(y->dtype, y->data, i, stored);
    }
}

static tn_status disturb(void *context, const tn_observation *seen, tn_error *err) {
    noise *n = context;
    const tn_node *node = seen->node;
    const tn_value *y = seen->outputs[0];
    const unsigned traits = tn_op_describe(node->op)->traits;
    (void)err;
    if (node->op == TN_OP_QUANTIZE && node->rounding == TN_ROUNDING_HALF_EVEN && n->round > 0)
        disturb_steps(y);
    if (!tn_dtype_is_float(y->dtype) || node->op == TN_OP_SELECT ||
        ((traits & (TN_TRAIT_MOVES | TN_TRAIT_VIEW)) && !sums_terms(node)))
        return TN_OK;
    const contents in[] = {contents_of(seen->inputs[0]),
                           contents_of(node->input_count > 1 ? seen->inputs[1] : NULL)};
    const contents out = contents_of(y);
    /* A sum is as exact as its largest term, and tanh and its like have an absolute error. */
    const bool is_approximated = node->op == TN_OP_TANH || node->op == TN_OP_ERF ||
                                 (node->op >= TN_OP_SIGMOID && node->op <= TN_OP_HARD_SWISH) ||
                                 node->op == TN_OP_GELU || node->op == TN_OP_HARD_SIGMOID;
    const double floor = sums_terms(node)
                             ? fmax(out.largest, in[0].largest * fmax(in[1].largest, 1))
                             : is_approximated;
    if (n->round > 0)
        disturb_floats(y, floor, n->round);
    else
        n->may_differ |= is_exception(seen, in, out);
    return TN_OK;
}

static double element(const tn_tensor *tensor, size_t index) {
    return tn_load_number(tn_tensor_type(tensor)->dtype, tn_tensor_data(tensor), index);
}

/* Infinite between a finite number, an infinity and NaN. */
static double distance(double a, double b) {
    return a == b || (isnan(a) && isnan(b)) ? 0 : isnan(a - b) ? INFINITY : fabs(a - b);
}

/* The first element that is farther off than rounding at the end and `strayed` explain; SIZE_MAX
 * if there is none. */
static size_t first_wrong(const tn_tensor *got, const tn_tensor *expected, const double *strayed) {
    for (size_t i = 0; i < (size_t)tn_shape_count(&tn_tensor_type(got)->shape); i++) {
        const double wanted = element(expected, i), size = isfinite(wanted) ? fabs(wanted) : 0;
        if (distance(element(got, i), wanted) >
            NODE_ERROR * (size + 0.1) + (strayed ? MARGIN * strayed[i] : 0))
            return i;
    }
    return SIZE_MAX;
}

/* How far each element of an output strays; NULL if any result would do. */
static const double *measure_straying(const tn_model *model, tn_executable *reference,
                                      size_t output) {
    const tn_tensor *expected = tn_executable_output(reference, output);
    const size_t count = (size_t)tn_shape_count(&tn_tensor_type(expected)->shape);
    double *strayed = test_keep(calloc(count, sizeof *strayed), free);
    const tn_shape *shapes[RANDOM_MOST_INPUTS];
    noise n = {0};
    const tn_compile_options options = {.input_shapes = shapes,
                                        .input_shape_count = tn_executable_input_count(reference),
                                        .disabled_passes = "all",
                                        .after_node = disturb,
                                        .observer_context = &n};
    for (size_t i = 0; i < options.input_shape_count; i++)
        shapes[i] = &tn_tensor_type(tn_executable_input(reference, i))->shape;
    tn_executable *noisy = test_compile(model, "interpreter", &options);
    random_copy_inputs(noisy, reference);
    for (; n.round <= NOISY_RUNS + FINE_RUNS && !n.may_differ; n.round++) {
        test_run(noisy);
        const tn_tensor *got = tn_executable_output(noisy, output);
        for (size_t i = 0; i < count; i++)
            strayed[i] = fmax(strayed[i], distance(element(got, i), element(expected, i)));
    }
    return n.may_differ ? NULL : strayed;
}

const char *random_judge(const tn_model *model, tn_executable *reference, tn_executable *tuned) {
    for (size_t i = 0; i < tn_executable_output_count(reference); i++) {
        const tn_tensor *got = tn_executable_output(tuned, i);
        const tn_tensor *expected = tn_executable_output(reference, i);
        if (tn_tensor_type(got)->dtype != tn_tensor_type(expected)->dtype ||
            !tn_shape_equal(&tn_tensor_type(got)->shape, &tn_tensor_type(expected)->shape))
            return test_format("output %zu has another type or shape", i);
        if (first_wrong(got, expected, NULL) == SIZE_MAX)
            continue;
        const double *strayed = measure_straying(model, reference, i);
        const size_t wrong = strayed ? first_wrong(got, expected, strayed) : SIZE_MAX;
        if (wrong != SIZE_MAX)
            return test_format("element %zu of output %zu is %.9g, and should be %.9g within %.3g",
                               wrong, i, element(got, wrong), element(expected, wrong),
                               MARGIN * strayed[wrong]);
    }
    return NULL;
}
