/* Pictures as inputs. data/make_pictures.py wrote the files. */
#include "cli/tool.h"

static const char *const same_picture[] = {
    "grey.png",     "palette.png",  "deep.png",      "progressive.jpg", "inks.jpg",
    "turned_2.jpg", "turned_3.jpg", "turned_4.png",  "turned_5.jpg",    "turned_6.jpg",
    "turned_7.jpg", "turned_8.jpg", "lossless.webp", "animated.webp",   "turned_6.webp",
    "palette.bmp",  "colour.bmp",   "animated.gif",  "grey.tif",        "inks.tif",
    "turned_6.tif",
};

START_TEST(every_way_of_saving_gives_the_same_pixels) {
    test_assert_same(
        received("'type': 'f32', 'shape': [1, 2, 3, 1]", sample_path(same_picture[_i]), NULL),
        test_tensor("f32[1,2,3,1] 0 0.2 0.4 0.6 0.8 1"), 1.0 / 255);
}

static const struct {
    const char *file, *type, *option, *expected;
} layouts[] = {
    {"colour.png", "'type': 'f32', 'shape': [1, 1, 2, 3]", NULL, "f32[1,1,2,3] 1 0 0 0 0.2 1"},
    {"colour.png", "'type': 'f32', 'shape': [1, 3, 1, 2]", NULL, "f32[1,3,1,2] 1 0 0 0.2 0 1"},
    {"colour.png", "'type': 'f32', 'shape': [null, 3, null, null]", NULL,
     "f32[1,3,1,2] 1 0 0 0.2 0 1"},
    {"colour.png", "'type': 'f32', 'shape': [1, 2, 1]", NULL, "f32[1,2,1] 0.299 0.2314"},
    {"colour.png", "'type': 'u8', 'shape': [1, 2, 3]", NULL, "u8[1,2,3] 255 0 0 0 51 255"},
    {"colour.png", "'type': 'f32', 'shape': [1, 2, 3]", "--range=-1,1",
     "f32[1,2,3] 1 -1 -1 -1 -0.6 1"},
    {"colour.png", "'type': 'f32', 'shape': [1, 2, 3]", "--mean=1,0,0.5",
     "f32[1,2,3] 0 0 -0.5 -1 0.2 0.5"},
    {"colour.png", "'type': 'f32', 'shape': [1, 2, 3]", "--std=0.5", "f32[1,2,3] 2 0 0 0 0.4 2"},
    {"colour.png",
     "'type': 'i8', 'shape': [1, 2, 3], 'quantization': {'scale': 0.01, 'zero_point': -50}", NULL,
     "i8[1,2,3] 50 -50 -50 -50 -30 50"},
    /* Enlarging interpolates, and shrinking averages over the area: here 1.5 blocks. */
    {"colour.png", "'type': 'f32', 'shape': [1, 4, 3]", NULL,
     "f32[1,4,3] 1 0 0 0.75 0.05 0.25 0.25 0.15 0.75 0 0.2 1"},
    {"grey.png", "'type': 'f32', 'shape': [2, 2]", NULL,
     "f32[2,2] 0.0666667 0.333333 0.666667 0.933333"},
    {"alpha.png", "'type': 'f32', 'shape': [2, 2, 4]", "--range=0,255",
     "f32[2,2,4] 17 17 17 128 85 85 85 128 170 170 170 128 238 238 238 128"},
    {"alpha.png", "'type': 'u8', 'shape': [2, 3]", NULL, "u8[2,3] 127 153 178 204 229 255"},
    {"black_drawing.png", "'type': 'f32', 'shape': [1, 2, 3]", NULL, "f32[1,2,3] 0 0 0 1 1 1"},
    {"black_drawing.gif", "'type': 'f32', 'shape': [2, 2]", NULL, "f32[2,2] 0 1 0 1"},
    {"black_drawing.webp", "'type': 'f32', 'shape': [2, 2]", NULL, "f32[2,2] 0 1 0 1"},
    {"black_drawing.tif", "'type': 'f32', 'shape': [2, 2]", NULL, "f32[2,2] 0 1 0 1"},
    {"white_drawing.png", "'type': 'f32', 'shape': [2, 2]", NULL, "f32[2,2] 1 0 1 0"},
    {"deep.tif", "'type': 'i32', 'shape': [2, 2]", "--range=0,65535", "i32[2,2] 1 258 515 65535"},
};

START_TEST(the_inputs_shape_decides_the_layout) {
    test_assert_tensor(
        received(layouts[_i].type, sample_path(layouts[_i].file), layouts[_i].option),
        layouts[_i].expected);
}

START_TEST(bad_pictures_are_refused) {
    const char *model = write_identity("'type': 'f32', 'shape': [1, 8, 8, 3]");
    assert_refuses(
        TOOL("run", model, "-i", write_bytes("cut.png", read_text(sample_path("grey.png")), 60)), 1,
        "truncated");
    assert_refuses(TOOL("run", model, "-i",
                        write_bytes("cut.jpg", read_text(sample_path("progressive.jpg")), 300)),
                   1, "truncated");
    assert_refuses(TOOL("run", model, "-i", write_bytes("page.jpg", "<html></html>", 13)), 1,
                   "Not a JPEG");
    assert_refuses(TOOL("run", model, "-i", sample_path("grey.png"), "--mean=1,2"), 1,
                   "each of 3 channels");
    model = write_identity("'type': 'f32', 'shape': [1, 640]");
    assert_refuses(TOOL("run", model, "-i", sample_path("grey.png")), 1,
                   "f32[1,640], which is not one image");
}

START_TEST(a_truncated_picture_is_refused) {
    static const char *const names[] = {"lossless.webp", "colour.bmp", "black_drawing.gif",
                                        "deep.tif"};
    const file_bytes file = read_bytes(sample_path(names[_i]));
    assert_refuses(TOOL("run", write_identity("'type': 'f32', 'shape': [8, 8]"), "-i",
                        write_bytes(names[_i], file.data, file.size - 6)),
                   1, "cannot read the");
}

START_TEST(a_picture_can_be_piped) {
    pipe_to_tool(sample_path(_i ? "black_drawing.tif" : "black_drawing.png"));
    test_assert_tensor(received("'type': 'f32', 'shape': [2, 2]", "-", NULL), "f32[2,2] 0 1 0 1");
}

/* data/make_files.py wrote the model. */
START_TEST(the_models_metadata_maps_pixels_and_names_classes) {
    const char *model = sample_path("picture.tflite"), *colour = sample_path("colour.png");
    const char *converted = test_temporary_path("picture.json");
    assert_succeeds(TOOL("convert", model, "-o", converted));
    model = _i ? converted : model;
    test_assert_tensor(received_by(model, colour, NULL), "f32[1,1,2,3] 2 -0.02 -1 -0.04 1 1");
    test_assert_tensor(received_by(model, colour, "--std=0.5"), "f32[1,1,2,3] 2 0 0 0 0.4 2");
    assert_contains(TOOL("run", model, "-i", colour).out, "  class 0 (a): 2\n  class 4 (e): 1\n");
    const char *labels = write_text("labels.txt", "A\nB\nC\nD\nE\nF\n");
    assert_contains(TOOL("run", model, "-i", colour, "--labels", labels).out, "class 0 (A): 2\n");
    const char *array = write_tensor("x.npy", "f32[1,2,3] 1 2 3 4 5 6");
    test_assert_tensor(received_by(model, array, NULL), "f32[1,1,2,3] 1 2 3 4 5 6");
}

START_TEST(the_demo_reads_its_digit) {
    assert_contains(assert_succeeds(TOOL("run", source_path("tools/demo/digits.json"), "-i",
                                         source_path("tools/demo/three.png"), "--labels",
                                         source_path("tools/demo/labels.txt"), "--top", "1")),
                    "class 3 (three): 0.9");
}

START_TEST(a_person_is_told_from_a_chair) {
    const char *model = test_data_path(_i ? "models/vision/vww_int8/model.tflite"
                                          : "models/vision/vww_f32/model.tflite");
    if (!model)
        return;
    assert_contains(assert_succeeds(TOOL("run", model, "-i", test_data_path("images/portrait.jpg"),
                                         "--top", "1")),
                    "class 1:");
    assert_contains(
        assert_succeeds(TOOL("run", model, "-i", test_data_path("images/chair.jpg"), "--top", "1")),
        "class 0:");
}

TEST_SUITE(images) {
    tcase_add_loop_test(tests, every_way_of_saving_gives_the_same_pixels, 0,
                        TN_LENGTH(same_picture));
    tcase_add_loop_test(tests, the_inputs_shape_decides_the_layout, 0, TN_LENGTH(layouts));
    tcase_add_test(tests, bad_pictures_are_refused);
    tcase_add_loop_test(tests, a_truncated_picture_is_refused, 0, 4);
    tcase_add_loop_test(tests, a_picture_can_be_piped, 0, 2);
    tcase_add_loop_test(tests, the_models_metadata_maps_pixels_and_names_classes, 0, 2);
    tcase_add_test(tests, the_demo_reads_its_digit);
    tcase_add_loop_test(tests, a_person_is_told_from_a_chair, 0, 2);
}
