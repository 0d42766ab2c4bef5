/* Names from a model stay text, wherever they are printed or written. */
#define _XOPEN_SOURCE 700
#include "cli/tool.h"

#include <glob.h>

/* A formula, a path, quotes, a newline, ESC, CSI, markup, Graphviz's \N, U+FFFF and a stray byte.
 */
#define NAME "=../\"',\n\x1b[2J\xc2\x9b<&>\\N\xef\xbf\xbf\xff"
#define PRINTED "=../\"',??[2J?<&>\\N??"
#define IN_JSON "=../\"',\n\x1b[2J\xc2\x9b<&>\\N\xef\xbf\xbf?"

typedef struct message {
    char bytes[1024];
    size_t size;
} message;

static void put_bytes(message *to, int field, const char *bytes, size_t size) {
    ck_assert_uint_lt(to->size + size + 3, sizeof to->bytes);
    to->bytes[to->size++] = (char)(field << 3 | 2);
    if (size >= 128)
        to->bytes[to->size++] = (char)(size | 128);
    to->bytes[to->size++] = (char)(size >= 128 ? size >> 7 : size);
    memcpy(to->bytes + to->size, bytes, size);
    to->size += size;
}

#define PUT(to, field, text) put_bytes(to, field, text, sizeof(text) - 1)

static void put_value(message *graph, int field, const char *name) {
    message value = {0};
    put_bytes(&value, 1, name, strlen(name));
    PUT(&value, 2, "\x0a\x0c\x08\x01\x12\x08\x0a\x02\x08\x01\x0a\x02\x08\x01"); /* f32[1,1] */
    put_bytes(graph, field, value.bytes, value.size);
}

/* In ONNX, since the JSON form cannot hold a name that is not UTF-8. */
static const char *write_model(const char *op) {
    message node = {0}, graph = {0}, model = {"\x08\x08\x42\x02\x10\x11", 6};
    message weight = {"\x08\x01\x08\x01\x10\x01", 6};
    PUT(&weight, 8, NAME "w");
    PUT(&weight, 9, "\0\0\0\x40");
    PUT(&node, 1, NAME "x");
    PUT(&node, 1, NAME "w");
    PUT(&node, 2, NAME "y");
    PUT(&node, 3, NAME);
    put_bytes(&node, 4, op, strlen(op));
    put_bytes(&graph, 1, node.bytes, node.size);
    PUT(&graph, 2, NAME);
    put_bytes(&graph, 5, weight.bytes, weight.size);
    put_value(&graph, 11, NAME "x");
    put_value(&graph, 12, NAME "y");
    put_bytes(&model, 7, graph.bytes, graph.size);
    return write_bytes("model.onnx", model.bytes, model.size);
}

static const char *write_input(void) {
    return write_tensor("x.npy", "f32[1,1] 3");
}

/* All that is not ASCII in the names must have been replaced or escaped. */
static const char *plain(const char *text) {
    static const char folder[] = "tenon é模型"; /* the test's own, on Windows */
    for (const char *at = text; *at; at++) {
        at += strncmp(at, folder, strlen(folder)) == 0 ? strlen(folder) : 0;
        ck_assert_msg((*at >= ' ' && *at <= '~') || *at == '\n' || *at == '\t',
                      "byte %02x in %.1000s", (unsigned)(uint8_t)*at, text);
    }
    return text;
}

static void assert_json_name(const char *text, const char *path, const char *name) {
    ck_assert_str_eq(json_at(parse_json(plain(text)), path)->valuestring, name);
}

START_TEST(on_a_terminal) {
    const char *model = write_model("MatMul");
    ck_assert_str_eq(assert_succeeds(TOOL("run", model, "-i", write_input())),
                     PRINTED "y: f32[1,1]\n  6\n");
    assert_contains(plain(assert_succeeds(TOOL("info", model, "--nodes"))), PRINTED "\n");
    plain(assert_succeeds(TOOL("bench", model, "--seconds=0", "--profile")));
    plain(assert_succeeds(TOOL("diff", model, "-b", "cpu", "-b", "interpreter")));
    assert_refuses(TOOL("run", model), 1, PRINTED "x");
    assert_refuses(TOOL("run", write_model(NAME)), 1, PRINTED);
    assert_contains(plain(TOOL("check", test_temporary_path("")).out), PRINTED);
}

START_TEST(in_a_signature) {
    const char *model = write_json(
        "signed.json",
        "{'tenon': 1, 'inputs': [{'name': 'x', 'type': 'f32'}], 'outputs': ['x'],"
        " 'signatures': [{'key': 'k\\u001b', 'inputs': ['i\\u009b'], 'outputs': ['o\\n']}]}");
    assert_contains(plain(assert_succeeds(TOOL("info", model))), "k?   i?      o?\n");
    assert_json_name(TOOL("info", model, "--json").out, "signatures/0/inputs", "i\xc2\x9b");
    assert_refuses(TOOL("info", model, "--signature=none"), 1, "it has k?\n");
}

START_TEST(in_json_and_csv) {
    const char *model = write_model("MatMul"), *x = write_input();
    const char *trace = test_temporary_path("new/trace.json");
    assert_json_name(TOOL("run", model, "-i", x, "--json").out, "outputs/0/name", IN_JSON "y");
    assert_json_name(TOOL("info", model, "--json").out, "nodes/0/name", IN_JSON);
    assert_json_name(
        TOOL("bench", model, "--seconds=0", "--profile", "--json", "--trace", trace).out,
        "steps/0/name", IN_JSON);
    assert_json_name(read_text(trace), "traceEvents/1/args/name", IN_JSON);
    assert_contains(plain(TOOL("bench", model, "--seconds=0", "--profile", "--csv").out),
                    ",\"'=../\"\"',??[2J?<&>\\N??\",MatMul,");
}

START_TEST(in_a_drawing) {
    const char *drawing = test_temporary_path("new/graph.dot");
    assert_succeeds(TOOL("info", write_model("MatMul"), "--graph", drawing));
    const char *text = plain(read_text(drawing));
    assert_contains(text, "label=\"=../\\\"',??[2J?<&amp;>\\\\N??x\"");
    assert_contains(text, "tooltip=\"=../\\\"',??[2J?<&amp;>?N??\"");
}

START_TEST(in_the_names_of_files) {
    const char *folder = test_temporary_path("out");
    assert_succeeds(
        TOOL("run", write_model("MatMul"), "-i", write_input(), "-o", folder, "--dump", folder));
    glob_t files;
    ck_assert_int_eq(glob(test_format("%s/*", folder), 0, NULL, &files), 0);
    ck_assert_uint_eq(files.gl_pathc, 2);
    ck_assert_str_eq(strrchr(files.gl_pathv[0], '/'),
                     "/0000_MatMul_0___________2J______N____y.npy");
    globfree(&files);
}

START_TEST(through_converting_and_training) {
    const char *model = write_model("MatMul"), *x = write_input();
    const char *copy = test_temporary_path("copy.json"),
               *plot = test_temporary_path("new/plot.svg");
    assert_succeeds(TOOL("convert", model, "-o", copy));
    assert_json_name(TOOL("info", copy, "--json").out, "nodes/0/name", IN_JSON);
    assert_json_name(TOOL("train", model, "--x", x, "--y", x, "-o", test_temporary_path("t.onnx"),
                          "--checkpoint", test_temporary_path("other/state"), "--plot", plot,
                          "--json")
                         .out,
                     "weights/0/name", IN_JSON "w");
    assert_contains(plain(read_text(plot)), "</svg>");
}

TEST_SUITE(names) {
    tcase_add_test(tests, on_a_terminal);
    tcase_add_test(tests, in_a_signature);
    tcase_add_test(tests, in_json_and_csv);
    tcase_add_test(tests, in_a_drawing);
    tcase_add_test(tests, in_the_names_of_files);
    tcase_add_test(tests, through_converting_and_training);
}
