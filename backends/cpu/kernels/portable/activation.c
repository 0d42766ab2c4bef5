#include "cpu/kernels/activation.h"

#include "cpu/kernels/portable/functions.h"

/* `parameter` is alpha, or PRelu's slopes. */
TN_INLINE vf32 evaluate(tn_cpu_function function, vf32 x, vf32 parameter, vf32 beta) {
    switch (function) {
    case TN_CPU_CLAMP:
        return vf32_clamp(x, parameter, beta);
    case TN_CPU_LEAKY_RELU:
    case TN_CPU_PRELU:
        return vf32_leaky_relu(x, parameter);
    case TN_CPU_HARD_SIGMOID:
        return vf32_hard_sigmoid(x, parameter, beta);
    case TN_CPU_HARD_SWISH:
        return vf32_hard_swish(x);
    case TN_CPU_SIGMOID:
        return vf32_sigmoid(x);
    case TN_CPU_SILU:
        return vf32_silu(x);
    case TN_CPU_TANH:
        return vf32_tanh(x);
    case TN_CPU_ELU:
        return vf32_elu(x, parameter);
    case TN_CPU_GELU:
        return vf32_gelu(x);
    case TN_CPU_GELU_TANH:
        return vf32_gelu_tanh(x);
    default:
        return x;
    }
}

/* `from` has the patch's stride. */
TN_INLINE void map(tn_cpu_function function, const tn_cpu_activation *activation,
                   const tn_cpu_patch *patch, const float *from) {
    const vf32 alpha = vf32_splat(activation->alpha), beta = vf32_splat(activation->beta);
    const bool sloped = function == TN_CPU_PRELU;
    const char *slopes = sloped ? (const char *)activation->slopes + 4 * patch->column : NULL;
    const bool joined = !sloped && patch->stride == patch->columns;
    const size_t rows = joined ? 1 : patch->rows;
    const size_t columns = joined ? patch->rows * patch->columns : patch->columns;
    for (size_t row = 0; row < rows; row++) {
        const float *in = from + row * patch->stride;
        float *out = patch->data + row * patch->stride;
        size_t i = 0;
        for (; i + TN_LANES <= columns; i += TN_LANES) {
            const vf32 parameter = sloped ? vf32_load(slopes + 4 * i) : alpha;
            vf32_store(out + i, evaluate(function, vf32_load(in + i), parameter, beta));
        }
        if (i < columns) {
            const size_t rest = columns - i;
            const vf32 parameter = sloped ? vf32_load_part(slopes + 4 * i, rest) : alpha;
            vf32_store_part(
                out + i, evaluate(function, vf32_load_part(in + i, rest), parameter, beta), rest);
        }
    }
}

static void activate_patch(const tn_cpu_activation *activation, const tn_cpu_patch *patch,
                           const float *from) {
#define CASE(function)                                                                             \
    case function:                                                                                 \
        map(function, activation, patch, from);                                                    \
        break
    switch (activation->function) {
        CASE(TN_CPU_IDENTITY);
        CASE(TN_CPU_CLAMP);
        CASE(TN_CPU_LEAKY_RELU);
        CASE(TN_CPU_PRELU);
        CASE(TN_CPU_HARD_SIGMOID);
        CASE(TN_CPU_HARD_SWISH);
        CASE(TN_CPU_SIGMOID);
        CASE(TN_CPU_SILU);
        CASE(TN_CPU_TANH);
        CASE(TN_CPU_ELU);
        CASE(TN_CPU_GELU);
        CASE(TN_CPU_GELU_TANH);
    }
#undef CASE
}

static void activate(const tn_cpu_activation *activation, float *to, const float *from,
                     size_t column, size_t count) {
    activate_patch(activation, &(tn_cpu_patch){to, count, 0, column, 1, count}, from);
}

static void add_residual(const tn_cpu_epilogue *epilogue, const tn_cpu_patch *patch) {
    size_t rows = patch->rows, columns = patch->columns;
    if (epilogue->residual_columns) {
        if (patch->column >= epilogue->residual_columns)
            return;
        columns = tn_cpu_min(columns, epilogue->residual_columns - patch->column);
    }
    if (patch->stride == columns && epilogue->residual_stride == columns) {
        columns *= rows;
        rows = 1;
    }
    for (size_t row = 0; row < rows; row++) {
        const float *residual =
            epilogue->residual + (patch->row + row) * epilogue->residual_stride + patch->column;
        float *data = patch->data + row * patch->stride;
        size_t i = 0;
        for (; i + TN_LANES <= columns; i += TN_LANES)
            vf32_store(data + i, vf32_load(data + i) + vf32_load(residual + i));
        if (i < columns)
            vf32_store_part(data + i,
                            vf32_load_part(data + i, columns - i) +
                                vf32_load_part(residual + i, columns - i),
                            columns - i);
    }
}

static void finish(const tn_cpu_epilogue *epilogue, const tn_cpu_patch *patch) {
    if (epilogue->before.function)
        activate_patch(&epilogue->before, patch, patch->data);
    if (epilogue->residual)
        add_residual(epilogue, patch);
    if (epilogue->after.function)
        activate_patch(&epilogue->after, patch, patch->data);
}

const tn_cpu_activation_kernels TN_ISA(tn_cpu_activation) = {.activate = activate,
                                                             .finish = finish};
