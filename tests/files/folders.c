#include "files/folders.h"

#include "base/platform/platform.h"
#include "onnx/writer.h"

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

tn_trainer *trainer_at(const char *path) {
    return make_trainer(load_model(path), "interpreter", (tn_train_options){0});
}

float answer(tn_executable *executable) {
    test_fill_random(tn_executable_input(executable, 0), (const double[]){1, 1});
    return *(const float *)tn_tensor_data(test_run(executable));
}

float answer_at(const char *path) {
    return answer(test_compile(load_model(path), "interpreter", NULL));
}

typedef struct name_list {
    const char *items[64];
    size_t count;
} name_list;

static void insert_name(void *context, const char *name) {
    name_list *list = context;
    size_t at = list->count++;
    ck_assert_uint_lt(at, TN_LENGTH(list->items));
    for (; at > 0 && strcmp(list->items[at - 1], name) > 0; at--)
        list->items[at] = list->items[at - 1];
    list->items[at] = test_format("%s", name);
}

const char *listing(const char *folder) {
    name_list list = {0};
    const char *names = "";
    ck_assert(tn_is_folder(AT(folder)));
    tn_list_folder(AT(folder), insert_name, &list);
    for (size_t i = 0; i < list.count; i++)
        names = test_format("%s%s%s", names, i ? " " : "", list.items[i]);
    return names;
}
