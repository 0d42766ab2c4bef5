#include "common/trees.h"

static bool leads_on(int32_t child, int64_t parent, int64_t branches, int64_t leaves) {
    return child < 0 ? -1 - (int64_t)child < leaves : child > parent && child < branches;
}

int64_t tn_trees_features(const tn_value *trees, const tn_value *branches, const tn_value *leaves,
                          int64_t outputs) {
    const int64_t branch_count = branches->shape.dims[0], leaf_count = leaves->shape.dims[0];
    int64_t features = 0;
    for (int64_t i = 0; i < trees->shape.dims[0]; i++) {
        const tn_tree tree = tn_tree_at(trees, (size_t)i);
        if (!leads_on(tree.root, -1, branch_count, leaf_count) || tree.first < 0 ||
            tree.first + leaves->shape.dims[1] > outputs)
            return -1;
    }
    for (int64_t i = 0; i < branch_count; i++) {
        const tn_branch branch = tn_branch_at(branches, (size_t)i);
        if (branch.feature < 0 || (uint32_t)branch.test > TN_BRANCH_EQUAL ||
            !leads_on(branch.yes, i, branch_count, leaf_count) ||
            !leads_on(branch.no, i, branch_count, leaf_count))
            return -1;
        features = branch.feature < features ? features : (int64_t)branch.feature + 1;
    }
    return features;
}

tn_status tn_trees_check(const tn_host *host, int64_t features, const tn_value *x, tn_error *err) {
    if (features < 0)
        return host->fail(err, TN_ERROR_ARGUMENT, "a tree or a branch points out of range");
    if (features > x->shape.dims[1])
        return host->fail(err, TN_ERROR_ARGUMENT,
                          "the trees read %lld features, and the input has %lld",
                          (long long)features, (long long)x->shape.dims[1]);
    return TN_OK;
}
