#include "ops/configure.h"

const tn_configure_row tn_reduce_rows[] = {{0}};
