#include "graph/single_use.h"

#include "base/error.h"
#include "base/platform/loan.h"
#include "graph/value.h"

tn_status tn_model_check_unused(const tn_model *model, tn_error *err) {
    return model->is_used_up
               ? tn_fail(err, TN_ERROR_ARGUMENT,
                         "the model was loaded for a single use, and has been compiled already")
               : TN_OK;
}

static const tn_model_file *borrowed_file_of(const tn_model *model, const tn_value *value) {
    const tn_model_file *file = tn_model_file_of(model, value->data);
    return file && file->loan ? file : NULL;
}

tn_status tn_model_take_constants(tn_model *copy, tn_error *err) {
    tn_model *original = copy->original;
    if (!original->is_single_use)
        return TN_OK;
    original->is_used_up = true;
    for (size_t i = 0; i < original->main->value_count; i++) {
        tn_value *from = original->main->values[i], *to = copy->main->values[i];
        if (from->storage) {
            to->storage = from->storage;
            from->storage = NULL;
            from->data = NULL;
        } else if (borrowed_file_of(copy, to)) {
            /* Only a constant that has storage loses its data once it is packed. */
            if (!(to->storage = tn_blob_create(&copy->blobs, 0, err)))
                return TN_ERROR_MEMORY;
        }
    }
    return TN_OK;
}

tn_status tn_model_return_files(tn_model *copy, tn_error *err) {
    tn_model *original = copy->original;
    /* The header and the small constants are still mapped. */
    for (size_t i = 0; i < original->file_count; i++)
        if (original->files[i].loan)
            tn_evict_mapped(original->files[i].bytes.data, original->files[i].bytes.size);
    for (size_t i = 0; original->is_single_use && i < copy->main->value_count; i++) {
        const tn_value *value = copy->main->values[i];
        const tn_model_file *file = borrowed_file_of(copy, value);
        const tn_mapping part = {value->data, file ? tn_value_bytes(value) : 0};
        if (part.size)
            TN_TRY(tn_context(err, tn_loan_keep(file->loan, part, err), "%s", file->path));
    }
    for (size_t i = 0; i < original->file_count; i++) {
        tn_model_file *file = &original->files[i];
        tn_loan *loan = file->loan;
        if (!loan)
            continue;
        file->loan = NULL;
        file->has_own_pages = true;
        if (!tn_loan_end(original->heap, loan))
            return tn_fail(err, TN_ERROR_IO, "%s: changed while it was being read", file->path);
    }
    return TN_OK;
}
