/* Weights that a program gives to a session, or feeds to a run. */
#include "client.h"

/* y = x + v + w, where v and w are inputs with initializers. */
static fields offset_graph(void) {
    return JOIN(input("v", "f32[]"), input("x", "f32[2]"), input("w", "f32[?]"),
                initializer("v", tensor_proto("f32[] 100")),
                initializer("w", tensor_proto("f32[2] 10 20")), node("y = Sum x v w"),
                outputs("y"));
}

static fields external_weights(void) {
    const fields location =
        JOIN(text_field(ENTRY_KEY, "location"), text_field(ENTRY_VALUE, "w.bin"));
    return JOIN(initializer("w", JOIN(tensor_header("f32[2]"), number_field(TENSOR_IS_EXTERNAL, 1),
                                      child_field(TENSOR_EXTERNAL_DATA, location))),
                input("x", "f32[2]"), node("y = Add x w"), outputs("y"));
}

static void assert_refused(fields graph, const OrtSessionOptions *options, OrtErrorCode code,
                           const char *text) {
    const fields file = model_file(21, graph);
    OrtSession *session;
    REFUSED(CreateSessionFromArray(kept_env(), file.data, file.size, options, &session), code,
            text);
}

START_TEST(overridable_initializers_are_described) {
    const OrtSession *session = kept_session(offset_graph(), NULL);
    const OrtTensorTypeAndShapeInfo *tensor;
    ONNXTensorElementDataType element;
    OrtTypeInfo *type;
    size_t count;
    char *name;
    CALL(SessionGetInputCount(session, &count));
    ck_assert_uint_eq(count, 1);
    CALL(SessionGetOverridableInitializerCount(session, &count));
    ck_assert_uint_eq(count, 2);
    for (size_t i = 0; i < 2; i++) {
        CALL(SessionGetOverridableInitializerName(session, i, default_allocator(), &name));
        assert_given(name, i ? "w" : "v");
        CALL(SessionGetOverridableInitializerTypeInfo(session, i, &type));
        CALL(CastTypeInfoToTensorInfo(type, &tensor));
        CALL(GetTensorElementType(tensor, &element));
        CALL(GetDimensionsCount(tensor, &count));
        ck_assert(element == ELEMENT_F32 && count == i && API->TensorTypeAndShape_HasShape(tensor));
        API->ReleaseTypeInfo(type);
    }
    REFUSED(SessionGetOverridableInitializerTypeInfo(session, 2, &type), ORT_INVALID_ARGUMENT,
            "no initializer 2");
}
END_TEST

START_TEST(any_of_them_can_be_fed) {
    OrtSession *session = kept_session(offset_graph(), NULL);
    OrtValue *x = value_of("f32[2] 1 2"), *v = value_of("f32[1] 500"), *w = value_of("f32[1] 30");
    OrtValue *y[4] = {0};
    CALL(Run(session, NULL, NAMES("w", "x"), VALUES(w, x), 2, NAMES("y"), 1, &y[0]));
    CALL(Run(session, NULL, NAMES("w", "x", "v"), VALUES(w, x, v), 3, NAMES("y"), 1, &y[1]));
    CALL(Run(session, NULL, NAMES("x", "v"), VALUES(x, v), 2, NAMES("y"), 1, &y[2]));
    assert_value(keep_value(y[0]), "f32[2] 131 132");
    assert_value(keep_value(y[1]), "f32[2] 531 532");
    assert_value(keep_value(y[2]), "f32[2] 511 522");
    assert_value(run_one(session, "x", x, "y"), "f32[2] 111 122");
    REFUSED(Run(session, NULL, NAMES("x", "w"), VALUES(x, value_of("i64[2] 0")), 2, NAMES("y"), 1,
                &y[3]),
            ORT_INVALID_ARGUMENT, "input \"w\": expected a tensor of f32");
}
END_TEST

START_TEST(added_initializers_replace_the_models) {
    OrtSessionOptions *options = kept_options(), *clone;
    OrtValue *w = value_of("f32[2] 30 40"), *x = value_of("f32[2] 1 2"), *y = NULL;
    CALL(AddInitializer(options, "w", w));
    CALL(AddInitializer(options, "of_another_model", w));
    CALL(CloneSessionOptions(options, &clone));
    OrtSession *session = kept_session(offset_graph(), clone);
    API->ReleaseSessionOptions(clone);
    memset(data_of(w), 0, 2 * sizeof(float));
    assert_value(run_one(session, "x", x, "y"), "f32[2] 131 142");
    CALL(Run(session, NULL, NAMES("x", "v"), VALUES(x, value_of("f32[] 0")), 2, NAMES("y"), 1, &y));
    assert_value(keep_value(y), "f32[2] 31 42");
    CALL(AddInitializer(options, "v", w));
    assert_refused(offset_graph(), options, ORT_INVALID_ARGUMENT,
                   "is f32[] in the model, not f32[2]");
}
END_TEST

START_TEST(external_data_can_come_from_memory) {
    OrtSessionOptions *values = kept_options(), *files = kept_options();
    OrtValue *w = value_of("f32[2] 30 40"), *x = value_of("f32[2] 1 2");
    CALL(AddExternalInitializers(values, NAMES("w"), VALUES(w), 1));
    CALL(AddExternalInitializersFromFilesInMemory(files,
                                                  (const os_char *[]){test_native_path("w.bin")},
                                                  (char *[]){data_of(w)}, (size_t[]){8}, 1));
    assert_value(run_one(kept_session(external_weights(), values), "x", x, "y"), "f32[2] 31 42");
    assert_value(run_one(kept_session(external_weights(), files), "x", x, "y"), "f32[2] 31 42");
    CALL(AddExternalInitializers(values, NAMES("typo"), VALUES(w), 1));
    assert_refused(external_weights(), values, ORT_INVALID_ARGUMENT,
                   "no initializer is called \"typo\"");
}
END_TEST

TEST_SUITE(initializers) {
    tcase_add_test(tests, overridable_initializers_are_described);
    tcase_add_test(tests, any_of_them_can_be_fed);
    tcase_add_test(tests, added_initializers_replace_the_models);
    tcase_add_test(tests, external_data_can_come_from_memory);
}
