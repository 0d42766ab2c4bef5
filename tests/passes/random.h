/* The parts of the random-graph test. All draw from the test's seeded generator, and what they
 * return lasts until the test ends. */
#ifndef TENON_TESTS_PASSES_RANDOM_H
#define TENON_TESTS_PASSES_RANDOM_H

#include "script.h"

enum {
    RANDOM_MOST_INPUTS = 32
};

static inline int32_t random_below(int64_t limit) {
    return (int32_t)test_random_in(0, limit - 1);
}

/* random_graph.c: a valid graph of patterns and single operators, with full shapes. */
tn_model *random_graph(void);

/* random_patterns.c: applies to x, whose shape is full, one of the forms that a pass or a backend's
 * fusion looks for. The result is f32 with a full shape, like x. */
const tn_value *random_pattern(tn_builder *builder, const tn_value *x);

/* random_variant.c: the same nodes in another order, with a few of them spoilt. */
tn_model *random_variant(const tn_model *model);

/* A number at which rewriting tends to go wrong: huge, tiny, zero or not finite. */
double random_extreme(void);

/* random_judge.c: `reference` has run the model without passes, and `tuned` on the same inputs.
 * Gives NULL if rounding can explain how their outputs differ, and otherwise says how they do. */
const char *random_judge(const tn_model *model, tn_executable *reference, tn_executable *tuned);

void random_copy_inputs(tn_executable *to, tn_executable *from);

#endif
