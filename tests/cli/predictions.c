/* Tables in and out: strings, gaps, and maps. */
#include "cli/tool.h"

/* A stump on `age` that sends a missing one left, and the name beside it. */
static const char *write_model(const char *name) {
    return write_json(name,
                      "{'tenon': 1, 'metadata': [{'name': 'output.1.keys', 'text': '[7, 8]'}],"
                      " 'inputs': [{'name': 'name', 'type': 'string', 'shape': [null, 1]},"
                      " {'name': 'age', 'type': 'f32', 'shape': [null, 1]}], 'constants': ["
                      " {'name': 't', 'type': 'i32', 'data': [[0, 0]]},"
                      " {'name': 'b', 'type': 'i32', 'data': [[0, 1, -1, -2]]},"
                      " {'name': 'h', 'type': 'f32', 'data': [30]},"
                      " {'name': 'l', 'type': 'f32', 'data': [[0.1, 0.9], [1, 0]]}], 'nodes': ["
                      " {'op': 'Trees', 'inputs': ['age', 't', 'b', 'h', 'l'], 'outputs': ['p'],"
                      " 'attributes': {'outputs': 2}}], 'outputs': ['name', 'p']}");
}

START_TEST(a_table_gives_a_table) {
    const char *model = write_model("m.json");
    const char *table =
        write_text("t.csv", "Age;Name\n20,5;=1+1\n;\"a, \"\"b\"\"\"\n40;007\nNA;\n");
    const char *expected = "name,p_7,p_8\n\"'=1+1\",0.1,0.9\n\"a, \"\"b\"\"\",0.1,0.9\n007,1,0\n"
                           "\"\",0.1,0.9\n";
    ck_assert_str_eq(assert_succeeds(TOOL("run", model, "-i", table)), expected);
    const char *saved = write_text("out.csv", "");
    ck_assert_str_eq(assert_succeeds(TOOL("run", model, "-i", table, "-o", saved)), "");
    ck_assert_str_eq(read_text(saved), expected);
    assert_refuses(TOOL("run", model, "-i", table, "-o", table), 1, "is an input");
}

START_TEST(the_keys_of_a_map_find_their_columns) {
    const char *model = write_json(
        "m.json",
        "{'tenon': 1, 'metadata': [{'name': 'input.0.keys', 'text': '[\\'age\\', \\'fare\\']'}],"
        " 'inputs': [{'name': 'x', 'type': 'f32', 'shape': [null, 2]}], 'outputs': ['x']}");
    static const char *const tables[] = {"Fare,seat,age\n7,1,30\n", "30,7\n", "a,b\n30,7\n"};
    for (size_t i = 0; i < sizeof tables / sizeof *tables; i++)
        ck_assert_str_eq(assert_succeeds(TOOL("run", model, "-i", write_text("t.csv", tables[i]))),
                         "x_0,x_1\n30,7\n");
    assert_refuses(TOOL("run", model, "-i", write_text("t.csv", "fare,years\n7,30\n")), 1,
                   "no column is called 'age'");
}

START_TEST(strings_pass_through_npy_files) {
    const char *model = write_identity("'type': 'string', 'shape': [null]");
    const char *table = write_text("t.csv", "words\n\xc3\xa9t\xc3\xa9\n\xf0\x9f\x99\x82 b\n");
    const char *folder = test_format("%s.out", table);
    assert_refuses(TOOL("run", model, "-i", table), 1, "may be a heading");
    assert_succeeds(TOOL("run", model, "-i", test_format("%s:words", table), "-o", folder));
    assert_contains(
        assert_succeeds(TOOL("run", model, "-i", test_format("%s/output_0.npy", folder))),
        "  \"\xc3\xa9t\xc3\xa9\" \"\xf0\x9f\x99\x82 b\"\n");
    assert_refuses(TOOL("run", model, "-i", write_text("u.csv", "x\nfine\nwell, then\n")), 1,
                   "needs quotes");
    assert_contains(assert_succeeds(TOOL("run", model, "-i",
                                         write_text("u.csv", "review,stars\nfine,5\nbad,1\n"))),
                    "\nfine\nbad\n");
    assert_contains(assert_succeeds(TOOL("info", model)), "string[?]");
    assert_refuses(TOOL("run", model, "-i", write_text("t.bin", "0123456789abcdef")), 1,
                   "takes strings");
}

START_TEST(a_case_compares_maps) {
    const char *model = write_json("case/model.json",
                                   "{'tenon': 1, 'metadata': [{'name': 'output.0.keys', 'text': "
                                   "'[7, 8]'}], 'inputs': [{'name': 'x', 'type': 'f32', 'shape': "
                                   "[1, 2]}], 'nodes': [], 'outputs': ['x']}");
    const char *folder = test_format("%.*s", (int)(strrchr(model, '/') - model), model);
    write_tensor("case/test_data_set_0/input_0.npy", "f32[1,2] 1 2");
    write_json("case/test_data_set_0/output_0.json", "[{'8': 2, '7': 1}]");
    assert_succeeds(TOOL("check", folder));
    write_json("case/test_data_set_0/output_0.json", "[{'7': 2, '8': 1}]");
    assert_contains(TOOL("check", folder).out, "2 of 2 elements differ");
    write_json("case/test_data_set_0/output_0.json", "[{'7': 1, '9': 2}]");
    assert_contains(TOOL("check", folder).out, "the key '8'");
}

TEST_SUITE(predictions) {
    tcase_add_test(tests, a_table_gives_a_table);
    tcase_add_test(tests, the_keys_of_a_map_find_their_columns);
    tcase_add_test(tests, strings_pass_through_npy_files);
    tcase_add_test(tests, a_case_compares_maps);
}
