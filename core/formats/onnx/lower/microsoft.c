#include "formats/onnx/node.h"

const tn_onnx_operator tn_onnx_microsoft_operators[] = {{0}};
