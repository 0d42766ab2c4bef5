/* One step in time of an LSTM, a GRU or an RNN, for some rows of a batch. */
#ifndef TENON_CPU_OPS_GATES_H
#define TENON_CPU_OPS_GATES_H

#include "cpu/product/dense.h"

/* What is settled when a layer is compiled. */
typedef struct tn_cpu_recurrence {
    const tn_cpu_kernels *kernels;
    size_t units, state_size;
    tn_cpu_dense input, recurrent;
    /* An LSTM's projection, or the candidate's part of a GRU's r if the reset gate comes first.
     * It has no columns if there is neither. */
    tn_cpu_dense second;
    tn_cpu_activation gate, candidate, output;
    tn_cpu_activation clip, cell_clip, projection_clip;
    bool coupled;
    bool reset_after; /* a GRU whose r h is kept apart from its gates */
} tn_cpu_recurrence;

typedef struct tn_cpu_time_step {
    const tn_cpu_recurrence *layer;
    size_t rows;
    float *gates; /* w x + bias; overwritten */
    size_t gates_stride;
    float *h, *c;                                              /* dense */
    const float *peepholes, *recurrent_bias, *projection_bias; /* optional */
    float *spare;                                              /* as large as the rows' gates */
    void *scratch;                                             /* for the matrices */
} tn_cpu_time_step;

/* The first half, and nearly all the work: some panels of r h. */
void tn_cpu_recur(const tn_cpu_time_step *step, tn_cpu_range panels);

/* The second half, which updates the states. */
void tn_cpu_step_lstm(const tn_cpu_time_step *step);
void tn_cpu_step_gru(const tn_cpu_time_step *step);
void tn_cpu_step_rnn(const tn_cpu_time_step *step);

#endif
