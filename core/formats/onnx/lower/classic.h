/* What the lowerings of ai.onnx.ml and of text share. */
#ifndef TENON_ONNX_LOWER_CLASSIC_H
#define TENON_ONNX_LOWER_CLASSIC_H

#include "formats/onnx/formula.h"
#include "formats/onnx/node.h"

/* ---- strings.c ---- */

/* An attribute as a string scalar, and a list as a vector, which is NULL if absent. */
tn_value *tn_onnx_string_scalar(const tn_onnx_node *n, const char *name, const char *fallback);
tn_value *tn_onnx_string_vector(const tn_onnx_node *n, const char *name);

/* ---- features.c ---- */

/* A tensor attribute as a vector; NULL if absent. */
tn_value *tn_onnx_tensor_vector(const tn_onnx_node *n, const char *name);

/* One of two lists, of strings and of ints, whichever is not empty. */
tn_value *tn_onnx_labels(const tn_onnx_node *n, const char *strings, const char *ints);

/* A vector is one row. */
tn_value *tn_onnx_feature_rows(const tn_onnx_node *n, tn_value *x, tn_dtype dtype);

/* ---- predictors.c ---- */

/* Applies the node's post_transform to scores [N, C]. */
tn_value *tn_onnx_transform_scores(const tn_onnx_node *n, tn_value *scores);

/* Sets a classifier's label and scores. One column for two labels is the second's score: its
 * probability if `is_probability`, and otherwise a margin. */
void tn_onnx_classify(tn_onnx_node *n, tn_value *scores, tn_value *labels, bool is_probability);

enum {
    TN_ONNX_NO_TRANSFORM,
    TN_ONNX_SOFTMAX,
    TN_ONNX_LOGISTIC,
    TN_ONNX_SOFTMAX_ZERO,
    TN_ONNX_PROBIT
};

/* ---- forest.c ---- */

/* As TreeEnsemble numbers them. */
typedef enum tn_onnx_branch_mode {
    TN_ONNX_AT_MOST,
    TN_ONNX_LESS,
    TN_ONNX_AT_LEAST,
    TN_ONNX_GREATER,
    TN_ONNX_EQUAL,
    TN_ONNX_UNEQUAL,
    TN_ONNX_MEMBER,
    TN_ONNX_LEAF,
} tn_onnx_branch_mode;

/* Here and among the roots, leaf i is -1 - i. */
typedef struct tn_onnx_branch {
    int64_t mode, feature, yes, no;
    bool missing_is_yes;
    const double *values; /* the threshold, or the members */
    size_t value_count;
} tn_onnx_branch;

typedef struct tn_onnx_weight {
    int64_t leaf, target;
    double weight;
} tn_onnx_weight;

/* As a file gives it: in any order, and unchecked. */
typedef struct tn_onnx_forest {
    int64_t *roots;
    tn_onnx_branch *branches;
    tn_onnx_weight *weights;
    size_t tree_count, branch_count, leaf_count, weight_count;
    int64_t targets;
    tn_reduction kind;
} tn_onnx_forest;

/* The scores [N, targets] of x, in f64 if x is, and otherwise in f32. */
tn_value *tn_onnx_emit_forest(const tn_onnx_node *n, const tn_onnx_forest *forest, tn_value *x);

#endif
