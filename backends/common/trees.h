/* The tables of a Trees node, which need not be aligned. */
#ifndef TENON_COMMON_TREES_H
#define TENON_COMMON_TREES_H

#include "tenon/plugin.h"

typedef struct tn_tree {
    int32_t root, first;
} tn_tree;

typedef struct tn_branch {
    int32_t feature, test, yes, no;
} tn_branch;

static inline tn_tree tn_tree_at(const tn_value *trees, size_t index) {
    tn_tree tree;
    memcpy(&tree, (const char *)trees->data + index * sizeof tree, sizeof tree);
    return tree;
}

static inline tn_branch tn_branch_at(const tn_value *branches, size_t index) {
    tn_branch branch;
    memcpy(&branch, (const char *)branches->data + index * sizeof branch, sizeof branch);
    return branch;
}

/* How many features the input needs; negative if the tables point beyond each other. */
int64_t tn_trees_features(const tn_value *trees, const tn_value *branches, const tn_value *leaves,
                          int64_t outputs);

/* Fails unless that number allows a run on x. */
tn_status tn_trees_check(const tn_host *host, int64_t features, const tn_value *x, tn_error *err);

#endif
