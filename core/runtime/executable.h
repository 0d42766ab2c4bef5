#ifndef TENON_RUNTIME_EXECUTABLE_H
#define TENON_RUNTIME_EXECUTABLE_H

#include "runtime/frame.h"
#include "runtime/tensor.h"

struct tn_executable {
    tn_runner runner;
    tn_frame *frame;
    tn_frame *idle_frame; /* planned for other shapes; see choose_frame */
    size_t input_count, output_count;
    /* Both lists have the inputs first, then the outputs. */
    tn_tensor **own;
    tn_tensor **tensors;    /* in use: its own, or a host tensor that the caller bound */
    tn_resident *residents; /* NULL until a device tensor is bound */
    struct tn_output_rank *by_address;
    bool has_shared; /* a tensor has been bound as an input and as an output */
};

/* With fresh state if `shared` is NULL. `err` must not be NULL. */
tn_status tn_executable_create(tn_program *program, tn_state *shared, tn_executable **executable,
                               tn_error *err);

tn_status tn_ports_create(tn_executable *exe, tn_error *err);
void tn_ports_release(tn_executable *exe);

/* Whether some input's tensor is an output's too. */
bool tn_ports_share_a_tensor(const tn_executable *exe);

/* A run takes these in order, with the frame's run before the last. */
tn_status tn_ports_fetch_residents(tn_executable *exe, tn_error *err);
tn_status tn_ports_pass_inputs(tn_executable *exe, tn_error *err);
tn_status tn_ports_deliver_output(tn_executable *exe, size_t index, tn_error *err);

#endif
