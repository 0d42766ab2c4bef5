#include "ops/configure.h"

const tn_configure_row tn_resize_rows[] = {{0}};
