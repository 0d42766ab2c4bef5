/* Compares the cpu backend with the interpreter. */
#ifndef TENON_TESTS_CPU_AGREE_H
#define TENON_TESTS_CPU_AGREE_H

#include "support/models.h"

/* Runs the model on seeded inputs under each instruction set that this CPU has, on one thread and
 * on two, with no fallback. */
void test_cpu_agrees(const tn_model *model, double tolerance);

/* The names of the kernels that a run on `cpu` goes through, separated by spaces. */
const char *test_cpu_kernels(const tn_model *model);

#endif
