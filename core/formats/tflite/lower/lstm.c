#include "formats/tflite/lowering.h"

const tfl_builtin tn_tfl_lstm[] = {{0}};
