/* The tool's commands on language models. tests/python checks the numbers and the tokens. */
#include "cli/tool.h"

#define MODEL source_path("tests/text/data/bytes.gguf")
#define FOLDER source_path("tests/text/data/folder")

static const cJSON *generated(tool_result result) {
    ck_assert_msg(result.status == 0, "%s", result.err);
    assert_contains(result.err, "tokens/s");
    return parse_json(result.out);
}

static bool same(const cJSON *a, const cJSON *b, const char *key) {
    return cJSON_Compare(json_at(a, key), json_at(b, key), true);
}

START_TEST(each_kind_of_prompt_gives_the_same_text) {
    const cJSON *given =
        generated(TOOL("generate", MODEL, "--prompt", "the cat", "-n7", "--seed=3", "--json"));
    ck_assert_int_eq(json_at(given, "prompt_tokens/0")->valueint, 1);
    ck_assert_int_eq(cJSON_GetArraySize(json_at(given, "tokens")), 7);
    const char *ids = "";
    for (const cJSON *id = json_at(given, "prompt_tokens")->child; id; id = id->next)
        ids = test_format("%s%d,", ids, id->valueint);
    const char *file = write_text("prompt.txt", "\xef\xbb\xbfthe cat");
    const char *const ways[][2] = {{"--tokens", ids}, {"--prompt-file", file}};
    for (size_t i = 0; i < TN_LENGTH(ways); i++) {
        const cJSON *other =
            generated(TOOL("generate", MODEL, ways[i][0], ways[i][1], "-n7", "--seed=3", "--json"));
        ck_assert(same(given, other, "prompt_tokens") && same(given, other, "tokens"));
    }
    ck_assert_str_eq(TOOL("generate", MODEL, "-p", "the cat", "-n7", "--seed=3").out,
                     test_format("%s\n", json_at(given, "text")->valuestring));
}

START_TEST(logits_have_a_row_for_each_position) {
    const char *path = test_temporary_path("out/logits.npy");
    generated(TOOL("generate", FOLDER, "--tokens=1,5,9", "-n0", "--quantize=q8_0", "--logits", path,
                   "--json"));
    tn_tensor *logits;
    ASSERT_OK(tn_tensor_load(test_runtime, path, TN_KIND_TENSOR, &logits, &test_error));
    ck_assert(tn_shape_equal(&tn_tensor_type(logits)->shape, &(tn_shape){2, {3, 16}}));
    tn_tensor_release(logits);
}

START_TEST(mistakes_are_explained) {
    assert_refuses(TOOL("generate", MODEL), 2, "one of --prompt");
    assert_refuses(TOOL("generate", MODEL, "--tokens=1,x"), 2, "'x'");
    assert_refuses(TOOL("generate", MODEL, "--tokens=1,2,3", "--context=2"), 1, "holds only 2");
    if (!TEST_IS_WINDOWS) /* where arguments are UTF-16 */
        assert_refuses(TOOL("generate", MODEL, "--prompt=a\xff"), 1, "not UTF-8, at byte 1");
    assert_refuses(TOOL("generate", FOLDER, "--prompt=a"), 1, "has no tokenizer");
    assert_refuses(TOOL("generate", FOLDER, "--tokens=16"), 1, "vocabulary of 16");
    assert_refuses(TOOL("bench", MODEL, "--depth=90", "--new-tokens=7"), 1, "97 tokens");
}

START_TEST(bench_and_info_take_language_models) {
    const cJSON *timed =
        parse_json(assert_succeeds(TOOL("bench", FOLDER, "--prompt-tokens=8", "--new-tokens=3",
                                        "--depth=5", "--profile", "--json")));
    ck_assert(json_at(timed, "prompt_tokens_per_s")->valuedouble > 0);
    ck_assert(json_at(timed, "new_tokens_per_s")->valuedouble > 0);
    ck_assert(json_at(timed, "peak_rss_bytes")->valuedouble > 1e6);
    ck_assert_int_gt(cJSON_GetArraySize(json_at(timed, "steps")), 5);
    assert_contains(assert_succeeds(TOOL("info", MODEL)), "language.architecture");
}

TEST_SUITE(commands) {
    tcase_add_test(tests, each_kind_of_prompt_gives_the_same_text);
    tcase_add_test(tests, logits_have_a_row_for_each_position);
    tcase_add_test(tests, mistakes_are_explained);
    tcase_add_test(tests, bench_and_info_take_language_models);
}
