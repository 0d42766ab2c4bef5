/* What a lowering sees: one ONNX node, with its operands and attributes. It emits Tenon's nodes and
 * fills `out`. It may rely on the ranks of its operands, but on no dimension that is not a
 * constant's, since a model can be compiled for other shapes than it declares.
 *
 * Reading an attribute or an optional input through these functions records it as consumed. A node
 * that holds anything else when its lowering returns is refused. */
#ifndef TENON_ONNX_NODE_H
#define TENON_ONNX_NODE_H

#include "formats/onnx/reader.h"

/* `in` and `out` have at least this many entries, so that optional operands need no count. */
#define TN_ONNX_OPERANDS 12

/* A bit for each of a node's attributes and inputs. The last input bit stands for all later ones.
 */
typedef struct tn_onnx_consumed {
    uint64_t attributes, inputs;
} tn_onnx_consumed;

struct tn_onnx_node {
    tn_emitter *e;
    tn_onnx_reader *reader;
    tn_onnx_scope *scope;
    tn_proto proto;
    int64_t opset;
    int variant, flags; /* from the operator's row */
    tn_value **in;      /* NULL where absent. Only the row's required inputs count as consumed */
    tn_value **out;
    size_t input_count, output_count;
    tn_onnx_consumed *consumed;
    /* The narrow types of the first operands; NULL for any other type. */
    const tn_onnx_narrow *narrow_in[TN_ONNX_OPERANDS], *narrow_out[TN_ONNX_OPERANDS];
};

enum {
    /* The inputs keep the quantization that they were made with. Without either flag they lose it,
     * since to ONNX a quantized tensor is plain integers. */
    TN_ONNX_SEES_QUANTIZATION = 1,
    /* They keep it if it is per tensor: the operator only moves elements. */
    TN_ONNX_MOVES = 2,
    /* Inputs of a narrow type come as their numbers. Without this flag or the next they are
     * refused. */
    TN_ONNX_DECODES = 4,
    /* They come as their codes, and the result has the type of the first. */
    TN_ONNX_KEEPS_CODES = 8,
};

/* A family's table ends with a row of zeros. */
struct tn_onnx_operator {
    const char *name;
    void (*lower)(tn_onnx_node *n);
    uint8_t required_inputs;
    uint16_t variant; /* tells apart the operators that share a function; often a tn_op */
    uint8_t flags;
};

extern const tn_onnx_operator tn_onnx_elementwise_operators[], tn_onnx_shape_operators[],
    tn_onnx_index_operators[], tn_onnx_reduce_operators[], tn_onnx_window_operators[],
    tn_onnx_matrix_operators[], tn_onnx_norm_operators[], tn_onnx_image_operators[],
    tn_onnx_signal_operators[], tn_onnx_recurrent_operators[], tn_onnx_attention_operators[],
    tn_onnx_quantized_operators[], tn_onnx_control_operators[], tn_onnx_random_operators[],
    tn_onnx_text_operators[], tn_onnx_patch_operators[], tn_onnx_microsoft_operators[],
    tn_onnx_microsoft_attention_operators[], tn_onnx_microsoft_quantized_operators[],
    tn_onnx_activation_operators[], tn_onnx_logarithm_operators[], tn_onnx_packing_operators[],
    tn_onnx_block_weight_operators[], tn_onnx_expert_operators[], tn_onnx_preview_operators[];

/* Firmware does without these. */
extern const tn_onnx_operator tn_onnx_string_operators[], tn_onnx_microsoft_string_operators[],
    tn_onnx_feature_operators[], tn_onnx_predictor_operators[], tn_onnx_tree_operators[],
    tn_onnx_optimizer_operators[];

/* Lowers the node as the operator of this name in the default domain. */
void tn_onnx_lower_as(tn_onnx_node *n, const char *name);

/* These fail in the node's name, as TN_ERROR_MODEL and TN_ERROR_UNSUPPORTED. */
tn_value *tn_onnx_invalid(const tn_onnx_node *n, const char *format, ...) TN_PRINTF(2);
tn_value *tn_onnx_unsupported(const tn_onnx_node *n, const char *format, ...) TN_PRINTF(2);

/* Input `index`, which must be there. */
tn_value *tn_onnx_required(const tn_onnx_node *n, size_t index);

/* Input `index`, or NULL. */
tn_value *tn_onnx_optional(const tn_onnx_node *n, size_t index);

/* Consumes the first `count` inputs, and gives `in`. */
tn_value **tn_onnx_inputs(const tn_onnx_node *n, size_t count);

/* Fails with the first attribute or input that was not consumed. */
void tn_onnx_refuse_the_rest(const tn_onnx_node *n);

/* Whether the node names that output. */
bool tn_onnx_wants(const tn_onnx_node *n, size_t index);

/* For a lowering that cannot do without a rank. Fails, and gives 0, if it is not known. */
int32_t tn_onnx_rank(const tn_onnx_node *n, const tn_value *value);

/* ---- Attributes ---- */

/* The AttributeProto, after following any reference to a function's caller. It may be absent. */
tn_proto tn_onnx_attribute(const tn_onnx_node *n, const char *name);

/* Consumes attributes that cannot change the result. The names are separated by commas. */
void tn_onnx_dismiss(const tn_onnx_node *n, const char *names);

/* Refuses an int attribute unless it has the value that changes nothing. */
void tn_onnx_allow_default(const tn_onnx_node *n, const char *name, int64_t usual);

/* Consumes those that the function which the node calls declares, whether it uses them or not. */
void tn_onnx_dismiss_declared(const tn_onnx_node *n, tn_proto function);

/* This alone does not consume it. */
bool tn_onnx_has(const tn_onnx_node *n, const char *name);

/* These fail if the attribute holds another type. */
int64_t tn_onnx_int(const tn_onnx_node *n, const char *name, int64_t fallback);
bool tn_onnx_flag(const tn_onnx_node *n, const char *name, bool fallback);
float tn_onnx_float(const tn_onnx_node *n, const char *name, float fallback);
tn_dtype tn_onnx_dtype_attribute(const tn_onnx_node *n, const char *name, tn_dtype fallback);

/* If the attribute names a narrow type, or is absent and `fallback` is one. Otherwise NULL. */
const tn_onnx_narrow *tn_onnx_narrow_attribute(const tn_onnx_node *n, const char *name,
                                               const tn_onnx_narrow *fallback);

/* By the attributes `saturate` and `round_mode`. */
tn_onnx_rounding tn_onnx_read_rounding(const tn_onnx_node *n);

/* An int within the range of axes, so that arithmetic on it cannot overflow. */
int64_t tn_onnx_axis(const tn_onnx_node *n, const char *name, int64_t fallback);

/* A required int from 1 to INT32_MAX; 1 after a failure. */
int64_t tn_onnx_size(const tn_onnx_node *n, const char *name);

/* Empty if absent. */
tn_ints tn_onnx_ints(const tn_onnx_node *n, const char *name);

/* A list as an i64 or an f32 vector; NULL if absent. */
tn_value *tn_onnx_int_vector(const tn_onnx_node *n, const char *name);
tn_value *tn_onnx_float_vector(const tn_onnx_node *n, const char *name);

/* The place of a string among `choices`, which are separated by commas. The first is the default.
 */
int32_t tn_onnx_choice(const tn_onnx_node *n, const char *name, const char *choices);

/* A vector that later opsets take as input `index`, and earlier ones as an attribute of ints; NULL
 * if there is neither. */
tn_value *tn_onnx_list(const tn_onnx_node *n, size_t index, const char *name);

#endif
