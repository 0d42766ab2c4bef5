#include "ops/configure.h"

const tn_configure_row tn_recurrent_rows[] = {{0}};
