#include "common/cache.h"

#include "common/loops.h"
#include "common/support.h"

bool tn_can_update_cache(const tn_node *node) {
    return !tn_node_is_quantized(node) && tn_dtype_size(node->inputs[1]->dtype) > 0;
}

tn_cache_update tn_cache_update_of(const tn_call *call, const tn_node *node) {
    const tn_value *output = tn_call_output(call, node, 0);
    const tn_shape *shape = &output->shape;
    const int32_t axis =
        tn_axis_resolve(((const tn_update_cache_attrs *)node->attrs)->axis, shape->rank);
    const size_t lines = tn_dims_product(shape, 0, axis), steps = (size_t)shape->dims[axis];
    return (tn_cache_update){
        .lines = lines,
        .lines_per_start = lines / tn_value_count(tn_call_input(call, node, 2)),
        .old_steps = (size_t)tn_call_input(call, node, 0)->shape.dims[axis],
        .new_steps = (size_t)tn_call_input(call, node, 1)->shape.dims[axis],
        .steps = steps,
        .width = tn_dims_product(shape, axis + 1, shape->rank),
        .step_bytes = tn_value_bytes(output) / lines / steps,
        .type = output->dtype,
    };
}

tn_status tn_cache_update_check(const tn_cache_update *u, const tn_host *host, tn_error *err) {
    for (size_t i = 0; i < u->lines / u->lines_per_start; i++)
        if ((uint64_t)u->starts[i] > u->steps - u->new_steps)
            return host->fail(err, TN_ERROR_ARGUMENT,
                              "%zu steps from step %lld on do not fit in a cache of %zu",
                              u->new_steps, (long long)u->starts[i], u->steps);
    return TN_OK;
}

void tn_cache_update_line(const tn_cache_update *u, size_t line) {
    const size_t kept = u->old_steps * u->step_bytes, added = u->new_steps * u->step_bytes;
    char *to = (char *)u->output + line * u->steps * u->step_bytes;
    if (u->output != u->cache && kept > 0)
        memcpy(to, (const char *)u->cache + line * kept, kept);
    memset(to + kept, 0, u->steps * u->step_bytes - kept);
    if (added == 0)
        return;
    to += (size_t)u->starts[line / u->lines_per_start] * u->step_bytes;
    const size_t count = u->new_steps * u->width;
    if (u->narrow)
        u->narrow(u->type, to, (const float *)u->update + line * count, count);
    else
        memcpy(to, (const char *)u->update + line * added, added);
}
