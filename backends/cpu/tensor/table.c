/* Element-wise operators, copies, reductions, searches, pooling and resampling. */
#include "cpu/families.h"

extern const tn_cpu_operator TN_ISA(tn_cpu_cumulate_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_elementwise_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_gather_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_grid_sample_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_movement_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_nearest_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_one_hot_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_pad_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_pool_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_range_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_reduce_integers_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_reduce_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_resize_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_roi_align_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_search_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_top_k_operator);
extern const tn_cpu_operator TN_ISA(tn_cpu_update_operator);

const tn_cpu_operator *const TN_ISA(tn_cpu_tensor_family)[] = {
    &TN_ISA(tn_cpu_cumulate_operator),
    &TN_ISA(tn_cpu_elementwise_operator),
    &TN_ISA(tn_cpu_gather_operator),
    &TN_ISA(tn_cpu_grid_sample_operator),
    &TN_ISA(tn_cpu_movement_operator),
    &TN_ISA(tn_cpu_nearest_operator),
    &TN_ISA(tn_cpu_one_hot_operator),
    &TN_ISA(tn_cpu_pad_operator),
    &TN_ISA(tn_cpu_pool_operator),
    &TN_ISA(tn_cpu_range_operator),
    &TN_ISA(tn_cpu_reduce_integers_operator),
    &TN_ISA(tn_cpu_reduce_operator),
    &TN_ISA(tn_cpu_resize_operator),
    &TN_ISA(tn_cpu_roi_align_operator),
    &TN_ISA(tn_cpu_search_operator),
    &TN_ISA(tn_cpu_top_k_operator),
    &TN_ISA(tn_cpu_update_operator),
    NULL,
};
