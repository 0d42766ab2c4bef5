/* Reading the block types. They differ in where their bits lie, but every run of 32 elements comes
 * down to one form:
 *
 *     real = factor * multiplier * (code - zero) + offset_factor * offset_multiplier
 *
 * where each half of the run may have multipliers of its own. */
#ifndef TENON_COMMON_BLOCKS_H
#define TENON_COMMON_BLOCKS_H

#include "tenon/base.h"

enum {
    TN_RUN_LENGTH = 32,
    TN_HALF_RUN = TN_RUN_LENGTH / 2,
};

typedef struct tn_coded_run {
    uint8_t codes[TN_RUN_LENGTH];
    uint16_t factor, offset_factor; /* f16 */
    int8_t multipliers[2], offset_multipliers[2];
} tn_coded_run;

/* What holds for every run of a type. */
typedef struct tn_block_format {
    uint8_t bits, zero;
    bool has_levels;      /* code - zero is tn_block_levels[code] instead */
    bool has_offsets;     /* else they are 0 */
    bool has_multipliers; /* else they are 1 */
    bool has_halves;      /* else the first multipliers serve the whole run */
} tn_block_format;

/* The uneven steps of IQ4_NL. */
extern const int8_t tn_block_levels[16];

const tn_block_format *tn_block_format_of(tn_dtype block_type);

/* Reads elements 32 * index and on of `data`, which need not be aligned. */
void tn_coded_run_read(tn_dtype block_type, const void *data, size_t index, tn_coded_run *run);

void tn_coded_run_decode(const tn_block_format *format, const tn_coded_run *run,
                         float reals[TN_RUN_LENGTH]);

#endif
