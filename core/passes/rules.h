/* The rule of each pass. passes.c names them and says when they run; docs/passes.md tells what
 * they do. */
#ifndef TENON_PASSES_RULES_H
#define TENON_PASSES_RULES_H

#include "passes/dimensions.h"
#include "passes/match.h"
#include "passes/permutation.h"

tn_rule tn_drop_dead_code;         /* common.c */
tn_rule tn_merge_common;           /* common.c */
tn_rule tn_fold_constants;         /* constants.c */
tn_rule tn_fold_shapes;            /* shapes.c */
tn_rule tn_simplify_control;       /* control.c */
tn_rule tn_widen_halves;           /* halves.c */
tn_rule tn_simplify_movement;      /* movement.c */
tn_rule tn_simplify_arithmetic;    /* arithmetic.c */
tn_rule tn_absorb_operands;        /* operands.c */
tn_rule tn_keep_weights_small;     /* operands.c */
tn_rule tn_raise_activations;      /* activations.c */
tn_rule tn_raise_norms;            /* norms.c */
tn_rule tn_raise_softmax;          /* norms.c */
tn_rule tn_raise_attention;        /* attention.c */
tn_rule tn_absorb_into_attention;  /* heads.c; a part of the rule above */
tn_rule tn_raise_rotary;           /* rotary.c */
tn_rule tn_raise_lookups;          /* lookups.c */
tn_rule tn_move_transposes;        /* layout.c */
tn_rule tn_fuse_windows;           /* windows.c */
tn_rule tn_fuse_affine;            /* epilogue.c */
tn_rule tn_fuse_activation;        /* epilogue.c */
tn_rule tn_convolve_before_resize; /* resize.c */
tn_rule tn_pool_by_planes;         /* planes.c */
tn_rule tn_fuse_quantized;         /* quantized.c */

/* No rule, since it only reorders nodes: state.c. */
tn_status tn_order_state(tn_graph *graph, tn_error *err);

#endif
