#ifndef TENON_RUNTIME_EXECUTABLE_H
#define TENON_RUNTIME_EXECUTABLE_H

#include "runtime/frame.h"
#include "runtime/tensor.h"

struct tn_executable {
    tn_runner runner;
    tn_frame *frame;
    size_t input_count, output_count;
    /* Both lists have the inputs first, then the outputs. */
    tn_tensor **own;
    tn_tensor **tensors; /* in use: its own, or one that the caller bound */
};

/* With fresh state if `shared` is NULL. `err` must not be NULL. */
tn_status tn_executable_create(tn_program *program, tn_state *shared, tn_executable **executable,
                               tn_error *err);

#endif
