/* The trainer. tenon.Trainer holds the lock that keeps it to one thread at a time. */
#include "binding.h"

#define TRAINER_NAME "tenon.trainer"

static int parse_trainer(PyObject *capsule, void *trainer) {
    return (*(tn_trainer **)trainer = PyCapsule_GetPointer(capsule, TRAINER_NAME)) != NULL;
}

static void release_trainer(PyObject *capsule) {
    tn_trainer_release(PyCapsule_GetPointer(capsule, TRAINER_NAME));
}

/* Leaves memory for the caller to free in `names`. */
static bool parse_options(tn_train_options *options, const char ***names, PyObject *fields) {
    int loss, scores, optimizer, biases_only, shuffle;
    Py_ssize_t output;
    unsigned long long given, seed;
    PyObject *weights;
    if (!PyArg_ParseTuple(fields, "niii(ddddd)KddO!IpIKp", &output, &loss, &scores, &optimizer,
                          &options->learning_rate, &options->weight_decay, &options->beta1,
                          &options->beta2, &options->epsilon, &given, &options->momentum,
                          &options->clip_norm, &PyTuple_Type, &weights, &options->last_layers,
                          &biases_only, &options->batch_size, &seed, &shuffle))
        return false;
    options->output = (size_t)output;
    options->loss = (tn_loss)loss;
    options->scores = (tn_scores)scores;
    options->optimizer = (tn_optimizer)optimizer;
    options->biases_only = biases_only;
    options->given = given;
    options->seed = seed;
    options->no_shuffle = !shuffle;
    options->weight_count = (size_t)PyTuple_Size(weights);
    bool parsed =
        (options->weights = *names = tn_py_allocate(options->weight_count, sizeof **names));
    for (size_t i = 0; parsed && i < options->weight_count; i++)
        parsed = PyArg_Parse(PyTuple_GetItem(weights, (Py_ssize_t)i), "s", &(*names)[i]);
    return parsed;
}

static PyObject *create(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *capsule, *compile_fields, *fields, *result = NULL;
    const tn_model *model;
    const char **names = NULL;
    tn_py_options compile = {0};
    tn_train_options options = {sizeof options, &compile.compile};
    if (PyArg_ParseTuple(args, "OOO", &capsule, &compile_fields, &fields) &&
        (model = PyCapsule_GetPointer(capsule, TN_PY_MODEL)) &&
        tn_py_options_parse(&compile, capsule, compile_fields) &&
        parse_options(&options, &names, fields)) {
        tn_trainer *trainer;
        tn_error err;
        tn_status status;
        TN_PY_WITHOUT_GIL(status = tn_trainer_create(model, &options, &trainer, &err));
        if (tn_py_check(status, &err) &&
            !(result = PyCapsule_New(trainer, TRAINER_NAME, release_trainer)))
            tn_trainer_release(trainer);
    }
    tn_py_options_release(&compile);
    PyMem_Free(names);
    return tn_py_with_warnings(result);
}

/* ---- Examples ---- */

typedef struct borrowed_examples {
    tn_examples examples;
    tn_py_array *arrays;
    tn_tensor **tensors;
    size_t count;
} borrowed_examples;

static bool borrow_column(borrowed_examples *borrowed, size_t index, PyObject *column) {
    tn_py_array *array = &borrowed->arrays[index];
    tn_type type = {0};
    PyObject *contents;
    tn_error err;
    if (!PyArg_ParseTuple(column, "O&O", tn_py_parse_dtype, &type.dtype, &contents) ||
        !tn_py_array_borrow(array, contents, type.dtype, "examples"))
        return false;
    type.shape = array->shape;
    return tn_py_check(tn_tensor_wrap(tn_py_runtime, &type, array->data, array->size,
                                      &borrowed->tensors[index], &err),
                       &err);
}

/* `columns` holds an element type and an array for each input, and then for the targets. */
static bool borrow_examples(borrowed_examples *borrowed, PyObject *columns) {
    const size_t count = (size_t)PyTuple_Size(columns);
    if (!(borrowed->arrays = tn_py_allocate(count, sizeof *borrowed->arrays)) ||
        !(borrowed->tensors = tn_py_allocate(count, sizeof *borrowed->tensors)))
        return false;
    borrowed->count = count;
    for (size_t i = 0; i < count; i++)
        if (!borrow_column(borrowed, i, PyTuple_GetItem(columns, (Py_ssize_t)i)))
            return false;
    if (count)
        borrowed->examples = (tn_examples){(const tn_tensor *const *)borrowed->tensors, count - 1,
                                           borrowed->tensors[count - 1]};
    return true;
}

static void release_examples(borrowed_examples *borrowed) {
    for (size_t i = 0; i < borrowed->count; i++) {
        tn_tensor_release(borrowed->tensors[i]);
        tn_py_array_release(&borrowed->arrays[i]);
    }
    PyMem_Free(borrowed->arrays);
    PyMem_Free(borrowed->tensors);
}

/* ---- Steps and epochs ---- */

static PyObject *metrics_fields(const tn_metrics *metrics) {
    return Py_BuildValue("Kdddd", (unsigned long long)metrics->rows, metrics->loss,
                         metrics->accuracy, metrics->mse, metrics->mae);
}

typedef tn_status batch_fn(tn_trainer *, const tn_examples *, tn_metrics *, tn_error *);

static PyObject *take_batch(PyObject *args, batch_fn *action) {
    tn_trainer *trainer;
    PyObject *columns, *result = NULL;
    borrowed_examples batch = {0};
    if (PyArg_ParseTuple(args, "O&O!", parse_trainer, &trainer, &PyTuple_Type, &columns) &&
        borrow_examples(&batch, columns)) {
        tn_metrics metrics;
        tn_error err;
        tn_status status;
        TN_PY_WITHOUT_GIL(status = action(trainer, &batch.examples, &metrics, &err));
        result = tn_py_check(status, &err) ? metrics_fields(&metrics) : NULL;
    }
    release_examples(&batch);
    return tn_py_with_warnings(result);
}

static PyObject *step(PyObject *module, PyObject *args) {
    (void)module;
    return take_batch(args, tn_trainer_step);
}

static PyObject *differentiate(PyObject *module, PyObject *args) {
    (void)module;
    return take_batch(args, tn_trainer_differentiate);
}

static PyObject *evaluate(PyObject *module, PyObject *args) {
    (void)module;
    return take_batch(args, tn_trainer_evaluate);
}

/* Lets Ctrl-C and the callback end a fit. Their exception stays set until the fit returns. */
static tn_status report(void *callback, tn_trainer *trainer, tn_error *err) {
    (void)trainer;
    const PyGILState_STATE gil = PyGILState_Ensure();
    if (PyErr_CheckSignals() == 0 && callback != Py_None)
        Py_XDECREF(PyObject_CallNoArgs(callback));
    const bool raised = PyErr_Occurred() != NULL;
    PyGILState_Release(gil);
    return raised ? (*err = (tn_error){TN_ERROR_CANCELLED, "interrupted"}).code : TN_OK;
}

static PyObject *fit(PyObject *module, PyObject *args) {
    (void)module;
    tn_trainer *trainer;
    PyObject *training_columns, *validation_columns, *callback, *result = NULL;
    unsigned epochs;
    borrowed_examples training = {0}, validation = {0};
    if (PyArg_ParseTuple(args, "O&O!O!IO", parse_trainer, &trainer, &PyTuple_Type,
                         &training_columns, &PyTuple_Type, &validation_columns, &epochs,
                         &callback) &&
        borrow_examples(&training, training_columns) &&
        borrow_examples(&validation, validation_columns)) {
        const tn_examples *held_out = validation.count ? &validation.examples : NULL;
        tn_error err;
        tn_status status;
        TN_PY_WITHOUT_GIL(status = tn_trainer_fit(trainer, &training.examples, held_out, epochs,
                                                  report, callback, &err));
        result = PyErr_Occurred() ? NULL : tn_py_none(status, &err);
    }
    release_examples(&training);
    release_examples(&validation);
    return tn_py_with_warnings(result);
}

static PyObject *status_fields(PyObject *module, PyObject *capsule) {
    (void)module;
    tn_trainer *trainer;
    if (!parse_trainer(capsule, &trainer))
        return NULL;
    const tn_progress *progress = tn_trainer_progress(trainer);
    return Py_BuildValue("KKNd", (unsigned long long)progress->steps,
                         (unsigned long long)progress->epochs, metrics_fields(&progress->current),
                         tn_trainer_options(trainer)->learning_rate);
}

static PyObject *history(PyObject *module, PyObject *capsule) {
    (void)module;
    tn_trainer *trainer;
    PyObject *list = parse_trainer(capsule, &trainer) ? PyList_New(0) : NULL;
    const tn_epoch *epoch;
    for (size_t i = 0; list && (epoch = tn_trainer_epoch(trainer, i)); i++)
        tn_py_append(&list, Py_BuildValue("NN", metrics_fields(&epoch->training),
                                          metrics_fields(&epoch->validation)));
    return list;
}

static PyObject *weights(PyObject *module, PyObject *args) {
    (void)module;
    tn_trainer *trainer;
    int gradients;
    if (!PyArg_ParseTuple(args, "O&p", parse_trainer, &trainer, &gradients))
        return NULL;
    PyObject *list = PyList_New(0);
    const tn_weight *weight;
    for (size_t i = 0; list && (weight = tn_trainer_weight(trainer, i)); i++) {
        const float *data = gradients ? weight->gradient : weight->values;
        tn_py_append(&list, Py_BuildValue("NN", tn_py_text(weight->name),
                                          tn_py_array_create(TN_F32, &weight->shape, data)));
    }
    return list;
}

static PyObject *set_learning_rate(PyObject *module, PyObject *args) {
    (void)module;
    tn_trainer *trainer;
    double rate;
    tn_error err;
    if (!PyArg_ParseTuple(args, "O&d", parse_trainer, &trainer, &rate))
        return NULL;
    return tn_py_none(tn_trainer_set_learning_rate(trainer, rate, &err), &err);
}

/* ---- Files ---- */

typedef enum file_action {
    CHECKPOINT,
    RESTORE,
    SAVE
} file_action;

static PyObject *use_file(PyObject *args, file_action action) {
    tn_trainer *trainer;
    const char *path;
    tn_error err;
    tn_status status;
    if (!PyArg_ParseTuple(args, "O&y", parse_trainer, &trainer, &path))
        return NULL;
    TN_PY_WITHOUT_GIL(status = action == CHECKPOINT ? tn_trainer_checkpoint(trainer, path, &err)
                               : action == RESTORE  ? tn_trainer_restore(trainer, path, &err)
                                                    : tn_trainer_save(trainer, path, &err));
    return tn_py_with_warnings(tn_py_none(status, &err));
}

static PyObject *checkpoint(PyObject *module, PyObject *args) {
    (void)module;
    return use_file(args, CHECKPOINT);
}

static PyObject *restore(PyObject *module, PyObject *args) {
    (void)module;
    return use_file(args, RESTORE);
}

static PyObject *save(PyObject *module, PyObject *args) {
    (void)module;
    return use_file(args, SAVE);
}

PyMethodDef tn_py_trainer_functions[] = {
    {"trainer_create", create, METH_VARARGS},
    {"trainer_step", step, METH_VARARGS},
    {"trainer_differentiate", differentiate, METH_VARARGS},
    {"trainer_evaluate", evaluate, METH_VARARGS},
    {"trainer_fit", fit, METH_VARARGS},
    {"trainer_status", status_fields, METH_O},
    {"trainer_history", history, METH_O},
    {"trainer_weights", weights, METH_VARARGS},
    {"trainer_set_learning_rate", set_learning_rate, METH_VARARGS},
    {"trainer_checkpoint", checkpoint, METH_VARARGS},
    {"trainer_restore", restore, METH_VARARGS},
    {"trainer_save", save, METH_VARARGS},
    {NULL},
};
