#include "common/quant/bilinear.h"
#include "interpreter/quantized/kernels.h"

tn_status tn_quantized_bilinear(const tn_kernel_call *k) {
    const tn_value *x = k->inputs[0];
    tn_value *y = k->outputs[0];
    if (x->shape.rank != 4)
        return TN_KERNEL_FAIL(k, "a quantized linear resize needs rank 4, not %pV", (void *)x);
    const int64_t *from = x->shape.dims;
    const int64_t *size = y->shape.dims;
    const size_t channels = (size_t)from[3];
    const size_t row_size = (size_t)from[2] * channels;
    size_t to = 0;
    for (int64_t line = 0; line < size[0] * size[1]; line++) {
        const tn_bilinear_place row = tn_bilinear_locate(k->node, from[1], size[1], line % size[1]);
        const size_t first_row = (size_t)(line / size[1] * from[1]);
        for (int64_t i = 0; i < size[2]; i++) {
            const tn_bilinear_place column = tn_bilinear_locate(k->node, from[2], size[2], i);
            for (size_t channel = 0; channel < channels; channel++) {
                const size_t top = (first_row + row.low) * row_size + channel;
                const size_t bottom = (first_row + row.high) * row_size + channel;
                const int32_t corners[4] = {
                    tn_stored(x, top + column.low * channels),
                    tn_stored(x, top + column.high * channels),
                    tn_stored(x, bottom + column.low * channels),
                    tn_stored(x, bottom + column.high * channels),
                };
                tn_store(y, to++, tn_bilinear_blend(x->dtype, &row, &column, corners));
            }
        }
    }
    return TN_OK;
}
