/* .npy files, as NumPy writes them and as they get damaged. */
#include "support/models.h"

#include "formats/tensor/npy.h"

#define HEADER(type, fortran, shape)                                                               \
    "{'descr': '" type "', 'fortran_order': " fortran ", 'shape': " shape ", }\n"
#define BYTES(text)                                                                                \
    { text, sizeof(text) - 1 }

static const struct {
    uint8_t version;
    const char *header;
    tn_bytes data;
    const char *expected, *error;
} files[] = {
    {1, HEADER("<i2", "False", "(2,)"), BYTES("\1\2\xff\xff"), "i16[2] 513 -1"},
    {2, HEADER(">i2", "False", "(2,)"), BYTES("\1\2\xff\xfe"), "i16[2] 258 -2"},
    {3, HEADER(">f4", "False", "()"), BYTES("\x3f\xc0\0\0"), "f32[] 1.5"},
    {1, HEADER("<f2", "False", "(1L, 1L)"), BYTES("\0\x3c"), "f16[1,1] 1"},
    {1, HEADER("|u1", "True", "(2, 3)"), BYTES("\1\4\2\5\3\6"), "u8[2,3] 1 2 3 4 5 6"},
    {1, HEADER("|i1", "True", "(2, 2, 2)"), BYTES("\1\5\3\7\2\6\4\10"),
     "i8[2,2,2] 1 2 3 4 5 6 7 8"},
    {1, HEADER("|b1", "False", "(2,)"), BYTES("\0\7"), "bool[2] 0 1"},
    {1, HEADER("<f8", "True", "(3, 0)"), BYTES(""), "f64[3,0]"},
    {1, "{\"shape\":(1,),\"fortran_order\":False,\"descr\":\"u1\"}", BYTES("\7"), "u8[1] 7"},
    {4, HEADER("<i2", "False", "()"), BYTES("\0\0"), NULL, "version 4"},
    {1, HEADER("<f4", "False", "(1000000000, 1000)"), BYTES("\0"), NULL, "truncated"},
    {1, HEADER("<f4", "False", "(99999999999999999999,)"), BYTES(""), NULL, "damaged"},
    {1, HEADER("<f4", "False", "(4294967296, 4294967296)"), BYTES(""), NULL, "damaged"},
    {1, HEADER("<f4", "False", "(-1,)"), BYTES(""), NULL, "damaged"},
    {1, HEADER("<f4", "Maybe", "()"), BYTES("\0\0\0\0"), NULL, "damaged"},
    {1, HEADER("|u1", "False", "(1,1,1,1,1,1,1,1,1)"), BYTES("\0"), NULL, "over 8 dimensions"},
    {1, HEADER("|O", "False", "()"), BYTES(""), NULL, "Python objects"},
    {1, HEADER("<U4", "False", "()"), BYTES(""), NULL, "truncated"},
    {1, HEADER(">U1", "False", "()"), BYTES("\0\x11\0\0"), NULL, "U+110000 is no character"},
    {1, "{'descr': [('a', '<f4')]}", BYTES(""), NULL, "records"},
    {1, "{'descr': '<f4'}", BYTES("\0\0\0\0"), NULL, "damaged"},
    {1, "{'descr': '<f4", BYTES(""), NULL, "damaged"},
};

START_TEST(files_are_read_or_refused) {
    const size_t length = strlen(files[_i].header), start = files[_i].version == 1 ? 10 : 12;
    uint8_t file[128] = {0x93, 'N', 'U', 'M', 'P', 'Y', files[_i].version, 0, (uint8_t)length};
    memcpy(file + start, files[_i].header, length);
    memcpy(file + start + length, files[_i].data.data, files[_i].data.size);
    const size_t size = start + length + files[_i].data.size;
    tn_tensor *tensor;
    for (size_t shorter = 0; shorter < size + (files[_i].error != NULL); shorter++)
        ck_assert_int_ne(
            tn_npy_read(test_runtime, (tn_mapping){file, shorter}, &tensor, &test_error), TN_OK);
    if (files[_i].error) {
        ck_assert_msg(strstr(test_error.message, files[_i].error), "got: %s", test_error.message);
        return;
    }
    ASSERT_OK(tn_npy_read(test_runtime, (tn_mapping){file, size}, &tensor, &test_error));
    test_assert_tensor(TEST_KEEP(tensor, tensor), files[_i].expected);
}

static const struct {
    const char *saved, *loaded, *header;
} savings[] = {
    {"f32[2,1] 1 nan", "f32[2,1] 1 nan",
     "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 1), }"},
    {"u64[] 7", "u64[] 7", "{'descr': '<u8', 'fortran_order': False, 'shape': (), }"},
    {"bool[0]", "bool[0]", "{'descr': '|b1', 'fortran_order': False, 'shape': (0,), }"},
    {"bf16[1] 1.5", "f32[1] 1.5", "{'descr': '<f4'"},
    {"i4[3] -8 7 -1", "i8[3] -8 7 -1", "{'descr': '|i1'"},
};

START_TEST(saved_tensors_come_back) {
    const char *path = test_temporary_path("saved.npy");
    tn_tensor *tensor;
    tn_mapping file;
    ASSERT_OK(tn_tensor_save(test_tensor(savings[_i].saved), path, &test_error));
    ASSERT_OK(tn_tensor_load(test_runtime, path, TN_KIND_TENSOR, &tensor, &test_error));
    test_assert_tensor(TEST_KEEP(tensor, tensor), savings[_i].loaded);
    ASSERT_OK(tn_map_file(path, &file, &test_error));
    ck_assert_mem_eq(file.data + 10, savings[_i].header, strlen(savings[_i].header));
    ck_assert_uint_eq((file.size - tn_tensor_bytes(tensor)) % 64, 0);
    tn_unmap_file(&file);
}

TEST_SUITE(npy) {
    tcase_add_loop_test(tests, files_are_read_or_refused, 0, TN_LENGTH(files));
    tcase_add_loop_test(tests, saved_tensors_come_back, 0, TN_LENGTH(savings));
}
