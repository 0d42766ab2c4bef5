/* Label files, in the forms that training tools save. */
#include "cli/tool.h"

static tool_result run_with(const char *labels) {
    return TOOL("run", write_identity("'type': 'f32'"), "--labels", labels, "-i",
                write_tensor("x.npy", "f32[1,3] 0.25 nan 0.5"));
}

static void assert_names_the_classes(const char *labels) {
    const tool_result result = run_with(labels);
    ck_assert_str_eq(result.err, "");
    ck_assert_str_eq(
        result.out,
        "x: f32[1,3]\n  class 2 (émeu): 0.5\n  class 0 (cat): 0.25\n  class 1 (no): nan\n");
}

static const char *const same_labels[][2] = {
    {"l.txt", "cat\nno\némeu\n"},
    {"l.txt", "\xef\xbb\xbf"
              "cat\r\nno \r\némeu\r\n\r\n"},
    {"l.txt", "cat\rno\rémeu"},
    {"l.txt", "cat\n\nno\némeu\n"},
    {"l.txt", "background\ncat\nno\némeu\n"},
    {"l.txt", "0 cat\n1 no\n2 émeu\n"},
    {"l.txt", "1: cat\n2: no\n3: émeu\n"},
    {"l.txt", "{0: 'cat',\n 1: 'no',\n 2: \"émeu\"}"},
    {"l.txt", "[\"cat\", \"no\", \"\\u00e9meu\"]"},
    {"l.json", "[\n  \"cat\",\n  \"no\",\n  \"émeu\"\n]\n"},
    {"l.JSON", "{\"2\": \"émeu\", \"0\": \"cat\", \"1\": \"no\"}"},
    {"l.json", "{\"no\": 1, \"émeu\": 2, \"cat\": 0}"},
    {"l.json", "{\"0\": [\"n1\", \"cat\"], \"1\": [\"n2\", \"no\"], \"2\": [\"n3\", \"émeu\"]}"},
    {"l.json", "{\"size\": 8, \"id2label\": {\"0\": \"cat\", \"1\": \"no\", \"2\": \"émeu\"}}"},
    {"l.json", "{\"categories\": [{\"id\": 2, \"name\": \"no\"}, {\"id\": 1, \"name\": \"cat\"},"
               " {\"id\": 5, \"name\": \"émeu\"}]}"},
    {"l.yaml", "path: ../data # a comment\nnc: 3\nnames:\n  0: cat\n  1: no\n  2: émeu\n"},
    {"l.yml", "names: ['cat', no, \"émeu\"]\n"},
    {"l.yaml", "- cat\n- no\n- émeu\n"},
    {"l.csv", "index,mid,display_name\n0,/m/1,cat\n1,/m/2,no\n2,/m/3,\"émeu\"\n"},
    {"l.csv", "Classes\n\nTier;Nr\némeu;2\ncat;0\nno;1\n"},
    {"l.csv", "0,cat\n1,no\n2,émeu\n"},
    {"l.csv", "cat,no,émeu\n"},
    {"l.csv", "cat\nno\némeu\n"},
    {"l.csv", "Animal\ncat\nno\némeu\n"},
    {"l.pbtxt", "# pets\nitem {\n  id: 1\n  name: 'cat'\n}\nitem { name: \"/m/2\" id: 2"
                " display_name: \"no\" keypoints { id: 0 label: 'nose' } }\n"
                "item: {id: 3, name: '\\303\\251meu'}\n"},
};

START_TEST(every_form_gives_the_same_names) {
    assert_names_the_classes(write_text(same_labels[_i][0], same_labels[_i][1]));
}

START_TEST(utf16_is_read) {
    assert_names_the_classes(write_utf16("l.txt", "cat\r\nno\r\n\xe9meu\r\n", _i));
}

START_TEST(what_only_looks_like_another_form_stays) {
    assert_contains(run_with(write_text("l.txt", "0 stars\n1 star\n2 stars\n")).out, "(2 stars)");
    assert_contains(run_with(write_text("l.txt", "[PAD]\n[UNK]\na, b\n")).out, "2 (a, b)");
}

static const char *const useless_labels[][3] = {
    {"l.txt", "\n", "no labels"},
    {"l.txt", "cat\n\xe9meu\n", "line 2 is not UTF-8"},
    {"l.txt", "<html>\n</html>\n", "web page"},
    {"l.json", "[\"cat\",\n\"no\"", "line 2 is not valid JSON"},
    {"l.json", "{\"model\": \"resnet\", \"size\": 8}", "'model' is no class with a number"},
    {"l.json", "{\"cat\": 0, \"no\": 0}", "class 0 is both 'cat' and 'no'"},
    {"l.json", "{\"cat\": 999999999}", "too large"},
    {"l.yaml", "names:\n  - cat\n - no\n", "line 3 is not valid YAML"},
    {"l.yaml", "&a [*a, *a]", "too involved"},
    {"l.csv", "en,fr\ncat,chat\nno,non\n", "which of the 2 columns"},
    {"l.csv", "id,name\n0,cat\n?,no\n2,emu\n", "line 3, column 1 (id)"},
    {"l.pbtxt", "item {\n id: 1\n name: 'cat\n}", "line 3"},
};

START_TEST(useless_labels_are_refused) {
    assert_refuses(run_with(write_text(useless_labels[_i][0], useless_labels[_i][1])), 1,
                   useless_labels[_i][2]);
}

TEST_SUITE(labels) {
    tcase_add_loop_test(tests, every_form_gives_the_same_names, 0, TN_LENGTH(same_labels));
    tcase_add_loop_test(tests, utf16_is_read, 0, 2);
    tcase_add_test(tests, what_only_looks_like_another_form_stays);
    tcase_add_loop_test(tests, useless_labels_are_refused, 0, TN_LENGTH(useless_labels));
}
