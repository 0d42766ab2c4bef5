/* The table, and what sessions are made from and say of themselves. */
#include "client.h"

#include <stdatomic.h>
#include <stdlib.h>

START_TEST(every_version_has_a_full_table) {
    const OrtApiBase *base = OrtGetApiBase();
    for (uint32_t version = 1; version <= ORT_API_VERSION; version++)
        ck_assert_ptr_nonnull(base->GetApi(version));
    ck_assert_ptr_null(base->GetApi(0));
    ck_assert_ptr_null(base->GetApi(ORT_API_VERSION + 1));
    ck_assert_str_eq(base->GetVersionString(), test_format("1.%d.0", ORT_API_VERSION));
    ck_assert_uint_eq(sizeof(OrtApi) / sizeof(void *), 429);
    ck_assert_uint_eq(offsetof(OrtApi, GetTensorData) / sizeof(void *), 378);
}
END_TEST

START_TEST(other_entries_fail_with_their_names) {
#define SERVED(result, name, parameters) ck_assert(API->name != NULL);
#define INERT(name) ck_assert_ptr_null(API->name());
#define ABSENT(name) REFUSED(name(), ORT_NOT_IMPLEMENTED, #name " is not implemented");
#define PROVIDER(name) REFUSED(name(), ORT_FAIL, #name " is not implemented");
#include "../../tools/ort_c/entries.def"
}
END_TEST

START_TEST(further_tables_are_full_and_fail) {
    const struct OrtAbsentApi *tables[] = {API->GetCompileApi(), API->GetEpApi(),
                                           API->GetInteropApi(), API->GetModelEditorApi(),
                                           API->GetModelPackageApi()};
    for (size_t t = 0; t < TN_LENGTH(tables); t++)
        for (size_t i = 0; i < TN_LENGTH(tables[t]->entries); i++)
            expect_status(tables[t]->entries[i](), ORT_NOT_IMPLEMENTED, "Api is not", "an entry");
}
END_TEST

START_TEST(the_cpu_is_the_one_device) {
    const OrtEpDevice *const *devices, *of_inputs[3];
    size_t count;
    CALL(GetEpDevices(kept_env(), &devices, &count));
    ck_assert_uint_eq(count, 1);
    ck_assert_str_eq(API->EpDevice_EpName(devices[0]), "CPUExecutionProvider");
    ck_assert_ptr_null(
        API->GetKeyValue(API->HardwareDevice_Metadata(API->EpDevice_Device(devices[0])), "key"));
    CALL(SessionGetEpDeviceForInputs(kept_session(sum_graph(), NULL), of_inputs, 3));
    ck_assert_ptr_eq(of_inputs[2], devices[0]);
}
END_TEST

START_TEST(only_the_cpu_provides) {
    OrtSessionOptions *options = kept_options();
    char **names;
    int count;
    CALL(GetAvailableProviders(&names, &count));
    ck_assert_int_eq(count, 1);
    ck_assert_str_eq(names[0], "CPUExecutionProvider");
    ck_assert_ptr_null(OrtSessionOptionsAppendExecutionProvider_CPU(options, 1));
    CALL(SessionOptionsAppendExecutionProvider(options, "CPU", NULL, NULL, 0));
    REFUSED(SessionOptionsAppendExecutionProvider(options, "QNN", NULL, NULL, 0),
            ORT_INVALID_ARGUMENT, "QNN execution provider is not supported");
}
END_TEST

START_TEST(bad_models_have_their_codes) {
    const fields unknown =
        model_file(21, JOIN(input("x", "f32[1]"), node("y = Odd x"), outputs("y")));
    OrtSession *session;
    REFUSED(
        CreateSession(kept_env(), test_native_path(test_temporary_path("no.onnx")), NULL, &session),
        ORT_NO_SUCHFILE, "no.onnx");
    REFUSED(CreateSessionFromArray(kept_env(), "not a model", 11, NULL, &session),
            ORT_INVALID_PROTOBUF, "");
    REFUSED(CreateSessionFromArray(kept_env(), unknown.data, unknown.size, NULL, &session),
            ORT_NOT_IMPLEMENTED, "Odd");
    ck_assert_ptr_null(session);
}
END_TEST

static void assert_dimensions(const OrtSession *session, bool is_output, const char *expected) {
    const OrtTensorTypeAndShapeInfo *tensor;
    OrtTypeInfo *type;
    const OrtSequenceTypeInfo *sequence;
    const char *names[2];
    int64_t dims[2];
    if (is_output)
        CALL(SessionGetOutputTypeInfo(session, 0, &type));
    else
        CALL(SessionGetInputTypeInfo(session, 0, &type));
    CALL(CastTypeInfoToSequenceTypeInfo(type, &sequence));
    if (sequence) {
        OrtTypeInfo *whole = type;
        CALL(GetSequenceElementType(sequence, &type));
        API->ReleaseTypeInfo(whole);
    }
    CALL(CastTypeInfoToTensorInfo(type, &tensor));
    CALL(GetDimensions(tensor, dims, 2));
    CALL(GetSymbolicDimensions(tensor, names, 2));
    ck_assert_str_eq(test_format("%s%d %s%d", names[0], (int)dims[0], names[1], (int)dims[1]),
                     expected);
    API->ReleaseTypeInfo(type);
}

START_TEST(ports_are_described) {
    const OrtSession *session = kept_session(sum_graph(), NULL);
    size_t count;
    char *name;
    CALL(SessionGetInputCount(session, &count));
    ck_assert_uint_eq(count, 3);
    CALL(SessionGetOutputCount(session, &count));
    ck_assert_uint_eq(count, 2);
    CALL(SessionGetInputName(session, 1, default_allocator(), &name));
    assert_given(name, "y");
    CALL(SessionGetOutputName(session, 1, default_allocator(), &name));
    assert_given(name, "twice");
    REFUSED(SessionGetOutputName(session, 2, default_allocator(), &name), ORT_INVALID_ARGUMENT,
            "no output 2");
    assert_dimensions(session, false, "n-1 2");
}
END_TEST

START_TEST(an_output_has_the_sizes_that_the_file_declares) {
    const fields graph = JOIN(input("x", "f32[?]"), input("to", "i64[?]"), node("y = Reshape x to"),
                              declared(GRAPH_OUTPUT, "y", "f32[?,5]"));
    assert_dimensions(kept_session(graph, NULL), true, "n-1 5");
}
END_TEST

START_TEST(a_sequence_has_the_shape_of_its_items) {
    const fields dims = JOIN(child_field(SHAPE_DIM, text_field(DIM_NAME, "n")),
                             child_field(SHAPE_DIM, number_field(DIM_VALUE, 2)));
    const fields item = child_field(
        TYPE_TENSOR, JOIN(number_field(TYPE_ELEMENT, ELEMENT_F32), child_field(TYPE_SHAPE, dims)));
    const fields type = child_field(TYPE_SEQUENCE, child_field(TYPE_ELEMENT, item));
    const fields x = child_field(
        GRAPH_INPUT, JOIN(text_field(VALUE_INFO_NAME, "x"), child_field(VALUE_INFO_TYPE, type)));
    assert_dimensions(kept_session(JOIN(x, node("y = SequenceLength x"), outputs("y")), NULL),
                      false, "n-1 2");
}
END_TEST

START_TEST(a_free_dimension_can_be_fixed) {
    OrtSessionOptions *options = kept_options();
    OrtValue *sum = NULL;
    CALL(AddFreeDimensionOverrideByName(options, "n", 3));
    OrtSession *session = kept_session(sum_graph(), options);
    assert_dimensions(session, false, "3 2");
    REFUSED(Run(session, NULL, NAMES("x", "y"), VALUES(value_of("f32[1,2] 1"), value_of("f32[] 1")),
                2, NAMES("sum"), 1, &sum),
            ORT_INVALID_ARGUMENT, "does not fit");
}
END_TEST

START_TEST(metadata_outlives_the_session) {
    const fields entry = JOIN(text_field(ENTRY_KEY, "rate"), text_field(ENTRY_VALUE, "16000"));
    const fields file = JOIN(model_file(21, sum_graph()), text_field(MODEL_PRODUCER, "maker"),
                             number_field(MODEL_VERSION, 7), child_field(MODEL_METADATA, entry));
    OrtAllocator *allocator = default_allocator();
    OrtSession *session;
    OrtModelMetadata *metadata;
    char *text, **keys;
    int64_t number;
    CALL(CreateSessionFromArray(kept_env(), file.data, file.size, NULL, &session));
    CALL(SessionGetModelMetadata(session, &metadata));
    API->ReleaseSession(session);
    CALL(ModelMetadataGetProducerName(metadata, allocator, &text));
    assert_given(text, "maker");
    CALL(ModelMetadataGetDomain(metadata, allocator, &text));
    assert_given(text, "");
    CALL(ModelMetadataGetVersion(metadata, &number));
    ck_assert_int_eq(number, 7);
    CALL(ModelMetadataLookupCustomMetadataMap(metadata, allocator, "rate", &text));
    assert_given(text, "16000");
    CALL(ModelMetadataLookupCustomMetadataMap(metadata, allocator, "producer", &text));
    ck_assert_ptr_null(text);
    CALL(ModelMetadataGetCustomMetadataMapKeys(metadata, allocator, &keys, &number));
    ck_assert_int_eq(number, 1);
    assert_given(keys[0], "rate");
    CALL(AllocatorFree(allocator, keys));
    API->ReleaseModelMetadata(metadata);
}
END_TEST

START_TEST(settings_that_change_results_are_refused) {
    const fields file = model_file(21, sum_graph());
    OrtSessionOptions *options = kept_options(), *clone;
    OrtSession *session;
    char text[2];
    size_t size = 1;
    CALL(AddSessionConfigEntry(options, "session.intra_op.allow_spinning", "0"));
    kept_session(sum_graph(), options);
    CALL(AddSessionConfigEntry(options, "session.set_denormal_as_zero", "1"));
    CALL(CloneSessionOptions(options, &clone));
    REFUSED(CreateSessionFromArray(kept_env(), file.data, file.size, clone, &session),
            ORT_NOT_IMPLEMENTED, "set_denormal_as_zero");
    REFUSED(GetSessionConfigEntry(clone, "session.set_denormal_as_zero", text, &size),
            ORT_INVALID_ARGUMENT, "needs 2 bytes");
    CALL(GetSessionConfigEntry(clone, "session.set_denormal_as_zero", text, &size));
    ck_assert_str_eq(text, "1");
    API->ReleaseSessionOptions(clone);
}
END_TEST

START_TEST(an_optimized_model_can_be_loaded) {
    const char *paths[] = {test_temporary_path("a.onnx"), test_temporary_path("b.ort")};
    OrtSessionOptions *options = kept_options();
    OrtSession *session;
    CALL(SetOptimizedModelFilePath(options, test_native_path(paths[0])));
    kept_session(sum_graph(), options);
    CALL(SetOptimizedModelFilePath(options, test_native_path(paths[1])));
    for (size_t i = 0; i < 2; i++) {
        CALL(CreateSession(kept_env(), test_native_path(paths[i]), options, &session));
        assert_dimensions(session, false, "n-1 2");
        API->ReleaseSession(session);
    }
}
END_TEST

static atomic_int live_blocks;

static void *counted_allocate(OrtAllocator *allocator, size_t size) {
    (void)allocator;
    live_blocks++;
    return malloc(size);
}

static void counted_free(OrtAllocator *allocator, void *memory) {
    (void)allocator;
    live_blocks--;
    free(memory);
}

static const OrtMemoryInfo *counted_info(const OrtAllocator *allocator) {
    (void)allocator;
    return default_allocator()->Info(default_allocator());
}

START_TEST(a_registered_allocator_serves_sessions_that_ask) {
    const fields file = model_file(21, sum_graph());
    OrtAllocator counted = {1, counted_allocate, counted_free, counted_info};
    OrtSessionOptions *options = kept_options();
    OrtSession *session;
    CALL(RegisterAllocator(kept_env(), &counted));
    kept_session(sum_graph(), options);
    ck_assert_int_eq(live_blocks, 0);
    CALL(AddSessionConfigEntry(options, "session.use_env_allocators", "1"));
    CALL(CreateSessionFromArray(kept_env(), file.data, file.size, options, &session));
    ck_assert_int_gt(live_blocks, 0);
    API->ReleaseSession(session);
    ck_assert_int_eq(live_blocks, 0);
    CALL(UnregisterAllocator(kept_env(), counted_info(NULL)));
    REFUSED(UnregisterAllocator(kept_env(), counted_info(NULL)), ORT_INVALID_ARGUMENT, "no alloc");
}
END_TEST

TEST_SUITE(sessions) {
    tcase_add_test(tests, every_version_has_a_full_table);
    tcase_add_test(tests, other_entries_fail_with_their_names);
    tcase_add_test(tests, further_tables_are_full_and_fail);
    tcase_add_test(tests, the_cpu_is_the_one_device);
    tcase_add_test(tests, only_the_cpu_provides);
    tcase_add_test(tests, bad_models_have_their_codes);
    tcase_add_test(tests, ports_are_described);
    tcase_add_test(tests, an_output_has_the_sizes_that_the_file_declares);
    tcase_add_test(tests, a_sequence_has_the_shape_of_its_items);
    tcase_add_test(tests, a_free_dimension_can_be_fixed);
    tcase_add_test(tests, metadata_outlives_the_session);
    tcase_add_test(tests, settings_that_change_results_are_refused);
    tcase_add_test(tests, an_optimized_model_can_be_loaded);
    tcase_add_test(tests, a_registered_allocator_serves_sessions_that_ask);
}
