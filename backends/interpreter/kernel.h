/* What a reference kernel is. Kernels keep no state: the host has checked the shapes, and each run
 * works out what it needs afresh. Values that arrive at run time, such as indices, are theirs to
 * check. A kernel is not called if all its outputs are empty. */
#ifndef TENON_INTERPRETER_KERNEL_H
#define TENON_INTERPRETER_KERNEL_H

#include "build_config.h"
#include "tenon/plugin.h"

typedef struct tn_kernel_call {
    const tn_call *call;
    const tn_node *node;
    const void *attrs;
    const tn_value *const *inputs; /* with full shapes */
    tn_value *const *outputs;
    void *scratch; /* aligned to TN_ALIGNMENT */
    tn_error *err;
} tn_kernel_call;

/* NULL for an operand that is absent. */
static inline const tn_value *tn_kernel_input(const tn_kernel_call *k, size_t index) {
    return index < k->node->input_count ? k->inputs[index] : NULL;
}

static inline tn_value *tn_kernel_output(const tn_kernel_call *k, size_t index) {
    return index < k->node->output_count ? k->outputs[index] : NULL;
}

/* Counts `amount` of work, and now and then asks whether the run is to go on. */
static inline tn_status tn_pace(const tn_kernel_call *k, int64_t *work, int64_t amount) {
    *work += amount + 1;
    if (*work < 1 << 18)
        return TN_OK;
    *work = 0;
    return k->call->host->step_done(k->call, NULL, k->err);
}

/* Fails a run over a bad value. The interpreter adds which node it was. */
#define TN_KERNEL_FAIL(k, ...) (k)->call->host->fail((k)->err, TN_ERROR_ARGUMENT, __VA_ARGS__)

enum {
    /* The kernel sees f16 and bf16 operands as f32: the interpreter converts them in scratch.
     * `accepts` sees the true types, and so does `scratch_bytes` for shape inputs. */
    TN_KERNEL_WIDENS = 1,
    /* Outside the quantized family, only rows with this are offered quantized operands. */
    TN_KERNEL_QUANTIZED = 2,
};

/* An operator may have several rows. The first that accepts a node runs it, and the quantized
 * family is asked first. A family's table ends with a row of zeros. */
typedef struct tn_kernel {
    uint16_t op; /* a tn_op */
    uint16_t flags;
    /* Judges element types and quantization; NULL accepts all. */
    bool (*accepts)(const tn_node *node);
    tn_status (*run)(const tn_kernel_call *k);
    /* From the shapes and the contents of shape inputs; NULL for none. */
    size_t (*scratch_bytes)(const tn_kernel_call *k);
} tn_kernel;

/* A row that the build leaves out has no functions. A table says which of its rows the option
 * `types` keeps, by defining TN_KERNEL_IS_WANTED(flags). */
#define TN_KERNEL_PART(OP, flags, part)                                                            \
    (TN_BUILD_OP_##OP && TN_KERNEL_IS_WANTED(flags) ? part : NULL) /* NOLINT(*-branch-clone) */
#define TN_KERNEL(OP, flags, accepts, run, scratch_bytes)                                          \
    {                                                                                              \
        TN_OP_##OP, flags, TN_KERNEL_PART(OP, flags, accepts), TN_KERNEL_PART(OP, flags, run),     \
            TN_KERNEL_PART(OP, flags, scratch_bytes)                                               \
    }

extern const tn_kernel tn_quantized_kernels[], tn_tensor_kernels[], tn_network_kernels[],
    tn_sampling_kernels[], tn_mobile_kernels[], tn_tabular_kernels[];

#endif
