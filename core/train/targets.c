/* Checks a caller's targets. The first ones also choose the default loss, and say where the classes
 * lie if the model does not. */
#include "base/number.h"
#include "train/trainer.h"

#include <math.h>

#define SUM_SLACK 0.02 /* for shares that were written with two digits */

static double target_at(const tn_tensor *targets, size_t index) {
    return tn_load_number(tn_tensor_type(targets)->dtype, tn_tensor_data(targets), index);
}

static size_t count_of(const tn_tensor *targets) {
    return (size_t)tn_shape_count(&tn_tensor_type(targets)->shape);
}

static bool is_categorical(tn_loss loss) {
    return loss == TN_LOSS_CROSS_ENTROPY || loss == TN_LOSS_SPARSE_CROSS_ENTROPY;
}

static bool ends_in_softmax(const tn_sizing *sizing) {
    return sizing->ending == TN_ENDING_SOFTMAX || sizing->ending == TN_ENDING_LOG_SOFTMAX;
}

static bool are_binary(const tn_tensor *targets) {
    for (size_t i = 0, count = count_of(targets); i < count; i++)
        if (target_at(targets, i) != 0 && target_at(targets, i) != 1)
            return false;
    return true;
}

/* Whether they add up to 1 over the classes. With `may_skip`, some positions may have only zeros.
 */
static bool are_shares(const tn_tensor *targets, tn_class_axis classes, bool may_skip) {
    bool any = false;
    for (size_t i = 0, positions = count_of(targets) / classes.count; i < positions; i++) {
        double sum = 0;
        for (size_t k = 0; k < classes.count; k++) {
            const double share =
                target_at(targets, tn_first_class(classes, i) + k * classes.stride);
            sum += share >= 0 && share <= 1 ? share : NAN;
        }
        if (!(fabs(sum - 1) <= SUM_SLACK) && !(may_skip && sum == 0))
            return false;
        any |= sum > 0;
    }
    return any && classes.count > 1;
}

/* The shape that a row of targets must have. */
static tn_shape wanted_row(const tn_shape *output, tn_loss loss, tn_class_axis classes,
                           const tn_shape *given) {
    if (loss != TN_LOSS_SPARSE_CROSS_ENTROPY)
        return *output;
    const int32_t class_axis = tn_axis_of_classes(output, classes);
    const int64_t positions = tn_shape_count(output) / (int64_t)classes.count;
    if (class_axis < 0) /* a reshape has merged or split the softmax's axis */
        return tn_shape_count(given) == positions ? *given : (tn_shape){1, {positions}};
    tn_shape wanted = {0};
    for (int32_t axis = 0; axis < output->rank; axis++)
        if (axis != class_axis)
            wanted.dims[wanted.rank++] = output->dims[axis];
    return wanted;
}

/* Real numbers stay a regression unless something says that the model gives classes. */
static tn_loss default_loss(const tn_trainer *t, const tn_tensor *targets) {
    const tn_sizing *sizing = &t->sizing;
    const tn_shape row = tn_row_shape(&tn_tensor_type(targets)->shape);
    const bool whole = !tn_dtype_is_float(tn_tensor_type(targets)->dtype);
    if (!tn_shapes_alike(&row, &sizing->output))
        return tn_shape_count(&row) < tn_shape_count(&sizing->output) ? TN_LOSS_SPARSE_CROSS_ENTROPY
                                                                      : TN_LOSS_MSE;
    if (ends_in_softmax(sizing))
        return whole || are_shares(targets, sizing->classes, true) ? TN_LOSS_CROSS_ENTROPY
                                                                   : TN_LOSS_MSE;
    if (sizing->ending == TN_ENDING_SIGMOID)
        return whole || are_binary(targets) ? TN_LOSS_BINARY_CROSS_ENTROPY : TN_LOSS_MSE;
    if (!whole && !t->options.scores)
        return TN_LOSS_MSE;
    if (are_shares(targets, sizing->classes, false))
        return TN_LOSS_CROSS_ENTROPY;
    return are_binary(targets) ? TN_LOSS_BINARY_CROSS_ENTROPY : TN_LOSS_MSE;
}

static bool fit_classes(const tn_shape *output, tn_loss loss, tn_class_axis classes,
                        const tn_tensor *targets) {
    const tn_shape row = tn_row_shape(&tn_tensor_type(targets)->shape);
    const tn_shape wanted = wanted_row(output, loss, classes, &row);
    return classes.count > 1 && tn_shapes_alike(&row, &wanted) &&
           (loss == TN_LOSS_SPARSE_CROSS_ENTROPY || are_shares(targets, classes, true));
}

/* The last axis that fits, if the one that the model suggests does not; otherwise -1. */
static int32_t other_class_axis(const tn_sizing *sizing, tn_loss loss, const tn_tensor *targets) {
    const tn_shape *output = &sizing->output;
    if (!is_categorical(loss) || ends_in_softmax(sizing) ||
        fit_classes(output, loss, sizing->classes, targets))
        return -1;
    int32_t axis = output->rank - 1;
    while (axis >= 0 && !fit_classes(output, loss, tn_classes_along(output, axis), targets))
        axis--;
    return axis;
}

static tn_status check(const tn_shape *output, tn_loss loss, tn_class_axis classes,
                       const tn_tensor *targets, tn_error *err) {
    const tn_shape *shape = &tn_tensor_type(targets)->shape, row = tn_row_shape(shape);
    const tn_shape wanted = wanted_row(output, loss, classes, &row);
    const bool sparse = loss == TN_LOSS_SPARSE_CROSS_ENTROPY;
    if (is_categorical(loss) && classes.count < 2)
        return tn_fail(
            err, TN_ERROR_ARGUMENT,
            "the model gives one score, so its loss must be binary cross-entropy, MSE or MAE");
    if (!tn_shapes_alike(&row, &wanted))
        return tn_fail(err, TN_ERROR_ARGUMENT,
                       "the targets are %pS, and with this loss each row must be %pS",
                       (const void *)shape, (const void *)&wanted);
    if (loss == TN_LOSS_MSE || loss == TN_LOSS_MAE)
        return TN_OK;
    const double most = sparse ? (double)classes.count - 1 : 1;
    for (size_t i = 0, count = count_of(targets); i < count; i++) {
        const double label = target_at(targets, i);
        if (!(label >= 0 && label <= most) || (sparse && label != floor(label)))
            return tn_fail(err, TN_ERROR_ARGUMENT,
                           "label %g in row %zu is out of range: it must be %sfrom 0 to %g", label,
                           i / (size_t)tn_shape_count(&row), sparse ? "a whole number " : "", most);
    }
    return TN_OK;
}

tn_status tn_accept_targets(tn_trainer *t, const tn_tensor *targets, tn_error *err) {
    tn_sizing *sizing = &t->sizing;
    const tn_loss loss = t->options.loss ? t->options.loss : default_loss(t, targets);
    const int32_t axis = t->has_had_targets ? -1 : other_class_axis(sizing, loss, targets);
    const tn_class_axis classes =
        axis < 0 ? sizing->classes : tn_classes_along(&sizing->output, axis);
    TN_TRY(check(&sizing->output, loss, classes, targets, err));
    t->options.loss = loss;
    t->has_had_targets = true;
    if (axis >= 0) {
        t->class_axis_from_end = sizing->output.rank - axis;
        sizing->classes = classes;
        tn_objective_clear(&t->with_gradients);
    }
    return TN_OK;
}
