/* A file's metadata entries, and what the one named TFLITE_METADATA says of the inputs and outputs.
 * That one is a FlatBuffer of its own, and names files in a zip archive at the end of the model.
 * None of this changes what a model computes, so damage within them is only a warning. */
#include "base/text.h"
#include "formats/tflite/archive.h"
#include "formats/tflite/reader.h"
#include "tenon/half.h"

/* Slots. A union takes two: its kind, and then its table. */
enum {
    DESCRIPTION_NAME = 0,
    DESCRIPTION_TEXT = 1,
    DESCRIPTION_VERSION = 2,
    DESCRIPTION_SUBGRAPHS = 3,
    DESCRIPTION_AUTHOR = 4,
    DESCRIPTION_LICENSE = 5,
    DESCRIBED_INPUTS = 2,
    DESCRIBED_OUTPUTS = 3,
    DESCRIBED_CONTENT = 3,
    DESCRIBED_STEPS = 4,
    DESCRIBED_FILES = 6,
    NORMALIZATION_MEAN = 0,
    NORMALIZATION_STD = 1,
    AUDIO_RATE = 0,
    AUDIO_CHANNELS = 1,
    FILE_NAME = 0,
    FILE_KIND = 2,
};
enum {
    CONTENT_IS_AUDIO = 4,
    STEP_IS_NORMALIZATION = 1,
    FILE_IS_AXIS_LABELS = 2,
    FILE_IS_VALUE_LABELS = 3,
};
enum {
    MOST_CHANNELS = 64,
    LONGEST_FLOAT = 16, /* as text */
};

/* `data` is NULL if there is no such file, or it is compressed. */
static tn_bytes find_packed_file(tfl_reader *reader, tn_archive archive, const char *wanted) {
    const size_t length = strlen(wanted);
    for (tn_bytes name, contents;
         tn_archive_next(&archive, &name, &contents) && tn_tfl_spend(reader, 1 + length / 64);)
        if (name.size == length && memcmp(name.data, wanted, length) == 0)
            return contents;
    return (tn_bytes){0};
}

typedef struct described {
    tfl_reader *reader;
    tn_flat_table table;
    const char *side; /* "input" or "output" */
    uint32_t index;
} described;

static tn_bytes text_bytes(const char *text) {
    return (tn_bytes){text, strlen(text)};
}

static void add_entry(tfl_reader *reader, const char *prefix, const char *name, tn_bytes contents) {
    if (tn_tfl_spend(reader, 1))
        tn_emit_check(&reader->e, tn_model_add_metadata(reader->e.model, prefix, text_bytes(name),
                                                        contents, reader->e.err));
}

static void add_text(tfl_reader *reader, const char *name, tn_flat_table table, uint32_t slot) {
    const char *text = tn_flat_string(table, slot);
    if (*text)
        add_entry(reader, "", name, text_bytes(text));
}

static void add_fact(const described *port, const char *fact, tn_bytes contents) {
    char prefix[24];
    tn_format(prefix, sizeof prefix, "%s.%u.", port->side, (unsigned)port->index);
    if (contents.size > 0 && !port->table.file->damaged)
        add_entry(port->reader, prefix, fact, contents);
}

static void add_count(const described *port, const char *fact, int64_t count) {
    char text[24];
    const size_t length = tn_format(text, sizeof text, "%lld", (long long)count);
    add_fact(port, fact, (tn_bytes){text, count > 0 ? length : 0});
}

static void add_floats(const described *port, const char *fact, tn_flat_vector bits) {
    char text[MOST_CHANNELS * LONGEST_FLOAT];
    size_t length = 0;
    for (uint32_t i = 0; bits.count <= MOST_CHANNELS && i < bits.count; i++)
        length += tn_format(text + length, LONGEST_FLOAT, "%s%g", i ? "," : "",
                            tn_f32_from_bits((uint32_t)tn_flat_integer_at(bits, i)));
    add_fact(port, fact, (tn_bytes){text, length});
}

/* An absent table unless the union that `owner` starts with is of this kind. */
static tn_flat_table union_of_kind(tn_flat_table owner, int64_t kind) {
    return tn_flat_integer(owner, 0, TN_U8, 0) == kind ? tn_flat_child(owner, 1)
                                                       : (tn_flat_table){owner.file};
}

/* The first file of a kind is the default, and any others are translations. */
static void add_labels(const described *port, tn_archive archive, int64_t kind, const char *fact) {
    const tn_flat_vector files = tn_flat_children(port->table, DESCRIBED_FILES);
    for (uint32_t i = 0; i < files.count && tn_tfl_spend(port->reader, 1); i++) {
        const tn_flat_table file = tn_flat_child_at(files, i);
        if (tn_flat_integer(file, FILE_KIND, TN_I8, 0) != kind)
            continue;
        const char *name = tn_flat_string(file, FILE_NAME);
        const tn_bytes labels = find_packed_file(port->reader, archive, name);
        if (!labels.data)
            tn_log(port->reader->e.model->runtime, TN_LOG_WARNING,
                   "the model's labels, \"%s\", are missing from its file, or compressed", name);
        add_fact(port, fact, labels);
        return;
    }
}

static void describe_port(const described *port, tn_archive archive) {
    const tn_flat_vector steps = tn_flat_children(port->table, DESCRIBED_STEPS);
    for (uint32_t i = 0; i < steps.count && tn_tfl_spend(port->reader, 1); i++) {
        const tn_flat_table step = union_of_kind(tn_flat_child_at(steps, i), STEP_IS_NORMALIZATION);
        add_floats(port, "mean", tn_flat_list(step, NORMALIZATION_MEAN, TN_U32));
        add_floats(port, "std", tn_flat_list(step, NORMALIZATION_STD, TN_U32));
    }
    const tn_flat_table audio =
        union_of_kind(tn_flat_child(port->table, DESCRIBED_CONTENT), CONTENT_IS_AUDIO);
    add_count(port, "sample_rate", tn_flat_integer(audio, AUDIO_RATE, TN_U32, 0));
    add_count(port, "channels", tn_flat_integer(audio, AUDIO_CHANNELS, TN_U32, 0));
    add_labels(port, archive, FILE_IS_AXIS_LABELS, "labels");
    add_labels(port, archive, FILE_IS_VALUE_LABELS, "value_labels");
}

static void describe_ports(tfl_reader *reader, const char *side, tn_flat_vector ports,
                           size_t count) {
    const tn_archive archive = tn_archive_open((tn_bytes){reader->file.data, reader->file.size});
    /* Only its position says which tensor a description is of. */
    for (uint32_t i = 0; ports.count <= count && i < ports.count; i++)
        describe_port(&(described){reader, tn_flat_child_at(ports, i), side, i}, archive);
}

static void read_description(tfl_reader *reader, tn_bytes bytes) {
    tn_flat_file file = {bytes.data, bytes.size};
    const tn_graph *main = reader->e.model->main;
    if (bytes.size < 8 || memcmp(file.data + 4, "M001", 4) != 0 || !tn_tfl_ok(reader))
        return;
    const tn_flat_table root = tn_flat_root(&file);
    add_text(reader, "name", root, DESCRIPTION_NAME);
    add_text(reader, "description", root, DESCRIPTION_TEXT);
    add_text(reader, "version", root, DESCRIPTION_VERSION);
    add_text(reader, "author", root, DESCRIPTION_AUTHOR);
    add_text(reader, "license", root, DESCRIPTION_LICENSE);
    const tn_flat_vector subgraphs = tn_flat_children(root, DESCRIPTION_SUBGRAPHS);
    if (subgraphs.count > 0) {
        const tn_flat_table graph = tn_flat_child_at(subgraphs, 0);
        describe_ports(reader, "input", tn_flat_children(graph, DESCRIBED_INPUTS),
                       main->input_count);
        describe_ports(reader, "output", tn_flat_children(graph, DESCRIBED_OUTPUTS),
                       main->output_count);
    }
    if (file.damaged)
        tn_log(reader->e.model->runtime, TN_LOG_WARNING, "the model's TFLITE_METADATA is damaged");
}

void tn_tfl_read_metadata(tfl_reader *reader, tn_flat_table model) {
    const tn_flat_vector entries = tn_flat_children(model, MODEL_METADATA);
    add_text(reader, "producer", model, MODEL_DESCRIPTION);
    tn_bytes description = {0};
    for (uint32_t i = 0; i < entries.count && tn_tfl_ok(reader); i++) {
        const tn_flat_table entry = tn_flat_child_at(entries, i);
        const char *name = tn_flat_string(entry, METADATA_NAME);
        const int64_t buffer = tn_flat_integer(entry, METADATA_BUFFER, TN_U32, 0);
        if (buffer >= reader->buffers.count) /* tools that strip buffers leave such entries */
            continue;
        const tn_bytes contents = tn_tfl_buffer(reader, buffer);
        add_entry(reader, TN_CUSTOM_METADATA, name, contents);
        if (strcmp(name, "TFLITE_METADATA") == 0)
            description = contents;
    }
    read_description(reader, description);
}
