/* The kernels of sampling.def. They work in double, on any float type. */
#ifndef TENON_INTERPRETER_SAMPLING_H
#define TENON_INTERPRETER_SAMPLING_H

#include "interpreter/network/network.h"

tn_status tn_run_dft(const tn_kernel_call *k);
size_t tn_dft_scratch(const tn_kernel_call *k);

tn_status tn_run_determinant(const tn_kernel_call *k);
size_t tn_determinant_scratch(const tn_kernel_call *k);

tn_status tn_run_grid_sample(const tn_kernel_call *k);

/* RoiAlign and RoiPool. */
tn_status tn_run_regions(const tn_kernel_call *k);

tn_status tn_run_suppression(const tn_kernel_call *k);
size_t tn_suppression_scratch(const tn_kernel_call *k);

#endif
