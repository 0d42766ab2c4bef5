/* The host's handling of devices, tried on a pretend one that adds, negates and updates floats. Its
 * memory is the host's with every bit flipped, so a copy that is left out gives a wrong result. */
#include "support/models.h"
#include "tenon/plugin.h"

static int uploads, downloads;
static size_t moved, allocated; /* bytes: to, from and within the device; and on it */

static uint8_t *address(const tn_buffer *buffer) {
    return (uint8_t *)buffer->handle + buffer->offset;
}

static void flip(void *to, const void *from, size_t size) {
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)to)[i] = (uint8_t) ~((const uint8_t *)from)[i];
}

static tn_status allocate(void *host, size_t size, void **handle, tn_error *err) {
    allocated += size;
    *handle = ((const tn_host *)host)->allocate(host, size, err);
    return *handle ? TN_OK : TN_ERROR_MEMORY;
}

static void release(void *host, void *handle) {
    ((const tn_host *)host)->release(host, handle);
}

static tn_status upload(void *host, const tn_buffer *to, const void *from, tn_error *err) {
    (void)host, (void)err;
    uploads++;
    moved += to->size;
    flip(address(to), from, to->size);
    return TN_OK;
}

static tn_status download(void *host, void *to, const tn_buffer *from, tn_error *err) {
    (void)host, (void)err;
    downloads++;
    moved += from->size;
    flip(to, address(from), from->size);
    return TN_OK;
}

static tn_status copy(void *host, const tn_buffer *to, const tn_buffer *from, tn_error *err) {
    (void)host, (void)err;
    moved += to->size;
    memcpy(address(to), address(from), to->size);
    return TN_OK;
}

static tn_status wait_for_nothing(void *host, tn_error *err) {
    (void)host, (void)err;
    return TN_OK;
}

static tn_status supports(void *host, const tn_node *node, tn_error *reason) {
    (void)host, (void)reason;
    const bool knows =
        node->op == TN_OP_ADD || node->op == TN_OP_NEG || node->op == TN_OP_UPDATE_SLICE;
    return knows && node->inputs[0]->dtype == TN_F32 ? TN_OK : TN_ERROR_UNSUPPORTED;
}

static float element(const tn_value *value, size_t index) {
    float number;
    flip(&number, address(value->buffer) + index * sizeof number, sizeof number);
    return number;
}

static void update(const tn_value *y, const tn_value *x, const tn_value *part,
                   const tn_value *start) {
    int32_t place;
    flip(&place, address(start->buffer), sizeof place);
    if (address(y->buffer) != address(x->buffer))
        copy(NULL, y->buffer, x->buffer, NULL);
    memcpy(address(y->buffer) + place * sizeof(float), address(part->buffer), part->buffer->size);
}

static tn_status run(void *host, const tn_call *call, tn_error *err) {
    (void)host, (void)err;
    for (size_t n = 0; n < call->region->node_count; n++) {
        const tn_node *node = call->region->nodes[n];
        const tn_value *a = tn_call_input(call, node, 0), *b = tn_call_input(call, node, 1);
        const tn_value *y = tn_call_output(call, node, 0);
        if (node->op == TN_OP_UPDATE_SLICE) {
            update(y, a, b, tn_call_input(call, node, 2));
            continue;
        }
        for (size_t i = 0; i < tn_value_count(y); i++) {
            const float result = b ? element(a, i) + element(b, i) : -element(a, i);
            flip(address(y->buffer) + i * sizeof result, &result, sizeof result);
        }
    }
    return TN_OK;
}

static tn_status register_pretend(const tn_host *host, tn_error *err) {
    static const tn_device_api device = {allocate, release, upload,
                                         download, copy,    wait_for_nothing};
    static const tn_backend_api api = {
        TN_BACKEND_API_HEADER, "pretend",  .flags = TN_BACKEND_UPDATES_IN_PLACE,
        .supports = supports,  .run = run, .device = &device};
    return tn_plugin_register(host, &api, err);
}

/* -(x + x) + x, and with `split` an Abs, which the device lacks, in place of the Neg's input. */
static tn_executable *compile_on_device(const char *type, bool split, tn_backend **device) {
    uploads = downloads = 0;
    tn_builder *b = test_builder();
    tn_executable *exe;
    const tn_value *x = test_input(b, type), *sum = TEST_NODE(b, ADD, NULL, x, x);
    sum = split ? TEST_NODE(b, ABS, NULL, sum) : sum;
    const tn_model *model =
        test_finish(b, TEST_NODE(b, ADD, NULL, TEST_NODE(b, NEG, NULL, sum), x));
    ASSERT_OK(tn_runtime_add_plugin(test_runtime, register_pretend, &test_error));
    *device = test_backend("pretend");
    const tn_compile_options options = {sizeof options, device, 1, .disabled_passes = "all"};
    ASSERT_OK(tn_compile(model, &options, &exe, &test_error));
    return TEST_KEEP(executable, exe);
}

static tn_tensor *device_tensor(tn_backend *device, const char *text) {
    const tn_type type = test_type(text);
    tn_tensor *tensor;
    ASSERT_OK(tn_backend_create_tensor(device, &type, &tensor, &test_error));
    ASSERT_OK(tn_tensor_copy(tensor, test_tensor(text), &test_error));
    ck_assert_ptr_null(tn_tensor_data(tensor));
    return TEST_KEEP(tensor, tensor);
}

static void assert_on_device(const tn_tensor *tensor, const char *expected) {
    tn_tensor *fetched = test_tensor("f32[*]");
    ASSERT_OK(tn_tensor_copy(fetched, tensor, &test_error));
    test_assert_tensor(fetched, expected);
}

START_TEST(only_a_regions_edges_are_copied) {
    tn_backend *device;
    tn_executable *exe = compile_on_device("f32[?]", false, &device);
    test_set_input(exe, 0, "f32[2] 1 -2");
    test_assert_tensor(test_run(exe), "f32[2] -1 2");
    ck_assert(uploads == 1 && downloads == 1);
    test_set_input(exe, 0, "f32[100] 3");
    test_assert_tensor(test_run(exe), "f32[100] -3");
}
END_TEST

START_TEST(bound_device_tensors_are_not_copied) {
    tn_backend *device;
    tn_executable *exe = compile_on_device("f32[2]", false, &device);
    tn_tensor *x = device_tensor(device, "f32[2] 1 -2"), *y = device_tensor(device, "f32[2] 0");
    ASSERT_OK(tn_executable_bind_input(exe, 0, x, &test_error));
    ASSERT_OK(tn_executable_bind_output(exe, 0, y, &test_error));
    uploads = downloads = 0;
    ck_assert_ptr_eq(test_run(exe), y);
    ASSERT_OK(tn_tensor_copy(x, y, &test_error));
    test_run(exe);
    ck_assert(uploads == 0 && downloads == 0);
    assert_on_device(y, "f32[2] 1 -2");
    ASSERT_OK(tn_executable_bind_output(exe, 0, NULL, &test_error));
    test_assert_tensor(test_run(exe), "f32[2] 1 -2");
}
END_TEST

START_TEST(a_model_may_leave_the_device_and_return) {
    tn_backend *device;
    tn_executable *exe = compile_on_device("f32[?]", true, &device);
    test_set_input(exe, 0, "f32[2] 1 -2");
    test_assert_tensor(test_run(exe), "f32[2] -1 -6");
    ck_assert(uploads == 3 && downloads == 2);
}
END_TEST

START_TEST(a_device_tensor_may_be_an_input_and_an_output) {
    tn_backend *device;
    tn_executable *exe = compile_on_device("f32[2]", false, &device);
    tn_tensor *both = device_tensor(device, "f32[2] 1 -2");
    ASSERT_OK(tn_executable_bind_input(exe, 0, both, &test_error));
    ASSERT_OK(tn_executable_bind_output(exe, 0, both, &test_error));
    uploads = downloads = 0;
    for (int i = 0; i < 3; i++)
        test_run(exe);
    ck_assert(uploads == 0 && downloads == 0);
    assert_on_device(both, "f32[2] -1 2");
}
END_TEST

/* A running total, which the signature "peek" gives to the host. */
static tn_executable *compile_total(void) {
    tn_builder *b = test_builder();
    const tn_type type = test_type("f32[?]");
    const tn_type first = test_type("f32[100000]");
    const tn_variable_attrs total = {tn_builder_variable(b, "total", &first, NULL, 0)};
    tn_builder_open_graph(b, "peek");
    tn_builder_output(b, "total", test_add_node(b, TN_OP_READ_VARIABLE, &total, NULL, NULL, 0));
    tn_builder_signature(b, "peek", tn_builder_close_graph(b));
    const tn_value *old = test_add_node(b, TN_OP_READ_VARIABLE, &total, NULL, NULL, 0);
    const tn_value *sum = TEST_NODE(b, ADD, NULL, old, tn_builder_input(b, "x", &type));
    const tn_value *negated = TEST_NODE(b, NEG, NULL, sum);
    TEST_NODE(b, WRITE_VARIABLE, &total, sum);
    ASSERT_OK(tn_runtime_add_plugin(test_runtime, register_pretend, &test_error));
    tn_executable *exe = test_compile(test_finish(b, negated), "pretend",
                                      &(tn_compile_options){.placement = "Add=pretend"});
    test_set_input(exe, 0, "f32[100000] 1");
    return exe;
}

START_TEST(a_variable_stays_on_the_device_until_the_host_needs_it) {
    tn_executable *exe = compile_total(), *peek;
    for (int i = 0; i < 3; i++)
        test_run(exe);
    const size_t allocations = test_allocations();
    uploads = downloads = 0;
    const tn_tensor *result = test_run(exe);
    ck_assert(uploads == 1 && downloads == 1);
    ck_assert_uint_eq(test_allocations(), allocations);
    test_assert_tensor(result, "f32[100000] -4");

    size_t size;
    void *saved = tn_tensor_data(test_tensor("u8[500000] 0"));
    ASSERT_OK(tn_executable_save_state(exe, saved, 500000, &size, &test_error));
    test_run(exe);
    ASSERT_OK(tn_executable_open_signature(exe, "peek", &peek, &test_error));
    test_assert_tensor(test_run(TEST_KEEP(executable, peek)), "f32[100000] 5");
    test_run(exe);
    ASSERT_OK(tn_executable_reset_state(exe, &test_error));
    test_assert_tensor(test_run(exe), "f32[100000] -1");
    ASSERT_OK(tn_executable_restore_state(exe, saved, size, &test_error));
    test_assert_tensor(test_run(exe), "f32[100000] -5");
}
END_TEST

/* ---- Updates in place, of 1,000 floats ---- */

#define CACHE "f32[1000]"
enum {
    CACHE_BYTES = 4000
};

static tn_executable *compile_updates(tn_builder *b, const tn_value *output, const char *placement,
                                      tn_backend **device) {
    tn_executable *exe;
    ASSERT_OK(tn_runtime_add_plugin(test_runtime, register_pretend, &test_error));
    *device = test_backend("pretend");
    const tn_compile_options options = {sizeof options, device, 1, .placement = placement};
    allocated = 0;
    ASSERT_OK(tn_compile(test_finish(b, output), &options, &exe, &test_error));
    return TEST_KEEP(executable, exe);
}

static const tn_value *add_update(tn_builder *b, const tn_value *x) {
    const tn_value *part = test_input(b, "f32[1]");
    return TEST_NODE(b, UPDATE_SLICE, NULL, x, part, test_input(b, "i32[1]"));
}

/* Writes i + 1 at place i, and returns the bytes that the last of those runs moved. */
static size_t write_steps(tn_executable *exe, int count) {
    const size_t first = tn_executable_input_count(exe) - 2;
    for (int i = 0; i < count; i++) {
        test_set_input(exe, first, test_format("f32[1] %d", i + 1));
        test_set_input(exe, first + 1, test_format("i32[1] %d", i));
        moved = 0;
        test_run(exe);
    }
    return moved;
}

static float total_of(const tn_tensor *tensor) {
    tn_tensor *fetched = test_tensor("f32[*]");
    float total = 0;
    ASSERT_OK(tn_tensor_copy(fetched, tensor, &test_error));
    for (size_t i = 0; i < tn_tensor_bytes(fetched) / sizeof total; i++)
        total += ((const float *)tn_tensor_data(fetched))[i];
    return total;
}

START_TEST(a_variable_is_updated_where_it_lies_on_the_device) {
    tn_builder *b = test_builder();
    tn_backend *device;
    tn_executable *peek;
    const tn_type type = test_type(CACHE);
    const tn_variable_attrs cache = {tn_builder_variable(b, "cache", &type, NULL, 0)};
    tn_builder_open_graph(b, "peek");
    tn_builder_output(b, "cache", test_add_node(b, TN_OP_READ_VARIABLE, &cache, NULL, NULL, 0));
    tn_builder_signature(b, "peek", tn_builder_close_graph(b));
    const tn_value *old = test_add_node(b, TN_OP_READ_VARIABLE, &cache, NULL, NULL, 0);
    TEST_NODE(b, WRITE_VARIABLE, &cache, add_update(b, add_update(b, old)));
    tn_executable *exe = compile_updates(b, NULL, NULL, &device);
    test_set_input(exe, 0, "f32[1] 100");
    test_set_input(exe, 1, "i32[1] 999");
    ck_assert_uint_eq(write_steps(exe, 3), 4 * sizeof(float));
    ck_assert_uint_lt(allocated, 2 * (size_t)CACHE_BYTES);
    ASSERT_OK(tn_executable_open_signature(exe, "peek", &peek, &test_error));
    ck_assert_float_eq(total_of(test_run(TEST_KEEP(executable, peek))), 106);
    ck_assert_uint_eq(write_steps(exe, 1), 4 * sizeof(float));
    ASSERT_OK(tn_executable_reset_state(exe, &test_error));
    write_steps(exe, 2);
    ck_assert_float_eq(total_of(test_run(peek)), 103);
}
END_TEST

/* One of the two updates in place, and the other reads what that leaves. */
START_TEST(the_host_and_the_device_see_each_others_updates) {
    static const char *const placements[] = {"UpdateSlice=interpreter,Neg=pretend",
                                             "UpdateSlice=pretend,Neg=interpreter"};
    tn_builder *b = test_builder();
    tn_backend *device;
    const tn_type type = test_type(CACHE);
    const tn_variable_attrs cache = {tn_builder_variable(b, "cache", &type, NULL, 0)};
    const tn_value *updated =
        add_update(b, test_add_node(b, TN_OP_READ_VARIABLE, &cache, NULL, NULL, 0));
    TEST_NODE(b, WRITE_VARIABLE, &cache, updated);
    tn_executable *exe =
        compile_updates(b, TEST_NODE(b, NEG, NULL, updated), placements[_i], &device);
    write_steps(exe, 4);
    ck_assert_float_eq(total_of(tn_executable_output(exe, 0)), -10);
}
END_TEST

START_TEST(a_shared_tensor_is_updated_where_it_lies) {
    tn_builder *b = test_builder();
    tn_backend *device;
    tn_executable *exe = compile_updates(b, add_update(b, test_input(b, "f32[?]")), NULL, &device);
    tn_tensor *both = _i ? device_tensor(device, CACHE " 0") : test_tensor(CACHE " 0");
    ASSERT_OK(tn_executable_bind_input(exe, 0, both, &test_error));
    ASSERT_OK(tn_executable_bind_output(exe, 0, both, &test_error));
    ck_assert_uint_eq(write_steps(exe, 3), 2 * sizeof(float) + (_i ? 0 : 3 * CACHE_BYTES));
    ck_assert_float_eq(total_of(both), 6);
    ck_assert(!_i || allocated < 2 * (size_t)CACHE_BYTES);

    ASSERT_OK(tn_executable_bind_output(exe, 0, NULL, &test_error));
    test_set_input(exe, 1, "f32[1] 13");
    ck_assert_float_eq(total_of(test_run(exe)), 16);
    ck_assert_float_eq(total_of(both), 6);
}
END_TEST

START_TEST(a_loops_value_stays_on_the_device) {
    tn_builder *b = test_builder();
    tn_backend *device;
    tn_while_attrs attrs = {0};
    for (int is_body = 0; is_body <= 1; is_body++) {
        tn_builder_open_graph(b, NULL);
        const tn_value *x = test_input(b, CACHE), *i = test_input(b, "i32[1]");
        if (is_body)
            tn_builder_output(b, NULL,
                              TEST_NODE(b, UPDATE_SLICE, NULL, x, TEST_NODE(b, CAST, NULL, i), i));
        tn_builder_output(b, NULL,
                          is_body ? TEST_NODE(b, ADD, NULL, i, test_constant(b, "i32[] 1"))
                                  : TEST_NODE(b, LESS, NULL, i, test_constant(b, "i32[] 20")));
        *(is_body ? &attrs.body : &attrs.condition) = tn_builder_close_graph(b);
    }
    tn_value *const *results =
        TEST_NODE_WITH(b, WHILE, &attrs, 2, test_input(b, CACHE), test_constant(b, "i32[1] 0"));
    tn_executable *exe = compile_updates(b, results[0], "UpdateSlice=pretend", &device);
    test_set_input(exe, 0, CACHE " 0");
    for (int i = 0; i < 2; i++) {
        moved = 0;
        ck_assert_float_eq(total_of(test_run(exe)), 190);
        ck_assert_uint_lt(moved, 4 * (size_t)CACHE_BYTES); /* up, across and down */
    }
}
END_TEST

static void note_reason(void *context, const tn_placement *placed) {
    ck_assert(!placed->on_device);
    *(const char **)context = test_format("%s", placed->reason);
}

START_TEST(a_tiny_island_stays_on_the_host_and_still_serves_device_tensors) {
    tn_backend *device;
    const char *reason;
    tn_executable *exe = compile_on_device("f32[2]", true, &device);
    tn_executable_list_placements(exe, note_reason, &reason);
    ck_assert_str_eq(reason, "pretend: too little work to pay for the copies");
    ASSERT_OK(tn_executable_bind_input(exe, 0, device_tensor(device, "f32[2] 1 -2"), &test_error));
    ASSERT_OK(tn_executable_bind_output(exe, 0, device_tensor(device, "f32[2] 0"), &test_error));
    assert_on_device(test_run(exe), "f32[2] -1 -6");
    ASSERT_FAILS(tn_executable_bind_input(exe, 0, device_tensor(device, "f32[3] 0"), &test_error),
                 TN_ERROR_ARGUMENT, "does not fit");
}
END_TEST

TEST_SUITE(devices) {
    tcase_add_test(tests, only_a_regions_edges_are_copied);
    tcase_add_test(tests, bound_device_tensors_are_not_copied);
    tcase_add_test(tests, a_device_tensor_may_be_an_input_and_an_output);
    tcase_add_test(tests, a_variable_stays_on_the_device_until_the_host_needs_it);
    tcase_add_test(tests, a_variable_is_updated_where_it_lies_on_the_device);
    tcase_add_loop_test(tests, the_host_and_the_device_see_each_others_updates, 0, 2);
    tcase_add_loop_test(tests, a_shared_tensor_is_updated_where_it_lies, 0, 2);
    tcase_add_test(tests, a_loops_value_stays_on_the_device);
    tcase_add_test(tests, a_model_may_leave_the_device_and_return);
    tcase_add_test(tests, a_tiny_island_stays_on_the_host_and_still_serves_device_tensors);
}
