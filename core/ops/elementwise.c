#include "ops/configure.h"

const tn_configure_row tn_elementwise_rows[] = {{0}};
