/* The models in cases.bin, which generator/generate.py describes and writes. */
#ifndef TENON_TESTS_TFLITE_CASES_H
#define TENON_TESTS_TFLITE_CASES_H

#include "support/models.h"

typedef struct stored_case {
    const char *name;
    const char *error; /* empty if the model must load */
    tn_bytes model;
    uint32_t run_count;
    const uint8_t *runs;
} stored_case;

size_t stored_case_count(void);
stored_case stored_case_at(size_t index);

/* The first whose name starts so. */
stored_case stored_case_named(const char *name);

/* The model lasts until the test ends. */
tn_model *stored_case_load(const stored_case *stored);

/* Does the case's runs in order, and checks every output. */
void stored_case_check(const stored_case *stored, tn_executable *executable);

/* Writes bytes to a new file. */
void write_bytes(const char *path, tn_bytes bytes);

#endif
