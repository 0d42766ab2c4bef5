/* A mistake in a model is told with its place. */
#include "support/models.h"
#include "json/quotes.h"

#define WITH_X "{'tenon': 1, 'inputs': [{'name': 'x', 'type': 'f32', 'shape': [2]}], "
#define NODE(members) WITH_X "'nodes': [{" members "}]}"
#define CONSTANT(members) "{'tenon': 1, 'constants': [{'name': 'c', " members "}]}"
#define CALLS(graph)                                                                               \
    "'nodes': [{'op': 'If', 'inputs': [1], 'attributes': {'then_branch': '" graph                  \
    "', 'else_branch': '" graph "'}}]"

static const struct {
    const char *text, *error;
} rows[] = {
    {"{'tenon': 1,\r\n 'inputs': [é}", "line 2, column 13"},
    {"{'tenon': 1,\n}\n", "line 1, column 12: JSON allows no comma"},
    {"{'tenon': 1, 'nodes': [{}, ]}", "line 1, column 26: JSON allows no comma"},
    {"// mine\n{'tenon': 1}", "line 1, column 1: JSON has no comments"},
    {"{\n// mine\n'tenon': 1}", "line 2, column 1: JSON has no comments"},
    {"{'tenon': 1} x", "line 1, column 14"},
    {"{'tenon': 1, 'nodes': [\n", "ends too early"},
    {"\xff\xfe{", "UTF-16"},
    {"{'class_name': 'Sequential'}", "no Tenon model"},
    {"{'tenon': 2, 'new': 0}", "version 2"},
    {"{'tenon': 1, 'ouputs': []}", "unknown key 'ouputs'; did you mean 'outputs'?"},
    {"{'tenon': 1, 'nodes': [], 'nodes': []}", "key 'nodes' appears twice"},
    {"{'tenon': 1, 'nodes': {}}", "nodes: expected a list, and found an object"},
    {"{'tenon': 1, 'inputs': [{'name': 'x'}]}", "inputs[0].type: this is missing"},
    {"{'tenon': 1, 'inputs': [{'name': 'x', 'type': 'float'}]}", "the choices are f32, f16"},
    {"{'tenon': 1, 'inputs': [{'name': 'x', 'type': 'u8', 'shape': [1, -1]}]}",
     "inputs[0].shape[1]: expected a length, or null"},
    {"{'tenon': 1, 'weights': '../secret'}", "in the model"},
    {"{'tenon': 1, 'weights': 'w.safetensors'}", "a model in memory"},
    {WITH_X "'outputs': ['X']}", "outputs[0]: unknown value 'X'; did you mean 'x'?"},
    {NODE("'op': 'softmx'"), "nodes[0].op: unknown operator 'softmx'; did you mean 'Softmax'?"},
    {NODE("'op': 'Foo'}, {'op': 'Quux'"), "'Quux' is unknown too"},
    {NODE("'op': 'Neg', 'inputs': ['x'], 'outputs': ['x']"),
     "nodes[0].outputs[0]: there is already a value 'x'"},
    {NODE("'op': 'Conv', 'attributes': {'stride': [1]}"),
     "nodes[0].attributes: unknown key 'stride'; did you mean 'strides'?"},
    {NODE("'op': 'Conv', 'attributes': {'strides': [1, 1.5]}"),
     "attributes.strides[1]: expected an integer, and found 1.5"},
    {NODE("'op': 'Conv', 'attributes': {'padding': 'SAME'}"), "did you mean 'same'?"},
    {NODE("'op': 'Custom', 'attributes': {'options': 'abc'}"), "hexadecimal"},
    {NODE("'op': 'Add', 'inputs': ['x', [1, 2, 3]], 'outputs': ['y']"), "nodes[0]: node 0 (Add"},
    {NODE("'op': 'ReadVariable', 'attributes': {'variable': 'v'}"), "unknown variable 'v'"},
    {CONSTANT("'type': 'i8', 'data': [1, 128]"), "constants[0].data[1]: 128 does not fit i8"},
    {CONSTANT("'type': 'u64', 'data': '18446744073709551616'"), "at most 64 bits"},
    {CONSTANT("'type': 'i64', 'data': 9007199254740993"), "put the digits in quotes"},
    {CONSTANT("'type': 'f32', 'data': 1e39"), "does not fit f32"},
    {CONSTANT("'type': 'f32', 'data': [[1, 2], [3]]"), "data[1]: expected a list of 2"},
    {CONSTANT("'type': 'f32', 'shape': [1000000, 1000000], 'data': 0"), "there are 1 numbers"},
    {CONSTANT("'type': 'f32', 'shape': [2, 1], 'data': [[1, 2]]"), "the shape [1,2], not [2,1]"},
    {CONSTANT("'type': 'f32', 'data': {'tensor': 'c'}"), "no 'weights' file"},
    {CONSTANT("'type': 'i8', 'data': [1, 2], 'quantization': {'scale': [1, 2], 'zero_point': 0}"),
     "one for each scale"},
    {CONSTANT("'type': 'i8', 'data': [1, 2], 'quantization': {'scale': [1, 2, 3]}"),
     "constants[0]: "},
    {"{'tenon': 1, " CALLS("a") ", 'graphs': [{'name': 'a', " CALLS("a") "}]}",
     "graph 'a' would contain itself"},
    {"{'tenon': 1, 'graphs': [{'name': 'unused', 'outputs': ['y']}]}",
     "graphs[0].outputs[0]: unknown value"},
    {WITH_X "'signatures': [{'key': 'k', 'inputs': []}]}",
     "there are 0 names, and the graph has 1 inputs"},
};

static void assert_refused(const char *text, const char *error) {
    tn_model *model;
    text = test_double_quotes(text);
    ck_assert_int_ne(
        tn_model_load_memory(test_runtime, text, strlen(text), TN_BORROW, &model, NULL), TN_OK);
    ck_assert_int_ne(
        tn_model_load_memory(test_runtime, text, strlen(text), TN_BORROW, &model, &test_error),
        TN_OK);
    ck_assert_msg(strstr(test_error.message, test_double_quotes(error)), "got: %s",
                  test_error.message);
}

START_TEST(mistakes_are_placed_and_named) {
    assert_refused(rows[_i].text, rows[_i].error);
}

START_TEST(nesting_is_limited) {
    const char *graphs = "{'name': '100'}";
    for (int i = 0; i < 100; i++)
        graphs = test_format("%s, {'name': '%d', " CALLS("%d") "}", graphs, i, i + 1, i + 1);
    assert_refused(test_format("{'tenon': 1, " CALLS("0") ", 'graphs': [%s]}", graphs),
                   "nested over 64 deep");
}

START_TEST(shared_graphs_are_not_copied_without_end) {
    const char *graphs = "{'name': '40'}";
    for (int i = 0; i < 40; i++)
        graphs = test_format("%s, {'name': '%d', " CALLS("%d") "}", graphs, i, i + 1, i + 1);
    const char *text =
        test_double_quotes(test_format("{'tenon': 1, " CALLS("0") ", 'graphs': [%s]}", graphs));
    tn_model *model;
    tn_executable *executable;
    ASSERT_OK(
        tn_model_load_memory(test_runtime, text, strlen(text), TN_BORROW, &model, &test_error));
    ASSERT_FAILS(test_try_compile(TEST_KEEP(model, model), "interpreter", NULL, &executable),
                 TN_ERROR_LIMIT, "times its file's size");
}

START_TEST(signatures_cannot_multiply_names) {
    const char *outputs = "'x'", *signatures = "{'key': ''}";
    for (int i = 0; i < 16; i++)
        outputs = test_format("%s,%s", outputs, outputs);
    for (int i = 0; i < 11; i++)
        signatures = test_format("%s,%s", signatures, signatures);
    assert_refused(test_format(WITH_X "'outputs': [%s], 'signatures': [%s]}", outputs, signatures),
                   "the model expands beyond the limit");
}

TEST_SUITE(errors) {
    tcase_add_loop_test(tests, mistakes_are_placed_and_named, 0, TN_LENGTH(rows));
    tcase_add_test(tests, nesting_is_limited);
    tcase_add_test(tests, shared_graphs_are_not_copied_without_end);
    tcase_add_test(tests, signatures_cannot_multiply_names);
}
