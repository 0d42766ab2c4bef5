#include "ops/configure.h"

const tn_configure_row tn_reshape_rows[] = {{0}};
