/* Ensembles of decision trees, and the coupling of a classifier's pairs. */
#include "common/trees.h"
#include "interpreter/network/network.h"
#include "interpreter/tabular/tabular.h"

static bool passes(int32_t test, double x, double threshold) {
    if (test == TN_BRANCH_EQUAL)
        return x == threshold || (isnan(x) && isnan(threshold));
    return x <= threshold || (test == TN_BRANCH_AT_MOST_OR_NAN && isnan(x));
}

static int64_t find_leaf(const tn_kernel_call *k, int64_t row, int32_t at, int64_t *steps) {
    const tn_value *x = k->inputs[0];
    for (*steps = 0; at >= 0; ++*steps) {
        const tn_branch branch = tn_branch_at(k->inputs[2], (size_t)at);
        const double feature = tn_real_load(x, row * x->shape.dims[1] + branch.feature);
        at = passes(branch.test, feature, tn_real_load(k->inputs[3], at)) ? branch.yes : branch.no;
    }
    return -1 - (int64_t)at;
}

static double combine(int32_t kind, double so_far, double weight) {
    if (kind == TN_REDUCE_SUM)
        return so_far + weight;
    return isnan(weight) || (kind == TN_REDUCE_MAX ? weight > so_far : weight < so_far) ? weight
                                                                                        : so_far;
}

tn_status tn_run_trees(const tn_kernel_call *k) {
    const tn_trees_attrs *attrs = k->attrs;
    const tn_value *trees = k->inputs[1], *leaves = k->inputs[4];
    tn_value *y = k->outputs[0];
    const int64_t needed = tn_trees_features(trees, k->inputs[2], leaves, attrs->outputs);
    TN_TRY(tn_trees_check(k->call->host, needed, k->inputs[0], k->err));
    const double start = attrs->kind == TN_REDUCE_SUM   ? 0
                         : attrs->kind == TN_REDUCE_MAX ? -INFINITY
                                                        : INFINITY;
    const int64_t width = leaves->shape.dims[1];
    int64_t work = 0, steps = 0;
    for (int64_t row = 0; row < y->shape.dims[0]; row++) {
        for (int64_t i = 0; i < attrs->outputs; i++)
            tn_real_store(y, row * attrs->outputs + i, start);
        for (size_t t = 0; t < (size_t)trees->shape.dims[0]; t++) {
            const tn_tree tree = tn_tree_at(trees, t);
            const int64_t leaf = find_leaf(k, row, tree.root, &steps);
            for (int64_t i = 0, to = row * attrs->outputs + tree.first; i < width; i++, to++)
                tn_real_store(y, to,
                              combine(attrs->kind, tn_real_load(y, to),
                                      tn_real_load(leaves, leaf * width + i)));
            TN_TRY(tn_pace(k, &work, steps + width));
        }
    }
    return TN_OK;
}

/* ---- Coupling: minimizes p'Qp over the p that sum to 1, one coordinate at a time ---- */

size_t tn_couple_pairs_scratch(const tn_kernel_call *k) {
    const int64_t classes = k->outputs[0]->shape.dims[1];
    return tn_scratch_size(classes * (classes + 2), sizeof(double));
}

/* Kept as far from 0 and 1 as LIBSVM keeps it. NaN stays. */
static double chance_of(const tn_couple_attrs *attrs, const float *scores, size_t pair) {
    const double least = 1e-7, slope = attrs->slopes.items[pair];
    const double chance = 1 / (1 + exp(slope * scores[pair] + attrs->offsets.items[pair]));
    return chance < least ? least : chance > 1 - least ? 1 - least : chance;
}

static void fill_quadratic_form(double *q, const tn_couple_attrs *attrs, const float *scores) {
    const size_t classes = (size_t)attrs->classes;
    memset(q, 0, classes * classes * sizeof *q);
    for (size_t i = 0, pair = 0; i < classes; i++) {
        for (size_t j = i + 1; j < classes; j++) {
            const double wins = chance_of(attrs, scores, pair++), loses = 1 - wins;
            q[i * classes + i] += loses * loses;
            q[j * classes + j] += wins * wins;
            q[i * classes + j] = q[j * classes + i] = -wins * loses;
        }
    }
}

/* False, with nothing changed, once p is within LIBSVM's tolerance. */
static bool improve(const double *q, double *p, double *qp, size_t classes) {
    double form = 0, error = 0;
    for (size_t i = 0; i < classes; i++) {
        qp[i] = 0;
        for (size_t j = 0; j < classes; j++)
            qp[i] += q[i * classes + j] * p[j];
        form += p[i] * qp[i];
    }
    for (size_t i = 0; i < classes; i++)
        error = fmax(error, fabs(qp[i] - form));
    if (error < 0.005 / (double)classes && !isnan(form))
        return false;
    for (size_t i = 0; i < classes; i++) {
        const double *row = q + i * classes, step = (form - qp[i]) / row[i], sum = 1 + step;
        form = (form + step * (step * row[i] + 2 * qp[i])) / (sum * sum);
        p[i] += step;
        for (size_t j = 0; j < classes; j++) {
            qp[j] = (qp[j] + step * row[j]) / sum;
            p[j] /= sum;
        }
    }
    return true;
}

tn_status tn_run_couple_pairs(const tn_kernel_call *k) {
    const int most_rounds = 100;
    const tn_value *pairs = k->inputs[0];
    const size_t classes = (size_t)k->outputs[0]->shape.dims[1];
    double *q = k->scratch, *p = q + classes * classes;
    float *y = k->outputs[0]->data;
    int64_t work = 0;
    for (int64_t row = 0; row < pairs->shape.dims[0]; row++) {
        fill_quadratic_form(q, k->attrs, (const float *)pairs->data + row * pairs->shape.dims[1]);
        for (size_t i = 0; i < classes; i++)
            p[i] = 1 / (double)classes;
        for (int round = 0; round < most_rounds && improve(q, p, p + classes, classes); round++)
            TN_TRY(tn_pace(k, &work, pairs->shape.dims[1]));
        for (size_t i = 0; i < classes; i++)
            *y++ = (float)p[i];
    }
    return TN_OK;
}
