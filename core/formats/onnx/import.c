/* The model as a whole: its opsets, its functions, and which operator a node means. */
#include "base/text.h"
#include "formats/formats.h"
#include "formats/onnx/node.h"

void *tn_onnx_scratch(tn_onnx_reader *reader, size_t count, size_t item_size) {
    if (!tn_emit_spend(&reader->e, (uint64_t)count * item_size) || !tn_onnx_ok(reader))
        return NULL;
    void *memory = tn_arena_alloc(&reader->scratch, count ? count : 1, item_size, reader->e.err);
    tn_emit_check(&reader->e, memory ? TN_OK : TN_ERROR_MEMORY);
    return memory;
}

const char *tn_onnx_string(tn_onnx_reader *reader, tn_proto string) {
    if (string.size == 0 || !tn_onnx_ok(reader) || !tn_emit_spend(&reader->e, 0))
        return "";
    const char *copy = tn_arena_string(&reader->e.model->arena, tn_proto_chars(string), string.size,
                                       reader->e.err);
    return tn_emit_check(&reader->e, copy ? TN_OK : TN_ERROR_MEMORY) ? copy : "";
}

static bool is_default_domain(tn_proto domain) {
    return domain.size == 0 || tn_proto_is(domain, "ai.onnx");
}

static const tn_onnx_domain *find_domain(tn_proto name) {
    for (size_t i = 0; i < TN_ONNX_DOMAINS; i++)
        if (i == TN_ONNX_DEFAULT_DOMAIN ? is_default_domain(name)
                                        : tn_proto_is(name, tn_onnx_domains[i].name))
            return &tn_onnx_domains[i];
    return NULL;
}

/* Nodes bind to the highest version of a domain that is imported more than once. 0 if it never is.
 */
static int64_t highest_version(tn_proto message, uint32_t field, size_t domain) {
    int64_t highest = 0;
    for (tn_proto opset; tn_proto_next_child(&message, field, &opset);) {
        const int64_t version = tn_proto_integer(opset, OPSET_VERSION, 0);
        if (find_domain(tn_proto_child(opset, OPSET_DOMAIN)) == &tn_onnx_domains[domain] &&
            version > highest)
            highest = version;
    }
    return highest;
}

int64_t tn_onnx_opset(tn_onnx_reader *reader, tn_proto message, uint32_t field, int64_t fallback) {
    const int64_t version = highest_version(message, field, TN_ONNX_DEFAULT_DOMAIN);
    if (version > TN_ONNX_NEWEST_OPSET)
        tn_emit_fail(&reader->e, TN_ERROR_UNSUPPORTED,
                     "ONNX opset %lld is not supported: the newest that Tenon knows is %d",
                     (long long)version, TN_ONNX_NEWEST_OPSET);
    return version ? version : fallback;
}

void tn_onnx_operator_name(tn_proto node, char *name, size_t capacity) {
    const tn_proto domain = tn_proto_child(node, NODE_DOMAIN);
    const tn_proto type = tn_proto_child(node, NODE_OP_TYPE);
    if (is_default_domain(domain))
        tn_format(name, capacity, "%.*s", TN_PROTO_TEXT(type));
    else
        tn_format(name, capacity, "%.*s.%.*s", TN_PROTO_TEXT(domain), TN_PROTO_TEXT(type));
}

/* The three strings that identify a function, as one. Empty if there is no memory. */
static tn_proto function_key(tn_onnx_reader *reader, tn_proto domain, tn_proto name,
                             tn_proto overload) {
    const tn_proto parts[] = {domain, name, overload};
    uint8_t *key = tn_onnx_scratch(reader, domain.size + name.size + overload.size + 3, 1);
    size_t size = 0;
    for (size_t i = 0; key && i < TN_LENGTH(parts); size += parts[i++].size + 1)
        memcpy(key + size, tn_proto_chars(parts[i]), parts[i].size);
    return (tn_proto){key, size};
}

static void *look_up(const tn_name_map *map, tn_proto name) {
    return tn_name_map_get(map, tn_proto_chars(name), name.size);
}

tn_onnx_callee tn_onnx_find_callee(tn_onnx_reader *reader, tn_proto node) {
    const tn_proto domain = tn_proto_child(node, NODE_DOMAIN);
    const tn_proto type = tn_proto_child(node, NODE_OP_TYPE);
    tn_onnx_callee callee = {0};
    const tn_onnx_domain *known = find_domain(domain);
    const tn_onnx_operator *row =
        known ? look_up(&reader->operators[known - tn_onnx_domains], type) : NULL;
    /* A model's own function comes before an extension of the same name. */
    if (!(row && is_default_domain(domain)) && reader->functions.count)
        callee.function =
            look_up(&reader->functions,
                    function_key(reader, domain, type, tn_proto_child(node, NODE_OVERLOAD)));
    if (!callee.function && row)
        callee = (tn_onnx_callee){row, .domain = (size_t)(known - tn_onnx_domains)};
    if (callee.row || callee.function)
        return callee;
    char name[256];
    tn_onnx_operator_name(node, name, sizeof name);
    callee.custom = tn_find_custom_op(reader->e.model->runtime, name);
    if (!callee.custom) {
        tn_format(name, sizeof name, "%.*s", TN_PROTO_TEXT(type));
        callee.custom = tn_find_custom_op(reader->e.model->runtime, name);
    }
    return callee;
}

static const tn_onnx_operator *const standard_families[] = {
    tn_onnx_elementwise_operators,
    tn_onnx_shape_operators,
    tn_onnx_index_operators,
    tn_onnx_reduce_operators,
    tn_onnx_window_operators,
    tn_onnx_matrix_operators,
    tn_onnx_norm_operators,
    tn_onnx_image_operators,
    tn_onnx_signal_operators,
    tn_onnx_recurrent_operators,
    tn_onnx_attention_operators,
    tn_onnx_quantized_operators,
    tn_onnx_control_operators,
    tn_onnx_random_operators,
    tn_onnx_text_operators,
    tn_onnx_patch_operators,
    tn_onnx_activation_operators,
    tn_onnx_logarithm_operators,
    tn_onnx_packing_operators,
#if TN_BUILD_OS
    tn_onnx_string_operators,
#endif
    NULL,
};

static const tn_onnx_operator *const microsoft_families[] = {
    tn_onnx_microsoft_operators,
    tn_onnx_microsoft_attention_operators,
    tn_onnx_microsoft_quantized_operators,
    tn_onnx_block_weight_operators,
    tn_onnx_expert_operators,
#if TN_BUILD_OS
    tn_onnx_microsoft_string_operators,
#endif
    NULL,
};

const tn_onnx_domain tn_onnx_domains[TN_ONNX_DOMAINS] = {
    {"", standard_families, TN_ONNX_NEWEST_OPSET},
    {"com.microsoft", microsoft_families, 1},
    {"ai.onnx.preview", (const tn_onnx_operator *const[]){tn_onnx_preview_operators, NULL}, 1},
#if TN_BUILD_OS
    {"ai.onnx.ml",
     (const tn_onnx_operator *const[]){tn_onnx_feature_operators, tn_onnx_predictor_operators,
                                       tn_onnx_tree_operators, NULL},
     5},
    {"ai.onnx.preview.training",
     (const tn_onnx_operator *const[]){tn_onnx_optimizer_operators, NULL}, 1},
#endif
};

static tn_status index_operators(tn_name_map *map, const tn_onnx_operator *const *families,
                                 tn_error *err) {
    for (; *families; families++)
        for (const tn_onnx_operator *row = *families; row->name; row++)
            TN_TRY(tn_name_map_put(map, row->name, strlen(row->name), (void *)row, err));
    return TN_OK;
}

static tn_status index_functions(tn_onnx_reader *reader, tn_proto file, tn_error *err) {
    for (tn_proto proto; tn_proto_next_child(&file, MODEL_FUNCTION, &proto);) {
        const tn_proto key = function_key(reader, tn_proto_child(proto, FUNCTION_DOMAIN),
                                          tn_proto_child(proto, FUNCTION_NAME),
                                          tn_proto_child(proto, FUNCTION_OVERLOAD));
        tn_onnx_function *function = tn_onnx_scratch(reader, 1, sizeof *function);
        if (!function)
            return reader->e.status;
        function->proto = proto;
        TN_TRY(tn_name_map_put(&reader->functions, tn_proto_chars(key), key.size, function, err));
    }
    return TN_OK;
}

static tn_status read_model(tn_onnx_reader *reader, tn_proto file, tn_error *err) {
    tn_model *model = reader->e.model;
    for (size_t i = 0; i < TN_ONNX_DOMAINS; i++) {

        reader->versions[i] = highest_version(file, MODEL_OPSET, i);
        TN_TRY(index_operators(&reader->operators[i], tn_onnx_domains[i].families, err));
    }
    TN_TRY(index_functions(reader, file, err));
    const tn_proto graph = tn_proto_child(file, MODEL_GRAPH);
    if (!graph.data)
        return tn_fail(err, TN_ERROR_FORMAT, "the ONNX model has no graph");
    /* Opsets came with the third version of the format. */
    const bool before_opsets = tn_proto_integer(file, MODEL_IR_VERSION, 0) < 3;
    if (!before_opsets && !tn_proto_child(file, MODEL_OPSET).data)
        return tn_fail(err, TN_ERROR_FORMAT, "the ONNX model names no opset; is it cut short?");
    const int64_t opset =
        tn_onnx_opset(reader, file, MODEL_OPSET, before_opsets ? 1 : TN_ONNX_NEWEST_OPSET);
    TN_TRY(reader->e.status);

    model->main =
        tn_graph_create(model, tn_onnx_string(reader, tn_proto_child(graph, GRAPH_NAME)), err);
    if (!model->main)
        return TN_ERROR_MEMORY;
    reader->e.graph = model->main;
    tn_onnx_read_main_graph(reader, graph, opset);
    if (TN_BUILD_OS && tn_onnx_ok(reader))
        tn_onnx_read_metadata(reader, file);
    if (reader->e.status == TN_ERROR_UNSUPPORTED)
        tn_onnx_explain_unsupported(reader, graph);
    return reader->e.status;
}

tn_status tn_onnx_import_message(tn_model *model, tn_bytes message, const char *format,
                                 tn_error *err) {
    model->format = format;
    tn_heap *heap = model->heap;
    tn_onnx_reader reader = {.scratch = {heap},

                             .functions = {heap},
                             .data_files = {heap}};
    for (size_t i = 0; i < TN_ONNX_DOMAINS; i++)
        reader.operators[i] = (tn_name_map){heap};
    tn_emitter_init(&reader.e, model, NULL, err);
    reader.e.rounding = TN_ROUNDING_HALF_EVEN;
    bool damaged = false;
    const tn_proto file = {message.data, message.size, &damaged, &model->work};
    tn_mapping own_file = model->files[0].bytes;
    tn_status status = message.data == own_file.data
                           ? TN_OK
                           : tn_name_map_put(&reader.data_files, "", 0, &own_file, err);
    if (status == TN_OK)
        status = read_model(&reader, file, err);
    for (size_t i = 0; i < TN_ONNX_DOMAINS; i++)
        tn_name_map_clear(&reader.operators[i]);
    tn_name_map_clear(&reader.functions);
    tn_name_map_clear(&reader.data_files);
    tn_arena_clear(&reader.scratch);
    if (damaged)
        return tn_fail(err, TN_ERROR_FORMAT, "the ONNX file is damaged or cut short");
    return status;
}

tn_status tn_onnx_import(tn_model *model, tn_error *err) {
    const tn_mapping file = model->files[0].bytes;
    return tn_onnx_import_message(model, (tn_bytes){file.data, file.size}, "onnx", err);
}

/* ONNX has no magic number. Writers start with the format's version, which is enough to know a
 * file that is cut short; in a tensor file, a second number would follow. A file in another order
 * has to be whole. */
bool tn_onnx_recognize(tn_mapping bytes) {
    const uint8_t version_tag = MODEL_IR_VERSION << 3 | TN_WIRE_VARINT;
    if (bytes.size > 2 && bytes.data[0] == version_tag && bytes.data[1] < 64 &&
        bytes.data[2] % 8 == TN_WIRE_BYTES)
        return true;
    bool damaged = false;
    const tn_proto file = {bytes.data, bytes.size, &damaged};
    return tn_proto_count_children(file, MODEL_GRAPH) == 1 &&
           tn_proto_integer(file, MODEL_IR_VERSION, 0) > 0 && !damaged;
}
