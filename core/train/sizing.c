/* Decides the shapes that the objectives are compiled for, and how many rows a run takes. */
#include "base/hash.h"
#include "base/number.h"
#include "train/trainer.h"

#include <math.h>

enum {
    /* Beyond this many bytes of values, more rows in a run only fall out of the caches. */
    RUN_BYTES = 6 << 20,
    /* But each run goes over all the weights, so its values may be this many times as large. */
    RUN_BYTES_PER_WEIGHT_BYTE = 4,
};

static tn_shape without_ones(const tn_shape *shape) {
    tn_shape rest = {0};
    for (int32_t axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] != 1)
            rest.dims[rest.rank++] = shape->dims[axis];
    return rest;
}

bool tn_shapes_alike(const tn_shape *a, const tn_shape *b) {
    const tn_shape first = without_ones(a), second = without_ones(b);
    return tn_shape_equal(&first, &second);
}

/* ---- The shapes for the fewest rows ---- */

/* Finds an input's shape from that of its data. Gives the rows that it then takes: TN_UNKNOWN for
 * any number, and 0 if the data does not fit. `has_row_axis` is cleared if a row is all of it. */
static int64_t fit_input(const tn_shape *declared, const tn_shape *data, tn_shape *shape,
                         bool *has_row_axis) {
    const tn_shape row = tn_row_shape(data);
    *shape = *data;
    shape->dims[0] = declared->rank > 0 ? declared->dims[0] : TN_UNKNOWN;
    if (tn_shape_fits(shape, declared))
        return shape->dims[0];
    const tn_shape declared_row = tn_row_shape(declared);
    if (declared->rank > 0 && tn_shapes_alike(&row, &declared_row)) {
        *shape = *declared;
        return shape->dims[0];
    }
    *shape = row;
    *has_row_axis = false;
    return tn_shape_fits(&row, declared);
}

static tn_status fit_inputs(const tn_trainer *t, const tn_examples *examples, tn_sizing *sizing,
                            tn_error *err) {
    int64_t rows = TN_UNKNOWN;
    bool has_row_axes = true;
    for (size_t i = 0; i < t->graph->input_count; i++) {
        const tn_shape *data =
            examples ? &tn_tensor_type(examples->inputs[i])->shape : &t->declared[i];
        const int64_t taken = fit_input(&t->declared[i], data, &sizing->inputs[i], &has_row_axes);
        if (taken == 0 || (taken > 0 && rows > 0 && taken != rows))
            return tn_fail(
                err, TN_ERROR_ARGUMENT, "input \"%s\" is %pS, and rows of data %pS do not fit it",
                t->graph->inputs[i]->name, (const void *)&t->declared[i], (const void *)data);
        rows = taken > 0 ? taken : rows;
    }
    sizing->least_rows = rows > 0 ? (size_t)rows : 1;
    sizing->may_resize = has_row_axes && sizing->least_rows == 1;
    for (size_t i = 0; i < t->graph->input_count; i++)
        if (sizing->inputs[i].rank > 0 && sizing->inputs[i].dims[0] == TN_UNKNOWN)
            sizing->inputs[i].dims[0] = (int64_t)sizing->least_rows;
    return TN_OK;
}

static bool declares_enough(const tn_trainer *t) {
    for (size_t i = 0; i < t->graph->input_count; i++) {
        const tn_shape *shape = &t->declared[i], row = tn_row_shape(shape);
        if (shape->rank < 1 || shape->dims[0] > 1 || tn_shape_count(&row) < 0)
            return false;
    }
    return true;
}

static tn_status describe_output(tn_trainer *t, const tn_value *output, tn_error *err) {
    tn_sizing *sizing = &t->sizing;
    const bool has_row_axis =
        output->shape.rank > 0 && output->shape.dims[0] == (int64_t)sizing->least_rows;
    if (output->dtype != TN_F32 || output->kind != TN_KIND_TENSOR || tn_value_count(output) == 0 ||
        (!has_row_axis && sizing->least_rows > 1))
        return tn_fail(
            err, TN_ERROR_UNSUPPORTED,
            "output \"%s\" is %pV; a loss needs f32 of a known shape, with the rows first",
            output->name, (const void *)output);
    sizing->output = has_row_axis ? tn_row_shape(&output->shape) : output->shape;
    if (sizing->output.rank > 2 && without_ones(&sizing->output).rank == 1)
        sizing->output =
            without_ones(&sizing->output); /* as a classifier that ends in a Conv has */
    sizing->ending = tn_find_ending(output, &sizing->output, &sizing->classes);
    if (t->class_axis_from_end)
        sizing->classes =
            tn_classes_along(&sizing->output, sizing->output.rank - t->class_axis_from_end);
    sizing->may_resize &= has_row_axis;
    sizing->gives_logits = t->options.scores ? t->options.scores == TN_SCORES_LOGITS
                                             : sizing->ending == TN_ENDING_OPEN ||
                                                   sizing->ending == TN_ENDING_LOG_SOFTMAX;
    return TN_OK;
}

/* ---- More rows in a run ---- */

/* Shares a batch evenly among as few runs as the limit on their values allows. */
static size_t rows_wanted(const tn_trainer *t, const tn_graph *one_row) {
    double row_bytes = 1;
    for (uint32_t i = 0; i < one_row->value_count; i++) {
        const tn_value *value = one_row->values[i];
        if (!tn_is_constant(value) && !tn_made_by(value, TN_OP_READ_VARIABLE))
            row_bytes += (double)tn_value_bytes(value);
    }
    const double limit =
        fmax(RUN_BYTES, (double)t->length * sizeof(float) * RUN_BYTES_PER_WEIGHT_BYTE);
    const double batch = t->options.batch_size;
    return (size_t)ceil(batch / ceil(batch / fmax(1, floor(limit / row_bytes))));
}

/* Made-up rows, counted from the last, whose numbers are also good as indices. */
static void make_up_rows(tn_tensor *input, size_t rows) {
    const tn_type *type = tn_tensor_type(input);
    const size_t count = (size_t)tn_shape_count(&type->shape), row_count = count / rows;
    const double range = type->quant ? 100 : tn_dtype_is_float(type->dtype) ? 1 : 2;
    for (size_t i = 0; i < count; i++) {
        const uint64_t place = (rows - 1 - i / row_count) * row_count + i % row_count;
        const uint64_t bits = tn_hash(TN_HASH_START, &place, sizeof place) >> 32 & 0xff;
        tn_store_number(type->dtype, tn_tensor_data(input), i, range * (double)bits / 256);
    }
}

/* Gives the last row of the output for made-up rows. */
static tn_status run_made_up(const tn_trainer *t, const tn_model *model, size_t rows,
                             tn_objective *probe, const float **last_row, tn_error *err) {
    const tn_shape *shape = &model->main->outputs[0]->shape, row = tn_row_shape(shape);
    if (shape->rank < 1 || shape->dims[0] != (int64_t)rows ||
        !tn_shapes_alike(&row, &t->sizing.output))
        return tn_fail(err, TN_ERROR_MODEL, "its output would be %pS", (const void *)shape);
    TN_TRY(tn_objective_compile(t, model, probe, err));
    for (size_t i = 0; i < t->graph->input_count; i++)
        make_up_rows(tn_executable_input(probe->executable, i), rows);
    TN_TRY(tn_objective_run(t, probe, err));
    const float *output = tn_tensor_data(tn_executable_output(probe->executable, 0));
    *last_row = output + (rows - 1) * (size_t)tn_shape_count(&row);
    return TN_OK;
}

static bool are_close(const float *a, const float *b, size_t count) {
    float largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = fmaxf(largest, fabsf(a[i]));
    for (size_t i = 0; i < count; i++)
        if (!(fabsf(a[i] - b[i]) <= 1e-3F * largest))
            return false;
    return true;
}

/* A model made for one row may accept more and yet mix them up, so a row must come out the same
 * among others as it does alone. */
static tn_status try_rows(const tn_trainer *t, const tn_model *one_row, size_t rows,
                          tn_error *err) {
    tn_objective alone = {0}, together = {0};
    const float *expected = NULL, *got = NULL;
    tn_model *resized;
    TN_TRY(tn_forward_model(t, rows, &resized, err));
    tn_status status = run_made_up(t, resized, rows, &together, &got, err);
    if (status == TN_OK)
        status = run_made_up(t, one_row, 1, &alone, &expected, err);
    if (got && expected && !are_close(expected, got, (size_t)tn_shape_count(&t->sizing.output)))
        status = tn_fail(err, TN_ERROR_MODEL, "its rows would affect each other");
    tn_objective_clear(&alone);
    tn_objective_clear(&together);
    tn_model_release(resized);
    return status;
}

static tn_status choose_rows(tn_trainer *t, const tn_model *least, tn_error *err) {
    tn_sizing *sizing = &t->sizing;
    TN_TRY(describe_output(t, least->main->outputs[0], err));
    size_t rows = sizing->may_resize ? rows_wanted(t, least->main) : sizing->least_rows;
    tn_error refusal;
    const tn_status status =
        rows == sizing->least_rows ? TN_OK : try_rows(t, least, rows, &refusal);
    if (status == TN_ERROR_MEMORY) {
        *err = refusal;
        return status;
    }
    if (status != TN_OK) {
        tn_log(t->model->runtime, TN_LOG_INFO, "the model takes a row at a time: with %zu, %s",
               rows, refusal.message);
        rows = sizing->least_rows;
    }
    sizing->rows = rows;
    return TN_OK;
}

tn_status tn_size_for(tn_trainer *t, const tn_examples *examples, tn_error *err) {
    const size_t count = t->graph->input_count;
    if (!examples && !declares_enough(t))
        return TN_OK;
    tn_sizing wanted = {.inputs = t->sizing.inputs + count};
    TN_TRY(fit_inputs(t, examples, &wanted, err));
    bool same = t->sizing.rows && wanted.least_rows == t->sizing.least_rows;
    for (size_t i = 0; i < count; i++)
        same = same && tn_shape_equal(&wanted.inputs[i], &t->sizing.inputs[i]);
    if (same)
        return TN_OK;

    tn_objective_clear(&t->with_gradients);
    tn_objective_clear(&t->without_gradients);
    wanted.inputs = memcpy(t->sizing.inputs, wanted.inputs, count * sizeof *wanted.inputs);
    t->sizing = wanted;
    tn_model *least;
    TN_TRY(tn_forward_model(t, wanted.least_rows, &least, err));
    const tn_status status = choose_rows(t, least, err);
    tn_model_release(least);
    return status;
}
