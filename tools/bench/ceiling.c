/* Prints the GMAC/s that one core reaches in loops that never leave its registers: for f32, and for
 * the fastest 8-bit products that cannot saturate. compare.py compiles this for the machine at
 * hand. It prints zeros for a processor that it has no loop for. */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <time.h>

#if defined(__AVX2__) && defined(__FMA__)

#ifdef __AVX512BW__
typedef float vector __attribute__((vector_size(64)));
#else
typedef float vector __attribute__((vector_size(32)));
#endif

enum {
    LANES = sizeof(vector) / sizeof(float),
    SUMS = 12, /* independent, to hide the latency */
    TRIPS = 200000,
};

#define FLOAT_STEP "vfmadd231ps %2, %2, %0"
#if defined(__AVX512VNNI__)
#define INTEGER_STEP "vpdpbusd %2, %2, %0"
#define INTEGER_PRODUCTS 4
#elif defined(__AVXVNNI__)
#define INTEGER_STEP "%{vex%} vpdpbusd %2, %2, %0"
#define INTEGER_PRODUCTS 4
#else
#define INTEGER_STEP "vpmaddwd %2, %2, %1; vpaddd %1, %0, %0"
#define INTEGER_PRODUCTS 2
#endif

#define DEFINE_LOOP(name, step)                                                                    \
    static void name(void) {                                                                       \
        vector sums[SUMS] = {0}, operand = {0}, product;                                           \
        __asm__("" : "+v"(operand));                                                               \
        for (int trip = 0; trip < TRIPS; trip++) {                                                 \
            _Pragma("GCC unroll 12") for (int i = 0; i < SUMS; i++) {                              \
                __asm__ volatile(step : "+x"(sums[i]), "=&x"(product) : "x"(operand));             \
            }                                                                                      \
        }                                                                                          \
    }
DEFINE_LOOP(float_loop, FLOAT_STEP)
DEFINE_LOOP(integer_loop, INTEGER_STEP)

static double best_rate(void (*loop)(void), double products) {
    double best = 0;
    for (int attempt = 0; attempt < 100; attempt++) {
        struct timespec start, end;
        clock_gettime(CLOCK_MONOTONIC, &start);
        loop();
        clock_gettime(CLOCK_MONOTONIC, &end);
        const double nanoseconds =
            (double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec);
        const double rate = products * LANES * SUMS * TRIPS / nanoseconds;
        best = rate > best ? rate : best;
    }
    return best;
}

int main(void) {
    printf("%.1f %.1f\n", best_rate(float_loop, 1), best_rate(integer_loop, INTEGER_PRODUCTS));
    return 0;
}

#else

int main(void) {
    puts("0 0");
    return 0;
}

#endif
