/* What describes a model and has no part in running it. */
#include "base/text.h"
#include "formats/onnx/reader.h"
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

static void add_dimension_names(tn_onnx_reader *reader, const char *side, uint32_t index,
                                tn_proto info) {
    tn_kind kind = TN_KIND_TENSOR;
    const tn_proto tensor = tn_onnx_unwrap_type(tn_proto_child(info, VALUE_INFO_TYPE), &kind);
    tn_proto dims = tn_proto_child(tensor, TYPE_SHAPE), dim;
    for (int axis = 0; axis < TN_MAX_RANK && tn_proto_next_child(&dims, SHAPE_DIM, &dim); axis++) {
        char name[48];
        tn_format(name, sizeof name, "%s.%u.dimension.%d", side, (unsigned)index, axis);
        add_fact(reader, name, tn_proto_child(dim, DIM_NAME));
    }
}

/* Programs size their buffers by what the file declares, which may be more than can be inferred. */
static void add_declared_shape(tn_onnx_reader *reader, uint32_t output, tn_proto info) {
    const tn_shape *inferred = &reader->e.model->main->outputs[output]->shape;
    char name[48], text[TN_MAX_RANK * 24];
    size_t length = 0;
    tn_type declared;
    if (tn_onnx_read_type(tn_proto_child(info, VALUE_INFO_TYPE), &declared, NULL) != TN_OK ||
        tn_shape_fits(inferred, &declared.shape) || tn_shape_count(inferred) >= 0)
        return;
    for (int32_t i = 0; i < declared.shape.rank; i++)
        length += tn_format(text + length, sizeof text - length, "%s%lld", i ? "," : "",
                            (long long)declared.shape.dims[i]);
    tn_format(name, sizeof name, "output.%u.shape", (unsigned)output);
    add_fact(reader, name, (tn_proto){(const uint8_t *)text, length});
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
    for (tn_proto entry; tn_proto_next_child(&file, MODEL_METADATA, &entry);)
        add_entry(reader, TN_CUSTOM_METADATA, tn_proto_child(entry, ENTRY_KEY),
                  tn_proto_child(entry, ENTRY_VALUE));

    /* An input that has an initializer is not one of the graph's. */
    const tn_graph *main = reader->e.model->main;
    tn_proto rest = graph, info;
    for (uint32_t i = 0; i < main->input_count && tn_proto_next_child(&rest, GRAPH_INPUT, &info);)
        if (tn_proto_is(tn_proto_child(info, VALUE_INFO_NAME), main->inputs[i]->name))
            add_dimension_names(reader, "input", i++, info);
    rest = graph;
    for (uint32_t i = 0; tn_proto_next_child(&rest, GRAPH_OUTPUT, &info); i++) {
        add_dimension_names(reader, "output", i, info);
        if (i < main->output_count)
            add_declared_shape(reader, i, info);
    }
}
