/* A copy from one strided view to another. */

KERNEL {
    global const tn_cl_move *p = ARGUMENTS(tn_cl_move);
    FOR_EACH_OUTPUT(index, p->nest.size) {
        const int4 at = locate(&p->nest, index);
        copy_element(OUTPUT(char), p->output_start + at.s0, INPUT(char, a), p->input_start + at.s1,
                     p->element_size);
    }
}
