/* Ensembles of decision trees. An item is a group of rows.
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
    MOST_FEATURES = 1 << 22,
    MOST_PAIRS = 1 << 28,
    /* The rows that go down a tree before the next is begun. Their keys stay in the first cache,
     * unless the forest is so large that fetching it less often matters more. */
    KEY_BYTES = 24 << 10,
    KEY_BYTES_OF_LARGE_FOREST = 192 << 10,
    LARGE_FOREST_BYTES = 1 << 20,
};

/* A node is the place of a word. Siblings are interleaved, so the second is at the first's place
 * plus 1, and a node's fields lie this far on. A leaf leads to itself. */
enum {
    LOW = 0,     /* of the range that leads to the first child; a leaf's weight or its index */
    SPAN = 2,    /* of that range; UINT32_MAX in a leaf alone */
    FEATURE = 4, /* the place of its key among a group's */
    NEXT = 6,
    PAIR_WORDS = 8
};

typedef struct tree {
    uint32_t root, first, blind_steps;
} tree;

typedef struct forest {
    uint32_t *words;
    tree *trees;       /* filled up to whole walks with copies of the last */
    uint32_t *columns; /* of x, for each feature that some branch reads */
    float *leaves;     /* NULL if their width is 1 */
    size_t tree_count, column_count, width, outputs, bytes;
    int64_t features;
} forest;

typedef struct prediction {
    const forest *forest;
    const float *x;
    float *y;
    size_t rows, stride, block; /* which counts groups */
} prediction;

static inline uint32_t key_of(float number) {
    const uint32_t sign = 1U << 31, bits = tn_f32_to_bits(number), size = bits & ~sign;
    const uint32_t infinity = 0x7f800000, negative = 0U - (bits >> 31);
    return (sign + ((size ^ negative) - negative)) | (0U - (size > infinity));
}

/* ---- Running ---- */

#define EACH_WALK(i) _Pragma("GCC unroll 8") for (size_t i = 0; i < WALKS; i++)

/* Walk i reads the keys from `keys + i * apart` on. */
static inline __attribute__((always_inline)) void
descend(const uint32_t *words, const uint32_t *keys, size_t apart, size_t steps, size_t at[WALKS]) {
    for (uint32_t ended = 0; ended != UINT32_MAX; steps = 2) {
        for (; steps > 0; steps--) {
            EACH_WALK(i) {
                const uint32_t key = keys[words[at[i] + FEATURE] + i * apart];
                at[i] = words[at[i] + NEXT] + (key - words[at[i] + LOW] > words[at[i] + SPAN]);
            }
        }
        ended = UINT32_MAX;
        EACH_WALK(i) {
            ended &= words[at[i] + SPAN];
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
                    leaves[i] = own.words[at[i] + LOW];
                }
                for (size_t i = 0; i < WALKS; i++)
                    add_leaf(&own, leaves[i], first + i * own.outputs);
            } else {
                EACH_WALK(i) {
                    first[i * own.outputs] += tn_f32_from_bits(own.words[at[i] + LOW]);
                }
            }
        }
    }
}

static void predict_row(const forest *f, const uint32_t *keys, float *y) {
    const forest own = *f;
    float sum = 0; /* of a lone output, which would otherwise go through memory for each tree */
    for (size_t done = 0; done < own.tree_count; done += WALKS) {
        const tree *t = own.trees + done;
        size_t at[WALKS];
        uint32_t leaves[WALKS];
        EACH_WALK(i) {
            at[i] = t[i].root;
        }
        descend(own.words, keys, 0, t->blind_steps, at);
        EACH_WALK(i) {
            leaves[i] = own.words[at[i] + LOW];
        }
        const size_t count = tn_cpu_min(WALKS, own.tree_count - done);
        for (size_t i = 0; own.outputs == 1 && i < count; i++)
            sum += tn_f32_from_bits(leaves[i]);
        for (size_t i = 0; own.outputs > 1 && i < count; i++)
            add_leaf(&own, leaves[i], y + t[i].first);
    }
    if (own.outputs == 1)
        *y = sum;
}

static void run(const void *arguments, size_t begin, size_t end, void *scratch) {
    const prediction *p = arguments;
    const forest *f = p->forest;
    const size_t group_keys = f->column_count * WALKS;
    uint32_t *keys = scratch;
    for (; begin < end; begin += p->block) {
        const size_t first = begin * WALKS;
        const size_t rows = tn_cpu_min(tn_cpu_min(begin + p->block, end) * WALKS, p->rows) - first;
        for (size_t row = 0; row < rows; row++) {
            const float *x = p->x + (first + row) * p->stride;
            uint32_t *to = keys + row / WALKS * group_keys + row % WALKS;
            for (size_t i = 0; i < f->column_count; i++)
                to[i * WALKS] = key_of(x[f->columns[i]]);
        }
        float *y = memset(p->y + first * f->outputs, 0, rows * f->outputs * sizeof *y);
        if (rows >= WALKS)
            predict_groups(f, keys, rows / WALKS, y);
        for (size_t row = rows - rows % WALKS; row < rows; row++)
            predict_row(f, keys + row / WALKS * group_keys + row % WALKS, y + row * f->outputs);
    }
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
    uint8_t *steps;   /* by branch: to its deepest leaf, up to BLIND_STEPS */
} packer;

/* Writes a root or a child at `place`, and gives the steps below it. The children of branch i are
 * pair i, so a branch that several others lead to is not copied beyond its own node. */
static uint8_t pack_node(const packer *p, int32_t child, size_t place) {
    forest *f = p->forest;
    uint32_t *node = f->words + place;
    if (child < 0) {
        const uint32_t leaf = (uint32_t)(-1 - child);
        node[LOW] =
            f->leaves ? leaf : tn_f32_to_bits(tn_cpu_load_f32(p->node->inputs[4]->data, leaf));
        node[SPAN] = UINT32_MAX;
        node[NEXT] = (uint32_t)place;
        return 0;
    }
    const tn_branch branch = tn_branch_at(p->node->inputs[2], (size_t)child);
    const uint32_t key = key_of(tn_cpu_load_f32(p->node->inputs[3]->data, (size_t)child));
    if (!p->places[branch.feature]) {
        f->columns[f->column_count++] = (uint32_t)branch.feature;
        p->places[branch.feature] = (uint32_t)f->column_count;
    }
    /* No feature has the key 0, and NaN's is the one before. */
    if (branch.test == TN_BRANCH_EQUAL)
        node[LOW] = key;
    else if (branch.test == TN_BRANCH_AT_MOST_OR_NAN)
        node[LOW] = UINT32_MAX;
    if (branch.test != TN_BRANCH_EQUAL && key != UINT32_MAX)
        node[SPAN] = key - node[LOW];
    node[FEATURE] = (p->places[branch.feature] - 1) * WALKS;
    node[NEXT] = (uint32_t)child * PAIR_WORDS;
    return p->steps[child];
}

static void pack(const packer *p, size_t branches) {
    forest *f = p->forest;
    for (size_t i = branches; i-- > 0;) {
        const tn_branch branch = tn_branch_at(p->node->inputs[2], i);
        const size_t below = tn_cpu_max(pack_node(p, branch.yes, i * PAIR_WORDS),
                                        pack_node(p, branch.no, i * PAIR_WORDS + 1));
        p->steps[i] = (uint8_t)tn_cpu_min(below + 1, BLIND_STEPS);
    }
    for (size_t i = 0; i < tn_cpu_round_up(f->tree_count, WALKS); i++) {
        const tn_tree given = tn_tree_at(p->node->inputs[1], tn_cpu_min(i, f->tree_count - 1));
        const size_t place = (branches + i / 2) * PAIR_WORDS + i % 2;
        f->trees[i] =
            (tree){(uint32_t)place, (uint32_t)given.first, pack_node(p, given.root, place)};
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
    f->bytes = tn_cpu_product(branches + trees / 2, PAIR_WORDS * sizeof *f->words);
    if (!(f->words = tn_cpu_allocate(compiler, f->bytes, 1)) ||
        !(f->trees = tn_cpu_allocate(compiler, trees, sizeof *f->trees)) ||
        !(f->columns =
              tn_cpu_allocate(compiler, tn_cpu_min(features, branches), sizeof *f->columns)) ||
        (f->width > 1 && !(f->leaves = tn_cpu_allocate(compiler, tn_value_bytes(leaves), 1))))
        return TN_ERROR_MEMORY;
    if (f->leaves && tn_value_bytes(leaves))
        memcpy(f->leaves, leaves->data, tn_value_bytes(leaves));

    const size_t size = features * sizeof(uint32_t) + branches + 1;
    uint32_t *places = compiler->host->allocate(compiler->host, size, compiler->err);
    if (!places)
        return TN_ERROR_MEMORY;
    pack(&(packer){node, f, memset(places, 0, size), (uint8_t *)(places + features)}, branches);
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
    const tn_cpu_step step = {
        .kernel = "trees",
        .task = run,
        .count = groups,
        .cycles = tn_cpu_product(rows, f->tree_count * 3 * BLIND_STEPS + f->column_count),
        .scratch = block * group_bytes,
        .costly_start = true,
    };
    prediction *p = tn_cpu_add_step(plan, &step, sizeof *p);
    if (!p)
        return TN_ERROR_MEMORY;
    *p = (prediction){f, .rows = rows, .stride = (size_t)x->shape.dims[1], .block = block};
    tn_cpu_bind(plan, &p->x, x);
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
