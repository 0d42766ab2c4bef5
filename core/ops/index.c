#include "ops/configure.h"

const tn_configure_row tn_index_rows[] = {{0}};
