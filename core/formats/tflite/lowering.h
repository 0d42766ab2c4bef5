/* For the files that lower a family of the file's operators to ours.
 *
 * Reading an option or an input through these functions records it as consumed. An operator that
 * holds anything else when its lowering returns is refused. */
#ifndef TENON_FORMATS_TFLITE_LOWERING_H
#define TENON_FORMATS_TFLITE_LOWERING_H

#include "formats/tflite/reader.h"

/* A bit for each slot of the options, and for each input. The last stands for all later inputs. */
typedef struct tfl_consumed {
    uint32_t options;
    uint64_t inputs;
} tfl_consumed;

typedef struct tfl_operator {
    tn_emitter *e;
    tfl_scope *scope;
    const char *kind; /* as in "CONV_2D" */
    int32_t variant;  /* from its row */
    tn_flat_table table, options;
    tn_flat_vector inputs, outputs;
    tfl_consumed *consumed;
} tfl_operator;

/* A lowering returns the operator's first output, or NULL if it has set that itself or has none.
 * `variant` lets one function serve several rows. A family's table ends with a row of zeros. */
typedef struct tfl_builtin {
    int16_t code;
    int16_t variant;
    const char *name; /* in the schema, or of a custom operator */
    tn_value *(*lower)(const tfl_operator *op);
} tfl_builtin;

#define TFL_BUILTIN(code, NAME, lower, variant)                                                    \
    { code, variant, #NAME, TN_BUILD_HAS_TFLITE_OPERATOR(#NAME) ? (lower) : NULL }

extern const tfl_builtin tn_tfl_elementwise[], tn_tfl_movement[], tn_tfl_slicing[],
    tn_tfl_indexing[], tn_tfl_reductions[], tn_tfl_network[], tn_tfl_recurrent[], tn_tfl_lstm[],
    tn_tfl_sampling[], tn_tfl_control[], tn_tfl_circle[], tn_tfl_custom[];

/* Firmware does without these. */
extern const tfl_builtin tn_tfl_stablehlo[], tn_tfl_lists[], tn_tfl_transforms[], tn_tfl_tables[];

/* For the table of StableHLO. */
tn_value *tn_tfl_lower_random_bits(const tfl_operator *op);
tn_value *tn_tfl_lower_sort(const tfl_operator *op);
tn_value *tn_tfl_lower_compare(const tfl_operator *op);

/* Lowers a custom operator that the application registered. */
tn_value *tn_tfl_lower_registered(const tfl_operator *op);

/* A number from a custom operator's FlexBuffer. A fallback of NaN means that it is required. */
double tn_tfl_custom_option(const tfl_operator *op, const char *key, double fallback);

/* Records a failure that names the operator, and returns the placeholder. */
tn_value *tn_tfl_fail(const tfl_operator *op, tn_status code, const char *format, ...) TN_PRINTF(3);

/* Fails with the first option, input or other field that was not consumed. */
void tn_tfl_refuse_the_rest(const tfl_operator *op);

/* ---- Options, by slot ---- */

/* Consumes an option that cannot change the result. */
static inline void tn_tfl_dismiss(const tfl_operator *op, uint32_t slot) {
    op->consumed->options |= 1U << slot;
}

int64_t tn_tfl_option(const tfl_operator *op, uint32_t slot, tn_dtype type, int32_t fallback);

static inline int64_t tn_tfl_int(const tfl_operator *op, uint32_t slot, int32_t fallback) {
    return tn_tfl_option(op, slot, TN_I32, fallback);
}

/* An enum or a bool. */
static inline int32_t tn_tfl_byte(const tfl_operator *op, uint32_t slot) {
    return (int32_t)tn_tfl_option(op, slot, TN_I8, 0);
}

static inline float tn_tfl_float(const tfl_operator *op, uint32_t slot) {
    tn_tfl_dismiss(op, slot);
    return tn_flat_float(op->options, slot, 0);
}

static inline tn_flat_vector tn_tfl_list(const tfl_operator *op, uint32_t slot, tn_dtype type) {
    tn_tfl_dismiss(op, slot);
    return tn_flat_list(op->options, slot, type);
}

static inline const char *tn_tfl_text(const tfl_operator *op, uint32_t slot) {
    tn_tfl_dismiss(op, slot);
    return tn_flat_string(op->options, slot);
}

/* Consumes `asymmetric_quantize_inputs`: a backend that rounds the input does so its own way. */
static inline void tn_tfl_dismiss_hybrid_mode(const tfl_operator *op, uint32_t slot) {
    tn_tfl_dismiss(op, slot);
}

enum {
    FUSED_NONE,
    FUSED_RELU,
    FUSED_RELU1,
    FUSED_RELU6,
    FUSED_TANH
};

/* The fused activation in that slot as an attribute, where it can be one. Pass the node's result
 * to tn_tfl_finish_activation, which adds those that cannot. */
tn_activation tn_tfl_activation(const tfl_operator *op, uint32_t slot);
tn_value *tn_tfl_finish_activation(const tfl_operator *op, uint32_t slot, tn_value *x);

/* The fused activation as a node of its own. */
tn_value *tn_tfl_activate(const tfl_operator *op, uint32_t slot, tn_value *x);

/* ---- Operands, by position ---- */

/* The index of an input's tensor; -1 if it is absent. */
int64_t tn_tfl_input_tensor(const tfl_operator *op, size_t index);

/* Consumes an input that cannot change the result. */
static inline void tn_tfl_dismiss_input(const tfl_operator *op, size_t index) {
    tn_tfl_input_tensor(op, index);
}

tn_value *tn_tfl_input(const tfl_operator *op, size_t index);

/* All of them, of which there must be at least one; NULL on failure. */
tn_value **tn_tfl_inputs(const tfl_operator *op);

/* NULL if the input is absent, or is a constant with no elements. */
tn_value *tn_tfl_optional(const tfl_operator *op, size_t index);

/* An input as the weights of float arithmetic. */
tn_value *tn_tfl_hybrid_weights(const tfl_operator *op, tn_value *weights);

/* An input, which may be NULL, as the weights to multiply `x` by. */
tn_value *tn_tfl_weights(const tfl_operator *op, tn_value *weights, const tn_value *x);

/* An input's inferred shape, with the file's word for what is not known. For the few things that
 * must be settled on import: ranks, channels, and the lengths of lists. */
tn_shape tn_tfl_input_shape(const tfl_operator *op, size_t index);

/* How many elements an input has that lists axes or the like: at most `most`. */
size_t tn_tfl_list_length(const tfl_operator *op, size_t index, size_t most);

/* Room for the values of `count` operands until the import ends; NULL on failure. */
void *tn_tfl_scratch(const tfl_operator *op, size_t count, size_t item_size);

/* An output's type, to declare to the node that computes it. */
tn_type tn_tfl_output_type(const tfl_operator *op, size_t index);
tn_dtype tn_tfl_output_dtype(const tfl_operator *op, size_t index);

/* Gives a value the output's name and, without changing its bytes, the output's quantization. */
void tn_tfl_set_output(const tfl_operator *op, size_t index, tn_value *value);

/* Replaces the contents of an input, if it is a variable. */
void tn_tfl_update_input(const tfl_operator *op, size_t index, tn_value *value);

/* Adds the node that computes the first output, declaring its type. */
tn_value *tn_tfl_result(const tfl_operator *op, tn_op code, const void *attrs,
                        tn_value *const *inputs, size_t count);
#define TFL_RESULT(op, OP, attrs, ...)                                                             \
    tn_tfl_result(op, TN_OP_##OP, attrs, TN_LIST(tn_value *, __VA_ARGS__))

/* ---- Pieces of formulas ---- */

/* An i64 vector, shared with a recent one if they are equal. */
tn_value *tn_tfl_ints(tn_emitter *e, const int64_t *items, size_t count);
#define TFL_INTS(e, ...) tn_tfl_ints(e, TN_LIST(int64_t, __VA_ARGS__))

/* These add no node if there is nothing to change. `quant` may be NULL, and is borrowed. */
tn_value *tn_tfl_relabel(tn_emitter *e, tn_value *x, const tn_quantization *quant);
tn_value *tn_tfl_cast(tn_emitter *e, tn_value *x, tn_dtype dtype);
tn_value *tn_tfl_real(tn_emitter *e, tn_value *x); /* as f32, dequantized if need be */

/* Element `index` of a list of integers, as an i64 scalar. */
tn_value *tn_tfl_element(tn_emitter *e, tn_value *list, int64_t index);

/* The length of an axis, as an i64 scalar. */
tn_value *tn_tfl_length(tn_emitter *e, tn_value *x, int64_t axis);

/* Indices `start` to `end` of an axis. */
tn_value *tn_tfl_slice(tn_emitter *e, tn_value *x, int64_t axis, int64_t start, int64_t end);

tn_value *tn_tfl_unsqueeze(tn_emitter *e, tn_value *x, int64_t axis);

/* `x` with `count` more axes of length 1 at its end. */
tn_value *tn_tfl_append_axes(tn_emitter *e, tn_value *x, int32_t count);

/* 0, 1, 2 and so on below a scalar, as i64. */
tn_value *tn_tfl_count_to(tn_emitter *e, tn_value *limit);

/* A bool matrix that is true on its diagonal. The lengths are scalars. */
tn_value *tn_tfl_diagonal(tn_emitter *e, tn_value *rows, tn_value *columns);

/* Combines x with a number of x's type. */
tn_value *tn_tfl_by_number(tn_emitter *e, tn_op code, tn_value *x, double number);
#define TFL_BY_NUMBER(e, OP, x, number) tn_tfl_by_number(e, TN_OP_##OP, x, number)

/* Spreads the elements of a negative axis `dilation` apart, with `gap` between. Both are scalars.
 */
tn_value *tn_tfl_dilate(tn_emitter *e, tn_value *x, int32_t axis, tn_value *dilation,
                        tn_value *gap);

/* Reduces each window along one axis. `window` is its size, stride and dilation, as i64 scalars. */
tn_value *tn_tfl_reduce_windows(tn_emitter *e, tn_value *x, int32_t axis, tn_reduction kind,
                                tn_value *const window[3]);

/* A tensor of one number. */
tn_value *tn_tfl_fill(tn_emitter *e, tn_dtype dtype, double number, tn_value *shape);

#endif
