/* Cast, Select, and the arithmetic on integers that positions need. */

long combine(int formula, long a, long b) {
    switch (formula) {
    case TN_CL_PLAIN_ADD:
        return (ulong)a + (ulong)b;
    case TN_CL_PLAIN_SUB:
        return (ulong)a - (ulong)b;
    case TN_CL_PLAIN_MUL:
        return (ulong)a * (ulong)b;
    case TN_CL_PLAIN_MAX:
        return max(a, b);
    case TN_CL_PLAIN_MIN:
        return min(a, b);
    }
    return a;
}

KERNEL {
    global const tn_cl_plain *p = ARGUMENTS(tn_cl_plain);
    FOR_EACH_OUTPUT(index, p->nest.size) {
        const int4 at = locate(&p->nest, index);
        if (p->formula == TN_CL_PLAIN_SELECT) {
            const bool first = INPUT(char, a)[at.s1];
            copy_element(OUTPUT(char), index, first ? INPUT(char, b) : INPUT(char, c),
                         first ? at.s2 : at.s3, p->element_size);
        } else if (p->output_type < TN_CL_BOOL) {
            store_real(p->output_type, OUTPUT(char), index,
                       load_real(p->input_type, INPUT(char, a), at.s1));
        } else {
            const long result =
                combine(p->formula, load_integer(p->input_type, INPUT(char, a), at.s1),
                        load_integer(p->input_type, INPUT(char, b), at.s2));
            if (p->output_type == TN_CL_I64)
                OUTPUT(long)[index] = result;
            else
                OUTPUT(uint)[index] = (ulong)result;
        }
    }
}
