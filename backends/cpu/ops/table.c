/* The backend's operators. */
#include "cpu/engine/engine.h"

#ifdef TN_WITHOUT_TRAINING
#define GRADIENTS(X)
#else
#define GRADIENTS(X) X(filter_gradient) X(pool_gradient)
#endif

/* Each NAME is the tn_cpu_NAME_operator of a file here. A node goes to the first that accepts it.
 */
/* clang-format off */
#define OPERATORS(X) \
    /* Integers and quantized numbers */ \
    X(quantized_chain) \
    X(quantized_unary) \
    X(quantized_binary) \
    X(quantized_concat) \
    X(quantized_pool) \
    X(quantized_reduce) \
    X(quantized_resize) \
    X(quantized_softmax) \
    X(wide_softmax) \
    X(quantize) \
    /* Layers */ \
    X(block_layer) \
    X(layer) \
    X(batched) \
    /* Sequences and norms */ \
    X(softmax) \
    X(norm) \
    X(group_norm) \
    X(lrn) \
    X(attention) \
    X(integer_lstm) \
    X(rotary) \
    X(update_cache) \
    X(recurrent) \
    /* Tensors */ \
    X(view) \
    X(elementwise) \
    X(movement) \
    X(pad) \
    X(nearest) \
    X(gather) \
    X(scatter) \
    X(update) \
    X(one_hot) \
    X(triangle) \
    X(reverse_sequence) \
    X(reduce) \
    X(reduce_integers) \
    X(cumulate) \
    X(range) \
    X(arg_reduce) \
    X(top_k) \
    X(non_zero) \
    X(unique) \
    X(pool) \
    X(indexed_pool) \
    X(resize) \
    X(exact_resize) \
    X(grid_sample) \
    X(roi_align) \
    X(suppression) \
    X(detect) \
    X(dft) \
    X(f64_softmax) \
    X(trees) \
    GRADIENTS(X) \
    /* end of the list */
/* clang-format on */

#define DECLARE(name) extern const tn_cpu_operator tn_cpu_##name##_operator;
#define LIST(name) &tn_cpu_##name##_operator,

OPERATORS(DECLARE)

static const tn_cpu_operator *const operators[] = {OPERATORS(LIST)};

static bool takes(const tn_cpu_operator *kind, const tn_node *node) {
    return (kind->op == node->op || kind->op == TN_OP_NONE) && kind->accepts(node);
}

const tn_cpu_operator *tn_cpu_find_operator(const tn_node *node) {
    for (size_t i = 0; i < TN_LENGTH(operators); i++)
        if (takes(operators[i], node))
            return operators[i];
    return NULL;
}
