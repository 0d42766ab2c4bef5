#define _POSIX_C_SOURCE 200809L
#include "files/folders.h"

#include "onnx/writer.h"

#include <dirent.h>
#include <stdlib.h>

const char *write_product(const char *name, const char *data_name, int width, float weight) {
    const char *type = test_format("f32[%d,%d]", width, width), *slash = strrchr(name, '/');
    const char *weights = test_format("%s %.9g", type, (double)weight);
    fields tensor = tensor_proto(weights);
    if (data_name) {
        const tn_tensor *data = test_tensor(weights);
        write_bytes(test_format("%.*s%s", slash ? (int)(slash + 1 - name) : 0, name, data_name),
                    tn_tensor_data(data), tn_tensor_bytes(data));
        tensor = JOIN(tensor_header(type), number_field(TENSOR_IS_EXTERNAL, 1),
                      child_field(TENSOR_EXTERNAL_DATA, JOIN(text_field(ENTRY_KEY, "location"),
                                                             text_field(ENTRY_VALUE, data_name))));
    }
    const fields file =
        model_file(13, JOIN(input("x", test_format("f32[1,%d]", width)), initializer("w", tensor),
                            node("y = MatMul x w"), outputs("y")));
    return write_bytes(name, file.data, file.size);
}

const char *save_product(const char *name, float weight) {
    const tn_model *model = load_model(write_product("sources/product.onnx", NULL, 8, weight));
    ASSERT_OK(tn_model_save(model, AT(name), &test_error));
    return AT(name);
}

float answer(tn_executable *executable) {
    test_fill_random(tn_executable_input(executable, 0), (const double[]){1, 1});
    return *(const float *)tn_tensor_data(test_run(executable));
}

float answer_at(const char *path) {
    return answer(test_compile(load_model(path), "interpreter", NULL));
}

const char *listing(const char *folder) {
    struct dirent **entries;
    const int count = scandir(AT(folder), &entries, NULL, alphasort);
    const char *names = "";
    ck_assert_int_ge(count, 0);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            names = test_format("%s%s%s", names, *names ? " " : "", name);
        free(entries[i]);
    }
    free(entries);
    return names;
}
