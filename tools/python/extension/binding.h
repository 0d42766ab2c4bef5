/* What the files of the tenon._core extension share. The extension is a thin layer: apart from the
 * call of a model, which is kept here for speed, the Python files give the API its shape.
 *
 * A function that returns false or NULL has set a Python exception. */
#ifndef TENON_PYTHON_BINDING_H
#define TENON_PYTHON_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <tenon/tenon.h>

/* The names of the capsules that carry handles. */
#define TN_PY_MODEL "tenon.model"
#define TN_PY_EXECUTABLE "tenon.executable"

/* Evaluates a statement while other Python threads run. */
#define TN_PY_WITHOUT_GIL(statement)                                                               \
    do {                                                                                           \
        PyThreadState *const saved_thread = PyEval_SaveThread();                                   \
        statement;                                                                                 \
        PyEval_RestoreThread(saved_thread);                                                        \
    } while (0)

#define TN_PY_METHOD(function) (PyCFunction)(void (*)(void))(function)

/* ---- module.c ---- */

/* One for the process, so that all models share the thread pools. */
extern tn_runtime *tn_py_runtime;

/* A model with a memory limit has a runtime of its own. 0 is the default limit. */
tn_runtime *tn_py_runtime_create(uint64_t max_memory);

/* Raises the tenon.Error for a status and a str, which it consumes. Returns NULL. */
PyObject *tn_py_raise(tn_status status, PyObject *message);
bool tn_py_check(tn_status status, const tn_error *err);
/* None, or NULL if the status is a failure. */
PyObject *tn_py_none(tn_status status, const tn_error *err);

/* Text from a model's file need not be UTF-8. NULL gives None. */
PyObject *tn_py_text(const char *text);
PyObject *tn_py_import(const char *module, const char *name);
/* Consumes `item`. On failure, or if `item` is NULL, clears the list; does nothing if it is NULL.
 */
void tn_py_append(PyObject **list, PyObject *item);
/* Zeroed memory, for PyMem_Free. */
void *tn_py_allocate(size_t count, size_t size);

/* ---- warnings.c ---- */

void tn_py_log(void *context, tn_log_level level, const char *message);
/* Issues what this thread has logged. Passes `result` on, unless a warning became an exception. */
PyObject *tn_py_with_warnings(PyObject *result);

/* ---- lock.c ---- */

typedef struct tn_py_lock tn_py_lock;

bool tn_py_locks_init(void);
PyObject *tn_py_lock_create(void); /* a capsule */
tn_py_lock *tn_py_lock_of(PyObject *capsule);

/* How many forks have found the lock held. Ask before acquiring it: this also frees it of those. */
unsigned tn_py_lock_interruptions(tn_py_lock *lock);
void tn_py_lock_acquire(tn_py_lock *lock);
void tn_py_lock_release(tn_py_lock *lock);

/* ---- types.c ---- */

/* These three are converters for PyArg_ParseTuple's "O&". */
int tn_py_parse_dtype(PyObject *name, void *dtype);
int tn_py_parse_shape(PyObject *dims, void *result);

/* A type with the storage of its quantization, which points into Python objects. */
typedef struct tn_py_type {
    tn_type type;
    tn_quantization quant;
} tn_py_type;
int tn_py_parse_type(PyObject *fields, void *result);

PyObject *tn_py_shape(const tn_shape *shape);
/* The arguments of TensorSpec._from_core. */
PyObject *tn_py_spec(const char *name, const tn_type *type);
PyObject *tn_py_value_spec(const char *name, const tn_value *value);

/* ---- arrays.c ---- */

bool tn_py_arrays_init(void);

/* The contents of a Python object, as Tenon lays them out. */
typedef struct tn_py_array {
    Py_buffer view;
    tn_dtype dtype;
    tn_shape shape;
    void *data;
    size_t size;
    void *narrowed;  /* holds the data if NumPy has no such type */
    PyObject *texts; /* a list of the bytes that strings point into */
} tn_py_array;

/* Copies only if the layout asks for it. `array` must be zeroed, and released even on failure. */
bool tn_py_array_borrow(tn_py_array *array, PyObject *object, tn_dtype dtype, const char *name);
/* The same, but never copies, and sets no exception. */
bool tn_py_array_view(tn_py_array *array, PyObject *object, tn_dtype dtype);
void tn_py_array_release(tn_py_array *array);

/* A NumPy array with a copy of the data. */
PyObject *tn_py_array_create(tn_dtype dtype, const tn_shape *shape, const void *data);

/* Copy between a tensor of any kind and an array, a list of arrays or None. */
bool tn_py_tensor_fill(tn_tensor *tensor, PyObject *object, const char *name);
PyObject *tn_py_tensor_contents(const tn_tensor *tensor);

/* ---- model.c ---- */

extern PyMethodDef tn_py_model_functions[];
PyObject *tn_py_model_capsule(tn_model *model, tn_runtime *runtime);

typedef struct tn_py_options {
    tn_compile_options compile;
    tn_backend **backends;
    const tn_shape **shape_pointers;
    tn_shape *shapes;
} tn_py_options;

/* For compiling the model in that capsule. `options` must be zeroed, and released even on failure.
 * It points into `fields`. */
bool tn_py_options_parse(tn_py_options *options, PyObject *model, PyObject *fields);
void tn_py_options_release(tn_py_options *options);

/* ---- onnx.c ---- */

PyObject *tn_py_load_onnx(PyObject *module, PyObject *args);

/* ---- executable.c ---- */

extern PyType_Spec tn_py_executable_spec;
PyObject *tn_py_executable_capsule(tn_executable *executable);

/* Below, `model` is an instance of that type. Entering waits for its turn. */
tn_executable *tn_py_executable_enter(PyObject *model);
void tn_py_executable_leave(PyObject *model);

/* The slots and arrays are its inputs and then its outputs. */
tn_dtype tn_py_executable_dtype(PyObject *model, size_t slot);
/* Gives None; or, if the outputs' shapes are not those of their arrays, a tuple of new ones. */
PyObject *tn_py_executable_run_in_place(PyObject *model, const tn_py_array *arrays);

/* ---- slots.c, builder.c, text.c and trainer.c ---- */

extern PyType_Spec tn_py_slots_spec;
extern PyMethodDef tn_py_builder_functions[];
extern PyMethodDef tn_py_text_functions[];
extern PyMethodDef tn_py_trainer_functions[];

#endif
