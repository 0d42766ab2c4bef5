/* NumPy's strings, which are padded with zeros to one width: of code points, or of bytes. */
#ifndef TENON_FORMATS_TENSOR_NPY_STRINGS_H
#define TENON_FORMATS_TENSOR_NPY_STRINGS_H

#include "base/arena.h"

/* Makes UTF-8 of `width` code points in the arena. Each has 4 bytes in the machine's order. */
tn_status tn_npy_encode_string(tn_arena *arena, const uint32_t *points, size_t width,
                               tn_string *string, tn_error *err);

/* Gives the number of code points, and stores them unless `points` is NULL. SIZE_MAX if the string
 * is not UTF-8. */
size_t tn_npy_decode_string(tn_string string, uint32_t *points);

#endif
