/* Truncated and damaged files end in a message, within a small cap on memory. */
#include "cli/tool.h"
#include "tenon/text.h"

static const char *const files[] = {"bytes.gguf", "pieces.gguf", "bytes.tokenizer.json",
                                    "pieces.tokenizer.json"};

static tn_status encode(const tn_tokenizer *tokenizer) {
    static const char text[] = "<s>the cat's  12 \xe6\x97\xa5 <tool> word";
    tn_tokens tokens;
    const tn_status status =
        tn_tokenizer_encode(tokenizer, text, strlen(text), true, &tokens, &test_error);
    tn_tokens_release(&tokens);
    return status;
}

static tn_status use_tokenizer(const char *path) {
    tn_tokenizer *tokenizer;
    tn_status status = tn_tokenizer_load(path, &tokenizer, &test_error);
    if (status == TN_OK)
        status = encode(tokenizer);
    tn_tokenizer_release(tokenizer);
    return status;
}

static tn_status use_model(const char *path) {
    const tn_runtime_options capped = {sizeof capped, .max_memory = 16 << 20};
    const tn_compile_options compile = {sizeof compile, .threads = 1};
    tn_runtime *runtime;
    tn_generator *generator;
    const tn_tokenizer *tokenizer;
    const tn_piece *piece;
    ASSERT_OK(tn_runtime_create(&capped, &runtime, &test_error));
    tn_status status = tn_generator_open(runtime, path, NULL, &compile, &generator, &test_error);
    if (status == TN_OK)
        status = tn_generator_tokenizer(generator, &tokenizer, &test_error);
    if (status == TN_OK)
        status = encode(tokenizer);
    if (status == TN_OK)
        status = tn_generator_start(generator, (int32_t[]){1, 9}, 2, NULL, NULL, &test_error);
    if (status == TN_OK)
        status = tn_generator_next(generator, &piece, &test_error);
    tn_generator_release(generator);
    tn_runtime_release(runtime);
    return status;
}

static bool works(const char *name, const char *data, size_t size) {
    const char *path = write_bytes(name, data, size);
    test_error = (tn_error){0};
    const tn_status status = strstr(name, ".gguf") ? use_model(path) : use_tokenizer(path);
    ck_assert_msg(status == TN_OK || (test_error.code == status && *test_error.message),
                  "status %d has no message", status);
    return status == TN_OK;
}

START_TEST(truncated_files_are_refused) {
    const file_bytes file = read_bytes(source_path(test_format("tests/text/data/%s", files[_i])));
    ck_assert_msg(works(files[_i], file.data, file.size), "%s", test_error.message);
    for (size_t size = 0; size < file.size; size += size < 40 ? 1 : 97)
        ck_assert_msg(!works(files[_i], file.data, size), "%zu bytes were accepted", size);
}

START_TEST(damaged_files_work_or_are_refused) {
    const file_bytes file = read_bytes(source_path(test_format("tests/text/data/%s", files[_i])));
    size_t refused = 0;
    for (int trial = 0; trial < 200; trial++) {
        char *byte = &file.data[test_random() % (trial % 2 ? 400 : file.size / 2)];
        const char before = *byte;
        *byte = (char)(trial % 3 ? test_random() : 0xff);
        refused += !works(files[_i], file.data, file.size);
        *byte = before;
    }
    ck_assert_uint_gt(refused, 50);
}

TEST_SUITE(damage) {
    tcase_add_loop_test(tests, truncated_files_are_refused, 0, TN_LENGTH(files));
    tcase_add_loop_test(tests, damaged_files_work_or_are_refused, 0, TN_LENGTH(files));
}
