/* How the operators on quantized tensors describe an operand to their kernels. */
#ifndef TENON_CPU_KERNELS_STORAGE_H
#define TENON_CPU_KERNELS_STORAGE_H

#include "cpu/kernels/quantized.h"

/* Numbers of 8 or 16 bits with one scale. */
typedef struct tn_cpu_storage {
    tn_dtype dtype;
    uint32_t size; /* of an element */
    tn_affine affine;
} tn_cpu_storage;

static inline tn_cpu_storage tn_cpu_storage_with(const tn_value *value, tn_affine affine) {
    return (tn_cpu_storage){
        .dtype = value->dtype, .size = (uint32_t)tn_dtype_size(value->dtype), .affine = affine};
}

static inline tn_cpu_storage tn_cpu_storage_of(const tn_value *value) {
    return tn_cpu_storage_with(value, tn_affine_of(value));
}

#endif
