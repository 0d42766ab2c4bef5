/* The kernels of tabular.def. */
#ifndef TENON_INTERPRETER_TABULAR_H
#define TENON_INTERPRETER_TABULAR_H

#include "common/support.h"
#include "interpreter/kernel.h"

tn_status tn_run_trees(const tn_kernel_call *k);
tn_status tn_run_couple_pairs(const tn_kernel_call *k);
size_t tn_couple_pairs_scratch(const tn_kernel_call *k);

tn_status tn_run_lookup(const tn_kernel_call *k);
tn_status tn_run_murmur_hash(const tn_kernel_call *k);

/* StringConcat, Equal and NotEqual. */
tn_status tn_run_string_pairs(const tn_kernel_call *k);
tn_status tn_run_string_cast(const tn_kernel_call *k);
tn_status tn_run_string_split(const tn_kernel_call *k);

/* An input's string, with `data` that is never NULL. */
static inline tn_string tn_string_at(const tn_value *value, size_t index) {
    const tn_string string = ((const tn_string *)value->data)[index];
    return string.size ? string : (tn_string){""};
}

/* The pieces of one string. They are only counted while `items` is NULL. */
typedef struct tn_string_pieces {
    tn_string *items;
    size_t count;
} tn_string_pieces;

static inline void tn_add_piece(tn_string_pieces *pieces, const char *start, const char *end) {
    if (pieces->items)
        pieces->items[pieces->count] = (tn_string){start, (size_t)(end - start)};
    pieces->count++;
}

typedef tn_status tn_cutter(const tn_kernel_call *k, void *context, tn_string text,
                            tn_string_pieces *pieces);

/* Sizes and fills the outputs of StringSplit. */
tn_status tn_split_strings(const tn_kernel_call *k, tn_cutter *cut, void *context);

/* ---- unicode.c, or without its libraries no_unicode.c ---- */

tn_status tn_run_string_case(const tn_kernel_call *k);
tn_status tn_run_string_match(const tn_kernel_call *k);
tn_status tn_split_by_patterns(const tn_kernel_call *k);

#endif
