/* The linear models and support vector machines of ai.onnx.ml, and what becomes of scores. Where
 * the specification is silent, these do as ONNX Runtime does, which converters write for. */
#include "formats/onnx/lower/classic.h"
#include "formats/onnx/lower/shared.h"

/* ---- Scores ---- */

static int64_t transform_of(const tn_onnx_node *n) {
    const int64_t last = TN_ONNX_PROBIT;
    if (!tn_proto_is(tn_proto_child(n->proto, NODE_OP_TYPE), "TreeEnsemble"))
        return tn_onnx_choice(n, "post_transform", "NONE,SOFTMAX,LOGISTIC,SOFTMAX_ZERO,PROBIT");
    const int64_t transform = tn_onnx_int(n, "post_transform", 0);
    if (transform < 0 || transform > last)
        tn_onnx_invalid(n, "post_transform is out of range");
    return transform;
}

/* By Winitzki's approximation of the inverse of erf. */
static tn_value *probit(tn_emitter *e, tn_value *p) {
    const double a = 0.147, pi = 3.14159, root_of_2 = 1.41421356;
    tn_value *x = BY_NUMBER(e, SUB, BY_NUMBER(e, MUL, p, 2), 1);
    tn_value *log = UNARY(e, LOG, BINARY(e, SUB, number_like(e, x, 1), UNARY(e, SQUARE, x)));
    tn_value *v = BY_NUMBER(e, ADD, BY_NUMBER(e, MUL, log, 0.5), 2 / (pi * a));
    tn_value *root = UNARY(e, SQRT, BINARY(e, SUB, UNARY(e, SQUARE, v), BY_NUMBER(e, DIV, log, a)));
    tn_value *size = UNARY(e, SQRT, BY_NUMBER(e, MAX, BINARY(e, SUB, root, v), 0));
    return BINARY(e, MUL, size, BY_NUMBER(e, MUL, UNARY(e, SIGN, x), root_of_2));
}

/* Scores of 0 stay 0. */
static tn_value *softmax_zero(tn_emitter *e, tn_value *x) {
    tn_value *last = TN_EMIT_INTS(e, -1);
    tn_value *powers = UNARY(e, EXP, BINARY(e, SUB, x, reduce(e, TN_REDUCE_MAX, x, last, true)));
    powers =
        choose(e, BY_NUMBER(e, LESS_EQUAL, UNARY(e, ABS, x), 1e-7), number_like(e, x, 0), powers);
    return BINARY(e, DIV, powers, reduce(e, TN_REDUCE_SUM, powers, last, true));
}

tn_value *tn_onnx_transform_scores(const tn_onnx_node *n, tn_value *scores) {
    const int64_t opset_with_one_axis = 13;
    const bool is_alone = scores->shape.rank == 2 && scores->shape.dims[1] == 1;
    const int64_t transform = transform_of(n);
    if (transform == TN_ONNX_PROBIT)
        return probit(n->e, scores);
    if (transform == TN_ONNX_LOGISTIC)
        return UNARY(n->e, SIGMOID, scores);
    if (transform == TN_ONNX_NO_TRANSFORM || is_alone)
        return scores;
    return transform == TN_ONNX_SOFTMAX_ZERO
               ? softmax_zero(n->e, scores)
               : tn_onnx_softmax(n->e, TN_OP_SOFTMAX, scores, -1, opset_with_one_axis);
}

static tn_value *best_label(tn_emitter *e, tn_value *scores, tn_value *labels) {
    return gather(e, labels, BINARY(e, ARG_REDUCE, scores, integer(e, 1)), 0);
}

static tn_value *both_sides(tn_emitter *e, tn_value *score, double sum) {
    return CONCAT(e, 1, BINARY(e, SUB, number_like(e, score, sum), score), score);
}

void tn_onnx_classify(tn_onnx_node *n, tn_value *scores, tn_value *labels, bool is_probability) {
    const int64_t transform = transform_of(n);
    if (scores->shape.dims[1] == 1 && tn_value_count(labels) == 2)
        scores = both_sides(n->e, scores,
                            is_probability &&
                                (transform == TN_ONNX_NO_TRANSFORM || transform == TN_ONNX_PROBIT));
    if (scores->shape.dims[1] != (int64_t)tn_value_count(labels))
        tn_onnx_invalid(n, "it has %zu labels for the scores %pV", tn_value_count(labels),
                        (const void *)scores);
    n->out[0] = best_label(n->e, scores, labels);
    n->out[1] = cast(n->e, tn_onnx_transform_scores(n, scores), TN_F32);
}

/* ---- Linear models ---- */

static tn_value *required_floats(const tn_onnx_node *n, const char *name) {
    tn_value *list = tn_onnx_float_vector(n, name);
    return list && tn_value_count(list) ? list : tn_onnx_invalid(n, "%s is missing", name);
}

/* NULL if absent or empty. */
static tn_value *optional_floats(const tn_onnx_node *n, const char *name) {
    tn_value *list = tn_onnx_float_vector(n, name);
    return list && tn_value_count(list) ? list : NULL;
}

static tn_value *float_rows(const tn_onnx_node *n, const char *name, size_t rows) {
    tn_value *list = required_floats(n, name);
    const size_t count = tn_value_count(list);
    if (rows == 0 || count % rows)
        return tn_onnx_invalid(n, "%s does not make %zu rows", name, rows);
    return tn_onnx_reshape_to(n->e, list, 2,
                              (const int64_t[]){(int64_t)rows, (int64_t)(count / rows)});
}

static tn_value *times_rows(tn_emitter *e, tn_value *x, tn_value *rows) {
    return TN_EMIT(e, MAT_MUL, &(tn_mat_mul_attrs){.transpose_b = true}, x, rows);
}

static tn_value *linear_scores(const tn_onnx_node *n, size_t rows, tn_value *intercepts) {
    tn_value *x = tn_onnx_feature_rows(n, n->in[0], TN_F32);
    return add_optional(n->e, times_rows(n->e, x, float_rows(n, "coefficients", rows)), intercepts);
}

static void lower_linear_regressor(tn_onnx_node *n) {
    const size_t targets = tn_onnx_has(n, "targets") ? (size_t)tn_onnx_size(n, "targets") : 1;
    n->out[0] =
        tn_onnx_transform_scores(n, linear_scores(n, targets, optional_floats(n, "intercepts")));
}

static void lower_linear_classifier(tn_onnx_node *n) {
    tn_value *labels = tn_onnx_labels(n, "classlabels_strings", "classlabels_ints");
    tn_value *intercepts = optional_floats(n, "intercepts");
    tn_onnx_dismiss(n, "multi_class"); /* says how it was trained */
    tn_onnx_classify(n,
                     linear_scores(n, tn_value_count(intercepts ? intercepts : labels), intercepts),
                     labels, false);
}

/* ---- Support vector machines ---- */

static tn_value *squared_lengths(tn_emitter *e, tn_value *rows, bool keep_dims) {
    return reduce(e, TN_REDUCE_SUM, UNARY(e, SQUARE, rows), TN_EMIT_INTS(e, 1), keep_dims);
}

/* [N, vectors]. Distances come from products, in f64 since their terms cancel. */
static tn_value *kernel_values(const tn_onnx_node *n, tn_value *vectors) {
    enum {
        LINEAR,
        POLYNOMIAL,
        RADIAL
    };
    tn_emitter *e = n->e;
    const int32_t kind = tn_onnx_choice(n, "kernel_type", "LINEAR,POLY,RBF,SIGMOID");
    const tn_value *given = optional_floats(n, "kernel_params");
    if (given && tn_value_count(given) != 3)
        return tn_onnx_invalid(n, "kernel_params needs gamma, coef0 and the degree");
    const float *parameters = given && tn_onnx_ok(n->reader) ? given->data : (const float[3]){0};
    tn_value *x = tn_onnx_feature_rows(n, n->in[0], kind == RADIAL ? TN_F64 : TN_F32);
    vectors = cast(e, vectors, x->dtype);
    tn_value *y = times_rows(e, x, vectors);
    if (kind == LINEAR)
        return y;
    if (kind == RADIAL) {
        y = BINARY(e, SUB, BY_NUMBER(e, MUL, y, 2), squared_lengths(e, x, true));
        y = cast(e, BINARY(e, SUB, y, squared_lengths(e, vectors, false)), TN_F32);
        return UNARY(e, EXP, BY_NUMBER(e, MUL, y, parameters[0]));
    }
    y = BY_NUMBER(e, ADD, BY_NUMBER(e, MUL, y, parameters[0]), parameters[1]);
    return kind == POLYNOMIAL ? BY_NUMBER(e, POW, y, parameters[2]) : UNARY(e, TANH, y);
}

/* Without support vectors, the coefficients are a linear model's. */
static tn_value *scores_without_vectors(const tn_onnx_node *n, size_t rows) {
    tn_onnx_dismiss(n, "kernel_type,kernel_params");
    if (optional_floats(n, "support_vectors"))
        tn_onnx_invalid(n, "it has support vectors, but does not say how many");
    return linear_scores(n, rows, required_floats(n, "rho"));
}

static void lower_svm_regressor(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    const size_t count = (size_t)tn_onnx_int(n, "n_supports", 0);
    tn_value *y =
        count == 0 ? scores_without_vectors(n, 1)
                   : BINARY(e, ADD,
                            times_rows(e, kernel_values(n, float_rows(n, "support_vectors", count)),
                                       float_rows(n, "coefficients", 1)),
                            required_floats(n, "rho"));
    if (tn_onnx_flag(n, "one_class", false))
        y = choose(e, BY_NUMBER(e, GREATER, y, 0), number_like(e, y, 1), number_like(e, y, -1));
    n->out[0] = tn_onnx_transform_scores(n, y);
}

/* Each pair of classes has a machine, made of those two classes' vectors. */
typedef struct machines {
    tn_value *weights; /* [pairs, vectors] */
    tn_value *swings;  /* [classes, pairs]: how a win of the pair's first class changes the votes */
    tn_value *votes;   /* [classes]: if the second always wins */
} machines;

static machines pair_machines(const tn_onnx_node *n, tn_ints sizes, int64_t vectors) {
    tn_emitter *e = n->e;
    const int64_t classes = (int64_t)sizes.count, pairs = classes * (classes - 1) / 2;
    const tn_value *given = float_rows(n, "coefficients", sizes.count - 1);
    if (given->shape.dims[1] != vectors)
        tn_onnx_invalid(n, "coefficients does not fit the support vectors");
    const machines m = {tn_emit_new_constant(e, &(tn_type){TN_F32, .shape = {2, {pairs, vectors}}}),
                        tn_emit_new_constant(e, &(tn_type){TN_F32, .shape = {2, {classes, pairs}}}),
                        tn_emit_new_constant(e, &(tn_type){TN_F32, .shape = {1, {classes}}})};
    const float *coefficients = given->data;
    float *weights = m.weights->data, *swings = m.swings->data;
    for (int64_t i = 0, pair = 0, i_start = 0; e->status == TN_OK && i < classes;
         i_start += sizes.items[i++]) {
        ((float *)m.votes->data)[i] = (float)i;
        for (int64_t j = i + 1, j_start = i_start + sizes.items[i]; j < classes;
             j_start += sizes.items[j++], pair++) {
            memcpy(weights + pair * vectors + i_start, coefficients + (j - 1) * vectors + i_start,
                   (size_t)sizes.items[i] * sizeof *weights);
            memcpy(weights + pair * vectors + j_start, coefficients + i * vectors + j_start,
                   (size_t)sizes.items[j] * sizeof *weights);
            swings[i * pairs + pair] = 1;
            swings[j * pairs + pair] = -1;
        }
    }
    return m;
}

static tn_value *svm_probabilities(const tn_onnx_node *n, tn_value *scores, const tn_value *slopes,
                                   size_t classes) {
    const tn_value *offsets = required_floats(n, "prob_b");
    const tn_couple_attrs attrs = {(int64_t)classes,
                                   {slopes->data, tn_value_count(slopes)},
                                   {offsets->data, tn_value_count(offsets)}};
    return TN_EMIT(n->e, COUPLE_PAIRS, &attrs, scores);
}

static void lower_svm_classifier(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value *labels = tn_onnx_labels(n, "classlabels_strings", "classlabels_ints");
    const tn_ints sizes = tn_onnx_ints(n, "vectors_per_class");
    int64_t vectors = 0;
    for (size_t i = 0; i < sizes.count; i++)
        if (sizes.items[i] < 0 || !tn_checked_add(vectors, sizes.items[i], &vectors))
            tn_onnx_invalid(n, "vectors_per_class is out of range");
    if (vectors == 0) {
        tn_onnx_dismiss(n, "prob_a,prob_b"); /* which are for pairs */
        tn_onnx_classify(n, scores_without_vectors(n, tn_value_count(labels)), labels, false);
        return;
    }
    if (sizes.count < 2 || sizes.count > INT16_MAX || sizes.count != tn_value_count(labels))
        tn_onnx_invalid(n, "vectors_per_class does not fit the labels");
    if (!tn_onnx_ok(n->reader))
        return;
    const machines m = pair_machines(n, sizes, vectors);
    tn_value *kernels = kernel_values(n, float_rows(n, "support_vectors", (size_t)vectors));
    tn_value *scores = BINARY(e, ADD, times_rows(e, kernels, m.weights), required_floats(n, "rho"));
    tn_value *wins = cast(e, BY_NUMBER(e, GREATER, scores, 0), TN_F32);
    n->out[0] = best_label(e, BINARY(e, ADD, times_rows(e, wins, m.swings), m.votes), labels);
    tn_value *slopes = optional_floats(n, "prob_a");
    if (slopes)
        scores = svm_probabilities(n, scores, slopes, sizes.count);
    else if (optional_floats(n, "prob_b"))
        tn_onnx_invalid(n, "prob_a is missing");
    else if (sizes.count == 2)
        scores = both_sides(e, scores, 0);
    n->out[1] = tn_onnx_transform_scores(n, scores);
}

const tn_onnx_operator tn_onnx_predictor_operators[] = {
    {"LinearClassifier", lower_linear_classifier, 1},
    {"LinearRegressor", lower_linear_regressor, 1},
    {"SVMClassifier", lower_svm_classifier, 1},
    {"SVMRegressor", lower_svm_regressor, 1},
    {0},
};
