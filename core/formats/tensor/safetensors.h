/* The safetensors format: named tensors and text metadata in one file that can be mapped. */
#ifndef TENON_FORMATS_TENSOR_SAFETENSORS_H
#define TENON_FORMATS_TENSOR_SAFETENSORS_H

#include "base/arena.h"
#include "base/name_map.h"
#include "base/platform/platform.h"

typedef struct tn_named_tensor {
    const char *name;
    tn_dtype dtype;
    tn_shape shape;
    const void *data; /* need not be aligned */
} tn_named_tensor;

typedef struct tn_metadata {
    const char *key, *text;
} tn_metadata;

/* Names must be UTF-8, distinct, and not "__metadata__". The format lacks the 4-bit types and c128,
 * so those are written as u8 vectors of their bytes. The pieces are in the arena or the tensors. */
tn_status tn_safetensors_spell(tn_arena *arena, const tn_named_tensor *tensors, size_t count,
                               const tn_metadata *metadata, size_t metadata_count,
                               tn_pieces *contents, tn_error *err);

/* Saves those as a file. */
tn_status tn_safetensors_write(tn_heap *heap, const char *path, const tn_named_tensor *tensors,
                               size_t count, const tn_metadata *metadata, size_t metadata_count,
                               tn_error *err);

/* The index of a file. Names last until it is closed; data points into the file's bytes. */
typedef struct tn_safetensors {
    tn_named_tensor *tensors;
    size_t count;
    tn_name_map by_name;
    struct cJSON *header;
} tn_safetensors;

/* Checks that every tensor lies within `bytes`. After a failure there is nothing to close. */
tn_status tn_safetensors_open(tn_heap *heap, tn_mapping bytes, tn_safetensors *file, tn_error *err);

/* Also accepts one that is all zeros. */
void tn_safetensors_close(tn_safetensors *file);

/* Each gives NULL if there is none of that name. */
const tn_named_tensor *tn_safetensors_find(const tn_safetensors *file, const char *name);
const char *tn_safetensors_metadata(const tn_safetensors *file, const char *key);

/* Whether a tensor from a file is what writing this type and shape would have given. */
bool tn_safetensors_holds(const tn_named_tensor *tensor, tn_dtype dtype, const tn_shape *shape);

#endif
