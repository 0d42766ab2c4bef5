/* The safetensors reader and writer. */
#include "json/quotes.h"

#include "base/runtime.h"
#include "formats/tensor/safetensors.h"

START_TEST(tensors_come_back_aligned) {
    const tn_named_tensor tensors[] = {
        {"bytes", TN_U8, {1, {3}}, "abc"},
        {"a \"wide\" one", TN_F64, {2, {1, 2}}, (double[]){1.5, -2}},
        {"nibbles", TN_I4, {1, {3}}, "\x21\x03"},
        {"empty", TN_F32, {1, {0}}, NULL},
    };
    const char *path = test_temporary_path("weights.safetensors");
    tn_mapping bytes;
    tn_safetensors file;
    ASSERT_OK(tn_safetensors_write(&test_runtime->heap, path, tensors, TN_LENGTH(tensors),
                                   &(tn_metadata){"step", "7"}, 1, &test_error));
    ASSERT_OK(tn_map_file(path, &bytes, &test_error));
    ASSERT_OK(tn_safetensors_open(&test_runtime->heap, bytes, &file, &test_error));
    ck_assert_uint_eq(file.count, TN_LENGTH(tensors));
    for (const tn_named_tensor *saved = tensors; saved < tensors + TN_LENGTH(tensors); saved++) {
        const tn_named_tensor *found = tn_safetensors_find(&file, saved->name);
        ck_assert(found && tn_safetensors_holds(found, saved->dtype, &saved->shape));
        ck_assert_uint_eq((uintptr_t)found->data % tn_dtype_size(found->dtype), 0);
        if (saved->data)
            ck_assert_mem_eq(found->data, saved->data, tn_shape_bytes(&saved->shape, saved->dtype));
    }
    ck_assert_ptr_null(tn_safetensors_find(&file, "absent"));
    ck_assert_str_eq(tn_safetensors_metadata(&file, "step"), "7");
    ck_assert_ptr_null(tn_safetensors_metadata(&file, "absent"));
    tn_safetensors_close(&file);
    for (size_t size = 0; size < bytes.size; size++)
        ck_assert_int_eq(
            tn_safetensors_open(&test_runtime->heap, (tn_mapping){bytes.data, size}, &file, NULL),
            TN_ERROR_FORMAT);
    tn_unmap_file(&bytes);
}

#define ENTRY(type, shape, offsets)                                                                \
    "'t': {'dtype': '" type "', 'shape': " shape ", 'data_offsets': " offsets "}"

static const struct {
    const char *header, *error;
} damaged[] = {
    {"{" ENTRY("F32", "[2]", "[0, 4]") "}", "[0,4] is not the place of f32[2]"},
    {"{" ENTRY("F32", "[1]", "[4, 0]") "}", "not the place"},
    {"{" ENTRY("F32", "[null]", "[1, 0]") "}", "not the place"},
    {"{" ENTRY("F32", "[4294967296, 4294967296]", "[0, 0]") "}", "not the place"},
    {"{" ENTRY("F32", "[1]", "[4, 8]") "}", "truncated"},
    {"{" ENTRY("F8_E4M3", "[1]", "[0, 1]") "}", "unknown type"},
    {"{" ENTRY("BOOL", "[1]", "[0, 1]") "}", "neither 0 nor 1"},
    {"{" ENTRY("U8", "[]", "[0, 1]") ", " ENTRY("U8", "[]", "[1, 2]") "}", "twice"},
    {"{'t': 1}", "t.dtype: this is missing"},
    {"[]", "not a safetensors file"},
};

START_TEST(a_damaged_header_is_refused) {
    const size_t length = strlen(damaged[_i].header);
    uint8_t bytes[256] = {(uint8_t)length};
    memcpy(bytes + 8, test_double_quotes(damaged[_i].header), length);
    memset(bytes + 8 + length, 2, 4);
    tn_safetensors file;
    ASSERT_FAILS(tn_safetensors_open(&test_runtime->heap, (tn_mapping){bytes, 8 + length + 4},
                                     &file, &test_error),
                 TN_ERROR_FORMAT, damaged[_i].error);
}

TEST_SUITE(safetensors) {
    tcase_add_test(tests, tensors_come_back_aligned);
    tcase_add_loop_test(tests, a_damaged_header_is_refused, 0, TN_LENGTH(damaged));
}
