/* The thin vector layer. Kernels are written once over it, at any width, and compiled for each
 * instruction set. The build gives the set's name in TN_CPU_ISA, its width in TN_VECTOR_BYTES, and
 * its headers in TN_CPU_FLOAT_LAYER and TN_CPU_INTEGER_LAYER.
 *
 * The types are the compiler's vectors, so C's operators work lane by lane, a comparison gives a
 * vi32 of 0 or -1, and a cast between two of them keeps the bits. What C cannot spell comes from
 * the instruction set's own header; baseline.h describes those functions. */
#ifndef TENON_CPU_KERNELS_PORTABLE_VECTOR_H
#define TENON_CPU_KERNELS_PORTABLE_VECTOR_H

#include "cpu/kernels/sizes.h"
#include "tenon/half.h"

/* Gives the name of a kernel table, or of a tile, its instruction set's suffix. */
#define TN_ISA(name) TN_ISA_EXPAND(name, TN_CPU_ISA)
#define TN_ISA_EXPAND(name, isa) TN_ISA_JOIN(name, isa)
#define TN_ISA_JOIN(name, isa) name##_##isa

/* A kernel's template is a TN_INLINE function, called with constant tile sizes. TN_UNROLL before
 * each loop over the tile lets its arrays live in registers. */
#define TN_NOINLINE __attribute__((noinline))
/* With a check on every access, or emulated, the expanded kernels would take minutes to compile. */
#if defined __SANITIZE_ADDRESS__ || defined TN_CPU_EMULATED
#define TN_INLINE static inline
#else
#define TN_INLINE static inline __attribute__((always_inline))
#endif
#if defined __SANITIZE_ADDRESS__ || defined TN_CPU_EMULATED
#define TN_UNROLL
#elif defined(__clang__)
#define TN_UNROLL _Pragma("clang loop unroll(full)")
#else
#define TN_UNROLL _Pragma("GCC unroll 32")
#endif

/* Hides where a pointer came from. Stepping it then costs one register, where the compiler would
 * work out every address ahead and spill them. */
#define TN_OPAQUE(pointer) __asm__("" : "+r"(pointer))

/* Keeps a loaded vector in a register, where the compiler would load it again for each use. */
#if defined __x86_64__ && !defined TN_CPU_EMULATED
#define TN_IN_REGISTER(vector) __asm__("" : "+v"(vector))
#else
#define TN_IN_REGISTER(vector) (void)(vector)
#endif

#define TN_LANES ((size_t)TN_VECTOR_BYTES / 4) /* of 32 bits */

typedef float vf32 __attribute__((vector_size(TN_VECTOR_BYTES)));
typedef double vf64 __attribute__((vector_size(TN_VECTOR_BYTES)));
typedef int32_t vi32 __attribute__((vector_size(TN_VECTOR_BYTES)));
typedef uint32_t vu32 __attribute__((vector_size(TN_VECTOR_BYTES)));

/* No load or store needs any alignment. */
TN_INLINE vf32 vf32_load(const void *from) {
    vf32 v;
    memcpy(&v, from, sizeof v);
    return v;
}

/* Unlike memcpy, this store is known to leave the pointers and sizes of a kernel alone. */
TN_INLINE void vf32_store(float *to, vf32 v) {
    typedef float loose __attribute__((vector_size(TN_VECTOR_BYTES), aligned(1)));
    *(loose *)to = v;
}

#include TN_CPU_FLOAT_LAYER

TN_INLINE vf32 vf32_zero(void) {
    return vf32_splat(0);
}

/* For the end of a run: `count` elements are left, which may be more than a vector holds. */
TN_INLINE vf32 vf32_load_upto(const void *from, size_t count) {
    return count >= TN_LANES ? vf32_load(from) : vf32_load_part(from, count);
}

TN_INLINE void vf32_store_upto(float *to, vf32 v, size_t count) {
    if (count >= TN_LANES)
        vf32_store(to, v);
    else
        vf32_store_part(to, v, count);
}

/* Keeps a NaN in x. */
TN_INLINE vf32 vf32_clamp(vf32 x, vf32 low, vf32 high) {
    return vf32_at_most(vf32_at_least(x, low), high);
}

/* These keep a NaN on either side. A set may have quicker ones of its own. */
#ifndef TN_HAS_OWN_EXTREMES
TN_INLINE vf32 vf32_max(vf32 a, vf32 b) {
    return (vf32)((vi32)vf32_at_least(a, b) | vf32_is_nan(b));
}

TN_INLINE vf32 vf32_min(vf32 a, vf32 b) {
    return (vf32)((vi32)vf32_at_most(a, b) | vf32_is_nan(b));
}
#endif

TN_INLINE vf32 vf32_abs(vf32 x) {
    return (vf32)((vu32)x & 0x7fffffffU);
}

TN_INLINE vf32 vf32_copy_sign(vf32 magnitude, vf32 sign) {
    return (vf32)((vu32)vf32_abs(magnitude) | ((vu32)sign & 0x80000000U));
}

TN_INLINE vf32 vf32_from_i32(vi32 v) {
    return __builtin_convertvector(v, vf32);
}

#endif
