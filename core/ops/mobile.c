#include "ops/configure.h"

const tn_configure_row tn_mobile_rows[] = {{0}};
