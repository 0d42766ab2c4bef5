/* The builder. Attributes are filled in from tn_op_describe, so no operator is named here. Values
 * and graphs travel as capsules that own nothing: tenon.Builder keeps them with their builder. */
#include "binding.h"

#define BUILDER_NAME "tenon.builder"
#define VALUE_NAME "tenon.value"
#define GRAPH_NAME "tenon.graph"

static int parse_builder(PyObject *capsule, void *builder) {
    return (*(tn_builder **)builder = PyCapsule_GetPointer(capsule, BUILDER_NAME)) != NULL;
}

static int parse_value(PyObject *capsule, void *value) {
    *(void **)value = capsule == Py_None ? NULL : PyCapsule_GetPointer(capsule, VALUE_NAME);
    return !PyErr_Occurred();
}

static int parse_graph(PyObject *capsule, void *graph) {
    *(void **)graph = capsule == Py_None ? NULL : PyCapsule_GetPointer(capsule, GRAPH_NAME);
    return !PyErr_Occurred();
}

static bool is_sound(const tn_builder *builder) {
    tn_error err;
    return tn_py_check(tn_builder_status(builder, &err), &err);
}

static PyObject *value_fields(const tn_value *value) {
    return Py_BuildValue("NN", PyCapsule_New((void *)value, VALUE_NAME, NULL),
                         tn_py_value_spec(NULL, value));
}

static void release_builder(PyObject *capsule) {
    tn_builder_release(PyCapsule_GetPointer(capsule, BUILDER_NAME));
}

static PyObject *create(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    tn_builder *builder;
    tn_error err;
    if (!tn_py_check(tn_builder_create(tn_py_runtime, &builder, &err), &err))
        return NULL;
    PyObject *capsule = PyCapsule_New(builder, BUILDER_NAME, release_builder);
    if (!capsule)
        tn_builder_release(builder);
    return capsule;
}

static PyObject *add_input(PyObject *module, PyObject *args) {
    (void)module;
    tn_builder *builder;
    const char *name;
    tn_py_type type;
    if (!PyArg_ParseTuple(args, "O&zO&", parse_builder, &builder, &name, tn_py_parse_type, &type))
        return NULL;
    const tn_value *value = tn_builder_input(builder, name, &type.type);
    return is_sound(builder) ? value_fields(value) : NULL;
}

/* Adds a constant or a variable. The shape is that of the contents. */
static PyObject *add_contents(PyObject *module, PyObject *args) {
    (void)module;
    tn_builder *builder;
    const char *name;
    tn_py_type parsed;
    PyObject *contents, *result = NULL;
    int is_variable;
    tn_py_array array = {0};
    if (PyArg_ParseTuple(args, "O&sO&Op", parse_builder, &builder, &name, tn_py_parse_type, &parsed,
                         &contents, &is_variable) &&
        tn_py_array_borrow(&array, contents, parsed.type.dtype, name)) {
        tn_type *type = &parsed.type;
        type->shape = array.shape;
        if (is_variable) {
            const int64_t index = tn_builder_variable(builder, name, type, array.data, array.size);
            result = is_sound(builder) ? PyLong_FromLongLong(index) : NULL;
        } else {
            const tn_value *value =
                tn_builder_constant(builder, name, type, array.data, array.size);
            result = is_sound(builder) ? value_fields(value) : NULL;
        }
    }
    tn_py_array_release(&array);
    return result;
}

static PyObject *add_output(PyObject *module, PyObject *args) {
    (void)module;
    tn_builder *builder;
    const char *name;
    const tn_value *value;
    if (!PyArg_ParseTuple(args, "O&zO&", parse_builder, &builder, &name, parse_value, &value))
        return NULL;
    tn_builder_output(builder, name, value);
    return is_sound(builder) ? Py_NewRef(Py_None) : NULL;
}

/* ---- Nodes ---- */

static PyObject *attribute_fields(const tn_attr_info *attr) {
    PyObject *choices = PyList_New(0);
    for (size_t i = 0; choices && attr->choices && attr->choices[i]; i++)
        tn_py_append(&choices, tn_py_text(attr->choices[i]));
    return Py_BuildValue("siN", attr->name, attr->type, choices);
}

static PyObject *operators(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    PyObject *list = PyList_New(0);
    for (int op = TN_OP_NONE + 1; list && op < TN_OP_LIMIT; op++) {
        const tn_op_info *info = tn_op_describe((tn_op)op);
        if (!info)
            continue;
        PyObject *attrs = PyList_New(0);
        for (const tn_attr_info *attr = info->attrs; attrs && attr && attr->name; attr++)
            tn_py_append(&attrs, attribute_fields(attr));
        tn_py_append(&list, Py_BuildValue("siN", info->name, op, attrs));
    }
    return list;
}

/* A choice comes as its index, and a list as the bytes of an int64 or a float32 array. */
static bool set_attribute(const tn_attr_info *attr, void *field, PyObject *object) {
    const char *data;
    Py_ssize_t size;
    tn_dtype dtype;
    switch (attr->type) {
    case TN_ATTR_INT:
        *(int64_t *)field = PyLong_AsLongLong(object);
        break;
    case TN_ATTR_FLOAT:
        return PyArg_Parse(object, "f", field);
    case TN_ATTR_FLAG:
        *(bool *)field = PyObject_IsTrue(object) > 0;
        break;
    case TN_ATTR_ONE_OF:
        return PyArg_Parse(object, "i", field);
    case TN_ATTR_DTYPE:
        if (tn_py_parse_dtype(object, &dtype))
            *(int32_t *)field = (int32_t)dtype;
        break;
    case TN_ATTR_INTS:
        if (PyArg_Parse(object, "y#", &data, &size))
            *(tn_ints *)field = (tn_ints){(const void *)data, (size_t)size / sizeof(int64_t)};
        break;
    case TN_ATTR_FLOATS:
        if (PyArg_Parse(object, "y#", &data, &size))
            *(tn_floats *)field = (tn_floats){(const void *)data, (size_t)size / sizeof(float)};
        break;
    case TN_ATTR_BYTES:
        if (PyArg_Parse(object, "y#", &data, &size))
            *(tn_bytes *)field = (tn_bytes){data, (size_t)size};
        break;
    case TN_ATTR_TEXT:
        return PyArg_Parse(object, "z", field);
    default:
        return parse_graph(object, field);
    }
    return !PyErr_Occurred();
}

/* The memory that a tn_node_spec points to. */
typedef struct node_parts {
    char *attrs;
    const tn_value **inputs;
    tn_py_type *parsed_types;
    tn_type *types;
} node_parts;

static bool parse_attributes(tn_node_spec *spec, node_parts *parts, PyObject *attributes) {
    const tn_op_info *info = tn_op_describe(spec->op);
    if (!info || !info->attrs_size)
        return true;
    if (!(spec->attrs = parts->attrs = tn_py_allocate(1, spec->attrs_size = info->attrs_size)))
        return false;
    tn_op_default_attrs(spec->op, parts->attrs, info->attrs_size);
    for (const tn_attr_info *attr = info->attrs; attr->name; attr++) {
        PyObject *object = PyDict_GetItemString(attributes, attr->name);
        if (object && !set_attribute(attr, parts->attrs + attr->offset, object))
            return false;
    }
    return true;
}

static bool parse_inputs(tn_node_spec *spec, node_parts *parts, PyObject *inputs) {
    spec->input_count = (size_t)PyTuple_Size(inputs);
    spec->inputs = parts->inputs = tn_py_allocate(spec->input_count, sizeof *parts->inputs);
    bool parsed = parts->inputs != NULL;
    for (size_t i = 0; parsed && i < spec->input_count; i++)
        parsed = parse_value(PyTuple_GetItem(inputs, (Py_ssize_t)i), &parts->inputs[i]);
    return parsed;
}

static bool parse_output_types(tn_node_spec *spec, node_parts *parts, PyObject *types) {
    const size_t count = (size_t)PyTuple_Size(types);
    if (count == 0)
        return true;
    spec->output_count = count;
    bool parsed = (parts->parsed_types = tn_py_allocate(count, sizeof *parts->parsed_types)) &&
                  (spec->output_types = parts->types = tn_py_allocate(count, sizeof *parts->types));
    for (size_t i = 0; parsed && i < count; i++) {
        parsed = tn_py_parse_type(PyTuple_GetItem(types, (Py_ssize_t)i), &parts->parsed_types[i]);
        parts->types[i] = parts->parsed_types[i].type;
    }
    return parsed;
}

static PyObject *add_node(PyObject *module, PyObject *args) {
    (void)module;
    tn_builder *builder;
    tn_node_spec spec = {sizeof spec};
    node_parts parts = {0};
    PyObject *attributes, *inputs, *types, *outputs = NULL;
    int op, rounding;
    Py_ssize_t output_count;
    if (!PyArg_ParseTuple(args, "O&iizO!O!nO!", parse_builder, &builder, &op, &rounding, &spec.name,
                          &PyDict_Type, &attributes, &PyTuple_Type, &inputs, &output_count,
                          &PyTuple_Type, &types))
        return NULL;
    spec.op = (tn_op)op;
    spec.rounding = (tn_rounding)rounding;
    spec.output_count = (size_t)output_count;
    if (parse_attributes(&spec, &parts, attributes) && parse_inputs(&spec, &parts, inputs) &&
        parse_output_types(&spec, &parts, types)) {
        const tn_node *node = tn_builder_node(builder, &spec)->producer;
        outputs = is_sound(builder) ? PyList_New(0) : NULL;
        for (size_t i = 0; outputs && node && i < node->output_count; i++)
            tn_py_append(&outputs, value_fields(node->outputs[i]));
    }
    PyMem_Free(parts.attrs);
    PyMem_Free(parts.inputs);
    PyMem_Free(parts.parsed_types);
    PyMem_Free(parts.types);
    return outputs;
}

/* ---- Graphs ---- */

static PyObject *open_graph(PyObject *module, PyObject *args) {
    (void)module;
    tn_builder *builder;
    const char *name;
    if (!PyArg_ParseTuple(args, "O&z", parse_builder, &builder, &name))
        return NULL;
    tn_builder_open_graph(builder, name);
    return is_sound(builder) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *close_graph(PyObject *module, PyObject *capsule) {
    (void)module;
    tn_builder *builder;
    if (!parse_builder(capsule, &builder))
        return NULL;
    const tn_graph *graph = tn_builder_close_graph(builder);
    return is_sound(builder) ? PyCapsule_New((void *)graph, GRAPH_NAME, NULL) : NULL;
}

static PyObject *add_signature(PyObject *module, PyObject *args) {
    (void)module;
    tn_builder *builder;
    const char *key;
    const tn_graph *graph;
    if (!PyArg_ParseTuple(args, "O&sO&", parse_builder, &builder, &key, parse_graph, &graph))
        return NULL;
    tn_builder_signature(builder, key, graph);
    return is_sound(builder) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *finish(PyObject *module, PyObject *capsule) {
    (void)module;
    tn_builder *builder;
    tn_model *model;
    tn_error err;
    if (!parse_builder(capsule, &builder) ||
        !tn_py_check(tn_builder_finish(builder, &model, &err), &err))
        return NULL;
    return tn_py_model_capsule(model, tn_py_runtime);
}

PyMethodDef tn_py_builder_functions[] = {
    {"operators", operators, METH_NOARGS},
    {"builder_create", create, METH_NOARGS},
    {"builder_input", add_input, METH_VARARGS},
    {"builder_contents", add_contents, METH_VARARGS},
    {"builder_output", add_output, METH_VARARGS},
    {"builder_node", add_node, METH_VARARGS},
    {"builder_open_graph", open_graph, METH_VARARGS},
    {"builder_close_graph", close_graph, METH_O},
    {"builder_signature", add_signature, METH_VARARGS},
    {"builder_finish", finish, METH_O},
    {NULL},
};
