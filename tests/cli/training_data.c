/* What `tenon train` reads. The model's weights are known, so the first loss tells which rows it
 * got with which targets. */
#include "cli/tool.h"

#include <math.h>

/* Its three logits are its two numbers, and 0. */
static const char *classifier(void) {
    return write_json("model.json",
                      "{'tenon': 1, 'inputs': [{'name': 'x', 'type': 'f32', 'shape': [1, 2]}],"
                      " 'nodes': [{'op': 'MatMul', 'inputs': ['x', {'type': 'f32', 'data':"
                      " [[1, 0, 0], [0, 1, 0]]}], 'outputs': ['y']}], 'outputs': ['y']}");
}

#define TRAIN(model, ...)                                                                          \
    TOOL("train", model, "--json", "-o", test_temporary_path("out.json"), __VA_ARGS__)

/* For the rows (1, 0) of class 2 and (0, 1) of class 0. */
#define BOTH_WRONG log(exp(1) + 2)

static const cJSON *assert_loss(tool_result result, double expected) {
    const cJSON *report = parse_json(assert_succeeds(result));
    ck_assert_double_eq_tol(json_at(report, "loss/0")->valuedouble, expected, 1e-5);
    return report;
}

static const struct {
    const char *x, *y_file, *y;
} same_rows[] = {
    {"a,b,Label\n1,0,2\n0,1,0\n"},
    {",target,a,b\n0,2.0,1,0\n1,0.0,0,1\n"},
    {"id;a;kind;b\n7;1,0;2;0\n8;0;0;1,0\n", NULL, "Kind"},
    {"2,1,0\n0,0,1\n", NULL, "1"},
    {"1,0\n0,1\n", "2\n0\n"},
    {"1,0\n0,1\n", "0,0,1\n1,0,0\n"},
    {"a,b\n1,0\n0,1\n", "id,label\n7,2\n8,0\n"},
};

START_TEST(a_table_holds_the_rows) {
    const char *y =
        same_rows[_i].y_file ? write_text("y.csv", same_rows[_i].y_file) : same_rows[_i].y;
    assert_loss(
        TRAIN(classifier(), "--x", write_text("x.csv", same_rows[_i].x), y ? "--y" : NULL, y),
        BOTH_WRONG);
}

START_TEST(an_archive_holds_the_rows) {
    assert_loss(TRAIN(classifier(), "--x", sample_path("rows.npz")), BOTH_WRONG);
    assert_loss(TRAIN(classifier(), "--x", sample_path("rows.npz:features"), "--y",
                      sample_path("rows.npz:y")),
                BOTH_WRONG);
}

START_TEST(classes_may_have_names) {
    const char *rows = write_text("x.csv", "a,b,pet\n0,1,dog\n1,0,cat\n");
    const char *turned = write_text("v.csv", "PET,B,A\nDog,1,0\n");
    const cJSON *report = assert_loss(
        TRAIN(classifier(), "--x", rows, "--y", "pet", "--val-x", turned), BOTH_WRONG - 1);
    ck_assert_str_eq(json_at(report, "classes/1")->valuestring, "dog");
    ck_assert_double_eq(json_at(report, "val_accuracy/0")->valuedouble, 1);
    assert_loss(TRAIN(classifier(), "--x", rows, "--y", "pet", "--labels",
                      write_text("l.txt", "dog\nemu\ncat\n")),
                BOTH_WRONG);
    assert_loss(TRAIN(classifier(), "--x", test_format("%s:a,b", rows), "--y",
                      write_text("y.csv", "dog\ncat\n")),
                BOTH_WRONG - 1);
}

START_TEST(whole_numbers_may_be_quantities) {
    const char *model = write_json(
        "line.json", "{'tenon': 1, 'inputs': [{'name': 'x', 'type': 'f32', 'shape': [null, 1]}],"
                     " 'nodes': [{'op': 'MatMul', 'inputs': ['x', {'type': 'f32', 'data': [[2]]}],"
                     " 'outputs': ['y']}], 'outputs': ['y']}");
    assert_loss(TRAIN(model, "--x", write_text("x.csv", "x,y\n1,5\n2,3\n")), (9 + 1) / 2.0);
}

static const char *const bad_tables[][3] = {
    {"a,b,c\n1,0,2\n", NULL, "--y must say which of a, b, c holds the targets"},
    {"a,b,c\n1,0,2\n", "d", "d is no file, and in"},
    {"a,b,y\n1,0,2\nNaN,1,0\n", NULL, "line 3, column 1 (a): a model cannot be trained on nan"},
    {"a,b,y\n1,0,cat\n0,1,\n1,1,dog\n", NULL, "line 3, column 3 (y): the cell is empty"},
    {"a,b,y\n1,0,a\n0,1,b\n1,1,c\n0,0,d\n", NULL,
     "3 classes apart, and there are more: a, b, c, d"},
};

START_TEST(bad_tables_are_refused) {
    const char *y = bad_tables[_i][1];
    assert_refuses(
        TRAIN(classifier(), "--x", write_text("x.csv", bad_tables[_i][0]), y ? "--y" : NULL, y), 1,
        bad_tables[_i][2]);
}

START_TEST(a_heading_that_is_a_number_is_named) {
    assert_refuses(TRAIN(classifier(), "--x", write_text("x.csv", "1,0\n0,1\n"), "--y",
                         write_text("y.csv", "0\n2\n0\n")),
                   1, "if its first is a heading");
}

START_TEST(the_table_is_not_written_over) {
    const char *rows = write_text("x.csv", "a,b,y\n1,0,2\n");
    assert_refuses(TRAIN(classifier(), "--x", test_format("x=%s:a,b", rows), "--y=y", "-o", rows),
                   1, "would write over");
}

/* Its logits are the left pixel of the top row, the right one, and 0. */
static const char *picture_classifier(const char *metadata) {
    return write_json(
        "model.json",
        test_format(
            "{'tenon': 1, 'inputs': [{'name': 'x', 'type': 'f32', 'shape': [null, 1, 2, 1]}],"
            " 'nodes': [{'op': 'Reshape', 'inputs': ['x', {'type': 'i64', 'data': [-1, 2]}],"
            " 'outputs': ['flat']}, {'op': 'MatMul', 'inputs': ['flat', {'type': 'f32',"
            " 'data': [[1, 0, 0], [0, 1, 0]]}], 'outputs': ['y']}], 'outputs': ['y'],"
            " 'metadata': [%s]}",
            metadata));
}

static void copy_sample(const char *sample, const char *name) {
    const file_bytes file = read_bytes(sample_path(sample));
    write_bytes(name, file.data, file.size);
}

/* The rows are (1, 0) in the first folder and (0, 1) in the second. */
static const char *write_folders(const char *first, const char *second) {
    copy_sample("white_drawing.png", test_format("pets/%s/1.PNG", first));
    copy_sample("black_drawing.png", test_format("pets/%s/more/2.png", second));
    write_text(test_format("pets/%s/Thumbs.db", first), "?");
    write_text("pets/__MACOSX/._1.PNG", "?");
    write_text("pets/README.txt", "?");
    return test_temporary_path("pets/");
}

START_TEST(folders_are_classes) {
    const char *folder = write_folders("cat", "dog"), *model = picture_classifier("");
    const cJSON *report =
        assert_loss(TRAIN(model, "--x", folder, "--val-x", folder), BOTH_WRONG - 1);
    ck_assert_double_eq(json_at(report, "val_accuracy/0")->valuedouble, 1);
    assert_loss(TRAIN(model, "--x", folder, "--range=0,0"), log(3));
    assert_contains(TOOL("train", model, "--x", folder, "-o", test_temporary_path("out.json")).out,
                    "class 0: cat\nclass 1: dog\n");
    model = picture_classifier("{'name': 'output.0.labels', 'text': 'Dog\\nEmu\\nCat'}");
    assert_loss(TRAIN(model, "--x", folder), BOTH_WRONG);
}

START_TEST(numbered_folders_keep_their_numbers) {
    assert_loss(TRAIN(picture_classifier(""), "--x", write_folders("2", "0")), BOTH_WRONG);
}

START_TEST(bad_folders_are_refused) {
    const char *folder = write_folders("cat", "dog"), *model = picture_classifier("");
    assert_refuses(TRAIN(model, "--x", folder, "--labels", write_text("l.txt", "cat\nb\nc")), 1,
                   "the class 'dog' is not among the labels");
    write_text("pets/dog/broken.jpg", "<html>");
    assert_refuses(TRAIN(model, "--x", folder), 1, "pets/dog/broken.jpg: cannot read");
    assert_refuses(TRAIN(model, "--x", test_temporary_path("pets/cat")), 1, "1.PNG has no class");
    write_text("pets/emu/notes.txt", "");
    assert_refuses(TRAIN(model, "--x", folder), 1, "emu holds no pictures");
}

TEST_SUITE(training_data) {
    tcase_add_loop_test(tests, a_table_holds_the_rows, 0, TN_LENGTH(same_rows));
    tcase_add_test(tests, an_archive_holds_the_rows);
    tcase_add_test(tests, classes_may_have_names);
    tcase_add_test(tests, whole_numbers_may_be_quantities);
    tcase_add_loop_test(tests, bad_tables_are_refused, 0, TN_LENGTH(bad_tables));
    tcase_add_test(tests, a_heading_that_is_a_number_is_named);
    tcase_add_test(tests, the_table_is_not_written_over);
    tcase_add_test(tests, folders_are_classes);
    tcase_add_test(tests, numbered_folders_keep_their_numbers);
    tcase_add_test(tests, bad_folders_are_refused);
}
