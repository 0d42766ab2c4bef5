/* Any function of one or two bytes, from a table of its results. */

KERNEL {
    global const tn_cl_lookup *p = ARGUMENTS(tn_cl_lookup);
    FOR_EACH_OUTPUT(index, p->nest.size) {
        const int4 at = locate(&p->nest, index);
        const int entry = INPUT(uchar, a)[at.s1] + (p->has_b ? 256 * INPUT(uchar, b)[at.s2] : 0);
        copy_element(OUTPUT(char), p->output_start + at.s0, TABLE(char), p->table_start + entry,
                     p->entry_size);
    }
}
