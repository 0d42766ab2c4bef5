/* Max and average Pool. */

int taps_within(global const tn_cl_window_axis *axis, int distance) {
    return distance <= 0 ? 0 : min((distance - 1) / axis->dilation + 1, axis->taps);
}

element finish(global const tn_cl_pool *p, total result, long count) {
#ifdef QUANTIZED
    format input = &p->average.input;
    return p->takes_max
               ? average_pool(&p->average, max(result, (long)input->min - input->zero_point), 1)
               : average_pool(&p->average, result, count);
#else
    result = p->takes_max || count == 0 ? result : divide(result, count);
    return bounded(result, p->average.output.real_min, p->average.output.real_max);
#endif
}

KERNEL {
    global const tn_cl_pool *p = ARGUMENTS(tn_cl_pool);
    const int kind = p->takes_max ? TN_CL_FOLD_MAX : TN_CL_FOLD_SUM;
    FOR_EACH_OUTPUT(index, p->size) {
        int counts[TN_CL_SPATIAL], steps[TN_CL_SPATIAL];
        int first = index % p->channels, rest = index / p->channels, stride = p->channels;
        long divisor = 1;
        for (int i = TN_CL_SPATIAL - 1; i >= 0; i--) {
            global const tn_cl_window_axis *axis = &p->window[i];
            const int start = rest % axis->output * axis->stride - axis->before;
            const int skipped = taps_within(axis, -start);
            counts[i] = taps_within(axis, axis->input - start) - skipped;
            steps[i] = counts[i] > 1 ? axis->dilation * stride : 0;
            first += counts[i] > 0 ? (start + skipped * axis->dilation) * stride : 0;
            divisor *=
                p->count_pads ? taps_within(axis, axis->input + axis->after - start) : counts[i];
            rest /= axis->output;
            stride *= axis->input;
        }
        global const element *x = INPUT(element, a) + rest * stride + first;
        total result = fold_start(kind);
        for (int i = 0; i < counts[0]; i++)
            for (int j = 0; j < counts[1]; j++)
                for (int k = 0; k < counts[2]; k++)
                    result = fold(kind, result,
                                  number_of(x[i * steps[0] + j * steps[1] + k * steps[2]],
                                            &p->average.input));
        OUTPUT(element)[index] = finish(p, result, divisor);
    }
}
