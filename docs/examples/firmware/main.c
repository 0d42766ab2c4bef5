/* Runs a model from flash, with no heap, and prints its output and the memory that it took. */
#include "board.h"

#include <tenon/tenon.h>

/* Start with all the RAM that you can spare, then use the figure that the firmware prints. */
#ifndef BLOCK_SIZE
#define BLOCK_SIZE (256 * 1024)
#endif

static _Alignas(max_align_t) uint8_t block[BLOCK_SIZE];

static void print_number(const char *label, size_t number) {
    char digits[24], *first = &digits[sizeof digits - 1];
    *first = '\0';
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    board_print(label);
    board_print(first);
}

static tn_status infer(tn_runtime *runtime, tn_error *err) {
    tn_model *model;
    tn_executable *exe;
    if (tn_model_load_memory(runtime, model_start, (uintptr_t)model_end - (uintptr_t)model_start,
                             TN_BORROW, &model, err))
        return err->code;
    tn_shape shape = tn_model_graph(model)->inputs[0]->shape;
    shape.dims[0] = 1; /* the batch, which a model may leave open */
    const tn_compile_options options = {sizeof options, .input_shapes = &(const tn_shape *){&shape},
                                        .input_shape_count = 1};
    if (tn_compile(model, &options, &exe, err) ||
        tn_tensor_write(tn_executable_input(exe, 0), input_start,
                        (uintptr_t)input_end - (uintptr_t)input_start, err) ||
        tn_executable_run(exe, err))
        return err->code;

    const tn_tensor *output = tn_executable_output(exe, 0);
    board_print("output");
    for (size_t i = 0; i < tn_tensor_bytes(output); i++)
        print_number(" ", ((const uint8_t *)tn_tensor_data(output))[i]);
    return TN_OK; /* firmware keeps its model for good, so nothing is released */
}

int main(void) {
    const tn_runtime_options options = {sizeof options, .block = block, .block_size = sizeof block};
    tn_error err;
    tn_runtime *runtime;
    const bool failed = tn_runtime_create(&options, &runtime, &err) || infer(runtime, &err);
    if (failed)
        board_print(err.message);
    print_number("\nblock ", runtime ? tn_runtime_block_needed(runtime) : 0);
    print_number("\nstack ", board_stack_used());
    board_print("\n");
    return failed;
}
