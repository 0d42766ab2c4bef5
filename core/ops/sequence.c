#include "ops/configure.h"

const tn_configure_row tn_sequence_rows[] = {{0}};
