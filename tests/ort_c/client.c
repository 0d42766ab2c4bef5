#include "client.h"

#include <stdlib.h>

void expect_status(OrtStatus *status, OrtErrorCode code, const char *text, const char *call) {
    const char *message = status ? API->GetErrorMessage(status) : "";
    const OrtErrorCode got = status ? API->GetErrorCode(status) : ORT_OK;
    ck_assert_msg(got == code && strstr(message, text), "%s: %d, %s", call, got, message);
    API->ReleaseStatus(status);
}

#define RELEASER(Kind)                                                                             \
    static void release_##Kind(void *object) {                                                     \
        API->Release##Kind(object);                                                                \
    }
RELEASER(Env)
RELEASER(Session)
RELEASER(SessionOptions)
RELEASER(Value)

OrtAllocator *default_allocator(void) {
    OrtAllocator *allocator;
    CALL(GetAllocatorWithDefaultOptions(&allocator));
    return allocator;
}

OrtEnv *kept_env(void) {
    OrtEnv *env;
    CALL(CreateEnv(ORT_LOGGING_LEVEL_WARNING, "test", &env));
    return test_keep(env, release_Env);
}

OrtSessionOptions *kept_options(void) {
    OrtSessionOptions *options;
    CALL(CreateSessionOptions(&options));
    return test_keep(options, release_SessionOptions);
}

OrtValue *keep_value(OrtValue *value) {
    return test_keep(value, release_Value);
}

fields ml_model(fields graph) {
    const fields opset =
        JOIN(text_field(OPSET_DOMAIN, "ai.onnx.ml"), number_field(OPSET_VERSION, 3));
    return JOIN(model_file(21, graph), child_field(MODEL_OPSET, opset));
}

OrtSession *kept_session(fields graph, const OrtSessionOptions *options) {
    const fields file = ml_model(graph);
    OrtSession *session;
    CALL(CreateSessionFromArray(kept_env(), file.data, file.size, options, &session));
    memset((void *)file.data, 0, file.size);
    return test_keep(session, release_Session);
}

fields sum_graph(void) {
    return JOIN(input("x", "f32[?,2]"), input("y", "f32[]"), input("unused", "i64[?]"),
                node("sum = Add x y"), node("twice = Add x x"), outputs("sum twice"));
}

static ONNXTensorElementDataType element_of(const tn_type *type) {
    ck_assert(type->dtype == TN_F32 || type->dtype == TN_I64);
    return type->dtype == TN_F32 ? ELEMENT_F32 : ELEMENT_I64;
}

OrtValue *value_of(const char *tensor) {
    const tn_tensor *parsed = test_tensor(tensor);
    const tn_type *type = tn_tensor_type(parsed);
    OrtMemoryInfo *memory;
    OrtValue *value;
    CALL(CreateCpuMemoryInfo(OrtArenaAllocator, 0, &memory));
    CALL(CreateTensorWithDataAsOrtValue(memory, tn_tensor_data(parsed), tn_tensor_bytes(parsed),
                                        type->shape.dims, (size_t)type->shape.rank,
                                        element_of(type), &value));
    API->ReleaseMemoryInfo(memory);
    return keep_value(value);
}

OrtValue *strings_of(const char *const *texts, size_t count) {
    OrtValue *value;
    CALL(CreateTensorAsOrtValue(default_allocator(), &(int64_t){(int64_t)count}, 1, ELEMENT_STRING,
                                &value));
    CALL(FillStringTensor(value, texts, count));
    return keep_value(value);
}

OrtValue *item_of(const OrtValue *value, int index) {
    OrtValue *item;
    CALL(GetValue(value, index, default_allocator(), &item));
    return keep_value(item);
}

void *data_of(OrtValue *value) {
    void *data;
    CALL(GetTensorMutableData(value, &data));
    return data;
}

OrtValue *run_one(OrtSession *session, const char *input, const OrtValue *value,
                  const char *output) {
    OrtValue *result = NULL;
    CALL(Run(session, NULL, &input, &value, value != NULL, &output, 1, &result));
    return keep_value(result);
}

void assert_value(OrtValue *value, const char *expected) {
    tn_type type = {test_type(expected).dtype};
    OrtTensorTypeAndShapeInfo *info;
    ONNXTensorElementDataType element;
    size_t rank, size;
    tn_tensor *got;
    CALL(GetTensorTypeAndShape(value, &info));
    CALL(GetTensorElementType(info, &element));
    CALL(GetDimensionsCount(info, &rank));
    CALL(GetDimensions(info, type.shape.dims, TN_MAX_RANK));
    API->ReleaseTensorTypeAndShapeInfo(info);
    ck_assert_uint_eq(element, element_of(&type));
    type.shape.rank = (int32_t)rank;
    CALL(GetTensorSizeInBytes(value, &size));
    ASSERT_OK(tn_tensor_create(test_runtime, &type, &got, &test_error));
    ASSERT_OK(tn_tensor_write(TEST_KEEP(tensor, got), data_of(value), size, &test_error));
    test_assert_tensor(got, expected);
}

void assert_strings(const OrtValue *value, const char *joined_by_commas) {
    ONNXTensorElementDataType element;
    const int64_t *dims;
    size_t rank, offsets[9];
    char bytes[100];
    const char *joined = "";
    CALL(GetTensorElementTypeAndShapeDataReference(value, &element, &dims, &rank));
    ck_assert(element == ELEMENT_STRING && rank == 1 && dims[0] < 9);
    CALL(GetStringTensorDataLength(value, &offsets[dims[0]]));
    CALL(GetStringTensorContent(value, bytes, sizeof bytes, offsets, (size_t)dims[0]));
    for (int64_t i = 0; i < dims[0]; i++)
        joined = test_format("%s%s%.*s", joined, i ? "," : "", (int)(offsets[i + 1] - offsets[i]),
                             bytes + offsets[i]);
    ck_assert_str_eq(joined, joined_by_commas);
}

void assert_given(char *text, const char *expected) {
    ck_assert_str_eq(text, expected);
    default_allocator()->Free(default_allocator(), text);
}
