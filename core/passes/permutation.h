/* Orders of axes, as Transpose takes them: output axis i is input axis `axes[i]`. */
#ifndef TENON_PASSES_PERMUTATION_H
#define TENON_PASSES_PERMUTATION_H

#include "passes/rewriter.h"

/* The axes beyond the rank are 0. */
typedef struct tn_permutation {
    int32_t rank;
    int8_t axes[TN_MAX_RANK];
} tn_permutation;

tn_permutation tn_permutation_identity(int32_t rank);
tn_permutation tn_permutation_inverse(const tn_permutation *order);
tn_permutation tn_permutation_then(const tn_permutation *first, const tn_permutation *second);

/* The identity, but for two neighbouring axes: `axis` and the next. */
tn_permutation tn_permutation_swap(int32_t rank, int32_t axis);

bool tn_permutation_equal(const tn_permutation *a, const tn_permutation *b);
bool tn_permutation_is_identity(const tn_permutation *order);

/* The input axes that this set of output axes comes from. */
unsigned tn_permutation_source_axes(const tn_permutation *order, unsigned axes);

tn_shape tn_permute_shape(const tn_shape *shape, const tn_permutation *order);

/* Whether it leaves the elements of a tensor of this shape where they are. */
bool tn_moves_only_ones(const tn_shape *shape, const tn_permutation *order);

/* The order in which each output axis comes from the place that its key has among the keys. */
tn_permutation tn_permutation_of_keys(const int32_t *keys, int32_t rank);

/* Finds the order that makes Reshape(Transpose(source, order)) a Transpose of a Reshape. */
bool tn_permutation_past_reshape(const tn_shape *source, const tn_permutation *order,
                                 const tn_shape *reshaped, tn_permutation *after);

/* Finds the one transpose that does the work of two with a reshape between them, by splitting the
 * source's axes into pieces that the reshape leaves whole. */
bool tn_permutation_across_reshape(const tn_shape *source, const tn_permutation *first,
                                   const tn_shape *reshaped, const tn_permutation *second,
                                   tn_shape *split, tn_permutation *both);

/* False unless the node is a Transpose with a known order that keeps its input's quantization. */
bool tn_read_permutation(const tn_node *node, tn_permutation *order);

/* The input of such a Transpose, if one made this value; otherwise NULL. */
tn_value *tn_untransposed(const tn_value *value, tn_permutation *order);

/* Joins it to a Transpose that made x, and emits nothing for the identity. */
tn_value *tn_emit_transpose(tn_rewriter *r, tn_value *x, const tn_permutation *order);

#endif
