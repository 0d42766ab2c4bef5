/* NumPy's .npy format, versions 1 to 3. */
#ifndef TENON_FORMATS_TENSOR_NPY_H
#define TENON_FORMATS_TENSOR_NPY_H

#include "base/platform/platform.h"
#include "tenon/tensor.h"

bool tn_npy_recognize(tn_mapping bytes);

/* Makes a row-major, little-endian tensor of a file's contents, whatever their order there. */
tn_status tn_npy_read(tn_runtime *runtime, tn_mapping bytes, tn_tensor **tensor, tn_error *err);

/* NumPy has no bf16 or 4-bit type, so those are written as f32 and as 8-bit integers. */
tn_status tn_npy_write(tn_heap *heap, const tn_tensor *tensor, const char *path, tn_error *err);

#endif
