/* Lays weights out for the tile kernels, and keeps them as small as they came.
 *
 * Output channels go in panels of TN_PANEL. A panel holds, for each pair of neighbouring inputs,
 * both weights of its first channel, then both of its second, and so on. */
#ifndef TENON_CPU_INT8_PACK_H
#define TENON_CPU_INT8_PACK_H

#include "cpu/engine/operator.h"
#include "cpu/kernels/portable/integers.h"

#define tn_cpu_weights_plan TN_ISA(tn_cpu_weights_plan)
#define tn_cpu_weights_pack TN_ISA(tn_cpu_weights_pack)
#define tn_cpu_weights_pack_constant TN_ISA(tn_cpu_weights_pack_constant)

typedef enum tn_cpu_weight_form {
    TN_CPU_WEIGHTS_BYTES,
    TN_CPU_WEIGHTS_OFFSET,  /* bytes, less the zero points that the panel starts with */
    TN_CPU_WEIGHTS_NIBBLES, /* each byte serves both vectors of sums; its low half the first */
    TN_CPU_WEIGHTS_QUADS,   /* bytes, two pairs at a time, with all the taps as one run */
    TN_CPU_WEIGHTS_WORDS,   /* 16 bits each; only ever in scratch memory */
} tn_cpu_weight_form;

/* Where the weights are before they are packed. */
typedef struct tn_cpu_weight_source {
    tn_dtype dtype;
    const void *data;
    size_t first; /* the index of the first weight */
    tn_filter filter;
    size_t run_taps;           /* so many taps' inputs lie end to end, and can share pairs */
    const uint32_t *tap_order; /* NULL for the filter's own */
    bool prefers_quads;        /* which only bytes with no zero point can have */
    /* The zero points repeat if there are fewer than channels. */
    tn_quantization zero_points;
} tn_cpu_weight_source;

typedef struct tn_cpu_int8_weights {
    tn_cpu_weight_form form;
    const int8_t *data;
    size_t groups, columns, group_panels; /* the last two count within one group */
    size_t pairs, run_pairs;              /* in a panel, and in each run of taps */
    size_t panel_bytes;
} tn_cpu_int8_weights;

static inline size_t tn_cpu_pair_bytes(tn_cpu_weight_form form) {
    return form == TN_CPU_WEIGHTS_NIBBLES ? TN_PANEL
           : form == TN_CPU_WEIGHTS_WORDS ? 4 * TN_PANEL
                                          : 2 * TN_PANEL;
}

static inline size_t tn_cpu_header_bytes(tn_cpu_weight_form form) {
    return form == TN_CPU_WEIGHTS_OFFSET ? 2 * TN_PANEL * sizeof(int16_t) : 0;
}

static inline size_t tn_cpu_panel_count(const tn_cpu_int8_weights *weights) {
    return weights->groups * weights->group_panels;
}

/* The weights of one pair of inputs, for vector 0 or 1 of the sums. */
TN_INLINE vi16 vi16_load_weights(tn_cpu_weight_form form, const int8_t *panel, const int8_t *pair,
                                 size_t vector) {
    if (form == TN_CPU_WEIGHTS_WORDS)
        return vi16_load(pair + vector * TN_VECTOR_BYTES);
    if (form == TN_CPU_WEIGHTS_NIBBLES)
        return vector ? vi16_load_i8(pair) >> 4 : (vi16)((vu16)vi16_load_i8(pair) << 12) >> 12;
    const vi16 bytes = vi16_load_i8(pair + vector * TN_PANEL);
    return form == TN_CPU_WEIGHTS_OFFSET ? bytes - vi16_load(panel + vector * TN_VECTOR_BYTES)
                                         : bytes;
}

/* All but `data`. Reads no weights, and no zero points if `zero_points_known` is false. */
tn_cpu_int8_weights tn_cpu_weights_plan(const tn_cpu_weight_source *source, bool zero_points_known);

void tn_cpu_weights_pack(const tn_cpu_int8_weights *weights, const tn_cpu_weight_source *source,
                         size_t panel, int8_t *to);

/* Does both, into memory of the program's. */
tn_status tn_cpu_weights_pack_constant(tn_cpu_compiler *compiler, tn_cpu_int8_weights *weights,
                                       const tn_cpu_weight_source *source);

#endif
