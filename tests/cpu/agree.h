/* Compares the cpu backend with the interpreter. */
#ifndef TENON_TESTS_CPU_AGREE_H
#define TENON_TESTS_CPU_AGREE_H

#include "support/models.h"

enum {
    TEST_CPU_ISA_COUNT = 8
};
extern const char *const test_cpu_isas[TEST_CPU_ISA_COUNT];

/* With no passes and no fallback. An instruction set that this CPU lacks is emulated; NULL if
 * it cannot be. */
tn_executable *test_cpu_compile(const tn_model *model, const char *isa, int threads);

/* Runs the model on seeded inputs under each instruction set that this CPU has, on one thread and
 * on two. */
void test_cpu_agrees(const tn_model *model, double tolerance);

/* The names of the kernels that a run on the baseline goes through, separated by spaces. */
const char *test_cpu_kernels(const tn_model *model);

#endif
