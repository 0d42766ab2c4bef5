/* Growing a valid graph from a fuzzer's bytes. Each few bytes choose one step, so that changing
 * them leaves the steps before as they were. */
#ifndef TENON_TESTS_FUZZ_GROW_H
#define TENON_TESTS_FUZZ_GROW_H

#include "conform/draw.h"

enum {
    GROW_BYTES_PER_STEP = 4,
    GROW_MOST_STEPS = 12
};

/* Adds one input, the nodes and the outputs to the draw's builder. */
void grow_graph(conform_draw *d, tn_bytes script);

#endif
