/* ONNX Runtime's own format: a FlatBuffer with much the same tables as ONNX has messages. It is
 * written again as an ONNX file in memory, whose tensors refer to their bytes in the original. */
#include "base/text.h"
#include "formats/flatbuffer.h"
#include "formats/formats.h"
#include "formats/onnx/reader.h"

enum {
    NEWEST_VERSION = 6,
    LENGTH_SIZE = 5, /* a length is written later, so it is a varint of fixed size */
    TABLES_PER_LEVEL = 4,
};

typedef struct translator {
    tn_emitter e; /* keeps the first failure */
    uint8_t *bytes;
    size_t size;
    uint32_t depth;
} translator;

typedef enum field_kind {
    INT32 = 1,
    INT64,
    FLOAT,
    TEXT,
    INT64S,
    FLOATS,
    TEXTS,
    TABLE,
    TABLES,
    OTHER, /* by a function */
} field_kind;

/* What becomes of a table's slot. A list of these ends with a row of zeros. */
typedef struct field_rule {
    uint8_t kind, slot, number;
    const struct field_rule *child;
    void (*put)(translator *t, tn_flat_table table);
} field_rule;

/* ---- Writing protobuf ---- */

static void put_bytes(translator *t, const void *data, size_t size) {
    if (size == 0 || !tn_emit_spend(&t->e, size) ||
        !tn_emit_check(&t->e, TN_RESERVE(t->e.model->heap, t->bytes, t->size + size, t->e.err)))
        return;
    memcpy(t->bytes + t->size, data, size);
    t->size += size;
}

static void put_varint(translator *t, uint64_t number) {
    uint8_t bytes[10];
    size_t size = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[size++] = (uint8_t)(number | 0x80);
    bytes[size++] = (uint8_t)number;
    put_bytes(t, bytes, size);
}

static void put_integer(translator *t, uint32_t number, int64_t value) {
    put_varint(t, number << 3 | TN_WIRE_VARINT);
    put_varint(t, (uint64_t)value);
}

static void put_string(translator *t, uint32_t number, const void *data, size_t size) {
    put_varint(t, number << 3 | TN_WIRE_BYTES);
    put_varint(t, size);
    put_bytes(t, data, size);
}

static size_t begin_message(translator *t, uint32_t number) {
    put_varint(t, number << 3 | TN_WIRE_BYTES);
    put_bytes(t, (const uint8_t[LENGTH_SIZE]){0}, LENGTH_SIZE);
    return t->size;
}

static void end_message(translator *t, size_t start) {
    const uint64_t length = t->size - start;
    for (size_t i = 0; i < LENGTH_SIZE && t->e.status == TN_OK; i++)
        t->bytes[start - LENGTH_SIZE + i] =
            (uint8_t)((length >> (7 * i) & 0x7f) | (i + 1 < LENGTH_SIZE ? 0x80 : 0));
}

/* ---- Following the rules ---- */

static void put_fields(translator *t, tn_flat_table table, const field_rule *rules);

static void put_table(translator *t, uint32_t number, tn_flat_table table,
                      const field_rule *rules) {
    const uint32_t limit = t->e.model->runtime->options.max_nesting;
    if (t->depth / TABLES_PER_LEVEL > (uint64_t)limit + 2)
        tn_emit_fail(&t->e, TN_ERROR_LIMIT, "subgraphs are nested more than %u deep",
                     (unsigned)limit);
    if (!table.start || t->e.status != TN_OK)
        return;
    const size_t start = begin_message(t, number);
    t->depth++;
    put_fields(t, table, rules);
    t->depth--;
    end_message(t, start);
}

static void put_list(translator *t, tn_flat_table table, const field_rule *rule) {
    const tn_flat_vector list =
        tn_flat_list(table, rule->slot, rule->kind == INT64S ? TN_I64 : TN_U32);
    for (uint32_t i = 0; i < list.count && tn_emit_spend(&t->e, 1); i++) {
        if (rule->kind == INT64S) {
            put_integer(t, rule->number, tn_flat_integer_at(list, i));
        } else if (rule->kind == TABLES) {
            put_table(t, rule->number, tn_flat_child_at(list, i), rule->child);
        } else {
            const tn_flat_vector text = tn_flat_bytes_at(list, i);
            put_string(t, rule->number, text.items, text.count);
        }
    }
}

static void put_field(translator *t, tn_flat_table table, const field_rule *rule) {
    if (rule->kind == INT32 || rule->kind == INT64) {
        const int64_t value =
            tn_flat_integer(table, rule->slot, rule->kind == INT32 ? TN_I32 : TN_I64, 0);
        if (value)
            put_integer(t, rule->number, value);
    } else if (rule->kind == FLOAT) {
        const uint32_t bits = (uint32_t)tn_flat_integer(table, rule->slot, TN_U32, 0);
        if (bits)
            put_string(t, rule->number, &bits, sizeof bits);
    } else if (rule->kind == TEXT || rule->kind == FLOATS) {
        const tn_dtype unit = rule->kind == TEXT ? TN_U8 : TN_F32;
        const tn_flat_vector list = tn_flat_list(table, rule->slot, unit);
        if (list.items)
            put_string(t, rule->number, list.items, list.count * tn_dtype_size(unit));
    } else if (rule->kind == TABLE) {
        put_table(t, rule->number, tn_flat_child(table, rule->slot), rule->child);
    } else if (rule->kind == OTHER) {
        rule->put(t, table);
    } else {
        put_list(t, table, rule);
    }
}

static void put_fields(translator *t, tn_flat_table table, const field_rule *rules) {
    for (; rules->kind; rules++)
        put_field(t, table, rules);
}

/* ---- Tensors ---- */

static void put_entry(translator *t, const char *key, size_t value) {
    char digits[24];
    const size_t start = begin_message(t, TENSOR_EXTERNAL_DATA);
    put_string(t, ENTRY_KEY, key, strlen(key));
    put_string(t, ENTRY_VALUE, digits, tn_format(digits, sizeof digits, "%zu", value));
    end_message(t, start);
}

/* As external data without a location. */
static void put_contents(translator *t, tn_flat_table tensor) {
    const tn_flat_vector data = tn_flat_list(tensor, 4, TN_U8);
    if (data.count == 0)
        return;
    put_integer(t, TENSOR_IS_EXTERNAL, 1);
    put_entry(t, "offset", (size_t)(data.items - tensor.file->data));
    put_entry(t, "length", data.count);
}

static const field_rule tensor_rules[] = {
    {TEXT, 0, TENSOR_NAME},       {INT64S, 2, TENSOR_DIMS},       {INT32, 3, TENSOR_DATA_TYPE},
    {OTHER, .put = put_contents}, {TEXTS, 5, TENSOR_STRING_DATA}, {0}};

static const field_rule sparse_rules[] = {{TABLE, 0, SPARSE_VALUES, tensor_rules},
                                          {TABLE, 1, SPARSE_INDICES, tensor_rules},
                                          {INT64S, 2, SPARSE_DIMS},
                                          {0}};

/* ---- Types ---- */

static void put_dimension(translator *t, tn_flat_table dimension) {
    enum {
        IS_NUMBER = 1
    };
    const tn_flat_table value = tn_flat_child(dimension, 0);
    if (tn_flat_integer(value, 0, TN_I8, 0) == IS_NUMBER)
        put_integer(t, DIM_VALUE, tn_flat_integer(value, 1, TN_I64, 0));
    else
        put_field(t, value, &(field_rule){TEXT, 2, DIM_NAME});
}

static void put_type(translator *t, tn_flat_table type);

static const field_rule dimension_rules[] = {{OTHER, .put = put_dimension}, {0}};
static const field_rule shape_rules[] = {{TABLES, 0, SHAPE_DIM, dimension_rules}, {0}};
static const field_rule type_rules[] = {{OTHER, .put = put_type}, {0}};
static const field_rule tensor_type_rules[] = {
    {INT32, 0, TYPE_ELEMENT}, {TABLE, 1, TYPE_SHAPE, shape_rules}, {0}};
static const field_rule sequence_rules[] = {{TABLE, 0, TYPE_ELEMENT, type_rules}, {0}};
static const field_rule map_rules[] = {{INT32, 0, MAP_KEY}, {TABLE, 1, MAP_VALUE, type_rules}, {0}};
static const field_rule value_rules[] = {
    {TEXT, 0, VALUE_INFO_NAME}, {TABLE, 2, VALUE_INFO_TYPE, type_rules}, {0}};

static void put_type(translator *t, tn_flat_table type) {
    static const field_rule kinds[] = {{TABLE, 2, TYPE_TENSOR, tensor_type_rules},
                                       {TABLE, 2, TYPE_SEQUENCE, sequence_rules},
                                       {TABLE, 2, TYPE_MAP, map_rules}};
    const uint64_t kind = (uint64_t)tn_flat_integer(type, 1, TN_U8, 0) - 1;
    if (kind < TN_LENGTH(kinds))
        put_field(t, type, &kinds[kind]);
}

/* ---- Graphs ---- */

enum {
    VALUES_SLOT = 1,
    INPUTS_SLOT = 5,
    OUTPUTS_SLOT = 6
};

/* A graph lists its inputs and outputs by name, and keeps their types with those of all values. */
static void put_ports(translator *t, tn_flat_table graph) {
    const tn_flat_vector values = tn_flat_children(graph, VALUES_SLOT);
    tn_name_map places = {t->e.model->heap};
    for (uint32_t i = 0; i < values.count && t->e.status == TN_OK; i++) {
        const tn_flat_vector name = tn_flat_list(tn_flat_child_at(values, i), 0, TN_U8);
        if (tn_emit_spend(&t->e, 1 + name.count) && name.count)
            tn_emit_check(&t->e,
                          tn_name_map_put(&places, (const char *)name.items, name.count,
                                          (void *)(values.items + i * sizeof(uint32_t)), t->e.err));
    }
    for (uint32_t slot = INPUTS_SLOT; slot <= OUTPUTS_SLOT; slot++) {
        const tn_flat_vector names = tn_flat_children(graph, slot);
        for (uint32_t i = 0; i < names.count && t->e.status == TN_OK; i++) {
            const tn_flat_vector name = tn_flat_bytes_at(names, i);
            const uint8_t *place =
                name.count ? tn_name_map_get(&places, (const char *)name.items, name.count) : NULL;
            if (place)
                put_table(
                    t, slot == INPUTS_SLOT ? GRAPH_INPUT : GRAPH_OUTPUT,
                    tn_flat_child_at(values, (place - values.items) / (int64_t)sizeof(uint32_t)),
                    value_rules);
            else
                tn_emit_fail(&t->e, TN_ERROR_FORMAT,
                             "a graph's input or output is not among its values");
        }
    }
    tn_name_map_clear(&places);
}

static void put_graph(translator *t, tn_flat_table graph);

static const field_rule graph_rules[] = {{OTHER, .put = put_graph}, {0}};

static const field_rule attribute_rules[] = {
    {TEXT, 0, ATTRIBUTE_NAME},
    {FLOAT, 3, ATTRIBUTE_FLOAT},
    {INT64, 4, ATTRIBUTE_INT},
    {TEXT, 5, ATTRIBUTE_STRING},
    {TABLE, 6, ATTRIBUTE_TENSOR, tensor_rules},
    {TABLE, 7, ATTRIBUTE_GRAPH, graph_rules},
    {FLOATS, 8, ATTRIBUTE_FLOATS},
    {INT64S, 9, ATTRIBUTE_INTS},
    {TEXTS, 10, ATTRIBUTE_STRINGS},
    {0},
};

static const field_rule node_rules[] = {
    {TEXT, 0, NODE_NAME},
    {TEXT, 2, NODE_DOMAIN},
    {TEXT, 5, NODE_OP_TYPE},
    {TEXTS, 8, NODE_INPUT},
    {TEXTS, 9, NODE_OUTPUT},
    {TABLES, 10, NODE_ATTRIBUTE, attribute_rules},
    {0},
};

static void put_graph(translator *t, tn_flat_table graph) {
    static const field_rule rules[] = {
        {TABLES, 2, GRAPH_NODE, node_rules},
        {TABLES, 0, GRAPH_INITIALIZER, tensor_rules},
        {TABLES, 7, GRAPH_SPARSE_INITIALIZER, sparse_rules},
        {TABLES, VALUES_SLOT, GRAPH_VALUE_INFO, value_rules},
        {OTHER, .put = put_ports},
        {0},
    };
    put_fields(t, graph, rules);
}

/* ---- The model ---- */

static const field_rule opset_rules[] = {{TEXT, 0, OPSET_DOMAIN}, {INT64, 1, OPSET_VERSION}, {0}};
static const field_rule entry_rules[] = {{TEXT, 0, ENTRY_KEY}, {TEXT, 1, ENTRY_VALUE}, {0}};

static const field_rule model_rules[] = {
    {INT64, 0, MODEL_IR_VERSION},
    {TABLES, 1, MODEL_OPSET, opset_rules},
    {TEXT, 2, MODEL_PRODUCER},
    {TEXT, 3, MODEL_PRODUCER_VERSION},
    {TEXT, 4, MODEL_DOMAIN},
    {INT64, 5, MODEL_VERSION},
    {TEXT, 6, MODEL_DESCRIPTION},
    {TABLE, 7, MODEL_GRAPH, graph_rules},
    {TABLES, 9, MODEL_METADATA, entry_rules},
    {0},
};

bool tn_ort_recognize(tn_mapping bytes) {
    return bytes.size >= 8 && memcmp(bytes.data + 4, "ORTM", 4) == 0;
}

tn_status tn_ort_import(tn_model *model, tn_error *err) {
    tn_flat_file file = {model->files[0].bytes.data, model->files[0].bytes.size};
    const tn_flat_table root = tn_flat_root(&file);
    translator t = {0};
    tn_emitter_init(&t.e, model, NULL, err);
    /* Before the fourth version, this was the name of a release, such as "1.4.0". */
    const char *version = tn_flat_string(root, 0);
    if (!strchr(version, '.') && (strlen(version) > 1 || version[0] > '0' + NEWEST_VERSION))
        return tn_fail(
            err, TN_ERROR_UNSUPPORTED,
            "version %.20s of the ORT format is not supported: the newest that Tenon knows is %d",
            version, NEWEST_VERSION);
    put_fields(&t, tn_flat_child(root, 1), model_rules);
    tn_status status = t.e.status;
    if (file.damaged)
        status = tn_fail(err, TN_ERROR_FORMAT, "the ORT file is damaged or cut short");
    if (status == TN_OK)
        status = tn_onnx_import_message(model, (tn_bytes){t.bytes, t.size}, "ort", err);
    tn_free(model->heap, t.bytes);
    return status;
}
