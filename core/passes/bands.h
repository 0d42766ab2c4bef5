/* Masks in which each query sees one run of keys, as causal masks and sliding windows are. */
#ifndef TENON_PASSES_BANDS_H
#define TENON_PASSES_BANDS_H

#include "passes/rewriter.h"

/* A matrix that has one number in each row from its start up to its end, and another elsewhere. */
typedef struct tn_band {
    tn_value *starts, *ends; /* as BandedAttention takes them; either may be NULL */
    tn_value *zeros;         /* f32, as many as the matrix has columns */
    double inside, outside;
    const tn_value *keys; /* the Range that numbers its columns, if it came from one */
    bool is_table;        /* the starts and the ends have all of its rows */
} tn_band;

/* Emits the band that a mask or a condition is, with `inside` as that number. False if it is not
 * sure to be one. */
bool tn_emit_band(tn_rewriter *r, const tn_value *matrix, double inside, tn_band *band);

#endif
