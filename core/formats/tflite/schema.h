/* The slots of the tables that TFLite and Circle files share. An operator's options are described
 * where it is lowered. */
#ifndef TENON_FORMATS_TFLITE_SCHEMA_H
#define TENON_FORMATS_TFLITE_SCHEMA_H

enum {
    MODEL_OPERATOR_CODES = 1,
    MODEL_SUBGRAPHS = 2,
    MODEL_DESCRIPTION = 3,
    MODEL_BUFFERS = 4,
    MODEL_METADATA = 6,
    MODEL_SIGNATURES = 7,
};
enum {
    CODE_SMALL = 0,
    CODE_CUSTOM_NAME = 1,
    CODE_LARGE = 3
};
enum {
    BUFFER_DATA,
    BUFFER_OFFSET /* its size is in the next slot */
};
enum {
    METADATA_NAME,
    METADATA_BUFFER
};
enum {
    SIGNATURE_INPUTS,
    SIGNATURE_OUTPUTS,
    SIGNATURE_KEY,
    SIGNATURE_SUBGRAPH = 4
};
enum {
    PORT_NAME,
    PORT_TENSOR
};
enum {
    SUBGRAPH_TENSORS,
    SUBGRAPH_INPUTS,
    SUBGRAPH_OUTPUTS,
    SUBGRAPH_OPERATORS,
    SUBGRAPH_NAME,
    SUBGRAPH_CHANNELS_FIRST /* in Circle only */
};

enum {
    OPERATOR_CODE = 0,
    OPERATOR_INPUTS = 1,
    OPERATOR_OUTPUTS = 2,
    OPERATOR_OPTIONS = 4,
    OPERATOR_CUSTOM_OPTIONS = 5,
    OPERATOR_INTERMEDIATES = 8,
    OPERATOR_CUSTOM_OPTIONS_OFFSET = 9, /* their size is in the next slot */
    OPERATOR_LATER_OPTIONS = 12,
    OPERATOR_SLOTS = 14,
};

enum {
    TENSOR_SHAPE,
    TENSOR_TYPE,
    TENSOR_BUFFER,
    TENSOR_NAME,
    TENSOR_QUANTIZATION,
    TENSOR_IS_VARIABLE,
    TENSOR_SPARSITY,
    TENSOR_SHAPE_SIGNATURE,
    TENSOR_HAS_RANK,
    TENSOR_ITEMS,            /* of a list: a table whose type is in the same slot as a tensor's */
    TENSOR_STORED_OTHERWISE, /* TFLite: a u32 external buffer. Circle: an i8 compression. */
    TENSOR_SLOTS,
};

enum {
    QUANTIZATION_SCALES = 2,
    QUANTIZATION_ZERO_POINTS,
    QUANTIZATION_DETAILS_KIND,
    QUANTIZATION_DETAILS,
    QUANTIZATION_AXIS,
    QUANTIZATION_SLOTS,
};
enum {
    BLOCKWISE_SCALES,
    BLOCKWISE_ZERO_POINTS,
    BLOCKWISE_SIZE,
    BLOCKWISE_SHAPE,
    BLOCKWISE_SLOTS
};
enum {
    MX_AXIS
};
enum {
    SPARSITY_ORDER,
    SPARSITY_BLOCK_MAP,
    SPARSITY_LEVELS
};
/* Each of the two lists is a union, whose kind is in the slot before it. */
enum {
    LEVEL_IS_SPARSE,
    LEVEL_DENSE_SIZE,
    LEVEL_SEGMENTS = 3,
    LEVEL_INDICES = 5
};

/* The element types that need more than a tn_dtype. */
enum {
    TYPE_MXINT8 = -7,
    TYPE_MXFP4 = -6,
    TYPE_GGML_Q8_1 = -5,
    TYPE_GGML_Q8_0 = -4,
    TYPE_GGML_Q4_1 = -3,
    TYPE_GGML_Q4_0 = -2,
    TYPE_RESOURCE = 13,
    TYPE_LIST = 14,
    TYPE_INT2 = 19
};

enum {
    BUILTIN_CIRCLE_ATTENTION = -9,
    BUILTIN_CUSTOM = 32
};

#endif
