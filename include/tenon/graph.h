/* The graph form, as applications and backends read it. The library makes these structs and owns
 * them; everything reached through a const pointer is read-only. */
#ifndef TENON_GRAPH_H
#define TENON_GRAPH_H

#include "tenon/ops.h"

TN_BEGIN_DECLS

/* When a value's contents are known. */
typedef enum tn_known {
    TN_KNOWN_AT_RUN = 0,
    TN_KNOWN_AT_RESHAPE = 1, /* they follow from shapes and constants */
    TN_KNOWN_CONSTANT = 2,
} tn_known;

/* How a quantized node rounds. docs/quantization.md gives the formulas. */
typedef enum tn_rounding {
    TN_ROUNDING_FIXED_POINT = 0, /* as TensorFlow Lite's reference kernels */
    TN_ROUNDING_HALF_EVEN = 1,   /* as ONNX: scaled in f32, then to nearest, ties to even */
} tn_rounding;

/* A place in a device's memory. */
typedef struct tn_buffer {
    tn_backend *space; /* the backend whose memory it is; NULL for the host's */
    void *handle;      /* from that backend's `allocate` */
    size_t offset;
    size_t size;
} tn_buffer;

/* In a graph, a value has a shape that may be partial, and `data` only if it is constant. In a
 * model that has not been compiled, that may point into the file and not be aligned. While a
 * graph runs, each has a running value with the same id, a full shape, and memory. */
struct tn_value {
    tn_shape shape;
    tn_dtype dtype;
    tn_kind kind;
    tn_known known;
    uint32_t id;                  /* its index among the graph's values */
    uint32_t use_count;           /* the node inputs and graph outputs that are this value */
    uint32_t version;             /* if not 0, the contents stay the same for as long as it does */
    const tn_quantization *quant; /* NULL unless quantized */
    void *data;                   /* host memory; only a node's own outputs may be written */
    const tn_buffer *buffer;      /* instead of `data`, if it lives on a device */
    const char *name;             /* never NULL, but may be empty */
    tn_node *producer;            /* NULL for a constant or a graph input */
    struct tn_blob *storage;      /* private to the host */
    tn_value *link;               /* private to the host */
};

struct tn_node {
    tn_op op;
    tn_rounding rounding;
    uint32_t input_count, output_count;
    tn_value **inputs; /* an absent optional input is NULL */
    tn_value **outputs;
    const void *attrs;    /* the operator's struct from ops.h; NULL if it has none */
    const char *name;     /* in the model's file; never NULL, but may be empty */
    int32_t source_index; /* of the file's node that this one came from */
    uint32_t flags;       /* private to the host */
};

struct tn_graph {
    const char *name;
    tn_node **nodes; /* in an order in which they can run */
    tn_value **values;
    tn_value **inputs;
    tn_value **outputs; /* may repeat, and may be inputs or constants */
    uint32_t node_count, value_count, input_count, output_count;
    tn_model *model; /* private to the host */
};

/* NULL if that input is absent. */
static inline tn_value *tn_node_input(const tn_node *node, size_t index) {
    return index < node->input_count ? node->inputs[index] : NULL;
}

/* The size of a value; 0 while its shape is partial. */
static inline size_t tn_value_count(const tn_value *value) {
    const int64_t count = tn_shape_count(&value->shape);
    return count < 0 ? 0 : (size_t)count;
}

static inline size_t tn_value_bytes(const tn_value *value) {
    const int64_t bytes = tn_shape_bytes(&value->shape, value->dtype);
    return bytes < 0 ? 0 : (size_t)bytes;
}

/* An element of an integer value whose contents are known. */
static inline int64_t tn_value_integer(const tn_value *value, size_t index) {
    return tn_load_integer(value->dtype, value->data, index);
}

TN_END_DECLS

#endif
