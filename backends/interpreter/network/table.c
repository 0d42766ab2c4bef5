#include "interpreter/kernel.h"

const tn_kernel tn_network_kernels[] = {{0}};
