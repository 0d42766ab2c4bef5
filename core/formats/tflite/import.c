/* The model as a whole: its main graph, its signatures and its metadata. */
#include "formats/formats.h"
#include "formats/tflite/reader.h"

enum {
    WORK_PER_NODE = 16,
    BYTES_PER_ITEM = 16, /* what a visit costs of the model's allowance */
    /* The bytes that may be unpacked: a floor, and a multiple of the file's size. */
    UNPACKED_FLOOR = 64 << 20,
    UNPACKED_RATIO = 64,
};

static bool has_identifier(tn_mapping bytes, const char *identifier) {
    return bytes.size >= 8 && memcmp(bytes.data + 4, identifier, 4) == 0;
}

bool tn_tflite_recognize(tn_mapping bytes) {
    return has_identifier(bytes, "TFL3") || has_identifier(bytes, "CIR0");
}

bool tn_tfl_spend(tfl_reader *reader, uint64_t items) {
    if (items > reader->work_left)
        tn_emit_fail(&reader->e, TN_ERROR_LIMIT,
                     "the model has too many operators and tensors for a limit of %u nodes",
                     (unsigned)reader->e.model->runtime->options.max_nodes);
    else
        reader->work_left -= items;
    if (TN_BUILD_OS) {
        tn_emit_spend(&reader->e, items * BYTES_PER_ITEM + reader->file.text_read);
        reader->file.text_read = 0;
    }
    return tn_tfl_ok(reader);
}

void *tn_tfl_unpack_space(tfl_reader *reader, int64_t bytes) {
    if (bytes < 0 || (uint64_t)bytes > reader->bytes_left || (uint64_t)bytes > SIZE_MAX) {
        tn_emit_fail(&reader->e, TN_ERROR_LIMIT,
                     "its contents would unpack to far more than the size of the file");
        return NULL;
    }
    reader->bytes_left -= (uint64_t)bytes;
    return tn_emit_alloc(&reader->e, (size_t)bytes, 1);
}

tn_bytes tn_tfl_bytes(tn_flat_table table, uint32_t data_slot, uint32_t offset_slot) {
    const uint64_t offset = (uint64_t)tn_flat_integer(table, offset_slot, TN_U64, 0);
    const uint64_t size = (uint64_t)tn_flat_integer(table, offset_slot + 1, TN_U64, 0);
    if (offset <= 1) { /* 1 is the writer's placeholder */
        const tn_flat_vector data = tn_flat_list(table, data_slot, TN_U8);
        return (tn_bytes){data.items, data.count};
    }
    if (tn_range_fits(offset, size, table.file->size))
        return (tn_bytes){table.file->data + offset, (size_t)size};
    table.file->damaged = true;
    return (tn_bytes){0};
}

tn_bytes tn_tfl_buffer(tfl_reader *reader, int64_t index) {
    if (index == 0 && reader->buffers.count == 0)
        return (tn_bytes){0};
    return tn_tfl_bytes(tn_flat_child_at(reader->buffers, index), BUFFER_DATA, BUFFER_OFFSET);
}

/* The name of the port after `skip` others that lead to the same tensor; failing that the last of
 * them, or the tensor's own. */
static const char *port_name(tn_flat_vector ports, int64_t tensor, size_t skip, const char *own) {
    const char *name = own;
    for (uint32_t i = 0; i < ports.count; i++) {
        const tn_flat_table port = tn_flat_child_at(ports, i);
        if (tn_flat_integer(port, PORT_TENSOR, TN_U32, 0) != tensor)
            continue;
        name = tn_flat_string(port, PORT_NAME);
        if (skip-- == 0)
            break;
    }
    return name;
}

/* A signature's names for a graph's inputs or outputs, in the graph's order. */
static const char **port_names(tfl_reader *reader, tn_flat_table subgraph, uint32_t list_slot,
                               tn_flat_vector ports, tn_value *const *values, uint32_t count) {
    const tn_flat_vector tensors = tn_flat_children(subgraph, SUBGRAPH_TENSORS);
    const tn_flat_vector list = tn_flat_list(subgraph, list_slot, TN_I32);
    const char **names = tn_emit_alloc(&reader->e, count, sizeof *names);
    for (uint32_t i = 0, named = 0;
         i < list.count && named < count && tn_tfl_spend(reader, 1 + (ports.count + i) / 8); i++) {
        const int64_t tensor = tn_flat_integer_at(list, i);
        const char *own = tn_flat_string(tn_flat_child_at(tensors, tensor), TENSOR_NAME);
        if (count < list.count && strcmp(own, values[named]->name) != 0)
            continue; /* an input that became a variable */
        size_t repeats = 0;
        for (uint32_t earlier = 0; earlier < i; earlier++)
            repeats += tn_flat_integer_at(list, earlier) == tensor;
        names[named++] = port_name(ports, tensor, repeats, own);
    }
    return names;
}

static void read_signature(tfl_reader *reader, tn_flat_table table) {
    const int64_t index = tn_flat_integer(table, SIGNATURE_SUBGRAPH, TN_U32, 0);
    const tn_graph *graph = tn_tfl_read_entry(reader, index);
    if (!graph)
        return;
    const tn_flat_table subgraph = tn_flat_child_at(reader->subgraphs, index);
    tn_signature signature = {tn_flat_string(table, SIGNATURE_KEY), graph};
    signature.input_names =
        port_names(reader, subgraph, SUBGRAPH_INPUTS, tn_flat_children(table, SIGNATURE_INPUTS),
                   graph->inputs, graph->input_count);
    signature.output_names =
        port_names(reader, subgraph, SUBGRAPH_OUTPUTS, tn_flat_children(table, SIGNATURE_OUTPUTS),
                   graph->outputs, graph->output_count);
    if (tn_tfl_ok(reader))
        tn_emit_check(&reader->e,
                      tn_model_add_signature(reader->e.model, &signature, reader->e.err));
}

static void read_training_defaults(tfl_reader *reader, tn_flat_vector entries) {
    for (uint32_t i = 0; i < entries.count; i++) {
        const tn_flat_table entry = tn_flat_child_at(entries, i);
        if (strcmp(tn_flat_string(entry, METADATA_NAME), "CIRCLE_TRAINING") == 0)
            reader->e.model->training_defaults =
                tn_tfl_buffer(reader, tn_flat_integer(entry, METADATA_BUFFER, TN_U32, 0));
    }
}

static tn_status read_model(tfl_reader *reader) {
    tn_emitter *e = &reader->e;
    const tn_flat_table root = tn_flat_root(&reader->file);
    reader->codes = tn_flat_children(root, MODEL_OPERATOR_CODES);
    reader->subgraphs = tn_flat_children(root, MODEL_SUBGRAPHS);
    reader->buffers = tn_flat_children(root, MODEL_BUFFERS);
    if (reader->subgraphs.count == 0)
        return tn_fail(e->err, TN_ERROR_FORMAT, "the model has no graph");
    reader->states =
        tn_arena_alloc(&reader->scratch, reader->subgraphs.count, sizeof(tfl_subgraph), e->err);
    reader->constants =
        tn_arena_alloc(&reader->scratch, reader->buffers.count + 1, sizeof(tn_value *), e->err);
    if (!reader->states || !reader->constants)
        return TN_ERROR_MEMORY;

    e->model->main = tn_tfl_read_entry(reader, 0);
    const tn_flat_vector signatures = tn_flat_children(root, MODEL_SIGNATURES);
    for (uint32_t i = 0; i < signatures.count && tn_tfl_spend(reader, 1); i++)
        read_signature(reader, tn_flat_child_at(signatures, i));
    read_training_defaults(reader, tn_flat_children(root, MODEL_METADATA));
    if (TN_BUILD_OS)
        tn_tfl_read_metadata(reader, root);

    /* Reading stops at the first thing that is not supported, but the user wants them all. */
    if (e->status == TN_ERROR_UNSUPPORTED || e->status == TN_ERROR_MODEL)
        TN_TRY(tn_tfl_list_refusals(reader));
    return e->status;
}

tn_status tn_tflite_import(tn_model *model, tn_error *err) {
    const tn_mapping bytes = model->files[0].bytes;
    tfl_reader reader = {
        .file = {bytes.data, bytes.size},
        .circle = has_identifier(bytes, "CIR0"),
        .scratch = {model->heap},
        .resources = {model->heap},
        .work_left = (uint64_t)model->runtime->options.max_nodes * WORK_PER_NODE,
        .bytes_left = UNPACKED_FLOOR + (uint64_t)bytes.size * UNPACKED_RATIO,
    };
    model->format = reader.circle ? "circle" : "tflite";
    tn_emitter_init(&reader.e, model, NULL, err);
    const tn_status status = read_model(&reader);
    tn_name_map_clear(&reader.resources);
    tn_arena_clear(&reader.scratch);
    if (reader.file.damaged)
        return tn_fail(err, TN_ERROR_FORMAT,
                       "the %s file is truncated or damaged: it refers to data that is not in its "
                       "%zu bytes",
                       reader.circle ? "Circle" : "TFLite", bytes.size);
    return status;
}
