/* A TFLite file's metadata. data/make_files.py wrote the models. */
#include "cli/tool.h"

static const char *text_of(const tn_model *model, const char *name) {
    const tn_model_entry *entry = tn_model_find_metadata(model, name);
    ck_assert_msg(entry, "there is no %s", name);
    return entry->data;
}

START_TEST(the_library_gives_it_as_text) {
    tn_model *model;
    ASSERT_OK(tn_model_load(test_runtime, sample_path("picture.tflite"), &model, &test_error));
    TEST_KEEP(model, model);
    ck_assert_str_eq(text_of(model, "producer"), "make_files.py");
    ck_assert_str_eq(text_of(model, "license"), "CC0");
    ck_assert_str_eq(text_of(model, "input.0.mean"), "5,1,127.5");
    ck_assert_str_eq(text_of(model, "output.0.labels"), "a\r\nb\r\nc\r\nd\r\ne\r\nf\r\n");
    ck_assert_mem_eq(text_of(model, "custom.TFLITE_METADATA") + 4, "M001", 4);
    ck_assert_ptr_null(tn_model_find_metadata(model, "input.0.sample_rate"));
}

START_TEST(info_lists_it) {
    const char *model = sample_path("sound.tflite");
    assert_contains(assert_succeeds(TOOL("info", model)), "quiet ...\n");
    const cJSON *report = parse_json(assert_succeeds(TOOL("info", model, "--json")));
    ck_assert_str_eq(json_at(report, "metadata/4/name")->valuestring, "input.0.sample_rate");
    ck_assert_str_eq(json_at(report, "metadata/4/text")->valuestring, "16000");
}

static void assert_loads(file_bytes file) {
    tn_model *model;
    ASSERT_OK(
        tn_model_load_memory(test_runtime, file.data, file.size, TN_COPY, &model, &test_error));
    tn_model_release(model);
}

static void assert_loads_with_each_byte_damaged(file_bytes file, const char *start, size_t size) {
    for (size_t i = (size_t)(start - file.data); size > 0; i++, size--) {
        file.data[i] = (char)~file.data[i];
        assert_loads(file);
        file.data[i] = (char)~file.data[i];
    }
}

static const char *find(file_bytes file, const char *signature) {
    const char *place = file.data;
    while (memcmp(place, signature, 4) != 0)
        place++;
    return place;
}

START_TEST(damage_in_it_does_not_stop_the_model) {
    const file_bytes file = read_bytes(sample_path(_i ? "sound.tflite" : "picture.tflite"));
    const char *description = find(file, "M001") - 4, *archive = find(file, "PK\3\4");
    uint32_t length;
    memcpy(&length, description - sizeof length, sizeof length);
    assert_loads_with_each_byte_damaged(file, description, length);
    assert_loads_with_each_byte_damaged(file, archive, (size_t)(file.data + file.size - archive));
}

TEST_SUITE(metadata) {
    tcase_add_test(tests, the_library_gives_it_as_text);
    tcase_add_test(tests, info_lists_it);
    tcase_add_loop_test(tests, damage_in_it_does_not_stop_the_model, 0, 2);
}
