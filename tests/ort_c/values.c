/* Tensors, strings, sequences, maps and optionals, alone and through models. */
#include "client.h"

static fields typed_input(const char *name, fields type) {
    return child_field(GRAPH_INPUT,
                       JOIN(text_field(VALUE_INFO_NAME, name), child_field(VALUE_INFO_TYPE, type)));
}

static fields tensor_of(int element) {
    return child_field(TYPE_TENSOR, number_field(TYPE_ELEMENT, element));
}

static fields floats_in(uint32_t container) {
    return child_field(container, child_field(1, tensor_of(ELEMENT_F32)));
}

static OrtValue *combine(ONNXType type, const OrtValue *a, const OrtValue *b) {
    OrtValue *value;
    CALL(CreateValue(VALUES(a, b), 2, type, &value));
    return keep_value(value);
}

START_TEST(tensors_are_checked) {
    float data[6];
    OrtValue *value;
    void *element;
    REFUSED(
        CreateTensorWithDataAsOrtValue(NULL, data, 23, (int64_t[]){2, 3}, 2, ELEMENT_F32, &value),
        ORT_INVALID_ARGUMENT, "needs 24 bytes");
    REFUSED(CreateTensorAsOrtValue(default_allocator(), (int64_t[]){-1}, 1, ELEMENT_F32, &value),
            ORT_INVALID_ARGUMENT, "negative");
    REFUSED(CreateTensorAsOrtValue(default_allocator(), NULL, 0, 99, &value), ORT_NOT_IMPLEMENTED,
            "element type 99");
    CALL(CreateTensorWithDataAsOrtValue(NULL, data, 24, (int64_t[]){2, 3}, 2, ELEMENT_F32, &value));
    CALL(TensorAt(keep_value(value), (int64_t[]){1, 1}, 2, &element));
    ck_assert_ptr_eq(element, &data[4]);
    REFUSED(TensorAt(value, (int64_t[]){0, 3}, 2, &element), ORT_INVALID_ARGUMENT, "axis 1");
    API->ReleaseValue(NULL);
}
END_TEST

START_TEST(strings_pass_through_a_model) {
    OrtSession *session = kept_session(JOIN(typed_input("x", tensor_of(ELEMENT_STRING)),
                                            node("y = StringConcat x x"), outputs("y")),
                                       NULL);
    OrtValue *x = strings_of(NAMES("ab", "", "c"), 3), *given = strings_of(NAMES("", "", ""), 3);
    OrtValue *first = run_one(session, "x", x, "y");
    char *bytes, small[1];
    CALL(GetResizedStringTensorElementBuffer(x, 0, 3, &bytes));
    bytes[2] = '!';
    CALL(Run(session, NULL, NAMES("x"), VALUES(x), 1, NAMES("y"), 1, &given));
    assert_strings(first, "abab,,cc");
    assert_strings(given, "ab!ab!,,cc");
    REFUSED(GetStringTensorElement(given, 1, 2, small), ORT_FAIL, "needs 2 bytes");
    REFUSED(FillStringTensorElement(given, "", 3), ORT_INVALID_ARGUMENT, "no string 3");
}
END_TEST

START_TEST(sequences_pass_through_a_model) {
    OrtSession *session = kept_session(JOIN(typed_input("x", floats_in(TYPE_SEQUENCE)),
                                            initializer("more", tensor_proto("f32[1] 9")),
                                            node("y = SequenceInsert x more"), outputs("y")),
                                       NULL);
    OrtValue *x = combine(ONNX_TYPE_SEQUENCE, value_of("f32[2] 1 2"), value_of("f32[] 3"));
    OrtValue *y = run_one(session, "x", x, "y"), *mixed;
    size_t count;
    assert_value(item_of(y, 0), "f32[2] 1 2");
    assert_value(item_of(y, 2), "f32[1] 9");
    CALL(Run(session, NULL, NAMES("x"), VALUES(y), 1, NAMES("y"), 1, &y));
    CALL(GetValueCount(y, &count));
    ck_assert_uint_eq(count, 4);
    REFUSED(CreateValue(VALUES(value_of("f32[] 1"), value_of("i64[] 1")), 2, ONNX_TYPE_SEQUENCE,
                        &mixed),
            ORT_FAIL, "one type");
}
END_TEST

START_TEST(an_optional_may_be_left_out) {
    OrtSession *session = kept_session(
        JOIN(typed_input("x", floats_in(TYPE_OPTIONAL)), node("y = Identity x"), outputs("y")),
        NULL);
    int has_value;
    assert_value(run_one(session, "x", value_of("f32[2] 1 2"), "y"), "f32[2] 1 2");
    CALL(HasValue(run_one(session, "x", NULL, "y"), &has_value));
    ck_assert(!has_value);
}
END_TEST

static void assert_maps_of_floats(OrtTypeInfo *type, ONNXTensorElementDataType expected_key) {
    const OrtTypeInfo *view;
    const OrtTensorTypeAndShapeInfo *tensor;
    OrtTypeInfo *map, *values;
    ONNXTensorElementDataType key, element;
    CALL(CastTypeInfoToSequenceTypeInfo(type, &view));
    CALL(GetSequenceElementType(view, &map));
    CALL(CastTypeInfoToMapTypeInfo(map, &view));
    CALL(GetMapKeyType(view, &key));
    CALL(GetMapValueType(view, &values));
    CALL(CastTypeInfoToTensorInfo(values, &tensor));
    CALL(GetTensorElementType(tensor, &element));
    ck_assert(key == expected_key && element == ELEMENT_F32);
    API->ReleaseTypeInfo(type);
    API->ReleaseTypeInfo(map);
    API->ReleaseTypeInfo(values);
}

START_TEST(maps_come_out_with_ascending_keys) {
    OrtSession *session = kept_session(
        JOIN(input("x", "f32[?,2]"), node("y = ai.onnx.ml:ZipMap x classlabels_strings=pear,fig"),
             node("z = ai.onnx.ml:ZipMap x classlabels_int64s=9007199254740993,-4"),
             outputs("y z")),
        NULL);
    OrtValue *x = value_of("f32[2,2] 1 2 3 4"), *y = run_one(session, "x", x, "y");
    OrtTypeInfo *type;
    assert_strings(item_of(item_of(y, 1), 0), "fig,pear");
    assert_value(item_of(item_of(y, 1), 1), "f32[2] 4 3");
    const int64_t *keys = data_of(item_of(item_of(run_one(session, "x", x, "z"), 0), 0));
    ck_assert(keys[0] == -4 && keys[1] == 9007199254740993);
    CALL(GetTypeInfo(y, &type));
    assert_maps_of_floats(type, ELEMENT_STRING);
    CALL(SessionGetOutputTypeInfo(session, 1, &type));
    assert_maps_of_floats(type, ELEMENT_I64);
}
END_TEST

START_TEST(a_map_goes_in) {
    const fields type = child_field(TYPE_MAP, JOIN(number_field(MAP_KEY, ELEMENT_STRING),
                                                   child_field(MAP_VALUE, tensor_of(ELEMENT_F32))));
    OrtSession *session = kept_session(
        JOIN(typed_input("x", type),
             node("y = ai.onnx.ml:DictVectorizer x string_vocabulary=c,b,a"), outputs("y")),
        NULL);
    OrtValue *map = combine(ONNX_TYPE_MAP, strings_of(NAMES("c", "other", "a", "c"), 4),
                            value_of("f32[4] 1 2 3 4"));
    assert_strings(item_of(map, 0), "a,c,other");
    assert_value(run_one(session, "x", map, "y"), "f32[1,3] 1 0 3");
}
END_TEST

TEST_SUITE(values) {
    tcase_add_test(tests, tensors_are_checked);
    tcase_add_test(tests, strings_pass_through_a_model);
    tcase_add_test(tests, sequences_pass_through_a_model);
    tcase_add_test(tests, an_optional_may_be_left_out);
    tcase_add_test(tests, maps_come_out_with_ascending_keys);
    tcase_add_test(tests, a_map_goes_in);
}
