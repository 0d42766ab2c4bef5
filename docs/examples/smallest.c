/* The smallest program: runs a model of one float input on zeros, and prints its first result.
 *
 *     cc smallest.c $(pkg-config --cflags --libs tenon) -o smallest && ./smallest MODEL */
#include <tenon/tenon.h>

#include <stdio.h>

int main(int argc, char **argv) {
    tn_error err;
    tn_runtime *runtime = NULL;
    tn_model *model = NULL;
    tn_executable *exe = NULL;
    if (argc != 2)
        return fprintf(stderr, "usage: %s MODEL\n", argv[0]), 2;

    tn_status status = tn_runtime_create(NULL, &runtime, &err);
    status = status ? status : tn_model_load(runtime, argv[1], &model, &err);
    status = status ? status : tn_compile(model, NULL, &exe, &err);
    if (status == TN_OK) {
        tn_tensor *input = tn_executable_input(exe, 0);
        tn_shape shape = tn_tensor_type(input)->shape;
        shape.dims[0] = 1; /* the batch, which a model may leave open */
        status = tn_tensor_resize(input, &shape, &err);
        if (status == TN_OK)
            memset(tn_tensor_data(input), 0, tn_tensor_bytes(input));
    }
    status = status ? status : tn_executable_run(exe, &err);
    if (status == TN_OK)
        printf("%.4f\n", *(const float *)tn_tensor_data(tn_executable_output(exe, 0)));
    else
        fprintf(stderr, "%s\n", err.message);

    tn_executable_release(exe);
    tn_model_release(model);
    tn_runtime_release(runtime);
    return status != TN_OK;
}
