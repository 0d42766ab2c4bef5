#include "common/cache.h"

#include "interpreter/network/network.h"
#include "tenon/half.h"

static void narrow(tn_dtype type, void *to, const float *from, size_t count) {
    for (size_t i = 0; i < count; i++)
        ((uint16_t *)to)[i] = type == TN_F16 ? tn_f32_to_f16(from[i]) : tn_f32_to_bf16(from[i]);
}

tn_status tn_run_update_cache(const tn_kernel_call *k) {
    tn_cache_update u = tn_cache_update_of(k->call, k->node);
    u.output = k->outputs[0]->data;
    u.cache = k->inputs[0]->data;
    u.update = k->inputs[1]->data;
    u.starts = k->inputs[2]->data;
    u.narrow = k->inputs[1]->dtype == u.type ? NULL : narrow;
    TN_TRY(tn_cache_update_check(&u, k->call->host, k->err));
    for (size_t line = 0; line < u.lines; line++)
        tn_cache_update_line(&u, line);
    return TN_OK;
}
