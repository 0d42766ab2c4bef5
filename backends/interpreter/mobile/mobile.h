/* The kernels of the fused mobile operators. */
#ifndef TENON_INTERPRETER_MOBILE_H
#define TENON_INTERPRETER_MOBILE_H

#include "interpreter/kernel.h"

tn_status tn_run_integer_lstm(const tn_kernel_call *k);
size_t tn_integer_lstm_scratch(const tn_kernel_call *k);
tn_status tn_run_integer_lstm_cell(const tn_kernel_call *k);
tn_status tn_run_integer_svdf(const tn_kernel_call *k);

tn_status tn_run_select_boxes(const tn_kernel_call *k);
size_t tn_select_boxes_scratch(const tn_kernel_call *k);
tn_status tn_run_detect(const tn_kernel_call *k);
size_t tn_detect_scratch(const tn_kernel_call *k);

tn_status tn_run_hash_signs(const tn_kernel_call *k);
size_t tn_hash_signs_scratch(const tn_kernel_call *k);

tn_status tn_run_philox(const tn_kernel_call *k);
tn_status tn_run_multinomial(const tn_kernel_call *k);
size_t tn_multinomial_scratch(const tn_kernel_call *k);

#endif
