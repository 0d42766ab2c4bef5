#include "graph/allowance.h"

#include "base/error.h"
#include "graph/value.h"

/* Any file may cost this much, and each of its bytes this many more. */
enum {
    FREE_MEGABYTES = 128,
    BYTES_PER_FILE_BYTE = 256
};

uint64_t tn_model_file_bytes(const tn_model *model) {
    uint64_t bytes = 0;
    for (; model; model = model->original) {
        bytes += TN_BUILD_OS ? model->given_bytes : 0;
        for (size_t i = 0; i < model->file_count; i++)
            bytes += model->files[i].bytes.size;
    }
    return bytes;
}

tn_status tn_model_spend(tn_model *model, const tn_model *source, uint64_t bytes, tn_error *err) {
    const uint64_t free_bytes = (uint64_t)FREE_MEGABYTES << 20;
    model->work += bytes;
    const uint64_t spent = model->work + model->arena.total;
    if (spent <= free_bytes || source->file_count == 0 ||
        spent - free_bytes <= tn_model_file_bytes(source) * BYTES_PER_FILE_BYTE)
        return TN_OK;
    return tn_fail(err, TN_ERROR_LIMIT,
                   "the model expands beyond the limit of %d MiB plus %d times its file's size",
                   FREE_MEGABYTES, BYTES_PER_FILE_BYTE);
}

uint64_t tn_node_scanned_bytes(const tn_node *node) {
    const unsigned shape_inputs = tn_op_describe(node->op)->shape_inputs;
    uint64_t bytes = 0;
    for (size_t i = 0; shape_inputs >> i; i++)
        if (shape_inputs >> i & 1 && tn_is_constant(tn_node_input(node, i)))
            bytes += tn_value_bytes(node->inputs[i]);
    return bytes;
}
