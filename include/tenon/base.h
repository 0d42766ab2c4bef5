/* Errors, element types, shapes and quantization: the vocabulary of applications and plugins.
 * The functions here are inline, so that a plugin can use them without linking to libtenon. */
#ifndef TENON_BASE_H
#define TENON_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define TN_VERSION "0.1.0"

/* Whoever defines such a function exports it: libtenon its own, and a plugin its entry point. So
 * on Windows too, callers and static builds need no macro of their own. */
#if defined(_WIN32)
#define TN_API __declspec(dllexport)
#elif defined(__GNUC__)
#define TN_API __attribute__((visibility("default")))
#else
#define TN_API
#endif

#if defined(__clang__)
#define TN_PRINTF(index) __attribute__((format(printf, index, (index) + 1)))
#elif defined(__GNUC__) /* where `printf` may mean Microsoft's, which has no %zu */
#define TN_PRINTF(index) __attribute__((format(gnu_printf, index, (index) + 1)))
#else
#define TN_PRINTF(index)
#endif

#ifdef __cplusplus
#define TN_BEGIN_DECLS extern "C" {
#define TN_END_DECLS }
#else
#define TN_BEGIN_DECLS
#define TN_END_DECLS
#endif

TN_BEGIN_DECLS

typedef enum tn_status {
    TN_OK = 0,
    TN_ERROR_ARGUMENT = 1,    /* a wrong call, or data of the wrong type, shape or value */
    TN_ERROR_MEMORY = 2,      /* the allocator refused */
    TN_ERROR_IO = 3,          /* a file could not be read or written */
    TN_ERROR_FORMAT = 4,      /* a file is damaged, or of another kind */
    TN_ERROR_MODEL = 5,       /* a node's operands or attributes do not fit together */
    TN_ERROR_UNSUPPORTED = 6, /* valid, but beyond this build or these backends */
    TN_ERROR_NOT_FOUND = 7,   /* nothing has that name */
    TN_ERROR_BACKEND = 8,     /* a plugin did not load, or its device failed */
    TN_ERROR_LIMIT = 9,       /* beyond a limit in tn_runtime_options */
    TN_ERROR_CANCELLED = 10,
    TN_ERROR_TIMEOUT = 11,
    TN_ERROR_DIVERGED = 12, /* a training loss is no longer finite */
} tn_status;

/* Written only on failure. The message is one line of text. */
typedef struct tn_error {
    tn_status code;
    char message[1020];
} tn_error;

typedef enum tn_log_level {
    TN_LOG_WARNING = 1,
    TN_LOG_INFO = 2,
    TN_LOG_DEBUG = 3,
} tn_log_level;

/* Elements are dense and row-major. A bool is one byte, 0 or 1. The 4-bit types hold two
 * elements a byte over the flat tensor, the earlier one in the low half.
 *
 * The block types are GGUF's, byte for byte. A block holds 32 or 256 neighbours along the last axis
 * together with their scales, so that axis is a whole number of blocks. Only a constant can have
 * such a type, and only as MatMul's b or as the table of a Gather.
 *
 * TN_U2 counts as a block type, for MatMul's b alone. Its block is a byte with four numbers, the
 * earliest in the lowest bits, and it takes its scales from a tn_quantization. */
typedef enum tn_dtype {
    TN_DTYPE_NONE = 0,
    TN_F32 = 1,
    TN_F16 = 2,
    TN_BF16 = 3,
    TN_F64 = 4,
    TN_I8 = 5,
    TN_I16 = 6,
    TN_I32 = 7,
    TN_I64 = 8,
    TN_U8 = 9,
    TN_U16 = 10,
    TN_U32 = 11,
    TN_U64 = 12,
    TN_BOOL = 13,
    TN_I4 = 14,
    TN_U4 = 15,
    TN_C64 = 16,  /* two f32: real, imaginary */
    TN_C128 = 17, /* two f64 */
    TN_Q4_0 = 18,
    TN_Q4_1 = 19,
    TN_Q5_0 = 20,
    TN_Q5_1 = 21,
    TN_Q8_0 = 22,
    TN_Q8_1 = 23,
    TN_Q2_K = 24,
    TN_Q3_K = 25,
    TN_Q4_K = 26,
    TN_Q5_K = 27,
    TN_Q6_K = 28,
    TN_IQ4_NL = 29,
    TN_STRING = 30, /* a tn_string; not in a build without an operating system */
    TN_U2 = 31,
} tn_dtype;

/* Bytes, usually UTF-8, that need no terminator. With a size of 0, `data` may be NULL. tensor.h
 * says who owns them. */
typedef struct tn_string {
    const char *data;
    size_t size;
} tn_string;

typedef struct tn_dtype_info {
    char name[8];
    uint8_t bits; /* 0 for a block type, whose elements have no bits of their own */
    char family; /* as in NumPy: 'f', 'i', 'u', 'b' or 'c'; 'q' for a block type, 's' for strings */
    uint16_t block_elements, block_bytes; /* 0 unless it is a block type */
} tn_dtype_info;

/* Tenon's own build keeps one copy of the table in each binary, and not one in each source file. */
#if defined(TN_MERGE_TABLES) && (defined(__ELF__) || defined(__wasm__)) && !defined(__cplusplus)
#define TN_TABLE __attribute__((weak, visibility("hidden")))
#else
#define TN_TABLE static
#endif

TN_TABLE const tn_dtype_info tn_dtype_table[] = {
    {"none", 0, 0, 0, 0},
    {"f32", 32, 'f', 0, 0},
    {"f16", 16, 'f', 0, 0},
    {"bf16", 16, 'f', 0, 0},
    {"f64", 64, 'f', 0, 0},
    {"i8", 8, 'i', 0, 0},
    {"i16", 16, 'i', 0, 0},
    {"i32", 32, 'i', 0, 0},
    {"i64", 64, 'i', 0, 0},
    {"u8", 8, 'u', 0, 0},
    {"u16", 16, 'u', 0, 0},
    {"u32", 32, 'u', 0, 0},
    {"u64", 64, 'u', 0, 0},
    {"bool", 8, 'b', 0, 0},
    {"i4", 4, 'i', 0, 0},
    {"u4", 4, 'u', 0, 0},
    {"c64", 64, 'c', 0, 0},
    {"c128", 128, 'c', 0, 0},
    {"q4_0", 0, 'q', 32, 18},
    {"q4_1", 0, 'q', 32, 20},
    {"q5_0", 0, 'q', 32, 22},
    {"q5_1", 0, 'q', 32, 24},
    {"q8_0", 0, 'q', 32, 34},
    {"q8_1", 0, 'q', 32, 36},
    {"q2_k", 0, 'q', 256, 84},
    {"q3_k", 0, 'q', 256, 110},
    {"q4_k", 0, 'q', 256, 144},
    {"q5_k", 0, 'q', 256, 176},
    {"q6_k", 0, 'q', 256, 210},
    {"iq4_nl", 0, 'q', 32, 18},
#ifndef TN_WITHOUT_STRINGS
    {"string", 8 * sizeof(tn_string), 's', 0, 0},
#else
    {"none", 0, 0, 0, 0},
#endif
    {"u2", 0, 'q', 4, 1},
};

/* An unknown type has the name "none", and 0 bits. */
static inline const tn_dtype_info *tn_dtype_describe(tn_dtype dtype) {
    const size_t count = sizeof tn_dtype_table / sizeof tn_dtype_table[0];
    return &tn_dtype_table[(size_t)dtype < count ? (size_t)dtype : 0];
}

static inline const char *tn_dtype_name(tn_dtype dtype) {
    return tn_dtype_describe(dtype)->name;
}

/* Bytes per element; 0 for the 4-bit types and the block types. */
static inline size_t tn_dtype_size(tn_dtype dtype) {
    return tn_dtype_describe(dtype)->bits / 8U;
}

static inline bool tn_dtype_is_float(tn_dtype dtype) {
    return tn_dtype_describe(dtype)->family == 'f';
}

static inline bool tn_dtype_is_integer(tn_dtype dtype) {
    return tn_dtype_describe(dtype)->family == 'i' || tn_dtype_describe(dtype)->family == 'u';
}

static inline bool tn_dtype_is_block(tn_dtype dtype) {
    return tn_dtype_describe(dtype)->family == 'q';
}

/* Element `index` of integer or bool data, which need not be aligned; 0 for other types. */
static inline int64_t tn_load_integer(tn_dtype dtype, const void *data, size_t index) {
    const tn_dtype_info *type = tn_dtype_describe(dtype);
    const uint8_t *bytes = (const uint8_t *)data;
    uint64_t bits = 0;
    if (type->family != 'i' && type->family != 'u' && type->family != 'b')
        return 0;
    if (type->bits == 4)
        bits = (uint64_t)(bytes[index / 2] >> (index % 2 * 4)) & 15U;
    for (size_t i = 0, size = type->bits / 8U; i < size; i++)
        bits |= (uint64_t)bytes[index * size + i] << (8 * i);
    const uint64_t sign = type->family == 'i' ? (uint64_t)1 << (type->bits - 1) : 0;
    return (int64_t)((bits ^ sign) - sign);
}

#define TN_MAX_RANK 8
#define TN_UNKNOWN (-1)

/* A shape is partial if its rank or a dimension is TN_UNKNOWN, and full otherwise. */
typedef struct tn_shape {
    int32_t rank;
    int64_t dims[TN_MAX_RANK];
} tn_shape;

/* The number of elements; TN_UNKNOWN if the shape is partial, or too large to count. The product
 * of a countable shape's non-zero dimensions is under 2^56. */
static inline int64_t tn_shape_count(const tn_shape *shape) {
    const int64_t limit = (int64_t)1 << 56;
    int64_t count = 1;
    bool empty = false;
    if (shape->rank < 0 || shape->rank > TN_MAX_RANK)
        return TN_UNKNOWN;
    for (int32_t i = 0; i < shape->rank; i++) {
        const int64_t dim = shape->dims[i];
        if (dim == 0)
            empty = true;
        else if (dim < 0 || ((count | dim) >> 28 != 0 && count >= limit / dim))
            return TN_UNKNOWN;
        else
            count *= dim;
    }
    return empty ? 0 : count;
}

/* The size of a tensor's contents; TN_UNKNOWN where tn_shape_count is. */
static inline int64_t tn_shape_bytes(const tn_shape *shape, tn_dtype dtype) {
    const int64_t count = tn_shape_count(shape);
    const tn_dtype_info *type = tn_dtype_describe(dtype);
    if (count > 0 && type->block_elements)
        return count / type->block_elements * type->block_bytes;
    return count < 0 ? TN_UNKNOWN : (count * (type->bits / 4) + 1) / 2;
}

static inline bool tn_shape_equal(const tn_shape *a, const tn_shape *b) {
    if (a->rank != b->rank)
        return false;
    for (int32_t i = 0; i < a->rank; i++)
        if (a->dims[i] != b->dims[i])
            return false;
    return true;
}

/* Whether `shape` has every rank and dimension that `partial` knows. */
static inline bool tn_shape_fits(const tn_shape *shape, const tn_shape *partial) {
    if (partial->rank != TN_UNKNOWN && partial->rank != shape->rank)
        return false;
    for (int32_t i = 0; i < partial->rank; i++)
        if (partial->dims[i] != TN_UNKNOWN && partial->dims[i] != shape->dims[i])
            return false;
    return true;
}

/* real = scale * (stored - zero_point).
 *
 *   per tensor  count is 1.
 *   per axis    block_size is 0, and count is the length of `axis`.
 *   per block   `block_size` neighbours along `axis` share a scale. The scales are laid out as the
 *               value is, with that dimension divided by block_size and rounded up. */
typedef struct tn_quantization {
    const float *scales;
    const void *zero_points; /* `count` integers of zero_point_type; NULL if all are 0 */
    size_t count;
    tn_dtype zero_point_type;
    int32_t axis;
    int32_t block_size;
} tn_quantization;

static inline int32_t tn_zero_point(const tn_quantization *quant, size_t index) {
    if (!quant->zero_points)
        return 0;
    return (int32_t)tn_load_integer(quant->zero_point_type, quant->zero_points, index);
}

/* What a value holds. The two flags combine. */
typedef enum tn_kind {
    TN_KIND_TENSOR = 0,
    TN_KIND_SEQUENCE = 1, /* a list of tensors of one element type */
    TN_KIND_OPTIONAL = 2, /* a tensor that may be absent */
    TN_KIND_OPTIONAL_SEQUENCE = 3,
} tn_kind;

/* What is known of a value apart from its contents. */
typedef struct tn_type {
    tn_dtype dtype;
    tn_kind kind;
    tn_shape shape;
    const tn_quantization *quant; /* NULL unless quantized */
} tn_type;

typedef struct tn_runtime tn_runtime;
typedef struct tn_backend tn_backend;
typedef struct tn_tensor tn_tensor;
typedef struct tn_model tn_model;
typedef struct tn_executable tn_executable;
typedef struct tn_graph tn_graph;
typedef struct tn_node tn_node;
typedef struct tn_value tn_value;

TN_END_DECLS

#endif
