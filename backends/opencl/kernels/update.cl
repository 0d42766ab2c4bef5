/* The operators that change part of a value. Nothing is changed once the run has a fault, since
 * the value may be state that outlives it. */

typedef global const tn_cl_update *layout;

/* As common/cache.c does it. */
void narrow_block(global char *block, global const float *from) {
    float largest = 0;
    for (int i = 0; i < CACHE_BLOCK; i++)
        largest = larger(largest, fabs(from[i]));
    const float scale = divide(largest, 127), inverse = divide(1, scale);
    vstore_half_rte(scale, 0, (global half *)block);
    const bool has_steps = *(global const ushort *)block != 0 && isfinite(scale);
    for (int i = 0; i < CACHE_BLOCK; i++)
        block[2 + i] = has_steps ? (int)(from[i] * inverse + copysign(0.5f, from[i])) : 0;
}

void put_unit(layout p, global char *y, int to, global const char *x, int from) {
    global const float *reals = (global const float *)x;
    if (p->unit)
        copy_element(y, to, x, from, p->unit);
    else if (p->type == TN_CL_Q8_0)
        narrow_block(y + to * CACHE_BLOCK_BYTES, reals + from * CACHE_BLOCK);
    else if (p->type == TN_CL_I8)
        y[to] = (int)rint(fmin(fmax(reals[from], -128), 127));
    else
        store_real(p->type, y, to, reals[from]);
}

void keep_unit(layout p, global char *y, int index, global const char *x) {
    const int length = p->steps * p->width, place = index % length;
    if (place < p->kept)
        copy_element(y, index, x, index / length * p->kept + place, p->unit);
    else
        for (int i = 0; i < p->unit; i++)
            y[(long)index * p->unit + i] = 0;
}

KERNEL {
    layout p = ARGUMENTS(tn_cl_update);
    global const char *starts = INPUT(char, c);
    if (p->kind == TN_CL_KEEP) {
        FOR_EACH_OUTPUT(index, p->size) {
            keep_unit(p, OUTPUT(char), index, INPUT(char, a));
        }
        return;
    }
    int corner = 0;
    for (int i = 0; i < p->start_count; i++) {
        const long start = load_integer(p->index_type, starts, i);
        if (p->kind == TN_CL_PATCH) {
            corner += clamp(start, 0L, (long)p->room[i]) * p->strides[i];
        } else if (start < 0 || start > p->steps - p->new_steps) {
            report_fault(fault, launch, start);
            return;
        }
    }
    if (fault->launch)
        return;
    FOR_EACH_OUTPUT(index, p->size) {
        int to;
        if (p->kind == TN_CL_PATCH) {
            to = corner + locate(&p->nest, index).s0;
        } else {
            const int added = p->new_steps * p->width, line = index / added;
            const int start = load_integer(p->index_type, starts, line / p->lines_per_start);
            to = (line * p->steps + start) * p->width + index % added;
        }
        put_unit(p, OUTPUT(char), to, INPUT(char, b), index);
    }
}
