#include "interpreter/kernel.h"

const tn_kernel tn_sampling_kernels[] = {{0}};
