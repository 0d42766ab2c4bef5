#include "ops/configure.h"

const tn_configure_row tn_sampling_rows[] = {{0}};
