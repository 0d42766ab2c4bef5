/* Ensembles of decision trees. An item is a group of rows, unless there are too few.
 *
 * A walk has no branches to mispredict, and eight go side by side, so that their loads overlap:
 * eight rows down one tree, or one row down eight trees. Features become integers in the same
 * order, with NaN last, and every test is then whether one lies in a range, which may wrap round.
 * Vectors would need a gather for each field, which is no faster than these loads. */
#include "common/trees.h"
#include "cpu/engine/plan.h"
#include "tenon/half.h"

enum {
    WALKS = 8,
    BLIND_STEPS = 8, /* taken before looking whether the walks have ended */
    STEP_CYCLES = 4,
    MOST_FEATURES = 1 << 22,
    MOST_PAIRS = 1 << 28,
    /* The rows that go down a tree before the next is begun. Their keys stay in the first cache,
     * unless the forest is so large that fetching it less often matters more. */
    KEY_BYTES = 24 << 10,
    KEY_BYTES_OF_LARGE_FOREST = 192 << 10,
    LARGE_FOREST_BYTES = 1 << 20,
};

/* A node is the place of its way, and its test is two words on. Siblings are interleaved, so the
 * second is at the first's place plus 1. */
typedef union word {
    /* The first child's place, above the complement of the range's length. A key beyond the range
     * so carries into the second child's place. A leaf has its own place, above 0. */
    uint64_t way;
    struct {
        uint32_t low;       /* of the range; a leaf's weight or its index */
        uint32_t key_place; /* among a group's keys */
    };
} word;

enum {
    TEST = 2,
    PAIR_WORDS = 4
};

typedef struct tree {
    uint32_t root, first, blind_steps;
} tree;

typedef struct forest {
    word *words;
    tree *trees;       /* filled up to whole walks with copies of the last */
    uint32_t *columns; /* of x, for each feature that some branch reads */
    float *leaves;     /* NULL if their width is 1 */
    size_t tree_count, column_count, width, outputs, bytes;
    size_t depths; /* of all the trees together */
    int64_t features;
} forest;

typedef struct prediction {
    const forest *forest;
    const float *x;
    float *y;
    size_t rows, stride, block; /* which counts groups */
    /* Where threads share out the trees: each row's leaves, and how many are in `y` already. */
    uint32_t *kept;
    size_t *added;
} prediction;

static inline uint32_t key_of(float number) {
    const uint32_t sign = 1U << 31, bits = tn_f32_to_bits(number), size = bits & ~sign;
    const uint32_t infinity = 0x7f800000, negative = 0U - (bits >> 31);
    return (sign + ((size ^ negative) - negative)) | (0U - (size > infinity));
}

/* ---- Running ---- */

#define EACH_WALK(i) _Pragma("GCC unroll 8") for (size_t i = 0; i < WALKS; i++)

/* Hides where a pointer came from. The compiler would otherwise work out addresses, and load words,
 * a step ahead, and run out of registers. */
#define OPAQUE(pointer) __asm__("" : "+r"(pointer))

/* Walk i reads the keys from `keys + i * apart` on. */
TN_TEMPLATE void descend(const word *words, const uint32_t *keys, size_t apart, size_t steps,
                         size_t at[WALKS]) {
    OPAQUE(keys);
    for (uint32_t going = 1; going; steps = 2) {
        for (; steps > 0; steps--) {
            EACH_WALK(i) {
                const word *node = words + at[i];
                const uint32_t key = keys[node[TEST].key_place + i * apart];
                at[i] = (size_t)((node->way + (key - node[TEST].low)) >> 32);
            }
        }
        OPAQUE(words);
        going = 0;
        EACH_WALK(i) {
            going |= (uint32_t)words[at[i]].way;
        }
    }
}

static inline void add_leaf(const forest *f, uint32_t leaf, float *restrict y) {
    if (!f->leaves)
        *y += tn_f32_from_bits(leaf);
    for (size_t i = 0; f->leaves && i < f->width; i++)
        y[i] += f->leaves[leaf * f->width + i];
}

static void predict_groups(const forest *f, const uint32_t *keys, size_t groups, float *y) {
    const forest own = *f;
    for (const tree *t = own.trees; t < own.trees + own.tree_count; t++) {
        for (size_t group = 0; group < groups; group++) {
            size_t at[WALKS];
            EACH_WALK(i) {
                at[i] = t->root;
            }
            descend(own.words, keys + group * own.column_count * WALKS, 1, t->blind_steps, at);
            float *first = y + group * WALKS * own.outputs + t->first;
            if (own.leaves) {
                uint32_t leaves[WALKS];
                EACH_WALK(i) {
                    leaves[i] = own.words[at[i] + TEST].low;
                }
                for (size_t i = 0; i < WALKS; i++)
                    add_leaf(&own, leaves[i], first + i * own.outputs);
            } else {
                EACH_WALK(i) {
                    first[i * own.outputs] += tn_f32_from_bits(own.words[at[i] + TEST].low);
                }
            }
        }
    }
}

/* Adds the leaves of some trees, from `first` on. */
TN_TEMPLATE void add_leaves(const forest *f, size_t first, size_t count, const uint32_t *leaves,
                            float *y) {
    if (f->outputs > 1) {
        for (size_t i = 0; i < count; i++)
            add_leaf(f, leaves[i], y + f->trees[first + i].first);
        return;
    }
    float sum = *y; /* which would otherwise go through memory for each tree */
    for (size_t i = 0; i < count; i++)
        sum += tn_f32_from_bits(leaves[i]);
    *y = sum;
}

/* Takes one row down a range of the trees, which starts at a multiple of WALKS. Their leaves are
 * added to `y`, unless `kept` is given, which has a place for each tree. */
static void predict_row(const forest *f, const uint32_t *keys, tn_cpu_range trees, float *y,
                        uint32_t *kept) {
    const forest own = *f;
    for (size_t first = trees.begin; first < trees.end; first += WALKS) {
        const tree *t = own.trees + first;
        size_t at[WALKS];
        uint32_t found[WALKS], *leaves = kept ? kept + first : found;
        EACH_WALK(i) {
            at[i] = t[i].root;
        }
        descend(own.words, keys, 0, t->blind_steps, at);
        EACH_WALK(i) {
            leaves[i] = own.words[at[i] + TEST].low;
        }
        if (!kept)
            add_leaves(&own, first, tn_cpu_min(WALKS, trees.end - first), found, y);
    }
}

static void find_keys(const prediction *p, size_t row, uint32_t *keys) {
    const forest *f = p->forest;
    const float *x = p->x + row * p->stride;
    for (size_t i = 0; i < f->column_count; i++)
        keys[i * WALKS] = key_of(x[f->columns[i]]);
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const prediction *p = arguments;
    const forest *f = p->forest;
    const size_t group_keys = f->column_count * WALKS;
    uint32_t *keys = scratch;
    for (; begin < end; begin += p->block) {
        const size_t first = begin * WALKS;
        const size_t rows = tn_cpu_min(tn_cpu_min(begin + p->block, end) * WALKS, p->rows) - first;
        for (size_t row = 0; row < rows; row++)
            find_keys(p, first + row, keys + row / WALKS * group_keys + row % WALKS);
        float *y = memset(p->y + first * f->outputs, 0, rows * f->outputs * sizeof *y);
        if (rows >= WALKS)
            predict_groups(f, keys, rows / WALKS, y);
        for (size_t row = rows - rows % WALKS; row < rows; row++)
            predict_row(f, keys + row / WALKS * group_keys + row % WALKS,
                        (tn_cpu_range){0, f->tree_count}, y + row * f->outputs, NULL);
    }
}

/* An item is WALKS trees. Leaves are added in the trees' order, so that a tie falls the same way in
 * any batch: the thread with the first trees adds its own, and a later step adds the others. */
static void run_by_trees(const void *arguments, size_t begin, size_t end, void *scratch) {
    const prediction *p = arguments;
    const forest *f = p->forest;
    const tn_cpu_range trees = {begin * WALKS, tn_cpu_min(end * WALKS, f->tree_count)};
    if (begin == 0) {
        memset(p->y, 0, p->rows * f->outputs * sizeof *p->y);
        *p->added = trees.end;
    }
    for (size_t row = 0; row < p->rows; row++) {
        find_keys(p, row, scratch);
        predict_row(f, scratch, trees, p->y + row * f->outputs,
                    begin == 0 ? NULL : p->kept + row * tn_cpu_round_up(f->tree_count, WALKS));
    }
}

static void add_the_rest(const void *arguments, size_t begin, size_t end, void *scratch) {
    const prediction *p = arguments;
    const forest own = *p->forest;
    (void)scratch;
    for (size_t row = begin; row < end; row++)
        add_leaves(&own, *p->added, own.tree_count - *p->added,
                   p->kept + row * tn_cpu_round_up(own.tree_count, WALKS) + *p->added,
                   p->y + row * own.outputs);
}

/* ---- Packing ---- */

static int64_t features_of(const tn_node *node) {
    return tn_trees_features(node->inputs[1], node->inputs[2], node->inputs[4],
                             ((const tn_trees_attrs *)node->attrs)->outputs);
}

static bool accepts(const tn_node *node) {
    for (size_t i = 1; i < node->input_count; i++)
        if (!tn_cpu_is_constant(node->inputs[i]))
            return false;
    return tn_cpu_is_f32(node->inputs[0]) && node->inputs[4]->shape.dims[1] > 0 &&
           ((const tn_trees_attrs *)node->attrs)->kind == TN_REDUCE_SUM &&
           node->inputs[1]->shape.dims[0] + node->inputs[2]->shape.dims[0] < MOST_PAIRS &&
           (uint64_t)features_of(node) <= MOST_FEATURES;
}

typedef struct packer {
    const tn_node *node;
    forest *forest;
    uint32_t *places; /* by feature: 1 more than its index in `columns`, or 0 */
    struct plot {
        uint32_t pair;  /* of its children, plus 1 */
        uint16_t size;  /* the branches from it on, up to what fits */
        uint16_t depth; /* the steps to its deepest leaf, likewise */
    } * plots;          /* by branch */
} packer;

/* A lone row waits mostly for lines of the cache, each of which holds two pairs. So the children of
 * a branch share one with those of its larger child, which is the likelier way to go. */
static void place_pairs(const packer *p, size_t branches) {
    struct plot *plots = p->plots;
    for (size_t i = branches; i-- > 0;) {
        const tn_branch branch = tn_branch_at(p->node->inputs[2], i);
        const struct plot yes = branch.yes < 0 ? (struct plot){0} : plots[branch.yes];
        const struct plot no = branch.no < 0 ? (struct plot){0} : plots[branch.no];
        plots[i].size = (uint16_t)tn_cpu_min(1U + yes.size + no.size, UINT16_MAX);
        plots[i].depth = (uint16_t)tn_cpu_min(1 + tn_cpu_max(yes.depth, no.depth), UINT16_MAX);
    }
    uint32_t used = 0, spare = 0;
    for (size_t i = 0; i < branches; i++) {
        if (plots[i].pair)
            continue;
        const tn_branch branch = tn_branch_at(p->node->inputs[2], i);
        const bool takes_no =
            branch.yes < 0 || (branch.no >= 0 && plots[branch.no].size > plots[branch.yes].size);
        const int32_t larger = takes_no ? branch.no : branch.yes;
        const bool has_mate = larger >= 0 && !plots[larger].pair;
        if (!has_mate && spare) {
            plots[i].pair = spare;
            spare = 0;
            continue;
        }
        plots[i].pair = used + 1;
        used += 2;
        *(has_mate ? &plots[larger].pair : &spare) = used;
    }
}

/* Writes a root or a child at `place`. A branch's children have one pair, so a branch that several
 * others lead to is not copied beyond its own node. */
static void pack_node(const packer *p, int32_t child, size_t place) {
    forest *f = p->forest;
    word *node = f->words + place, *test = node + TEST;
    if (child < 0) {
        const uint32_t leaf = (uint32_t)(-1 - child);
        test->low =
            f->leaves ? leaf : tn_f32_to_bits(tn_cpu_load_f32(p->node->inputs[4]->data, leaf));
        node->way = (uint64_t)place << 32;
        return;
    }
    const tn_branch branch = tn_branch_at(p->node->inputs[2], (size_t)child);
    const uint32_t key = key_of(tn_cpu_load_f32(p->node->inputs[3]->data, (size_t)child));
    if (!p->places[branch.feature]) {
        f->columns[f->column_count++] = (uint32_t)branch.feature;
        p->places[branch.feature] = (uint32_t)f->column_count;
    }
    /* No feature has the key 0, and NaN's is the one before. */
    if (branch.test == TN_BRANCH_EQUAL)
        test->low = key;
    else if (branch.test == TN_BRANCH_AT_MOST_OR_NAN)
        test->low = UINT32_MAX;
    const uint32_t span = branch.test != TN_BRANCH_EQUAL && key != UINT32_MAX ? key - test->low : 0;
    test->key_place = (p->places[branch.feature] - 1) * WALKS;
    node->way = (uint64_t)(p->plots[child].pair - 1) * PAIR_WORDS << 32 | (uint32_t)~span;
}

static void pack(const packer *p, size_t branches) {
    forest *f = p->forest;
    place_pairs(p, branches);
    for (size_t i = 0; i < branches; i++) {
        const tn_branch branch = tn_branch_at(p->node->inputs[2], i);
        const size_t place = (size_t)(p->plots[i].pair - 1) * PAIR_WORDS;
        pack_node(p, branch.yes, place);
        pack_node(p, branch.no, place + 1);
    }
    for (size_t i = 0; i < tn_cpu_round_up(f->tree_count, WALKS); i++) {
        const tn_tree given = tn_tree_at(p->node->inputs[1], tn_cpu_min(i, f->tree_count - 1));
        const size_t place = (tn_cpu_round_up(branches, 2) + i / 2) * PAIR_WORDS + i % 2;
        pack_node(p, given.root, place);
        const size_t depth = given.root < 0 ? 0 : p->plots[given.root].depth;
        f->trees[i] = (tree){(uint32_t)place, (uint32_t)given.first,
                             (uint32_t)tn_cpu_min(depth, BLIND_STEPS)};
        f->depths += depth;
    }
}

static tn_status compile(tn_cpu_compiler *compiler, tn_cpu_operation *operation) {
    const tn_node *node = operation->nodes[0];
    const tn_value *leaves = node->inputs[4];
    const size_t branches = (size_t)node->inputs[2]->shape.dims[0];
    forest *f = operation->data;
    *f = (forest){.tree_count = (size_t)node->inputs[1]->shape.dims[0],
                  .width = (size_t)leaves->shape.dims[1],
                  .outputs = (size_t)((const tn_trees_attrs *)node->attrs)->outputs,
                  .features = features_of(node)};
    const size_t trees = tn_cpu_round_up(f->tree_count, WALKS), features = (size_t)f->features;
    f->bytes = tn_cpu_product(branches + 1 + trees / 2, PAIR_WORDS * sizeof *f->words);
    if (!(f->words = tn_cpu_allocate(compiler, f->bytes, 1)) ||
        !(f->trees = tn_cpu_allocate(compiler, trees, sizeof *f->trees)) ||
        !(f->columns =
              tn_cpu_allocate(compiler, tn_cpu_min(features, branches), sizeof *f->columns)) ||
        (f->width > 1 && !(f->leaves = tn_cpu_allocate(compiler, tn_value_bytes(leaves), 1))))
        return TN_ERROR_MEMORY;
    if (f->leaves && tn_value_bytes(leaves))
        memcpy(f->leaves, leaves->data, tn_value_bytes(leaves));

    const size_t size = tn_cpu_product(features + 1 + 2 * branches, sizeof(uint32_t));
    uint32_t *places = compiler->host->allocate(compiler->host, size, compiler->err);
    if (!places)
        return TN_ERROR_MEMORY;
    pack(&(packer){node, f, memset(places, 0, size), (struct plot *)(places + features)}, branches);
    compiler->host->release(compiler->host, places);
    for (size_t i = 1; i < node->input_count; i++)
        tn_cpu_packed(compiler, node->inputs[i]);
    return TN_OK;
}

static tn_status reshape(tn_cpu_plan *plan, const tn_cpu_operation *operation) {
    const forest *f = operation->data;
    const tn_value *x = tn_cpu_input(plan, operation->nodes[0], 0);
    TN_TRY(tn_trees_check(plan->host, f->features, x, plan->err));
    const size_t rows = (size_t)x->shape.dims[0], groups = tn_cpu_divide_up(rows, WALKS);
    const size_t group_bytes = tn_cpu_max(f->column_count, 1) * WALKS * sizeof(uint32_t);
    const size_t room = f->bytes > LARGE_FOREST_BYTES ? KEY_BYTES_OF_LARGE_FOREST : KEY_BYTES;
    const size_t block = tn_cpu_min(tn_cpu_divide_up(room, group_bytes), groups);
    prediction *p = tn_cpu_plan_allocate(plan, 1, sizeof *p);
    if (!p)
        return TN_ERROR_MEMORY;
    *p = (prediction){f, .rows = rows, .stride = (size_t)x->shape.dims[1], .block = block};
    tn_cpu_step step = {
        .kernel = "trees",
        .task = run,
        .count = groups,
        .cycles = tn_cpu_product(rows, STEP_CYCLES * f->depths + f->tree_count + f->column_count),
        .scratch = block * group_bytes,
        .costly_start = true,
        .arguments = p,
    };
    const bool by_trees = plan->threads > 1 && groups == 1 && f->tree_count > WALKS;
    if (by_trees) {
        step.task = run_by_trees;
        step.count = tn_cpu_divide_up(f->tree_count, WALKS);
        if (!(p->kept = tn_cpu_plan_allocate(plan, rows * step.count, WALKS * sizeof *p->kept)) ||
            !(p->added = tn_cpu_plan_allocate(plan, 1, sizeof *p->added)))
            return TN_ERROR_MEMORY;
    }
    if (!tn_cpu_add_step(plan, &step, 0))
        return TN_ERROR_MEMORY;
    tn_cpu_bind(plan, &p->x, x);
    tn_cpu_bind(plan, &p->y, operation->nodes[0]->outputs[0]);
    if (!by_trees)
        return TN_OK;
    step =
        (tn_cpu_step){.kernel = "trees_sum", .task = add_the_rest, .count = rows, .arguments = p};
    if (!tn_cpu_add_step(plan, &step, 0))
        return TN_ERROR_MEMORY;
    tn_cpu_bind(plan, &p->y, operation->nodes[0]->outputs[0]);
    return TN_OK;
}

const tn_cpu_operator tn_cpu_trees_operator = {
    .op = TN_OP_TREES,
    .accepts = accepts,
    .compile = compile,
    .reshape = reshape,
    .data_size = sizeof(forest),
};
