/* One step in time of an LSTM, a GRU or an RNN, for some rows of a batch. */
#ifndef TENON_CPU_SEQUENCE_CELLS_H
#define TENON_CPU_SEQUENCE_CELLS_H

#include "cpu/sequence/matrix.h"

#define tn_cpu_recur TN_ISA(tn_cpu_recur)
#define tn_cpu_step_lstm TN_ISA(tn_cpu_step_lstm)
#define tn_cpu_step_gru TN_ISA(tn_cpu_step_gru)
#define tn_cpu_step_rnn TN_ISA(tn_cpu_step_rnn)

/* What is settled when a layer is compiled. */
typedef struct tn_cpu_cell {
    size_t units, state_size;
    tn_cpu_matrix input, recurrent;
    /* An LSTM's projection, or the candidate's part of a GRU's r if the reset gate comes first.
     * It has no columns if there is neither. */
    tn_cpu_matrix second;
    tn_cpu_activation gate, candidate, output;
    tn_cpu_activation clip, cell_clip, projection_clip;
    bool coupled;
    bool reset_after; /* a GRU whose r h is kept apart from its gates */
} tn_cpu_cell;

typedef struct tn_cpu_cell_step {
    const tn_cpu_cell *cell;
    size_t rows;
    float *gates; /* w x + bias; overwritten */
    size_t gates_stride;
    float *h, *c;                                              /* dense */
    const float *peepholes, *recurrent_bias, *projection_bias; /* optional */
    float *spare;                                              /* as large as the rows' gates */
    void *scratch;                                             /* for the matrices */
} tn_cpu_cell_step;

/* The first half, and nearly all the work: some panels of r h. */
void tn_cpu_recur(const tn_cpu_cell_step *step, size_t begin, size_t end);

/* The second half, which updates the states. */
void tn_cpu_step_lstm(const tn_cpu_cell_step *step);
void tn_cpu_step_gru(const tn_cpu_cell_step *step);
void tn_cpu_step_rnn(const tn_cpu_cell_step *step);

#endif
