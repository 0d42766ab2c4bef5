#include "ops/configure.h"

const tn_configure_row tn_norm_rows[] = {{0}};
