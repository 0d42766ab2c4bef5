/* From f32 to 8 bits. */

KERNEL {
    global const tn_cl_quantize *p = ARGUMENTS(tn_cl_quantize);
    FOR_EACH_OUTPUT(index, p->size) {
        const float steps = divide(INPUT(float, a)[index], p->output.scale);
        OUTPUT(uchar)[index] = round_steps(&p->output, steps);
    }
}
