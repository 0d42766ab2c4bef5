/* The base class of tenon.lite.Interpreter: the usual case of the three methods in a program's
 * inner loop. Anything else, mistakes included, goes to the subclass's methods in Python. */
#include "binding.h"

#define HELD_NAME "tenon.held"

/* A model, and an array for each of its inputs and then outputs. It lives in a capsule, so that a
 * call can keep it while another thread replaces it. */
typedef struct held_arrays {
    PyObject *model;
    size_t count;
    tn_py_array arrays[];
} held_arrays;

typedef struct slots_object {
    PyObject base;
    PyObject *capsule; /* NULL if nothing is held */
    held_arrays *held;
} slots_object;

static void release_held(PyObject *capsule) {
    held_arrays *held = PyCapsule_GetPointer(capsule, HELD_NAME);
    for (size_t i = 0; i < held->count; i++)
        tn_py_array_release(&held->arrays[i]);
    Py_XDECREF(held->model);
    PyMem_Free(held);
}

static void destroy(slots_object *self) {
    PyTypeObject *type = Py_TYPE(&self->base);
    Py_XDECREF(self->capsule);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF((PyObject *)type);
}

static PyObject *let_go(slots_object *self, PyObject *unused) {
    (void)unused;
    self->held = NULL;
    Py_CLEAR(self->capsule);
    Py_RETURN_NONE;
}

/* Takes a Model and its writable arrays. Holds nothing unless all can be used in place. */
static PyObject *hold(slots_object *self, PyObject *args) {
    PyObject *model, *arrays;
    if (!PyArg_ParseTuple(args, "OO!", &model, &PyTuple_Type, &arrays))
        return NULL;
    const size_t count = (size_t)PyTuple_Size(arrays);
    held_arrays *held = tn_py_allocate(1, sizeof *held + count * sizeof *held->arrays);
    PyObject *capsule = held ? PyCapsule_New(held, HELD_NAME, release_held) : NULL;
    if (!capsule) {
        PyMem_Free(held);
        return NULL;
    }
    held->model = Py_NewRef(model);
    held->count = count;
    bool usable = true;
    for (size_t i = 0; usable && i < count; i++)
        usable = tn_py_array_view(&held->arrays[i], PyTuple_GetItem(arrays, (Py_ssize_t)i),
                                  tn_py_executable_dtype(model, i));
    PyObject *unwanted = usable ? self->capsule : capsule;
    if (usable) {
        self->capsule = capsule;
        self->held = held;
    }
    Py_XDECREF(unwanted);
    Py_RETURN_NONE;
}

/* The array that the first of `count` positional arguments indexes, or NULL. */
static const tn_py_array *indexed(const slots_object *self, PyObject *args, PyObject *keywords,
                                  Py_ssize_t count) {
    if (!self->held || keywords || PyTuple_Size(args) != count)
        return NULL;
    const size_t index = PyLong_AsSize_t(PyTuple_GetItem(args, 0));
    if (index < self->held->count)
        return &self->held->arrays[index];
    PyErr_Clear();
    return NULL;
}

static PyObject *delegate(slots_object *self, const char *name, PyObject *args,
                          PyObject *keywords) {
    PyObject *method = PyObject_GetAttrString(&self->base, name);
    PyObject *result = method ? PyObject_Call(method, args, keywords) : NULL;
    Py_XDECREF(method);
    return result;
}

static PyObject *set_tensor(slots_object *self, PyObject *args, PyObject *keywords) {
    const tn_py_array *slot = indexed(self, args, keywords, 2);
    PyObject *kept = Py_XNewRef(self->capsule);
    tn_py_array value = {0};
    const bool fits = slot && tn_py_array_view(&value, PyTuple_GetItem(args, 1), slot->dtype) &&
                      tn_shape_equal(&value.shape, &slot->shape);
    if (fits)
        memmove(slot->data, value.data, slot->size);
    tn_py_array_release(&value);
    Py_XDECREF(kept);
    return fits ? Py_NewRef(Py_None) : delegate(self, "_set_tensor", args, keywords);
}

static PyObject *get_tensor(slots_object *self, PyObject *args, PyObject *keywords) {
    const tn_py_array *slot = indexed(self, args, keywords, 1);
    if (!slot)
        return delegate(self, "_get_tensor", args, keywords);
    PyObject *kept = Py_NewRef(self->capsule);
    PyObject *copy = tn_py_array_create(slot->dtype, &slot->shape, slot->data);
    Py_DECREF(kept);
    return copy;
}

static PyObject *invoke(slots_object *self, PyObject *unused) {
    (void)unused;
    if (!self->held)
        return PyObject_CallMethod(&self->base, "_invoke", NULL);
    PyObject *kept = Py_NewRef(self->capsule);
    PyObject *results = tn_py_executable_run_in_place(self->held->model, self->held->arrays);
    Py_DECREF(kept);
    if (!results || results == Py_None)
        return results;
    return PyObject_CallMethod(&self->base, "_replace_outputs", "(N)", results);
}

static PyMethodDef methods[] = {
    {"_hold", TN_PY_METHOD(hold), METH_VARARGS},
    {"_let_go", TN_PY_METHOD(let_go), METH_NOARGS},
    {"set_tensor", TN_PY_METHOD(set_tensor), METH_VARARGS | METH_KEYWORDS, "Copies an array in."},
    {"get_tensor", TN_PY_METHOD(get_tensor), METH_VARARGS | METH_KEYWORDS, "Copies an array out."},
    {"invoke", TN_PY_METHOD(invoke), METH_NOARGS, "Runs the model."},
    {NULL},
};

static PyType_Slot slots[] = {{Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {0}};

PyType_Spec tn_py_slots_spec = {"tenon._core.Slots", sizeof(slots_object), 0,
                                Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
