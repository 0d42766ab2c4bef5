#include "ops/configure.h"

const tn_configure_row tn_window_rows[] = {{0}};
