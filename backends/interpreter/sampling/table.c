#include "interpreter/sampling/sampling.h"

#define TN_KERNEL_IS_WANTED(flags) TN_BUILD_FLOAT

const tn_kernel tn_sampling_kernels[] = {
    TN_KERNEL(DFT, TN_KERNEL_WIDENS, NULL, tn_run_dft, tn_dft_scratch),
    TN_KERNEL(DETERMINANT, TN_KERNEL_WIDENS, NULL, tn_run_determinant, tn_determinant_scratch),
    TN_KERNEL(GRID_SAMPLE, TN_KERNEL_WIDENS, NULL, tn_run_grid_sample, NULL),
    TN_KERNEL(ROI_ALIGN, TN_KERNEL_WIDENS, NULL, tn_run_regions, NULL),
    TN_KERNEL(ROI_POOL, TN_KERNEL_WIDENS, NULL, tn_run_regions, NULL),
    TN_KERNEL(NON_MAX_SUPPRESSION, TN_KERNEL_WIDENS, NULL, tn_run_suppression,
              tn_suppression_scratch),

    {0},
};
