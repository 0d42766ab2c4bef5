/* The host's handling of devices, tried on a pretend one that adds and negates floats. Its memory
 * is the host's with every bit flipped, so a copy that is left out gives a wrong result. */
#include "support/models.h"
#include "tenon/plugin.h"

static int uploads, downloads;

static uint8_t *address(const tn_buffer *buffer) {
    return (uint8_t *)buffer->handle + buffer->offset;
}

static void flip(void *to, const void *from, size_t size) {
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)to)[i] = (uint8_t) ~((const uint8_t *)from)[i];
}

static tn_status allocate(void *host, size_t size, void **handle, tn_error *err) {
    *handle = ((const tn_host *)host)->allocate(host, size, err);
    return *handle ? TN_OK : TN_ERROR_MEMORY;
}

static void release(void *host, void *handle) {
    ((const tn_host *)host)->release(host, handle);
}

static tn_status upload(void *host, const tn_buffer *to, const void *from, tn_error *err) {
    (void)host, (void)err;
    uploads++;
    flip(address(to), from, to->size);
    return TN_OK;
}

static tn_status download(void *host, void *to, const tn_buffer *from, tn_error *err) {
    (void)host, (void)err;
    downloads++;
    flip(to, address(from), from->size);
    return TN_OK;
}

static tn_status copy(void *host, const tn_buffer *to, const tn_buffer *from, tn_error *err) {
    (void)host, (void)err;
    memcpy(address(to), address(from), to->size);
    return TN_OK;
}

static tn_status wait_for_nothing(void *host, tn_error *err) {
    (void)host, (void)err;
    return TN_OK;
}

static tn_status supports(void *host, const tn_node *node, tn_error *reason) {
    (void)host, (void)reason;
    return node->op == TN_OP_ADD || node->op == TN_OP_NEG ? TN_OK : TN_ERROR_UNSUPPORTED;
}

static float element(const tn_value *value, size_t index) {
    float number;
    flip(&number, address(value->buffer) + index * sizeof number, sizeof number);
    return number;
}

static tn_status run(void *host, const tn_call *call, tn_error *err) {
    (void)host, (void)err;
    for (size_t n = 0; n < call->region->node_count; n++) {
        const tn_node *node = call->region->nodes[n];
        const tn_value *a = tn_call_input(call, node, 0), *b = tn_call_input(call, node, 1);
        const tn_value *y = tn_call_output(call, node, 0);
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
    static const tn_backend_api api = {TN_BACKEND_API_HEADER, "pretend", .supports = supports,
                                       .run = run, .device = &device};
    return tn_plugin_register(host, &api, err);
}

/* -(x + x) + x, and with `split` an Abs, which the device lacks, in place of the Neg's input. */
static tn_executable *compile_on_device(const char *type, bool split, tn_backend **device) {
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
    tcase_add_test(tests, a_model_may_leave_the_device_and_return);
    tcase_add_test(tests, a_tiny_island_stays_on_the_host_and_still_serves_device_tensors);
}
