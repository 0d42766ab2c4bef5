/* Fourier transforms in f64, by Stockham's algorithm, which leaves the bins in order. */
#ifndef TENON_CPU_KERNELS_FFT_H
#define TENON_CPU_KERNELS_FFT_H

#include "cpu/kernels/sizes.h"

enum {
    TN_CPU_LARGEST_RADIX = 31
};

/* Complex numbers, as two arrays. */
typedef struct tn_cpu_complexes {
    double *real, *imaginary;
} tn_cpu_complexes;

/* Turns `width` interleaved transforms of length radix * groups into radix * width of length
 * `groups`. The radix is 2, 4 or odd. */
typedef struct tn_cpu_fft_pass {
    size_t radix, groups, width;
    tn_cpu_complexes roots; /* element k * root_step is e^(-2 pi i k / (radix * groups)) */
    size_t root_step;
} tn_cpu_fft_pass;

typedef struct tn_cpu_fft_kernels {
    void (*pass)(const tn_cpu_fft_pass *pass, tn_cpu_complexes to, tn_cpu_complexes from);
    /* Multiplies each of `count` runs of `width` numbers by a factor of its own. */
    void (*multiply)(tn_cpu_complexes numbers, tn_cpu_complexes factors, size_t count,
                     size_t width);
} tn_cpu_fft_kernels;

#endif
