/* Calls libonnxruntime as a program does. What these return is released when the test ends. */
#ifndef TENON_TESTS_ORT_C_CLIENT_H
#define TENON_TESTS_ORT_C_CLIENT_H

#include "../../tools/ort_c/abi.h"
#include "onnx/writer.h"

#define API (OrtGetApiBase()->GetApi(ORT_API_VERSION))
#define NAMES(...) ((const char *const[]){__VA_ARGS__})
#define VALUES(...) ((const OrtValue *const[]){__VA_ARGS__})

enum {
    ELEMENT_F32 = 1,
    ELEMENT_I64 = 7,
    ELEMENT_STRING = 8
};

#define CALL(call) expect_status(API->call, ORT_OK, "", #call)
#define REFUSED(call, code, text) expect_status(API->call, code, text, #call)
void expect_status(OrtStatus *status, OrtErrorCode code, const char *text, const char *call);

OrtAllocator *default_allocator(void);
OrtEnv *kept_env(void);
OrtSessionOptions *kept_options(void);
OrtValue *keep_value(OrtValue *value);

/* `options` may be NULL. */
OrtSession *kept_session(fields graph, const OrtSessionOptions *options);
fields ml_model(fields graph);

/* sum = x + y and twice = x + x, for x of f32[n,2] and a scalar y. Nothing reads `unused`. */
fields sum_graph(void);

/* From text, as in support/models.h. Numbers lie in the test's own memory. */
OrtValue *value_of(const char *tensor);
OrtValue *strings_of(const char *const *texts, size_t count);
OrtValue *item_of(const OrtValue *value, int index);
void *data_of(OrtValue *value);
OrtValue *run_one(OrtSession *session, const char *input, const OrtValue *value,
                  const char *output);

void assert_value(OrtValue *value, const char *expected);
void assert_strings(const OrtValue *value, const char *joined_by_commas);

/* Checks a string from the default allocator, and frees it. */
void assert_given(char *text, const char *expected);

#endif
