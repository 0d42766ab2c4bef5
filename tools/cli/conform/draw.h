/* Drawing a random graph. A recipe is followed several times over with one `fixed` seed and
 * different `varying` ones, which gives the same graph and constants at different input shapes. So
 * how often a recipe draws from `fixed` must not depend on what it drew from `varying`. */
#ifndef TENON_CLI_CONFORM_DRAW_H
#define TENON_CLI_CONFORM_DRAW_H

#include "elements.h"

enum {
    CONFORM_FLAVORS = 12,
    CONFORM_MOST_INPUTS = 8,
    CONFORM_MOST_SCALES = 1024
};

/* A number format. */
typedef struct conform_flavor {
    const char *name;
    tn_dtype dtype;
    bool quantized;
    tn_rounding rounding;
    tn_dtype weights; /* quantized, unless it is `dtype` and that is not */
} conform_flavor;

extern const conform_flavor conform_flavors[CONFORM_FLAVORS];

typedef struct conform_draw {
    tn_runtime *runtime;
    tn_builder *builder;
    const conform_flavor *flavor;
    tn_op op;
    uint64_t fixed, varying;
    bool reshapes; /* the graph should have free lengths */
    bool grown;    /* they are beyond their usual range, so that the shape is surely a new one */
    bool empty;    /* free lengths may be 0 */
    const tn_shape *declared; /* the inputs' shapes in the model; NULL for their actual ones */
    tn_tensor *inputs[CONFORM_MOST_INPUTS];
    size_t input_count;
} conform_draw;

/* From the fixed seed. Both bounds are included. */
int64_t draw_between(conform_draw *d, int64_t low, int64_t high);
bool draw_chance(conform_draw *d, int one_in);
/* Often just beside a vector's width. */
int64_t draw_channels(conform_draw *d);

/* From the varying seed: at least `least`, and up to `spread` more. */
int64_t draw_free_length(conform_draw *d, int64_t least, int64_t spread);

/* Free lengths, but for a last one that is fixed. */
tn_shape draw_shape(conform_draw *d, int32_t least_rank, int32_t most_rank);

/* Real numbers between the bounds. Quantized tensors use their whole range if `low` is negative. */
typedef struct conform_range {
    double low, high;
} conform_range;

#define ANY_NUMBER ((conform_range){-4, 4})

/* These add to the graph, in the flavor's type. */
const tn_value *draw_input(conform_draw *d, const tn_shape *shape, conform_range range);
const tn_value *draw_constant(conform_draw *d, const tn_shape *shape, conform_range range);
const tn_value *draw_weights(conform_draw *d, const tn_shape *shape, int32_t output_axis);
const tn_value *draw_bias(conform_draw *d, const tn_value *x, const tn_value *weights,
                          int64_t count);

/* An input with the type and quantization of another value, and one of a plain type. */
const tn_value *draw_input_like(conform_draw *d, const tn_value *model, const tn_shape *shape);
const tn_value *draw_plain_input(conform_draw *d, tn_dtype dtype, const tn_shape *shape,
                                 conform_range range);

const tn_value *draw_ints(conform_draw *d, const tn_shape *shape, const int64_t *numbers);
#define INTS(d, ...)                                                                               \
    draw_ints(d, &(tn_shape){1, {LENGTH(((int64_t[]){__VA_ARGS__}))}}, (int64_t[]){__VA_ARGS__})

/* Adds a node. In a quantized flavor, a `spread` that is not 0 gives its first output a scale of
 * its own, for real numbers up to about that size. With 0 the type is left to inference. */
const tn_value *draw_node(conform_draw *d, tn_op op, const void *attrs, double spread,
                          const tn_value *const *inputs, size_t input_count);
#define NODE(d, op, attrs, spread, ...)                                                            \
    draw_node(d, op, attrs, spread, (const tn_value *[]){__VA_ARGS__},                             \
              LENGTH(((const tn_value *[]){__VA_ARGS__})))

/* As that, with any number of outputs, the first of type `first` if that is not NULL. */
const tn_value *draw_node_as(conform_draw *d, tn_op op, const void *attrs, const tn_type *first,
                             size_t output_count, const tn_value *const *inputs,
                             size_t input_count);

/* Whether the recipe for this operator draws weights, without which a hybrid flavor is plain f32.
 */
static inline bool conform_has_weights(tn_op op) {
    return op == TN_OP_CONV || op == TN_OP_CONV_TRANSPOSE || op == TN_OP_MAT_MUL ||
           op == TN_OP_LSTM || op == TN_OP_GRU || op == TN_OP_RNN;
}

/* A recipe returns an output of its last node, whose outputs all become the graph's. */
typedef const tn_value *conform_recipe(conform_draw *d);

typedef struct conform_row {
    tn_op op;
    conform_recipe *recipe;
    const char *name; /* for a graph of several operators */
} conform_row;

/* Each ends with a row of zeros. */
extern const conform_row conform_tensor_rows[], conform_layer_rows[], conform_special_rows[];

#endif
