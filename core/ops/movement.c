#include "ops/configure.h"

const tn_configure_row tn_movement_rows[] = {{0}};
