#include "interpreter/tabular/tabular.h"

#define TN_KERNEL_IS_WANTED(flags) true

static bool takes_strings(const tn_node *node) {
    return node->inputs[0]->dtype == TN_STRING;
}

const tn_kernel tn_tabular_kernels[] = {
    TN_KERNEL(TREES, 0, NULL, tn_run_trees, NULL),
    TN_KERNEL(COUPLE_PAIRS, 0, NULL, tn_run_couple_pairs, tn_couple_pairs_scratch),
    TN_KERNEL(LOOKUP, 0, NULL, tn_run_lookup, NULL),
    TN_KERNEL(EQUAL, 0, takes_strings, tn_run_string_pairs, NULL),
    TN_KERNEL(NOT_EQUAL, 0, takes_strings, tn_run_string_pairs, NULL),
    TN_KERNEL(STRING_CONCAT, 0, NULL, tn_run_string_pairs, NULL),
    TN_KERNEL(STRING_CASE, 0, NULL, tn_run_string_case, NULL),
    TN_KERNEL(STRING_CAST, 0, NULL, tn_run_string_cast, NULL),
    TN_KERNEL(STRING_MATCH, 0, NULL, tn_run_string_match, NULL),
    TN_KERNEL(STRING_SPLIT, 0, NULL, tn_run_string_split, NULL),
    TN_KERNEL(MURMUR_HASH, 0, NULL, tn_run_murmur_hash, NULL),
    {0},
};
