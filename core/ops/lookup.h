/* Tables of constant keys, for importers. */
#ifndef TENON_OPS_LOOKUP_H
#define TENON_OPS_LOOKUP_H

#include "ops/emit.h"

/* For each element of x, the index of the first equal key as i64, or the number of keys. `keys` is
 * a constant in any order: a vector, or a matrix whose rows are compared with those of x. */
tn_value *tn_emit_lookup(tn_emitter *e, tn_value *x, const tn_value *keys);

/* For each element of x, the value of its key, or else `fallback`, which has one element. */
tn_value *tn_emit_mapping(tn_emitter *e, tn_value *x, const tn_value *keys, tn_value *values,
                          tn_value *fallback);

#endif
