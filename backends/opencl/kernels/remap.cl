/* A copy in which each axis has a table of where its outputs come from: Pad and nearest Resize. */

KERNEL {
    global const tn_cl_map *p = ARGUMENTS(tn_cl_map);
    global const int *entries = (global const int *)(p + 1);
    FOR_EACH_OUTPUT(index, p->size) {
        int source = 0;
        bool inside = true;
        for (int i = p->rank - 1, rest = index; i >= 0; rest /= p->axes[i--].length) {
            const int entry = entries[p->axes[i].first_entry + rest % p->axes[i].length];
            inside &= entry >= 0;
            source += max(entry, 0) * p->axes[i].input_stride;
        }
        if (inside)
            copy_element(OUTPUT(char), index, INPUT(char, a), source, p->element_size);
        else if (p->has_filler)
            copy_element(OUTPUT(char), index, INPUT(char, b), 0, p->element_size);
        else
            for (int i = 0; i < p->element_size; i++)
                OUTPUT(char)[(long)index * p->element_size + i] = (long)p->zero_point >> (8 * i);
    }
}
