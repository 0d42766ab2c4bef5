#include "interpreter/mobile/mobile.h"

#define TN_KERNEL_IS_WANTED(flags) true

const tn_kernel tn_mobile_kernels[] = {
    TN_KERNEL(INTEGER_LSTM, TN_KERNEL_QUANTIZED, NULL, tn_run_integer_lstm,
              tn_integer_lstm_scratch),
    TN_KERNEL(INTEGER_LSTM_CELL, TN_KERNEL_QUANTIZED, NULL, tn_run_integer_lstm_cell, NULL),
    TN_KERNEL(INTEGER_SVDF, TN_KERNEL_QUANTIZED, NULL, tn_run_integer_svdf, NULL),
    TN_KERNEL(SELECT_BOXES, 0, NULL, tn_run_select_boxes, tn_select_boxes_scratch),
    TN_KERNEL(DETECT, 0, NULL, tn_run_detect, tn_detect_scratch),
    TN_KERNEL(HASH_SIGNS, 0, NULL, tn_run_hash_signs, tn_hash_signs_scratch),
    TN_KERNEL(PHILOX, 0, NULL, tn_run_philox, NULL),
    TN_KERNEL(MULTINOMIAL, 0, NULL, tn_run_multinomial, tn_multinomial_scratch),
    {0},
};
