/* Small graphs, written as text. Statements end with ';', and tensors are as in support/models.h.
 *
 *     x = input f32[?,4];                      an unknown dimension runs at 2 plus its axis
 *     w = const f32[4,3] random;
 *     y = MatMul(x, w) transpose_b=0;          attributes go by their names in ops.def
 *     z = Reshape(y, [0,-1]) copy_zeros=1;     [...] is an i64 vector, #2 an i64, 0.5 an f32
 *     q = Quantize(z) -> i8[] {0.5@0};         a declared type; "->" rounds as ONNX, "=>" as TFLite
 *     a,b = Split(q, _) axis=1;                several outputs; _ is an absent input
 *     body = graph; ...; return t; end;        a subgraph, for an attribute
 *     v = variable f32[4];
 *     return a b;                              without this, the last value is the output
 */
#ifndef TENON_TESTS_PASSES_SCRIPT_H
#define TENON_TESTS_PASSES_SCRIPT_H

#include "support/models.h"

tn_model *script_model(const char *script);

/* Adds a script's statements to a graph, with "x" bound to x. Returns the last value. */
const tn_value *script_apply(tn_builder *builder, const tn_value *x, const char *script);

/* From this call on, rules that undo each other fail the test. script_compile calls it. */
void script_refuse_cycles(void);

tn_executable *script_compile(const tn_model *model, const char *disabled_passes);

/* The operators of the compiled graph and its subgraphs, in order, as in "Conv Add". */
const char *script_operators(const tn_executable *executable);

typedef struct script_row {
    const char *script;
    /* What is left after all passes. NULL for a near miss, which the pass must not change. */
    const char *operators;
    double tolerance; /* 0 means 1e-5 */
} script_row;

/* Also checks that the results are those without any pass, and that it was this pass's doing. */
void script_check(const char *pass, const script_row *row);

/* A test that checks each row of the table called `pass`. */
#define SCRIPT_TEST(pass)                                                                          \
    START_TEST(pass##_rows) {                                                                      \
        script_check(#pass, &pass[_i]);                                                            \
    }                                                                                              \
    END_TEST
#define SCRIPT_ADD(pass) tcase_add_loop_test(tests, pass##_rows, 0, TN_LENGTH(pass))

#endif
