#include "onnx/rows.h"

static bool is_initializer(const char *tensor) {
    return strncmp(tensor, "const ", 6) == 0;
}

void check_row(const row *r) {
    fields graph = JOIN(node(r->node), outputs("y"));
    for (size_t i = 0; r->inputs[i]; i++) {
        const char name[] = {(char)('a' + i), 0};
        graph = JOIN(graph, is_initializer(r->inputs[i])
                                ? initializer(name, tensor_proto(r->inputs[i] + 6))
                                : input(name, r->inputs[i]));
    }
    const fields file = model_file(r->opset, graph);
    if (r->output[0] == '!') {
        tn_model *model = NULL;
        ck_assert_int_ne(try_load(file, &model), TN_OK);
        ck_assert_msg(strstr(test_error.message, r->output + 1), "%s", test_error.message);
        return;
    }
    for (size_t backend = 0; backend < TN_LENGTH(test_backends); backend++) {
        tn_executable *executable = compile_file(file, test_backends[backend]);
        for (size_t i = 0, index = 0; r->inputs[i]; i++)
            if (!is_initializer(r->inputs[i]))
                test_set_input(executable, index++, r->inputs[i]);
        test_assert_tensor(test_run(executable), r->output);
    }
}
