/* Models of one node, as rows of a table. */
#ifndef TENON_TESTS_ONNX_ROWS_H
#define TENON_TESTS_ONNX_ROWS_H

#include "onnx/writer.h"

typedef struct row {
    int opset;
    const char *node;       /* its inputs are a, b, c... and its output is y */
    const char *inputs[12]; /* "const ..." makes an initializer */
    const char *output;     /* or, after a '!', part of the error */
} row;

/* On each backend. */
void check_row(const row *r);

#endif
