/* Moves contents between Python objects and tensors. NumPy is reached through the buffer protocol
 * and its Python functions alone, so one build serves every version of it. */
#include "binding.h"

#include <tenon/half.h>

static PyObject *numpy_empty, *conform, *encode_strings, *decode_strings;
static PyObject *numpy_dtypes[TN_C128 + 1];

bool tn_py_arrays_init(void) {
    PyObject *lookup = tn_py_import("tenon._arrays", "numpy_dtype");
    bool ready = lookup && (conform = tn_py_import("tenon._arrays", "conform")) &&
                 (encode_strings = tn_py_import("tenon._arrays", "encode_strings")) &&
                 (decode_strings = tn_py_import("tenon._arrays", "decode_strings")) &&
                 (numpy_empty = tn_py_import("numpy", "empty"));
    for (tn_dtype dtype = TN_F32; ready && dtype <= TN_C128; dtype++)
        ready = (numpy_dtypes[dtype] = PyObject_CallFunction(lookup, "s", tn_dtype_name(dtype)));
    Py_XDECREF(lookup);
    return ready;
}

/* The type that stands in for one that NumPy lacks. */
static tn_dtype widened(tn_dtype dtype) {
    return dtype == TN_BF16 ? TN_F32 : dtype == TN_I4 ? TN_I8 : dtype == TN_U4 ? TN_U8 : dtype;
}

static char family_of_format(const char *format) {
    static const struct {
        char family, letters[6];
    } formats[] = {{'f', "efd"}, {'i', "bhilq"}, {'u', "BHILQ"}, {'b', "?"}};
    format += format[0] == '@' || format[0] == '=';
    if (format[0] == 'Z')
        return 'c';
    for (size_t i = 0; format[0] && !format[1] && i < sizeof formats / sizeof *formats; i++)
        if (strchr(formats[i].letters, format[0]))
            return formats[i].family;
    return 0;
}

static bool view_as(Py_buffer *view, PyObject *object, tn_dtype dtype) {
    if (PyObject_GetBuffer(object, view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) < 0) {
        view->obj = NULL;
        PyErr_Clear();
        return false;
    }
    const char family = tn_dtype_describe(dtype)->family;
    const size_t size = tn_dtype_size(dtype), alignment = family == 'c' ? size / 2 : size;
    if ((size_t)view->itemsize == size && view->ndim <= TN_MAX_RANK && view->buf &&
        family_of_format(view->format ? view->format : "B") == family &&
        ((uintptr_t)view->buf & (alignment - 1)) == 0)
        return true;
    PyBuffer_Release(view);
    return false;
}

static bool view_converted(Py_buffer *view, PyObject *object, tn_dtype dtype, const char *name) {
    PyObject *array =
        PyObject_CallFunction(conform, "OsN", object, tn_dtype_name(dtype), tn_py_text(name));
    if (!array)
        return false;
    const bool viewed = view_as(view, array, widened(dtype));
    Py_DECREF(array);
    if (!viewed)
        tn_py_raise(TN_ERROR_ARGUMENT,
                    PyUnicode_FromFormat("\"%s\" has more than %d dimensions", name, TN_MAX_RANK));
    return viewed;
}

static bool narrow(tn_py_array *array, tn_dtype dtype) {
    const size_t count = (size_t)(array->view.len / array->view.itemsize);
    array->size = dtype == TN_BF16 ? count * 2 : (count + 1) / 2;
    if (!(array->data = array->narrowed = tn_py_allocate(array->size, 1)))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (dtype == TN_BF16)
            ((uint16_t *)array->data)[i] = tn_f32_to_bf16(((const float *)array->view.buf)[i]);
        else
            ((uint8_t *)array->data)[i / 2] |= (((uint8_t *)array->view.buf)[i] & 15U) << i % 2 * 4;
    }
    return true;
}

static void describe_view(tn_py_array *array, tn_dtype dtype) {
    array->dtype = dtype;
    array->shape.rank = array->view.ndim;
    for (int i = 0; i < array->view.ndim; i++)
        array->shape.dims[i] = array->view.shape[i];
    array->data = array->view.buf;
    array->size = (size_t)array->view.len;
}

bool tn_py_array_view(tn_py_array *array, PyObject *object, tn_dtype dtype) {
    if (widened(dtype) != dtype || !view_as(&array->view, object, dtype))
        return false;
    describe_view(array, dtype);
    return true;
}

static bool borrow_strings(tn_py_array *array, PyObject *object, const char *name) {
    PyObject *parts = PyObject_CallFunction(encode_strings, "ON", object, tn_py_text(name)), *texts;
    if (parts && PyArg_ParseTuple(parts, "O&O", tn_py_parse_shape, &array->shape, &texts))
        array->texts = Py_NewRef(texts);
    Py_XDECREF(parts);
    if (!array->texts)
        return false;
    const Py_ssize_t count = PyList_Size(array->texts);
    tn_string *strings = tn_py_allocate((size_t)count + 1, sizeof *strings);
    array->dtype = TN_STRING;
    array->data = array->narrowed = strings;
    array->size = (size_t)count * sizeof *strings;
    for (Py_ssize_t i = 0; strings && i < count; i++) {
        PyObject *text = PyList_GetItem(array->texts, i);
        strings[i] = (tn_string){PyBytes_AsString(text), (size_t)PyBytes_Size(text)};
    }
    return !PyErr_Occurred();
}

bool tn_py_array_borrow(tn_py_array *array, PyObject *object, tn_dtype dtype, const char *name) {
    if (dtype == TN_STRING)
        return borrow_strings(array, object, name);
    if (tn_py_array_view(array, object, dtype))
        return true;
    if (!view_converted(&array->view, object, dtype, name))
        return false;
    describe_view(array, dtype);
    return widened(dtype) == dtype || narrow(array, dtype);
}

void tn_py_array_release(tn_py_array *array) {
    PyBuffer_Release(&array->view);
    PyMem_Free(array->narrowed);
    Py_XDECREF(array->texts);
}

static void widen(const Py_buffer *to, tn_dtype dtype, const void *from) {
    if (dtype == TN_BF16)
        for (size_t i = 0; i < (size_t)to->len / sizeof(float); i++)
            ((float *)to->buf)[i] = tn_bf16_to_f32(((const uint16_t *)from)[i]);
    else
        for (size_t i = 0; i < (size_t)to->len; i++)
            ((uint8_t *)to->buf)[i] = (uint8_t)tn_load_integer(dtype, from, i);
}

static PyObject *create_strings(const tn_shape *shape, const tn_string *strings) {
    PyObject *texts = PyList_New(0);
    for (int64_t i = 0, count = tn_shape_count(shape); texts && i < count; i++)
        tn_py_append(&texts,
                     PyBytes_FromStringAndSize(strings[i].data, (Py_ssize_t)strings[i].size));
    return texts ? PyObject_CallFunction(decode_strings, "NN", tn_py_shape(shape), texts) : NULL;
}

PyObject *tn_py_array_create(tn_dtype dtype, const tn_shape *shape, const void *data) {
    if (dtype == TN_STRING)
        return create_strings(shape, data);
    PyObject *dims = tn_py_shape(shape);
    PyObject *array =
        dims ? PyObject_CallFunctionObjArgs(numpy_empty, dims, numpy_dtypes[dtype], NULL) : NULL;
    Py_XDECREF(dims);
    Py_buffer view;
    if (!array || PyObject_GetBuffer(array, &view, PyBUF_WRITABLE) < 0) {
        Py_XDECREF(array);
        return NULL;
    }
    if (widened(dtype) != dtype)
        widen(&view, dtype, data);
    else if (view.len)
        memcpy(view.buf, data, (size_t)view.len);
    PyBuffer_Release(&view);
    return array;
}

/* Appends an array to a sequence, or assigns it to any other tensor. */
static bool put(tn_tensor *tensor, PyObject *object, const char *name) {
    const tn_type *type = tn_tensor_type(tensor);
    tn_py_array array = {0};
    tn_tensor *item = NULL;
    tn_error err;
    bool done = tn_py_array_borrow(&array, object, type->dtype, name);
    if (done) {
        const tn_type item_type = {type->dtype, TN_KIND_TENSOR, array.shape};
        tn_status status =
            tn_tensor_wrap(tn_py_runtime, &item_type, array.data, array.size, &item, &err);
        if (status == TN_OK)
            status = type->kind & TN_KIND_SEQUENCE ? tn_tensor_append(tensor, item, &err)
                                                   : tn_tensor_copy(tensor, item, &err);
        done = tn_py_check(status, &err);
    }
    tn_tensor_release(item);
    tn_py_array_release(&array);
    return done;
}

bool tn_py_tensor_fill(tn_tensor *tensor, PyObject *object, const char *name) {
    if (!(tn_tensor_type(tensor)->kind & TN_KIND_SEQUENCE))
        return put(tensor, object, name);
    PyObject *items = PySequence_Tuple(object);
    bool done = items != NULL;
    for (Py_ssize_t i = 0; done && i < PyTuple_Size(items); i++)
        done = put(tensor, PyTuple_GetItem(items, i), name);
    Py_XDECREF(items);
    return done;
}

static PyObject *copy_out(const tn_tensor *tensor) {
    const tn_type *type = tn_tensor_type(tensor);
    return tn_py_array_create(type->dtype, &type->shape, tn_tensor_data(tensor));
}

PyObject *tn_py_tensor_contents(const tn_tensor *tensor) {
    if (!tn_tensor_is_present(tensor))
        return Py_NewRef(Py_None);
    if (!(tn_tensor_type(tensor)->kind & TN_KIND_SEQUENCE))
        return copy_out(tensor);
    PyObject *items = PyList_New(0);
    for (size_t i = 0; items && i < tn_tensor_item_count(tensor); i++)
        tn_py_append(&items, copy_out(tn_tensor_item(tensor, i)));
    return items;
}
