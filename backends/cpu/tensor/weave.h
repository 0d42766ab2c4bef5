/* Interleaves a few strands of elements, as from colour planes to pixels, and takes them apart. */
#ifndef TENON_CPU_TENSOR_WEAVE_H
#define TENON_CPU_TENSOR_WEAVE_H

#include "cpu/engine/plan.h"
#include "cpu/kernels/portable/vector.h"

#define tn_cpu_weaver_for TN_ISA(tn_cpu_weaver_for)
#define tn_cpu_add_weave TN_ISA(tn_cpu_add_weave)

enum {
    TN_MOST_STRANDS = 8
};

/* Copies `count` elements of each strand, to or from `woven`. Nothing need be aligned. */
typedef void tn_cpu_weaver(char *woven, char *const *strands, size_t count);

/* For elements of `size` bytes. NULL if there is none. */
tn_cpu_weaver *tn_cpu_weaver_for(size_t strands, size_t size, bool unweaves);

/* Adds a step between a value and its `count` strands, which have elements of `size` bytes. */
tn_status tn_cpu_add_weave(tn_cpu_plan *plan, tn_cpu_weaver *weaver, const tn_value *woven,
                           tn_value *const *strands, size_t count, size_t size);

#endif
