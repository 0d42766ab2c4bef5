/* Resize of f32: a weighted sum over a span of each axis. */

KERNEL {
    global const tn_cl_map *p = ARGUMENTS(tn_cl_map);
    FOR_EACH_OUTPUT(index, p->size) {
        global const int *spans[TN_CL_RANK]; /* those of more than one input */
        int strides[TN_CL_RANK];
        int span_count = 0, taps = 1, first = 0;
        for (int i = p->rank - 1, rest = index; i >= 0; rest /= p->axes[i--].length) {
            global const tn_cl_mapped_axis *axis = &p->axes[i];
            global const int *span = (global const int *)(p + 1) + axis->first_entry +
                                     rest % axis->length * axis->entry_length;
            first += span[0] * axis->input_stride;
            taps *= span[1];
            if (span[1] > 1 || as_float(span[2]) != 1) {
                spans[span_count] = span;
                strides[span_count++] = axis->input_stride;
            }
        }
        float sum = 0;
        for (int tap = 0; tap < taps; tap++) {
            int source = first;
            float weight = 1;
            for (int i = 0, rest = tap; i < span_count; rest /= spans[i++][1]) {
                source += rest % spans[i][1] * strides[i];
                weight *= as_float(spans[i][2 + rest % spans[i][1]]);
            }
            sum += weight * INPUT(float, a)[source];
        }
        OUTPUT(float)[index] = taps > 0 ? sum : p->outside;
    }
}
