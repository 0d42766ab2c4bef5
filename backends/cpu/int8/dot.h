/* On Arm, the products of narrow.h go to the tiles of dot_tiles.h, in place of being cut. */
#ifndef TENON_CPU_INT8_DOT_H
#define TENON_CPU_INT8_DOT_H

#include "cpu/int8/dot_tiles.h"
#include "cpu/int8/narrow.h"

#define tn_cpu_dot_arrange TN_ISA(tn_cpu_dot_arrange)
#define tn_cpu_dot_scratch TN_ISA(tn_cpu_dot_scratch)
#define tn_cpu_dot_multiply TN_ISA(tn_cpu_dot_multiply)

/* The functions below are compiled only where this is true. */
#ifdef TN_CPU_NEON
#define TN_CPU_DOTS true
#else
#define TN_CPU_DOTS false
#endif

/* Whether bytes are multiplied so much faster than 16-bit steps that quads always pay. */
static inline bool tn_cpu_has_native_dots(const tn_cpu_compiler *compiler) {
    return TN_CPU_DOTS && compiler->dot_tiles->is_native;
}

/* The last step in compiling a layer whose weights are in quads. */
void tn_cpu_dot_arrange(const tn_cpu_compiler *compiler, tn_cpu_int8_layer *layer);

size_t tn_cpu_dot_scratch(size_t rows, size_t quads);

/* As tn_cpu_narrow_multiply. */
void tn_cpu_dot_multiply(const tn_cpu_narrow *n, const uint8_t *rows, tn_cpu_span pixels,
                         tn_cpu_span panels, void *scratch);

#endif
