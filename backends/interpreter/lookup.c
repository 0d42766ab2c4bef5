#include "interpreter/lookup.h"

#include "common/support.h"

typedef struct type_list {
    char text[96];
    size_t length;
} type_list;

/* Drops what does not fit. */
static void append(type_list *list, const char *text) {
    for (; *text && list->length + 1 < sizeof list->text; text++)
        list->text[list->length++] = *text;
}

static void append_types(type_list *list, tn_value *const *values, size_t count) {
    const size_t most = 4;
    for (size_t i = 0; i < count && i < most; i++) {
        append(list, i > 0 ? ", " : "");
        append(list, values[i] && values[i]->quant ? "quantized " : "");
        append(list, tn_dtype_name(values[i] ? values[i]->dtype : TN_DTYPE_NONE));
    }
    append(list, count > most ? ", ..." : "");
}

static tn_status refuse_types(const tn_host *host, const tn_node *node, const char *name,
                              bool left_out, tn_error *reason) {
    type_list types = {0};
    append_types(&types, node->inputs, node->input_count);
    append(&types, " -> ");
    append_types(&types, node->outputs, node->output_count);
    return host->fail(reason, TN_ERROR_UNSUPPORTED, "no %s kernel for %s%s", name, types.text,
                      left_out ? " in this build; see -Dtypes" : "");
}

tn_status tn_kernel_find(const tn_host *host, const tn_node *node, const tn_kernel **kernel,
                         tn_error *reason) {
    static const tn_kernel *const families[] = {
#if TN_BUILD_OS
        tn_tabular_kernels, /* before the numbers' Equal */
#endif
        tn_quantized_kernels,
        tn_tensor_kernels,
        tn_network_kernels,
        tn_sampling_kernels,
        tn_mobile_kernels,
    };
    const bool quantized = tn_node_is_quantized(node);
    bool has_rows = false, left_out = false;
    for (size_t i = 0; i < TN_LENGTH(families); i++) {
        for (const tn_kernel *row = families[i]; row->op != TN_OP_NONE; row++) {
            if (row->op != node->op)
                continue;
            has_rows = true;
            left_out |= !row->run;
            if (quantized && families[i] != tn_quantized_kernels &&
                !(row->flags & TN_KERNEL_QUANTIZED))
                continue;
            if (row->run && (!row->accepts || row->accepts(node))) {
                *kernel = row;
                return TN_OK;
            }
        }
    }
    const tn_op_info *info = host->describe_op(node->op);
    const char *name = info ? info->name : "such";
    if (has_rows)
        return refuse_types(host, node, name, left_out, reason);
    return host->fail(reason, TN_ERROR_UNSUPPORTED, "no %s kernel", name);
}
