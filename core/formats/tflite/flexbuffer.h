/* Reads numbers from a FlexBuffer map, which is how custom operators usually keep their options. */
#ifndef TENON_FORMATS_TFLITE_FLEXBUFFER_H
#define TENON_FORMATS_TFLITE_FLEXBUFFER_H

#include "tenon/ops.h"

/* False if the bytes are no map, or it has no number or bool under that key. */
bool tn_flex_number(tn_bytes map, const char *key, double *number);

/* The same for a Flex operator, whose options are TensorFlow's NodeDef. Not in firmware. */
bool tn_node_def_number(tn_bytes options, const char *key, double *number);

/* Item `index` of a vector; its `data` is NULL if that is no string. */
tn_bytes tn_flex_text(tn_bytes vector, size_t index);

#endif
