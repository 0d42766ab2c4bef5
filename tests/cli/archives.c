/* .npz files as inputs. data/make_files.py wrote them. */
#include "cli/tool.h"

static const char *subtraction(void) {
    return write_json(
        "sub.json",
        "{'tenon': 1, 'inputs': [{'name': 'a', 'type': 'i32'}, {'name': 'c', 'type': 'i32'}],"
        " 'nodes': [{'op': 'Sub', 'inputs': ['a', 'c'], 'outputs': ['y']}], 'outputs': ['y']}");
}

START_TEST(an_only_array_needs_no_name) {
    const char *type = "'type': 'f32', 'shape': [1, 2]";
    test_assert_tensor(received(type, sample_path("one.npz"), NULL), "f32[1,2] 0.25 -3");
    pipe_to_tool(sample_path("one.npz"));
    test_assert_tensor(received(type, "-", NULL), "f32[1,2] 0.25 -3");
}

START_TEST(arrays_go_by_name_or_in_order) {
    assert_contains(TOOL("run", subtraction(), "-i", sample_path("named.npz")).out, "  -3\n");
    assert_contains(TOOL("run", subtraction(), "-i", sample_path("unnamed.npz")).out, "  3\n");
    assert_contains(TOOL("run", subtraction(), "-i", sample_path("named.npz"), "-i",
                         test_format("a=%s", sample_path("named.npz:other")))
                        .out,
                    "  4\n");
    assert_refuses(TOOL("run", write_identity("'type': 'i32'"), "-i", sample_path("named.npz")), 1,
                   "it holds the arrays c, a, other; choose one");
}

START_TEST(a_damaged_archive_is_refused) {
    const char *model = write_identity("'type': 'f32'");
    const file_bytes file = read_bytes(sample_path("one.npz"));
    assert_refuses(TOOL("run", model, "-i", write_bytes("cut.npz", file.data, file.size / 2)), 1,
                   "truncated");
    file.data[file.size - 80] ^= 1; /* in the last element */
    assert_refuses(TOOL("run", model, "-i", write_bytes("bit.npz", file.data, file.size)), 1,
                   "damaged");
}

TEST_SUITE(archives) {
    tcase_add_test(tests, an_only_array_needs_no_name);
    tcase_add_test(tests, arrays_go_by_name_or_in_order);
    tcase_add_test(tests, a_damaged_archive_is_refused);
}
