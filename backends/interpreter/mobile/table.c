#include "interpreter/kernel.h"

const tn_kernel tn_mobile_kernels[] = {{0}};
