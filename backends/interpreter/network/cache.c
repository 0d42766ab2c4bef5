#include "common/cache.h"

#include "interpreter/network/network.h"

tn_status tn_run_update_cache(const tn_kernel_call *k) {
    tn_cache_update u = tn_cache_update_of(k->call, k->node);
    u.output = k->outputs[0]->data;
    u.cache = k->inputs[0]->data;
    u.update = k->inputs[1]->data;
    u.starts = k->inputs[2]->data;
    TN_TRY(tn_cache_update_check(&u, k->call->host, k->err));
    for (size_t line = 0; line < u.lines; line++)
        tn_cache_update_line(&u, line);
    return TN_OK;
}
