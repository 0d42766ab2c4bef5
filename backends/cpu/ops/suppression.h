/* Greedy non-maximum suppression. Candidates come off a heap, best first, and each is compared with
 * the winners so far, a vector of them at a time. */
#ifndef TENON_CPU_OPS_SUPPRESSION_H
#define TENON_CPU_OPS_SUPPRESSION_H

#include "cpu/engine/plan.h"
#include "cpu/kernels/search.h"

typedef struct tn_cpu_suppression {
    const tn_cpu_search_kernels *kernels;
    const tn_call *call;
    const float *scores;
    size_t count; /* of the boxes; below 2^32 */
    bool has_floor;
    float floor; /* a candidate's score is above this, and no NaN */
    float limit; /* a greater overlap with a winner removes a box */
    size_t most; /* winners */
    tn_cpu_box (*read_box)(const void *boxes, size_t index);
    const void *boxes;
    void *scratch; /* of tn_cpu_suppression_scratch bytes */
} tn_cpu_suppression;

/* A multiple of TN_ALIGNMENT. */
size_t tn_cpu_suppression_scratch(size_t boxes);

/* Lists the winners' indices, best first, in room for every box. Fails only if the run is stopped.
 */
tn_status tn_cpu_suppress(const tn_cpu_suppression *rule, uint32_t *winners, size_t *count,
                          tn_error *err);

/* From two opposite corners. */
tn_cpu_box tn_cpu_box_between(const float corners[4]);

#endif
