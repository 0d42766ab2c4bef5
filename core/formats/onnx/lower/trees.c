/* The three tree ensembles of ai.onnx.ml. */
#include "base/number.h"
#include "base/text.h"
#include "formats/onnx/lower/classic.h"
#include "tenon/half.h"

#include <math.h>
#include <stdlib.h>

typedef struct reals {
    double *items;
    size_t count;
} reals;

static reals reals_of(const tn_onnx_node *n, const tn_value *vector) {
    const size_t count = tn_is_constant(vector) ? tn_value_count(vector) : 0;
    double *items = tn_onnx_scratch(n->reader, count, sizeof *items);
    for (size_t i = 0; items && i < count; i++)
        items[i] = tn_load_number(vector->dtype, vector->data, i);
    return (reals){items, items ? count : 0};
}

/* A list of floats, or the same in a tensor of any precision. Neither is kept in the model. */
static reals read_reals(const tn_onnx_node *n, const char *name) {
    char tensor_name[48];
    tn_format(tensor_name, sizeof tensor_name, "%s_as_tensor", name);
    if (tn_onnx_has(n, tensor_name))
        return reals_of(n, tn_onnx_tensor_vector(n, tensor_name));
    tn_proto_numbers numbers = {tn_onnx_attribute(n, name), ATTRIBUTE_FLOATS, TN_WIRE_32_BITS};
    const size_t count = tn_proto_count_numbers(numbers);
    double *items = tn_onnx_scratch(n->reader, count, sizeof *items);
    uint64_t bits = 0;
    for (size_t i = 0; items && i < count && tn_proto_next_number(&numbers, &bits); i++)
        items[i] = tn_f32_from_bits((uint32_t)bits);
    return (reals){items, items ? count : 0};
}

/* Fails unless the list has `count` items, or is `optional` and has none. */
static const int64_t *read_column(const tn_onnx_node *n, const char *name, size_t count,
                                  bool optional) {
    const tn_ints list = tn_onnx_ints(n, name);
    if (list.count != count && !(optional && list.count == 0))
        tn_onnx_invalid(n, "%s has %zu items, and needs %zu", name, list.count, count);
    return list.items;
}

/* ---- The older operators, whose nodes have a tree's id and one of their own ---- */

typedef struct named_node {
    int64_t tree, id;
    size_t index; /* in the file */
} named_node;

typedef struct node_list {
    named_node *sorted;
    int64_t *numbers; /* by index: as a branch or a leaf of the forest */
    size_t count;
} node_list;

static int compare_names(const void *first, const void *second) {
    const named_node *a = first, *b = second;
    if (a->tree != b->tree)
        return a->tree < b->tree ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

static int64_t find_node(const tn_onnx_node *n, const node_list *list, int64_t tree, int64_t id) {
    const named_node *found =
        bsearch(&(named_node){tree, id}, list->sorted, list->count, sizeof *found, compare_names);
    if (!found)
        tn_onnx_invalid(n, "tree %lld has no node %lld", (long long)tree, (long long)id);
    return found ? list->numbers[found->index] : 0;
}

static int64_t mode_of(const tn_onnx_node *n, tn_proto name) {
    static const char names[][11] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                     "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
    if (tn_proto_is(name, "LEAF"))
        return TN_ONNX_LEAF;
    for (size_t mode = 0; mode < TN_LENGTH(names); mode++)
        if (tn_proto_is(name, names[mode]))
            return (int64_t)mode;
    tn_onnx_invalid(n, "nodes_modes has \"%.*s\" where a mode should be", TN_PROTO_TEXT(name));
    return TN_ONNX_LEAF;
}

/* A tree's root is its first node in the file. */
static void find_roots(const tn_onnx_node *n, node_list *list, tn_onnx_forest *f) {
    bool in_order = true;
    for (size_t i = 1; i < list->count; i++)
        in_order &= compare_names(&list->sorted[i - 1], &list->sorted[i]) < 0;
    if (!in_order)
        qsort(list->sorted, list->count, sizeof *list->sorted, compare_names);
    size_t first = 0;
    for (const named_node *at = list->sorted; at < list->sorted + list->count; at++) {
        const bool starts = at == list->sorted || at[-1].tree != at->tree;
        if (!starts && at[-1].id == at->id)
            tn_onnx_invalid(n, "tree %lld has node %lld twice", (long long)at->tree,
                            (long long)at->id);
        first = starts || at->index < first ? at->index : first;
        f->tree_count += starts;
        f->roots[f->tree_count - 1] = list->numbers[first];
    }
}

static node_list read_nodes(const tn_onnx_node *n, tn_onnx_forest *f) {
    const reals values = read_reals(n, "nodes_values");
    node_list list = {.count = values.count};
    const int64_t *trees = read_column(n, "nodes_treeids", list.count, false);
    const int64_t *ids = read_column(n, "nodes_nodeids", list.count, false);
    const int64_t *features = read_column(n, "nodes_featureids", list.count, false);
    const int64_t *yes = read_column(n, "nodes_truenodeids", list.count, false);
    const int64_t *no = read_column(n, "nodes_falsenodeids", list.count, false);
    const int64_t *missing = read_column(n, "nodes_missing_value_tracks_true", list.count, true);
    tn_onnx_dismiss(n, "nodes_hitrates,nodes_hitrates_as_tensor");
    list.sorted = tn_onnx_scratch(n->reader, list.count, sizeof *list.sorted);
    list.numbers = tn_onnx_scratch(n->reader, list.count, sizeof *list.numbers);
    f->roots = tn_onnx_scratch(n->reader, list.count, sizeof *f->roots);
    f->branches = tn_onnx_scratch(n->reader, list.count, sizeof *f->branches);
    if (!f->branches)
        return (node_list){0};
    tn_proto modes = tn_onnx_attribute(n, "nodes_modes"), name;
    for (size_t i = 0; i < list.count; i++) {
        tn_proto_next_child(&modes, ATTRIBUTE_STRINGS, &name);
        const int64_t mode = mode_of(n, name);
        list.sorted[i] = (named_node){trees[i], ids[i], i};
        list.numbers[i] =
            mode == TN_ONNX_LEAF ? -1 - (int64_t)f->leaf_count++ : (int64_t)f->branch_count++;
        if (mode != TN_ONNX_LEAF)
            f->branches[list.numbers[i]] = (tn_onnx_branch){
                mode, features[i], yes[i], no[i], missing && missing[i], &values.items[i], 1};
    }
    find_roots(n, &list, f);
    for (size_t i = 0; i < list.count; i++) {
        if (list.numbers[i] < 0)
            continue;
        f->branches[list.numbers[i]].yes = find_node(n, &list, trees[i], yes[i]);
        f->branches[list.numbers[i]].no = find_node(n, &list, trees[i], no[i]);
    }
    return list;
}

/* `names` are those of the weights, and of their trees, nodes and targets. */
static tn_onnx_forest read_forest(const tn_onnx_node *n, const char *const names[4]) {
    tn_onnx_forest f = {0};
    const node_list list = read_nodes(n, &f);
    const reals weights = read_reals(n, names[0]);
    const int64_t *trees = read_column(n, names[1], weights.count, false);
    const int64_t *ids = read_column(n, names[2], weights.count, false);
    const int64_t *targets = read_column(n, names[3], weights.count, false);
    f.weights = tn_onnx_scratch(n->reader, weights.count, sizeof *f.weights);
    for (size_t i = 0; f.weights && i < weights.count; i++) {
        const int64_t node = find_node(n, &list, trees[i], ids[i]);
        if (node < 0) /* old converters gave weights to branches too */
            f.weights[f.weight_count++] = (tn_onnx_weight){-1 - node, targets[i], weights.items[i]};
    }
    return f;
}

static tn_value *add_base_values(const tn_onnx_node *n, tn_value *scores, reals base) {
    if (base.count == 0)
        return scores;
    tn_value *vector =
        tn_emit_new_constant(n->e, &(tn_type){scores->dtype, .shape = {1, {(int64_t)base.count}}});
    for (size_t i = 0; tn_onnx_ok(n->reader) && i < base.count; i++)
        tn_store_number(vector->dtype, vector->data, i, base.items[i]);
    return BINARY(n->e, ADD, scores, vector);
}

/* With one target, ONNX Runtime reads one weight for each leaf. skl2onnx relies on that: the trees
 * that give decision paths repeat the leaf's number for each class. */
static void keep_first_weights(const tn_onnx_node *n, tn_onnx_forest *f) {
    bool *is_weighed = tn_onnx_scratch(n->reader, f->leaf_count, sizeof *is_weighed);
    size_t kept = 0;
    for (size_t i = 0; is_weighed && i < f->weight_count; i++) {
        const tn_onnx_weight weight = f->weights[i];
        if (!is_weighed[weight.leaf])
            f->weights[kept++] = weight;
        is_weighed[weight.leaf] = true;
    }
    f->weight_count = kept;
}

static void lower_regressor(tn_onnx_node *n) {
    static const tn_reduction kinds[] = {TN_REDUCE_SUM, TN_REDUCE_MEAN, TN_REDUCE_MIN,
                                         TN_REDUCE_MAX};
    tn_onnx_forest f = read_forest(
        n, (const char *[]){"target_weights", "target_treeids", "target_nodeids", "target_ids"});
    f.targets = tn_onnx_size(n, "n_targets");
    f.kind = kinds[tn_onnx_choice(n, "aggregate_function", "SUM,AVERAGE,MIN,MAX")];
    if (f.targets == 1)
        keep_first_weights(n, &f);
    const reals base = read_reals(n, "base_values");
    if (base.count > 0 && base.count != (size_t)f.targets)
        tn_onnx_invalid(n, "base_values needs a number for each target");
    tn_value *y = add_base_values(n, tn_onnx_emit_forest(n, &f, n->in[0]), base);
    n->out[0] = cast(n->e, tn_onnx_transform_scores(n, y), TN_F32);
}

static void lower_classifier(tn_onnx_node *n) {
    tn_onnx_forest f = read_forest(
        n, (const char *[]){"class_weights", "class_treeids", "class_nodeids", "class_ids"});
    tn_value *labels = tn_onnx_labels(n, "classlabels_strings", "classlabels_int64s");
    reals base = read_reals(n, "base_values");
    f.targets = (int64_t)tn_value_count(labels);
    /* Converters give two classes one score, under the id of either. */
    bool has_one_score = f.targets == 2, is_probability = true;
    for (size_t i = 0; i < f.weight_count; i++) {
        has_one_score &= f.weights[i].target == f.weights[0].target;
        is_probability &= f.weights[i].weight >= 0;
    }
    for (size_t i = 0; has_one_score && i < f.weight_count; i++)
        f.weights[i].target = 0;
    if (has_one_score && base.count == 2)
        base = (reals){base.items + 1, 1};
    f.targets -= has_one_score;
    if (base.count > 1 && base.count != (size_t)f.targets)
        tn_onnx_invalid(n, "base_values needs a number for each class");
    tn_onnx_classify(n, add_base_values(n, tn_onnx_emit_forest(n, &f, n->in[0]), base), labels,
                     is_probability);
}

/* ---- TreeEnsemble, whose nodes and leaves are numbered by their places ---- */

static int64_t child_at(const int64_t *ids, const int64_t *is_leaf, size_t index) {
    return ids[index] < 0 ? INT64_MAX : is_leaf[index] ? -1 - ids[index] : ids[index];
}

static void read_branches(const tn_onnx_node *n, tn_onnx_forest *f) {
    const reals splits = reals_of(n, tn_onnx_tensor_vector(n, "nodes_splits"));
    const reals modes = reals_of(n, tn_onnx_tensor_vector(n, "nodes_modes"));
    const reals members = reals_of(n, tn_onnx_tensor_vector(n, "membership_values"));
    const size_t count = splits.count;
    const int64_t *features = read_column(n, "nodes_featureids", count, false);
    const int64_t *yes = read_column(n, "nodes_truenodeids", count, false);
    const int64_t *no = read_column(n, "nodes_falsenodeids", count, false);
    const int64_t *yes_is_leaf = read_column(n, "nodes_trueleafs", count, false);
    const int64_t *no_is_leaf = read_column(n, "nodes_falseleafs", count, false);
    const int64_t *missing = read_column(n, "nodes_missing_value_tracks_true", count, true);
    tn_onnx_dismiss(n, "nodes_hitrates");
    if (modes.count != count)
        tn_onnx_invalid(n, "nodes_modes has %zu items, and needs %zu", modes.count, count);
    f->branches = tn_onnx_scratch(n->reader, count, sizeof *f->branches);
    for (size_t i = 0, member = 0; f->branches && i < count; i++) {
        tn_onnx_branch *b = &f->branches[f->branch_count++];
        *b = (tn_onnx_branch){fabs(modes.items[i]) < TN_ONNX_LEAF ? (int64_t)modes.items[i] : -1,
                              features[i],
                              child_at(yes, yes_is_leaf, i),
                              child_at(no, no_is_leaf, i),
                              missing && missing[i],
                              &splits.items[i],
                              1};
        if (b->mode != TN_ONNX_MEMBER)
            continue;
        b->values = members.items + member; /* each set ends with NaN */
        b->value_count = 0;
        while (member < members.count && !isnan(members.items[member++]))
            b->value_count++;
    }
}

static void lower_ensemble(tn_onnx_node *n) {
    static const tn_reduction kinds[] = {TN_REDUCE_MEAN, TN_REDUCE_SUM, TN_REDUCE_MIN,
                                         TN_REDUCE_MAX};
    const tn_ints roots = tn_onnx_ints(n, "tree_roots");
    const reals weights = reals_of(n, tn_onnx_tensor_vector(n, "leaf_weights"));
    const int64_t *targets = read_column(n, "leaf_targetids", weights.count, false);
    const uint64_t kind = (uint64_t)tn_onnx_int(n, "aggregate_function", 1);
    if (kind >= TN_LENGTH(kinds))
        tn_onnx_invalid(n, "aggregate_function is out of range");
    tn_onnx_forest f = {(int64_t *)roots.items, .tree_count = roots.count,
                        .leaf_count = weights.count, .targets = tn_onnx_size(n, "n_targets"),
                        .kind = kinds[kind % TN_LENGTH(kinds)]};
    read_branches(n, &f);
    f.weights = tn_onnx_scratch(n->reader, weights.count, sizeof *f.weights);
    for (size_t i = 0; f.weights && i < weights.count; i++)
        f.weights[f.weight_count++] = (tn_onnx_weight){(int64_t)i, targets[i], weights.items[i]};
    tn_value *y = tn_onnx_transform_scores(n, tn_onnx_emit_forest(n, &f, n->in[0]));
    n->out[0] = cast(n->e, y, n->in[0]->dtype);
}

const tn_onnx_operator tn_onnx_tree_operators[] = {
    {"TreeEnsemble", lower_ensemble, 1},
    {"TreeEnsembleClassifier", lower_classifier, 1},
    {"TreeEnsembleRegressor", lower_regressor, 1},
    {0},
};
