/* Loops that never leave their registers, for web_engines.js to time: for f32, and for the fastest
 * 8-bit products that SIMD128 has. Each trip is MULTIPLIES instructions, on as many sums. */
#include <wasm_simd128.h>

enum {
    MULTIPLIES = 12 /* enough to hide the latency */
};

/* The engine compiles this again, and would lift constant products out of the loop. So each sum
 * is a factor too. They are all zeros. */
#define DEFINE_LOOP(name, add, multiply)                                                           \
    __attribute__((export_name(#name))) int name(int trips, v128_t *sums) {                        \
        v128_t own[MULTIPLIES], factor = sums[MULTIPLIES];                                         \
        for (int i = 0; i < MULTIPLIES; i++)                                                       \
            own[i] = sums[i];                                                                      \
        for (int trip = 0; trip < trips; trip++)                                                   \
            for (int i = 0; i < MULTIPLIES; i++)                                                   \
                own[i] = add(own[i], multiply(own[i], factor));                                    \
        for (int i = 0; i < MULTIPLIES; i++)                                                       \
            sums[i] = own[i];                                                                      \
        return MULTIPLIES;                                                                         \
    }
DEFINE_LOOP(f32, wasm_f32x4_add, wasm_f32x4_mul)
DEFINE_LOOP(int8, wasm_i32x4_add, wasm_i32x4_dot_i16x8)
