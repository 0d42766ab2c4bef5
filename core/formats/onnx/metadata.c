/* What describes a model and has no part in running it. */
#include "base/text.h"
#include "formats/onnx/given.h"
#include "formats/onnx/tensor.h"

static void add_entry(tn_onnx_reader *reader, const char *prefix, tn_proto name, tn_proto text) {
    tn_emitter *e = &reader->e;
    if (tn_onnx_ok(reader))
        tn_emit_check(e, tn_model_add_metadata(e->model, prefix, (tn_bytes){name.data, name.size},
                                               (tn_bytes){text.data, text.size}, e->err));
}

static void add_fact(tn_onnx_reader *reader, const char *name, tn_proto text) {
    if (text.size > 0)
        add_entry(reader, name, (tn_proto){0}, text);
}

static void add_version(tn_onnx_reader *reader, int64_t version) {
    char text[24];
    const size_t length = tn_format(text, sizeof text, "%lld", (long long)version);
    if (version != INT64_MAX)
        add_fact(reader, "version", (tn_proto){(const uint8_t *)text, length});
}

/* Adds "SIDE.INDEX.FACT", even if it is empty. */
static void add_port_fact(tn_onnx_reader *reader, const char *side, uint32_t index,
                          const char *fact, tn_proto text) {
    char name[64];
    tn_format(name, sizeof name, "%s.%u.%s", side, (unsigned)index, fact);
    add_entry(reader, name, (tn_proto){0}, text);
}

/* Of a ValueInfoProto's tensor, or of the tensors in its sequence. Absent if it has no rank. */
static tn_proto declared_dims(tn_proto info, tn_kind *kind) {
    return tn_proto_child(tn_onnx_unwrap_type(tn_proto_child(info, VALUE_INFO_TYPE), kind),
                          TYPE_SHAPE);
}

static void add_shape(tn_onnx_reader *reader, const char *side, uint32_t index, tn_proto dims) {
    char text[TN_MAX_RANK * 24];
    size_t length = 0;
    if (!dims.data || tn_proto_count_children(dims, SHAPE_DIM) > TN_MAX_RANK)
        return;
    for (tn_proto dim; tn_proto_next_child(&dims, SHAPE_DIM, &dim);) {
        const int64_t size = tn_proto_integer(dim, DIM_VALUE, TN_UNKNOWN);
        length += tn_format(text + length, sizeof text - length, "%s%lld", length ? "," : "",
                            (long long)(size < 0 ? TN_UNKNOWN : size));
    }
    add_port_fact(reader, side, index, "shape", (tn_proto){(const uint8_t *)text, length});
}

/* Programs size their buffers by what the file declares, which may be more than can be inferred. */
static bool declares_more(tn_proto info, const tn_shape *inferred) {
    tn_type declared;
    return tn_onnx_read_type(tn_proto_child(info, VALUE_INFO_TYPE), &declared, NULL) == TN_OK &&
           !tn_shape_fits(inferred, &declared.shape) && tn_shape_count(inferred) < 0;
}

/* `value` is NULL for what is not one of the graph's. */
static void add_port(tn_onnx_reader *reader, const char *side, uint32_t index, tn_proto info,
                     const tn_value *value) {
    tn_kind kind = TN_KIND_TENSOR;
    tn_proto dims = declared_dims(info, &kind), dim;
    if (!value || kind & TN_KIND_SEQUENCE || declares_more(info, &value->shape))
        add_shape(reader, side, index, dims);
    for (int axis = 0; axis < TN_MAX_RANK && tn_proto_next_child(&dims, SHAPE_DIM, &dim); axis++) {
        const tn_proto name = tn_proto_child(dim, DIM_NAME);
        char fact[24];
        tn_format(fact, sizeof fact, "dimension.%d", axis);
        if (name.size)
            add_port_fact(reader, side, index, fact, name);
    }
}

/* False if it is not a tensor of a type that Tenon has. */
static bool add_initializer(tn_onnx_reader *reader, uint32_t index, tn_proto info) {
    tn_type type;
    if (tn_onnx_read_type(tn_proto_child(info, VALUE_INFO_TYPE), &type, NULL) != TN_OK ||
        type.kind != TN_KIND_TENSOR)
        return false;
    const char *dtype = tn_dtype_name(type.dtype);
    add_port_fact(reader, "initializer", index, "name", tn_proto_child(info, VALUE_INFO_NAME));
    add_port_fact(reader, "initializer", index, "type",
                  (tn_proto){(const uint8_t *)dtype, strlen(dtype)});
    add_port(reader, "initializer", index, info, NULL);
    return true;
}

static void add_ports(tn_onnx_reader *reader, tn_proto file, tn_proto graph) {
    /* Before the fourth version, every initializer had to be listed as an input. */
    const bool may_be_fed = tn_proto_integer(file, MODEL_IR_VERSION, 0) >= 4;
    const tn_model *model = reader->e.model;
    const tn_graph *main = model->main;
    const size_t own_inputs =
        main->input_count - (model->given ? model->given->options.fed_count : 0);
    uint32_t inputs = 0, initializers = 0, outputs = 0;
    tn_proto rest = graph, info;
    while (tn_proto_next_child(&rest, GRAPH_INPUT, &info)) {
        if (inputs < own_inputs &&
            tn_proto_is(tn_proto_child(info, VALUE_INFO_NAME), main->inputs[inputs]->name)) {
            add_port(reader, "input", inputs, info, main->inputs[inputs]);
            inputs++;
        } else if (may_be_fed) {
            initializers += add_initializer(reader, initializers, info);
        }
    }
    for (rest = graph;
         outputs < main->output_count && tn_proto_next_child(&rest, GRAPH_OUTPUT, &info); outputs++)
        add_port(reader, "output", outputs, info, main->outputs[outputs]);
}

void tn_onnx_read_metadata(tn_onnx_reader *reader, tn_proto file) {
    const tn_proto graph = tn_proto_child(file, MODEL_GRAPH);
    add_fact(reader, "name", tn_proto_child(graph, GRAPH_NAME));
    add_fact(reader, "description", tn_proto_child(file, MODEL_DESCRIPTION));
    add_fact(reader, "graph_description", tn_proto_child(graph, GRAPH_DESCRIPTION));
    add_version(reader, tn_proto_integer(file, MODEL_VERSION, INT64_MAX));
    add_fact(reader, "domain", tn_proto_child(file, MODEL_DOMAIN));
    add_fact(reader, "producer", tn_proto_child(file, MODEL_PRODUCER));
    add_fact(reader, "producer_version", tn_proto_child(file, MODEL_PRODUCER_VERSION));
    for (tn_proto rest = file, entry; tn_proto_next_child(&rest, MODEL_METADATA, &entry);)
        add_entry(reader, TN_CUSTOM_METADATA, tn_proto_child(entry, ENTRY_KEY),
                  tn_proto_child(entry, ENTRY_VALUE));
    add_ports(reader, file, graph);
}
