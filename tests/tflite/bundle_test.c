/* Models inside MediaPipe's .task files. */
#include "base/number.h"
#include "tflite/cases.h"

#include <stdlib.h>

typedef struct member {
    const char *name;
    tn_bytes contents;
} member;

typedef struct buffer {
    uint8_t *data;
    size_t size;
} buffer;

static uint8_t *put(buffer *to, const void *data, size_t size, size_t room) {
    uint8_t *start = memcpy(to->data + to->size, data, size);
    to->size += room;
    return start;
}

/* A zip archive without compression, after the four bytes of padding that MediaPipe may write. */
static tn_bytes archive(const member *members, size_t count) {
    buffer zip = {test_keep(calloc(1, 1 << 16), free), 4};
    size_t headers[4];
    for (size_t i = 0; i < count; i++) {
        headers[i] = zip.size;
        put(&zip, "PK\3\4", 4, 30)[26] = (uint8_t)strlen(members[i].name);
        put(&zip, members[i].name, strlen(members[i].name), strlen(members[i].name));
        put(&zip, members[i].contents.data, members[i].contents.size, members[i].contents.size);
    }
    const size_t directory = zip.size;
    for (size_t i = 0; i < count; i++) {
        uint8_t *entry = put(&zip, "PK\1\2", 4, 46);
        tn_store_integer(TN_U32, entry + 24, 0, (int64_t)members[i].contents.size);
        entry[28] = (uint8_t)strlen(members[i].name);
        tn_store_integer(TN_U32, entry + 42, 0, (int64_t)headers[i] - 4);
        put(&zip, members[i].name, strlen(members[i].name), strlen(members[i].name));
    }
    const size_t directory_size = zip.size - directory;
    uint8_t *end = put(&zip, "PK\5\6", 4, 22);
    tn_store_integer(TN_U32, end + 12, 0, (int64_t)directory_size);
    tn_store_integer(TN_U32, end + 16, 0, (int64_t)directory - 4);
    return (tn_bytes){zip.data, zip.size};
}

static tn_status try_load(const char *name, tn_model **model) {
    return tn_model_load(test_runtime, test_temporary_path(name), model, &test_error);
}

static void assert_is(const char *name, const stored_case *stored) {
    tn_model *model = NULL;
    ASSERT_OK(try_load(name, &model));
    stored_case_check(stored, test_compile(TEST_KEEP(model, model), "interpreter", NULL));
}

static void add_name(void *context, const char *name) {
    const char **names = context;
    *names = test_format("%s%s;", *names, name);
}

static const char *listed(const char *name) {
    const char *names = "";
    ASSERT_OK(tn_model_list_bundle(test_temporary_path(name), add_name, &names, &test_error));
    return names;
}

START_TEST(a_path_goes_on_into_a_bundle) {
    const stored_case first = stored_case_named("CONV_2D"),
                      second = stored_case_named("WHILE swaps");
    const tn_bytes inner = archive((const member[]){{"loop.tflite", second.model}}, 1);
    const member members[] = {
        {"notes.txt", {"some notes", 10}}, {"conv.tflite", first.model}, {"inner.task", inner}};
    write_bytes(test_temporary_path("one.task"), inner);
    write_bytes(test_temporary_path("two.task"), archive(members, TN_LENGTH(members)));
    assert_is("one.task", &second);
    assert_is("two.task/conv.tflite", &first);
    assert_is("two.task/inner.task/loop.tflite", &second);
    write_bytes(test_temporary_path("LOUD.TASK"), inner);
    assert_is("LOUD.TASK/loop.tflite", &second);
    ck_assert_str_eq(listed("two.task"), "conv.tflite;inner.task/loop.tflite;");
    ck_assert_str_eq(listed("two.task/conv.tflite"), "");
    ASSERT_FAILS(tn_model_list_bundle(test_temporary_path("no.task"), add_name, NULL, &test_error),
                 TN_ERROR_IO, "no.task");
    tn_model *model = NULL;
    ASSERT_FAILS(try_load("two.task", &model), TN_ERROR_ARGUMENT,
                 "its models: conv.tflite, inner.task/loop.tflite");
    ASSERT_FAILS(try_load("two.task/notes.txt", &model), TN_ERROR_ARGUMENT, "no such model");
    write_bytes(test_temporary_path("cut.task"), (tn_bytes){inner.data, inner.size - 1});
    ASSERT_FAILS(try_load("cut.task", &model), TN_ERROR_FORMAT, "is no bundle");
}
END_TEST

TEST_SUITE(bundle) {
    tcase_add_test(tests, a_path_goes_on_into_a_bundle);
}
