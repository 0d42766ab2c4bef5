/* Loading an ONNX model with parts that come from the program. */
#include "binding.h"

#include <tenon/onnx.h>

/* The options point into these, and into the tuples that they were read from. */
typedef struct given_parts {
    tn_onnx_weights *weights;
    tn_onnx_file *files;
    const char **fed;
    Py_buffer *views; /* of the weights, and then of the files */
    size_t view_count;
} given_parts;

static bool read_weights(PyObject *fields, tn_onnx_weights *weights, Py_buffer *view) {
    int is_optional;
    if (!PyArg_ParseTuple(fields, "sO&O&y*p", &weights->name, tn_py_parse_dtype, &weights->dtype,
                          tn_py_parse_shape, &weights->shape, view, &is_optional))
        return false;
    weights->contents = (tn_bytes){view->buf, (size_t)view->len};
    weights->is_optional = is_optional;
    return true;
}

static bool read_file(PyObject *fields, tn_onnx_file *file, Py_buffer *view) {
    if (!PyArg_ParseTuple(fields, "sy*", &file->name, view))
        return false;
    file->contents = (tn_bytes){view->buf, (size_t)view->len};
    return true;
}

static bool read_parts(PyObject *weights, PyObject *files, PyObject *fed, given_parts *parts,
                       tn_onnx_options *options) {
    options->weight_count = (size_t)PyTuple_Size(weights);
    options->file_count = (size_t)PyTuple_Size(files);
    options->fed_count = (size_t)PyTuple_Size(fed);
    options->weights = parts->weights =
        tn_py_allocate(options->weight_count, sizeof *parts->weights);
    options->files = parts->files = tn_py_allocate(options->file_count, sizeof *parts->files);
    options->fed = parts->fed = tn_py_allocate(options->fed_count, sizeof *parts->fed);
    parts->views = tn_py_allocate(options->weight_count + options->file_count, sizeof(Py_buffer));
    if (!parts->weights || !parts->files || !parts->fed || !parts->views)
        return false;
    for (size_t i = 0; i < options->weight_count; i++, parts->view_count++)
        if (!read_weights(PyTuple_GetItem(weights, (Py_ssize_t)i), &parts->weights[i],
                          &parts->views[parts->view_count]))
            return false;
    for (size_t i = 0; i < options->file_count; i++, parts->view_count++)
        if (!read_file(PyTuple_GetItem(files, (Py_ssize_t)i), &parts->files[i],
                       &parts->views[parts->view_count]))
            return false;
    for (size_t i = 0; i < options->fed_count; i++)
        if (!PyArg_Parse(PyTuple_GetItem(fed, (Py_ssize_t)i), "s", &parts->fed[i]))
            return false;
    return true;
}

PyObject *tn_py_load_onnx(PyObject *module, PyObject *args) {
    (void)module;
    tn_onnx_options options = {sizeof options, .ownership = TN_COPY};
    given_parts parts = {0};
    PyObject *weights, *files, *fed, *capsule = NULL;
    const char *contents, *path;
    Py_ssize_t size;
    tn_model *model;
    tn_error err;
    tn_status status;
    if (PyArg_ParseTuple(args, "yy#yO!O!O!", &path, &contents, &size, &options.folder,
                         &PyTuple_Type, &weights, &PyTuple_Type, &files, &PyTuple_Type, &fed) &&
        read_parts(weights, files, fed, &parts, &options)) {
        options.path = path[0] ? path : NULL;
        options.contents = (tn_bytes){contents, (size_t)size};
        TN_PY_WITHOUT_GIL(status = tn_model_load_onnx(tn_py_runtime, &options, &model, &err));
        capsule = tn_py_check(status, &err) ? tn_py_model_capsule(model, tn_py_runtime) : NULL;
    }
    while (parts.view_count)
        PyBuffer_Release(&parts.views[--parts.view_count]);
    PyMem_Free(parts.weights);
    PyMem_Free(parts.files);
    PyMem_Free(parts.fed);
    PyMem_Free(parts.views);
    return tn_py_with_warnings(capsule);
}
