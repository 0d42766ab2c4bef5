/* Element-wise operators on f32. */

float sigmoid(float x) {
    const float small = exp(-fabs(x));
    return (x < 0 ? small : 1) / (1 + small);
}

float gelu_gate(float x, bool approximate) {
    return approximate ? sigmoid(1.5957691f * (x + 0.044715f * x * x * x))
                       : erfc(-x * M_SQRT1_2_F) / 2;
}

#define FORMULA_CASE(NAME, expression)                                                             \
    case TN_CL_##NAME:                                                                             \
        return expression;

float evaluate(int formula, float a, float b, float alpha, float beta) {
    switch (formula) { FORMULAS(FORMULA_CASE) }
    return a;
}

KERNEL {
    global const tn_cl_formula *p = ARGUMENTS(tn_cl_formula);
    FOR_EACH_OUTPUT(index, p->nest.size) {
        const int4 at = locate(&p->nest, index);
        const float result =
            evaluate(p->formula, INPUT(float, a)[at.s1], INPUT(float, b)[at.s2], p->alpha, p->beta);
        OUTPUT(float)[index] = bounded(result, p->output.real_min, p->output.real_max);
    }
}
