/* Files that are given by mistake are called by their names. */
#include "cli/tool.h"

#define BYTES(text) text, sizeof(text) - 1
#define ZIP(name) BYTES("PK\3\4\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0" name)
#define POINTER BYTES("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n")

typedef struct mistake {
    const char *name, *contents;
    size_t size;
    const char *error;
} mistake;

static const mistake models[] = {
    {"model.onnx", POINTER, "a Git LFS pointer"},
    {"model.onnx", BYTES("\n\n<!DOCTYPE html>"), "an HTML page"},
    {"model.onnx", BYTES("\xef\xbb\xbf<!DOCTYPE HTML PUBLIC>"), "an HTML page"},
    {"model.tflite", BYTES("<!-- hello -->\n<HTML>"), "an HTML page"},
    {"model.tflite", BYTES("<?xml version='1.0'?><Error/>"), "an XML document"},
    {"model.zip", ZIP("model.tflite"), "a zip archive"},
    {"model.tar.xz", BYTES("\3757zXZ\0"), "an xz archive"},
    {"model.keras", ZIP("metadata.json"), "a Keras model"},
    {"model.h5", BYTES("\x89HDF\r\n\x1a\n"), "Keras .h5"},
    {"model.pt", ZIP("model/data.pkl"), "a PyTorch file"},
    {"script.pt", ZIP("script/data/0"), "a PyTorch file"},
    {"model.pt2", ZIP("model/data/weights/weight_0"), "a PyTorch file"},
    {"old.pt", BYTES("\x80\x02\x8a\x0al"), "a PyTorch file"},
    {"model.pkl", BYTES("\x80\x04\x95\x0a"), "a Python pickle"},
    {"saved/saved_model.pb", BYTES("\x08\x01\x12\x00"), "a TensorFlow SavedModel"},
};

START_TEST(what_is_no_model_is_named) {
    const mistake *file = &models[_i];
    assert_refuses(TOOL("run", write_bytes(file->name, file->contents, file->size)), 1,
                   file->error);
}

START_TEST(a_saved_models_folder_is_named) {
    write_bytes("saved/saved_model.pb", BYTES("\x08\x01\x12\x00"));
    assert_refuses(TOOL("info", test_temporary_path("saved")), 1, "a TensorFlow SavedModel");
}

static const mistake inputs[] = {
    {"x.npy", POINTER, "a Git LFS pointer"},
    {"photo.jpg", POINTER, "a Git LFS pointer"},
    {"x.npy", BYTES("<html>"), "an HTML page"},
    {"x.npy", BYTES("1,2\n3,4\n"), "numpy.save"},
    {"photo.jpg",
     BYTES("\0\0\0\x18"
           "ftypheic"),
     "save this one as PNG or JPEG"},
    {"x.csv", POINTER, "a Git LFS pointer"},
    {"x.csv", BYTES("1\0,\0"), "zero bytes"},
};

/* The model would take any of these as raw bytes. */
START_TEST(what_is_no_input_is_named) {
    const mistake *file = &inputs[_i];
    assert_refuses(TOOL("run", write_identity("'type': 'u8', 'shape': [null]"), "-i",
                        write_bytes(file->name, file->contents, file->size)),
                   1, file->error);
}

TEST_SUITE(mistakes) {
    tcase_add_loop_test(tests, what_is_no_model_is_named, 0, TN_LENGTH(models));
    tcase_add_test(tests, a_saved_models_folder_is_named);
    tcase_add_loop_test(tests, what_is_no_input_is_named, 0, TN_LENGTH(inputs));
}
