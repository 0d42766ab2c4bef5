/* The operators of ops.def as C: the tn_op enum, a struct for each set of attributes
 * (tn_conv_attrs and so on), and descriptions for code that treats all operators alike. */
#ifndef TENON_OPS_H
#define TENON_OPS_H

#include "tenon/base.h"

TN_BEGIN_DECLS

typedef struct tn_ints {
    const int64_t *items;
    size_t count;
} tn_ints;

typedef struct tn_floats {
    const float *items;
    size_t count;
} tn_floats;

typedef struct tn_bytes {
    const void *data;
    size_t size;
} tn_bytes;

/* See tn_masking. */
#define TN_HIDING_MASK (-1e30F)

typedef enum tn_op {
    TN_OP_NONE = 0,
#define TN_OP(number, ID, ...) TN_OP_##ID = (number),
#include "tenon/ops.def"
    TN_OP_LIMIT = 1024 /* may grow: check a number before it indexes a table of yours */
} tn_op;

#define TN_ENUM(name, choices) typedef enum tn_##name{choices} tn_##name;
#define TN_CHOICE(number, ID, text) TN_##ID = (number),
#include "tenon/ops.def"

#define TN_ATTRS(set, fields)                                                                      \
    typedef struct tn_##set##_attrs {                                                              \
        fields                                                                                     \
    } tn_##set##_attrs;
#define TN_INT(name, fallback) int64_t name;
#define TN_FLOAT(name, fallback) float name;
#define TN_FLAG(name) bool name;
#define TN_ONE_OF(name, choices) int32_t name;
#define TN_DTYPE(name, fallback) int32_t name;
#define TN_INTS(name) tn_ints name;
#define TN_FLOATS(name) tn_floats name;
#define TN_TEXT(name) const char *name;
#define TN_BYTES(name) tn_bytes name;
#define TN_GRAPH(name) const tn_graph *name;
#include "tenon/ops.def"

typedef enum tn_attr_type {
    TN_ATTR_INT = 1,     /* int64_t */
    TN_ATTR_FLOAT = 2,   /* float */
    TN_ATTR_FLAG = 3,    /* bool */
    TN_ATTR_ONE_OF = 4,  /* int32_t: an index into `choices` */
    TN_ATTR_DTYPE = 5,   /* int32_t: a tn_dtype */
    TN_ATTR_INTS = 6,    /* tn_ints */
    TN_ATTR_TEXT = 7,    /* const char *, or NULL */
    TN_ATTR_BYTES = 8,   /* tn_bytes */
    TN_ATTR_GRAPH = 9,   /* const tn_graph * */
    TN_ATTR_FLOATS = 10, /* tn_floats */
} tn_attr_type;

typedef struct tn_attr_info {
    const char *name;
    const char *const *choices; /* ends with NULL */
    float fallback;             /* the default of a number or a dtype; the others default to zero */
    uint16_t offset;            /* within the operator's attribute struct */
    uint8_t type;               /* a tn_attr_type */
} tn_attr_info;

enum {
    TN_TRAIT_ELEMENTWISE = 1, /* each output element depends on the broadcast inputs at its index */
    TN_TRAIT_MOVES = 2,       /* rearranges input 0; outputs inherit its per-tensor quantization */
    TN_TRAIT_VIEW = 4,        /* the output has the bytes of input 0, unchanged */
    TN_TRAIT_HEAVY = 8,       /* much arithmetic for each byte */
    TN_TRAIT_SIZES_ITSELF = 16, /* only running it tells the outputs' shapes */
    TN_TRAIT_EFFECTS = 32,      /* never folded, merged or dropped */
    TN_TRAIT_HOST = 64,         /* run by the host, and never offered to a backend */
    TN_TRAIT_UPDATES = 128,     /* changes parts of input 0, whose memory the output can take */
};

#define TN_MANY 65535

typedef struct tn_op_info {
    const char *name;
    const tn_attr_info *attrs; /* ends with an entry whose name is NULL */
    uint16_t attrs_size;       /* of the operator's attribute struct; 0 if it has none */
    uint16_t min_inputs, max_inputs;
    uint16_t min_outputs, max_outputs;
    uint16_t shape_inputs; /* bit i: output shapes depend on the contents of input i */
    uint16_t traits;
} tn_op_info;

/* NULL if this build has no operator of that number. The description is static. */
TN_API const tn_op_info *tn_op_describe(tn_op op);

/* TN_OP_NONE if no operator has that name. */
TN_API tn_op tn_op_find(const char *name);

/* Fills `size` bytes of the operator's attribute struct with its defaults. */
TN_API void tn_op_default_attrs(tn_op op, void *attrs, size_t size);

TN_END_DECLS

#endif
