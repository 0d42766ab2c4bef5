/* Loading, describing, saving and compiling models. */
#include "binding.h"

static void release_model(PyObject *capsule) {
    tn_model_release(PyCapsule_GetPointer(capsule, TN_PY_MODEL));
}

/* The capsule's context is the runtime, which the model keeps alive. */
PyObject *tn_py_model_capsule(tn_model *model, tn_runtime *runtime) {
    PyObject *capsule = PyCapsule_New(model, TN_PY_MODEL, release_model);
    if (capsule)
        PyCapsule_SetContext(capsule, runtime);
    else
        tn_model_release(model);
    return capsule;
}

/* From `path`, or from memory if that is NULL. */
static PyObject *load(const char *path, bool mapped, const char *data, size_t size,
                      uint64_t max_memory) {
    tn_runtime *runtime = max_memory ? tn_py_runtime_create(max_memory) : tn_py_runtime;
    tn_model *model;
    tn_error err;
    tn_status status;
    if (!runtime)
        return NULL;
    TN_PY_WITHOUT_GIL(
        status = path ? (mapped ? tn_model_load_mapped : tn_model_load)(runtime, path, &model, &err)
                      : tn_model_load_memory(runtime, data, size, TN_COPY, &model, &err));
    PyObject *capsule = tn_py_check(status, &err) ? tn_py_model_capsule(model, runtime) : NULL;
    if (max_memory)
        tn_runtime_release(runtime);
    return tn_py_with_warnings(capsule);
}

static PyObject *load_file(PyObject *module, PyObject *args) {
    (void)module;
    const char *path;
    unsigned long long max_memory = 0;
    int mapped = 0;
    return PyArg_ParseTuple(args, "y|Kp", &path, &max_memory, &mapped)
               ? load(path, mapped, NULL, 0, max_memory)
               : NULL;
}

static PyObject *load_bytes(PyObject *module, PyObject *args) {
    (void)module;
    const char *data;
    Py_ssize_t size;
    unsigned long long max_memory = 0;
    if (!PyArg_ParseTuple(args, "y#|K", &data, &size, &max_memory))
        return NULL;
    return load(NULL, false, data, (size_t)size, max_memory);
}

static void add_name(void *context, const char *name) {
    PyObject *text = PyErr_Occurred() ? NULL : PyUnicode_DecodeFSDefault(name);
    if (text)
        PyList_Append(context, text);
    Py_XDECREF(text);
}

static PyObject *list_bundle(PyObject *module, PyObject *args) {
    (void)module;
    const char *path;
    tn_error err;
    PyObject *names = PyArg_ParseTuple(args, "y", &path) ? PyList_New(0) : NULL;
    if (names &&
        (!tn_py_check(tn_model_list_bundle(path, add_name, names, &err), &err) || PyErr_Occurred()))
        Py_CLEAR(names);
    return names;
}

static PyObject *has_variables(PyObject *module, PyObject *capsule) {
    (void)module;
    const tn_model *model = PyCapsule_GetPointer(capsule, TN_PY_MODEL);
    return model ? PyBool_FromLong(tn_model_variable(model, 0) != NULL) : NULL;
}

static PyObject *unread_inputs(PyObject *module, PyObject *capsule) {
    (void)module;
    const tn_model *model = PyCapsule_GetPointer(capsule, TN_PY_MODEL);
    PyObject *indices = model ? PyList_New(0) : NULL;
    for (size_t i = 0; indices && i < tn_model_graph(model)->input_count; i++)
        if (tn_model_graph(model)->inputs[i]->use_count == 0)
            tn_py_append(&indices, PyLong_FromSize_t(i));
    return indices;
}

static PyObject *save(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *capsule;
    const char *path;
    const tn_model *model;
    tn_error err;
    tn_status status;
    if (!PyArg_ParseTuple(args, "Oy", &capsule, &path) ||
        !(model = PyCapsule_GetPointer(capsule, TN_PY_MODEL)))
        return NULL;
    TN_PY_WITHOUT_GIL(status = tn_model_save(model, path, &err));
    return tn_py_with_warnings(tn_py_none(status, &err));
}

static PyObject *specs(tn_value *const *values, size_t count, const char *const *names) {
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < count; i++)
        tn_py_append(&list, tn_py_value_spec(names ? names[i] : NULL, values[i]));
    return list;
}

static PyObject *describe_entry(const tn_signature *entry) {
    const tn_graph *graph = entry->graph;
    return Py_BuildValue("NNNNN", tn_py_text(entry->key),
                         specs(graph->inputs, graph->input_count, entry->input_names),
                         specs(graph->outputs, graph->output_count, entry->output_names),
                         specs(graph->inputs, graph->input_count, NULL),
                         specs(graph->outputs, graph->output_count, NULL));
}

static PyObject *describe(PyObject *module, PyObject *capsule) {
    (void)module;
    const tn_model *model = PyCapsule_GetPointer(capsule, TN_PY_MODEL);
    if (!model)
        return NULL;
    PyObject *entries = PyList_New(0);
    tn_py_append(&entries, describe_entry(&(tn_signature){NULL, tn_model_graph(model)}));
    for (size_t i = 0; entries && tn_model_signature(model, i); i++)
        tn_py_append(&entries, describe_entry(tn_model_signature(model, i)));
    return Py_BuildValue("sN", tn_model_format(model), entries);
}

static PyObject *metadata(PyObject *module, PyObject *capsule) {
    (void)module;
    const tn_model *model = PyCapsule_GetPointer(capsule, TN_PY_MODEL);
    PyObject *entries = model ? PyList_New(0) : NULL;
    for (size_t i = 0; entries && tn_model_metadata(model, i); i++) {
        const tn_model_entry *entry = tn_model_metadata(model, i);
        tn_py_append(&entries, Py_BuildValue("Ny#", tn_py_text(entry->name), entry->data,
                                             (Py_ssize_t)entry->size));
    }
    return entries;
}

static bool create_backends(tn_py_options *options, tn_runtime *runtime, PyObject *names) {
    const size_t count = (size_t)PyTuple_Size(names);
    if (!(options->backends = tn_py_allocate(count, sizeof *options->backends)))
        return false;
    options->compile.backends = options->backends;
    options->compile.backend_count = count;
    for (size_t i = 0; i < count; i++) {
        const char *spec = PyUnicode_AsUTF8AndSize(PyTuple_GetItem(names, (Py_ssize_t)i), NULL);
        tn_error err;
        if (!spec ||
            !tn_py_check(tn_backend_create(runtime, spec, &options->backends[i], &err), &err))
            return false;
    }
    return true;
}

static bool parse_shapes(tn_py_options *options, PyObject *shapes) {
    const size_t count = (size_t)PyTuple_Size(shapes);
    if (!(options->shapes = tn_py_allocate(count, sizeof *options->shapes)) ||
        !(options->shape_pointers = tn_py_allocate(count, sizeof *options->shape_pointers)))
        return false;
    options->compile.input_shapes = count ? options->shape_pointers : NULL;
    options->compile.input_shape_count = count;
    for (size_t i = 0; i < count; i++) {
        PyObject *dims = PyTuple_GetItem(shapes, (Py_ssize_t)i);
        if (!tn_py_parse_shape(dims, &options->shapes[i]))
            return false;
        options->shape_pointers[i] = dims == Py_None ? NULL : &options->shapes[i];
    }
    return true;
}

bool tn_py_options_parse(tn_py_options *options, PyObject *model, PyObject *fields) {
    tn_compile_options *compile = &options->compile;
    PyObject *backends, *shapes;
    int fallback, profile;
    if (!PyArg_ParseTuple(fields, "O!zO!zIppdz", &PyTuple_Type, &backends, &compile->signature,
                          &PyTuple_Type, &shapes, &compile->placement, &compile->threads, &fallback,
                          &profile, &compile->timeout, &compile->disabled_passes))
        return false;
    compile->size = sizeof *compile;
    compile->no_fallback = !fallback;
    compile->profile = profile;
    return create_backends(options, PyCapsule_GetContext(model), backends) &&
           parse_shapes(options, shapes);
}

void tn_py_options_release(tn_py_options *options) {
    for (size_t i = 0; i < options->compile.backend_count; i++)
        tn_backend_release(options->backends[i]);
    PyMem_Free(options->backends);
    PyMem_Free(options->shape_pointers);
    PyMem_Free(options->shapes);
}

/* Compiling takes memory from the state that it shares, so it takes a turn with the sibling. */
static PyObject *compile_beside(const tn_model *model, tn_compile_options *options,
                                PyObject *sibling) {
    tn_executable *executable;
    tn_error err;
    tn_status status;
    if (sibling != Py_None && !(options->share_state = tn_py_executable_enter(sibling)))
        return NULL;
    TN_PY_WITHOUT_GIL(status = tn_compile(model, options, &executable, &err));
    if (sibling != Py_None)
        tn_py_executable_leave(sibling);
    return tn_py_check(status, &err) ? tn_py_executable_capsule(executable) : NULL;
}

static PyObject *compile(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *capsule, *fields, *sibling, *result = NULL;
    const tn_model *model;
    tn_py_options options = {0};
    if (PyArg_ParseTuple(args, "OOO", &capsule, &fields, &sibling) &&
        (model = PyCapsule_GetPointer(capsule, TN_PY_MODEL)) &&
        tn_py_options_parse(&options, capsule, fields))
        result = compile_beside(model, &options.compile, sibling);
    tn_py_options_release(&options);
    return tn_py_with_warnings(result);
}

PyMethodDef tn_py_model_functions[] = {
    {"load_file", load_file, METH_VARARGS},
    {"load_bytes", load_bytes, METH_VARARGS},
    {"load_onnx", tn_py_load_onnx, METH_VARARGS},
    {"save", save, METH_VARARGS},
    {"describe", describe, METH_O},
    {"metadata", metadata, METH_O},
    {"has_variables", has_variables, METH_O},
    {"unread_inputs", unread_inputs, METH_O},
    {"compile", compile, METH_VARARGS},
    {"list_bundle", list_bundle, METH_VARARGS},
    {NULL},
};
