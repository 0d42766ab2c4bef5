#include "interpreter/kernel.h"

const tn_kernel tn_tensor_kernels[] = {{0}};
