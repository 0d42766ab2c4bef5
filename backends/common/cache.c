#include "common/cache.h"

#include "common/loops.h"
#include "common/support.h"

#include <math.h>

float tn_cache_load(tn_dtype type, const void *data, size_t index) {
    if (type == TN_Q8_0) {
        const tn_cache_block *block = (const tn_cache_block *)data + index / TN_CACHE_BLOCK;
        return tn_cache_block_scale(block) * (float)block->steps[index % TN_CACHE_BLOCK];
    }
    if (type == TN_I8)
        return ((const int8_t *)data)[index];
    const uint16_t half = ((const uint16_t *)data)[index];
    return type == TN_F16 ? tn_f16_to_f32(half) : tn_bf16_to_f32(half);
}

/* A number that is not finite makes the scale so, and the whole block NaN. */
static void narrow_block(tn_cache_block *block, const float *from) {
    uint32_t largest = 0;
    for (size_t i = 0; i < TN_CACHE_BLOCK; i++) {
        const uint32_t magnitude = tn_f32_to_bits(from[i]) & INT32_MAX;
        largest = magnitude > largest ? magnitude : largest;
    }
    const float scale = tn_f32_from_bits(largest) / INT8_MAX;
    const uint16_t half = tn_f32_to_f16(scale);
    memcpy(block->scale, &half, sizeof half);
    memset(block->steps, 0, sizeof block->steps);
    if (half == 0 || !isfinite(scale))
        return;
    const float inverse = 1 / scale;
    for (size_t i = 0; i < TN_CACHE_BLOCK; i++)
        block->steps[i] = (int8_t)(from[i] * inverse + copysignf(0.5F, from[i]));
}

void tn_cache_narrow(tn_dtype type, void *to, const float *from, size_t count) {
    for (size_t i = 0; type == TN_Q8_0 && i < count; i += TN_CACHE_BLOCK)
        narrow_block((tn_cache_block *)to + i / TN_CACHE_BLOCK, from + i);
    for (size_t i = 0; type == TN_I8 && i < count; i++)
        ((int8_t *)to)[i] = (int8_t)rintf(fminf(fmaxf(from[i], INT8_MIN), INT8_MAX));
    for (size_t i = 0; tn_dtype_is_float(type) && i < count; i++)
        ((uint16_t *)to)[i] = type == TN_F16 ? tn_f32_to_f16(from[i]) : tn_f32_to_bf16(from[i]);
}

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
        .narrow = node->inputs[1]->dtype == output->dtype ? NULL : tn_cache_narrow,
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
