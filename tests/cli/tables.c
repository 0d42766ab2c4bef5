/* Tables of text as inputs. */
#include "cli/tool.h"

#define ROWS "'type': 'f32', 'shape': [null, 2]"
#define ONE(type) "'type': '" type "', 'shape': [1, 2]"
#define QUANTIZED "'type': 'u8', 'shape': [1, 2], 'quantization': {'scale': 0.01, 'zero_point': 0}"

static const char *const same_table[] = {
    "1.5,-2\n1234.25,0\n",
    "a,b\r\n1.5,-2\r\n1234.25,0",
    "a,b\r1.5,-2\r1234.25,0\r",
    "\xef\xbb\xbf"
    "1.5,-2\n\n  \n1234.25,0\n,\n\n",
    "a;b\n1.5;-2\n1234.25;0\n",
    "Gr\xf6\xdf"
    "e;b\n1,5;-2\n1.234,25;0\n",
    "a;b\n1,5;-2\n1\xc2\xa0"
    "234,25;0\n",
    "a,b\n\"1,5\",-2\n\"1234,25\",0\n",
    "a,b\n1.5,\xe2\x88\x92"
    "2\n\"1,234.25\",FALSE\n",
    "a\tb\n1.5\t-2\n1234.25\t0\n",
    "\"a, or\nso\", \"b\",\n\"1.5\", \"-2\",\n\"1234.25\", \"0\",\n",
    "sep=;\nMeasurements\n\na;b\n1.5;-2\n1234.25;0\n",
    "Measurements,\n,\na,b\n1.5,-2\n1234.25,0\n",
    "# made by numpy.savetxt\n# a b\n1.5e+00  -2.0e+00\n 1.23425e+03 0.0e+00\n",
    ",a,b\n0,1.5,-2\n1,1234.25,0\n",
    ",0,1\n0,1.5,-2.0\n1,1234.25,0.0\n",
    "Id,a,note,b,Label\n7,1.5,fine,-2,1\n8,1234.25,,0,0\n",
    "x,y,remarks\n1.5,-2,checked\n1234.25,0,\n",
    "BMI,age\n1.5,-2\n1234.25,0\n",
};

START_TEST(every_way_of_saving_gives_the_same_numbers) {
    const char *file = write_text(_i % 2 ? "t.CSV" : "t.txt", same_table[_i]);
    test_assert_tensor(received(ROWS, file, NULL), "f32[2,2] 1.5 -2 1234.25 0");
}

START_TEST(unicode_text_is_read) {
    test_assert_tensor(received(ROWS, write_utf16("t.txt", "a\tb\r\n1.5\t-2\r\n", _i), NULL),
                       "f32[1,2] 1.5 -2");
}

static const struct {
    const char *type, *text, *option, *received, *error;
} tables[] = {
    /* As many bytes as the input has. */
    {ONE("f32"), "1.5,2.5\n", NULL, "f32[1,2] 1.5 2.5"},
    {ONE("f32"), "1\n2\n", NULL, "f32[1,2] 1 2"},
    {ONE("f32"), "NaN,-inf", NULL, "f32[1,2] nan -inf"},
    {ONE("i32"), "3.0,-1e2", NULL, "i32[1,2] 3 -100"},
    {ONE("bool"), "TRUE,0", NULL, "bool[1,2] 1 0"},
    {QUANTIZED, "0.5,3", NULL, "u8[1,2] 50 255"},
    {"'type': 'i64', 'shape': []", "16000\n", NULL, "i64[] 16000"},
    {"'type': 'f32', 'shape': [null, 2, 2, 1]", "1,2\n3,4", NULL, "f32[1,2,2,1] 1 2 3 4"},
    {"'type': 'f32', 'shape': [null, 2, 2]", "1,2,3,4", NULL, "f32[1,2,2] 1 2 3 4"},
    {"'type': 'f32', 'shape': [null, null, 2]", "1,2\n3,4", NULL, "f32[1,2,2] 1 2 3 4"},
    {"'type': 'f32', 'shape': [null, 3]", "x,y,z\n1,2,3", NULL, "f32[1,3] 1 2 3"},
    {"'type': 'f32', 'shape': [null, 3]", "0,1,2\n3,4,5", NULL, "f32[2,3] 0 1 2 3 4 5"},
    {"'type': 'f32', 'shape': [null, 3]", "0,1,2\n3.0,4.5,5.0", NULL, "f32[1,3] 3 4.5 5"},
    {"'type': 'f32', 'shape': [null]", "price\n1,5\n2", "--decimal=comma", "f32[2] 1.5 2"},
    {ROWS, "1.234;5\n", "--decimal=comma", "f32[1,2] 1234 5"},
    {ROWS, "1,234;0,5\n", NULL, "f32[1,2] 1.234 0.5"},
    {ONE("f32"), "1,2\n3,4\n", "--shape=x=2,2", "f32[2,2] 1 2 3 4"},

    {ONE("f32"), "1,2\n3,4\n", .error = "add --shape x=2,2"},
    {ROWS, "1,2,3\n4,5,6\n", .error = "2 rows of 3 columns, and the model takes f32[?,2]"},
    {ROWS, "1.234;5\n", .error = "line 1, column 1: '1.234' may be 1.234 or 1234"},
    {ROWS, "\"1,234\",5\n", .error = "'1,234' may be 1234 or 1.234"},
    {ROWS, "a,b\n\n1,\n3,4\n", .error = "line 3, column 2 (b): the cell is empty"},
    {ROWS, "n/a,2\n3,4\n", .error = "line 1, column 1: 'n/a' is not a number"},
    {ROWS, "a,b\nkg,m\n3,4\n", .error = "line 2, column 1 (a): 'kg' is not a number"},
    {ROWS, "a,b\n12%,4\n", .error = "'12%' is not a number"},
    {ROWS, "a,b\n1,2\n1,234.5,4\n5,6\n", .error = "line 3 has 3 cells, and line 1 has only 2"},
    {ROWS, "a,b\n\"1,2\n3,4\n", .error = "a quotation mark is out of place, or not closed"},
    {ROWS, "a,b\n", .error = "no rows of numbers"},
    {ROWS, "", .error = "the file is empty"},
    {ROWS, "```\n1,2\n```\n", .error = "Markdown"},
    {ONE("u8"), "Dear Sir", .error = "no rows of numbers"},
    {ONE("i32"), "1.5,2", .error = "1.5 is not a whole number"},
    {ONE("u8"), "1,256", .error = "256 does not fit the model's u8"},
    {ONE("u64"), "1,-1", .error = "-1 does not fit"},
    {ONE("f32"), "1,1e300", .error = "1e300 does not fit"},
    {QUANTIZED, "0,200", .error = "a table holds real values"},
};

START_TEST(tables_are_read_or_refused) {
    const char *file = write_text("t.csv", tables[_i].text);
    if (tables[_i].error)
        assert_refuses(TOOL("run", write_identity(tables[_i].type), "-i", file), 1,
                       tables[_i].error);
    else
        test_assert_tensor(received(tables[_i].type, file, tables[_i].option), tables[_i].received);
}

START_TEST(large_integers_stay_exact) {
    const tn_tensor *ids = received(ONE("i64"), write_text("t.csv", "9007199254740993,1"), NULL);
    ck_assert_int_eq(*(const int64_t *)tn_tensor_data(ids), 9007199254740993);
}

START_TEST(columns_can_be_chosen) {
    const char *file = write_text("a:b.csv", "one,two,three\n1,2,3\n");
    test_assert_tensor(received(ROWS, test_format("%s:Three,one", file), NULL), "f32[1,2] 3 1");
    test_assert_tensor(received(ROWS, test_format("x=%s:2-3", file), NULL), "f32[1,2] 2 3");
    assert_refuses(TOOL("run", write_identity(ROWS), "-i", test_format("%s:four", file)), 1,
                   "no column 'four' among one, two, three");
}

START_TEST(columns_go_to_the_inputs_of_their_names) {
    const char *model = write_json(
        "sub.json",
        "{'tenon': 1, 'inputs': [{'name': 'gross_pay', 'type': 'i32', 'shape': [null, 1]},"
        " {'name': 'tax', 'type': 'i32', 'shape': [null, 1]}], 'nodes': [{'op': 'Sub',"
        " 'inputs': ['gross_pay', 'tax'], 'outputs': ['y']}], 'outputs': ['y']}");
    const char *file = write_text("t.csv", "Tax ,who,Gross Pay\n1,Ann,10\n2,Bo,30\n");
    ck_assert_str_eq(assert_succeeds(TOOL("run", model, "-i", file)), "y\n9\n28\n");
    assert_refuses(TOOL("run", model, "-i", write_text("t.csv", "tax,tax\n1,2\n")), 1,
                   "two columns are called 'tax'");
}

START_TEST(a_table_can_be_piped) {
    pipe_to_tool(write_text("t", "a;b\n1;2\n"));
    test_assert_tensor(received(ROWS, "-", NULL), "f32[1,2] 1 2");
}

TEST_SUITE(tables) {
    tcase_add_loop_test(tests, every_way_of_saving_gives_the_same_numbers, 0,
                        TN_LENGTH(same_table));
    tcase_add_loop_test(tests, unicode_text_is_read, 0, 2);
    tcase_add_loop_test(tests, tables_are_read_or_refused, 0, TN_LENGTH(tables));
    tcase_add_test(tests, large_integers_stay_exact);
    tcase_add_test(tests, columns_can_be_chosen);
    tcase_add_test(tests, columns_go_to_the_inputs_of_their_names);
    tcase_add_test(tests, a_table_can_be_piped);
}
