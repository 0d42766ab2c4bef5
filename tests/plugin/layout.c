/* Pins the binary layout that programs and plugins were built against. A struct may gain fields at
 * its end, unless it is FIXED: those are allocated by the caller, embedded, or passed in arrays. */
#include "plugin/operators.h"
#include "support/support.h"
#include "tenon/plugin.h"

#define PIN(type, field, offset)                                                                   \
    _Static_assert(offsetof(type, field) == (offset), #type "." #field);
#define FIXED(type, size) _Static_assert(sizeof(type) == (size), #type);

#if UINTPTR_MAX == UINT64_MAX
/* clang-format off */
PIN(tn_error, code, 0) PIN(tn_error, message, 4)
PIN(tn_shape, rank, 0) PIN(tn_shape, dims, 8)
PIN(tn_quantization, scales, 0) PIN(tn_quantization, zero_points, 8) PIN(tn_quantization, count, 16)
PIN(tn_quantization, zero_point_type, 24) PIN(tn_quantization, axis, 28)
PIN(tn_quantization, block_size, 32)
PIN(tn_type, dtype, 0) PIN(tn_type, kind, 4) PIN(tn_type, shape, 8) PIN(tn_type, quant, 80)
PIN(tn_ints, items, 0) PIN(tn_ints, count, 8)
PIN(tn_bytes, data, 0) PIN(tn_bytes, size, 8)
PIN(tn_attr_info, name, 0) PIN(tn_attr_info, choices, 8) PIN(tn_attr_info, fallback, 16)
PIN(tn_attr_info, offset, 20) PIN(tn_attr_info, type, 22)
PIN(tn_op_info, name, 0) PIN(tn_op_info, attrs, 8) PIN(tn_op_info, attrs_size, 16)
PIN(tn_op_info, min_inputs, 18) PIN(tn_op_info, max_inputs, 20) PIN(tn_op_info, min_outputs, 22)
PIN(tn_op_info, max_outputs, 24) PIN(tn_op_info, shape_inputs, 26) PIN(tn_op_info, traits, 28)
PIN(tn_buffer, space, 0) PIN(tn_buffer, handle, 8) PIN(tn_buffer, offset, 16)
PIN(tn_buffer, size, 24)
PIN(tn_value, shape, 0) PIN(tn_value, dtype, 72) PIN(tn_value, kind, 76) PIN(tn_value, known, 80)
PIN(tn_value, id, 84) PIN(tn_value, use_count, 88) PIN(tn_value, version, 92)
PIN(tn_value, quant, 96) PIN(tn_value, data, 104) PIN(tn_value, buffer, 112)
PIN(tn_value, name, 120) PIN(tn_value, producer, 128) PIN(tn_value, storage, 136)
PIN(tn_value, link, 144)
PIN(tn_node, op, 0) PIN(tn_node, rounding, 4) PIN(tn_node, input_count, 8)
PIN(tn_node, output_count, 12) PIN(tn_node, inputs, 16) PIN(tn_node, outputs, 24)
PIN(tn_node, attrs, 32) PIN(tn_node, name, 40) PIN(tn_node, source_index, 48)
PIN(tn_node, flags, 52)
PIN(tn_graph, name, 0) PIN(tn_graph, nodes, 8) PIN(tn_graph, values, 16) PIN(tn_graph, inputs, 24)
PIN(tn_graph, outputs, 32) PIN(tn_graph, node_count, 40) PIN(tn_graph, value_count, 44)
PIN(tn_graph, input_count, 48) PIN(tn_graph, output_count, 52) PIN(tn_graph, model, 56)
PIN(tn_region, nodes, 0) PIN(tn_region, inputs, 8) PIN(tn_region, outputs, 16)
PIN(tn_region, node_count, 24) PIN(tn_region, input_count, 28) PIN(tn_region, output_count, 32)
PIN(tn_region, first_value_id, 36) PIN(tn_region, value_count, 40) PIN(tn_region, threads, 44)
PIN(tn_call, host, 0) PIN(tn_call, region, 8) PIN(tn_call, values, 16) PIN(tn_call, workspace, 24)
PIN(tn_call, device_workspace, 32)
PIN(tn_needs, value_bytes, 0) PIN(tn_needs, scratch_bytes, 8)
PIN(tn_step, kernel, 0) PIN(tn_step, nodes, 8) PIN(tn_step, node_count, 16)
PIN(tn_block, size, 0) PIN(tn_block, first, 8) PIN(tn_block, last, 12) PIN(tn_block, offset, 16)
PIN(tn_block, reserved, 24)
PIN(tn_device_api, allocate, 0) PIN(tn_device_api, release, 8) PIN(tn_device_api, upload, 16)
PIN(tn_device_api, download, 24) PIN(tn_device_api, copy, 32) PIN(tn_device_api, wait, 40)
PIN(tn_backend_api, size, 0) PIN(tn_backend_api, major, 4) PIN(tn_backend_api, minor, 6)
PIN(tn_backend_api, name, 8) PIN(tn_backend_api, version, 16) PIN(tn_backend_api, description, 24)
PIN(tn_backend_api, flags, 32) PIN(tn_backend_api, create, 40) PIN(tn_backend_api, destroy, 48)
PIN(tn_backend_api, set_config, 56) PIN(tn_backend_api, open, 64) PIN(tn_backend_api, supports, 72)
PIN(tn_backend_api, compile, 80) PIN(tn_backend_api, release_program, 88)
PIN(tn_backend_api, instantiate, 96) PIN(tn_backend_api, release_instance, 104)
PIN(tn_backend_api, reshape, 112) PIN(tn_backend_api, run, 120) PIN(tn_backend_api, device, 128)
PIN(tn_host, size, 0) PIN(tn_host, major, 4) PIN(tn_host, minor, 6)
PIN(tn_host, register_backend, 8) PIN(tn_host, fail, 16) PIN(tn_host, log, 24)
PIN(tn_host, describe_op, 32) PIN(tn_host, blame, 40) PIN(tn_host, allocate, 48)
PIN(tn_host, release, 56) PIN(tn_host, plan, 64) PIN(tn_host, constant_packed, 72)
PIN(tn_host, parallel_for, 80) PIN(tn_host, step_done, 88) PIN(tn_host, resize_output, 96)
PIN(tn_allocator, allocate, 0) PIN(tn_allocator, release, 8) PIN(tn_allocator, context, 16)
PIN(tn_runtime_options, size, 0) PIN(tn_runtime_options, allocator, 8)
PIN(tn_runtime_options, log, 32) PIN(tn_runtime_options, log_context, 40)
PIN(tn_runtime_options, backend_path, 48) PIN(tn_runtime_options, max_memory, 56)
PIN(tn_runtime_options, max_nodes, 64) PIN(tn_runtime_options, max_nesting, 68)
PIN(tn_backend_info, name, 0) PIN(tn_backend_info, version, 8) PIN(tn_backend_info, description, 16)
PIN(tn_backend_info, file, 24) PIN(tn_backend_info, problem, 32)
PIN(tn_custom_call, context, 0) PIN(tn_custom_call, options, 8) PIN(tn_custom_call, inputs, 24)
PIN(tn_custom_call, outputs, 32) PIN(tn_custom_call, input_count, 40)
PIN(tn_custom_call, output_count, 48)
PIN(tn_custom_op, size, 0) PIN(tn_custom_op, name, 8) PIN(tn_custom_op, shape, 16)
PIN(tn_custom_op, run, 24) PIN(tn_custom_op, context, 32)
PIN(tn_signature, key, 0) PIN(tn_signature, graph, 8) PIN(tn_signature, input_names, 16)
PIN(tn_signature, output_names, 24)
PIN(tn_node_spec, size, 0) PIN(tn_node_spec, op, 8) PIN(tn_node_spec, rounding, 12)
PIN(tn_node_spec, name, 16) PIN(tn_node_spec, attrs, 24) PIN(tn_node_spec, attrs_size, 32)
PIN(tn_node_spec, inputs, 40) PIN(tn_node_spec, input_count, 48) PIN(tn_node_spec, output_count, 56)
PIN(tn_node_spec, output_types, 64)
PIN(tn_observation, node, 0) PIN(tn_observation, backend, 8) PIN(tn_observation, inputs, 16)
PIN(tn_observation, outputs, 24)
PIN(tn_compile_options, size, 0) PIN(tn_compile_options, backends, 8)
PIN(tn_compile_options, backend_count, 16) PIN(tn_compile_options, signature, 24)
PIN(tn_compile_options, input_shapes, 32) PIN(tn_compile_options, input_shape_count, 40)
PIN(tn_compile_options, placement, 48) PIN(tn_compile_options, share_state, 56)
PIN(tn_compile_options, disabled_passes, 64) PIN(tn_compile_options, before_node, 72)
PIN(tn_compile_options, after_node, 80) PIN(tn_compile_options, observer_context, 88)
PIN(tn_compile_options, threads, 96) PIN(tn_compile_options, no_fallback, 100)
PIN(tn_compile_options, profile, 101) PIN(tn_compile_options, timeout, 104)
PIN(tn_placement, node, 0) PIN(tn_placement, graph, 8) PIN(tn_placement, backend, 16)
PIN(tn_placement, reason, 24) PIN(tn_placement, region, 32) PIN(tn_placement, on_device, 36)
PIN(tn_counter, backend, 0) PIN(tn_counter, kernel, 8) PIN(tn_counter, nodes, 16)
PIN(tn_counter, node_count, 24) PIN(tn_counter, calls, 32) PIN(tn_counter, nanoseconds, 40)
PIN(tn_counter, multiply_adds, 48) PIN(tn_counter, last_start, 56)
PIN(tn_counter, last_duration, 64)
FIXED(tn_error, 1024)
FIXED(tn_shape, 72)
FIXED(tn_type, 88)
FIXED(tn_quantization, 40)
FIXED(tn_ints, 16)
FIXED(tn_bytes, 16)
FIXED(tn_attr_info, 24)
FIXED(tn_block, 32)
FIXED(tn_needs, 16)
FIXED(tn_step, 24)
FIXED(tn_allocator, 24)
/* clang-format on */
#endif

    /* Every operator that version 1 had must keep its number, its name and its attributes' places.
     */
    START_TEST(operators_keep_their_numbers_and_attributes) {
    ck_assert_uint_gt(version_1_operator_count, 100);
    for (size_t i = 0; i < version_1_operator_count; i++) {
        const version_1_operator *then = &version_1_operators[i];
        const tn_op_info *now = tn_op_describe(then->number);
        size_t field = 0;
        ck_assert_msg(now && strcmp(now->name, then->name) == 0, "%s has moved", then->name);
        ck_assert_uint_ge(now->attrs_size, then->attrs_size);
        for (const char *const *name = then->fields; *name; name++)
            ck_assert_str_eq(now->attrs[field++].name, *name);
        if (now->attrs[field].name)
            ck_assert_uint_ge(now->attrs[field].offset, then->attrs_size);
        else
            ck_assert_uint_eq(now->attrs_size, then->attrs_size);
    }
}

TEST_SUITE(layout) {
    tcase_add_test(tests, operators_keep_their_numbers_and_attributes);
}
