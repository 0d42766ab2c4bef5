/* Checks a caller's examples, and copies rows of them into an objective. */
#include "base/number.h"
#include "train/trainer.h"

#include <math.h>

static tn_status check_tensor(const tn_tensor *tensor, int64_t *rows, tn_error *err) {
    if (!tensor)
        return tn_fail(err, TN_ERROR_ARGUMENT, "there is no tensor");
    const tn_type *type = tn_tensor_type(tensor);
    const tn_dtype_info *dtype = tn_dtype_describe(type->dtype);
    if (type->kind != TN_KIND_TENSOR || dtype->family == 'c' || dtype->bits < 8 ||
        type->shape.rank < 1 || tn_shape_count(&type->shape) <= 0 || !tn_tensor_data(tensor))
        return tn_fail(err, TN_ERROR_ARGUMENT,
                       "%s%pS does not hold rows of real numbers in host memory", dtype->name,
                       (const void *)&type->shape);
    if (*rows != TN_UNKNOWN && *rows != type->shape.dims[0])
        return tn_fail(err, TN_ERROR_ARGUMENT, "there are %lld rows, and the first input has %lld",
                       (long long)type->shape.dims[0], (long long)*rows);
    *rows = type->shape.dims[0];
    return TN_OK;
}

static tn_status check_integers_fit(tn_dtype wanted, const tn_tensor *data, tn_error *err) {
    const tn_type *type = tn_tensor_type(data);
    for (size_t i = 0, count = (size_t)tn_shape_count(&type->shape); i < count; i++) {
        const double number = tn_load_number(type->dtype, tn_tensor_data(data), i);
        uint64_t stored = 0;
        tn_store_number(wanted, &stored, 0, number);
        if (tn_load_number(wanted, &stored, 0) != number)
            return tn_fail(err, TN_ERROR_ARGUMENT,
                           "element %zu is %g, which does not fit the model's %s", i, number,
                           tn_dtype_name(wanted));
    }
    return TN_OK;
}

/* A quantized input takes real numbers, or those that it stores. */
static tn_status check_input(const tn_value *input, const tn_tensor *data, int64_t *rows,
                             tn_error *err) {
    TN_TRY(check_tensor(data, rows, err));
    const tn_dtype given = tn_tensor_type(data)->dtype;
    const bool converts = input->quant
                              ? input->quant->count == 1 && tn_dtype_is_float(given)
                              : tn_dtype_is_float(input->dtype) || !tn_dtype_is_float(given);
    if (input->kind != TN_KIND_TENSOR || (given != input->dtype && !converts))
        return tn_fail(err, TN_ERROR_ARGUMENT, "the data is %s, and the model takes %pV",
                       tn_dtype_name(given), (const void *)input);
    const bool narrows =
        given != input->dtype && !input->quant && tn_dtype_is_integer(input->dtype);
    return narrows ? check_integers_fit(input->dtype, data, err) : TN_OK;
}

tn_status tn_accept_examples(tn_trainer *t, const tn_examples *examples, tn_batch *all,
                             tn_error *err) {
    const size_t given = examples && examples->inputs ? examples->input_count : 0;
    int64_t rows = TN_UNKNOWN;
    if (!examples || given != t->graph->input_count)
        return tn_fail(err, TN_ERROR_ARGUMENT, "the model has %u inputs, and there is data for %zu",
                       (unsigned)t->graph->input_count, given);
    for (size_t i = 0; i < given; i++) {
        const tn_value *input = t->graph->inputs[i];
        TN_TRY(tn_context(err, check_input(input, examples->inputs[i], &rows, err), "input \"%s\"",
                          input->name));
    }
    TN_TRY(tn_context(err, check_tensor(examples->targets, &rows, err), "the targets"));
    TN_TRY(tn_size_for(t, examples, err));
    TN_TRY(tn_accept_targets(t, examples->targets, err));
    *all = (tn_batch){examples, .count = (size_t)rows};
    return TN_OK;
}

static void copy_row(tn_tensor *to, size_t to_row, const tn_tensor *from, size_t from_row) {
    const tn_type *wanted = tn_tensor_type(to), *given = tn_tensor_type(from);
    const size_t count = (size_t)(tn_shape_count(&given->shape) / given->shape.dims[0]);
    char *target = (char *)tn_tensor_data(to) + to_row * count * tn_dtype_size(wanted->dtype);
    const char *source =
        (const char *)tn_tensor_data(from) + from_row * count * tn_dtype_size(given->dtype);
    if (wanted->dtype == given->dtype) {
        memcpy(target, source, count * tn_dtype_size(given->dtype));
        return;
    }
    for (size_t i = 0; i < count; i++) {
        double real = tn_load_number(given->dtype, source, i);
        if (wanted->quant)
            real = round(real / wanted->quant->scales[0]) + tn_zero_point(wanted->quant, 0);
        tn_store_number(wanted->dtype, target, i, real);
    }
}

/* Spare places get the batch's last row again, with no share of the loss. */
void tn_feed_rows(const tn_trainer *t, tn_executable *objective, const tn_batch *batch,
                  size_t start) {
    const tn_examples *examples = batch->examples;
    const size_t inputs = examples->input_count;
    float *shares = tn_tensor_data(tn_executable_input(objective, inputs + 1));
    for (size_t place = 0; place < t->sizing.rows; place++) {
        const bool spare = start + place >= batch->count;
        const size_t index = batch->first + (spare ? batch->count - 1 : start + place);
        const size_t row = batch->order ? batch->order[index] : index;
        for (size_t i = 0; i <= inputs; i++)
            copy_row(tn_executable_input(objective, i), place,
                     i < inputs ? examples->inputs[i] : examples->targets, row);
        shares[place] = spare ? 0 : t->sums_losses ? 1 : 1 / (float)batch->count;
    }
}
