#include "interpreter/tabular/tabular.h"

tn_status tn_run_lookup(const tn_kernel_call *k) {
    const tn_value *keys = k->inputs[1];
    const size_t count = (size_t)keys->shape.dims[0];
    const size_t length = keys->shape.rank == 2 ? (size_t)keys->shape.dims[1] : 1;
    const size_t size = length * tn_dtype_size(keys->dtype);
    const char *table = keys->data, *wanted = k->inputs[0]->data;
    const int64_t *numbers = k->inputs[2]->data;
    int64_t *results = k->outputs[0]->data, work = 0;
    for (size_t i = 0, total = tn_value_count(k->outputs[0]); i < total; i++, wanted += size) {
        size_t below = 0;
        for (size_t above = count; below < above;) {
            const size_t middle = below + (above - below) / 2;
            if (tn_key_order(keys->dtype, table + middle * size, wanted, length) < 0)
                below = middle + 1;
            else
                above = middle;
        }
        const bool found =
            below < count && tn_key_order(keys->dtype, table + below * size, wanted, length) == 0;
        results[i] = found ? numbers[below] : (int64_t)count;
        TN_TRY(tn_pace(k, &work, (int64_t)size));
    }
    return TN_OK;
}
