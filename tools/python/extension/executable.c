/* The base class of tenon.Model: an executable behind a lock, which is called with arrays. */
#include "binding.h"

typedef struct executable_object {
    PyObject base;
    tn_executable *handle;
    tn_py_lock *lock; /* one for all the executables that share variables */
    PyObject *handle_owner, *lock_owner;
    unsigned interruptions; /* of the lock, when `handle` was made */
    int has_variables;
} executable_object;

/* An argument, from before the lock is taken until after it is released: converting and releasing
 * one may run any Python code. */
typedef struct argument {
    PyObject *object; /* borrowed */
    tn_py_array array;
    tn_tensor *container; /* instead, for a sequence or an optional; or over an output's array */
} argument;

static void release_executable(PyObject *capsule) {
    tn_executable_release(PyCapsule_GetPointer(capsule, TN_PY_EXECUTABLE));
}

PyObject *tn_py_executable_capsule(tn_executable *executable) {
    PyObject *capsule = PyCapsule_New(executable, TN_PY_EXECUTABLE, release_executable);
    if (!capsule)
        tn_executable_release(executable);
    return capsule;
}

/* Takes an executable's capsule, a sibling's lock or None, and whether the model has variables. */
static PyObject *create(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    PyObject *handle, *lock;
    int has_variables;
    if (!PyArg_ParseTuple(args, "OOp", &handle, &lock, &has_variables))
        return NULL;
    executable_object *self = (executable_object *)PyType_GenericNew(type, args, keywords);
    if (!self)
        return NULL;
    self->has_variables = has_variables;
    self->handle_owner = Py_NewRef(handle);
    self->lock_owner = lock == Py_None ? tn_py_lock_create() : Py_NewRef(lock);
    if (!self->lock_owner || !(self->lock = tn_py_lock_of(self->lock_owner)) ||
        !(self->handle = PyCapsule_GetPointer(handle, TN_PY_EXECUTABLE)))
        Py_CLEAR(self);
    else
        self->interruptions = tn_py_lock_interruptions(self->lock);
    return (PyObject *)self;
}

/* Whether a fork caught another thread in the middle of a call. The executable is then fit only to
 * be cloned, and is never released. */
static bool was_interrupted(executable_object *self) {
    return self->handle && self->interruptions != tn_py_lock_interruptions(self->lock);
}

static void destroy(executable_object *self) {
    PyTypeObject *type = Py_TYPE(&self->base);
    if (!was_interrupted(self))
        Py_XDECREF(self->handle_owner);
    Py_XDECREF(self->lock_owner);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF((PyObject *)type);
}

static PyObject *clone_handle(executable_object *self, PyObject *unused) {
    (void)unused;
    tn_executable *made;
    tn_error err;
    const tn_status status = tn_executable_clone(self->handle, &made, &err);
    return tn_py_check(status, &err) ? tn_py_executable_capsule(made) : NULL;
}

static bool recover_from_fork(executable_object *self) {
    if (!was_interrupted(self))
        return true;
    if (self->has_variables)
        return tn_py_raise(TN_ERROR_ARGUMENT,
                           PyUnicode_FromString(
                               "another thread was using the model when the process forked, so its "
                               "variables may be half updated; use a clone, or load it again"));
    PyObject *clone = clone_handle(self, NULL);
    if (!clone)
        return false;
    self->handle_owner = clone;
    self->handle = PyCapsule_GetPointer(clone, TN_PY_EXECUTABLE);
    self->interruptions = tn_py_lock_interruptions(self->lock);
    return true;
}

static bool enter(executable_object *self) {
    if (!recover_from_fork(self))
        return false;
    tn_py_lock_acquire(self->lock);
    return true;
}

static void leave(executable_object *self) {
    tn_py_lock_release(self->lock);
}

tn_executable *tn_py_executable_enter(PyObject *model) {
    executable_object *self = (executable_object *)model;
    return enter(self) ? self->handle : NULL;
}

void tn_py_executable_leave(PyObject *model) {
    leave((executable_object *)model);
}

/* ---- Calls ---- */

static bool match_keywords(tn_executable *handle, PyObject *keywords, argument *arguments) {
    PyObject *key, *object;
    for (Py_ssize_t position = 0; PyDict_Next(keywords, &position, &key, &object);) {
        const char *name = PyUnicode_AsUTF8AndSize(key, NULL);
        size_t index;
        tn_error err;
        if (!name || !tn_py_check(tn_executable_find_input(handle, name, &index, &err), &err))
            return false;
        if (arguments[index].object)
            return tn_py_raise(TN_ERROR_ARGUMENT,
                               PyUnicode_FromFormat("input \"%s\" is given twice", name));
        arguments[index].object = object;
    }
    return true;
}

static bool match(tn_executable *handle, PyObject *args, PyObject *keywords, argument *arguments) {
    const size_t count = tn_executable_input_count(handle), given = (size_t)PyTuple_Size(args);
    if (given > count)
        return tn_py_raise(TN_ERROR_ARGUMENT,
                           PyUnicode_FromFormat("the model takes %zu input%s, not %zu", count,
                                                count == 1 ? "" : "s", given));
    for (size_t i = 0; i < given; i++)
        arguments[i].object = PyTuple_GetItem(args, (Py_ssize_t)i);
    return !keywords || match_keywords(handle, keywords, arguments);
}

/* Reads only what never changes in `input`, since another thread may be running. */
static bool convert(argument *given, const tn_tensor *input) {
    const char *name = tn_tensor_name(input);
    const tn_dtype dtype = tn_tensor_type(input)->dtype;
    const tn_kind kind = tn_tensor_type(input)->kind;
    tn_error err;
    if (!given->object || given->object == Py_None)
        return kind & TN_KIND_OPTIONAL ||
               tn_py_raise(TN_ERROR_ARGUMENT,
                           PyUnicode_FromFormat("input \"%s\" is missing", name));
    if (kind == TN_KIND_TENSOR)
        return tn_py_array_borrow(&given->array, given->object, dtype, name);
    const tn_type type = {dtype, kind & TN_KIND_SEQUENCE, {TN_UNKNOWN}};
    return tn_py_check(tn_tensor_create(tn_py_runtime, &type, &given->container, &err), &err) &&
           tn_py_tensor_fill(given->container, given->object, name);
}

/* The input keeps the array's address after the call, but nothing reads it before the next call
 * replaces it. The capacity is left open so that the earlier shape, which may be larger, does not
 * stand in the way: the shape that follows is the array's own. */
static tn_status lend(tn_tensor *input, const tn_py_array *array, tn_error *err) {
    const tn_status status = tn_tensor_attach(input, array->data, PTRDIFF_MAX, err);
    return status == TN_OK ? tn_tensor_resize(input, &array->shape, err) : status;
}

static tn_status set_input(tn_tensor *input, const argument *given, tn_error *err) {
    if (given->container)
        return tn_tensor_copy(input, given->container, err);
    if (given->array.data)
        return lend(input, &given->array, err);
    tn_tensor_clear(input);
    return TN_OK;
}

static bool run_without_gil(tn_executable *handle) {
    tn_error err;
    tn_status status;
    TN_PY_WITHOUT_GIL(status = tn_executable_run(handle, &err));
    return tn_py_check(status, &err);
}

static PyObject *copy_outputs(tn_executable *handle) {
    const size_t count = tn_executable_output_count(handle);
    PyObject *results = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; results && i < count; i++) {
        PyObject *result = tn_py_tensor_contents(tn_executable_output(handle, i));
        if (!result || PyTuple_SetItem(results, (Py_ssize_t)i, result) < 0)
            Py_CLEAR(results);
    }
    return results;
}

static PyObject *copy_outputs_into(tn_executable *handle, const tn_py_array *arrays) {
    for (size_t i = 0; i < tn_executable_output_count(handle); i++) {
        const tn_tensor *output = tn_executable_output(handle, i);
        if (!tn_shape_equal(&tn_tensor_type(output)->shape, &arrays[i].shape) ||
            tn_tensor_read(output, arrays[i].data, arrays[i].size, NULL) != TN_OK)
            return copy_outputs(handle);
    }
    Py_RETURN_NONE;
}

tn_dtype tn_py_executable_dtype(PyObject *model, size_t slot) {
    tn_executable *handle = ((executable_object *)model)->handle;
    const size_t inputs = tn_executable_input_count(handle);
    return tn_tensor_type(slot < inputs ? tn_executable_input(handle, slot)
                                        : tn_executable_output(handle, slot - inputs))
        ->dtype;
}

PyObject *tn_py_executable_run_in_place(PyObject *model, const tn_py_array *arrays) {
    executable_object *self = (executable_object *)model;
    const size_t inputs = tn_executable_input_count(self->handle);
    tn_error err;
    tn_status status = TN_OK;
    if (!enter(self))
        return NULL;
    for (size_t i = 0; status == TN_OK && i < inputs; i++)
        status = lend(tn_executable_input(self->handle, i), &arrays[i], &err);
    const bool ran = tn_py_check(status, &err) && run_without_gil(self->handle);
    PyObject *result = ran ? copy_outputs_into(self->handle, arrays + inputs) : NULL;
    leave(self);
    return tn_py_with_warnings(result);
}

/* What a call does once the inputs are set, with the lock held. */
typedef PyObject *action_fn(tn_executable *handle, const argument *targets);

static PyObject *run_wrapped(tn_executable *handle, const argument *targets) {
    (void)targets;
    return run_without_gil(handle) ? copy_outputs(handle) : NULL;
}

static PyObject *run_unwrapped(tn_executable *handle, const argument *targets) {
    if (tn_executable_output_count(handle) != 1)
        return run_wrapped(handle, targets);
    return run_without_gil(handle) ? tn_py_tensor_contents(tn_executable_output(handle, 0)) : NULL;
}

static PyObject *prepare_shapes(tn_executable *handle, const argument *targets) {
    (void)targets;
    tn_error err;
    tn_status status;
    TN_PY_WITHOUT_GIL(status = tn_executable_prepare(handle, &err));
    PyObject *shapes = tn_py_check(status, &err) ? PyList_New(0) : NULL;
    for (size_t i = 0; shapes && i < tn_executable_output_count(handle); i++)
        tn_py_append(&shapes, tn_py_shape(&tn_tensor_type(tn_executable_output(handle, i))->shape));
    return shapes;
}

static PyObject *run_bound(tn_executable *handle, const argument *targets) {
    const size_t count = tn_executable_output_count(handle);
    tn_error err;
    tn_status status = TN_OK;
    for (size_t i = 0; status == TN_OK && i < count; i++)
        status = tn_executable_bind_output(handle, i, targets[i].container, &err);
    PyObject *results = tn_py_check(status, &err) && run_without_gil(handle) ? PyList_New(0) : NULL;
    for (size_t i = 0; i < count; i++) {
        if (results)
            tn_py_append(&results, targets[i].object == Py_None
                                       ? tn_py_tensor_contents(tn_executable_output(handle, i))
                                       : Py_NewRef(targets[i].object));
        tn_executable_bind_output(handle, i, NULL, NULL);
    }
    return results;
}

static void release_arguments(argument *arguments, size_t count) {
    for (size_t i = 0; arguments && i < count; i++) {
        tn_py_array_release(&arguments[i].array);
        tn_tensor_release(arguments[i].container);
    }
    PyMem_Free(arguments);
}

static PyObject *with_inputs(executable_object *self, PyObject *args, PyObject *keywords,
                             action_fn *action, const argument *targets) {
    const size_t count = tn_executable_input_count(self->handle);
    argument *arguments = tn_py_allocate(count, sizeof *arguments);
    PyObject *result = NULL;
    bool converted = arguments && match(self->handle, args, keywords, arguments);
    for (size_t i = 0; converted && i < count; i++)
        converted = convert(&arguments[i], tn_executable_input(self->handle, i));
    if (converted && enter(self)) {
        tn_error err;
        tn_status status = TN_OK;
        for (size_t i = 0; status == TN_OK && i < count; i++)
            status = set_input(tn_executable_input(self->handle, i), &arguments[i], &err);
        result = tn_py_check(status, &err) ? action(self->handle, targets) : NULL;
        leave(self);
    }
    release_arguments(arguments, count);
    return tn_py_with_warnings(result);
}

static PyObject *call(executable_object *self, PyObject *args, PyObject *keywords) {
    return with_inputs(self, args, keywords, run_unwrapped, NULL);
}

static PyObject *run(executable_object *self, PyObject *args, PyObject *keywords) {
    return with_inputs(self, args, keywords, run_wrapped, NULL);
}

/* Makes a tensor over the array that an output is to be written to. */
static bool wrap_target(argument *target, tn_dtype dtype, size_t index) {
    tn_py_array *array = &target->array;
    tn_error err;
    if (!tn_py_array_view(array, target->object, dtype) || array->view.readonly)
        return tn_py_raise(TN_ERROR_ARGUMENT,
                           PyUnicode_FromFormat("output %zu needs dense, writable memory of %s",
                                                index, tn_dtype_name(dtype)));
    const tn_type type = {dtype, TN_KIND_TENSOR, array->shape};
    return tn_py_check(
        tn_tensor_wrap(tn_py_runtime, &type, array->data, array->size, &target->container, &err),
        &err);
}

/* Takes a dictionary of inputs, and a tuple with a target for each output: an array to write it to,
 * None for a new one, or False if it is not wanted. Gives the targets, with each None replaced.
 * Unlike other calls, this needs the model to itself. */
static PyObject *run_into(executable_object *self, PyObject *args) {
    PyObject *inputs, *given, *result = NULL;
    if (!PyArg_ParseTuple(args, "O!O!", &PyDict_Type, &inputs, &PyTuple_Type, &given))
        return NULL;
    const size_t count = tn_executable_output_count(self->handle);
    argument *targets = tn_py_allocate(count, sizeof *targets);
    PyObject *no_args = targets ? PyTuple_New(0) : NULL;
    bool ready = no_args != NULL;
    for (size_t i = 0; ready && i < count; i++) {
        PyObject *object = targets[i].object = PyTuple_GetItem(given, (Py_ssize_t)i);
        ready = object &&
                (object == Py_None || object == Py_False ||
                 wrap_target(&targets[i],
                             tn_tensor_type(tn_executable_output(self->handle, i))->dtype, i));
    }
    if (ready)
        result = with_inputs(self, no_args, inputs, run_bound, targets);
    Py_XDECREF(no_args);
    release_arguments(targets, count);
    return result;
}

static PyObject *prepare(executable_object *self, PyObject *args) {
    return with_inputs(self, args, NULL, prepare_shapes, NULL);
}

static PyObject *cancel(executable_object *self, PyObject *unused) {
    (void)unused;
    if (!recover_from_fork(self))
        return NULL;
    tn_executable_cancel(self->handle);
    Py_RETURN_NONE;
}

static PyObject *get_lock(executable_object *self, PyObject *unused) {
    (void)unused;
    return Py_NewRef(self->lock_owner);
}

/* ---- State ---- */

static PyObject *reset_state(executable_object *self, PyObject *unused) {
    (void)unused;
    tn_error err;
    if (!enter(self))
        return NULL;
    const tn_status status = tn_executable_reset_state(self->handle, &err);
    leave(self);
    return tn_py_none(status, &err);
}

static PyObject *save_state(executable_object *self, PyObject *unused) {
    (void)unused;
    tn_error err;
    size_t size = 0;
    PyObject *state = NULL;
    if (!enter(self))
        return NULL;
    tn_status status = tn_executable_save_state(self->handle, NULL, 0, &size, &err);
    if (status == TN_OK && (state = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)size)))
        status = tn_executable_save_state(self->handle, PyBytes_AsString(state), size, &size, &err);
    leave(self);
    if (!tn_py_check(status, &err))
        Py_CLEAR(state);
    return state;
}

static PyObject *restore_state(executable_object *self, PyObject *args) {
    const char *data;
    Py_ssize_t size;
    tn_error err;
    if (!PyArg_ParseTuple(args, "y#", &data, &size))
        return NULL;
    if (!enter(self))
        return NULL;
    const tn_status status = tn_executable_restore_state(self->handle, data, (size_t)size, &err);
    leave(self);
    return tn_py_none(status, &err);
}

/* ---- Looking inside ---- */

static PyObject *node_fields(const tn_node *node) {
    return Py_BuildValue("sNi", tn_op_describe(node->op)->name, tn_py_text(node->name),
                         node->source_index);
}

static PyObject *counter_fields(const tn_counter *counter) {
    PyObject *nodes = PyList_New(0);
    for (size_t i = 0; nodes && i < counter->node_count; i++)
        tn_py_append(&nodes, node_fields(counter->nodes[i]));
    return Py_BuildValue("NNNKKK", tn_py_text(counter->backend), tn_py_text(counter->kernel), nodes,
                         (unsigned long long)counter->calls,
                         (unsigned long long)counter->nanoseconds,
                         (unsigned long long)counter->multiply_adds);
}

static PyObject *counters(executable_object *self, PyObject *reset) {
    if (!enter(self))
        return NULL;
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && tn_executable_counter(self->handle, i); i++)
        tn_py_append(&list, counter_fields(tn_executable_counter(self->handle, i)));
    if (reset == Py_True)
        tn_executable_reset_counters(self->handle);
    leave(self);
    return list;
}

static void list_placement(void *context, const tn_placement *placement) {
    PyObject **list = context;
    if (*list)
        tn_py_append(list,
                     Py_BuildValue("NNN", node_fields(placement->node),
                                   tn_py_text(placement->backend), tn_py_text(placement->reason)));
}

static PyObject *placements(executable_object *self, PyObject *unused) {
    (void)unused;
    if (!enter(self))
        return NULL;
    PyObject *list = PyList_New(0);
    tn_executable_list_placements(self->handle, list_placement, &list);
    leave(self);
    return list;
}

static PyMethodDef methods[] = {
    {"_run", TN_PY_METHOD(run), METH_VARARGS | METH_KEYWORDS},
    {"_run_into", TN_PY_METHOD(run_into), METH_VARARGS},
    {"_prepare", TN_PY_METHOD(prepare), METH_VARARGS},
    {"_clone", TN_PY_METHOD(clone_handle), METH_NOARGS},
    {"_lock", TN_PY_METHOD(get_lock), METH_NOARGS},
    {"_counters", TN_PY_METHOD(counters), METH_O},
    {"_placements", TN_PY_METHOD(placements), METH_NOARGS},
    {"cancel", TN_PY_METHOD(cancel), METH_NOARGS,
     "Ends the run in progress, or else the next one, with CancelledError."},
    {"reset_state", TN_PY_METHOD(reset_state), METH_NOARGS,
     "Returns every variable to its first value."},
    {"save_state", TN_PY_METHOD(save_state), METH_NOARGS, "The variables, as portable bytes."},
    {"restore_state", TN_PY_METHOD(restore_state), METH_VARARGS, "Takes what save_state gave."},
    {NULL},
};

static PyType_Slot slots[] = {
    {Py_tp_new, create},
    {Py_tp_dealloc, destroy},
    {Py_tp_call, call},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec tn_py_executable_spec = {"tenon._core.Executable", sizeof(executable_object), 0,
                                     Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
