/* Reads numbers from a FlexBuffer map, which is how custom operators usually keep their options. */
#ifndef TENON_FORMATS_TFLITE_FLEXBUFFER_H
#define TENON_FORMATS_TFLITE_FLEXBUFFER_H

#include "tenon/ops.h"

/* False if the bytes are no map, or it has no number or bool under that key. */
bool tn_flex_number(tn_bytes map, const char *key, double *number);

#endif
