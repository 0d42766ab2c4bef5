/* Element types, shapes and quantization, to and from plain Python values. */
#include "binding.h"

int tn_py_parse_dtype(PyObject *name, void *dtype) {
    const char *text = PyUnicode_AsUTF8AndSize(name, NULL);
    if (!text)
        return 0;
    for (tn_dtype known = TN_F32; tn_dtype_describe(known)->family; known++) {
        if (!tn_dtype_is_block(known) && strcmp(text, tn_dtype_name(known)) == 0) {
            *(tn_dtype *)dtype = known;
            return 1;
        }
    }
    tn_py_raise(TN_ERROR_ARGUMENT, PyUnicode_FromFormat("there is no element type %R", name));
    return 0;
}

int tn_py_parse_shape(PyObject *dims, void *result) {
    tn_shape *shape = result;
    *shape = (tn_shape){TN_UNKNOWN};
    if (dims == Py_None)
        return 1;
    const Py_ssize_t rank = PyTuple_Size(dims);
    if (rank > TN_MAX_RANK)
        tn_py_raise(TN_ERROR_ARGUMENT, PyUnicode_FromFormat("shape %R has more than %d dimensions",
                                                            dims, TN_MAX_RANK));
    for (Py_ssize_t i = 0; i < rank && !PyErr_Occurred(); i++) {
        PyObject *dim = PyTuple_GetItem(dims, i);
        shape->dims[i] = dim == Py_None ? TN_UNKNOWN : PyLong_AsLongLong(dim);
    }
    shape->rank = (int32_t)rank;
    return !PyErr_Occurred();
}

static int parse_quantization(PyObject *fields, tn_quantization *quant) {
    const char *scales, *zero_points;
    Py_ssize_t scales_size, zero_points_size;
    if (!PyArg_ParseTuple(fields, "y#y#ii", &scales, &scales_size, &zero_points, &zero_points_size,
                          &quant->axis, &quant->block_size))
        return 0;
    if (scales_size != zero_points_size) {
        tn_py_raise(TN_ERROR_ARGUMENT, PyUnicode_FromString("each scale needs one zero point"));
        return 0;
    }
    quant->scales = (const void *)scales;
    quant->zero_points = zero_points;
    quant->zero_point_type = TN_I32;
    quant->count = (size_t)scales_size / sizeof(float);
    return 1;
}

int tn_py_parse_type(PyObject *fields, void *result) {
    tn_py_type *parsed = result;
    PyObject *quant;
    int kind;
    *parsed = (tn_py_type){0};
    if (!PyArg_ParseTuple(fields, "O&iO&O", tn_py_parse_dtype, &parsed->type.dtype, &kind,
                          tn_py_parse_shape, &parsed->type.shape, &quant))
        return 0;
    parsed->type.kind = (tn_kind)kind;
    if (quant == Py_None)
        return 1;
    parsed->type.quant = &parsed->quant;
    return parse_quantization(quant, &parsed->quant);
}

PyObject *tn_py_shape(const tn_shape *shape) {
    if (shape->rank < 0)
        return Py_NewRef(Py_None);
    PyObject *dims = PyTuple_New(shape->rank);
    for (int32_t i = 0; dims && i < shape->rank; i++) {
        const int64_t length = shape->dims[i];
        PyObject *dim = length < 0 ? Py_NewRef(Py_None) : PyLong_FromLongLong(length);
        if (!dim || PyTuple_SetItem(dims, i, dim) < 0)
            Py_CLEAR(dims);
    }
    return dims;
}

static PyObject *quantization(const tn_quantization *quant) {
    if (!quant)
        return Py_NewRef(Py_None);
    PyObject *zero_points = PyList_New(0);
    for (size_t i = 0; zero_points && i < quant->count; i++)
        tn_py_append(&zero_points, PyLong_FromLong(tn_zero_point(quant, i)));
    return Py_BuildValue("y#Nii", (const char *)quant->scales,
                         (Py_ssize_t)(quant->count * sizeof(float)), zero_points, quant->axis,
                         quant->block_size);
}

PyObject *tn_py_spec(const char *name, const tn_type *type) {
    return Py_BuildValue("NsiNN", tn_py_text(name), tn_dtype_name(type->dtype), (int)type->kind,
                         tn_py_shape(&type->shape), quantization(type->quant));
}

PyObject *tn_py_value_spec(const char *name, const tn_value *value) {
    const tn_type type = {value->dtype, value->kind, value->shape, value->quant};
    return tn_py_spec(name ? name : value->name, &type);
}
