#include "cpu/kernels/fft.h"

#include "cpu/kernels/portable/doubles.h"

typedef struct complexes {
    vf64 real, imaginary;
} complexes;

TN_INLINE complexes load(tn_cpu_complexes from, size_t at, size_t count) {
    return (complexes){.real = vf64_load_upto(from.real + at, count),
                       .imaginary = vf64_load_upto(from.imaginary + at, count)};
}

TN_INLINE void store(tn_cpu_complexes to, size_t at, complexes z, size_t count) {
    vf64_store_upto(to.real + at, z.real, count);
    vf64_store_upto(to.imaginary + at, z.imaginary, count);
}

TN_INLINE complexes splat(tn_cpu_complexes from, size_t at) {
    return (complexes){.real = vf64_splat(from.real[at]),
                       .imaginary = vf64_splat(from.imaginary[at])};
}

TN_INLINE complexes plus(complexes a, complexes b) {
    return (complexes){.real = a.real + b.real, .imaginary = a.imaginary + b.imaginary};
}

TN_INLINE complexes minus(complexes a, complexes b) {
    return (complexes){.real = a.real - b.real, .imaginary = a.imaginary - b.imaginary};
}

TN_INLINE complexes times(complexes a, complexes b) {
    return (complexes){.real = a.real * b.real - a.imaginary * b.imaginary,
                       .imaginary = a.real * b.imaginary + a.imaginary * b.real};
}

TN_INLINE complexes times_real(complexes a, double b) {
    return (complexes){.real = a.real * b, .imaginary = a.imaginary * b};
}

TN_INLINE complexes times_i(complexes a) {
    return (complexes){.real = -a.imaginary, .imaginary = a.real};
}

/* The transform of an odd number of terms. Bins j and radix - j share their products. */
TN_INLINE void odd_butterfly(const tn_cpu_fft_pass *p, size_t radix, complexes *z) {
    complexes sums[TN_CPU_LARGEST_RADIX / 2 + 1], differences[TN_CPU_LARGEST_RADIX / 2 + 1];
    const complexes first = z[0];
    for (size_t k = 1; 2 * k < radix; k++) {
        sums[k] = plus(z[k], z[radix - k]);
        differences[k] = minus(z[k], z[radix - k]);
        z[0] = plus(z[0], sums[k]);
    }
    for (size_t j = 1; 2 * j < radix; j++) {
        complexes even = first, odd = {0};
        for (size_t k = 1, turn = j; 2 * k < radix; k++) {
            const size_t root = turn * p->groups * p->root_step;
            even = plus(even, times_real(sums[k], p->roots.real[root]));
            odd = plus(odd, times_real(differences[k], p->roots.imaginary[root]));
            turn += turn + j < radix ? j : j - radix;
        }
        z[j] = plus(even, times_i(odd));
        z[radix - j] = minus(even, times_i(odd));
    }
}

/* `count` columns of one group, from `column` on. */
TN_INLINE void butterfly(const tn_cpu_fft_pass *p, size_t fixed, tn_cpu_complexes to,
                         tn_cpu_complexes from, size_t group, size_t column, size_t count) {
    const size_t in = group * p->width + column, in_step = p->groups * p->width;
    const size_t radix = fixed ? fixed : p->radix, out = group * radix * p->width + column;
    const size_t root = group * p->root_step;
    if (!fixed) {
        complexes z[TN_CPU_LARGEST_RADIX];
        z[0] = load(from, in, count);
        for (size_t k = 1; k < radix; k++)
            z[k] = load(from, in + k * in_step, count);
        odd_butterfly(p, radix, z);
        for (size_t j = 0; j < radix; j++)
            store(to, out + j * p->width, j ? times(z[j], splat(p->roots, j * root)) : z[0], count);
        return;
    }
    const complexes a = load(from, in, count), c = load(from, in + radix / 2 * in_step, count);
    complexes z[4] = {plus(a, c), minus(a, c)};
    if (radix == 4) {
        const complexes b = load(from, in + in_step, count),
                        d = load(from, in + 3 * in_step, count);
        const complexes sum = plus(b, d), turned = times_i(minus(b, d));
        z[2] = minus(z[0], sum);
        z[3] = plus(z[1], turned);
        z[0] = plus(z[0], sum);
        z[1] = minus(z[1], turned);
    }
    TN_UNROLL
    for (size_t j = 0; j < radix; j++)
        store(to, out + j * p->width, j ? times(z[j], splat(p->roots, j * root)) : z[0], count);
}

/* `fixed` is the radix, or 0 if that is odd. */
TN_INLINE void pass_as(const tn_cpu_fft_pass *p, size_t fixed, tn_cpu_complexes to,
                       tn_cpu_complexes from, bool whole) {
    for (size_t group = 0; group < p->groups; group++)
        for (size_t i = 0; i < p->width; i += TN_DOUBLE_LANES)
            butterfly(p, fixed, to, from, group, i, whole ? TN_DOUBLE_LANES : p->width - i);
}

static void pass(const tn_cpu_fft_pass *given, tn_cpu_complexes to, tn_cpu_complexes from) {
    const tn_cpu_fft_pass p = *given;
    if (p.radix == 4 && p.width % TN_DOUBLE_LANES == 0)
        pass_as(&p, 4, to, from, true);
    else if (p.radix == 4)
        pass_as(&p, 4, to, from, false);
    else if (p.radix == 2)
        pass_as(&p, 2, to, from, false);
    else
        pass_as(&p, 0, to, from, false);
}

static void multiply(tn_cpu_complexes numbers, tn_cpu_complexes factors, size_t count,
                     size_t width) {
    const size_t runs = width == 1 ? 1 : count, length = width == 1 ? count : width;
    for (size_t run = 0; run < runs; run++) {
        for (size_t i = 0; i < length; i += TN_DOUBLE_LANES) {
            const size_t at = run * length + i, left = length - i;
            const complexes factor = width == 1 ? load(factors, i, left) : splat(factors, run);
            store(numbers, at, times(load(numbers, at, left), factor), left);
        }
    }
}

const tn_cpu_fft_kernels TN_ISA(tn_cpu_fft) = {.pass = pass, .multiply = multiply};
