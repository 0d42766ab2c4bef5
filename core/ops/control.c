#include "ops/configure.h"

const tn_configure_row tn_control_rows[] = {{0}};
