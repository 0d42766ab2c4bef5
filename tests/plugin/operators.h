/* The operators as interface version 1.0 had them. */
#ifndef TENON_TESTS_PLUGIN_OPERATORS_H
#define TENON_TESTS_PLUGIN_OPERATORS_H

#include <stddef.h>

typedef struct version_1_operator {
    int number;
    const char *name;
    size_t attrs_size;
    const char *const *fields; /* ends with NULL */
} version_1_operator;

extern const version_1_operator version_1_operators[];
extern const size_t version_1_operator_count;

#endif
