/* Model files to put under load, and a way to run them that any thread can use. */
#ifndef TENON_TESTS_STRESS_SUBJECTS_H
#define TENON_TESTS_STRESS_SUBJECTS_H

#include "support/models.h"

enum {
    SUBJECT_COUNT = 6
};

/* The first two are the project's own, and the rest need the shared data. NULL without it. */
const char *subject_path(size_t index);

/* Runs on inputs that follow from `length`, which every open dimension gets. Gives a hash of the
 * first output. */
tn_status subject_run(tn_executable *exe, const tn_graph *graph, int64_t length, uint64_t *hash);

#endif
