/* Checks of operands that the tensor operators' configure functions share. A list is an integer
 * input of any rank that holds axes, dimensions or indices. */
#ifndef TENON_OPS_OPERANDS_H
#define TENON_OPS_OPERANDS_H

#include "ops/configure.h"

static inline bool tn_shape_has_rank(const tn_shape *shape) {
    return shape->rank >= 0;
}

/* TN_UNKNOWN if it is not known yet. */
static inline int64_t tn_list_length(const tn_value *list) {
    return tn_shape_count(&list->shape);
}

/* An item of a list; TN_UNKNOWN if its contents are not known yet. */
static inline int64_t tn_list_item(const tn_value *list, size_t index) {
    return tn_has_contents(list) ? tn_value_integer(list, index) : TN_UNKNOWN;
}

/* `length` may be TN_UNKNOWN. An absent list passes. */
tn_status tn_check_list(const tn_configure *c, const char *what, const tn_value *list,
                        int64_t length);

/* Refuses negative items. */
tn_status tn_check_sizes(const tn_configure *c, const char *what, const tn_value *list);

/* Sets bit i of `mask` for each axis i in a list whose contents are known. */
tn_status tn_check_axes(const tn_configure *c, const tn_value *axes, int32_t rank, bool may_repeat,
                        unsigned *mask);

/* That integers of the type `to` can hold `largest`. */
tn_status tn_check_index_type(const tn_configure *c, int32_t to, int64_t largest);

/* A shape with no dimension known. `rank` may be TN_UNKNOWN, and may not be beyond the limit. */
tn_status tn_shape_of_rank(const tn_configure *c, int64_t rank, tn_shape *shape);

/* The shape without the axes in `mask`. */
tn_shape tn_shape_without(const tn_shape *shape, unsigned mask);

/* Adds to `shape` what `other` knows. Returns false if they disagree. */
bool tn_shape_merge(tn_shape *shape, const tn_shape *other);

/* Arithmetic on dimensions that may be unknown. These fail on overflow. */
tn_status tn_dims_add(const tn_configure *c, int64_t a, int64_t b, int64_t *sum);
tn_status tn_dims_multiply(const tn_configure *c, int64_t a, int64_t b, int64_t *product);

/* Gives output 0 this shape, and the element type of input 0. */
tn_status tn_set_output_shape(const tn_configure *c, const tn_shape *shape);

/* That inputs `first` onwards are all there, and have one element type. */
tn_status tn_check_alike(const tn_configure *c, size_t first);

#endif
