/* The module itself, and the helpers that every part uses. */
#include "binding.h"

tn_runtime *tn_py_runtime;

PyObject *tn_py_import(const char *module, const char *name) {
    PyObject *imported = PyImport_ImportModule(module);
    PyObject *found = imported ? PyObject_GetAttrString(imported, name) : NULL;
    Py_XDECREF(imported);
    return found;
}

PyObject *tn_py_raise(tn_status status, PyObject *message) {
    PyObject *make = message ? tn_py_import("tenon._errors", "from_status") : NULL;
    PyObject *error = make ? PyObject_CallFunction(make, "iO", (int)status, message) : NULL;
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    Py_XDECREF(make);
    Py_XDECREF(message);
    return NULL;
}

bool tn_py_check(tn_status status, const tn_error *err) {
    if (status != TN_OK)
        tn_py_raise(status, tn_py_text(err->message));
    return status == TN_OK;
}

PyObject *tn_py_none(tn_status status, const tn_error *err) {
    return tn_py_check(status, err) ? Py_NewRef(Py_None) : NULL;
}

PyObject *tn_py_text(const char *text) {
    return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace")
                : Py_NewRef(Py_None);
}

void tn_py_append(PyObject **list, PyObject *item) {
    if (*list && (!item || PyList_Append(*list, item) < 0))
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

void *tn_py_allocate(size_t count, size_t size) {
    void *memory = PyMem_Calloc(count, size);
    if (!memory)
        PyErr_NoMemory();
    return memory;
}

tn_runtime *tn_py_runtime_create(uint64_t max_memory) {
    const tn_runtime_options options = {
        .size = sizeof options, .log = tn_py_log, .max_memory = max_memory};
    tn_runtime *runtime;
    tn_error err;
    return tn_py_check(tn_runtime_create(&options, &runtime, &err), &err) ? runtime : NULL;
}

static void list_backend(void *context, const tn_backend_info *info) {
    PyObject **list = context;
    if (*list)
        tn_py_append(list, Py_BuildValue("NNNNN", tn_py_text(info->name), tn_py_text(info->version),
                                         tn_py_text(info->description), tn_py_text(info->file),
                                         tn_py_text(info->problem)));
}

static PyObject *backends(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    tn_error err;
    PyObject *list = PyList_New(0);
    const tn_status status = tn_runtime_list_backends(tn_py_runtime, list_backend, &list, &err);
    if (list && !tn_py_check(status, &err))
        Py_CLEAR(list);
    return tn_py_with_warnings(list);
}

static PyMethodDef functions[] = {{"backends", backends, METH_NOARGS}, {NULL}};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tenon._core",
                                        .m_size = -1, .m_methods = functions};

static bool add_type(PyObject *module, PyType_Spec *spec) {
    PyObject *type = PyType_FromSpec(spec);
    const bool added = type && PyModule_AddType(module, (PyTypeObject *)type) == 0;
    Py_XDECREF(type);
    return added;
}

static bool fill_module(PyObject *module) {
    return add_type(module, &tn_py_executable_spec) && add_type(module, &tn_py_slots_spec) &&
           PyModule_AddFunctions(module, tn_py_model_functions) == 0 &&
           PyModule_AddFunctions(module, tn_py_builder_functions) == 0 &&
           PyModule_AddFunctions(module, tn_py_text_functions) == 0 &&
           PyModule_AddFunctions(module, tn_py_trainer_functions) == 0 &&
           PyModule_AddStringConstant(module, "VERSION", tn_version()) == 0;
}

PyMODINIT_FUNC PyInit__core(void);
PyMODINIT_FUNC PyInit__core(void) {
    if (!tn_py_runtime && !(tn_py_locks_init() && (tn_py_runtime = tn_py_runtime_create(0))))
        return NULL;
    PyObject *module = tn_py_arrays_init() ? PyModule_Create(&definition) : NULL;
    if (module && !fill_module(module))
        Py_CLEAR(module);
    return module;
}
