/* Turns trees as files give them into the tables of a Trees node. */
#include "base/number.h"
#include "formats/onnx/lower/classic.h"

#include <math.h>

enum {
    FEATURE,
    TEST,
    YES,
    NO,
    COLUMNS
};

typedef struct layout {
    const tn_onnx_node *n;
    const tn_onnx_forest *forest;
    tn_dtype dtype;
    uint32_t *order;  /* of the file's branches: each before its children */
    int32_t *places;  /* by the file's branch: its first row in the table */
    uint32_t *owners; /* by branch, and then by leaf: 1 more than its tree, or 0 */
    bool is_shared;   /* some node is in two trees */
    size_t rows;
} layout;

static bool is_node(const tn_onnx_forest *f, int64_t child) {
    return child < 0 ? (uint64_t)(-1 - child) < f->leaf_count : (uint64_t)child < f->branch_count;
}

static bool is_sound(const tn_onnx_forest *f) {
    bool sound = f->targets > 0 && f->targets <= INT32_MAX && f->leaf_count < INT32_MAX &&
                 f->branch_count < INT32_MAX && f->tree_count < INT32_MAX;
    for (size_t i = 0; i < f->tree_count; i++)
        sound &= is_node(f, f->roots[i]);
    for (const tn_onnx_branch *b = f->branches; b < f->branches + f->branch_count; b++)
        sound &= is_node(f, b->yes) && is_node(f, b->no) && (uint64_t)b->feature < INT32_MAX &&
                 (uint64_t)b->mode <= TN_ONNX_MEMBER;
    for (const tn_onnx_weight *w = f->weights; w < f->weights + f->weight_count; w++)
        sound &= (uint64_t)w->leaf < f->leaf_count && w->target >= 0 && w->target < f->targets;
    return sound;
}

/* ---- The order ---- */

/* A test of equality is a chain with a row for each value, and one for NaN if that is let in. */
static bool admits_nan(const tn_onnx_branch *b) {
    return b->missing_is_yes && b->mode != TN_ONNX_UNEQUAL;
}

static size_t rows_of(const tn_onnx_branch *b) {
    const size_t rows = b->mode < TN_ONNX_EQUAL ? 1 : b->value_count + admits_nan(b);
    return rows ? rows : 1;
}

static uint32_t *owner_of(const layout *l, int64_t node) {
    return &l->owners[node < 0 ? l->forest->branch_count + (size_t)(-1 - node) : (size_t)node];
}

static void claim(layout *l, int64_t node, uint32_t owner) {
    uint32_t *known = owner_of(l, node);
    l->is_shared |= owner && *known && *known != owner;
    *known = owner ? owner : *known;
}

/* Depth first, as far as shared children allow. The stack grows down from the end of `order`.
 * False if the branches form a circle. */
static bool order_branches(layout *l, uint32_t *parents) {
    const tn_onnx_forest *f = l->forest;
    for (const tn_onnx_branch *b = f->branches; b < f->branches + f->branch_count; b++)
        for (int side = 0; side < 2; side++)
            if ((side ? b->yes : b->no) >= 0)
                parents[side ? b->yes : b->no]++;
    for (size_t i = 0; i < f->tree_count; i++)
        claim(l, f->roots[i], (uint32_t)i + 1);
    size_t done = 0, top = f->branch_count;
    for (size_t i = f->branch_count; i-- > 0;)
        if (parents[i] == 0)
            l->order[--top] = (uint32_t)i;
    while (top < f->branch_count) {
        const uint32_t at = l->order[done++] = l->order[top++];
        l->places[at] = (int32_t)l->rows;
        l->rows += rows_of(&f->branches[at]);
        for (int side = 0; side < 2; side++) {
            const int64_t child = side ? f->branches[at].yes : f->branches[at].no;
            claim(l, child, l->owners[at]);
            if (child >= 0 && --parents[child] == 0)
                l->order[--top] = (uint32_t)child;
        }
    }
    return done == f->branch_count;
}

/* ---- The branches ---- */

static int32_t place_of(const layout *l, int64_t node) {
    return node < 0 ? (int32_t)node : l->places[node];
}

/* The greatest number of the type that is below the bound, or unless `strictly` equal to it. NaN,
 * which nothing is at most, if there is none. */
static double round_down(tn_dtype dtype, double bound, bool strictly) {
    const double near = dtype == TN_F32 ? (float)bound : bound;
    if (near < bound || (near == bound && !strictly))
        return near;
    if (near == -INFINITY)
        return NAN;
    return dtype == TN_F32 ? nextafterf((float)near, -INFINITY) : nextafter(near, -INFINITY);
}

static void put_branch(const layout *l, size_t index, int32_t *table, void *thresholds) {
    const tn_onnx_branch *b = &l->forest->branches[index];
    const bool negates =
        b->mode == TN_ONNX_AT_LEAST || b->mode == TN_ONNX_GREATER || b->mode == TN_ONNX_UNEQUAL;
    for (size_t i = 0, at = (size_t)l->places[index]; i < rows_of(b); i++, at++) {
        int32_t *row = table + at * COLUMNS;
        double threshold = i < b->value_count ? b->values[i] : NAN;
        row[FEATURE] = (int32_t)b->feature;
        row[YES] = place_of(l, negates ? b->no : b->yes);
        row[NO] = i + 1 < rows_of(b) ? (int32_t)at + 1 : place_of(l, negates ? b->yes : b->no);
        if (b->mode < TN_ONNX_EQUAL) {
            row[TEST] = b->missing_is_yes != negates ? TN_BRANCH_AT_MOST_OR_NAN : TN_BRANCH_AT_MOST;
            threshold = round_down(l->dtype, threshold,
                                   b->mode == TN_ONNX_LESS || b->mode == TN_ONNX_AT_LEAST);
            if (negates && isnan(b->values[0])) /* nothing is greater */
                threshold = INFINITY;
        } else if (i < b->value_count ? round_down(l->dtype, threshold, false) == threshold
                                      : admits_nan(b)) {
            row[TEST] = TN_BRANCH_EQUAL;
        } else { /* nothing is equal to it */
            threshold = NAN;
        }
        tn_store_number(l->dtype, thresholds, at, threshold);
    }
}

/* ---- The leaves ---- */

/* A boosted tree serves one class, so a leaf holds only the targets from its tree's first on. Fills
 * in the trees, and gives that width. */
static int64_t put_trees(const layout *l, int32_t *trees) {
    const tn_onnx_forest *f = l->forest;
    int64_t width = l->is_shared ? f->targets : 1;
    for (size_t i = 0; i < f->tree_count; i++) {
        trees[2 * i] = place_of(l, f->roots[i]);
        trees[2 * i + 1] = INT32_MAX;
    }
    for (int pass = 0; pass < 2; pass++) {
        for (const tn_onnx_weight *w = f->weights; w < f->weights + f->weight_count; w++) {
            const size_t owner = *owner_of(l, -1 - w->leaf);
            int32_t *first = owner ? &trees[2 * owner - 1] : NULL;
            if (first && w->target < *first)
                *first = (int32_t)w->target;
            if (first && w->target - *first >= width)
                width = w->target - *first + 1;
        }
    }
    for (size_t i = 0; i < f->tree_count; i++)
        if (trees[2 * i + 1] > f->targets - width)
            trees[2 * i + 1] = (int32_t)(f->targets - width);
    return width;
}

static double neutral_weight(tn_reduction kind) {
    return kind == TN_REDUCE_MAX ? -INFINITY : kind == TN_REDUCE_MIN ? INFINITY : 0;
}

static void put_leaves(const layout *l, const int32_t *trees, tn_value *leaves) {
    const tn_onnx_forest *f = l->forest;
    const double neutral = neutral_weight(f->kind);
    for (size_t i = 0, count = tn_value_count(leaves); neutral != 0 && i < count; i++)
        tn_store_number(l->dtype, leaves->data, i, neutral);
    for (const tn_onnx_weight *w = f->weights; w < f->weights + f->weight_count; w++) {
        const size_t owner = *owner_of(l, -1 - w->leaf);
        if (!owner)
            continue;
        const size_t at =
            (size_t)(w->leaf * leaves->shape.dims[1] + w->target - trees[2 * owner - 1]);
        const double before = tn_load_number(l->dtype, leaves->data, at);
        tn_store_number(l->dtype, leaves->data, at,
                        neutral == 0  ? before + w->weight
                        : neutral < 0 ? fmax(before, w->weight)
                                      : fmin(before, w->weight));
    }
}

static tn_value *new_table(tn_emitter *e, tn_dtype dtype, size_t rows, int64_t columns) {
    return tn_emit_new_constant(
        e, &(tn_type){dtype, .shape = {columns ? 2 : 1, {(int64_t)rows, columns}}});
}

static tn_value *emit_tables(const layout *l, tn_value *x) {
    tn_emitter *e = l->n->e;
    const tn_onnx_forest *f = l->forest;
    tn_value *trees = new_table(e, TN_I32, f->tree_count, 2);
    tn_value *branches = new_table(e, TN_I32, l->rows, COLUMNS);
    tn_value *thresholds = new_table(e, l->dtype, l->rows, 0);
    if (e->status != TN_OK)
        return &e->placeholder;
    tn_value *leaves = new_table(e, l->dtype, f->leaf_count, put_trees(l, trees->data));
    if (e->status != TN_OK)
        return &e->placeholder;
    for (size_t i = 0; i < f->branch_count; i++)
        put_branch(l, i, branches->data, thresholds->data);
    put_leaves(l, trees->data, leaves);
    const tn_trees_attrs attrs = {f->targets, f->kind == TN_REDUCE_MEAN ? TN_REDUCE_SUM : f->kind};
    return TN_EMIT(e, TREES, &attrs, x, trees, branches, thresholds, leaves);
}

tn_value *tn_onnx_emit_forest(const tn_onnx_node *n, const tn_onnx_forest *forest, tn_value *x) {
    tn_emitter *e = n->e;
    layout l = {n, forest, x->dtype == TN_F64 ? TN_F64 : TN_F32};
    uint32_t *parents = tn_onnx_scratch(n->reader, forest->branch_count, sizeof *parents);
    l.order = tn_onnx_scratch(n->reader, forest->branch_count, sizeof *l.order);
    l.places = tn_onnx_scratch(n->reader, forest->branch_count, sizeof *l.places);
    l.owners =
        tn_onnx_scratch(n->reader, forest->branch_count + forest->leaf_count, sizeof *l.owners);
    if (!l.owners)
        return &e->placeholder;
    if (!is_sound(forest))
        return tn_onnx_invalid(n, "a node, a mode, a feature or a target is out of range");
    if (!order_branches(&l, parents) || l.rows > INT32_MAX)
        return tn_onnx_invalid(n, "a node leads back to itself, or there are too many");
    tn_value *y = emit_tables(&l, tn_onnx_feature_rows(n, x, l.dtype));
    if (forest->kind == TN_REDUCE_MEAN && forest->tree_count > 0)
        return BY_NUMBER(e, DIV, y, (double)forest->tree_count);
    const double neutral = neutral_weight(forest->kind);
    return neutral == 0 ? y : choose(e, BY_NUMBER(e, EQUAL, y, neutral), number_like(e, y, 0), y);
}
