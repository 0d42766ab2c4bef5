/* What can be told of dimensions that are not known yet. */
#ifndef TENON_PASSES_DIMENSIONS_H
#define TENON_PASSES_DIMENSIONS_H

#include "passes/rewriter.h"

/* Gives each unknown dimension of the node's outputs a symbol, which it shares with the dimension
 * that it copies. The sweep does this for each node before it offers it. */
tn_status tn_track_dimensions(tn_rewriter *r, const tn_node *node, tn_error *err);

/* Whether two dimensions are sure to be equal. Both ranks must be known. */
bool tn_same_dimension(const tn_rewriter *r, const tn_value *a, int32_t a_axis, const tn_value *b,
                       int32_t b_axis);
bool tn_same_shape(const tn_rewriter *r, const tn_value *a, const tn_value *b);

/* One element of a small integer tensor: a number, a dimension of some value, or neither. */
typedef struct tn_term {
    bool known;
    int64_t number;     /* if known; otherwise the axis of `of`, or the element of `arithmetic` */
    const tn_value *of; /* NULL if it is no plain dimension */
    const tn_node *arithmetic; /* the node that made it, if it is neither */
} tn_term;

/* Follows a scalar or a vector back to constants and Shape nodes. False if it is too long, or
 * depends on anything else. */
bool tn_trace_terms(const tn_value *value, tn_term terms[TN_MAX_RANK], size_t *count);

bool tn_term_is_dimension(const tn_rewriter *r, const tn_term *term, const tn_value *value,
                          int32_t axis);

bool tn_same_term(const tn_rewriter *r, const tn_term *a, const tn_term *b);

/* Whether it is a Range of the integers 0, 1, 2 and so on. */
bool tn_counts_from_zero(const tn_node *node);

/* Whether it is a Reshape whose target is the shape of x. */
bool tn_reshapes_to(const tn_rewriter *r, const tn_node *node, const tn_value *x);

/* Whether a Reshape, Squeeze or Unsqueeze suits its input whatever the unknown dimensions are. Any
 * other is also a check, which a rule must keep. */
bool tn_always_fits(const tn_rewriter *r, const tn_node *node);

#endif
