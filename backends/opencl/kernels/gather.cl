/* Gather. An index out of range is a fault, and picks nothing. */

KERNEL {
    global const tn_cl_gather *p = ARGUMENTS(tn_cl_gather);
    FOR_EACH_OUTPUT(index, p->size) {
        const int run = index / p->inner;
        const long given = load_integer(p->index_type, INPUT(char, b), run % p->picks);
        if (given < -p->length || given >= p->length) {
            report_fault(fault, launch, given);
            continue;
        }
        const int row = run / p->picks * p->length + (given < 0 ? given + p->length : given);
        copy_element(OUTPUT(char), index, INPUT(char, a), row * p->inner + index % p->inner,
                     p->element_size);
    }
}
