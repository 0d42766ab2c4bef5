#include "formats/tflite/lowering.h"

const tfl_builtin tn_tfl_custom[] = {{0}};

tn_value *tn_tfl_lower_registered(const tfl_operator *op) {
    return tn_tfl_fail(op, TN_ERROR_UNSUPPORTED, "not built yet");
}
