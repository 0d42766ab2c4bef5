#include "ops/configure.h"

const tn_configure_row tn_matrix_rows[] = {{0}};
