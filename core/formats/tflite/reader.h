/* The state of one TFLite or Circle import, and the reading of its tensors and subgraphs. Failures
 * are kept by the emitter, and damage by the file. */
#ifndef TENON_FORMATS_TFLITE_READER_H
#define TENON_FORMATS_TFLITE_READER_H

#include "base/error.h"
#include "base/name_map.h"
#include "formats/flatbuffer.h"
#include "formats/tflite/schema.h"
#include "ops/emit.h"

/* A resource, or a tensor that is marked as a variable. Its first use gives it a type. */
typedef struct tfl_variable {
    const char *name, *container;
    tn_value *value; /* among the model's variables; NULL before the first use */
    int64_t index;
    struct tfl_variable *namesake; /* a resource of the same name in another container */
#if TN_BUILD_OS
    const tn_value *keys, *values; /* of a hash table, once it is filled */
#endif
} tfl_variable;

/* What one of a subgraph's tensors stands for at present. A resource handle has no value. */
typedef struct tfl_slot {
    tn_value *value;
    tfl_variable *variable;
} tfl_slot;

typedef struct tfl_subgraph {
    tn_graph *entry; /* as the main graph or a signature's */
    tn_graph *body;  /* as part of a control flow operator */
    uint32_t height; /* the levels of nesting in `body`, itself included */
    bool open;       /* it is being read */
    tfl_variable has_run;
} tfl_subgraph;

typedef struct tfl_reader {
    tn_emitter e;
    tn_flat_file file;
    bool circle;
    tn_flat_vector codes, subgraphs, buffers;
    tn_arena scratch;      /* lasts for the import */
    tfl_subgraph *states;  /* by subgraph */
    tn_value **constants;  /* by buffer: the latest made from it */
    tn_name_map resources; /* of tfl_variable */
    uint32_t depth, deepest;
    /* Tables can be shared and tensors can be sparse, so a small file can describe a vast model.
     * These say how many more items may be visited, and how many more bytes unpacked. */
    uint64_t work_left, bytes_left;
} tfl_reader;

/* One reading of a subgraph. */
typedef struct tfl_scope {
    tfl_reader *reader;
    tfl_subgraph *state;
    tn_flat_table table;
    tn_flat_vector tensors, inputs, outputs;
    tfl_slot *slots; /* by tensor */
} tfl_scope;

static inline bool tn_tfl_ok(const tfl_reader *reader) {
    return reader->e.status == TN_OK && !reader->file.damaged;
}

/* ---- import.c ---- */

/* Counts visits against the limit. False after any failure. */
bool tn_tfl_spend(tfl_reader *reader, uint64_t items);

/* Zeroed memory in the model for data that the file holds in a smaller form; NULL on failure. */
void *tn_tfl_unpack_space(tfl_reader *reader, int64_t bytes);

/* The bytes in slot `data_slot`, or else those that the offset and the size from `offset_slot` on
 * point to, beyond the FlatBuffer. */
tn_bytes tn_tfl_bytes(tn_flat_table table, uint32_t data_slot, uint32_t offset_slot);
tn_bytes tn_tfl_buffer(tfl_reader *reader, int64_t index);

/* ---- metadata.c ---- */

/* Gives the model its metadata, once it has its main graph. */
void tn_tfl_read_metadata(tfl_reader *reader, tn_flat_table model);

/* ---- tensor.c ---- */

/* A tensor's type as its file declares it. `type.quant` may point to `quant`. */
typedef struct tfl_type {
    tn_type type;
    tn_quantization quant;
} tfl_type;

/* What about a tensor is not supported, as in "compressed tensors"; NULL if nothing is. */
const char *tn_tfl_tensor_refusal(const tfl_reader *reader, tn_flat_table tensor);

/* The type of the tensors in a list; TN_DTYPE_NONE if the file gives none that Tenon has. */
tn_dtype tn_tfl_item_dtype(tn_flat_table list);

/* The shape signature, or the shape where there is none or it is not wanted. */
tn_shape tn_tfl_tensor_shape(tfl_reader *reader, tn_flat_table tensor, bool signature);

void tn_tfl_tensor_type(tfl_scope *scope, int64_t index, bool signature, tfl_type *declared);

/* The same, with the quantization in the model's arena. */
tn_type tn_tfl_lasting_type(tfl_scope *scope, int64_t index, bool signature);

/* NULL if the tensor has no contents in the file. `shape` is NULL, or another shape for them. */
tn_value *tn_tfl_constant(tfl_scope *scope, int64_t index, const tn_shape *shape);

/* ---- unpack.c: contents that cannot be used where they lie. Each gives NULL on failure. ---- */

const void *tn_tfl_densify(tfl_reader *reader, tn_flat_table sparsity, const tn_type *type,
                           tn_bytes stored);
const void *tn_tfl_unpack_strings(tfl_reader *reader, const tn_type *type, tn_bytes stored);
const void *tn_tfl_widen_int2(tfl_reader *reader, const tn_type *type, tn_bytes stored);
/* Also gives `declared` its quantization, unless it is a float type. */
const void *tn_tfl_split_ggml(tfl_reader *reader, int32_t code, tfl_type *declared,
                              tn_bytes stored);

/* ---- huffman.c and microscaling.c, which firmware does without ---- */

/* NULL on failure. */
const void *tn_tfl_decompress(tfl_reader *reader, int64_t size, tn_bytes stored);

static inline bool tn_tfl_is_mx(tn_flat_table tensor) {
    const int64_t code = TN_BUILD_OS ? tn_flat_integer(tensor, TENSOR_TYPE, TN_I8, 0) : 0;
    return code == TYPE_MXFP4 || code == TYPE_MXINT8;
}

tn_value *tn_tfl_round_to_mx(tfl_reader *reader, tn_flat_table tensor, tn_value *x);

/* What a tensor holds once x has been written to it. */
static inline tn_value *tn_tfl_as_stored(const tfl_scope *scope, int64_t index, tn_value *x) {
#if TN_BUILD_OS
    const tn_flat_table tensor = tn_flat_child_at(scope->tensors, index);
    if (x && tn_tfl_is_mx(tensor))
        return tn_tfl_round_to_mx(scope->reader, tensor, x);
#endif
    (void)scope, (void)index;
    return x;
}

/* ---- subgraph.c ---- */

/* Never NULL: a bad index is damage, and gives another slot. */
tfl_slot *tn_tfl_slot(tfl_scope *scope, int64_t index);

bool tn_tfl_is_resource(const tfl_scope *scope, int64_t index);

/* An empty shape is a scalar's, unless the writer marks the tensors whose rank it knows. */
bool tn_tfl_lacks_rank(const tfl_scope *scope, int64_t index);

/* A tensor's present value. Constants and variables are read when they are first wanted. */
tn_value *tn_tfl_value(tfl_scope *scope, int64_t index);

/* A subgraph as a way into the model; NULL on failure. */
tn_graph *tn_tfl_read_entry(tfl_reader *reader, int64_t index);

/* A subgraph for a control flow operator; NULL on failure. Resource handles among the `arguments`
 * are bound here, and are neither inputs nor outputs of the graph. */
tn_graph *tn_tfl_read_body(tfl_reader *reader, int64_t index, const tfl_slot *arguments,
                           size_t count);

/* Adds a subgraph's operators to the present graph. */
void tn_tfl_read_inline(tfl_reader *reader, int64_t index, const tfl_slot *arguments,
                        size_t argument_count, tfl_slot *results, size_t result_count);

/* ---- variable.c ---- */

/* NULL on failure. */
tfl_variable *tn_tfl_resource(tfl_reader *reader, const char *container, const char *name);

/* Makes a tensor a variable, unless it is one already. NULL on failure. */
tfl_variable *tn_tfl_tensor_variable(tfl_scope *scope, int64_t index);

/* Gives a variable its type and first value. A later use only loosens its shape. */
void tn_tfl_define_variable(tfl_reader *reader, tfl_variable *variable, const tn_type *type,
                            const void *initial);
tn_value *tn_tfl_read_variable(tn_emitter *e, const tfl_variable *variable);
void tn_tfl_write_variable(tn_emitter *e, const tfl_variable *variable, tn_value *value);

/* ---- builtins.c ---- */

/* An operator's builtin code, and its name if it is a custom one. */
int32_t tn_tfl_code(tfl_reader *reader, tn_flat_table table, const char **custom_name);

void tn_tfl_lower(tfl_scope *scope, tn_flat_table table);

/* Fails with a list of everything in the file that is not supported, if there is any. */
tn_status tn_tfl_list_refusals(tfl_reader *reader);

#endif
