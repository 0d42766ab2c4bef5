/* What each element-wise operator does to single numbers. */
#ifndef TENON_INTERPRETER_TENSOR_FORMULAS_H
#define TENON_INTERPRETER_TENSOR_FORMULAS_H

#include "interpreter/tensor/numbers.h"

typedef tn_number tn_scalar_fn(tn_number a, tn_number b);

typedef struct tn_formula {
    tn_scalar_fn *on[TN_CLASS_COUNT]; /* NULL for a class that the operator does not take */
    double (*math)(double);           /* instead of on[TN_CLASS_REAL] */
    uint8_t outcomes; /* of a comparison: its functions give one bit, and these bits mean true */
    bool divides;     /* an integer b must not be 0 */
} tn_formula;

/* For an operator from Abs to GreaterEqual. Relu and Clip are Max and Min with their bounds, and
 * have no formula of their own. */
const tn_formula *tn_formula_of(tn_op op);

/* The function of an operator with two inputs. */
static inline tn_scalar_fn *tn_scalar_function(tn_op op, tn_dtype dtype) {
    return tn_formula_of(op)->on[tn_class_of(dtype)];
}

/* FloorDiv for types narrower than f64, whose quotient is rounded before its floor is taken. */
extern const tn_formula tn_narrow_floor_div;

#endif
