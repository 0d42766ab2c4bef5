#include "interpreter/kernel.h"

const tn_kernel tn_quantized_kernels[] = {{0}};
