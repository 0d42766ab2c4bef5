#ifndef TENON_RUNTIME_TENSOR_H
#define TENON_RUNTIME_TENSOR_H

#include "base/string_store.h"
#include "graph/model.h"
#include "runtime/slot.h"
#include "tenon/tensor.h"

struct tn_tensor {
    atomic_uint references;
    tn_runtime *runtime;
    tn_model *model; /* that lends the name and the quantization; NULL if none does */
    const char *name;
    tn_type type;      /* with the present shape */
    tn_shape declared; /* which every shape, or every item's, must fit */
    bool present;
    bool attached; /* `data` is the caller's */
    void *data;
    size_t capacity;
    tn_buffer buffer;  /* instead of `data`, on a device */
    tn_tensor **items; /* a sequence's; those beyond item_count are kept for reuse */
    size_t item_count;
    tn_arena arena; /* the quantization */
#if TN_BUILD_OS
    tn_string_store text, spare_text; /* two, since new strings may point into the old ones */
#endif
};

/* An executable's input or output, which borrows its name and quantization from the model. */
tn_status tn_tensor_create_for(const tn_model *model, const char *name, const tn_value *value,
                               tn_tensor **tensor, tn_error *err);
tn_tensor *tn_tensor_retain(tn_tensor *tensor);

/* Points a slot at a tensor's contents. A sequence's items are copied. */
tn_status tn_tensor_to_slot(const tn_tensor *tensor, tn_blob_pool *pool, tn_value *slot,
                            tn_error *err);

/* Copies a slot's contents, unless they are the tensor's own already. */
tn_status tn_tensor_from_slot(tn_tensor *tensor, const tn_value *slot, tn_error *err);

#endif
