/* Reduce. */

element finish(global const tn_cl_reduce *p, total result) {
#ifdef QUANTIZED
    format output = &p->average.output;
    if (p->fold != TN_CL_FOLD_SUM && p->folded.size == 0)
        return p->fold == TN_CL_FOLD_MAX ? output->min : output->max;
    if (p->fold != TN_CL_FOLD_SUM)
        return average_pool(&p->average, result, 1);
    if (p->divisor > 0 && (output->half_even || result != (int)result))
        return average_through_reals(&p->average, result, p->divisor);
    return store_steps(output, rescale(result, p->multiplier, p->shift));
#else
    return divide(result, p->divisor);
#endif
}

KERNEL {
    local total shared[TN_CL_GROUP];
    global const tn_cl_reduce *p = ARGUMENTS(tn_cl_reduce);
    const int index = get_global_id(0) / p->lanes, lane = get_local_id(0) % p->lanes;
    total own = fold_start(p->fold);
    if (index < p->kept.size) {
        global const element *x = INPUT(element, a) + locate(&p->kept, index).s0;
        for (int i = lane; i < p->folded.size; i += p->lanes)
            own = fold(p->fold, own, number_of(x[locate(&p->folded, i).s0], &p->average.input));
    }
    const total result = fold_lanes(p->fold, own, p->lanes, shared);
    if (index < p->kept.size && lane == 0)
        OUTPUT(element)[index] = finish(p, result);
}
