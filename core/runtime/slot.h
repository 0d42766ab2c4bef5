/* A slot is a tn_value at run time: a running value, a variable, a loop value or a sequence's item.
 * It holds a reference to its `storage`, or has none and only borrows its `data`.
 *
 * A slot of unknown rank is empty, which is also how an optional is absent. A sequence has rank 0,
 * and its storage, if it has items, is an array of slots. It holds only the first dims[0] of them,
 * so that a sequence and a longer one that was made from it can share the array. */
#ifndef TENON_RUNTIME_SLOT_H
#define TENON_RUNTIME_SLOT_H

#include "base/blob.h"

static inline bool tn_slot_is_empty(const tn_value *slot) {
    return slot->shape.rank == TN_UNKNOWN;
}

void tn_slot_clear(tn_value *slot);

/* Gives the slot storage of its own for its shape, to be written. Keeps what it has if it can. */
tn_status tn_slot_provide(tn_blob_pool *pool, tn_value *slot, tn_error *err);

/* Points `to` at the contents of `from`, with no copy. If that has no storage, `to` is good only
 * for as long as its memory is. */
void tn_slot_borrow(tn_value *to, const tn_value *from);

/* As tn_slot_borrow, but copies contents that have no storage, so that `to` lasts. */
tn_status tn_slot_hold(tn_blob_pool *pool, tn_value *to, const tn_value *from, tn_error *err);

static inline size_t tn_slot_item_count(const tn_value *sequence) {
    return sequence->storage ? (size_t)sequence->shape.dims[0] : 0;
}

static inline tn_value *tn_slot_items(const tn_value *sequence) {
    return sequence->data;
}

/* Makes the slot a sequence of `count` empty slots of its element type. */
tn_status tn_slot_make_sequence(tn_blob_pool *pool, tn_value *slot, size_t count, tn_error *err);

/* Makes `to` the sequence `from` and one more slot, which is empty, with no copy. False if the
 * array is full, or another sequence has taken that place in it. */
bool tn_slot_extend_sequence(tn_value *to, const tn_value *from);

#endif
