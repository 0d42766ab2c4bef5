/* Single elements of any real type, for small constants. The data need not be aligned. */
#ifndef TENON_BASE_NUMBER_H
#define TENON_BASE_NUMBER_H

#include "tenon/base.h"

/* The stored number, ignoring quantization. */
double tn_load_number(tn_dtype dtype, const void *data, size_t index);

/* Rounds to nearest for a float type. Truncates and saturates for an integer type. */
void tn_store_number(tn_dtype dtype, void *data, size_t index, double number);

/* Keeps the low bits. */
void tn_store_integer(tn_dtype dtype, void *data, size_t index, int64_t number);

#endif
