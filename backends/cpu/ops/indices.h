/* The places that the i32 or i64 indices of a gather or a scatter name. */
#ifndef TENON_CPU_OPS_INDICES_H
#define TENON_CPU_OPS_INDICES_H

#include "cpu/ops/move.h"

enum {
    TN_CPU_PLACES = 512 /* that are worked out at a time */
};

/* The indexed value is a list of slabs, each a list of units. A tuple of indices names a unit of a
 * slab, and each batch of slabs has tuples of its own. For the operators on single elements there
 * is one slab, and each index names an element. */
typedef struct tn_cpu_indices {
    const tn_cpu_kernels *kernels;
    const char *data; /* with any alignment */
    bool wide;        /* they are i64 */
    size_t count;
    const int64_t *dims; /* of the indexed value */
    size_t axis, depth;  /* a tuple is for `depth` axes, from `axis` on */
    size_t unit;         /* in bytes */
    size_t tuples;       /* in each batch */
    size_t slab;         /* its size in units */
    size_t slabs_per_batch;
    bool by_element;
    size_t axis_stride; /* these two are for single elements */
    tn_loops loops;     /* over the indexed value, but for the axis */
} tn_cpu_indices;

/* Whether the node's second input has such indices. */
bool tn_cpu_has_usual_indices(const tn_node *node);

/* Leaves `data` for the caller to bind. `element` is the size that units are to be counted in. */
void tn_cpu_describe_indices(const tn_cpu_plan *plan, const tn_node *node, size_t element,
                             tn_cpu_indices *indices);

/* A step's `check`, for arguments that start with a tn_cpu_indices. */
tn_status tn_cpu_check_indices(const void *arguments, const tn_host *host, tn_error *err);

/* Lists the units that `count` tuples name, from tuple `first` on. An index that is out of range
 * counts as 0, and makes the result false. */
bool tn_cpu_list_places(const tn_cpu_indices *indices, size_t first, size_t count, size_t *places);

#endif
